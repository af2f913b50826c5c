"""Checks this project's output with Arm's reference model, IREE and onnxruntime."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]
TOOLS = Path(sys.executable).parent
PROGRAMS = Path("target/release")
TOLERANCE = 1e-3


def call(*command: str | Path) -> str:
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def save(module: Path, inputs: Sequence[Array]) -> list[Path]:
    paths = [module.with_name(f"input_{index}.npy") for index in range(len(inputs))]
    for path, values in zip(paths, inputs, strict=True):
        np.save(path, values)
    return paths


def with_jit(module: Path, inputs: Sequence[Array]) -> Array:
    call(PROGRAMS / "tosa", "run", module, *save(module, inputs), "-o", module.parent)
    return np.asarray(np.load(module.with_name("output_0.npy")))


def with_reference_model(module: Path, inputs: Sequence[Array]) -> Array:
    flatbuffer, output = module.with_suffix(".tosa"), module.with_name("reference.npy")
    call(TOOLS / "tosa-translate", "--serialize", module, "-o", flatbuffer)
    names = ",".join(f"TosaInput_{index}" for index in range(len(inputs)))
    files = ",".join(map(str, save(module, inputs)))
    call(
        TOOLS / "tosa_reference_model",
        *("--tosa_file", flatbuffer, "--ifm_name", names, "--ifm_file", files),
        *("--ofm_name", "TosaOutput_0", "--ofm_file", output),
    )
    return np.asarray(np.load(output))


def compare(what: str, found: Array, expected: Array) -> None:
    if found.shape != expected.shape:
        sys.exit(f"{what}: shape {found.shape}, not {expected.shape}")
    difference = np.abs(found.astype(np.float64) - expected).max()
    print(f"{what}: largest difference {difference:.1e}")
    if not difference <= TOLERANCE:
        sys.exit(f"{what} is beyond {TOLERANCE}")


def check_resnet18(data: Path, weights: Path, module: Path) -> None:
    program = PROGRAMS / "examples/resnet18"
    classes = call(program, weights, "-o", module, "--image", data / "cat.png")
    print(classes, end="")
    image, logits = np.load(data / "input.npy"), np.load(data / "logits.npy")
    if f"class {logits.argmax()}" not in classes:
        sys.exit("the photo's class is not among the first five")
    compare("ResNet-18, reference model", with_reference_model(module, [image]), logits)
    compare("ResNet-18, JIT", with_jit(module, [image]), logits)
    call(program, weights, "-o", module.with_suffix(".mlir"))
    transposes = module.with_suffix(".mlir").read_text().count("tosa.transpose ")
    print(f"ResNet-18: {transposes} transpose")
    if transposes > 2:
        sys.exit("the layout transposes did not cancel")


def check_minilm(model: Path, module: Path) -> None:
    sizes = ["--dim", "batch_size=1", "--dim", "sequence_length=16"]
    call(PROGRAMS / "tosa", "convert", model, "-o", module, *sizes)
    # "[CLS] the cat sat on the mat . [SEP]", padded to 16 tokens.
    sentence = [101, 1996, 4937, 2938, 2006, 1996, 13523, 1012, 102]
    ids = np.array([sentence + [0] * (16 - len(sentence))], np.int64)
    mask = (ids > 0).astype(np.int64)
    feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
    session = onnxruntime.InferenceSession(model)
    expected = session.run(None, feed)[0]
    inputs = [feed[item.name].astype(np.int32) for item in session.get_inputs()]
    compare("MiniLM, reference model", with_reference_model(module, inputs), expected)
    compare("MiniLM, JIT", with_jit(module, inputs), expected)
    target = ["--iree-hal-target-device=local", "--iree-llvmcpu-target-cpu=host"]
    target += ["--iree-hal-local-target-device-backends=llvm-cpu"]
    call(TOOLS / "iree-compile", module, *target, "-o", module.with_suffix(".vmfb"))
    print("MiniLM: IREE compiles it")


def check_saturation(case: Path, module: Path) -> None:
    """These node tests store results that wrap, so onnxruntime is the judge."""
    model = onnx.load(case / "model.onnx")
    for index, item in reversed(list(enumerate(model.graph.input))[1:]):
        tensor = onnx.load_tensor(case / f"test_data_set_0/input_{index}.pb")
        if item.name.endswith("scale"):
            # onnxruntime has no float16 scales.
            values = onnx.numpy_helper.to_array(tensor).astype(np.float32)
            tensor = onnx.numpy_helper.from_array(values, item.name)
        model.graph.initializer.append(tensor)
        del model.graph.input[index]
    path = module.with_suffix(".onnx")
    onnx.save(model, path)
    call(PROGRAMS / "tosa", "convert", path, "-o", module)
    first = onnx.load_tensor(case / "test_data_set_0/input_0.pb")
    values = onnx.numpy_helper.to_array(first)
    expected = onnxruntime.InferenceSession(path).run(None, {first.name: values})[0]
    compare(f"{case.name}, JIT", with_jit(module, [values]), expected)


def main() -> None:
    corpus, resnet18, minilm = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        module = Path(scratch) / "model.mlirbc"
        check_resnet18(corpus / "resnet18", resnet18, module)
        check_minilm(minilm, module)
        for case in sorted(corpus.glob("corpus/onnx/test_qlinearmatmul_?D_int8_*")):
            check_saturation(case, module)


if __name__ == "__main__":
    main()
