"""What the benchmarks share: a running kloupe to talk to, timers, and the table of results."""

from __future__ import annotations

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Result = dict[str, Any]

COLUMNS = ("Work", "kloupe", "Peer", "Ratio", "Share of ceiling")


@dataclass(frozen=True)
class Times:
    """A whole command's time, and the part of it that kernels took."""

    command_ms: float
    kernel_ms: float


def command_ms(timing: Result) -> float:
    """The whole command's time, less any wait for CUDA to start."""
    return float(timing["total_ms"] - timing["init_ms"])


def median_times(timings: Sequence[Result]) -> Times:
    return Times(
        statistics.median(map(command_ms, timings)), statistics.median(t["kernel_ms"] for t in timings)
    )


class Kloupe:
    """One kloupe process, which answers each command with a line of JSON."""

    def __init__(self, program: Path, device: str) -> None:
        self.program = program
        self.device = device
        self.folder = tempfile.TemporaryDirectory(prefix="kloupe-bench-")
        self.process = subprocess.Popen(
            [program, "--format", "json", "--device", device, "-f", "-"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )

    def run(self, command: str) -> Result:
        assert self.process.stdin and self.process.stdout
        print(command, file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError(f"{command}: {self.program} ended with status {self.process.wait()}")
        result: Result = json.loads(line)
        if "error" in result:
            raise RuntimeError(f"{command}: {result['error']}")
        return result

    def path(self, name: str) -> Path:
        return Path(self.folder.name) / name

    def put(self, name: str, array: Array) -> None:
        np.save(self.path("put.npy"), array)
        self.run(f"{name} = load {self.path('put.npy')}")

    def get(self, name: str) -> Array:
        self.run(f"save {name} {self.path('get.npy')} overwrite=yes")
        array: Array = np.load(self.path("get.npy"))
        return array

    def times(self, command: str, runs: int = 5) -> Times:
        """The medians of several runs of `command`, between which its data stays resident."""
        return median_times([self.run(command)["timing"] for _ in range(runs)])

    def median_ms(self, command: str, runs: int = 5) -> float:
        return self.times(command, runs).command_ms

    def bench_ms(self, command: str, runs: int = 3) -> float:
        """The whole command's median time under `bench`, which uploads for each run and prints no answer."""
        return float(self.run(f"bench runs={runs} {command}")["total_ms"][0])

    def peak_mib(self, commands: str) -> float:
        """The peak resident memory of a new process that runs `commands`. GNU time measures it, because a
        child of Python would start with Python's own peak."""
        command = [
            "/usr/bin/time",
            "-f",
            "%M",
            str(self.program),
            "--device",
            self.device,
            "--quiet",
            "-c",
            commands,
        ]
        return int(subprocess.run(command, check=True, capture_output=True, text=True).stderr) / 1024

    def close(self) -> None:
        self.process.communicate()
        self.folder.cleanup()


def median_ms(work: Callable[[], object], runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times)


def check(condition: object, what: str) -> None:
    if not condition:
        raise RuntimeError(f"wrong result: {what}")


@dataclass(frozen=True, order=True)
class Ceiling:
    """The time that one part of some work would take by itself, at the machine's measured rate."""

    ms: float
    of: str


def ms(value: float) -> str:
    return f"{value:,.0f} ms" if value >= 100 else f"{value:#.3g} ms"


def figure(ours: float | Times) -> str:
    return f"{ms(ours.command_ms)} (kernel {ms(ours.kernel_ms)})" if isinstance(ours, Times) else ms(ours)


def ratio(ours: float, theirs: float) -> str:
    return f"{theirs / ours:.2f}x faster" if theirs >= ours else f"{ours / theirs:.2f}x slower"


def share(ours: float | Times, ceiling: Ceiling | None) -> str:
    """The ceiling's time over kloupe's: over its kernel time if `ours` has one, else the whole command's."""
    if ceiling is None:
        return ""
    taken, label = (ours.kernel_ms, "kernel, ") if isinstance(ours, Times) else (ours, "")
    if ceiling.ms > taken:
        return f"no ceiling: {ceiling.of} alone took {ms(ceiling.ms)}"
    return f"{100 * ceiling.ms / taken:.3g}% ({label}{ceiling.of})"


def row(*cells: str) -> None:
    print("| " + " | ".join(cells + ("",) * (len(COLUMNS) - len(cells))) + " |", flush=True)


def alone(work: str, ours: float | Times, ceiling: Ceiling | None = None) -> None:
    """Prints a row that has no peer."""
    row(work, figure(ours), "", "", share(ours, ceiling))


def versus(work: str, ours: float | Times, peer: str, theirs: float, ceiling: Ceiling | None = None) -> None:
    """Prints a row that compares the whole command's time with a peer's wall time."""
    whole = ours.command_ms if isinstance(ours, Times) else ours
    row(work, figure(ours), f"{peer} {ms(theirs)}", ratio(whole, theirs), share(ours, ceiling))


def versus_kernel(work: str, ours: Times, peer: str, theirs: float, ceiling: Ceiling) -> None:
    """Prints a row that compares kloupe's kernel time with a peer's."""
    compared = f"{ratio(ours.kernel_ms, theirs)} (kernel)"
    row(work, figure(ours), f"{peer}, kernel {ms(theirs)}", compared, share(ours, ceiling))
