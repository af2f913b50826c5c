#!/usr/bin/env bash
# Uses the output of `make dist` outside the checkout: the wheel in a new environment, and the command
# in a root folder that holds nothing else, where the system allows that.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp target/dist/tosa target/dist/*.whl tests/it/samples/stored.mlirbc "$scratch/"
cd "$scratch"

size=$(stat --format=%s tosa)
((size <= 40000000)) || { echo "The command has $size bytes, which is over 40 MB."; exit 1; }
if readelf --dynamic tosa | grep NEEDED; then
  echo "The command needs those libraries."
  exit 1
fi
if ((EUID == 0)); then
  chroot . /tosa check /stored.mlirbc
  echo "The command runs with no other file in sight."
fi

python3 -m venv venv
venv/bin/pip install --quiet --disable-pip-version-check --no-index ./*.whl
env -i venv/bin/tosa check stored.mlirbc
grep -q LLVM venv/lib/*/site-packages/melior_tosa-*.dist-info/licenses/THIRD-PARTY-LICENSES.txt
echo "The wheel installs the command, with its licences."
