"""The ONNX models that both sides of a speed comparison run."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
RANDOM = np.random.default_rng(0)


@dataclass
class Model:
    """A chain of nodes on one input."""

    shape: list[int]
    element: int = onnx.TensorProto.FLOAT
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    weights: list[onnx.TensorProto] = field(default_factory=list)

    def add(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        names = []
        for item in inputs:
            if not isinstance(item, str):
                self.weights.append(numpy_helper.from_array(item, f"w{len(self.weights)}"))
            names.append(item if isinstance(item, str) else self.weights[-1].name)
        output = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def save(self, path: Path, channels_last: bool = False) -> None:
        """With `channels_last`, images come and go in TOSA's own layout."""
        nodes, shape, name = list(self.nodes), self.shape, "x"
        if channels_last and len(shape) == 4:
            shape, name = [shape[axis] for axis in (0, 2, 3, 1)], "image"
            nodes.insert(0, helper.make_node("Transpose", [name], ["x"], perm=[0, 3, 1, 2]))
            nodes.append(helper.make_node("Transpose", nodes[-1].output, ["y"], perm=[0, 2, 3, 1]))
        inputs = [helper.make_tensor_value_info(name, self.element, shape)]
        outputs = [helper.make_empty_tensor_value_info(nodes[-1].output[0])]
        graph = helper.make_graph(nodes, "bench", inputs, outputs, self.weights)
        opsets = [helper.make_opsetid("", 17)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)


def weight(*shape: int) -> Array:
    return np.asarray(RANDOM.standard_normal(shape) / np.sqrt(np.prod(shape[1:])), np.float32)


def conv(model: Model, x: str, shape: tuple[int, int, int], stride: int, group: int = 1) -> str:
    inputs, outputs, kernel = shape
    filters = weight(outputs, inputs // group, kernel, kernel)
    options = {"strides": [stride] * 2, "pads": [kernel // 2] * 4, "group": group}
    return model.add("Conv", x, filters, weight(outputs), **options)


def elementwise_chain(count: int) -> Model:
    model, x = Model([16, 64]), "x"
    for _ in range(count // 2):
        x = model.add("Tanh", model.add("Add", x, weight(64)))
    return model


def dense_layers(count: int) -> Model:
    model, x = Model([4, 64]), "x"
    for _ in range(count // 3):
        x = model.add("Relu", model.add("Add", model.add("MatMul", x, weight(64, 64)), weight(64)))
    return model


def groups(count: int) -> Model:
    model = Model([1, 4 * count, 14, 14])
    conv(model, "x", (4 * count, 4 * count, 3), 1, group=count)
    return model


def concat(count: int) -> Model:
    model = Model([16, 64])
    model.add("Concat", *(model.add("Mul", "x", weight(64)) for _ in range(count)), axis=1)
    return model


GROWING = [
    ("elementwise ops", elementwise_chain, 1000),
    ("ops of dense layers", dense_layers, 300),
    ("groups", groups, 50),
    ("joined tensors", concat, 30),
]


def kernels() -> Iterator[tuple[str, Model]]:
    for side, inputs, outputs, kernel, stride in [
        (56, 64, 64, 3, 1),
        (14, 256, 256, 3, 1),
        (224, 3, 64, 7, 2),
        (28, 512, 128, 1, 1),
        (27, 37, 53, 3, 1),
    ]:
        model = Model([1, inputs, side, side])
        conv(model, "x", (inputs, outputs, kernel), stride)
        yield f"conv {side}x{side}x{inputs} to {outputs}, {kernel}x{kernel}/{stride}", model
    for rows, depth, columns in [
        (256, 512, 512),
        (1024, 1024, 1024),
        (16, 384, 1536),
        (1, 2048, 1000),
        (127, 333, 251),
    ]:
        model = Model([rows, depth])
        model.add("MatMul", "x", weight(depth, columns))
        yield f"matmul {rows}x{depth}x{columns}", model
    for side, channels, stride in [(112, 32, 1), (28, 240, 2)]:
        model = Model([1, channels, side, side])
        conv(model, "x", (channels, channels, 3), stride, group=channels)
        yield f"depthwise {side}x{side}x{channels}, 3x3/{stride}", model
    model = Model([1, 256, 28, 28])
    conv(model, "x", (256, 256, 3), 1, group=32)
    yield "conv 28x28x256 in 32 groups, 3x3/1", model
    for kind in ("MaxPool", "AveragePool"):
        model = Model([1, 64, 112, 112])
        model.add(kind, "x", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        yield f"{kind} 112x112x64, 3x3/2", model
    for kind in ("ConvInteger", "QLinearConv"):
        model = Model([1, 64, 56, 56], onnx.TensorProto.UINT8)
        filters = RANDOM.integers(-127, 128, (64, 64, 3, 3), np.int8)
        scale, middle, zero = np.array(0.01, "f4"), np.array(128, "u1"), np.array(0, "i1")
        operands = [scale, middle, filters, scale, zero, scale, middle]
        model.add(kind, "x", *(operands if kind[0] == "Q" else [filters, middle]), pads=[1] * 4)
        yield f"int8 {kind} 56x56x64 to 64, 3x3/1", model
