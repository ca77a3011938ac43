"""Other libraries' arrays and tables, in and out."""

import gc
import weakref

import kloupe
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from kloupe import _dlpack
from numpy.testing import assert_array_equal


def test_numpys_memory_is_shared_for_as_long_as_it_is_used():
    x = np.array([[0.0, 1, 2], [3, 4, 5]])
    value, alive = kloupe.as_value(x), weakref.ref(x)
    view = np.asarray(value)
    assert np.shares_memory(view, x) and np.shares_memory(np.from_dlpack(value), x)
    assert not view.flags.writeable and np.array(value).flags.writeable
    del x, value
    gc.collect()
    assert alive() is not None and view.sum() == 15
    del view
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    "given",
    [
        np.arange(12).reshape(3, 4).T,
        np.arange(10, dtype=">i2")[::-3],
        np.array([True, False]),
        np.array([0.5, 2], np.float16),
        np.array([2**64 - 1], np.uint64),
        np.frombuffer(bytes(17), "f8", offset=1),
        np.zeros((0, 3)),
        np.array(["b", "\u00e9", "b"]),
        np.array(["b", None, "a"], object),
    ],
)
def test_any_array_comes_back_the_same(given):
    assert_array_equal(np.asarray(kloupe.as_value(given)), given)


def test_masks_are_missing_and_complex_numbers_are_refused():
    assert kloupe.count(np.ma.array([1, 2, 2], mask=[1, 0, 0])).missing == 1
    with pytest.raises(TypeError, match="complex"):
        kloupe.describe(np.ones(2, complex))


def test_an_array_acts_as_numpys_do(blobs):
    flat = kloupe.pca(blobs)
    assert (flat.shape, flat.dtype, len(flat), flat.column_names) == (
        (600, 2),
        np.float64,
        600,
        ["pc1", "pc2"],
    )
    assert flat.loadings.shape == (2, 3) and flat.timing.total_ms > 0
    assert_array_equal((flat * 2)[:, 0], 2 * flat.to_pandas().pc1)
    with pytest.raises(TypeError, match="never changes"):
        flat += 1
    assert kloupe.kmeans(flat, k=3).converged is True


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil"])
def test_sparse_matrices_stay_sparse(form):
    matrix = scipy.sparse.random_array((200, 90), density=0.03, format=form, rng=0)
    doubled = kloupe.calc("2 * x", x=matrix)
    assert doubled.is_sparse
    assert_array_equal(doubled.to_scipy().toarray(), 2 * matrix.toarray())
    assert_array_equal(np.asarray(doubled), 2 * matrix.toarray())


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_tables_come_from_every_library_and_go_back(make):
    columns = {"user": ["a", "b", "a", None], "spend": [1.5, None, 3, 4], "visits": [3, 1, 2, 7]}
    frame = make(columns)
    ordered = kloupe.sort(frame, by="visits")
    assert ordered.user.tolist() == ["b", "a", "a", None]
    assert_array_equal(ordered.to_pandas().spend, [np.nan, 3, 1.5, 4])
    assert pa.table(kloupe.as_value(frame)).to_pydict() == columns
    assert kloupe.count(frame["user"]).to_pandas().to_dict("list") == {"value": ["a", "b"], "count": [2, 1]}


def test_a_pandas_index_is_never_data():
    frame = pd.DataFrame({"x": [1.0, 2]}, pd.Index([70, 80], name="id"))
    assert list(kloupe.as_value(frame)) == ["x"]
    named = kloupe.as_value(frame.set_axis(pd.Index(["p", "q"], name="id")))
    assert (list(named), named.row_names) == (["x"], ["p", "q"])


def test_a_series_or_categories_name_the_rows_too():
    frame = pd.DataFrame({"p": [1, 2]}, index=["a", "b"])
    with pytest.raises(kloupe.InputError, match="row names"):
        kloupe.table(frame, q=pd.Series([20, 10], index=["b", "a"]))
    assert kloupe.as_value(frame.set_axis(pd.CategoricalIndex(["b", "a"]))).row_names == ["b", "a"]
    assert kloupe.as_value(frame.set_axis(["b", None])).row_names == ["b", ""]


@pytest.mark.parametrize("comparison", ["==", "!=", "<", "<=", ">", ">="])
def test_a_day_equals_its_midnight(comparison):
    frame = pd.DataFrame({"t": pd.date_range("2024-06-24", periods=72, freq="h")})
    wanted = eval(f"frame.t {comparison} '2024-06-25'").sum()
    assert len(kloupe.select(frame, if_=f"t {comparison} c", c=pd.Timestamp("2024-06-25"))) == wanted
    assert len(kloupe.select(frame, where=f"t{comparison}2024-06-25")) == wanted
    chosen = kloupe.calc("fill(t, '2024-06-24')", t=frame.t)
    assert chosen[0] == "2024-06-24 00:00:00"


@pytest.mark.filterwarnings("ignore::kloupe.Note")
def test_masks_bins_and_minutes_lose_nothing():
    ids = kloupe.count(np.ma.masked_equal([2**60 + 1, 2**60 + 2, 0], 0))
    assert (list(map(int, ids.value)), ids.missing) == ([2**60 + 1, 2**60 + 2], 1)
    bins = kloupe.count(pd.cut(pd.Series([1, 2, 3]), [0, 2, 4]))
    assert (bins.value.tolist(), bins.count.tolist()) == (["(0, 2]", "(2, 4]"], [2, 1])
    assert kloupe.as_value(np.array(["2024-06-25T10:30"], "datetime64[m]"))[0] == "2024-06-25 10:30:00"
    assert kloupe.as_value({0: [1, 2]}).fields == ("0",)
    assert kloupe.multiply([1.0, -1.0], np.inf)[:].tolist() == [np.inf, -np.inf]
    assert pa.table(kloupe.as_value(pa.table({"a": pa.nulls(2, pa.string())}))).schema.types == [pa.string()]


def test_awkward_columns_are_read_rightly_or_explained():
    days = pd.DataFrame({"day": pd.to_datetime(["2014-06-24", "2014-06-25"])})
    assert kloupe.select(days, where="day<=2014-06-25").day.tolist() == ["2014-06-24", "2014-06-25"]
    assert kloupe.count([np.nan, "a"]).missing == 1
    with pytest.raises(kloupe.InputError, match="column a"):
        kloupe.count(pd.DataFrame({"a": [1, "x"]}))
    numbered = pd.DataFrame([[5, 6]], columns=[1, 2])
    with pytest.warns(kloupe.Note, match=r"pattern \[1\]"):
        assert list(kloupe.select(numbered, columns=[1])) == ["2"]
    assert np.asarray(kloupe.select(numbered, columns="[1]")).tolist() == [[5]]
    assert kloupe.describe({"g": ["p", "q", "p"], "x": [1, 5, 3]}, by="g").mean.tolist() == [2, 5]


def test_strings_become_documents():
    documents = kloupe.documents(["the red apple", "a green pear", "red apples, red"], stopwords="english")
    assert kloupe.terms(documents).column_names == ["apple", "apples", "green", "pear", "red"]
    assert kloupe.similarity(documents, top=1).index[0] == [2]


def test_parquet_loads_beside_pyarrow():
    pd.DataFrame({"x": [1, 2]}).to_parquet("t.parquet")
    assert kloupe.load("t.parquet").x.tolist() == [1, 2]


def test_a_capsule_describes_memory_that_is_never_read():
    """This is the way of an array on a GPU, with an address that the host could not read."""

    class Tensor:
        def __init__(self, capsule):
            self.__dlpack__ = lambda stream: capsule

    lent = _dlpack.Memory(4096, np.dtype("f4"), (5, 3), None)
    capsule = _dlpack.capsule_of(lent, (_dlpack.CUDA, 1))
    found, tensor = _dlpack.memory_of(Tensor(capsule), _dlpack.NO_STREAM), _dlpack._tensor_in(capsule)
    assert (found.address, found.dtype, found.shape) == (4096, np.float32, (5, 3))
    assert (tensor.device_type, tensor.device_id) == (_dlpack.CUDA, 1)
    with pytest.raises(TypeError, match="contiguous"):
        _dlpack.memory_of(np.ones((3, 2)).T, None)
