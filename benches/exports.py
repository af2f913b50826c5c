"""Whole exported models beside onnxruntime. Each is a folder with model.onnx and set_0."""

import os
import statistics
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from measure import BENCH, CONVERTER, ROUNDS, call, peak_memory, race, report, seconds, session

ALLOWED_RESNET_RUNS = 40
DECODED_TOKENS = 64
LARGE = 50e6
STATIC_INT8 = ("_qdq", "_qop")
TRANSLATOR = Path(sys.executable).with_name("tosa-translate")


def is_quantized(folder: Path) -> bool:
    return folder.name.endswith((*STATIC_INT8, "_quantized"))


def folders(exports: Path) -> list[Path]:
    """MODELS in the environment may name some, with commas between."""
    chosen = os.environ.get("MODELS")
    found = sorted(path.parent for path in exports.glob("*/model.onnx"))
    return [folder for folder in found if not chosen or folder.name in chosen.split(",")]


def converting_arguments(folder: Path, module: Path) -> list[object]:
    sizes = folder / "set_0/dims.txt"
    flags = sizes.read_text().split() if sizes.exists() else []
    return ["convert", folder / "model.onnx", "-o", module, *flags]


def feed(folder: Path) -> dict[str, Any]:
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    stored = {weight.name for weight in graph.initializer}
    names = [value.name for value in graph.input if value.name not in stored]
    return {name: np.load(folder / f"set_0/input_{index}.npy") for index, name in enumerate(names)}


def best_of_three(output: Path, *command: object) -> float:
    """Each run writes a new file, since freeing an old one is no part of the work."""

    def one_run() -> float:
        output.unlink(missing_ok=True)
        return seconds(lambda: call(*command))

    return min(one_run() for _ in range(3))


def running(scratch: Path, exports: Path) -> None:
    resnet, pixels = session(exports / "resnet18/model.onnx"), feed(exports / "resnet18")
    one_run = min(seconds(lambda: resnet.run(None, pixels)) for _ in range(ROUNDS))
    ratios: dict[int, list[float]] = {1: [], 2: []}
    module = scratch / "export.mlirbc"
    for folder in folders(exports):
        if folder.name.endswith(STATIC_INT8):
            continue
        call(CONVERTER, *converting_arguments(folder, module))
        for threads, found in ratios.items():
            ours, peer = race(
                module, folder / "model.onnx", feed(folder), threads, folder / "set_0"
            )
            if threads == 1:
                bound = 2 * peer.first + ALLOWED_RESNET_RUNS * one_run
                report(f"{folder.name}: first result / onnxruntime", ours.first, peer.first, "s")
                report(f"{folder.name}: first result / its bound", ours.first, bound, "s")
            what = f"{folder.name}: run on {threads} / onnxruntime"
            report(what, ours.best * 1e3, peer.best * 1e3, "ms")
            found.append(ours.best / peer.best)
    for threads, found in ratios.items():
        mean = statistics.geometric_mean(found)
        print(
            f"{len(found)} models on {threads}: geometric mean {mean:.2f}, worst {max(found):.2f}"
        )


def integer(scratch: Path, exports: Path) -> None:
    module, flatbuffer = scratch / "export.mlirbc", scratch / "export.tosa"
    for folder in folders(exports):
        if folder.name.endswith(STATIC_INT8):
            call(CONVERTER, *converting_arguments(folder, module), "--integer")
            ours, peer = race(module, folder / "model.onnx", feed(folder))
            report(f"{folder.name}: run / onnxruntime", ours.best * 1e3, peer.best * 1e3, "ms")

    def best(*command: object) -> float:
        return best_of_three(flatbuffer, *command, module, "-o", flatbuffer)

    for name in ("resnet18_qdq", "resnet50"):
        flags = ["--integer"] if is_quantized(exports / name) else []
        call(CONVERTER, *converting_arguments(exports / name, module), *flags)
        times = best(CONVERTER, "convert"), best(TRANSLATOR, "--serialize")
        report(f"{name}: write .tosa / tosa-translate", *times, "s")


def decoding(scratch: Path, exports: Path) -> None:
    model, module = exports / "distilgpt2_kv/model.onnx", scratch / "export.mlirbc"
    call(CONVERTER, "convert", model, "-o", module)
    peer = session(model)
    names = [value.name for value in peer.get_inputs()]

    def decode() -> None:
        shapes = [value.shape for value in peer.get_inputs()[2:]]
        cache = [np.zeros([*shape[:2], 0, shape[3]], np.float32) for shape in shapes]
        for step in range(DECODED_TOKENS):
            inputs = [np.full((1, 1), step, np.int64), np.ones((1, step + 1), np.int64), *cache]
            cache = peer.run(None, dict(zip(names, inputs, strict=True)))[1:]

    turns = [
        (float(call(BENCH, "decode", module, DECODED_TOKENS)), seconds(decode)) for _ in range(3)
    ]
    ours, theirs = map(min, zip(*turns, strict=True))
    report(f"distilgpt2_kv: {DECODED_TOKENS} steps / onnxruntime", ours, theirs, "s")

    folder = exports / "smollm2_kv"
    call(CONVERTER, *converting_arguments(folder, module))
    peak = peak_memory("run", module, folder / "set_0", "-o", scratch)
    report(
        "smollm2_kv: memory of a run / its module", peak / 1e6, module.stat().st_size / 1e6, "MB"
    )


def converting(scratch: Path, exports: Path) -> None:
    for folder in folders(exports):
        if (folder / "model.onnx").stat().st_size > LARGE:
            convert_one(folder, scratch / "export.mlirbc")


def convert_one(folder: Path, module: Path) -> None:
    model, arguments = folder / "model.onnx", converting_arguments(folder, module)
    ours = best_of_three(module, CONVERTER, *arguments)
    peer = min(seconds(lambda: session(model)) for _ in range(3))
    report(f"{folder.name}: convert / onnxruntime opens it", ours, peer, "s")
    size = model.stat().st_size
    copy = best_of_three(module, "dd", f"if={model}", f"of={module}", f"bs={size}")
    report(f"{folder.name}: convert / dd reads and writes it", ours, copy, "s")
    report(f"{folder.name}: memory / its file", peak_memory(*arguments) / 1e6, size / 1e6, "MB")
