"""What both devices' benchmarks of preparing share: the models of their data, and the checks of a PCA.

A model is small and made with NumPy. Each device draws the rows from it with its own library.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import Array, Kloupe, check

DIMS = 50
PCA = f"p = pca x dims={DIMS}"
STORED = 0.03


def shape_text(rows: int, columns: int) -> str:
    height = f"{rows / 1e6:g}M" if rows >= 1_000_000 else f"{rows / 1000:g}k"
    return f"{height} x {columns / 1000:g}k" if columns >= 10_000 else f"{height} x {columns:,}"


def zipf_shares(count: int) -> Array:
    weights = 1 / np.arange(1, count + 1)
    shares: Array = weights / weights.sum()
    return shares


@dataclass(frozen=True)
class Embeddings:
    """Row i is (centres[topics[i]] + unit normal noise) @ mixing, scaled to length 1."""

    topics: Array
    centres: Array
    mixing: Array


def embedding_model(rows: int, columns: int) -> Embeddings:
    """500 overlapping topics of very unequal size around one offset. The variance along the ith of some
    random axes falls as 1 / i."""
    random = np.random.default_rng(0)
    centres = random.normal(size=columns) + random.normal(size=(500, columns))
    axes = np.linalg.qr(random.normal(size=(columns, columns))).Q
    mixing = axes / np.sqrt(np.arange(1, columns + 1))[:, None]
    topics = random.choice(len(centres), rows, p=zipf_shares(len(centres)))
    return Embeddings(topics, centres.astype(np.float32), mixing.astype(np.float32))


def embeddings(rows: int, columns: int) -> Array:
    model = embedding_model(rows, columns)
    noise = np.random.default_rng(1).standard_normal((rows, columns), np.float32)
    points = (model.centres[model.topics] + noise) @ model.mixing
    unit: Array = points / np.linalg.norm(points, axis=1, keepdims=True)
    return unit


@dataclass(frozen=True)
class Cells:
    """Cell i's counts are Poisson, with means depths[i] * rates[types[i]]."""

    types: Array
    depths: Array
    rates: Array


def cell_model(cells: int, genes: int) -> Cells:
    """40 cell types of very unequal size. Genes' means are log-normal over several orders of magnitude, and
    each type raises or lowers a tenth of them. About STORED of the counts are not 0."""
    random = np.random.default_rng(0)
    shares = zipf_shares(40)
    effects = random.normal(size=(len(shares), genes)) * (random.random((len(shares), genes)) < 0.1)
    rates = np.exp(random.normal(-5, 2, genes) + effects)
    for _ in range(12):
        rates *= STORED / (shares @ -np.expm1(-rates).mean(1))
    depths = random.gamma(10, 0.1, cells)
    types = random.choice(len(shares), cells, p=shares)
    return Cells(types, depths.astype(np.float32), rates.astype(np.float32))


def load_csr(kloupe: Kloupe, starts: Array, indices: Array, values: Array, columns: int) -> Path:
    """Writes a CSR matrix as scipy.sparse.save_npz does uncompressed, and loads it as `x`."""
    path, shape = kloupe.path("cells.npz"), np.array([len(starts) - 1, columns])
    np.savez(path, indices=indices, indptr=starts, format=np.array(b"csr"), shape=shape, data=values)
    kloupe.run(f"x = load {path}")
    return path


def sparse_work(rows: int, columns: int, entries: int) -> str:
    return f"pca dims={DIMS}, sparse {shape_text(rows, columns)}, {entries / rows / columns:.1%} stored"


def checked_rows(rows: int) -> Array:
    """The rows on which a large result is checked, the first and the last among them."""
    return np.linspace(0, rows - 1, 200).astype(np.int64)


def rows_of(kloupe: Kloupe, name: str, rows: Array) -> Array:
    kloupe.run(f"part = select {name} rows={','.join(map(str, rows))}")
    return kloupe.get("part")


def check_pca(kloupe: Kloupe, rows: Array, scores: Array, explained: Array, tolerance: float) -> None:
    """Runs PCA, and checks it against a peer's `scores` of `rows`, whose signs are free, and its shares of
    the variance. An approximate peer gives only the leading scores, and shares that may fall short."""
    ours = np.array(kloupe.run(PCA)["explained"])
    leading = scores.shape[1]
    check(np.all(ours >= explained * (1 - tolerance)), "pca explains less than its peer")
    check(np.allclose(ours[:leading], explained[:leading], rtol=tolerance, atol=0), "pca's explained")
    found = rows_of(kloupe, "p", rows)[:, :leading]
    errors = np.linalg.norm(found * np.sign((found * scores).sum(0)) - scores, axis=0)
    check(np.all(errors <= tolerance * np.linalg.norm(scores, axis=0)), "pca's scores")
