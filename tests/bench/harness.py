"""What the benchmarks share: a running kloupe to talk to, timers, and the table of results."""

from __future__ import annotations

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Result = dict[str, Any]

COLUMNS = ("Work", "kloupe", "Peer", "Ratio", "Target", "Share of ceiling")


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
        result: Result = json.loads(self.process.stdout.readline())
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

    def median_ms(self, command: str, phase: str = "total_ms", runs: int = 5) -> float:
        """The data stays resident between the runs."""
        return float(statistics.median(self.run(command)["timing"][phase] for _ in range(runs)))

    def bench_ms(self, command: str, phase: str, runs: int = 3) -> float:
        """For a command whose answer is too long to print. Each run uploads afresh."""
        return float(self.run(f"bench runs={runs} {command}")[phase][0])

    def peak_mib(self, commands: str) -> float:
        """The most resident memory of another process that runs these."""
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


def share(ours: float, ceiling: Ceiling | None) -> str:
    return f"{100 * ceiling.ms / ours:.3g}% ({ceiling.of})" if ceiling else ""


def row(*cells: str) -> None:
    print("| " + " | ".join(cells + ("",) * (len(COLUMNS) - len(cells))) + " |", flush=True)


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def faster(
    work: str,
    ours: float,
    peer: str,
    theirs: float,
    times: float | None = None,
    ceiling: Ceiling | None = None,
) -> None:
    target = "" if times is None else f"{times:g}x: {verdict(theirs >= times * ours)}"
    ratio = f"{theirs / ours:.2f}x faster" if theirs >= ours else f"{ours / theirs:.2f}x slower"
    row(work, f"{ours:.4g} ms", f"{peer} {theirs:.5g} ms", ratio, target, share(ours, ceiling))


def within(work: str, ours: float, ceiling: Ceiling, times: float) -> None:
    target = f"within {times:.3g}x of the ceiling: {verdict(ours <= times * ceiling.ms)}"
    row(work, f"{ours:.4g} ms", "", "", target, share(ours, ceiling))


def under(work: str, ours: float, limit: float, unit: str = "ms", ceiling: Ceiling | None = None) -> None:
    target = f"{limit:.4g} {unit}: {verdict(ours <= limit)}"
    row(work, f"{ours:.4g} {unit}", "", "", target, share(ours, ceiling))
