"""Clustering on a GPU, against FlashLib and torch. The peers fit, and score nothing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from gpu_ceilings import comparing, multiplying, reading, square_roots
from harness import Kloupe, alone, check, versus
from on_card import on_card, torch_ms
from preparing_on_gpu import TALL, embeddings
from shapes import ITERATIONS, PAIRWISE, SHAPELESS, SINGLE_FITS, SWEEPS, Shape
from workloads import blobs, check_sweep, labelled


def flash_fit(x: torch.Tensor, k: int, cosine: bool) -> None:
    from flashlib import flash_kmeans

    metric = "cosine" if cosine else "euclidean"
    flash_kmeans(x, k, max_iters=ITERATIONS, tol=0, init_centroids=x[None, :k].clone(), metric=metric)


def torch_fit(x: torch.Tensor, k: int, cosine: bool) -> None:
    centroids = x[:k].clone()
    for _ in range(ITERATIONS):
        labels = torch.addmm(centroids.square().sum(1), x, centroids.T, alpha=-2).argmin(1)
        members = torch.zeros(len(x), k, dtype=x.dtype, device=x.device).scatter_(1, labels[:, None], 1)
        centroids = members.T @ x / members.sum(0).clamp(min=1)[:, None]
        if cosine:
            centroids = torch.nn.functional.normalize(centroids)


def peer_ms(fit: Callable[[torch.Tensor, int, bool], None], x: torch.Tensor, shape: Shape) -> float:
    def every_k() -> None:
        for k in shape.ks:
            fit(x, k, shape.cosine)

    return torch_ms(every_k, 1 if len(shape.ks) > 1 else 5)


def against_fastest(kloupe: Kloupe, shape: Shape) -> None:
    x = on_card(shape.load(kloupe))
    ours = kloupe.median_ms(shape.command)
    peers = {"FlashLib": peer_ms(flash_fit, x.float(), shape), "torch": peer_ms(torch_fit, x, shape)}
    fastest = min(peers, key=peers.__getitem__)
    reads, distances = shape.passes(kloupe)
    ceiling = max(reading(x, reads), multiplying(distances * shape.columns), comparing(distances))
    versus(str(shape), ours, fastest, peers[fastest], ceiling)


def sweeps(kloupe: Kloupe) -> None:
    for shape in *SWEEPS, SHAPELESS:
        against_fastest(kloupe, shape)


def single_fits(kloupe: Kloupe) -> None:
    for shape in SINGLE_FITS:
        against_fastest(kloupe, shape)


def default_sweep(kloupe: Kloupe) -> None:
    points = blobs(1_000_000, 32)
    kloupe.put("x", points)
    check_sweep(kloupe, points, "s = sweep x k=2..32", 20)
    alone("default sweep 1M x 32", kloupe.median_ms("sweep x k=2..32"))


def check_assignment(kloupe: Kloupe, x: torch.Tensor) -> None:
    """Checks the labels of some rows of kloupe's fit `r`, in float64."""
    rows = slice(None, None, len(x) // 5000)
    nearest = torch.cdist(x[rows].double(), on_card(kloupe.get("r.centroids"))).argmin(1)
    check(torch.equal(nearest, on_card(kloupe.get("r.labels"))[rows].long()), "labels")


def overlapping(kloupe: Kloupe) -> None:
    x, path = embeddings(kloupe, *TALL)
    kloupe.run(f"x = load {path}")
    shape = Shape(*TALL, range(4096, 4097), embeddings=True)
    ours = kloupe.median_ms(f"r = {shape.command}", runs=3)
    check_assignment(kloupe, x)
    ceiling = multiplying((ITERATIONS + 1) * x.numel() * shape.ks[0])
    for peer, rows in ("FlashLib", x), ("FlashLib, in float16", x.half()):
        versus(str(shape), ours, peer, torch_ms(partial(flash_fit, rows, shape.ks[0], False), 3), ceiling)
    for ks, command in (range(1000, 1001), "kmeans x k=1000"), (range(2, 33), "sweep x k=2..32"):
        alone(f"default {replace(shape, ks=ks)}", kloupe.median_ms(f"r = {command}", runs=3))
        check_assignment(kloupe, x)


def summed_distances(x: torch.Tensor, members: torch.Tensor) -> list[torch.Tensor]:
    return [torch.cdist(rows, x) @ members for rows in x.split(8192)]


def silhouettes(kloupe: Kloupe) -> None:
    for rows, columns in PAIRWISE:
        points, labels = labelled(kloupe, rows, columns)
        members = torch.nn.functional.one_hot(on_card(labels).long()).float()
        theirs = torch_ms(partial(summed_distances, on_card(points), members), 3)
        work = f"Euclidean silhouette {rows // 1000}k x {columns}"
        ours = kloupe.median_ms("silhouette x l metric=euclidean")
        ceiling = max(square_roots(rows**2), multiplying(3 * rows**2 * columns))
        versus(work, ours, "torch.cdist", theirs, ceiling)
        if columns == 32:
            every = kloupe.median_ms("sweep x k=2..32 metric=euclidean", runs=3)
            alone("sweep 200k x 32, 31 Euclidean silhouettes", every, ceiling)
            labelled(kloupe, rows, columns, "float64")
            alone(f"{work}, float64", kloupe.median_ms("silhouette x l metric=euclidean"), ceiling)


BENCHMARKS = [sweeps, single_fits, default_sweep, overlapping, silhouettes]
