"""hdbscan against scikit-learn, and hierarchy against genieclust and SciPy."""

import genieclust
import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score


def uneven_groups(columns):
    random = np.random.default_rng(columns)
    sizes, spreads = (400, 200, 90, 40), (1, 0.4, 0.8, 0.2)
    groups = [
        random.normal(random.normal(0, 5, columns), s, (n, columns))
        for n, s in zip(sizes, spreads, strict=True)
    ]
    x = random.permutation(np.vstack([*groups, random.uniform(-12, 12, (60, columns))]))
    np.save("x.npy", x)
    return x


def fields(kloupe, command, *names):
    kloupe(
        f"load x.npy; r = {command};" + ";".join(f"save r.{name} {name}.npy overwrite=yes" for name in names)
    )
    return [np.load(f"{name}.npy") for name in names]


@pytest.mark.parametrize("columns", [2, 5, 24])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_hdbscan_without_ties_is_scikit_learns(kloupe, columns, metric):
    """With min_samples=1 no two edges weigh the same."""
    fit = HDBSCAN(12, min_samples=1, metric=metric, copy=True).fit(uneven_groups(columns))
    labels, probability = fields(
        kloupe, f"hdbscan x min_size=12 min_samples=1 metric={metric}", "labels", "probability"
    )
    assert adjusted_rand_score(labels, fit.labels_) == 1
    np.testing.assert_array_equal(labels < 0, fit.labels_ < 0)
    np.testing.assert_allclose(probability, fit.probabilities_, atol=1e-6)


@pytest.mark.parametrize("columns", [2, 5, 24])
def test_hdbscan_differs_from_scikit_learns_only_at_ties(kloupe, columns):
    fit = HDBSCAN(15, min_samples=5, copy=True).fit(uneven_groups(columns))
    assert adjusted_rand_score(*fields(kloupe, "hdbscan x", "labels"), fit.labels_) > 0.99


@pytest.mark.parametrize("columns", [2, 24])
def test_hierarchy(kloupe, columns):
    x = uneven_groups(columns)
    for k, gini in (2, 0.3), (4, 0.1), (9, 0.5), (150, 0.3):
        wanted = genieclust.Genie(k, gini_threshold=gini).fit_predict(x)
        assert adjusted_rand_score(*fields(kloupe, f"hierarchy x k={k} gini={gini}", "labels"), wanted) == 1
    wanted = fcluster(linkage(x, "single"), 70, "maxclust")
    assert adjusted_rand_score(*fields(kloupe, "hierarchy x k=70 linkage=single", "labels"), wanted) == 1


def test_cluster_gives_what_its_note_says_on_more_rows_than_its_sample(kloupe):
    random = np.random.default_rng(0)
    angle, ring = random.uniform(0, 2 * np.pi, 25_000), random.integers(1, 3, 25_000)
    np.save("x.npy", np.c_[np.cos(angle), np.sin(angle)] * ring[:, None] + random.normal(0, 0.1, (25_000, 2)))
    (labels,) = fields(kloupe, "cluster x", "labels")
    assert adjusted_rand_score(labels, ring) > 0.999
    np.testing.assert_array_equal(*fields(kloupe, kloupe.notes.split("the same: ")[1], "labels"), labels)
