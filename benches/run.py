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

import models
import numpy as np
import onnx
import onnxruntime

PROGRAMS = Path("target/release").resolve()
BENCH, CONVERTER = PROGRAMS / "tosa-bench", PROGRAMS / "tosa"
ROUNDS, ROUND_SECONDS = 5, 0.15


def call(*command: object, cwd: Path | None = None) -> str:
    words = list(map(str, command))
    options = subprocess.run(words, cwd=cwd, text=True, capture_output=True, check=False)
    if options.returncode:
        sys.exit(f"{words} failed:\n{options.stderr}")
    return options.stdout + options.stderr


def report(what: str, ours: float, peer: float, unit: str) -> None:
    print(f"{what:56}{ours:10.5g} /{peer:10.5g} {unit:13}= {ours / peer:.2f}", flush=True)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(path, options)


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
    for route in ("try-build", "tensor"):
        many, few = (
            min(float(call(BENCH, "build", route, "add", count)) for _ in range(3)) / count * 1e6
            for count in (10**6, 10**4)
        )
        report(f"{route}: each of 10^6 ops / of 10^4", many, few, "us")
    share = float(call(BENCH, "weight", scratch / "weight.mlirbc"))
    report("peak memory added / weight handed over", 400 * share, 400, "MB")


def race(what: str, model: models.Model, module: Path) -> None:
    """Alternates between the two, and keeps each one's best time."""
    model.save(module.with_suffix(".onnx"))
    peer = session(module.with_suffix(".onnx"))
    element = onnx.helper.tensor_dtype_to_np_dtype(model.element)
    feed = {"x": np.ones(model.shape, element)}
    ours, theirs = [], []
    pipe = subprocess.PIPE
    with subprocess.Popen([BENCH, "time", module], stdin=pipe, stdout=pipe, text=True) as timer:
        assert timer.stdin and timer.stdout
        for _ in range(ROUNDS):
            print(ROUND_SECONDS, file=timer.stdin, flush=True)
            ours.append(float(timer.stdout.readline()))
            end = time.perf_counter() + ROUND_SECONDS
            while time.perf_counter() < end:
                theirs.append(seconds(lambda: peer.run(None, feed)))
    report(f"{what} / onnxruntime", min(ours) * 1e3, min(theirs) * 1e3, "ms")


def convert(model: models.Model, scratch: Path) -> Path:
    model.save(scratch / "last.onnx", channels_last=True)
    call(CONVERTER, "convert", scratch / "last.onnx", "-o", scratch / "model.mlirbc")
    return scratch / "model.mlirbc"


def running(scratch: Path, resnet18: Path) -> None:
    race("ResNet-18", models.resnet18(), resnet18)
    for what, model in models.kernels():
        race(what, model, convert(model, scratch))


def compiling(scratch: Path, resnet18: Path, lowering: Path) -> None:
    pipeline = (lowering / "scheduled-pipeline.txt").read_text().strip()
    peer = float(call(BENCH, "compile", resnet18, pipeline, cwd=lowering))
    report("compile ResNet-18 / stock passes", float(call(BENCH, "compile", resnet18)), peer, "s")
    model = models.Model([1, 16, 28, 28])
    models.conv(model, model.add("Relu", models.conv(model, "x", (16, 16, 3), 1)), (16, 16, 3), 1)
    sizes = [float(size) / 1e6 for size in call(BENCH, "memory", convert(model, scratch)).split()]
    report("memory after / before 10,000 runs", sizes[1], sizes[0], "MB")
    report("memory after / before 200 compilations", sizes[3], sizes[2], "MB")


def converting(scratch: Path, minilm: Path) -> None:
    def peak(*arguments: object) -> float:
        # A child's peak starts at its parent's size, so a small process stands between.
        measure = "import os,sys; print(os.wait4(os.spawnv(1,sys.argv[1],sys.argv[1:]),0)[2][2])"
        return float(call(sys.executable, "-c", measure, CONVERTER, *arguments).split()[-1]) * 1024

    sizes = ["--dim", "batch_size=1", "--dim", "sequence_length=16"]
    arguments = ["convert", minilm, "-o", scratch / "minilm.mlirbc", *sizes]
    added = peak(*arguments) - peak("--version")
    report("MiniLM: memory above idle / its file", added / 1e6, minilm.stat().st_size / 1e6, "MB")
    ours = min(seconds(lambda: call(CONVERTER, *arguments)) for _ in range(ROUNDS))
    peer = min(seconds(lambda: session(minilm)) for _ in range(ROUNDS))
    report("MiniLM: convert / onnxruntime opens it", ours, peer, "s")


def rustc() -> None:
    def durations(*flags: str) -> dict[str, float]:
        command = ["cargo", "build", "-q", "-j1", "-p", "tosa-bench", "--message-format=json"]
        environment = os.environ | {"CARGO_INCREMENTAL": "0"}
        found, last = {}, time.perf_counter()
        call("cargo", "clean", "-p", "melior")
        with subprocess.Popen([*command, *flags], stdout=subprocess.PIPE, env=environment) as cargo:
            for message in map(json.loads, cargo.stdout or []):
                if message["reason"] == "compiler-artifact":
                    found[message["target"]["name"]] = time.perf_counter() - last
                    last = time.perf_counter()
        return found

    plain, heavy = durations(), durations("--features=peer")
    added = heavy["melior"] - plain["melior"]
    report("debug build of the library / ods-dialects", plain["melior_tosa"], added, "s")


def main() -> None:
    corpus, weights, minilm = (Path(argument).resolve() for argument in sys.argv[1:4])
    call("cargo", "build", "--release", "-p", "tosa-bench", "--features=peer")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        resnet18 = scratch / "resnet18.mlirbc"
        call(PROGRAMS / "examples/resnet18", weights, "-o", resnet18)
        sections: dict[str, Callable[[], None]] = {
            "building": lambda: building(scratch),
            "running": lambda: running(scratch, resnet18),
            "compiling": lambda: compiling(scratch, resnet18, corpus / "lowering"),
            "converting": lambda: converting(scratch, minilm),
            "rustc": rustc,
        }
        for name in sys.argv[4:] or sections:
            sections[name]()


if __name__ == "__main__":
    main()
