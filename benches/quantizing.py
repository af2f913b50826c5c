"""`tosa quantize` beside onnxruntime's static quantizer, each from a file to a file on the same samples."""

import logging
import statistics
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from exports import folders
from measure import BENCH, CONVERTER, call, peak_memory, report, seconds
from onnx import version_converter
from onnxruntime import quantization

MANY_TIMES = 16


class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, folder: Path, names: list[str]) -> None:
        self.folders, self.names = iter(sorted(folder.iterdir())), names

    def get_next(self) -> dict[str, Any] | None:
        if (folder := next(self.folders, None)) is None:
            return None
        return {name: np.load(folder / f"input_{at}.npy") for at, name in enumerate(self.names)}


def prepare(model: Path, prepared: Path) -> list[str]:
    """Folds batch norms and constants, as the peer wants. That is not timed. Returns the inputs' names."""
    loaded = onnx.load(model)
    if next(entry.version for entry in loaded.opset_import if not entry.domain) < 13:
        loaded = version_converter.convert_version(loaded, 17)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.optimized_model_filepath = 4, str(prepared)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    session = onnxruntime.InferenceSession(loaded.SerializeToString(), options)
    return [value.name for value in session.get_inputs()]


def arguments(folder: Path, samples: Path, scratch: Path) -> list[object]:
    sizes = (folder / "dims.txt").read_text().split()
    return [
        "quantize",
        folder / "model.onnx",
        "--samples",
        samples,
        "-o",
        scratch / "q.tosa",
        *sizes,
    ]


def race(folder: Path, scratch: Path) -> float:
    prepared, result = scratch / "prepared.onnx", scratch / "peer.onnx"
    names, samples = prepare(folder / "model.onnx", prepared), folder / "samples"

    def peer() -> None:
        quantization.quantize_static(prepared, result, Samples(samples, names), per_channel=True)

    def here() -> None:
        call(CONVERTER, *arguments(folder, samples, scratch))

    ours, theirs = map(min, zip(*[(seconds(here), seconds(peer)) for _ in range(2)], strict=True))
    report(f"{folder.name}: quantize / onnxruntime", ours, theirs, "s")
    return float(ours / theirs)


def memory(folder: Path, scratch: Path) -> None:
    many, samples = scratch / "many", sorted((folder / "samples").iterdir())
    many.mkdir()
    for index, sample in enumerate(samples * MANY_TIMES):
        (many / str(index)).symlink_to(sample)
    peaks = [peak_memory(*arguments(folder, own, scratch)) for own in (many, folder / "samples")]
    what = f"{folder.name}: memory with {len(samples) * MANY_TIMES} samples / {len(samples)}"
    report(what, peaks[0] / 1e6, peaks[1] / 1e6, "MB")


def widths(folder: Path, scratch: Path) -> None:
    def best_run(bits: int) -> float:
        call(CONVERTER, *arguments(folder, folder / "samples", scratch), f"--activations={bits}")
        command = [BENCH, "time", scratch / "q.tosa", "--threads=1"]
        return float(call(*command, given="1\n").split()[1]) * 1e3

    wide, narrow = map(min, zip(*[(best_run(16), best_run(8)) for _ in range(3)], strict=True))
    report(f"{folder.name}: run in 16 bits / in 8", wide, narrow, "ms")


def quantizing(scratch: Path, floats: Path) -> None:
    logging.disable(logging.WARNING)
    ratios = [race(folder, scratch) for folder in folders(floats)]
    mean = statistics.geometric_mean(ratios)
    print(f"{len(ratios)} models: geometric mean {mean:.2f}, worst {max(ratios):.2f}")
    memory(floats / "mobilenet_v2", scratch)
    widths(floats / "resnet18_trained", scratch)
