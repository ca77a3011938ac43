"""kloupe opens what h5py, NumPy, SciPy, pandas, AnnData and netCDF4 write."""

import os
import shutil
import subprocess
from pathlib import Path

import anndata
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

RANDOM = np.random.default_rng(0)
TYPES = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
STORAGE = [
    {},
    {"chunks": (3, 2, 5)},
    {"chunks": (4, 5, 6), "compression": "gzip", "shuffle": True},
    {"chunks": (2, 3, 6), "compression": "lzf", "shuffle": True},
    {"chunks": (7, 5, 4), "compression": "lzf", "fletcher32": True},
]


def widened(array):
    return array.astype("f4" if array.dtype.name == "float16" else array.dtype.name)


@pytest.mark.parametrize("code", TYPES)
def test_every_type_in_either_order_however_it_is_stored(kloupe, code):
    values = RANDOM.integers(0, 100, (11, 5, 6)).astype(code)
    with h5py.File("f.h5", "w") as file:
        for i, storage in enumerate(STORAGE):
            file.create_dataset(
                str(i), data=values.astype("<>"[(i + TYPES.index(code)) % 2] + code), **storage
            )
    for i in range(len(STORAGE)):
        kloupe.loads(f"f.h5 path={i} limit={7 + i}", widened(values)[: 7 + i])
    np.savez_compressed("f.npz", np.asfortranarray(values.astype(">" + code)))
    kloupe.loads("f.npz", widened(values))


def test_every_float16_and_long_double(kloupe):
    halves = np.arange(65536, dtype="u2").view("f2")
    np.save("f.npy", halves)
    kloupe.loads("f.npy", halves.astype("f4"))
    np.save("f.npy", np.array([1, 3], np.longdouble) / 7)
    kloupe.loads("f.npy", np.array([1, 3]) / 7)


def test_many_chunks_of_which_some_are_never_written(kloupe):
    values = RANDOM.integers(0, 9, (9000, 300)).astype("f8")
    with h5py.File("f.h5", "w") as file:
        file.create_dataset("whole", data=values, chunks=(5, 70), compression="gzip")
        file.create_dataset("holed", (6, 2), "i4", chunks=(2, 2), compression="gzip", fillvalue=7)[:2] = 1
    kloupe.loads("f.h5 path=whole", values)
    kloupe.loads("f.h5 path=holed", np.int32([[1, 1]] * 2 + [[7, 7]] * 4))
    assert "never written" in kloupe.notes
    with open("f.h5", "r+b") as damaged:
        damaged.seek(h5py.File("f.h5")["whole"].id.get_chunk_info(9).byte_offset + 20)
        damaged.write(bytes(20))
    kloupe.refuses("load f.h5 path=whole", "damaged")


def test_records_strings_and_what_is_no_array(kloupe):
    form = [
        ("id", ">u8"),
        ("name", "S5"),
        ("at", [("x", "f2"), ("y", "f8")]),
        ("pair", "i2", (2,)),
        ("tag", h5py.string_dtype()),
    ]
    with h5py.File("f.h5", "w") as file:
        file["t"] = np.array(
            [(2**63 + 1, b"abcde", (1.5, 2), (3, 4), "é"), (1, b"", (5, 6), (7, 8), "z")], form
        )
        file["words"] = ["b", "a", "b"]
        file["z"] = np.array([1j])
        file.create_dataset("ragged", (2,), h5py.vlen_dtype("i4"))
    table = kloupe("load f.h5 path=t; show f")
    assert table["columns"] == ["id", "at.x", "at.y", "pair_0", "pair_1"]
    assert table["values"][1] == [1, 5, 6, 7, 8] and table["text"] == {
        "name": ["abcde", None],
        "tag": ["é", "z"],
    }
    assert kloupe("load f.h5; show f.id")["values"] == [2**63 + 1, 1]
    assert kloupe("load f.h5 path=words; count f")["count"] == [1, 2]
    kloupe.refuses("load f.h5 path=z", "complex")
    kloupe.refuses("load f.h5 path=ragged", "ragged")
    assert kloupe("load - path=words", input=Path("f.h5").read_bytes())["shape"] == [3]


def test_data_in_other_files_is_read_or_missed_aloud(kloupe):
    os.mkdir("in")
    with h5py.File("in/source.h5", "w") as file:
        file["x"] = np.arange(4)
    layout = h5py.VirtualLayout((4,), "i8")
    layout[:] = h5py.VirtualSource("source.h5", "x", (4,))
    with h5py.File("in/f.h5", "w") as file:
        file.create_virtual_dataset("virtual", layout)
        file["linked"] = h5py.ExternalLink("source.h5", "/")
        file.create_dataset("outside", data=np.arange(4), external=[("raw.bin", 0, 32)])
        file.create_dataset("filtered", (4,), "i4", compression=32123, allow_unknown_filter=True)
    for path in "virtual", "linked/x", "outside":
        kloupe.loads(f"in/f.h5 path={path}", np.arange(4))
    os.remove("in/source.h5")
    os.truncate("raw.bin", 8)
    kloupe.refuses("load in/f.h5 path=virtual", "source.h5")
    kloupe.refuses("load in/f.h5 path=linked/x", "link", "source.h5")
    kloupe.refuses("load in/f.h5 path=outside", "raw.bin")
    kloupe.refuses("load in/f.h5 path=filtered", "filter", "32123")


def test_netcdf_is_unpacked_as_netcdf4_unpacks_it(kloupe):
    with netCDF4.Dataset("f.nc", "w") as file:
        file.createDimension("n", 4)
        packed = file.createVariable("packed", "i2", ("n",), fill_value=-1, zlib=True)
        packed.setncatts({"scale_factor": 0.25, "add_offset": 10.0, "_Unsigned": "true"})
        packed.set_auto_maskandscale(False)
        packed[:] = [0, 5, -2, -1]
        file.createVariable("half_written", "f4", ("n",))[:2] = [1, 2]
        gappy = file.createVariable("gappy", "f4", ("n",))
        gappy.missing_value = np.float32(-99.9)
        gappy[:] = [1, -99.9, 3, 4]
    with netCDF4.Dataset("f.nc") as file:
        for name in "packed", "half_written", "gappy":
            kloupe.loads(f"f.nc path={name}", file[name][:].filled(np.nan))


@pytest.mark.parametrize("memory", ["1G", "1M"])
def test_netcdf_values_never_written_are_missing(kloupe, memory):
    with netCDF4.Dataset("f.nc", "w") as file:
        file.createDimension("time", None)
        file.createDimension("x", 100_000)
        file.createVariable("time", "f8", ("time",))[1:3] = [1, 2]
        file.createVariable("whole", "i4", ("time", "x"))[:4] = 7
        file.createVariable("short", "i2", ("time", "x"))[:3] = 7
        file.createVariable("holed", "u4", ("time", "x"))[3] = 7
        file.createVariable("place", str, ("time",))[0] = "here"
    with netCDF4.Dataset("f.nc") as file:
        for name in "time", "short", "holed", "whole":
            kloupe(f"set memory={memory}; load f.nc path={name}; save f {name}.npy")
            np.testing.assert_array_equal(np.load(f"{name}.npy"), file[name][:].astype("f8").filled(np.nan))
    assert np.load("whole.npy").dtype == "i4"
    assert kloupe("load f.nc path=place; show f")["values"] == ["here", None, None, None]
    assert "/x" not in kloupe("contents f.nc")["path"]
    kloupe.refuses("load f.nc path=x", "dimension")


def test_only_netcdf_has_default_fill_values(kloupe):
    with h5py.File("f.h5", "w") as file:
        file["pixels"], file["axis"] = np.uint16([65535]), [0]
        file["pixels"].dims[0].attach_scale(file["axis"])
    kloupe.loads("f.h5 path=pixels", np.uint16([65535]))


@pytest.mark.parametrize("options", [{}, {"nan_rep": "gone"}, {"data_columns": True}])
def test_missing_text_is_what_pandas_reads_as_missing(kloupe, options):
    frame = pd.DataFrame({"a": ["nan", None, "x"], "b": ["nan", "y", "z"]})
    frame.to_hdf("f.h5", key="frame", format="table", **options)
    wanted = {name: [None if pd.isna(x) else x for x in cells] for name, cells in pd.read_hdf("f.h5").items()}
    assert kloupe("load f.h5; show f")["text"] == wanted


def test_anndata_before_0_7(kloupe):
    with h5py.File("f.h5ad", "w") as file:
        file["X"] = np.eye(3, 2)
        file["obs"] = np.array(
            [("a", 1, 5), ("b", -1, 6), ("c", 0, 7)], [("index", "S1"), ("kind", "i1"), ("n", "i1")]
        )
        file["var"] = np.array([("p",), ("q",)], [("index", "S1")])
        file["uns/kind_categories"] = np.bytes_(["B", "T"])
    table = kloupe("load f.h5ad path=obs; show f")
    assert table["text"]["kind"] == ["T", None, "B"] and table["values"] == [[5], [6], [7]]
    assert kloupe("load f.h5ad path=X; show f.q")["row_names"] == list("abc")


@pytest.mark.parametrize(
    "genes, cells",
    [
        ("matrix/features/name", "matrix/barcodes"),
        ("mm10/gene_names", "mm10/barcodes"),
        ("row_attrs/Gene", "col_attrs/CellID"),
    ],
)
def test_genes_and_cells_keep_their_names(kloupe, genes, cells):
    counts = sparse.csc_array(np.int32([[1, 0, 2], [0, 3, 0]]))
    with h5py.File("f.h5", "w") as file:
        file[genes], file[cells] = np.bytes_(["Actb", "Cd4"]), np.bytes_(["AA", "AC", "AG"])
        if "barcodes" in cells:
            for part in "data", "indices", "indptr", "shape":
                file[cells].parent[part] = getattr(counts, part)
        else:
            file["matrix"], file["col_attrs/depth"] = counts.toarray(), [1, 3, 2]
    gene = kloupe("load f.h5; cells = transpose f; show cells.Actb")
    assert gene["values"] == [[1], [0], [2]] and gene["row_names"] == ["AA", "AC", "AG"]
    assert "transpose" in kloupe.notes


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="Octave is not installed")
def test_octaves_hdf5(kloupe):
    script = "r = 0:0.1:0.3; s = sparse([1 0; 0 2; 3 0]); e = zeros(0, 3); t = 'hi'; save -hdf5 f.h5 r s e t"
    subprocess.run(["octave-cli", "--norc", "--no-history", "--eval", script], check=True)
    kloupe.loads("f.h5 path=r/value", np.array([0, 0.1, 0.2, 0.3]))
    kloupe.loads("f.h5 path=s/value", np.array([[1.0, 0], [0, 2], [3, 0]]))
    assert kloupe("load f.h5 path=e/value")["shape"] == [0, 3]
    kloupe.refuses("load f.h5 path=t/value", "char")


@pytest.mark.parametrize("form", ["fixed", "table"])
def test_pandas_stores(kloupe, form):
    frame = pd.DataFrame(
        {
            "n": [1, 2, 3],
            "kind": ["é", None, "é"],
            "x/y": [0.5, np.nan, 2],
            "when": pd.to_datetime(["2020-01-02 03:04:05", None, "1969-12-31 00:00:00"]),
            "мир": [4, 5, 6],
            "more": list("abc"),
        },
        index=list("rst"),
    )
    frame.to_hdf("f.h5", key="frame", format=form)
    table = kloupe("load f.h5; show f")
    assert table["columns"] == ["n", "x/y", "мир"] and table["row_names"] == list("rst")
    assert table["values"] == [[1, 0.5, 4], [2, None, 5], [3, 2, 6]]
    assert table["text"] == {
        "kind": ["é", None, "é"],
        "when": ["2020-01-02 03:04:05", None, "1969-12-31 00:00:00"],
        "more": list("abc"),
    }
    assert kloupe("load f.h5 limit=2; show f.more")["values"] == ["a", "b"]
    frame.n.to_hdf("f.h5", key="series", format=form)
    assert kloupe("load f.h5 path=series; show f.n")["values"] == [1, 2, 3]
    pd.DataFrame(np.eye(2)).to_hdf("f.h5", key="bare", format=form)
    assert kloupe("load f.h5 path=bare")["columns"] == ["0", "1"]
    frame.astype({"kind": "category"}).to_hdf("f.h5", key="coded", format="table")
    assert kloupe("load f.h5 path=coded; show f.kind")["values"] == ["é", None, "é"]


def test_anndata(kloupe):
    anndata.settings.allow_write_nullable_strings = True  # which the text of pandas 3 is
    counts = sparse.random(3, 4, 0.5, "csc", "f4", random_state=0)
    cells = pd.DataFrame(
        {"type": pd.Categorical(["T", None, "B"]), "reads": pd.array([1, None, 3], "Int32")}, list("abc")
    )
    anndata.AnnData(counts, cells, pd.DataFrame(index=list("wxyz")), obsm={"pca": np.eye(3)}).write_h5ad(
        "f.h5ad"
    )
    kloupe.loads("f.h5ad path=X", counts.toarray())
    assert kloupe("load f.h5ad path=X; show f.y")["row_names"] == list("abc")
    assert kloupe("load f.h5ad path=obsm/pca limit=2; show f")["row_names"] == list("ab")
    table = kloupe("load f.h5ad path=obs; show f")
    assert table["text"] == {"type": ["T", None, "B"]} and table["values"] == [[1], [None], [3]]
    kloupe.refuses("load f.h5ad", "/X, /obs, /obsm/pca")


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_small_sparse_matrices_load_dense(kloupe, form):
    matrix = sparse.coo_array(([1, 2, 3], ([0, 2, 2], [1, 3, 3])), (3, 5), "i2").asformat(form)
    sparse.save_npz("f.npz", matrix)
    kloupe.loads("f.npz", matrix.toarray())
    kloupe.loads("f.npz limit=1", matrix.toarray()[:1])


@pytest.mark.parametrize("options", [{"format": "4"}, {}, {"do_compression": True}])
def test_mat_files(kloupe, options):
    values = RANDOM.normal(size=(300, 4))
    scipy.io.savemat("f.mat", {"x": values, "thin": sparse.eye(3, 2), "z": 1j, "word": "hi"}, **options)
    kloupe.loads("f.mat path=x", values)
    kloupe.loads("f.mat path=thin", np.eye(3, 2))
    kloupe.refuses("load f.mat", "x, thin")
    kloupe.refuses("load f.mat path=z", "complex")
    kloupe.refuses("load f.mat path=word", "char")
    os.truncate("f.mat", 2000)
    kloupe.refuses("load f.mat path=x", "cut short", "2,000")


def test_a_compressed_mat_file_is_held_to_its_checksum(kloupe):
    values = RANDOM.normal(size=(9000, 1))
    scipy.io.savemat("f.mat", {"x": values, "y": values[:9]}, do_compression=True)
    whole = Path("f.mat").read_bytes()
    second = 136 + int.from_bytes(whole[132:136], "little")
    for place, arguments in (60_000, "path=x"), (second - 1, "path=x"), (second + 8, ""):
        Path("f.mat").write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        kloupe.refuses(f"load f.mat {arguments}", "damaged")
    unfinished = whole[136 : second - 4]
    Path("f.mat").write_bytes(whole[:132] + len(unfinished).to_bytes(4, "little") + unfinished)
    kloupe.loads("f.mat", values)


def test_mat_structs_and_cells(kloupe):
    labels = np.array(["é", "", "b"], object)
    cells = np.array([np.int8([[1, 2]]), "x"], object)
    scipy.io.savemat(
        "f.mat",
        {"s": {"inner": {"flags": np.array([[True, False]])}, "labels": labels}, "c": cells},
        do_compression=True,
    )
    kloupe.loads("f.mat path=s.inner.flags", np.uint8([[1, 0]]))
    kloupe.loads("f.mat path=c/0", np.int8([[1, 2]]))
    assert kloupe("load f.mat path=s/labels; show f")["values"] == ["é", None, "b"]
    kloupe.refuses("load f.mat path=s", "struct", "s/inner/flags")


def test_mat_73_has_matlabs_shapes(kloupe):
    values = np.arange(24.0).reshape(2, 3, 4)
    with h5py.File("f.mat", "w", userblock_size=512) as file:

        def put(name, data, kind="double", **options):
            file.create_dataset(name, data=data, **options).attrs["MATLAB_class"] = np.bytes_(kind)
            return file[name]

        put("plain", values.T)
        put("packed", values.T, compression="gzip")
        put("empty", np.uint64([0, 3])).attrs["MATLAB_empty"] = 1
        put("labels", [[put("#refs#/a", np.uint16([[233], [98]]), "char").ref]], "cell", dtype=h5py.ref_dtype)
        put("text", np.uint32([[1]]), "string").attrs["MATLAB_object_decode"] = 3
    with open("f.mat", "r+b") as raw:
        raw.write(b"MATLAB 7.3 MAT-file")
    kloupe.loads("f.mat path=plain", values)
    kloupe.loads("f.mat path=packed limit=1", values[:1])
    assert kloupe("load f.mat path=empty")["shape"] == [0, 3]
    assert kloupe("load f.mat path=labels; show f")["values"] == ["éb"]
    kloupe.refuses("load f.mat path=text", "MATLAB object", "table2array")
    kloupe.refuses("load f.mat path=absent", "MATLAB object")


def test_npz_members(kloupe):
    np.savez("f.npz", x=np.eye(2), names=np.array(["é", "bb"]), things=np.array([{}]))
    kloupe.loads("f.npz", np.eye(2))
    assert kloupe("load f.npz path=names; show f")["values"] == ["é", "bb"]
    assert kloupe("contents f.npz")["dtype"] == ["float64", "text", "Python object"]
    kloupe.refuses("load f.npz path=things", "object")
    kloupe.refuses("load f.npz path=y", "no y", "x")
    np.savez("f.npz", np.zeros(9999))
    whole = bytearray(Path("f.npz").read_bytes())
    whole[50_000] = 1
    Path("f.npz").write_bytes(whole)
    kloupe.refuses("load f.npz", "CRC")
    Path("f.npz").write_bytes(whole[:50_000])
    kloupe.refuses("load f.npz", "cut short")


@pytest.mark.parametrize("form", ["fixed", "table"])
def test_pandas_times_say_what_they_are(kloupe, form):
    frame = pd.DataFrame(
        {
            "lasts": pd.to_timedelta([1.5, None], unit="s"),
            "at": pd.date_range("2024-01-01", periods=2, tz="Asia/Tokyo"),
        },
        index=pd.period_range("2024-01", periods=2, freq="M"),
    )
    frame.to_hdf("f.h5", key="frame", format=form)
    assert kloupe("load f.h5; show f.lasts")["values"] == [1.5, None]
    assert all(words in kloupe.notes for words in ["seconds", "UTC", "periods"])
