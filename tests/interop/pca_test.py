"""pca against an SVD of the centred float64 data."""

import numpy as np
import pytest
import scipy.sparse

RANDOM = np.random.default_rng(0)


def assert_is_svd(kloupe, path, x, dims):
    kloupe(
        f"x = load {path}; p = pca x dims={dims}; save p p.npy; save p.loadings l.npy; save p.explained e.npy"
    )
    centred = x.astype("f8") - x[0]
    centred -= centred.mean(axis=0)
    _, values, vectors = np.linalg.svd(centred, full_matrices=False)
    vectors = vectors[:dims]
    vectors *= np.sign(vectors[np.arange(dims), np.abs(vectors).argmax(axis=1)])[:, None]
    np.testing.assert_allclose(np.load("e.npy"), values[:dims] ** 2 / np.sum(values**2), rtol=1e-10)
    np.testing.assert_allclose(np.load("l.npy"), vectors, atol=1e-8)
    np.testing.assert_allclose(np.load("p.npy"), centred @ vectors.T, atol=1e-8 * values[0])


@pytest.mark.parametrize(("rows", "columns", "dims"), [(900, 300, 20), (100, 4100, 5), (50, 30, 30)])
def test_noise_far_from_the_origin(kloupe, rows, columns, dims):
    x = RANDOM.normal(size=(rows, columns)) + 1e9
    np.save("x.npy", x)
    assert_is_svd(kloupe, "x.npy", x, dims)


def test_columns_of_very_unequal_scales(kloupe):
    x = RANDOM.normal(size=(500, 8)) @ RANDOM.normal(size=(8, 8)) * 10.0 ** np.arange(7, -1, -1)
    np.save("x.npy", x)
    assert_is_svd(kloupe, "x.npy", x, 8)


@pytest.mark.parametrize("shape", [(1500, 400), (200, 3000)])
def test_a_sparse_matrix(kloupe, shape):
    x = scipy.sparse.random(*shape, density=0.03, format="csr", dtype="f4", rng=RANDOM)
    scipy.sparse.save_npz("x.npz", x)
    assert_is_svd(kloupe, "x.npz", x.toarray(), 10)
