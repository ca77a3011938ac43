"""Neighbours and HDBSCAN on the CPU, against faiss's exact search and fast_hdbscan."""

from __future__ import annotations

from functools import partial

import faiss
from groups import check_neighbors, made_sets, public_sets, verdict_cost
from harness import Kloupe, alone, check, median_ms, versus
from preparing import embeddings
from workloads import blobs


def neighbors(kloupe: Kloupe) -> None:
    points = embeddings(30_000, 128)
    kloupe.put("x", points)
    ours = kloupe.median_ms("n = neighbors x top=15")
    check_neighbors(kloupe, points)
    versus(
        "neighbors top=15, 30k x 128 embeddings",
        ours,
        "faiss",
        median_ms(partial(faiss.knn, points, points, 16)),
    )


def hdbscan(kloupe: Kloupe) -> None:
    """The peer does not count a row among its own min_samples. Its first call compiles it. In many
    columns it takes approximate neighbours from pynndescent."""
    from fast_hdbscan import HDBSCAN

    peer = HDBSCAN(min_cluster_size=15, min_samples=4)
    for rows, columns in (200_000, 3), (50_000, 32):
        points = blobs(rows, columns)
        kloupe.put("x", points)
        ours = kloupe.median_ms("h = hdbscan x", 3)
        peer.fit(points[:5000])
        theirs = median_ms(partial(peer.fit, points), 3 if columns < 10 else 1)
        check(((peer.labels_ < 0) == (kloupe.get("h.labels") < 0)).mean() > 0.98, "hdbscan's noise")
        versus(f"hdbscan {rows // 1000}k x {columns}", ours, "fast_hdbscan", theirs)
        alone("cluster, of the same", kloupe.median_ms("cluster x", 1))


BENCHMARKS = [neighbors, hdbscan, verdict_cost, public_sets, made_sets]
