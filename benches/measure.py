"""What every section of the benchmark needs: the programs, the peer, and the clock."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxruntime

PROGRAMS = Path("target/release").resolve()
BENCH, CONVERTER = PROGRAMS / "tosa-bench", PROGRAMS / "tosa"
ROUNDS, ROUND_SECONDS = 15, 0.1


def call(*command: object, cwd: Path | None = None, given: str = "") -> str:
    words = list(map(str, command))
    done = subprocess.run(words, cwd=cwd, input=given, text=True, capture_output=True, check=False)
    if done.returncode:
        sys.exit(f"{words} failed:\n{done.stderr}")
    return done.stdout + done.stderr


def report(what: str, ours: float, peer: float, unit: str) -> None:
    print(f"{what:56}{ours:10.5g} /{peer:10.5g} {unit:13}= {ours / peer:.2f}", flush=True)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def peak_memory(*arguments: object) -> float:
    """The most bytes that the `tosa` command holds."""
    # A child's peak starts at its parent's size, so a small process stands between.
    measure = "import os,sys; print(os.wait4(os.spawnv(1,sys.argv[1],sys.argv[1:]),0)[2][2])"
    lines = call(sys.executable, "-c", measure, CONVERTER, *arguments).splitlines()
    return next(float(line) for line in lines if line.isdigit()) * 1024


def session(path: Path, threads: int = 1) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    # Its threads would go on spinning through this project's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Otherwise its int8 products saturate on some CPUs.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(path, options)


@dataclass
class Times:
    """In seconds: from the file to the first result, and the best run after that."""

    first: float
    best: float


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Child processes too. Virtual cores differ in speed, by what the host runs beside each."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def race(
    module: Path, model: Path, feed: dict[str, Any], threads: int = 1, inputs: Path | None = None
) -> tuple[Times, Times]:
    """This project's times and onnxruntime's. The two take turns on the same cores."""
    with on_cores(threads):
        return take_turns(module, model, feed, threads, inputs)


def take_turns(
    module: Path, model: Path, feed: dict[str, Any], threads: int, inputs: Path | None
) -> tuple[Times, Times]:
    start = time.perf_counter()
    peer = session(model, threads)
    peer.run(None, feed)
    theirs = Times(time.perf_counter() - start, float("inf"))
    command = [BENCH, "time", module, f"--threads={threads}", *([inputs] if inputs else [])]
    pipe = subprocess.PIPE
    with subprocess.Popen(list(map(str, command)), stdin=pipe, stdout=pipe, text=True) as timer:
        assert timer.stdin and timer.stdout
        ours = Times(float(timer.stdout.readline()), float("inf"))
        for _ in range(ROUNDS):
            print(ROUND_SECONDS, file=timer.stdin, flush=True)
            ours.best = min(ours.best, float(timer.stdout.readline()))
            end = time.perf_counter() + ROUND_SECONDS
            while time.perf_counter() < end:
                theirs.best = min(theirs.best, seconds(lambda: peer.run(None, feed)))
    return ours, theirs
