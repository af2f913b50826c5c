"""The `tosa` command and the outside tools, as functions."""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

TOOLS = Path(sys.executable).parent
PROGRAMS = Path("target/release")
TOSA = PROGRAMS / "tosa"
EXTENSIONS = "int16,int4,bf16,fft,variable,controlflow,doubleround,dynamic"


class Failure(Exception):
    """A check has failed."""


def require(holds: object, what: str) -> None:
    if not holds:
        raise Failure(what)


def call(*command: object) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, errors="replace", check=False)
    require(done.returncode == 0, f"{' '.join(words)}\n{done.stdout[-600:]}{done.stderr[-600:]}")
    return done.stdout


def in_parallel(work: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(work, items))


def folders(parent: Path) -> list[Path]:
    return sorted(path.parent for path in parent.glob("*/model.*"))


def numbered(folder: Path, kind: str) -> list[Path]:
    count = len(list(folder.glob(f"{kind}_*.npy")))
    return [folder / f"{kind}_{index}.npy" for index in range(count)]


def verdicts(corpus: Path, cases: Sequence[Path], *flags: str) -> dict[str, tuple[str, str]]:
    """What the corpus's checker says of each case that is not right."""

    def half(start: int) -> list[str]:
        if not cases[start::2]:
            return []
        command = [sys.executable, corpus / "check.py", TOSA, *flags, *cases[start::2]]
        words = [str(word) for word in command]
        lines = subprocess.run(words, capture_output=True, text=True, check=False).stdout
        require(" right; " in lines, f"the checker did not finish:\n{lines}")
        return lines.splitlines()[:-1]

    rows = [line.split("\t") for lines in in_parallel(half, range(2)) for line in lines]
    return {name: (verdict, detail) for verdict, name, detail in rows}


def require_right(what: str, corpus: Path, cases: Sequence[Path], *flags: str) -> None:
    others = verdicts(corpus, cases, *flags)
    print(f"{what}: {len(cases) - len(others)} of {len(cases)} are right")
    require(cases and not others, f"{what}: {others}")


def ports(module: Path) -> list[list[tuple[str, str]]]:
    """The name and the rest of the line of each input, then of each output."""
    head = call(TOSA, "inspect", module).split("\nops\n")[0]
    sides = [re.findall(r'(?m)^ +\d+  (".*")  (.*)$', side) for side in head.split("\noutputs of")]
    return [[(json.loads(name), rest) for name, rest in side] for side in sides]


def with_jit(module: Path, inputs: Sequence[Path], *flags: str) -> list[Array]:
    folder = module.with_name(module.name + ".outputs")
    call(TOSA, "run", module, *inputs, "-o", folder, *flags)
    outputs = [np.load(path) for path in numbered(folder, "output")]
    for path in folder.iterdir():
        path.unlink()
    return outputs


def with_reference_model(flatbuffer: Path, inputs: Sequence[Path]) -> list[Array]:
    given, taken = ([name for name, _ in side] for side in ports(flatbuffer))
    files = [flatbuffer.with_suffix(f".{index}.npy") for index in range(len(taken))]
    # Flags would do, but for a module without inputs.
    lists = {"ifm_name": given, "ifm_file": inputs, "ofm_name": taken, "ofm_file": files}
    description = {"tosa_file": flatbuffer.name, **lists}
    flatbuffer.with_suffix(".json").write_text(json.dumps(description, default=str))
    said = call(TOOLS / "tosa_reference_model", "--test_desc", flatbuffer.with_suffix(".json"))
    require("UNPREDICTABLE" not in said, f"{flatbuffer}: {said}")
    return [np.load(path) for path in files]


def difference(found: Array, expected: Array) -> float:
    """The largest one, as a share of the largest value."""
    require(found.shape == expected.shape, f"shape {found.shape}, not {expected.shape}")
    wanted = expected.astype(np.float64)
    return float(np.abs(found - wanted).max() / max(np.abs(wanted).max(), 1e-30))


def vela_cycles(model: Path, accelerator: str, scratch: Path, *others: str) -> int:
    """Vela's estimate, for a model that it puts on the NPU whole."""
    flags = ["--accelerator-config", accelerator, "--verbose-cycle-estimate", *others]
    report = call(TOOLS / "vela", model, *flags, "--output-dir", scratch / accelerator)
    require("CPU operators = 0" in report, f"{model.name} needs the CPU beside {accelerator}")
    return int(re.findall(r"Total cycles +(\d+)", report)[0])
