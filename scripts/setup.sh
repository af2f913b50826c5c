#!/usr/bin/env bash
# Finds or installs MLIR 22 (or 19, given as the argument) and points Cargo at it.
# Everything is said on stderr, so that `make demo` leaves only TOSA on stdout.
set -euo pipefail
exec 1>&2
cd "$(dirname "$0")/.."

major=${1:-22}
variable=MLIR_SYS_${major}0_PREFIX
local_prefix=$PWD/.tools/mlir$major
case $major in
  22)
    config=.cargo/config.toml
    apt_packages=(libmlir-22-dev mlir-22-tools llvm-22-dev libpolly-22-dev libclang-22-dev
      libzstd-dev zlib1g-dev build-essential)
    ;;
  19)
    config=compat/mlir19/.cargo/config.toml
    # Debian's libmlir-19-dev would remove MLIR 22.
    apt_packages=()
    ;;
  *) echo "usage: $0 [22|19]"; exit 2 ;;
esac

# Prints what is wrong with a prefix, or nothing if it will do.
fault() {
  local version
  if ! version=$("$1/bin/llvm-config" --version 2>/dev/null); then
    echo "no llvm-config in $1/bin"
  elif [[ $version != "$major".* ]]; then
    echo "LLVM $version in $1"
  elif [[ ! -f $1/include/mlir/Dialect/Tosa/IR/TosaOps.td || ! -f $1/lib/libMLIRCAPIIR.a ]]; then
    echo "LLVM $version in $1, without MLIR's headers and libraries"
  elif ! compgen -G "$1/lib/libclang*.so*" >/dev/null; then
    echo "LLVM $version in $1, without libclang"
  fi
}

refuse() {
  printf 'found:  %s\nwanted: MLIR %s with its headers, libraries and libclang\nmend:   %s\n' "$1" "$major" "$2"
  exit 1
}

find_prefix() {
  local configured on_path candidate
  configured=$(sed -n "s/^$variable = \"\(.*\)\"/\1/p" "$config" 2>/dev/null || true)
  on_path=$(llvm-config --prefix 2>/dev/null || true)
  for candidate in "$configured" "/usr/lib/llvm-$major" "$local_prefix" "$on_path"; do
    if [[ -n $candidate && -z $(fault "$candidate") ]]; then
      prefix=$candidate
      return 0
    fi
  done
  return 1
}

install_with_apt() {
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((${#apt_packages[@]})) && command -v apt-get >/dev/null || return 1
  if ((EUID != 0)); then
    as_root=(sudo "${as_root[@]}")
    sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; } || return 1
  fi
  "${as_root[@]}" apt-get update -qq || true
  apt-cache show "${apt_packages[0]}" >/dev/null 2>&1 || return 1
  echo "MLIR $major is missing. Installing with apt: ${apt_packages[*]}"
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${apt_packages[@]}"
}

install_with_conda() {
  local conda packages=("mlir=$major" "llvmdev=$major" "libclang=$major" "clang=$major" zlib zstd libxml2-devel)
  conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
  echo "MLIR $major is missing. Installing from conda-forge into $local_prefix: ${packages[*]}"
  "$conda" create -y -p "$local_prefix" --override-channels -c conda-forge "${packages[@]}" ||
    refuse "no MLIR $major, and conda-forge's did not install (see above)" "install it by hand, and set $variable"
  # conda-forge leaves out the name that the linker looks for.
  [[ -e $local_prefix/lib/libMLIR.so ]] || ln -s "$local_prefix"/lib/libMLIR.so.* "$local_prefix/lib/libMLIR.so"
}

if [[ -n ${!variable:-} ]]; then
  prefix=${!variable}
  [[ -z $(fault "$prefix") ]] || refuse "$(fault "$prefix")" "unset $variable and run this again"
elif ! find_prefix; then
  { install_with_apt || install_with_conda; } && find_prefix ||
    refuse "no MLIR $major, and no way to install it" "put micromamba on PATH and run this again, or set $variable"
fi

settings="# Written by scripts/setup.sh. A crate that depends on this one needs the same lines.
[env]
$variable = \"$prefix\"
TABLEGEN_${major}0_PREFIX = \"$prefix\"
LIBCLANG_PATH = \"$prefix/lib\""
if [[ $prefix != /usr/* ]]; then
  settings+="
CLANG_PATH = \"$prefix/bin/clang\"

# The system's loader does not look in this prefix.
[build]
rustflags = [\"-Clink-arg=-Wl,-rpath,$prefix/lib\"]
rustdocflags = [\"-Clink-arg=-Wl,-rpath,$prefix/lib\"]"
fi
if ((major == 22)); then
  settings+="

# Without this, the JIT of a debug build is many times slower.
[profile.dev.package.melior-tosa-kernels]
opt-level = 3
debug-assertions = false
overflow-checks = false"
fi
mkdir -p "$(dirname "$config")"
[[ $(cat "$config" 2>/dev/null) == "$settings" ]] || echo "$settings" >"$config"
