#!/usr/bin/env bash
# Compares the public API with that of the latest release, as git has it. There is no snapshot to renew.
# With the argument 19, does so for the MLIR 19 package.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
release=c0cf68b

if [[ ${1:-} == 19 ]]; then
  folder=compat/mlir19 packages=(melior-tosa-mlir19:melior_tosa)
else
  folder=. packages=(melior-tosa:melior_tosa onnx-to-tosa:onnx_to_tosa tflite-to-tosa:tflite_to_tosa)
fi
scratch=$checkout/target/api
mkdir -p "$scratch"

# describe TREE PACKAGE:LIBRARY OUT. Cargo runs from the checkout, whose settings find MLIR.
describe() {
  local target=$checkout/$folder/target
  rm -f "$target/doc/${2#*:}.json"
  # rustdoc's JSON is unstable. Naming the one crate keeps its dependencies from being built again.
  (cd "$folder" && RUSTC_BOOTSTRAP=${2#*:} cargo rustdoc --quiet --lib --package "${2%:*}" \
    --manifest-path "$1/$folder/Cargo.toml" --target-dir "$target" -- -Zunstable-options --output-format=json)
  mv "$target/doc/${2#*:}.json" "$3"
}

tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
git archive "$release" | tar -x -C "$tree"
# Another version, or Cargo would take the release's crates and the present ones for the same.
find "$tree" -name Cargo.toml -exec sed -i 's/"\(=\?\)0\.1\.0"/"\10.0.1"/' {} +
status=0
for package in "${packages[@]}"; do
  released=$scratch/${package%:*}-$release.json present=$scratch/${package%:*}.json
  describe "$tree" "$package" "$released"
  describe "$checkout" "$package" "$present"
  cargo run --quiet --manifest-path scripts/api_check/Cargo.toml -- "$released" "$present" CHANGELOG.md || status=1
done
exit $status
