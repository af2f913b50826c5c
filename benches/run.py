"""Measures this project beside its peers, in one run. Names after the paths pick sections."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import exports
import models
import numpy as np
import onnx
from measure import BENCH, CONVERTER, PROGRAMS, call, race, report
from quantizing import quantizing


def building(scratch: Path) -> None:
    def instructions(route: str, kind: str) -> float:
        def total(count: int) -> int:
            tool = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={scratch}/counts"]
            output = call(*tool, BENCH, "build", route, kind, count)
            return int(re.findall(r"Collected : (\d+)", output)[0])

        return (total(6000) - total(1000)) / 5000

    for kind in ("add", "conv2d", "mixed"):
        for route, peer in [("build", "melior"), ("try-build", "verified")]:
            counts = instructions(route, kind), instructions(peer, kind)
            report(f"{kind}: {route} / {peer}", *counts, "instructions")
    for kind in ("add", "conv2d"):
        counts = instructions("body", kind), instructions("try-build", kind)
        report(f"{kind}: in a body / try-build", *counts, "instructions")
    for work, size in [("replace", 2000), ("quotients", 1000), ("inspect", 1000)]:
        many, few = (
            min(float(call(BENCH, "edit", work, count)) for _ in range(3))
            for count in (10 * size, size)
        )
        report(f"{work}: {10 * size:,} / {size:,} ops", many, few, "s")
    report(
        "tensor call / try-build",
        instructions("tensor", "add"),
        instructions("try-build", "add"),
        "instructions",
    )
    for route in ("try-build", "tensor"):
        many, few = (
            min(float(call(BENCH, "build", route, "add", count)) for _ in range(3)) / count * 1e6
            for count in (10**6, 10**4)
        )
        report(f"{route}: each of 10^6 ops / of 10^4", many, few, "us")
    share = float(call(BENCH, "weight", scratch / "weight.mlirbc"))
    report("peak memory added / weight handed over", 400 * share, 400, "MB")


def compare(what: str, model: models.Model, module: Path) -> None:
    model.save(module.with_suffix(".onnx"))
    element = onnx.helper.tensor_dtype_to_np_dtype(model.element)
    ours, peer = race(module, module.with_suffix(".onnx"), {"x": np.ones(model.shape, element)})
    report(f"{what} / onnxruntime", ours.best * 1e3, peer.best * 1e3, "ms")


def convert(model: models.Model, scratch: Path) -> Path:
    model.save(scratch / "last.onnx", channels_last=True)
    call(CONVERTER, "convert", scratch / "last.onnx", "-o", scratch / "model.mlirbc")
    return scratch / "model.mlirbc"


def kernels(scratch: Path) -> None:
    for what, model in models.kernels():
        compare(what, model, convert(model, scratch))


def compiling(scratch: Path, resnet18: Path, lowering: Path) -> None:
    pipeline = (lowering / "scheduled-pipeline.txt").read_text().strip()
    peer = float(call(BENCH, "compile", resnet18, pipeline, cwd=lowering))
    report("compile ResNet-18 / stock passes", float(call(BENCH, "compile", resnet18)), peer, "s")
    model = models.Model([1, 16, 28, 28])
    models.conv(model, model.add("Relu", models.conv(model, "x", (16, 16, 3), 1)), (16, 16, 3), 1)
    sizes = [float(size) / 1e6 for size in call(BENCH, "memory", convert(model, scratch)).split()]
    report("memory after / before 10,000 runs", sizes[1], sizes[0], "MB")
    report("memory after / before 200 compilations", sizes[3], sizes[2], "MB")


def scaling(scratch: Path) -> None:
    def first_result(model: models.Model) -> float:
        module = convert(model, scratch)
        return min(float(call(BENCH, "time", module, "--threads=1")) for _ in range(5)) * 1e3

    for what, make, count in models.GROWING:
        times = first_result(make(10 * count)), first_result(make(count))
        report(f"first result: {10 * count:,} / {count:,} {what}", *times, "ms")


def build_times(*flags: str) -> dict[str, float]:
    """The seconds for each crate from melior up, with the debug information that a dependent crate gets."""
    profile = [
        f"--config=profile.dev.package.{name}.debug=true" for name in ("melior", "melior-tosa")
    ]
    command = [
        "cargo",
        "build",
        "-q",
        "-j1",
        "-p",
        "melior-tosa",
        "--message-format=json",
        *profile,
    ]
    environment = os.environ | {"CARGO_INCREMENTAL": "0"}
    call("cargo", "clean", "-p", "melior")
    found, last = {}, time.perf_counter()
    with subprocess.Popen([*command, *flags], stdout=subprocess.PIPE, env=environment) as cargo:
        for message in map(json.loads, cargo.stdout or []):
            if message["reason"] == "compiler-artifact":
                found[message["target"]["name"]] = time.perf_counter() - last
                last = time.perf_counter()
    return found


def rustc() -> None:
    turns = [(build_times(), build_times("--features=melior/ods-dialects")) for _ in range(3)]
    ours = min(plain["melior_tosa"] for plain, _ in turns)
    without = min(plain["melior"] for plain, _ in turns)
    with_dialects = min(heavy["melior"] for _, heavy in turns)
    report("debug build of the library / ods-dialects", ours, with_dialects - without, "s")


def main() -> None:
    corpus, weights, exported, floats = (Path(argument).resolve() for argument in sys.argv[1:5])
    call("cargo", "build", "--release", "-p", "tosa-bench", "--features=peer")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        resnet18 = scratch / "resnet18.mlirbc"
        call(PROGRAMS / "resnet18", weights, "-o", resnet18)
        sections: dict[str, Callable[[], None]] = {
            "building": lambda: building(scratch),
            "kernels": lambda: kernels(scratch),
            "models": lambda: exports.running(scratch, exported),
            "int8": lambda: exports.integer(scratch, exported),
            "quantizing": lambda: quantizing(scratch, floats),
            "decoding": lambda: exports.decoding(scratch, exported),
            "scaling": lambda: scaling(scratch),
            "compiling": lambda: compiling(scratch, resnet18, corpus / "lowering"),
            "converting": lambda: exports.converting(scratch, exported),
            "rustc": rustc,
        }
        for name in sys.argv[5:] or sections:
            sections[name]()


if __name__ == "__main__":
    main()
