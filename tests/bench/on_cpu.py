"""kloupe's CPU kernels against scikit-learn and NumPy, on the same cores."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path

import numpy as np
from at_scale import ON_CPU as AT_SCALE
from clustering_on_cpu import BENCHMARKS as CLUSTERING
from cpu_ceilings import multiplying, reading
from files_on_cpu import BENCHMARKS as FILES
from from_python import python_calls
from groups_on_cpu import BENCHMARKS as GROUPS
from harness import Array, Kloupe, check, median_ms, ms, row, versus
from on_screen import workbench
from parquet_on_cpu import BENCHMARKS as PARQUET
from preparing_on_cpu import BENCHMARKS as PREPARING
from sequences_on_cpu import event_log, kmers
from similarity_on_cpu import BENCHMARKS as SIMILARITY
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from tables_on_cpu import table_commands
from whole_process import BENCHMARKS as WHOLE_PROCESS
from workloads import ELEMENTS, blobs, check_counts, check_sweep, ids, integers, labelled


def default_sweep(kloupe: Kloupe) -> None:
    points = blobs(200_000, 32)
    kloupe.put("x", points)
    check_sweep(kloupe, points, "s = sweep x k=2..32", 20)
    totals = []
    theirs = median_ms(
        lambda: totals.append(sum(KMeans(k, random_state=0).fit(points).inertia_ for k in range(2, 33)))
    )
    versus("default sweep 200k x 32", kloupe.median_ms("sweep x k=2..32", runs=3), "scikit-learn", theirs)
    ratio = sum(kloupe.run("show s")["inertia"]) / totals[0]
    row("its inertia, in total", "", "", f"{ratio:.3f} of scikit-learn's")


def true_k(kloupe: Kloupe) -> None:
    """Needs the six public sets, in the folder KLOUPE_BENCH_SETS. They are for research use, so not here."""
    folder = Path(os.environ.get("KLOUPE_BENCH_SETS", "../shared/data/cluster"))
    if not folder.is_dir():
        return
    found, excess = 0, 0.0
    for name in "s1", "s3", "a1", "a3", "d31", "r15":
        points, labels = np.loadtxt(folder / f"{name}.data.gz"), np.loadtxt(folder / f"{name}.labels0.gz")
        centres = np.stack([points[labels == label].mean(0) for label in np.unique(labels)])
        k, best = len(centres), KMeans(len(centres), init=centres, n_init=1, tol=0).fit(points).inertia_
        kloupe.put("x", points)
        for seed in range(10):
            result = kloupe.run(f"sweep x k=2..{k + 10} seed={seed}")
            found += result["best_k"] == k
            excess = max(excess, result["inertia"][k - 2] / best - 1)
    row("true k on six public sets", f"{found} of 60")
    row("their worst inertia, over Lloyd from the true centres", f"{100 * excess:.2g}%")


def silhouettes(kloupe: Kloupe) -> None:
    points, labels = labelled(kloupe, 20_000, 32)
    ours = kloupe.median_ms("silhouette x l metric=euclidean")
    versus(
        "Euclidean silhouette 20k x 32",
        ours,
        "scikit-learn",
        median_ms(lambda: silhouette_score(points, labels)),
        multiplying(len(points) * points.size),
    )
    times = []
    for rows in 1_000_000, 10_000_000:
        kloupe.run(f"x = generate blobs n={rows} d=32 k=32")
        kloupe.run(f"l = generate moves n={rows} states=32")
        times.append(kloupe.median_ms("silhouette x l", runs=3))
    growth = f"{times[1] / times[0]:.1f}x its time"
    row("squared silhouette 10M x 32, k=32", ms(times[1]), f"1M rows {ms(times[0])}", growth)


def compare_count(kloupe: Kloupe, work: str, values: Array, bins: int) -> None:
    command = f"count m range=0..{bins - 1}"
    peer = partial(np.bincount, values, minlength=bins)
    check_counts(kloupe, command, peer())
    versus(work, kloupe.median_ms(command), "numpy.bincount", median_ms(peer), reading(values.nbytes))


def count(kloupe: Kloupe) -> None:
    for bins in 1024, 16384, 65536, 2**20:
        for distribution in ("uniform", "zipf", "constant") if bins <= 16384 else ("uniform",):
            values = integers(kloupe, bins, distribution)
            compare_count(kloupe, f"count {bins:,} values, {distribution}", values, bins)
    small = integers(kloupe, 256).astype(np.uint8)
    kloupe.put("m", small)
    compare_count(kloupe, "count uint8", small, 256)


def pairs_and_bins(kloupe: Kloupe) -> None:
    kloupe.run(f"m = generate moves n={ELEMENTS}")
    moves = kloupe.get("m")

    def pairs() -> Array:
        return np.bincount(moves[:-1] * 3 + moves[1:], minlength=9)

    check_counts(kloupe, "transitions m range=0..2", pairs())
    ours = kloupe.median_ms("transitions m range=0..2")
    versus("3x3 transitions", ours, "NumPy", median_ms(pairs), reading(moves.nbytes))

    kloupe.run(f"m = generate floats n={ELEMENTS}")
    floats = kloupe.get("m")
    command = "histogram m bins=256 range=0..1"
    check_counts(kloupe, command, np.histogram(floats.astype(np.float64), 256, (0, 1))[0])
    versus(
        "256-bin histogram",
        kloupe.median_ms(command),
        "numpy.histogram",
        median_ms(lambda: np.histogram(floats, 256, (0, 1))),
        reading(floats.nbytes),
    )


def scattered(kloupe: Kloupe) -> None:
    for distinct in 1000, 2**20, ELEMENTS:
        values = ids(distinct)
        kloupe.put("m", values)
        peer = partial(np.unique, values, return_counts=True)
        wanted, counts = peer()
        found = kloupe.run("count m top=1")
        check(found["distinct"] == len(wanted) and found["value"] == [wanted[counts.argmax()]], "ids")
        versus(
            f"count 64-bit ids, {distinct:,} distinct",
            kloupe.bench_ms("count m"),
            "numpy.unique",
            median_ms(peer),
            reading(values.nbytes),
        )


def add(kloupe: Kloupe) -> None:
    kloupe.run(f"a = generate floats n={ELEMENTS} seed=1")
    kloupe.run(f"b = generate floats n={ELEMENTS} seed=2")
    kloupe.run("c = add a b")
    a, b = kloupe.get("a"), kloupe.get("b")
    check(np.array_equal(kloupe.get("c"), a + b), "add")
    versus(
        "add", kloupe.median_ms("c = add a b"), "NumPy", median_ms(lambda: a + b, 5), reading(3 * a.nbytes)
    )


def memory(kloupe: Kloupe) -> None:
    for work, commands in (
        ("sweep 4M x 32", "generate blobs n=4e6 d=32 k=12; sweep ans k=2..32 init=first iterations=2"),
        ("sweep 40M x 2", "generate blobs n=4e7 d=2; sweep ans k=2..4 iterations=2"),
        ("count 8192 x 8192", "generate integers; count ans"),
    ):
        row(f"peak memory, {work}", f"{kloupe.peak_mib(commands):.0f} MiB")


BENCHMARKS = [
    *CLUSTERING,
    default_sweep,
    true_k,
    silhouettes,
    *GROUPS,
    count,
    pairs_and_bins,
    scattered,
    kmers,
    event_log,
    add,
    *PREPARING,
    table_commands,
    *SIMILARITY,
    *AT_SCALE,
    *FILES,
    *PARQUET,
    memory,
    workbench,
    python_calls,
    *WHOLE_PROCESS,
]
