"""What both devices' benchmarks of neighbours and groups share, and the quality of `cluster`'s answers."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import Array, Kloupe, check, ms, row
from workloads import blobs

Cloud = Callable[[np.random.Generator, int, int], Array]
CLOUDS: dict[str, Cloud] = {
    "Gaussian": lambda random, n, d: random.normal(size=(n, d)),
    "correlated": lambda random, n, d: random.normal(size=(n, d)) @ random.normal(size=(d, d)),
    "uniform": lambda random, n, d: random.random((n, d)),
    "skewed": lambda random, n, d: random.lognormal(size=(n, d)),
    "heavy-tailed": lambda random, n, d: random.standard_t(3, (n, d)),
}


def check_neighbors(kloupe: Kloupe, points: Array) -> None:
    """Checks 20 rows of the neighbours `n`, by direct differences in float64."""
    found = kloupe.get("n.index")
    for at in range(0, len(points), len(points) // 20):
        squares = np.concatenate(
            [((part - points[at].astype(np.float64)) ** 2).sum(1) for part in np.array_split(points, 16)]
        )
        squares[at] = np.inf
        check(np.array_equal(found[at], np.argsort(squares, kind="stable")[: found.shape[1]]), "neighbors")


def verdict_cost(kloupe: Kloupe) -> None:
    """The check's time is that of one short fit with it, less that without."""
    for rows in 2000, 1_000_000 if kloupe.device == "gpu" else 200_000:
        kloupe.put("x", blobs(rows, 32))
        kloupe.run("s = sweep x k=2..32")
        whole = kloupe.median_ms("sweep x k=2..32", 3)
        short = "sweep x k=12 init=s.centroids iterations=0 check="
        cost = kloupe.median_ms(short + "yes", 9) - kloupe.median_ms(short + "no", 9)
        row(f"the verdict of a default sweep, {rows:,} x 32", ms(cost), "", f"{cost / whole:.1%} of it")


def public_sets(kloupe: Kloupe) -> None:
    """Needs clustering-data-v1's NAME.data.gz and NAME.labels*.gz in the folder KLOUPE_BENCH_SHAPES.
    A set scores by its best-matched reference, with the reference's noise left out."""
    from sklearn.metrics import adjusted_rand_score

    methods = {"cluster": "cluster x", "hdbscan": "hdbscan x noise=nearest", "sweep": "sweep x k=2..60"}
    scores: dict[str, list[float]] = {name: [] for name in methods}
    folder = Path(os.environ.get("KLOUPE_BENCH_SHAPES", "../shared/data/shapes"))
    for path in sorted(folder.glob("*.data.gz")):
        name = path.name.removesuffix(".data.gz")
        references = [np.loadtxt(other) for other in folder.glob(f"{name}.labels*.gz")]
        kloupe.put("x", np.loadtxt(path))
        results = {}
        for method, command in methods.items():
            results[method], labels = kloupe.run(f"r = {command}"), kloupe.get("r.labels")
            scores[method].append(
                max(adjusted_rand_score(own[own > 0], labels[own > 0]) for own in references)
            )
        if scores["cluster"][-1] < 0.7:
            chosen = f"{results['cluster']['method']}, k = {results['cluster']['k']}"
            row(f"{name}: {chosen}", *(f"{method} {scores[method][-1]:.2f}" for method in methods))
    if scores["cluster"]:
        means = (f"{method} {np.mean(scores[method]):.3f}" for method in methods)
        row(f"mean adjusted Rand index of {len(scores['cluster'])} public sets", *means)


def made_sets(kloupe: Kloupe) -> None:
    random = np.random.default_rng(0)
    claims = np.zeros(2, int)
    clouds = list(itertools.product(CLOUDS.values(), (200, 2000, 20_000), (1, 2, 5, 30)))
    for cloud, rows, columns in clouds:
        kloupe.put("x", cloud(random, rows, columns))
        claims += kloupe.run("sweep x")["groups"] > 1, kloupe.run("cluster x")["k"] > 1
    row(f"groups claimed in {len(clouds)} single clouds", f"sweep {claims[0]}", f"cluster {claims[1]}")

    found = np.zeros(2, int)
    triples = list(itertools.product((150, 600, 6000), (3, 5, 10, 20, 30)))
    for rows, columns in triples:
        centres = np.eye(3, columns) * 6 / np.sqrt(2)
        kloupe.put("x", centres[np.arange(rows) % 3] + random.normal(size=(rows, columns)))
        found += kloupe.run("sweep x")["groups"] == 3, kloupe.run("cluster x")["k"] == 3
    row(
        f"three Gaussians 6 deviations apart found, of {len(triples)}",
        f"sweep {found[0]}",
        f"cluster {found[1]}",
    )
