#!/usr/bin/env bash
# Writes target/dist: the `tosa` command, which needs no library, its licences, and a wheel with both.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$1
dist=$PWD/target/dist
prefix=$(sed -n 's/^MLIR_SYS_220_PREFIX = "\(.*\)"/\1/p' .cargo/config.toml)

# LLVM names Z3 among its libraries, which Debian has only as a shared one. Nothing of it is used.
mkdir -p target/static
printf '!<arch>\n' >target/static/libz3.a

"$python" scripts/licenses.py "$(readlink -f "$prefix")/../.." /usr >cli/THIRD-PARTY-LICENSES.txt
rm -rf "$dist"
"$python" -m maturin build --release --locked --strip --manifest-path cli/Cargo.toml --out "$dist" \
  --compatibility manylinux2014 -- -C target-feature=+crt-static -L "$PWD/target/static" \
  -C link-arg=-Wl,-z,pack-relative-relocs

"$python" -m zipfile --extract "$dist"/*.whl "$dist/unpacked"
install -m 755 "$dist"/unpacked/*.data/scripts/tosa "$dist/tosa"
rm -r "$dist/unpacked"
cp LICENSE "$dist/"
mv cli/THIRD-PARTY-LICENSES.txt "$dist/"
ls -l "$dist"
