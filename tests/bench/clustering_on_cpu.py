"""k-means on the CPU, against scikit-learn, its Intel extension and faiss. The peers fit, and score nothing.

A CPU sweep prunes centroids that are far from a tile of rows, so the cost of all distances is no ceiling.
"""

from __future__ import annotations

import importlib.util
from dataclasses import replace
from functools import partial

import faiss
import numpy as np
from harness import Array, Kloupe, median_ms, row, versus
from preparing import embeddings
from shapes import ITERATIONS, SHAPELESS, SWEEPS, Shape
from sklearn.cluster import KMeans

ESTIMATORS: dict[str, type[KMeans]] = {"scikit-learn": KMeans}
if importlib.util.find_spec("sklearnex"):  # which is for x86-64 alone
    ESTIMATORS["intelex"] = importlib.import_module("sklearnex.cluster").KMeans


def estimator_fits(estimator: type[KMeans], points: Array, shape: Shape) -> None:
    for k in shape.ks:
        estimator(k, init=points[:k], n_init=1, max_iter=ITERATIONS, tol=0, algorithm="lloyd").fit(points)


def faiss_fits(points: Array, shape: Shape) -> None:
    """faiss takes float32 alone, and by default would cluster a sample."""
    for k in shape.ks:
        fit = faiss.Kmeans(
            shape.columns, k, niter=ITERATIONS, spherical=shape.cosine, max_points_per_centroid=len(points)
        )
        fit.train(points, init_centroids=points[:k])


def against_fastest(kloupe: Kloupe, shape: Shape) -> None:
    points = shape.load(kloupe)
    ours = kloupe.median_ms(shape.command, runs=3)
    peers = {
        name: median_ms(partial(estimator_fits, own, points, shape), 1) for name, own in ESTIMATORS.items()
    }
    peers["faiss"] = median_ms(partial(faiss_fits, points.astype(np.float32), shape), 1)
    fastest = min(peers, key=peers.__getitem__)
    versus(str(shape), ours, fastest, peers[fastest])


def sweeps(kloupe: Kloupe) -> None:
    """The GPU's shapes, at a fifth of the rows."""
    for whole in SWEEPS:
        against_fastest(kloupe, replace(whole, rows=whole.rows // 5))


def overlapping(kloupe: Kloupe) -> None:
    against_fastest(kloupe, replace(SHAPELESS, rows=200_000))
    against_fastest(kloupe, Shape(30_000, 384, range(2, 33), embeddings=True))


def large_k(kloupe: Kloupe) -> None:
    """Each side takes its own defaults, except that faiss clusters every row."""
    k, points = 1000, embeddings(100_000, 128)
    kloupe.put("x", points)
    ours = kloupe.median_ms(f"r = kmeans x k={k}", runs=1)
    inertia = kloupe.run("show r")["inertia"]

    def compare(peer: str, theirs: float, centroids: Array) -> None:
        squares, _ = faiss.knn(points, centroids.astype(np.float32), 1)
        versus(f"default kmeans 100k x 128 embeddings, k={k:,}", ours, peer, theirs)
        row("its inertia", "", "", f"{inertia / squares.sum(dtype=np.float64):.4f} of {peer}'s")

    name, estimator = list(ESTIMATORS.items())[-1]
    fit = estimator(k, random_state=0)
    compare(name, median_ms(partial(fit.fit, points), 1), fit.cluster_centers_)
    fit = faiss.Kmeans(points.shape[1], k, max_points_per_centroid=len(points))
    compare("faiss", median_ms(partial(fit.train, points), 1), fit.centroids)


BENCHMARKS = [sweeps, overlapping, large_k]
