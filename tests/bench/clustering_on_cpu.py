"""Sweeps on the CPU, at a fifth of the GPU's rows, against scikit-learn's and faiss's fits.

A CPU sweep prunes centroids that are far from a tile of rows, so the cost of all distances is no ceiling.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import faiss
import numpy as np
from harness import Array, Kloupe, median_ms, versus
from shapes import ITERATIONS, SHAPELESS, SWEEPS, Shape
from sklearn.cluster import KMeans


def scikit_learn_fits(points: Array, shape: Shape) -> None:
    for k in shape.ks:
        KMeans(k, init=points[:k], n_init=1, max_iter=ITERATIONS, tol=0, algorithm="lloyd").fit(points)


def faiss_fits(points: Array, shape: Shape) -> None:
    """faiss takes float32 alone, and by default would cluster a sample."""
    for k in shape.ks:
        fit = faiss.Kmeans(
            shape.columns, k, niter=ITERATIONS, spherical=shape.cosine, max_points_per_centroid=len(points)
        )
        fit.train(points, init_centroids=points[:k])


def sweeps(kloupe: Kloupe) -> None:
    for whole in *SWEEPS, SHAPELESS:
        shape = replace(whole, rows=whole.rows // 5)
        points = shape.load(kloupe)
        ours = kloupe.median_ms(shape.command, runs=3)
        peers = {
            "scikit-learn": median_ms(partial(scikit_learn_fits, points, shape), 1),
            "faiss": median_ms(partial(faiss_fits, points.astype(np.float32), shape), 1),
        }
        fastest = min(peers, key=peers.__getitem__)
        versus(str(shape), ours, fastest, peers[fastest])
