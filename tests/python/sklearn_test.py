"""kloupe.sklearn against scikit-learn's own checks, and its own estimators."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from kloupe import Note
from kloupe import sklearn as ours
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster, decomposition, metrics
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator


@pytest.mark.parametrize(
    "estimator", [ours.KMeans(), ours.KMeans("auto"), ours.HDBSCAN(), ours.PCA()], ids=repr
)
def test_check_estimator(estimator):
    results = check_estimator(estimator, on_skip=None, on_fail=None)
    assert [(each["check_name"], each["exception"]) for each in results if each["status"] == "failed"] == []
    assert len(results) > 30


@pytest.mark.parametrize("theirs", [cluster.KMeans, cluster.HDBSCAN, decomposition.PCA])
def test_the_defaults_are_scikit_learns(theirs):
    wanted, got = theirs().get_params(), getattr(ours, theirs.__name__)().get_params()
    assert got == wanted | ({"copy": False} if wanted.get("copy") == "warn" else {})


def test_kmeans_from_the_same_start_is_scikit_learns(blobs):
    start = {"n_clusters": 4, "init": blobs[::150], "tol": 0}
    got, wanted = ours.KMeans(**start).fit(blobs), cluster.KMeans(**start).fit(blobs)
    assert_array_equal(got.labels_, wanted.labels_)
    assert_array_equal(got.predict(blobs[5:6]), wanted.predict(blobs[5:6]))
    assert_allclose(got.cluster_centers_, wanted.cluster_centers_)
    assert_allclose(got.transform(blobs), wanted.transform(blobs))
    assert_allclose([got.inertia_, got.score(blobs[:9])], [wanted.inertia_, wanted.score(blobs[:9])])


def test_a_pipeline_finds_k_and_pickles(blobs):
    pipeline = make_pipeline(StandardScaler(), ours.PCA(2), ours.KMeans("auto", random_state=0)).fit(blobs)
    assert pipeline[-1].n_clusters_ == 3
    assert_array_equal(pickle.loads(pickle.dumps(pipeline)).predict(blobs), pipeline[-1].labels_)
    with pytest.warns(Note, match="only 1 separate"):
        ours.KMeans("auto", random_state=0).fit(blobs[:200])


def test_hdbscan_is_scikit_learns(blobs):
    got = ours.HDBSCAN(20, store_centers="both").fit(np.vstack([blobs, [0, np.nan, 0], [np.inf, 0, 0]]))
    wanted = cluster.HDBSCAN(20, store_centers="both", copy=True).fit(blobs)
    assert got.labels_[600:].tolist() == [-3, -2]
    assert metrics.adjusted_rand_score(got.labels_[:600], wanted.labels_) == 1
    assert_allclose(got.probabilities_[:600], wanted.probabilities_)
    assert_allclose(np.sort(got.centroids_, 0), np.sort(wanted.centroids_, 0))
    assert_allclose(np.sort(got.medoids_, 0), np.sort(wanted.medoids_, 0))
    with pytest.raises(ValueError, match="cluster_selection_method='eom'"):
        ours.HDBSCAN(cluster_selection_method="leaf").fit(blobs)


def test_kmeans_refuses_a_number_of_clusters_that_it_would_have_to_change(blobs):
    with pytest.raises(ValueError, match="an integer"):
        ours.KMeans(2.7).fit(blobs)
    with pytest.raises(ValueError, match="3 centers"):
        ours.KMeans(2, init=blobs[:3]).fit(blobs)


@pytest.mark.parametrize("options", [{}, {"n_components": 2, "whiten": True}, {"n_components": 0.9}])
def test_pca_is_scikit_learns(blobs, options):
    got, wanted = ours.PCA(**options), decomposition.PCA(**options)
    assert_allclose(got.fit_transform(blobs), wanted.fit_transform(blobs), atol=1e-8)
    assert_allclose(got.transform(scipy.sparse.csr_array(blobs)), wanted.transform(blobs), atol=1e-8)
    for name in (name for name in vars(wanted) if name.endswith("_")):
        assert_allclose(getattr(got, name), getattr(wanted, name), atol=1e-8, err_msg=name)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "sqeuclidean"])
def test_silhouettes_are_scikit_learns(blobs, metric):
    labels = np.array(["alone", *np.repeat(list("abc"), 200)[1:]])
    sample = {"metric": metric, "sample_size": 100, "random_state": 1}
    got, wanted = (module.silhouette_samples(blobs, labels, metric=metric) for module in (ours, metrics))
    assert_allclose(got, wanted, atol=1e-5)
    assert_allclose(
        *(module.silhouette_score(blobs, labels, **sample) for module in (ours, metrics)), atol=1e-6
    )
