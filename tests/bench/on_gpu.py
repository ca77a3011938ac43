"""kloupe's CUDA kernels against the card's ceilings, CUB, torch and FlashLib."""

from __future__ import annotations

from functools import partial

import numpy as np
import torch
from at_scale import ON_GPU as AT_SCALE
from breakdown import against_cupti
from clustering_on_gpu import BENCHMARKS as CLUSTERING
from from_python import python_calls
from gpu_ceilings import peer_ms, reading
from groups_on_gpu import BENCHMARKS as GROUPS
from harness import Ceiling, Kloupe, alone, check, versus, versus_kernel
from on_card import on_card, torch_ms
from on_screen import workbench
from pipeline_on_gpu import file_to_answer
from preparing_on_gpu import prepare
from sequences_on_gpu import event_log, kmers
from similarity_on_gpu import BENCHMARKS as SIMILARITY
from sparse_on_gpu import sparse_pca
from tables_on_gpu import assign_and_profile
from whole_process import BENCHMARKS as WHOLE_PROCESS
from workloads import ELEMENTS, check_counts, ids, integers

RUNS = 15


def count(kloupe: Kloupe) -> None:
    for bins in 1024, 16384, 65536, 2**20:
        for distribution in "uniform", "zipf", "constant":
            values = on_card(integers(kloupe, bins, distribution))
            wanted = torch.bincount(values, minlength=bins)
            work, command = f"count {bins:,} values, {distribution}", f"count m range=0..{bins - 1}"
            check_counts(kloupe, command, wanted.cpu().numpy())
            ours = kloupe.times(f"{command} top=1", RUNS)
            if bins > 16384 or (bins, distribution) == (1024, "uniform"):
                table = torch.zeros(bins, dtype=torch.int32, device="cuda")
                theirs = peer_ms("cub_histogram_ms", values, ELEMENTS, table, bins, runs=5)
                check(torch.equal(table.long(), wanted), "CUB")
                versus_kernel(work, ours, "CUB", theirs, reading(values))
            else:
                alone(work, ours, reading(values))


def against_reading(
    kloupe: Kloupe, work: str, command: str, data: torch.Tensor, wanted: torch.Tensor
) -> None:
    check_counts(kloupe, command, wanted.cpu().numpy())
    alone(work, kloupe.times(command, RUNS), reading(data))


def pairs_and_bins(kloupe: Kloupe) -> None:
    small = integers(kloupe, 256).astype(np.uint8)
    kloupe.put("m", small)
    against_reading(
        kloupe, "count uint8", "count m range=0..255", on_card(small), torch.bincount(on_card(small))
    )
    kloupe.run(f"m = generate moves n={ELEMENTS}")
    moves = on_card(kloupe.get("m"))
    wanted = torch.bincount(moves[:-1] * 3 + moves[1:])
    against_reading(kloupe, "3x3 transitions", "transitions m range=0..2", moves, wanted)
    kloupe.run(f"m = generate floats n={ELEMENTS}")
    floats = on_card(kloupe.get("m"))
    wanted = torch.bincount((floats * 256).long())  # exact, since the edges are multiples of a power of two
    against_reading(kloupe, "256-bin histogram", "histogram m bins=256 range=0..1", floats, wanted)


def scattered(kloupe: Kloupe) -> None:
    for distinct in 1000, 2**20, ELEMENTS:
        values = ids(distinct)
        kloupe.put("m", values)
        peer = partial(torch.unique, on_card(values), return_counts=True)
        wanted, counts = peer()
        found = kloupe.run("count m top=10")
        check(found["distinct"] == len(wanted) and found["count"] == counts.topk(10).values.tolist(), "ids")
        versus(
            f"count 64-bit ids, {distinct:,} distinct",
            kloupe.times("count m top=10", RUNS),
            "torch.unique",
            torch_ms(peer),
            reading(on_card(values)),
        )


def add(kloupe: Kloupe) -> None:
    kloupe.run(f"a = generate floats n={ELEMENTS} seed=1")
    kloupe.run(f"b = generate floats n={ELEMENTS} seed=2")
    kloupe.run("c = add a b")
    a, b = on_card(kloupe.get("a")), on_card(kloupe.get("b"))
    check(torch.equal(on_card(kloupe.get("c")), a + b), "add")
    copying = 1.5 * peer_ms("copy_ms", b, a, a.nbytes)  # an addition moves three arrays, and a copy two
    alone("add", kloupe.times("c = add a b"), Ceiling(copying, "copying"))


def upload(kloupe: Kloupe) -> None:
    values = torch.from_numpy(integers(kloupe, 1024))
    ours = kloupe.bench_ms("count m range=0..1023", 9)
    check(kloupe.run("count m range=0..1023")["timing"]["upload_bytes"] == 0, "a second count uploaded")
    pinned = Ceiling(torch_ms(values.pin_memory().cuda), "a copy from pinned memory")
    versus(
        "upload and count 256 MiB", ours, "torch's upload from pageable memory", torch_ms(values.cuda), pinned
    )


def strategies(kloupe: Kloupe) -> None:
    kloupe.run("m = generate integers")
    kloupe.run("count m range=0..1023")
    ceiling = reading(on_card(kloupe.get("m")))
    for name in "per-value", "per-tile":
        result = kloupe.run(f"bench runs=1 strategy={name}-naive,{name},auto count m range=0..1023")
        check(result["agrees"], name)
        ours = kloupe.times(f"count m range=0..1023 strategy={name}")
        versus_kernel(f"strategy={name}", ours, f"{name}-naive", result["kernel_ms"][0], ceiling)


def past_32_bits(kloupe: Kloupe) -> None:
    size = 2**32 + 2**20
    with kloupe.path("zeros.dat").open("wb") as sparse:
        sparse.truncate(size)
    kloupe.run(f"m = load {kloupe.path('zeros.dat')} dtype=uint8")
    check_counts(kloupe, "count m range=0..1", np.array([size, 0]))
    alone(f"count {size:,} equal values", kloupe.times("count m range=0..1"))


BENCHMARKS = [
    *CLUSTERING,
    *GROUPS,
    count,
    pairs_and_bins,
    scattered,
    kmers,
    event_log,
    add,
    upload,
    strategies,
    past_32_bits,
    prepare,
    assign_and_profile,
    file_to_answer,
    sparse_pca,
    *SIMILARITY,
    *AT_SCALE,
    workbench,
    python_calls,
    *WHOLE_PROCESS,
    against_cupti,
]
