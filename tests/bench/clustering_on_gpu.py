"""Clustering on a GPU, against flash-kmeans and torch. The peers fit, and score nothing."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import torch
from gpu_ceilings import comparing, multiplying, reading, square_roots
from harness import Kloupe, alone, versus
from on_card import on_card, torch_ms
from shapes import ITERATIONS, PAIRWISE, SHAPELESS, SINGLE_FITS, SWEEPS, Shape
from workloads import blobs, check_sweep, labelled


def flash_fit(x: torch.Tensor, k: int, cosine: bool) -> None:
    from flash_kmeans import batch_kmeans_Cosine, batch_kmeans_Euclid

    fit = batch_kmeans_Cosine if cosine else batch_kmeans_Euclid
    fit(x[None], k, max_iters=ITERATIONS, tol=0, init_centroids=x[None, :k].clone())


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
    peers = {"flash-kmeans": peer_ms(flash_fit, x.float(), shape), "torch": peer_ms(torch_fit, x, shape)}
    fastest = min(peers, key=peers.__getitem__)
    reads, distances = shape.passes(kloupe)
    ceiling = max(reading(x, reads), multiplying(3 * distances * shape.columns), comparing(distances))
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


BENCHMARKS = [sweeps, single_fits, default_sweep, silhouettes]
