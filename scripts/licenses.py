"""Prints the licence of everything that is linked into the `tosa` command."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

# By the Debian package that brings each. A licence that these refer to is among the shared ones.
NATIVE = {
    "LLVM and MLIR": "llvm-22-dev",
    "the GNU C library": "libc6",
    "GCC's runtime and C++ libraries": "libstdc++6",
    "zlib": "zlib1g",
    "Zstandard": "libzstd1",
}
SHARED = ["Apache-2.0", "GPL-3", "LGPL-2.1"]


def printed(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def linked_crates() -> list[dict[str, Any]]:
    tree = ["--package=tosa-cli", "--edges=normal,no-proc-macro", "--prefix=none"]
    names = {tuple(line.split()[:2]) for line in printed("cargo", "tree", *tree).splitlines()}
    packages = json.loads(printed("cargo", "metadata", "--format-version=1"))["packages"]
    return [
        own for own in packages if own["source"] and (own["name"], "v" + own["version"]) in names
    ]


def crate_licenses(crate: dict[str, Any]) -> list[str]:
    """A crate that ships no text gets the name of its licence."""
    folder = Path(crate["manifest_path"]).parent
    starts = ("LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE", "UNLICENSE")
    files = [path for path in sorted(folder.iterdir()) if path.name.upper().startswith(starts)]
    texts = [path.read_text(errors="replace") for path in files if path.is_file()]
    return texts or [f"Licence: {crate['license']}. Authors: {', '.join(crate['authors'])}"]


def main() -> None:
    roots = [Path(word) for word in sys.argv[1:]]
    users = defaultdict(list)
    for name, package in NATIVE.items():
        files = [root / "share/doc" / package / "copyright" for root in roots]
        found = next((path for path in files if path.exists()), None)
        if found is None:
            sys.exit(f"the licence of {name} is in none of {[str(path) for path in files]}")
        users[found.read_text()].append(name)
    for name in SHARED:
        users[Path("/usr/share/common-licenses", name).read_text()].append(f"the text of {name}")
    users["Licence: MIT OR Apache-2.0. Copyright: The Rust Project Developers"].append(
        "Rust's standard library"
    )
    for crate in linked_crates():
        for text in crate_licenses(crate):
            users[text.strip()].append(f"{crate['name']} {crate['version']}")
    for text, names in users.items():
        print("=" * 100, ", ".join(names), "=" * 100, text, "", sep="\n")


if __name__ == "__main__":
    main()
