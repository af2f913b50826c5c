"""From int8 models to Arm's NPUs."""

import re
import shutil
from pathlib import Path

import numpy as np
from tools import (
    EXTENSIONS,
    TOOLS,
    TOSA,
    Array,
    call,
    folders,
    in_parallel,
    numbered,
    ports,
    require,
    require_right,
    vela_cycles,
    with_jit,
    with_reference_model,
)

U85, U55 = "ethos-u85-256", "ethos-u55-128"
MLPERF_TINY = [
    "anomaly_detection_int8",
    "keyword_spotting_int8",
    "resnet8_int8",
    "streaming_wake_word_int8",
    "visual_wake_words_int8",
]


def is_int8(folder: Path) -> bool:
    return folder.name.endswith(("_qdq", "_qop"))


def as_taken(values: Array, port: str) -> Array:
    """The signless integers that a port takes for these values."""
    bits = re.findall(r"[x<]u?i(\d+)>", port)[0]
    for scale, zero_point in re.findall(r"scale (\S+), zero point (-?\d+)", port):
        limits = np.iinfo(f"uint{bits}" if "ui" + bits in port else f"int{bits}")
        values = np.rint(values / np.float32(scale)) + int(zero_point)
        values = values.clip(limits.min, limits.max).astype(np.int32)
    return values.astype(f"int{bits}")


def require_equal_to_reference_model(module: Path, data: Path, scratch: Path) -> None:
    """Arm's reference model fails on anything that the specification leaves unpredictable."""
    copy = Path(shutil.copy(module, scratch / "compared.tosa"))
    inputs = []
    for path, (_, port) in zip(numbered(data, "input"), ports(copy)[0], strict=True):
        inputs.append(scratch / path.name)
        np.save(inputs[-1], as_taken(np.load(path), port))
    both = zip(with_jit(copy, inputs, "--raw"), with_reference_model(copy, inputs), strict=True)
    for ours, theirs in both:
        require(np.array_equal(ours, theirs.astype(ours.dtype)), f"{module} differs")


def check_onnx_model(folder: Path, scratch: Path) -> str:
    model, flatbuffer = folder / "model.onnx", scratch / f"{folder.name}.tosa"
    sizes = (folder / "set_0/dims.txt").read_text().split()
    call(TOSA, "convert", model, "--integer", "-o", flatbuffer, *sizes)
    call(TOSA, "check", flatbuffer, "--profiles=pro_int", f"--extensions={EXTENSIONS}")
    growth = flatbuffer.stat().st_size / model.stat().st_size
    require(growth <= 1.1, f"{folder.name} has grown by {growth:.2f}")

    (scratch / folder.name).mkdir()
    require_equal_to_reference_model(flatbuffer, folder / "set_0", scratch / folder.name)
    cycles = [vela_cycles(flatbuffer, npu, scratch / folder.name) for npu in (U85, U55)]
    return f"{folder.name}: {growth:.2f} of its size; U85 {cycles[0]:,}, U55 {cycles[1]:,} cycles"


def check_onnx(corpus: Path, exports: Path, scratch: Path) -> None:
    models = [folder for folder in folders(exports) if is_int8(folder)]
    require_right("int8 ONNX models in integers", corpus, models, "--integer")
    require_right("int8 ONNX models in floats", corpus, models)
    print(*in_parallel(lambda folder: check_onnx_model(folder, scratch), models), sep="\n")


def check_tflite_model(folder: Path, scratch: Path) -> str:
    model, own = folder / "model.tflite", scratch / folder.name
    own.mkdir()
    call(TOSA, "convert", model, "-o", own / "ours.tosa")
    call(TOOLS / "tosa-converter-for-tflite", model, "--bytecode", "-o", own / "arm.mlirbc")
    is_dynamic = "tensor<?" in call(TOSA, "inspect", own / "arm.mlirbc").split("outputs of")[0]
    call(TOSA, "convert", own / "arm.mlirbc", "-o", own / "arm.tosa", *["--dim=0:0=1"] * is_dynamic)
    routes = own / "ours.tosa", own / "arm.tosa", model
    ours, arm, straight = (vela_cycles(route, U85, own) for route in routes)
    small = [vela_cycles(route, U55, own) for route in (own / "ours.tosa", model)]
    row = " | ".join([folder.name, *(f"{cycles:,}" for cycles in (ours, arm, straight, *small))])
    require(ours <= min(arm, 1.3 * straight), f"too many cycles: {row}")
    return row


def check_tflite(corpus: Path, scratch: Path) -> None:
    root = corpus / "corpus/tflite"
    require_right("TFLite operators", corpus, folders(root / "ops"))
    require_right("TFLite models", corpus, folders(root / "models"))
    rows = in_parallel(
        lambda name: check_tflite_model(root / "models" / name, scratch), MLPERF_TINY
    )
    print(
        "cycles | U85 ours | by Arm's converter | straight | U55 ours | straight", *rows, sep="\n"
    )
