"""KMeans, HDBSCAN, PCA and the silhouette, with scikit-learn's parameters, defaults and attributes.

The estimators keep only NumPy arrays, so they pickle. kloupe-python(7) lists where they differ."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
import sklearn.decomposition
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.metrics import pairwise_distances
from sklearn.utils import Tags, check_random_state, check_X_y
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ._inputs import as_value, handle_of, warn
from ._running import execute, word_of
from ._values import Value

__all__ = ["HDBSCAN", "KMeans", "PCA", "silhouette_samples", "silhouette_score"]

Numbers = NDArray[Any]
RandomState = int | np.random.RandomState | None

_FLOATS = [np.float64, np.float32]
_METRICS = {"l1": "cityblock", "manhattan": "cityblock", "l2": "euclidean"}
_MOST_AUTO_CLUSTERS = 20


def _quietly(command: str, *data: object, **options: object) -> Value:
    """Runs a command without its notes, whose advice is in the commands' words and not the estimators'."""
    arguments = [(None, handle_of(each)) for each in data]
    return execute(command, arguments, [(name, word_of(each)) for name, each in options.items()])


def _never_one_row(rows: Numbers) -> Numbers:
    """Repeats a single row, which kmeans would read as a vector of many."""
    return rows[[0, 0]] if rows.shape[0] == 1 else rows


def _refuse_changes(estimator: BaseEstimator, *names: str) -> None:
    defaults = type(estimator)()
    for name in names:
        if getattr(estimator, name) != getattr(defaults, name):
            raise ValueError(
                f"kloupe's {type(estimator).__name__} takes only {name}={getattr(defaults, name)!r}"
            )


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """K-means. With n_clusters="auto", n_clusters_ is the k from 2 to 20 that has the best silhouette.

    verbose, copy_x and algorithm change nothing."""

    def __init__(
        self,
        n_clusters: int | str = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: RandomState = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _starts(self, X: Numbers, k: int, random: np.random.RandomState) -> list[dict[str, object]]:
        """Returns the options of each fit to try."""
        is_named = isinstance(self.init, str)
        if is_named and self.init == "k-means++":
            seed = self.random_state if isinstance(self.random_state, Integral) else random.randint(2**31)
            return [{"seed": str(seed), "replicates": str(1 if self.n_init == "auto" else self.n_init)}]
        if is_named and self.init != "random":
            raise ValueError(f"init must be 'k-means++', 'random', an array or a function, not {self.init!r}")
        if not is_named and not callable(self.init):
            centers = check_array(self.init, dtype=X.dtype)
            if self.n_clusters != "auto" and len(centers) != k:
                raise ValueError(f"init has {len(centers)} centers, but n_clusters={k}")
            return [{"init": centers}]
        runs = range(10 if self.n_init == "auto" else int(self.n_init))
        if is_named:
            return [{"init": X[random.choice(X.shape[0], k, replace=False)]} for _ in runs]
        return [{"init": self.init(X, k, random_state=random)} for _ in runs]

    def fit(self, X: ArrayLike, y: object = None) -> KMeans:
        is_auto = self.n_clusters == "auto"
        if not is_auto and not isinstance(self.n_clusters, Integral):
            raise ValueError(f"n_clusters must be an integer or 'auto', not {self.n_clusters!r}")
        rows = validate_data(self, X, accept_sparse="csr", dtype=_FLOATS, ensure_min_samples=1 + is_auto)
        count = rows.shape[0]
        k = min(_MOST_AUTO_CLUSTERS, max(2, count - 1)) if is_auto else int(self.n_clusters)
        if count < k:
            raise ValueError(f"n_samples={count} should be >= n_clusters={k}.")

        data = as_value(_never_one_row(rows))
        limits = {"iterations": str(self.max_iter), "tolerance": str(self.tol)}
        command, ks = ("sweep", f"2..{k}") if is_auto else ("kmeans", str(k))
        starts = self._starts(rows, k, check_random_state(self.random_state))
        fits = (_quietly(command, data, k=ks, **limits, **start) for start in starts)
        best = max(fits, key=lambda fit: float(np.nanmax(fit.silhouette)) if is_auto else -fit.inertia)
        if is_auto and best.groups < best.best_k:
            warn([f"n_clusters_ is {best.best_k}, but the rows form only {best.groups} separate groups"])
        if is_auto:
            best = _quietly("pick", best)
        self.cluster_centers_ = np.array(best.centroids, rows.dtype)
        self.labels_ = np.array(best.labels[:count])
        self.inertia_, self.n_iter_, self.n_clusters_ = best.inertia, best.iterations, best.k
        self._n_features_out = best.k
        return self

    def _rows(self, X: ArrayLike) -> Numbers:
        check_is_fitted(self)
        rows: Numbers = validate_data(self, X, accept_sparse="csr", dtype=_FLOATS, reset=False)
        return rows

    def _assigned(self, X: ArrayLike) -> tuple[Numbers, float]:
        """Returns the labels and the inertia."""
        rows = self._rows(X)
        fit = _quietly(
            "kmeans", _never_one_row(rows), k=self.n_clusters_, init=self.cluster_centers_, iterations=0
        )
        return np.array(fit.labels[: rows.shape[0]]), fit.inertia * rows.shape[0] / len(fit.labels)

    def predict(self, X: ArrayLike) -> Numbers:
        return self._assigned(X)[0]

    def score(self, X: ArrayLike, y: object = None) -> float:
        return -self._assigned(X)[1]

    def transform(self, X: ArrayLike) -> Numbers:
        rows = self._rows(X)
        found = _quietly("neighbors", rows, self.cluster_centers_, top=self.n_clusters_)
        distances = np.empty(found.distance.shape, rows.dtype)
        np.put_along_axis(distances, found.index, found.distance, 1)
        return distances


class HDBSCAN(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """HDBSCAN by excess of mass, with the Euclidean or the cosine distance.

    algorithm, leaf_size, n_jobs and copy change nothing. Those that would change the method are refused."""

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: str = "euclidean",
        metric_params: dict[str, object] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 40,
        n_jobs: int | None = None,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        store_centers: str | None = None,
        copy: bool = False,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.metric_params = metric_params
        self.alpha = alpha
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.store_centers = store_centers
        self.copy = copy

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _store_centers(self, rows: Numbers) -> None:
        """Both kinds are weighted by the rows' probabilities."""
        members = [self.labels_ == label for label in range(self.labels_.max() + 1)]
        parts = [(rows[each], self.probabilities_[each]) for each in members]
        shape = (len(parts), rows.shape[1])
        if self.store_centers in ("centroid", "both"):
            self.centroids_ = np.reshape([np.average(own, 0, weights) for own, weights in parts], shape)
        if self.store_centers in ("medoid", "both"):
            sums = (pairwise_distances(own, metric=self.metric) @ weights for own, weights in parts)
            self.medoids_ = np.reshape(
                [own[each.argmin()] for (own, _), each in zip(parts, sums, strict=True)], shape
            )

    def fit(self, X: ArrayLike, y: object = None) -> HDBSCAN:
        _refuse_changes(self, "cluster_selection_epsilon", "max_cluster_size", "metric_params", "alpha")
        _refuse_changes(self, "cluster_selection_method", "allow_single_cluster")
        if self.store_centers not in (None, "centroid", "medoid", "both"):
            raise ValueError(
                f"store_centers must be None, 'centroid', 'medoid' or 'both', not {self.store_centers!r}"
            )
        rows = validate_data(self, X, dtype=_FLOATS, ensure_all_finite=False, ensure_min_samples=2)
        is_finite, is_missing = np.isfinite(rows).all(1), np.isnan(rows).any(1)
        if is_finite.sum() < 2:
            raise ValueError("HDBSCAN needs two rows with no NaN or infinity")
        fit = _quietly(
            "hdbscan",
            rows if is_finite.all() else rows[is_finite],
            min_size=str(self.min_cluster_size),
            min_samples=str(self.min_samples or self.min_cluster_size),
            metric=_METRICS.get(self.metric, self.metric),
        )
        self.labels_, self.probabilities_ = np.where(is_missing, -3, -2), np.where(is_missing, np.nan, 0)
        self.labels_[is_finite], self.probabilities_[is_finite] = fit.labels, fit.probability
        if self.store_centers:
            self._store_centers(rows)
        return self


class PCA(sklearn.decomposition.PCA):  # type: ignore[misc]
    """Principal components, fitted by kloupe's one solver, so the parameters of the others change nothing."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.array_api_support = True, False
        return tags

    def fit(self, X: ArrayLike, y: object = None) -> PCA:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> Numbers:
        rows = validate_data(self, X, accept_sparse="csr", dtype=_FLOATS, ensure_min_samples=2)
        count, most, wanted = rows.shape[0], min(rows.shape), self.n_components
        is_share = isinstance(wanted, float) and 0 < wanted < 1
        if not (wanted is None or is_share or (isinstance(wanted, Integral) and 1 <= int(wanted) <= most)):
            raise ValueError(
                f"n_components={wanted!r} must be a share of the variance, or between 1 and "
                f"min(n_samples={count}, n_features={rows.shape[1]})"
            )
        data = as_value(rows)
        fit, columns = (
            _quietly("pca", data, dims=str(most if wanted is None or is_share else wanted)),
            _quietly("describe", data),
        )
        shares, total = np.nan_to_num(fit.explained), np.square(columns.std).sum()
        kept = (
            min(most, int(np.searchsorted(shares.cumsum(), wanted, "right")) + 1) if is_share else len(shares)
        )

        # scikit-learn makes each component's largest entry positive.
        loadings = fit.loadings[:kept]
        signs = np.where(loadings[range(kept), np.abs(loadings).argmax(1)] < 0, -1, 1)
        self.components_, self.mean_ = (
            (loadings * signs[:, None]).astype(rows.dtype),
            columns.mean.astype(rows.dtype),
        )
        self.explained_variance_ratio_ = shares[:kept].astype(rows.dtype)
        self.explained_variance_ = (shares[:kept] * total).astype(rows.dtype)
        self.singular_values_ = np.sqrt(self.explained_variance_ * (count - 1))
        self.noise_variance_ = (
            max(0.0, total * (1 - shares[:kept].sum())) / (most - kept) if kept < most else 0.0
        )
        self.n_components_, self.n_samples_ = kept, count
        scales = np.sqrt(self.explained_variance_).clip(np.finfo(rows.dtype).eps) if self.whiten else 1
        projected: Numbers = (np.asarray(fit)[:, :kept] * (signs / scales)).astype(rows.dtype)
        return projected


def _silhouette(X: Numbers, labels: Numbers, metric: str) -> Value:
    clusters, codes = np.unique(labels, return_inverse=True)
    if not 1 < len(clusters) < len(codes):
        raise ValueError(
            f"Number of labels is {len(clusters)}. Valid values are 2 to n_samples - 1 (inclusive)"
        )
    return _quietly("silhouette", X, codes, metric=_METRICS.get(metric, metric), singleton=0)


def silhouette_samples(X: ArrayLike, labels: ArrayLike, *, metric: str = "euclidean") -> Numbers:
    """Each row's silhouette, by the Euclidean, squared Euclidean, cosine or Manhattan distance."""
    rows, given = check_X_y(X, labels, accept_sparse="csr", dtype=_FLOATS)
    return np.array(_silhouette(rows, given, metric).values, rows.dtype)


def silhouette_score(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: str = "euclidean",
    sample_size: int | None = None,
    random_state: RandomState = None,
) -> float:
    """The mean silhouette. A sample is scored against itself alone, as in scikit-learn."""
    rows, given = check_X_y(X, labels, accept_sparse="csr", dtype=_FLOATS)
    if sample_size is not None:
        chosen = check_random_state(random_state).permutation(len(given))[:sample_size]
        rows, given = rows[chosen], given[chosen]
    return float(_silhouette(rows, given, metric).silhouette)
