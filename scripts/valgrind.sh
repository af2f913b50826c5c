#!/usr/bin/env bash
# Cargo's runner for `make valgrind`: fails on an invalid read, write or free.
set -euo pipefail
# valgrind 3.19 cannot read the debug information in MLIR's libraries.
stripped=$(mktemp)
trap 'rm -f "$stripped"' EXIT
strip --strip-debug -o "$stripped" "$1"
chmod +x "$stripped"
valgrind --quiet --error-exitcode=1 --undef-value-errors=no "$stripped" "${@:2}"
