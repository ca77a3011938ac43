"""Data larger than the GPU's memory or the host's, and several MPI ranks."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import time

import numpy as np
from harness import Kloupe, Result, check, command_ms, row, versus
from workloads import SWEEP, blobs

GIB = 2**30


def capped_count(kloupe: Kloupe) -> None:
    """The plain rate is that of uploading and counting the same array on a card that has room for it."""
    count = "count m range=0..1023"
    kloupe.run(f"m = generate integers shape=65536x{GIB // 2**14}")
    wanted = kloupe.run(count)["count"]
    check(sum(wanted) == 4 * GIB, "the count's total")
    plain = 16 * GIB / kloupe.bench_ms(count) / 1e6
    kloupe.run("set gpu_memory=1G")
    check(kloupe.run(count)["count"] == wanted, "the count under a cap")
    rate = 16 * GIB / kloupe.bench_ms(count) / 1e6
    kloupe.run("set gpu_memory=auto")
    row(
        "count 16 GiB under a 1 GiB cap",
        f"{rate:.3g} GB/s",
        f"plain upload {plain:.3g} GB/s",
        f"{rate / plain:.0%}",
    )


def capped_sweep(kloupe: Kloupe) -> None:
    kloupe.run("x = generate blobs n=1e8 d=32 k=12")
    results = []
    for cap in "auto", "4G":
        kloupe.run(f"set gpu_memory={cap}")
        results.append(kloupe.run(SWEEP))
        took = results[-1]["timing"]
        parts = ", ".join(
            f"{part} {took[part + '_ms'] / 1e3:.3g} s" for part in ("upload", "kernel", "overlap")
        )
        row(f"sweep 100M x 32, gpu_memory={cap}", f"{command_ms(took) / 1e3:.3g} s", parts)
    kloupe.run("set gpu_memory=auto")
    check(results[0]["inertia"] == results[1]["inertia"], "the inertia under a cap")
    check(np.allclose(results[0]["silhouette"], results[1]["silhouette"], rtol=0, atol=1e-6), "its scores")


def past_memory(kloupe: Kloupe) -> None:
    path, piece = kloupe.path("large.raw"), np.round(blobs(2**20, 32))
    with path.open("wb") as file:
        for _ in range(4 * GIB // piece.nbytes):
            piece.tofile(file)
    load = f"x = load {path} dtype=float32 shape=-1x32"
    kloupe.run("set memory=512M")
    kloupe.run(load)
    check(
        kloupe.run("count x")["count"] == (32 * np.unique(piece, return_counts=True)[1]).tolist(),
        "a streamed count",
    )
    kloupe.run("set memory=auto")
    for work in "count x", "sweep x k=2..8 iterations=5":
        start = time.perf_counter()
        peak = kloupe.peak_mib(f"set memory=512M; {load}; {work}")
        seconds = time.perf_counter() - start
        row(f"peak memory, `{work}` on 4 GiB under `memory=512M`", f"{peak:.3g} MiB, in {seconds:.3g} s")
    path.unlink()


def on_ranks(kloupe: Kloupe, count: int, script: str) -> list[Result]:
    program = f"{kloupe.program}-mpi"
    command = [
        "mpirun",
        "--allow-run-as-root",
        "--oversubscribe",
        "--bind-to",
        "none",
        "-n",
        str(count),
        program,
    ]
    options = ["--format", "json", "--device", "cpu", "-c", f"set threads=1; {script}"]
    lines = subprocess.run(command + options, check=True, capture_output=True, text=True).stdout.splitlines()
    return [json.loads(line) for line in lines[2:]]


def ranks(kloupe: Kloupe) -> None:
    """Compares eight MPI ranks with one. Skipped without kloupe-mpi or eight cores."""
    if len(os.sched_getaffinity(0)) < 8 or not shutil.which(f"{kloupe.program}-mpi"):
        return
    np.save(kloupe.path("x.npy"), blobs(1_000_000, 32))
    script = f"x = load {kloupe.path('x.npy')}; {SWEEP}"
    (one,), (eight,) = (on_ranks(kloupe, count, script) for count in (1, 8))
    check(one["inertia"] == eight["inertia"], "the inertia on eight ranks")
    versus(
        "sweep 1M x 32 on 8 ranks of one thread",
        command_ms(eight["timing"]),
        "one rank",
        command_ms(one["timing"]),
    )


ON_CPU = [past_memory, ranks]
ON_GPU = [capped_count, capped_sweep]
