"""Runs each model in a folder in its format's own runtime, for the frontends' tables of operators.

Beside `N.onnx` or `N.tflite` lies `N.inputs`, with a tensor on each line. `N.outputs` is written.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray
from onnx.reference import ReferenceEvaluator

Array = NDArray[Any]

TYPES = {
    "f32": "float32",
    "f16": "float16",
    "bool": "bool",
    "i8": "int8",
    "u8": "uint8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
}


def parse(line: str) -> Array:
    head, *values = line.split()
    element, sizes = head.rstrip("]").split("[")
    shape = [int(size) for size in sizes.split(",") if size]
    return np.array(values, np.float64).astype(TYPES[element]).reshape(shape)


def show(array: Array) -> str:
    element = next(short for short, name in TYPES.items() if array.dtype == name)
    values = [
        f"{value:.7g}" if array.dtype.kind == "f" else str(int(value)) for value in array.flat
    ]
    return " ".join([f"{element}[{','.join(map(str, array.shape))}]", *values]) + "\n"


def with_onnx(path: Path, inputs: list[Array]) -> list[Array]:
    model = onnx.load(path)
    feed = {port.name: array for port, array in zip(model.graph.input, inputs, strict=True)}
    if model.producer_name == "reference":
        return [np.asarray(y) for y in ReferenceEvaluator(model).run(None, feed)]
    # The tests write no names for bodies, which onnxruntime demands.
    for attribute in model.graph.node[0].attribute:
        if attribute.HasField("g"):
            attribute.g.name = attribute.name
    options = onnxruntime.SessionOptions()
    # Without this, sums of 8-bit products saturate on some CPUs.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return list(onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed))


def with_litert(path: Path, inputs: list[Array]) -> list[Array]:
    interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    for port, array in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(port["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]


def main() -> None:
    for suffix, run in [(".onnx", with_onnx), (".tflite", with_litert)]:
        for path in Path(sys.argv[1]).glob(f"*{suffix}"):
            inputs = [parse(line) for line in path.with_suffix(".inputs").read_text().splitlines()]
            try:
                outputs = run(path, inputs)
            except Exception as error:  # noqa: BLE001 - each runtime has errors of its own
                print(f"row {path.stem}: {error}", file=sys.stderr)
                continue
            path.with_suffix(".outputs").write_text("".join(show(np.asarray(y)) for y in outputs))


if __name__ == "__main__":
    main()
