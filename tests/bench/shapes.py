"""The grid of shapes that clustering is measured on, and the kloupe command for each."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from harness import Array, Kloupe
from preparing import embeddings
from workloads import blobs, check_sweep

ITERATIONS = 20


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int
    ks: range
    cosine: bool = False
    dtype: str = "float32"
    shapeless: bool = False
    embeddings: bool = False

    def __str__(self) -> str:
        rows = f"{self.rows / 1e6:g}M" if self.rows >= 1e6 else f"{self.rows / 1e3:g}k"
        ks = f"{self.ks[0]}..{self.ks[-1]}" if len(self.ks) > 1 else f"{self.ks[0]:,}"
        extras = (" cosine" if self.cosine else "") + (" float64" if self.dtype == "float64" else "")
        extras += " shapeless" * self.shapeless + " embeddings" * self.embeddings
        return f"{'sweep' if len(self.ks) > 1 else 'kmeans'} {rows} x {self.columns}{extras}, k={ks}"

    @property
    def command(self) -> str:
        head = f"sweep x k={self.ks[0]}..{self.ks[-1]}" if len(self.ks) > 1 else f"kmeans x k={self.ks[0]}"
        head += " check=no" * (len(self.ks) > 1)
        return f"{head} init=first iterations={ITERATIONS} tolerance=0" + " metric=cosine" * self.cosine

    def passes(self, kloupe: Kloupe) -> tuple[int, int]:
        """How often the fits read the rows, and how many distances from a row to a centroid they need."""
        result = kloupe.run(self.command)
        assignments = np.minimum(np.atleast_1d(result["iterations"]) + 1, ITERATIONS + 1)
        return int(assignments.max()), int(assignments @ np.array(self.ks)) * self.rows

    def load(self, kloupe: Kloupe) -> Array:
        """Puts the rows in kloupe as `x`, and checks one fit. Returns the rows that a peer is to cluster."""
        if self.embeddings:
            points = embeddings(self.rows, self.columns)
        else:
            points = blobs(self.rows, self.columns, self.dtype, 0 if self.shapeless else 2)
        kloupe.put("x", points)
        seen = points / np.linalg.norm(points.astype(np.float64), axis=1)[:, None] if self.cosine else points
        k = min(self.ks[-1], 8)
        check_sweep(kloupe, seen, "s = " + Shape(0, 0, range(k - 1, k + 1), self.cosine).command, k)
        return seen.astype(self.dtype)


SWEEPS = [
    Shape(1_000_000, 32, range(2, 33)),
    Shape(1_000_000, 32, range(2, 33), dtype="float64"),
    Shape(10_000_000, 2, range(2, 33)),
    Shape(5_000_000, 3, range(2, 33)),
    Shape(1_000_000, 50, range(2, 65)),
    Shape(500_000, 128, range(2, 65)),
    Shape(100_000, 784, range(2, 21)),
    Shape(200_000, 384, range(2, 51), cosine=True),
]
SHAPELESS = Shape(1_000_000, 32, range(2, 33), shapeless=True)
SINGLE_FITS = [Shape(1_000_000, 128, range(1024, 1025)), Shape(1_000_000, 32, range(8, 9))]
PAIRWISE = [(200_000, 2), (200_000, 32), (100_000, 128), (50_000, 784)]
