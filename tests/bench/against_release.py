"""Runs the same commands with two builds of kloupe, and prints a Markdown table of their times.

The builds take turns, each in a process that keeps its data resident. Each figure is a median, and a ratio
above 1 means that the new build is slower. The exit status is 1 if any result differs or a command fails.
"""

from __future__ import annotations

import argparse
import json
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from corpus_files import fresh_threshold, word, write_documents, write_vectors, zipf_terms
from harness import Array, Kloupe, Result, command_ms, median_times, ms, row
from shapes import PAIRWISE, SHAPELESS, SINGLE_FITS, SWEEPS, Shape
from workloads import ELEMENTS, ids

COLUMNS = ("Work", "Old", "New", "New / old", "Old kernel", "New kernel", "New / old, kernel", "Results")
# A build's turn is as many runs as fill TURN_MS, within these limits, or one run of a command over SLOW_MS.
TURNS, TURN_MS, SLOW_MS, FEWEST_RUNS, MOST_RUNS = 3, 150, 400, 3, 25
TOLERANCE = 1e-9
# Silhouettes are promised only so near their definitions.
TOLERANCES = {"silhouette": 1e-6, "mean": 1e-6, "r.values": 1e-5}
# What may differ: the wording of notes, the times in every result, and the measurements of `bench`.
IGNORED = {
    "notes",
    "timing",
    "upload_ms",
    "kernel_ms",
    "download_ms",
    "total_ms",
    "gb_per_s",
    "bandwidth_share",
}


def same_json(old: object, new: object, tolerance: float) -> bool:
    if isinstance(old, list) and isinstance(new, list):
        return old == new or (
            len(old) == len(new) and all(map(partial(same_json, tolerance=tolerance), old, new))
        )
    if isinstance(old, int | float) and isinstance(new, int | float) and float in (type(old), type(new)):
        return math.isclose(old, new, rel_tol=tolerance, abs_tol=tolerance)
    return old == new


def same_array(old: Array, new: Array, tolerance: float) -> bool:
    if (old.shape, old.dtype) != (new.shape, new.dtype):
        return False
    return np.array_equal(old, new) or (
        old.dtype.kind == "f" and np.allclose(old, new, tolerance, tolerance, equal_nan=True)
    )


def differing_fields(old: Result, new: Result) -> set[str]:
    fields = old.keys() - IGNORED
    return {f for f in fields if f not in new or not same_json(old[f], new[f], TOLERANCES.get(f, TOLERANCE))}


class Builds:
    """A process of the old build and one of the new, which are given the same data and commands."""

    def __init__(self, old: Path, new: Path, device: str, scale: float) -> None:
        self.old, self.new = Kloupe(old, device), Kloupe(new, device)
        self.scale = scale
        self.agree = True
        self.old_has_verdict = "check=" in json.dumps(self.old.run("help sweep"))

    def for_old(self, command: str) -> str:
        return command if self.old_has_verdict else command.replace(" check=no", "")

    def scaled(self, size: int, least: int = 2000) -> int:
        return max(least, round(size * self.scale))

    def run(self, command: str) -> tuple[Result, Result]:
        return self.old.run(self.for_old(command)), self.new.run(command)

    def put(self, name: str, array: Array) -> None:
        np.save(self.old.path("put.npy"), array)
        self.run(f"{name} = load {self.old.path('put.npy')}")

    def put_documents(self, name: str, terms: Array) -> None:
        write_documents(self.old.path("d.txt"), terms)
        self.run(f"{name} = load {self.old.path('d.txt')} format=documents")

    def measure(
        self, work: str, command: str, arrays: Sequence[str] = (), check: str = "", afresh: bool = False
    ) -> None:
        """Times `r = command` in both builds, and prints its row. Compares the JSON of every run, the named
        `arrays` (which JSON leaves out), and the JSON of the untimed command `check`. With `afresh`, every
        run builds the term matrix again."""

        def line(run: int) -> str:
            return f"r = {command} {fresh_threshold(run) if afresh else ''}"

        # Two untimed runs: the first starts CUDA and uploads, and the second shows how many runs fill a turn.
        differing = differing_fields(*self.run(line(0)))
        once = command_ms(self.run(line(1))[0]["timing"])
        runs = 1 if once > SLOW_MS else min(max(int(TURN_MS / once), FEWEST_RUNS), MOST_RUNS)
        olds: list[Result] = []
        news: list[Result] = []
        for first in range(2, 2 + TURNS * runs, runs):
            olds.extend(self.old.run(self.for_old(line(run))) for run in range(first, first + runs))
            news.extend(self.new.run(line(run)) for run in range(first, first + runs))

        differing.update(*map(differing_fields, olds, news))
        differing.update(
            name
            for name in arrays
            if not same_array(self.old.get(name), self.new.get(name), TOLERANCES.get(name, TOLERANCE))
        )
        if check:
            differing.update(differing_fields(*self.run(check)))
        if command.startswith("sweep") and "init=" not in command:
            differing.discard("iterations")  # of a refined fit, release 0.1 counts only the last run's
        self.agree &= not differing

        old, new = (median_times([result["timing"] for result in results]) for results in (olds, news))
        row(
            work,
            *compared(old.command_ms, new.command_ms),
            *compared(old.kernel_ms, new.kernel_ms),
            f"DIFFER in {', '.join(sorted(differing))}" if differing else "same",
        )

    def close(self) -> None:
        self.old.close()
        self.new.close()


def compared(old_ms: float, new_ms: float) -> tuple[str, str, str]:
    return ms(old_ms), ms(new_ms), f"{new_ms / old_ms:.3f}" if old_ms else ""


def float32_blobs(rows: int, columns: int, shapeless: bool = False) -> Array:
    """Rows distributed as those of workloads.blobs, but drawn in float32, which is quicker."""
    random = np.random.default_rng(0)
    points = random.standard_normal((rows, columns), dtype=np.float32)
    if not shapeless:
        points += 2 * random.standard_normal((12, columns), dtype=np.float32)[random.integers(0, 12, rows)]
    return points


def fits(builds: Builds, shapes: Sequence[Shape]) -> None:
    for whole in shapes:
        shape = replace(whole, rows=builds.scaled(whole.rows))
        points = float32_blobs(shape.rows, shape.columns, shape.shapeless)
        # Dividing fills float64's low bits, which decide how many fixed-point limbs the sums need.
        builds.put("x", points if shape.dtype == "float32" else points.astype(shape.dtype) / 1.1)
        builds.measure(str(shape), shape.command, ["r.labels", "r.centroids"])


def sweeps(builds: Builds) -> None:
    fits(builds, [*SWEEPS, SHAPELESS])


def single_fits(builds: Builds) -> None:
    fits(builds, SINGLE_FITS)


def default_sweep(builds: Builds) -> None:
    rows = builds.scaled(1_000_000)
    builds.put("x", float32_blobs(rows, 32))
    builds.measure(f"default sweep {rows:,} x 32", "sweep x k=2..32", ["r.labels", "r.centroids"])


def silhouettes(builds: Builds) -> None:
    for whole, columns in PAIRWISE:
        rows = builds.scaled(whole)
        builds.put("x", float32_blobs(rows, columns))
        builds.run("f = kmeans x k=12")
        size = f"{rows:,} x {columns}"
        builds.measure(f"Euclidean silhouette {size}", "silhouette x f.labels metric=euclidean", ["r.values"])
        if columns == 32:
            builds.measure(f"sweep {size}, 31 Euclidean silhouettes", "sweep x k=2..32 metric=euclidean")


def counts(builds: Builds) -> None:
    size = builds.scaled(ELEMENTS)
    integers = f"m = generate integers shape={builds.scaled(8192, 1)}x8192"
    for bins in 1024, 16384, 65536, 2**20:
        for distribution in "uniform", "zipf", "constant":
            builds.run(f"{integers} range=0..{bins - 1} distribution={distribution}")
            command = f"count m range=0..{bins - 1}"
            builds.measure(f"count {bins:,} values, {distribution}", f"{command} top=1", check=command)
    builds.run(integers)
    builds.measure("upload and count", "bench runs=1 count m range=0..1023")
    builds.put("m", np.random.default_rng(0).integers(0, 256, size, dtype=np.uint8))
    builds.measure("count uint8", "count m range=0..255")
    builds.run(f"m = generate moves n={size}")
    builds.measure("3x3 transitions", "transitions m range=0..2")
    builds.run(f"m = generate floats n={size}")
    builds.measure("256-bin histogram", "histogram m bins=256 range=0..1")


def scattered(builds: Builds) -> None:
    size = builds.scaled(ELEMENTS)
    for distinct in 1000, builds.scaled(2**20), size:
        builds.put("m", ids(distinct, size))
        builds.measure(f"count 64-bit ids, {distinct:,} distinct", "count m top=1", check="count m top=1000")


def add(builds: Builds) -> None:
    builds.run(f"a = generate floats n={builds.scaled(ELEMENTS)} seed=1")
    builds.run(f"b = generate floats n={builds.scaled(ELEMENTS)} seed=2")
    builds.measure("add", "add a b", ["r"])


def similarity(builds: Builds) -> None:
    matches = ["r.score", "r.index"]
    words, rows = 100 * builds.scaled(1000, 50), builds.scaled(100_000)
    write_vectors(builds.old.path("v.bin"), words)
    builds.run(f"v = load {builds.old.path('v.bin')}")
    builds.put_documents("each", np.arange(words)[:, None])
    command = f"similarity each query={word(0)} vectors=v normalize=no top=1"
    builds.measure(f"term matrix {words:,} x 300", command, matches, afresh=True)

    builds.put_documents("q", zipf_terms(1000, words))
    builds.put_documents("d", zipf_terms(rows, words))
    command = "similarity q d vectors=v top=10"
    builds.measure(f"1,000 queries x {rows:,} documents", command, matches, afresh=True)
    builds.measure("one more query", f"similarity d query={word(7)} vectors=v top=10", matches)

    builds.put("x", float32_blobs(rows, 384))
    builds.measure(f"top 15 by cosine, {rows:,} x 384", "similarity x top=15", matches)


PARTS: dict[str, Callable[[Builds], None]] = {
    part.__name__: part
    for part in (sweeps, single_fits, default_sweep, silhouettes, counts, scattered, add, similarity)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("device", choices=["cpu", "gpu"])
    parser.add_argument(
        "--scale", type=float, default=1, help="a factor on the data's sizes, which suit a GPU"
    )
    parser.add_argument("--only", nargs="+", choices=list(PARTS), help="the parts to run; all by default")
    options = parser.parse_args()
    for program in options.old, options.new:
        if not program.is_file():
            parser.error(f"there is no program at {program}")

    row(*COLUMNS)
    row(*["---"] * len(COLUMNS))
    passed = True
    for name in options.only or PARTS:
        # Each part has new processes, so that one process's luck in memory placement does not tilt every row.
        builds = Builds(options.old.resolve(), options.new.resolve(), options.device, options.scale)
        try:
            PARTS[name](builds)
            passed &= builds.agree
        except (RuntimeError, BrokenPipeError) as error:
            row(name, *[""] * (len(COLUMNS) - 2), f"FAILED: {error}")
            passed = False
        finally:
            builds.close()
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
