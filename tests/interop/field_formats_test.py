"""Matrix Market, libsvm, ARFF and Octave's text, against their own tools; and compression."""

import gzip
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import scipy.io
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

GENERAL = sparse.random(30, 30, 0.03, "coo", random_state=0)


def table_of(kloupe, arguments):
    kloupe(f"t = load {arguments}; save t t.csv overwrite=yes guard=no")
    return Path("t.csv").read_text().splitlines()


@pytest.mark.parametrize("is_dense", [False, True])
@pytest.mark.parametrize(
    "matrix, symmetry",
    [
        (GENERAL.tocsr()[:20], "general"),
        ((GENERAL * 2**62).astype("i8"), "general"),
        (GENERAL + GENERAL.T + sparse.eye(30), "symmetric"),
        (GENERAL - GENERAL.T, "skew-symmetric"),
        (((GENERAL - GENERAL.T) * 99).astype("i8"), "skew-symmetric"),
    ],
)
def test_matrix_market_loads_as_in_scipy(kloupe, matrix, symmetry, is_dense):
    scipy.io.mmwrite("m.mtx", matrix.toarray() if is_dense else matrix, "two\nlines", symmetry=symmetry)
    kloupe.loads("m.mtx", matrix.toarray())
    kloupe("load m.mtx limit=7; save m n.mtx")
    kloupe.loads("n.mtx", matrix.toarray()[:7])


def test_matrix_market_is_checked(kloupe):
    def write(kind, body):
        Path("m.mtx").write_text(f"%%MatrixMarket matrix coordinate {kind}\n{body}")

    write("PATTERN symmetric", "%\n\n2 2 2\n2 1\n2 2\n")
    kloupe.loads("m.mtx", np.array([[0.0, 1], [1, 1]]))
    kloupe("load m.mtx skip=4")
    assert "Matrix Market" in kloupe.notes
    for body, words in {
        "2 2 2\n1 1 1.5\n": "cut short",
        "2 2 1\n1 1 1\n2 2 1\n": "line 4",
        "2 2 1\n0 1 1\n": "from 1 to 2",
        "2 2 1\n1 1 1,5\n": "line 3",
        "2 2 999999999999\n": "cut short",
    }.items():
        write("real general", body)
        kloupe.refuses("load m.mtx", words)
    Path("m.mtx").write_text("2 2 1\n1 1 5\n")
    kloupe.refuses("load m.mtx", "%%MatrixMarket")
    write("complex general", "1 1 1\n1 1 1 1\n")
    kloupe.refuses("load m.mtx", "complex")


def test_cell_rangers_matrix_takes_the_names_beside_it(kloupe):
    for name, text in {
        "matrix.mtx": "%%MatrixMarket matrix coordinate integer general\n2 2 1\n2 1 7\n",
        "features.tsv": "E1\tTP53\tGene Expression\nE2\tCD4\tGene Expression\n",
        "barcodes.tsv": "AC-1\nGT-1\n",
    }.items():
        Path(f"s1_{name}.gz").write_bytes(gzip.compress(text.encode()))
    assert table_of(kloupe, "s1_matrix.mtx.gz") == [",AC-1,GT-1", "TP53,0,0", "CD4,7,0"]
    assert "transpose" in kloupe.notes


def test_a_folder_of_data_is_not_taken_for_documents(kloupe):
    Path("cells").mkdir()
    Path("cells/matrix.mtx").write_text("%%MatrixMarket matrix array integer general\n1 1\n7\n")
    kloupe.refuses("load cells/", "Load cells/matrix.mtx,")
    assert kloupe("load cells format=documents")["command"] == "load"
    Path("sales/year=2024").mkdir(parents=True)
    Path("sales/year=2024/0.parquet").write_bytes(b"PAR1\x15\0")
    kloupe.refuses("load sales", "Parquet parts", "year=2024/0.parquet")
    Path("notes").mkdir()
    Path("notes/a.png").write_bytes(b"\x89PNG\0")
    kloupe.refuses("load notes", "a.png", "move out")
    assert "format=raw" not in kloupe.complaint


def test_a_binary_table_asked_for_as_text_is_called_what_it_is(kloupe):
    Path("t.parquet").write_bytes(b"PAR1\x15\0")
    kloupe.refuses("load t.parquet format=csv", "is Parquet", "Leave out format=")
    kloupe.refuses("load t.parquet format=documents", "is Parquet", "column=")


def test_the_advice_on_octaves_text_leads_to_a_file_that_loads(kloupe):
    Path("o.txt").write_text(
        "# Created by Octave 7.3.0\n# name: t\n# type: string\n# elements: 1\n# length: 2\nhi\n\n\n"
        "# name: z\n# type: complex scalar\n(0,1)\n"
    )
    kloupe.refuses("load o.txt path=t", "-v7", "cellstr")
    kloupe.refuses("load o.txt path=z", "real and imaginary parts")


def test_the_note_on_a_word_with_spaces_shows_the_word(kloupe):
    Path("v.txt").write_text("2 2\nnew york 1 2\nrome 3 4\n")
    assert kloupe("load v.txt")["shape"] == [2, 2]
    assert '"new york"' in kloupe.notes


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_loads_as_in_scikit_learn(kloupe, zero_based):
    labels = np.arange(30) % 3 - 1
    dump_svmlight_file(
        GENERAL.tocsr(), labels, "train", zero_based=zero_based, comment="made up", query_id=labels + 5
    )
    wanted = load_svmlight_file("train")[0].toarray()
    kloupe.loads("train", wanted)
    assert "path=labels" in kloupe.notes
    kloupe.loads("train limit=2", wanted[:2])
    kloupe.loads("train path=labels", labels)
    kloupe.loads("train path=qid", labels + 5)
    assert kloupe("contents train")["path"] == ["features", "labels", "qid"]


def test_libsvm_is_checked_and_told_from_tables(kloupe):
    Path("f.svm").write_text("0.5 1:2 # note\n+1 2:.5e1\n")
    kloupe.loads("f.svm", np.array([[2.0, 0], [0, 5]]))
    kloupe.loads("f.svm path=labels", np.array([0.5, 1]))
    Path("f.svm").write_text("1,3 1:2\n 2:1\n")
    kloupe.loads("f.svm", np.array([[2.0, 0], [0, 1]]))
    kloupe.refuses("load f.svm path=labels", "line 1", "several labels")
    Path("f.svm").write_text("1 1:2\n1 3:1 2:1\n")
    kloupe.refuses("load f.svm", "line 2", "must rise")
    for text in "1 9:30 12:45\n2 10:05 17:00\n", "7:140453136\n1:115256529\n", "1 2:1\n2 0:3\n":
        Path("f.txt").write_text(text)
        assert kloupe("load f.txt")["kind"] == "table"


ARFF = """% A comment
@Relation 'the name'
@attribute 'a b' REAL % another
@attribute kind{low, 'so so', "?"}
@attribute\tnote string
@attribute when date "yyyy-MM-dd HH:mm"
@DATA
"""


def test_arff_loads_as_in_weka(kloupe):
    rows = "1.5, 'so so', 'it\\'s, 5%', '2024-02-29 12:30'\n%\n?\t'?'\t?\t?, {2}\n{2 x}\n{0 -1e3, 1 ?}\n"
    Path("t.txt").write_text(ARFF + rows)
    assert table_of(kloupe, "t.txt") == [
        '"a b",kind,note,when',
        '1.5,"so so","it\'s, 5%","2024-02-29 12:30"',
        "NaN,?,NA,NA",
        "0,low,x,NA",
        "-1000,NA,NA,NA",
    ]
    assert "weights" in kloupe.notes
    assert len(table_of(kloupe, "t.txt limit=1")) == 2
    for row, words in {
        "1,high,x,?": "kind is nominal",
        "1kg,low,x,?": "a b is numeric",
        "1,low": "2 of the 4",
        "1,low,x,?,5": "should end",
        "1,low,'x,?": "not closed",
        "{1 low, 0 1}": "index",
    }.items():
        Path("t.arff").write_text(ARFF + row)
        kloupe.refuses("load t.arff", "line 8", words)


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="needs Octave")
def test_octaves_text_loads_as_its_mat_file_does(kloupe):
    variables = {
        "a": "[1.5 2; NaN -Inf; NA 0.1]",
        "cube": "reshape(1:12, 2, 3, 2)",
        "diagonal": "2 * eye(2, 3)",
        "down": "1:-0.25:0.1",
        "far": "1000:0.1:1000.3",
        "flags": "[true false]",
        "large": "intmax('uint64')",
        "permutation": "eye(3)(:, [2 3 1])",
        "permuted_rows": "eye(3)([2 3 1], :)",
        "short": "int16([1 2 3; -4 5 6])",
        "singles": "single([0.1 2])",
        "tenths": "0:0.1:0.3",
        "thin": "sparse([1 30], [1 20], [1.5 4])",
    }
    script = "".join(
        f"{name} = {text}; full_values.{name} = full({name}); " for name, text in variables.items()
    )
    script += 'b = "x\\n# name: q"; c = {1, {2}}; h = @(x) x + a; s.u.v = 7; z = 1i; '
    script += "save -v7 o.mat -struct full_values; clear full_values; save o.txt"
    subprocess.run(
        ["octave-cli", "--norc", "--no-history", "--eval", script], check=True, capture_output=True
    )
    for name, wanted in scipy.io.loadmat("o.mat").items():
        if name in variables:
            kloupe.loads(f"o.txt path={name}", wanted)
    kloupe.loads("o.txt path=cube limit=1", np.arange(1.0, 13).reshape((2, 3, 2), order="F")[:1])
    kloupe.loads("o.txt path=s.u.v", np.array([[7.0]]))
    assert set(kloupe("contents o.txt")["path"]) == {*variables, "b", "c", "h", "s", "s/u", "s/u/v", "z"}
    kloupe.refuses("load o.txt", "path=", "cube")
    kloupe.refuses("load o.txt path=z", "complex")


def test_octaves_text_is_checked_and_told_from_comments(kloupe):
    Path("o.txt").write_text("# name: x\n# type: matrix\n# rows: 2\n# columns: 2\n 1.25 2.25\n 3.25\n")
    kloupe.refuses("load o.txt", "cut short")
    Path("o.txt").write_text("# name: x\n# type: survey\na,b\n1,2\n")
    assert table_of(kloupe, "o.txt") == ["a,b", "1,2"]


def in_zstd(data):
    """Two frames after a skippable one, as pzstd writes."""
    frames = [pa.compress(part, "zstd", asbytes=True) for part in (data[:9], data[9:])]
    return b"".join([b"\x50\x2a\x4d\x18\1\0\0\0!", *frames])


@pytest.mark.parametrize(
    "suffix, compress", [(".gz", lambda data: gzip.compress(data, 1)), (".zst", in_zstd)]
)
def test_any_file_may_be_compressed(kloupe, suffix, compress):
    matrix = np.random.default_rng(0).integers(0, 2**31, (30_000, 5), "i4")
    np.save("m.npy", matrix)
    matrix.tofile("m.dat")
    np.savetxt("m.csv", matrix, "%d", ",")
    np.insert(matrix, 0, 5, axis=1).tofile("m.ivecs")
    for name, options in {"m.npy": "", "m.dat": "dtype=int32 shape=-1x5", "m.csv": "", "m.ivecs": ""}.items():
        packed, path = compress(Path(name).read_bytes()), Path(name + suffix)
        path.write_bytes(packed)
        np.testing.assert_array_equal(kloupe.array(f"{path} {options}"), matrix)
        np.testing.assert_array_equal(kloupe.array(f"{path} {options} limit=2"), matrix[:2])
        assert kloupe(f"load {path} {options}; describe m")["count"][0] == len(matrix)
        path.write_bytes(packed[:-20])
        kloupe.refuses(f"load {path} {options}", "cut short")
    Path("m" + suffix).write_bytes(compress(matrix.tobytes()))
    kloupe.refuses(f"load m{suffix}", "600,000 bytes")
    kloupe.loads(f"m{suffix} format=raw dtype=int32", matrix.ravel())
    kloupe.refuses(f"load m.npy; save m n.csv{suffix}", "cannot write")
