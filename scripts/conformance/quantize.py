"""From float models to Arm's NPUs, by `tosa quantize`."""

import sys
from pathlib import Path

import numpy as np
from npu import U55, U85, require_equal_to_reference_model
from PIL import Image
from tools import PROGRAMS, TOSA, call, folders, in_parallel, require, require_right, vela_cycles

# Each with the export that onnxruntime's quantizer has made of the same network.
WITH_QDQ_FORM = {"resnet18_trained": "resnet18_qdq", "mobilenet_v2": "mobilenet_v2_qdq"}
BIT_FOR_BIT = ["mobilenet_v3_small", "minilm_trained", "lstm"]
MOST_CYCLES = 1.1
# With its default size, Vela's allocator misses its own limit by a few KB for some weights.
ARENA = "--arena-cache-size=380000"


def check_against_qdq(module: Path, export: Path, scratch: Path) -> str:
    stated = scratch / f"{export.name}.tosa"
    sizes = (export / "set_0/dims.txt").read_text().split()
    call(TOSA, "convert", export / "model.onnx", "--integer", "-o", stated, *sizes)
    ratio = vela_cycles(module, U85, scratch, ARENA) / vela_cycles(stated, U85, scratch, ARENA)
    require(ratio <= MOST_CYCLES, f"{module} takes {ratio:.2f} times the cycles of {export.name}")
    return f", {ratio:.2f} of {export.name}; U55 {vela_cycles(module, U55, scratch):,}"


def check_on_npus(folder: Path, exports: Path, scratch: Path) -> str:
    module, own = folder / "default.tosa", scratch / folder.name
    own.mkdir()
    row = f"{folder.name}: U85 {vela_cycles(module, U85, own, ARENA):,} cycles"
    if folder.name in WITH_QDQ_FORM:
        row += check_against_qdq(module, exports / WITH_QDQ_FORM[folder.name], own)
    if folder.name in BIT_FOR_BIT:
        require_equal_to_reference_model(module, folder / "set_0", own)
        row += "; bit for bit in the reference model"
    return row


def check_models(corpus: Path, floats: Path, exports: Path, scratch: Path) -> None:
    cases = folders(corpus / "faults/integer")
    require_right("quantized models that are easy to get wrong", corpus, cases)
    models, score = folders(floats), corpus / "quantize/score.py"
    modes = ["default", "16"]
    print(*in_parallel(lambda mode: call(sys.executable, score, TOSA, mode, *models), modes))
    print(*in_parallel(lambda folder: check_on_npus(folder, exports, scratch), models), sep="\n")


def check_resnet18(corpus: Path, weights: Path, scratch: Path) -> None:
    """The network that is built in Rust, quantized through the library."""
    crops = np.load(corpus / "quantize/photos.npz")["samples"]
    photos = [scratch / f"{index}.png" for index in range(len(crops))]
    for path, crop in zip(photos, crops, strict=True):
        Image.fromarray(crop).save(path)
    module, cat = scratch / "resnet18.tosa", corpus / "resnet18/cat.png"
    flags = ["-o", module, "--image", cat, "--samples", *photos]
    summary, likeliest, *_ = call(PROGRAMS / "resnet18", weights, *flags).splitlines()
    call(TOSA, "check", module, "--profiles=pro_int", "--extensions=int16")
    wanted = np.load(corpus / "resnet18/logits.npy").argmax()
    require(likeliest.startswith(f"class {wanted}"), f"the cat is taken for {likeliest}")
    print(f"ResNet-18 from Rust: {summary}; {likeliest}")
