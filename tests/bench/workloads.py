"""The benchmarks' data, and the float64 checks that results pass before they are timed."""

from __future__ import annotations

import numpy as np
from harness import Array, Kloupe, check

ELEMENTS = 8192 * 8192
SWEEP = "s = sweep x k=2..32 init=first iterations=20 tolerance=0 check=no"


def blobs(rows: int, columns: int, dtype: str = "float32", apart: float = 2) -> Array:
    """Rows around twelve centres drawn from N(0, apart^2), with unit noise."""
    random = np.random.default_rng(0)
    centres = random.normal(0, apart, (12, columns))
    points: Array = centres[random.integers(0, 12, rows)] + random.normal(size=(rows, columns))
    return points.astype(dtype)


def integers(kloupe: Kloupe, values: int, distribution: str = "uniform") -> Array:
    """Generates the int32 matrix `m` in kloupe. Returns its elements as a vector."""
    kloupe.run(f"m = generate integers range=0..{values - 1} distribution={distribution}")
    return kloupe.get("m").ravel()


def ids(distinct: int, size: int = ELEMENTS) -> Array:
    """A vector of `size` 64-bit ids, drawn from a pool of `distinct` random ones."""
    random = np.random.default_rng(0)
    pool = random.integers(-(2**63), 2**63 - 1, distinct, dtype=np.int64)
    return pool if distinct == size else pool[random.integers(0, distinct, size)]


def check_counts(kloupe: Kloupe, command: str, wanted: Array) -> None:
    check(np.array_equal(np.ravel(kloupe.run(command)["count"]), wanted), command)


def check_sweep(kloupe: Kloupe, points: Array, command: str, k: int) -> None:
    """Checks one k's labels, inertia and silhouette against their definitions, in float64."""
    sweep = kloupe.run(command)
    centroids = np.array(kloupe.run(f"r = pick s k={k}")["centroids"])
    labels = kloupe.get("r.labels")
    x = points.astype(np.float64)

    def distances(to: Array) -> Array:
        squared: Array = (x**2).sum(1)[:, None] - 2 * x @ to.T + (to**2).sum(1)
        return squared

    rows = np.arange(len(x))
    to_centroids = distances(centroids)
    check(np.all(to_centroids[rows, labels] <= to_centroids.min(1) + 1e-9), "labels")
    check(abs(to_centroids[rows, labels].sum() / sweep["inertia"][sweep["k"].index(k)] - 1) < 1e-9, "inertia")

    sizes = np.bincount(labels)
    to_means = distances(np.stack([x[labels == c].mean(0) for c in range(k)]))
    to_means += np.bincount(labels, to_means[rows, labels]) / sizes
    own = to_means[rows, labels] * sizes[labels] / np.maximum(sizes[labels] - 1, 1)
    to_means[rows, labels] = np.inf
    other = to_means.min(1)
    score = np.mean((other - own) / np.maximum(own, other))
    check(abs(score - sweep["silhouette"][sweep["k"].index(k)]) < 1e-6, "silhouette")


def check_silhouettes(kloupe: Kloupe, points: Array, labels: Array) -> None:
    """Checks 20 rows' Euclidean silhouettes, of kloupe's `x` and `l`, by direct differences in float64."""
    kloupe.run("r = silhouette x l metric=euclidean")
    values, sizes, x = kloupe.get("r.values"), np.bincount(labels), points.astype(np.float64)
    for row in range(0, len(x), len(x) // 20):
        sums = np.bincount(labels, np.linalg.norm(x - x[row], axis=1))
        own, other = sums[labels[row]] / (sizes[labels[row]] - 1), np.delete(sums / sizes, labels[row]).min()
        check(abs((other - own) / max(own, other) - values[row]) < 1e-5, "Euclidean silhouette")


def labelled(kloupe: Kloupe, rows: int, columns: int, dtype: str = "float32") -> tuple[Array, Array]:
    """Puts blobs in kloupe as `x`, and their 12 k-means clusters as `l`. Checks and returns both."""
    points = blobs(rows, columns, dtype)
    kloupe.put("x", points)
    kloupe.run("r = kmeans x k=12")
    labels = kloupe.get("r.labels")
    kloupe.put("l", labels)
    check_silhouettes(kloupe, points, labels)
    return points, labels
