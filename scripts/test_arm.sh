#!/usr/bin/env bash
# Runs the kernels' tests for aarch64 under qemu.
set -euo pipefail
cd "$(dirname "$0")/.."
target=aarch64-unknown-linux-gnu

if ! command -v qemu-aarch64 >/dev/null || ! command -v aarch64-linux-gnu-gcc >/dev/null; then
  as_root=()
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
fi

# Without Rust's library for that target, conda-forge's toolchain stands in.
if [[ ! -d $(rustc --print target-libdir --target $target) ]]; then
  toolchain=$PWD/.tools/rust-arm
  [[ -x $toolchain/bin/cargo ]] ||
    micromamba create -q -y -p "$toolchain" --override-channels -c conda-forge --no-deps \
      rust=1.94.0 rust-std-x86_64-unknown-linux-gnu=1.94.0 rust-std-$target=1.94.0
  export PATH=$toolchain/bin:$PATH
fi

CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
  CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu" \
  cargo test -p melior-tosa-kernels --target $target --target-dir target/arm --ignore-rust-version
