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
    unpacked_packages=(libmlir-22-dev libmlir-22 llvm-22 llvm-22-dev libllvm22 libpolly-22-dev libclang1-22
      libclang-22-dev libclang-common-22-dev libz3-dev libz3-4 libzstd-dev libzstd1 zlib1g-dev libxml2-dev libxml2)
    ;;
  19)
    config=compat/mlir19/.cargo/config.toml
    # Debian's libmlir-19-dev would remove MLIR 22.
    apt_packages=()
    unpacked_packages=()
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
  elif ! compgen -G "$1/lib/libclang*.so*" >/dev/null && [[ ! -e $1/lib/libclang.dylib ]]; then
    echo "LLVM $version in $1, without libclang"
  fi
}

refuse() {
  printf 'found:  %s\nwanted: MLIR %s with its headers, libraries and libclang\nto fix: %s\n' "$1" "$major" "$2"
  exit 1
}

find_prefix() {
  local configured on_path homebrew candidate
  configured=$(sed -n "s/^$variable = \"\(.*\)\"/\1/p" "$config" 2>/dev/null || true)
  on_path=$(llvm-config --prefix 2>/dev/null || true)
  homebrew=$(brew --prefix 2>/dev/null || true)
  for candidate in "$configured" "/usr/lib/llvm-$major" "$local_prefix" "$on_path" \
    "$homebrew/opt/llvm@$major" "$homebrew/opt/llvm"; do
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

# Each install goes into a new folder, and is linked in only once it works. An earlier one is never touched.
new_folder() {
  mkdir -p .tools && mktemp -d "$local_prefix.XXXXXX"
}

adopt() {
  local folder=$1 own_prefix=$2
  if [[ -n $(fault "$own_prefix") ]]; then
    echo "That gave no usable MLIR: $(fault "$own_prefix")"
    rm -rf "$folder"
    return 1
  fi
  [[ -L $local_prefix || ! -e $local_prefix ]] || mv "$local_prefix" "$folder.earlier"
  ln -sfn "$own_prefix" "$local_prefix"
}

# It needs no root: apt only downloads, with lists and a cache of its own.
unpack_with_apt() {
  local folder apt package library
  ((${#unpacked_packages[@]})) && command -v apt-get >/dev/null && folder=$(new_folder) || return 1
  mkdir -p "$folder"/apt/{lists,archives}/partial
  apt=(apt-get -qq -y -o Debug::NoLocking=1 -o "Dir::State::Lists=$folder/apt/lists" -o "Dir::Cache=$folder/apt")
  echo "MLIR $major is missing. Unpacking Debian's packages into $folder"
  "${apt[@]}" update || true
  if "${apt[@]}" install --download-only --reinstall --no-install-recommends "${unpacked_packages[@]}"; then
    for package in "$folder"/apt/archives/*.deb; do
      dpkg-deb --extract "$package" "$folder" || { rm -rf "$folder"; return 1; }
    done
    # The linker and the loader then find every library in one place.
    for library in "$folder"/usr/lib/*-linux-gnu/*.so*; do
      [[ ! -e $library ]] || ln -sf "$(readlink -f "$library")" "$folder/usr/lib/llvm-$major/lib/${library##*/}"
    done
    ln -s "llvm-$major/lib" "$folder/usr/lib/lib"
  fi
  rm -rf "$folder/apt"
  adopt "$folder" "$folder/usr/lib/llvm-$major"
}

install_with_conda() {
  local conda folder packages=("mlir=$major" "llvmdev=$major" "libclang=$major" "clang=$major" zlib zstd libxml2-devel)
  conda=$(command -v micromamba || command -v mamba || command -v conda) && folder=$(new_folder) || return 1
  echo "MLIR $major is missing. Installing from conda-forge into $folder: ${packages[*]}"
  if ! "$conda" create -y -p "$folder/env" --override-channels -c conda-forge "${packages[@]}"; then
    rm -rf "$folder"
    return 1
  fi
  # conda-forge leaves out the name that the linker looks for.
  [[ -e $folder/env/lib/libMLIR.so ]] || ln -s "$folder"/env/lib/libMLIR.so.* "$folder/env/lib/libMLIR.so"
  adopt "$folder" "$folder/env"
}

if [[ -n ${!variable:-} ]]; then
  prefix=${!variable}
  [[ -z $(fault "$prefix") ]] || refuse "$(fault "$prefix")" "unset $variable and run this again"
elif ! find_prefix; then
  { install_with_apt || unpack_with_apt || install_with_conda; } && find_prefix ||
    refuse "no MLIR $major, and none could be installed" "install one as docs/installing.md says, and set $variable"
fi

settings="# Written by scripts/setup.sh. A crate that depends on this one needs the same lines.
[env]
$variable = \"$prefix\"
TABLEGEN_${major}0_PREFIX = \"$prefix\"
LIBCLANG_PATH = \"$prefix/lib\""
if [[ $prefix != /usr/lib/* ]]; then
  flags="\"-Clink-arg=-Wl,-rpath,$prefix/lib\""
  # Homebrew keeps zstd beside its LLVM, not in it.
  [[ ! -e $prefix/lib/libclang.dylib ]] || flags+=", \"-L$prefix/../../lib\""
  if [[ -x $prefix/bin/clang ]]; then
    settings+="
CLANG_PATH = \"$prefix/bin/clang\""
  else
    settings+="
BINDGEN_EXTRA_CLANG_ARGS = \"-isystem '$prefix/lib/clang/$major/include'\""
  fi
  settings+="

# The system's loader does not look in this prefix.
[build]
rustflags = [$flags]
rustdocflags = [$flags]"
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
