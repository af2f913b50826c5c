"""ONNX's own tests of its operators, and exported models."""

import tarfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from npu import is_int8
from tools import (
    EXTENSIONS,
    TOSA,
    Array,
    call,
    difference,
    folders,
    in_parallel,
    numbered,
    require,
    verdicts,
    with_jit,
    with_reference_model,
)

REFUSED = Path(__file__).with_name("refused_onnx_tests.txt")
# Its stored output comes of rounding to f16 inside the softmax, which onnxruntime does not do either.
JUDGED_BY_ONNXRUNTIME = "attention_4d_causal_fp16_expanded"
# It quantizes each layer's input by that input's range, so one last bit can move a whole layer.
UNSTABLE = "minilm_quantized"
FOR_REFERENCE_MODEL = ["llama_kv", "lstm", "distilbert"]


def with_onnxruntime(model: onnx.ModelProto, inputs: list[Path]) -> Array:
    onnxruntime.set_default_logger_severity(3)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    feed = {
        port.name: np.load(path) for port, path in zip(session.get_inputs(), inputs, strict=True)
    }
    return np.asarray(session.run(None, feed)[0])


def converted(folder: Path, scratch: Path) -> Path:
    call(TOSA, "convert", folder / "model.onnx", "-o", module := scratch / f"{folder.name}.mlirbc")
    return module


def check_operators(corpus: Path, scratch: Path) -> None:
    with tarfile.open(corpus / "corpus/onnx-1.24.tar.xz") as archive:
        archive.extractall(scratch)
    cases = folders(scratch / "onnx-1.24")
    others = verdicts(corpus, cases)
    refused = {name for name, (verdict, _) in others.items() if verdict == "refused"}
    print(
        f"ONNX tests: {len(cases) - len(others)} of {len(cases)} are right, {len(refused)} refused"
    )
    changed = refused ^ set(REFUSED.read_text().split())
    require(not changed, f"newly refused or accepted: {sorted(changed)}")
    wrong = others.keys() - refused - {JUDGED_BY_ONNXRUNTIME}
    require(not wrong, str({name: others[name] for name in wrong}))

    case = scratch / "onnx-1.24" / JUDGED_BY_ONNXRUNTIME
    model, inputs = onnx.load(case / "model.onnx"), numbered(case, "input")
    found = with_jit(converted(case, scratch), inputs)[0]
    require(difference(found, with_onnxruntime(model, inputs)) <= 1e-3, f"{case.name} differs")


def nudged(model: onnx.ModelProto, random: np.random.Generator) -> onnx.ModelProto:
    """The model with each float of its vectors moved to a neighbouring float."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for tensor in copy.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) == 1:
            values = onnx.numpy_helper.to_array(tensor)
            towards = random.choice(np.array([-np.inf, np.inf], np.float32), values.shape)
            tensor.CopyFrom(
                onnx.numpy_helper.from_array(np.nextafter(values, towards), tensor.name)
            )
    return copy


def check_unstable(folder: Path, scratch: Path) -> None:
    """Beyond its tolerance, a result must be within what the weights' last bit does to onnxruntime's."""
    module, model = converted(folder, scratch), onnx.load(folder / "model.onnx")
    for data in sorted(folder.glob("set_*")):
        inputs, expected = numbered(data, "input"), np.load(data / "output_0.npy")
        ours = difference(with_jit(module, inputs)[0], expected)
        print(f"{folder.name}/{data.name}: off by {ours:.1e} of the largest value")
        if ours > float((folder / "tolerance").read_text()):
            random = np.random.default_rng(0)
            runs = (with_onnxruntime(nudged(model, random), inputs) for _ in range(48))
            theirs = max(difference(run, expected) for run in runs)
            print(f"  onnxruntime, with weights a last bit away, is off by up to {theirs:.1e}")
            require(ours <= theirs, f"{folder.name} differs")


def check_fixed(folder: Path, scratch: Path) -> None:
    model, module, data = folder / "model.onnx", scratch / f"{folder.name}.mlirbc", folder / "set_0"
    sizes = (data / "dims.txt").read_text().split()
    call(TOSA, "convert", model, "-o", module, *sizes)
    call(TOSA, "check", module, f"--extensions={EXTENSIONS}")
    stored = sum(path.stat().st_size for path in folder.glob("model.onnx*"))
    require(module.stat().st_size <= 1.05 * stored + 1e6, f"{folder.name} has grown")
    if folder.name in FOR_REFERENCE_MODEL:
        call(TOSA, "convert", module, "-o", flatbuffer := module.with_suffix(".tosa"))
        inputs = [narrowed(path, module) for path in numbered(data, "input")]
        outputs = zip(
            with_reference_model(flatbuffer, inputs), numbered(data, "output"), strict=True
        )
        worst = max(difference(found, np.load(path)) for found, path in outputs)
        require(worst <= 1e-3, f"{folder.name} is off by {worst:.1e} in the reference model")
        flatbuffer.unlink()
    module.unlink()


def narrowed(path: Path, module: Path) -> Path:
    values = np.load(path)
    copy = module.with_suffix(f".{path.name}")
    np.save(copy, values.astype(np.int32) if values.dtype == np.int64 else values)
    return copy


def check_exports(corpus: Path, exports: Path, scratch: Path) -> None:
    models = [folder for folder in folders(exports) if not is_int8(folder)]
    for what, flags in [("with fixed sizes", ["--static"]), ("from one dynamic module", [])]:
        others = verdicts(corpus, models, *flags)
        print(f"models {what}: {len(models) - len(others)} of {len(models)} are right")
        if others.get(UNSTABLE, [""])[0] == "wrong":
            del others[UNSTABLE]
        require(models and not others, str(others))
    check_unstable(exports / UNSTABLE, scratch)
    in_parallel(lambda folder: check_fixed(folder, scratch), models)
    print(
        f"models: {len(models)} conform to TOSA 1.0; the reference model runs {FOR_REFERENCE_MODEL}"
    )
