"""PCA on the CPU, against scikit-learn. kloupe is given float32, and the peer the same values in float64."""

from __future__ import annotations

import time

import numpy as np
from harness import Array, Kloupe, row, versus
from preparing import (
    DIMS,
    PCA,
    cell_model,
    check_pca,
    checked_rows,
    embeddings,
    load_csr,
    shape_text,
    sparse_work,
)
from scipy import sparse
from sklearn import decomposition

DENSE = (100_000, 384), (20_000, 2000)
SPARSE = 30_000, 20_000


def cell_counts(cells: int, genes: int) -> sparse.csr_matrix:
    model, random = cell_model(cells, genes), np.random.default_rng(1)
    chunks = []
    for first in range(0, cells, 1000):
        part = slice(first, first + 1000)
        counts = random.poisson(model.depths[part, None] * model.rates[model.types[part]])
        chunks.append(sparse.csr_matrix(counts, dtype=np.float32))
    return sparse.vstack(chunks, format="csr")


def peer_pca(x: Array | sparse.csr_matrix, solver: str) -> tuple[Array, Array, float]:
    """Returns the scores, the shares of the variance, and the milliseconds taken."""
    fit, start = decomposition.PCA(DIMS, svd_solver=solver, random_state=0), time.perf_counter()
    scores = fit.fit_transform(x)
    return scores, fit.explained_variance_ratio_, (time.perf_counter() - start) * 1e3


def prepare(kloupe: Kloupe) -> None:
    """The peer is the faster of an exact solver and the approximate one that is the default for wide data."""
    for rows, columns in DENSE:
        points, checked = embeddings(rows, columns), checked_rows(rows)
        kloupe.put("x", points)
        x = points.astype(np.float64)
        scores, explained, _ = peer_pca(x, "covariance_eigh")
        check_pca(kloupe, checked, scores[checked], explained, 1e-6)
        ours = kloupe.median_ms(PCA, runs=3)
        peers = {
            solver: float(np.median([peer_pca(x, solver)[2] for _ in range(3)]))
            for solver in ("covariance_eigh", "randomized")
        }
        fastest = min(peers, key=peers.__getitem__)
        versus(
            f"pca dims={DIMS}, {shape_text(rows, columns)}", ours, f"scikit-learn, {fastest}", peers[fastest]
        )


def sparse_pca(kloupe: Kloupe) -> None:
    cells, genes = SPARSE
    counts, checked = cell_counts(cells, genes), checked_rows(cells)
    path = load_csr(kloupe, counts.indptr, counts.indices, counts.data, genes)
    scores, explained, theirs = peer_pca(counts.astype(np.float64), "arpack")
    check_pca(kloupe, checked, scores[checked], explained, 1e-4)
    versus(
        sparse_work(cells, genes, counts.nnz), kloupe.median_ms(PCA, runs=3), "scikit-learn, arpack", theirs
    )
    peak, entries = (
        kloupe.peak_mib(f"x = load {path}; {PCA}"),
        (counts.data.nbytes + counts.indices.nbytes) / 2**20,
    )
    row(
        "peak memory, load and sparse pca",
        f"{peak:.0f} MiB",
        f"the entries {entries:.0f} MiB",
        f"{peak / entries:.2f}x as much",
    )
    path.unlink()


BENCHMARKS = [prepare, sparse_pca]
