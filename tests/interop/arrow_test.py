"""Parquet and Feather, to and from pyarrow and pandas."""

import datetime
import os
import shutil
import subprocess
from collections import Counter
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse


def write_ipc(opener, **options):
    def write(table, path):
        with opener(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
            writer.write_table(table, max_chunksize=2)

    return write


WRITERS = {
    "t.parquet": lambda table, path: pq.write_table(table, path, row_group_size=2),
    "t.feather": write_ipc(pa.ipc.new_file, compression="lz4"),
    "t.arrow": write_ipc(pa.ipc.new_stream),
}


def loaded(kloupe, arguments):
    """What kloupe loads, as pyarrow reads it back."""
    kloupe(f"t = load {arguments}; save t back.parquet overwrite=yes")
    return pq.read_table("back.parquet")


@pytest.mark.parametrize("path", WRITERS)
def test_every_flat_type_loads_exactly(kloupe, path):
    moment = datetime.datetime(2024, 2, 29, 12, 30, 0, 250000)
    words = ["longer than twelve bytes", None, "é"]
    columns = {
        "i8": (pa.array([-128, 0, 127], pa.int8()), [-128, 0, 127]),
        "u64": (pa.array([2**64 - 1, 0, 1], pa.uint64()), [2**64 - 1, 0, 1]),
        "f16": (pa.array(np.array([1.5, -2, 0.25], "f2")), [1.5, -2, 0.25]),
        "f64": (pa.array([0.1, None, -np.inf]), [0.1, None, -np.inf]),
        "gap": (pa.array([1, 2, None], pa.int32()), [1.0, 2.0, None]),
        "id": (pa.array([2**60 + 1, None, 2**60 + 2]), [str(2**60 + 1), None, str(2**60 + 2)]),
        "flag": (pa.array([True, False, True]), [1, 0, 1]),
        "maybe": (pa.array([True, None, False]), [1.0, None, 0.0]),
        "nothing": (pa.nulls(3), [None] * 3),
        "text": (pa.array(words), words),
        "large": (pa.array(words, pa.large_string()), words),
        "view": (pa.array(words, pa.string_view()), words),
        "bytes": (pa.array([b"a", b"", b"b"]), ["a", None, "b"]),
        "nul": (pa.array(["a\0b", "a b", "a"]), ["a b", "a b", "a"]),
        "level": (pa.array(["y", None, "x"]).dictionary_encode(), ["y", None, "x"]),
        "grade": (pa.array([7, None, 9]).dictionary_encode(), [7.0, None, 9.0]),
        "price": (pa.array([Decimal("-0.10"), None, Decimal("12.35")]), [-0.1, None, 12.35]),
        "wide": (
            pa.array([Decimal("-1e40") / 3] * 3, pa.decimal256(70, 20)),
            [float(Decimal("-1e40") / 3)] * 3,
        ),
        "key": (pa.array([2**62 + 1, -5, 0], pa.decimal128(38, 0)), [2**62 + 1, -5, 0]),
        "huge": (pa.array([10**30 + 1, -5, None], pa.decimal128(38, 0)), [str(10**30 + 1), "-5", None]),
        "day": (pa.array([moment.date(), None, datetime.date(1, 1, 1)]), ["2024-02-29", None, "0001-01-01"]),
        "moment": (
            pa.array(
                [moment, None, datetime.datetime(1969, 12, 31, 23, 59, 59)], pa.timestamp("ms", "Asia/Tokyo")
            ),
            ["2024-02-29 12:30:00.250", None, "1969-12-31 23:59:59"],
        ),
        "clock": (pa.array([moment.time(), None, datetime.time()]), ["12:30:00.250000", None, "00:00:00"]),
        "wait": (pa.array([1500, None, -1], pa.duration("ms")), [1.5, None, -0.001]),
    }
    WRITERS[path](pa.table({name: column for name, (column, _) in columns.items()}), path)
    table = loaded(kloupe, path)
    assert table.to_pydict() == {name: wanted for name, (_, wanted) in columns.items()}
    assert [str(table[name].type) for name in ("i8", "f16", "flag", "key")] == [
        "int8",
        "float",
        "uint8",
        "int64",
    ]
    assert all(word in kloupe.notes for word in ("UTC", "seconds", "column id is text"))
    assert loaded(kloupe, f"{path} columns=text,0 limit=1").to_pylist() == [{"text": words[0], "i8": -128}]
    assert loaded(kloupe, f"{path} columns=text,0").column_names == ["text", "i8"]
    kloupe.loads(f"{path} path=i8", np.array([-128, 0, 127], "i1"))
    kloupe.refuses(f"load {path} columns=i8,txet", "no column txet", "text")


@pytest.mark.parametrize("path", WRITERS)
def test_lists_of_one_length_are_a_matrix(kloupe, path):
    matrix = np.arange(15, dtype="f4").reshape(5, 3)
    table = {
        "n": range(5),
        "fixed": pa.FixedSizeListArray.from_arrays(matrix.ravel(), 3),
        "large": pa.array(matrix.tolist(), pa.large_list(pa.int16())),
        "gaps": [None, None, None, [1, None], [3, 4]],
        "ragged": [[1.0], [2.0], [3.0], [4.0, 5.0], []],
        "words": [["a"]] * 5,
        "point": [{"x": 1, "y": 2}] * 5,
        "png": [b"\x89PNG"] * 5,
    }
    WRITERS[path](pa.table(table), path)
    assert loaded(kloupe, path).column_names == ["n"]
    assert all(
        part in kloupe.notes for part in ("fixed, large, gaps, ragged", "path=", "words, point", "png")
    )
    kloupe.loads(f"{path} path=fixed", matrix)
    kloupe.loads(f"{path} path=large limit=3", matrix[:3].astype("i2"))
    kloupe.loads(f"{path} path=gaps", np.array([[np.nan] * 2] * 3 + [[1, np.nan], [3, 4]]))
    kloupe.refuses(f"load {path} path=ragged", "lengths differ", "row 3 has 2")
    kloupe.refuses(f"load {path} path=point", "nested")
    kloupe.refuses(f"load {path} columns=n,fixed", "path=fixed")
    assert kloupe(f"contents {path}")["path"] == list(table)
    WRITERS[path](pa.table({"e": table["fixed"]}), path)
    kloupe.loads(path, matrix)


def test_many_row_groups_keep_their_order(kloupe):
    matrix = np.arange(3000.0).reshape(1000, 3)
    table = pa.table({"e": matrix.tolist(), "name": [f"n{i % 7}" for i in range(1000)]})
    with pq.ParquetWriter("t.parquet", table.schema) as writer:
        writer.write_table(table[:0])
        writer.write_table(table, row_group_size=9)
    kloupe("set threads=4; x = load t.parquet path=e; save x x.npy; t = load t.parquet; save t back.parquet")
    np.testing.assert_array_equal(np.load("x.npy"), matrix)
    assert pq.read_table("back.parquet")["name"].to_pylist() == table["name"].to_pylist()
    kloupe.loads("t.parquet path=e limit=20", matrix[:20])


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_long_text_columns_are_exact_and_in_order(kloupe, use_dictionary):
    """Strings are new at first and repeat later, and share prefixes around the sort key's seven bytes."""
    random = np.random.default_rng(0)
    prefixes = ["", "é", "sixsix", "a prefix that fills several keys/"]
    numbers = [*random.permutation(40_000), *random.integers(0, 50_000, 50_000)]
    texts = [f"{prefixes[n % 4]}{n // 4}" for n in numbers] + ["x" * n for n in range(1, 200)] * 2
    table = pa.table({"s": [*texts, None, ""]})
    pq.write_table(table, "t.parquet", use_dictionary=use_dictionary, row_group_size=70_000)
    assert loaded(kloupe, "t.parquet")["s"].to_pylist() == [*texts, None, None]
    kloupe("set threads=4; t = load t.parquet; c = count t.s; save c c.parquet")
    counts = pq.read_table("c.parquet").to_pydict()
    assert list(zip(counts["value"], counts["count"], strict=True)) == sorted(Counter(texts).items())


@pytest.mark.parametrize("path", ["t.parquet", "t.arrow"])
def test_each_batch_may_have_its_own_dictionary(kloupe, path):
    dictionaries = [["a", "bc"], ["a", "bc"], ["ab", "c"], ["ab", "d"], ["d", "ab", "e"], ["d", "ab"]]
    indices = pa.array([0, 1], pa.int8())
    column = pa.chunked_array([pa.DictionaryArray.from_arrays(indices, each) for each in dictionaries])
    WRITERS[path](pa.table({"s": column}), path)
    assert loaded(kloupe, path)["s"].to_pylist() == column.to_pylist()


def test_pandas_keeps_its_index_both_ways(kloupe):
    frame = pd.DataFrame({"a": [1.5, np.nan, 3], "b": ["x", "y", None]}, index=["p", "q", "r"])
    frame.to_parquet("t.parquet")
    assert kloupe("load t.parquet")["shape"] == [3, 1]
    loaded(kloupe, "t.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("back.parquet"), frame)


def test_odd_tables_load(kloupe):
    pq.write_table(pa.table([[1], [2], [3]], ["a", "a", ""]), "t.parquet")
    assert loaded(kloupe, "t.parquet").to_pylist() == [{"a": 1, "a_1": 2, "column_2": 3}]
    pq.write_table(pa.table({"a": pa.array([], pa.int8()), "b": pa.array([], pa.string())}), "t.parquet")
    assert loaded(kloupe, "t.parquet").to_pydict() == {"a": [], "b": []}
    far = pa.table({"end": [datetime.datetime(9999, 12, 31)]})
    pq.write_table(far, "t.parquet", use_deprecated_int96_timestamps=True)
    assert loaded(kloupe, "t.parquet").to_pylist() == [{"end": "9999-12-31 00:00:00"}]
    assert kloupe("load -", input=Path("t.parquet").read_bytes())["kind"] == "table"


def test_a_column_of_text_is_documents(kloupe):
    pq.write_table(pa.table({"stars": [5, 1, 4], "text": ["red apple", None, "red apple pie"]}), "t.parquet")
    assert kloupe("d = load t.parquet column=text")["kind"] == "documents"
    assert "1 document has no terms" in kloupe.notes
    assert kloupe("d = load t.parquet column=text format=documents; describe d.stars")["max"] == [5]


def test_arrays_and_results_are_saved_by_blocks(kloupe):
    matrix = np.random.default_rng(0).normal(size=(200_000, 3))
    np.save("x.npy", matrix)
    kloupe("set memory=4M; x = load x.npy; save x x.parquet")
    assert "by blocks" in kloupe.notes and pq.ParquetFile("x.parquet").num_row_groups > 1
    np.testing.assert_array_equal(pd.read_parquet("x.parquet"), matrix)
    kloupe.loads("x.parquet", matrix)
    thin = sparse.random(50, 40, 0.02, "csr", random_state=0)
    sparse.save_npz("s.npz", thin)
    np.testing.assert_array_equal(loaded(kloupe, "s.npz").to_pandas(), thin.toarray())
    counts = kloupe(
        "x = generate integers shape=99 range=0..3; c = histogram x bins=3; "
        "save c c.parquet; save x v.parquet; show c"
    )
    assert pq.read_table("c.parquet").to_pydict() == {
        "from": counts["edges"][:-1],
        "to": counts["edges"][1:],
        "count": counts["count"],
    }
    assert pq.read_table("v.parquet").column_names == ["x"]


@pytest.mark.parametrize("path", ["t.parquet", "t.feather"])
def test_damage_is_refused_or_harmless(kloupe, path):
    table = pa.table(
        {"a": [1, None, 3], "b": ["x", "yy", None], "c": pa.array(["u", "v", "u"]).dictionary_encode()}
    )
    WRITERS[path](table, path)
    whole = Path(path).read_bytes()
    Path(path).write_bytes(whole[:-9])
    kloupe.refuses(f"load {path}", "cut short")
    places = range(8, len(whole), 7)
    for place in places:
        Path(f"{place}{path}").write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
    script = "\n".join(f"t = load {place}{path}" for place in places)
    done = subprocess.run(
        [kloupe.program, "--keep-going", "-c", f"set memory=64M\n{script}"], capture_output=True
    )
    assert done.returncode == 1 and b"damaged" in done.stderr and b"Sanitizer" not in done.stderr


@pytest.mark.skipif(bool(os.environ.get("KLOUPE_SANITIZE")), reason="a sanitizer holds freed memory back")
def test_embeddings_load_with_no_second_copy(kloupe):
    matrix = np.ones((100_000, 384), "f4")
    pq.write_table(pa.table({"e": pa.FixedSizeListArray.from_arrays(matrix.ravel(), 384)}), "t.parquet")

    def peak_bytes(options):
        script = f'"$0" -c "load t.parquet {options}; load fifo" & exec 3>fifo; grep VmHWM /proc/$!/status'
        done = subprocess.run(
            ["sh", "-c", script, kloupe.program], capture_output=True, text=True, timeout=60
        )
        return 1024 * int(done.stdout.split("VmHWM:")[1].split()[0])

    os.mkfifo("fifo")
    assert 0.9 * matrix.nbytes < peak_bytes("") - peak_bytes("limit=1") < 1.4 * matrix.nbytes


def test_without_the_module_the_error_says_how_to_get_it(kloupe):
    pq.write_table(pa.table({"a": [1]}), "t.parquet")
    Path("bin").mkdir()
    program = shutil.copy(kloupe.program, "bin")
    done = subprocess.run([program, "-c", "load t.parquet"], capture_output=True, text=True)
    if done.returncode == 0:
        pytest.skip("the system has the module installed")
    assert done.returncode == 1 and "libkloupe-arrow.so" in done.stderr and "./run build" in done.stderr


@pytest.mark.parametrize("path", ["t.parquet", "t.feather"])
def test_periods_load_as_their_numbers_with_a_note(kloupe, path):
    frame = pd.DataFrame({"month": pd.period_range("1970-03", periods=2, freq="M"), "v": [1, 2]})
    (frame.to_parquet if path.endswith("parquet") else frame.to_feather)(path)
    kloupe(f"t = load {path}")
    assert "periods are given by their numbers" in kloupe.notes
    assert loaded(kloupe, path)["month"].to_pylist() == [2, 3]
