"""Modules through TOSA flatbuffers, ours and Arm's."""

from collections import Counter
from pathlib import Path

import ml_dtypes
import numpy as np
from tools import (
    TOOLS,
    TOSA,
    Array,
    Failure,
    call,
    folders,
    in_parallel,
    numbered,
    ports,
    require,
    with_jit,
    with_reference_model,
)


def same_bits(found: list[Array], expected: list[Array]) -> bool:
    return [(a.shape, a.tobytes()) for a in found] == [(a.shape, a.tobytes()) for a in expected]


def travel(case: Path, scratch: Path) -> str:
    own = scratch / f"{case.parent.name}_{case.name}"
    own.mkdir()
    source, inputs = own / "source.mlirbc", numbered(case, "input")
    call(TOSA, "convert", case / "model.mlir", "-o", source, "--generic")
    try:
        call(TOOLS / "tosa-translate", "--serialize", source, "-o", own / "arm.tosa")
    except Failure:
        return "not taken by Arm's serializer"
    call(TOSA, "convert", source, "-o", own / "ours.tosa")
    direct = with_jit(source, inputs)
    for name in ("ours.tosa", "arm.tosa"):
        require(same_bits(with_jit(own / name, inputs), direct), f"{case.name}: {name} in the JIT")
    given = zip(inputs, ports(own / "ours.tosa")[0], strict=True)
    inputs = [as_bf16(path, own) if "bf16" in port else path for path, (_, port) in given]
    ours, arm = (with_reference_model(own / name, inputs) for name in ("ours.tosa", "arm.tosa"))
    require(same_bits(ours, arm), f"{case.name}: the two files differ in the reference model")
    return "survive three trips"


def as_bf16(path: Path, folder: Path) -> Path:
    """The reference model wants two raw bytes, and the corpus stores an f32."""
    np.save(folder / path.name, np.load(path).astype(ml_dtypes.bfloat16))
    return folder / path.name


def check(corpus: Path, scratch: Path) -> None:
    cases = folders(corpus / "corpus/conformance") + folders(corpus / "corpus/narrow")

    def outcome(case: Path) -> str:
        try:
            return travel(case, scratch)
        except Failure as failure:
            return f"failed: {failure}"

    tally = Counter(in_parallel(outcome, cases))
    for what, count in tally.items():
        print(f"flatbuffers: {count} of {len(cases)} {what}")
    require(not any(what.startswith("failed") for what in tally), "a module has changed on a trip")
