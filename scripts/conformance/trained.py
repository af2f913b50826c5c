"""Models with trained weights, in the JIT, in Arm's reference model and in IREE."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from tools import PROGRAMS, TOOLS, TOSA, Array, call, require, with_jit, with_reference_model

TOLERANCE = 1e-3


def compare(name: str, module: Path, inputs: Sequence[Path], expected: Array) -> None:
    flatbuffer = module.with_suffix(".tosa")
    call(TOSA, "convert", module, "-o", flatbuffer)
    runs = {
        "JIT": with_jit(module, inputs),
        "reference model": with_reference_model(flatbuffer, inputs),
    }
    for runner, [found, *_] in runs.items():
        require(found.shape == expected.shape, f"{name}, {runner}: shape {found.shape}")
        difference = np.abs(found.astype(np.float64) - expected).max()
        print(f"{name}, {runner}: largest difference {difference:.1e}")
        require(difference <= TOLERANCE, f"{name}, {runner}: beyond {TOLERANCE}")


def check_resnet18(data: Path, weights: Path, scratch: Path) -> None:
    module, logits = scratch / "resnet18.mlir", np.load(data / "logits.npy")
    classes = call(PROGRAMS / "resnet18", weights, "-o", module, "--image", data / "cat.png")
    require(f"class {logits.argmax()}" in classes, "the photo's class is not among the first five")
    compare("ResNet-18", module, [data / "input.npy"], logits)
    require(
        module.read_text().count("tosa.transpose ") <= 2, "the layout transposes did not cancel"
    )


def check_minilm(model: Path, scratch: Path) -> None:
    module = scratch / "minilm.mlirbc"
    call(TOSA, "convert", model, "-o", module, "--dim=batch_size=1", "--dim=sequence_length=16")
    # "[CLS] the cat sat on the mat . [SEP]", padded to 16 tokens.
    sentence = [101, 1996, 4937, 2938, 2006, 1996, 13523, 1012, 102]
    ids = np.array([sentence + [0] * (16 - len(sentence))], np.int64)
    mask = (ids > 0).astype(np.int64)
    feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
    session = onnxruntime.InferenceSession(model)
    inputs = [scratch / f"{item.name}.npy" for item in session.get_inputs()]
    for path in inputs:
        np.save(path, feed[path.stem].astype(np.int32))
    compare(model.stem, module, inputs, session.run(None, feed)[0])
    target = ["--iree-hal-target-device=local", "--iree-llvmcpu-target-cpu=host"]
    target += ["--iree-hal-local-target-device-backends=llvm-cpu"]
    call(TOOLS / "iree-compile", module, *target, "-o", module.with_suffix(".vmfb"))
    print(f"{model.stem}: IREE compiles it")
