#!/usr/bin/env bash
# Builds the README's example in a new crate outside the checkout: once against a git URL, and once
# against the output of `cargo package`. Then installs the command, and uses it there too.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# Shared, so that the dependencies are not compiled again.
export CARGO_TARGET_DIR=$checkout/target

run_with() {
  rm -rf "$scratch/app"
  cargo new --quiet --vcs none "$scratch/app"
  mkdir "$scratch/app/.cargo"
  cp .cargo/config.toml "$scratch/app/.cargo/"
  cp Cargo.lock "$scratch/app/"
  awk '/^```/ && inside {exit} inside; /^```rust/ {inside = 1}' README.md >"$scratch/app/src/main.rs"
  printf '%s\n[profile.dev.package."*"]\ndebug = false\n' "$1" >>"$scratch/app/Cargo.toml"
  (cd "$scratch/app" && cargo run --quiet | grep tosa.rescale >/dev/null)
}

git clone --quiet "$checkout" "$scratch/repository"
run_with "melior-tosa = { git = \"file://$scratch/repository\" }"
echo "The README's example runs from a git URL."

crates=(melior-tosa-{kernels,macros,flatbuffer} melior-tosa tosa-frontend onnx-to-tosa tflite-to-tosa tosa-cli)
cargo package --quiet --allow-dirty --no-verify "${crates[@]/#/--package=}"
patches="[patch.crates-io]"
for crate in "${crates[@]}"; do
  mkdir "$scratch/$crate"
  tar -xzf "$CARGO_TARGET_DIR/package/$crate"-[0-9]*.crate --strip-components=1 -C "$scratch/$crate"
  cmp LICENSE "$scratch/$crate/LICENSE"
  patches+=$'\n'"$crate = { path = \"$scratch/$crate\" }"
done
# The command's library depends on all the others.
run_with "melior-tosa = \"*\"
tosa-cli = \"*\"
$patches"
echo "The README's example runs from the packaged crates."

make --silent install PREFIX="$scratch/prefix"
cp tests/it/samples/stored.mlirbc "$scratch/"
(cd "$scratch" && PATH=$scratch/prefix/bin tosa check stored.mlirbc)
echo "The installed command runs outside the checkout."
