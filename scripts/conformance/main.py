"""Checks the `tosa` command on outside data and beside outside tools. Names after the paths pick parts."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import npu
import onnx_models
import published
import quantize
import trained
import trips
from tools import Failure, folders, require_right


def main() -> None:
    corpus, exports, floats, resnet18, minilm = (Path(word).resolve() for word in sys.argv[1:6])
    parts: dict[str, Callable[[Path], None]] = {
        "cases": lambda _: require_right("cases", corpus, folders(corpus / "cases")),
        "faults": lambda _: require_right(
            "inputs that are easy to get wrong", corpus, folders(corpus / "faults/defaults")
        ),
        "published": lambda _: require_right(
            "ONNX as it is published", corpus, folders(corpus / "faults/onnx")
        ),
        "narrow": lambda _: require_right(
            "narrow types", corpus, folders(corpus / "corpus/narrow")
        ),
        "operators": lambda scratch: onnx_models.check_operators(corpus, scratch),
        "exports": lambda scratch: onnx_models.check_exports(corpus, exports, scratch),
        "int8": lambda scratch: npu.check_onnx(corpus, exports, scratch),
        "quantize": lambda scratch: quantize.check_models(corpus, floats, exports, scratch),
        "cat": lambda scratch: quantize.check_resnet18(corpus, resnet18, scratch),
        "tflite": lambda scratch: npu.check_tflite(corpus, scratch),
        "edge": lambda scratch: published.check(corpus, scratch),
        "trips": lambda scratch: trips.check(corpus, scratch),
        "resnet18": lambda scratch: trained.check_resnet18(corpus / "resnet18", resnet18, scratch),
        "minilm": lambda scratch: trained.check_minilm(minilm, scratch),
        "optimized": lambda scratch: trained.check_minilm(minilm.with_stem("minilm_O2"), scratch),
    }
    failed = []
    for name in sys.argv[6:] or parts:
        start = time.monotonic()
        with tempfile.TemporaryDirectory() as scratch:
            try:
                parts[name](Path(scratch))
            except Failure as failure:
                print(f"FAILED: {failure}")
                failed.append(name)
        print(f"({name}: {time.monotonic() - start:.0f} s)", flush=True)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
