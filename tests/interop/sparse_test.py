"""Sparse matrices to and from SciPy and AnnData."""

import json
import os
import subprocess
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

FORMS = ["csr", "csc", "coo"]


def thin(dtype="f4", shape=(60, 200), density=0.02):
    matrix = sparse.random(*shape, density, "csr", random_state=0)
    matrix.data = matrix.data * 99 + 1
    return matrix.astype(dtype)


def assert_loads_sparse(kloupe, arguments, wanted):
    """The matrix stays sparse, and is saved as canonical CSR."""
    assert kloupe(f"load {arguments}")["storage"] == "sparse" and not kloupe.notes
    kloupe(f"x = load {arguments}; save x got.npz overwrite=yes")
    got = sparse.load_npz("got.npz")
    assert got.format == "csr" and got.has_canonical_format
    np.testing.assert_array_equal(got.toarray(), wanted, strict=True)
    kloupe.loads(arguments, wanted)


@pytest.mark.parametrize("dtype", ["i2", "u8", "f4", "f8"])
@pytest.mark.parametrize("form", FORMS)
def test_npz(kloupe, form, dtype):
    sparse.save_npz("f.npz", thin(dtype).asformat(form))
    assert_loads_sparse(kloupe, "f.npz", thin(dtype).toarray())
    assert_loads_sparse(kloupe, "f.npz limit=7", thin(dtype).toarray()[:7])


@pytest.mark.parametrize("index_type", ["i4", "i8", ">i4"])
@pytest.mark.parametrize("form", FORMS)
def test_entries_are_sorted_and_duplicates_summed(kloupe, form, index_type):
    random = np.random.default_rng(0)
    major, minor = np.sort(random.integers(0, 9, 200)) * 11, random.integers(0, 30, 200) * 3
    data = random.normal(size=200).astype("f4")
    wanted = np.zeros((100, 100), "f4")
    np.add.at(wanted, (minor, major) if form == "csc" else (major, minor), data)
    parts = {"indptr": np.searchsorted(major, np.arange(101)), "indices": minor}
    parts = {"row": major, "col": minor} if form == "coo" else parts
    parts = {name: part.astype(index_type) for name, part in parts.items()}
    np.savez("f.npz", format=form, shape=(100, 100), data=data, **parts)
    assert_loads_sparse(kloupe, "f.npz", wanted)
    assert_loads_sparse(kloupe, "f.npz limit=50", wanted[:50])


def test_entries_outside_the_rows_are_left_out_and_zero_has_no_sign(kloupe):
    np.savez(
        "f.npz", format="csr", shape=(2, 99), indptr=[1, 2, 3], indices=[0, 1, 2, 3], data=[9, 1, -0.0, 9]
    )
    assert_loads_sparse(kloupe, "f.npz", np.eye(2, 99, 1) * [[1], [0]])
    assert not np.signbit(kloupe.array("f.npz")).any()


@pytest.mark.parametrize(
    "damage",
    [
        {"indices": [0, 99]},
        {"indices": [-1, 0]},
        {"indices": [0, 2**32]},
        {"indices": [0.0, 1.0]},
        {"indptr": [0, 2, 1]},
        {"indptr": [0, 1, 3]},
        {"indptr": [0, 2]},
        {"data": [1.0]},
        {"shape": (-2, 99)},
    ],
)
def test_damaged_indices_are_refused(kloupe, damage):
    whole = {"format": "csr", "shape": (2, 99), "indptr": [0, 1, 2], "indices": [0, 1], "data": [1.0, 2.0]}
    np.savez("f.npz", **whole | damage)
    kloupe.refuses("load f.npz", "damaged", "do not fit")
    kloupe.refuses("load f.npz limit=1", "damaged")


@pytest.mark.parametrize("form", FORMS)
def test_a_matrix_that_is_too_full_loads_dense(kloupe, form):
    sparse.save_npz("f.npz", thin(density=0.2).asformat(form))
    assert kloupe("load f.npz")["storage"] == "dense" and "loaded dense" in kloupe.notes
    kloupe.loads("f.npz", thin(density=0.2).toarray())


@pytest.mark.parametrize("form", FORMS)
def test_a_matrix_that_could_never_be_dense(kloupe, form):
    matrix = sparse.coo_array(([1.5, 2], ([0, 999_999], [999_999, 3])), (10**6, 10**6))
    sparse.save_npz("f.npz", matrix.asformat(form))
    kloupe("load f.npz; save all w.h5; drop f; restore w.h5; save f g.npz; save f g.mtx")
    assert (sparse.load_npz("g.npz") != matrix).nnz == 0 and (scipy.io.mmread("g.mtx") != matrix).nnz == 0
    assert kloupe("load f.npz; list")["bytes"] == [8 * (10**6 + 1) + 2 * 12]
    kloupe.refuses("load f.npz; save f g.mat", "2 GiB")


def test_a_matrix_that_fits_in_neither_form_is_refused(kloupe):
    sparse.save_npz("f.npz", sparse.coo_array((10**6, 10**10)))
    kloupe.refuses("load f.npz", "sparse", "memory", "limit=")
    sparse.save_npz("f.npz", sparse.coo_array((10**14, 1000)))
    kloupe.refuses("load f.npz", "sparse", "memory", "limit=")
    assert kloupe("load f.npz limit=5")["shape"] == [5, 1000]


@pytest.mark.parametrize("form", ["csr", "csc"])
def test_anndata_keeps_its_names(kloupe, form):
    cells, genes = [f"é{i}" for i in range(60)], [f"g{i}" for i in range(200)]
    anndata.AnnData(thin().asformat(form), pd.DataFrame(index=cells), pd.DataFrame(index=genes)).write_h5ad(
        "f.h5ad"
    )
    assert_loads_sparse(kloupe, "f.h5ad path=X limit=9", thin().toarray()[:9])
    assert list(np.load("got.npz")["column_names"]) == genes
    assert kloupe("load got.npz limit=3; show got.g7")["row_names"] == cells[:3]


def test_a_sparse_group_where_a_vector_belongs_is_refused(kloupe):
    with h5py.File("f.h5", "w") as file:
        file.create_group("kind").attrs["encoding-type"] = "categorical"
        anndata.io.write_elem(file, "kind/codes", thin("i4"))
        file["kind/categories"] = [1]
    kloupe.refuses("load f.h5 path=kind", "damaged")


def test_mat_files(kloupe):
    matrix = thin("f8").tocsc()
    scipy.io.savemat("f.mat", {"x": matrix})
    assert_loads_sparse(kloupe, "f.mat", matrix.toarray())
    with h5py.File("g.mat", "w", userblock_size=512) as file:
        group = file.create_group("x")
        group.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=np.uint64(60))
        group.update(data=matrix.data, ir=matrix.indices.astype("u8"), jc=matrix.indptr.astype("u8"))
    with open("g.mat", "r+b") as raw:
        raw.write(b"MATLAB 7.3 MAT-file")
    assert_loads_sparse(kloupe, "g.mat limit=20", matrix.toarray()[:20])


def test_other_extensions_are_written_dense_by_blocks(kloupe):
    matrix = thin(shape=(9000, 70), density=0.005)
    sparse.save_npz("f.npz", matrix)
    kloupe(
        "set memory=1M; load f.npz; "
        + "; ".join(f"save f y.{end}" for end in ("h5", "mat", "json", "csv", "dat"))
    )
    wanted = matrix.toarray()
    np.testing.assert_array_equal(h5py.File("y.h5")["data"], wanted, strict=True)
    np.testing.assert_array_equal(scipy.io.loadmat("y.mat")["f"], wanted, strict=True)
    np.testing.assert_array_equal(json.loads(Path("y.json").read_text()), wanted)
    np.testing.assert_array_equal(np.loadtxt("y.csv", delimiter=","), wanted)
    np.testing.assert_array_equal(np.fromfile("y.dat", "f4"), wanted.ravel())


@pytest.mark.parametrize("dtype", ["i2", "u8", "f4", "f8"])
def test_matrix_market(kloupe, dtype):
    matrix = thin(dtype)
    matrix.data[:3] = {"i2": [-32768, 0, 1], "u8": [2**64 - 1, 0, 1]}.get(dtype, [np.nan, -np.inf, 1e-30])
    sparse.save_npz("f.npz", matrix)
    np.save("g.npy", matrix.toarray())
    kloupe("load f.npz; save f f.mtx; load g.npy; save g g.mtx")
    assert scipy.io.mminfo("f.mtx")[2:4] == (matrix.nnz, "coordinate")
    np.testing.assert_array_equal(scipy.io.mmread("f.mtx").toarray(), matrix.toarray())
    np.testing.assert_array_equal(scipy.io.mmread("g.mtx"), matrix.toarray())


def test_a_workspace_has_the_matrix_as_anndata_would(kloupe):
    sparse.save_npz("f.npz", thin())
    kloupe("load f.npz; save all w.h5")
    with h5py.File("w.h5") as file:
        assert (anndata.io.read_elem(file["values/0/data"]) != thin()).nnz == 0
    assert_loads_sparse(kloupe, "w.h5 path=/values/0/data", thin().toarray())


@pytest.mark.parametrize("part,number", [("data", 5), ("indices", 200), ("indptr", 10**9)])
def test_a_workspace_with_changed_entries_is_refused(kloupe, part, number):
    sparse.save_npz("f.npz", thin())
    kloupe("load f.npz; save all w.h5")
    with h5py.File("w.h5", "r+") as file:
        file[f"values/0/data/{part}"][5] = number
    kloupe.refuses("restore w.h5", "changed")


@pytest.mark.skipif(bool(os.getenv("KLOUPE_SANITIZE")), reason="a sanitizer holds freed memory back")
@pytest.mark.parametrize("name", ["f.npz", "f.h5"])
def test_canonical_csr_is_not_copied(kloupe, name):
    rows, each = 10_000, 1000
    indices = np.tile(np.arange(each, dtype="i4") * 99, rows)
    matrix = sparse.csr_matrix((np.ones(rows * each), indices, np.arange(rows + 1) * each), (rows, 99 * each))
    if name == "f.npz":
        sparse.save_npz(name, matrix, compressed=False)
    else:
        with h5py.File(name, "w") as file:
            anndata.io.write_elem(file, "x", matrix)

    def peak_after(command):
        os.mkfifo("wait.csv")
        arguments = [kloupe.program, "--device", "cpu", "-c", f"{command}; load wait.csv"]
        with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as running, open("wait.csv", "w") as pipe:
            status = Path(f"/proc/{running.pid}/status").read_text()
            pipe.write("1\n")
        os.unlink("wait.csv")
        return 1024 * int(status.split("VmHWM:")[1].split()[0])

    kloupe(f"load {name}")
    assert peak_after(f"load {name}") - peak_after("list") < 1.3 * 12 * matrix.nnz
