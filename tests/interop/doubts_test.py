"""What could be read in two ways is noted or refused, with the way out."""

from pathlib import Path

import numpy as np
import pytest

# A file, the options it is loaded with, its numbers, and words in the notes; None if there must be no note.
READINGS = [
    ('a\tb\n1\t"x\n2\ty "z" w\n3\t"v\n', "", [[1], [2], [3]], ["line 2", "quote=none"]),
    ('a,b\n1,"x\n2,y"\n3,z\n', "", [[1], [3]], ["line 2", "joins", "quote=none"]),
    ('a,b\n1,"x\n2,y"\n3,z\n', "quote=none", [[1], [2], [3]], None),
    ('a,b\n1,"two\nlines"\n3,z\n', "", [[1], [3]], None),
    ("a,b\n'x,''y',1\nz,'2'\n", 'quote="\'"', [[1], [2]], None),
    ("0,1\n2.5,3\n", "", [[0, 1], [2.5, 3]], ["line 1", "header=yes"]),
    ("0\n2.5\n3.5\n", "", [[0], [2.5], [3.5]], ["line 1", "header=yes"]),
    ("a;b\nx;987\ny;12.500\n", "", [[987], [12.5]], ["line 3", "thousands=."]),
    ("a;b\nx;987\ny;12.500\n", "thousands=.", [[987], [12500]], None),
    ("a;b\nx;0.987\ny;12.500\n", "", [[0.987], [12.5]], None),
    ("a;b\n0.5;1,125\n", "", [[0.5, 1125]], ["line 2", "decimal=,"]),
    ("a\n1,000\n2,500\n", "thousands=,", [[1000], [2500]], None),
    ("a\tb\n1_000\t2\n", "thousands=_", [[1000, 2]], None),
    ("a\tb\n1,000\t2\n", "thousands=none", [[1, 2]], ["comma"]),
    ("a,b\n1,2\n,\n3,4\n", "", [[1, 2], [3, 4]], ["line 3", "blank=keep"]),
    ("a,b\n1,2\n,\n3,4\n", "blank=skip", [[1, 2], [3, 4]], None),
    (",\n1,2\n\n3,4\n", "blank=keep", [[None, None], [1, 2], [None, None], [3, 4]], None),
    ("a\n1\n\n3\n", "", [[1], [3]], ["line 3", "blank=keep"]),
    ("a,b,c\n1,x,y\n\n", "blank=keep", [[1], [None]], None),
    ("a,b\n1,2\n\n# the end\n", "", [[1, 2]], None),
    ("a,b\n1,2\n# pause\n3,4\n", "", [[1, 2], [3, 4]], ["line 3", "comment=none"]),
    ("#f00,1\nblue,2\nred,3\n", "header=no", [[2], [3]], ["line 1", "comment=none"]),
    ("!x\na,b\n#f00,1\n!y,2\n", "comment=!", [[1]], None),
    ("# made by x\n#id,n\n1,2\n", "", [[1, 2]], ["line 2", "header=yes"]),
    ("# made by x\n#id,n\n1,2\n", "header=yes", [[1, 2]], None),
    ("# name n\nann 5\nbob 7\n", "", [[5], [7]], ["line 1", "remove its #"]),
    ("# a b\n1.5 2\n3 4\n", "header=yes", [[1.5, 2], [3, 4]], None),
    ("#old,names\na,b\n1,2\n", "header=yes", [[1, 2]], None),
    ("%,n\n50,2\n", "", [[50, 2]], ["line 1", "comment=%"]),
    ("term,n\n%y,1\nx,2\n", "", [[1], [2]], None),
    ("% a\n% b\n% c\n% d\n% e\n1\n2\n", "", [[1], [2]], ["line 5", "comment=%"]),
    ('"x"\n"1" 5\n"2" 6\n', "", [[5], [6]], ["row names"]),
    ("x\n1 5\n2 6\n", "", [[5], [6]], ["row names"]),
    ("Results\n1 5\n2 6\n", "", [[1, 5], [2, 6]], ["line 2", "skip="]),
    ("well,n\n1E2,1\n10E1,2\n", "", [[100, 1], [100, 2]], ["line 2", "text=well"]),
    ("a,b\n1e5,2.5E3\n", "", [[1e5, 2500]], None),
    ("a,b\n-999.0,x\n1,n.d.\n", "na=-999,n.d.", [[None], [1]], None),
    ("a,b\nTRUE,1\nNA,2\n", "", [[1], [2]], None),
    ("a,b\nK,1\nNa,2\n", "", [[1], [2]], ["line 3", "na=none"]),
    ("a\tb\nx y\t2\nz\t\t4\nw\t5\n", "", [[2], [4], [5]], ["line 3", "sep=tab"]),
    ("a\tb\tc\n1\t\t2\n", "", [[1, None, 2]], None),
]


@pytest.mark.parametrize("text, options, values, words", READINGS)
def test_delimited_text_is_read_with_the_right_notes(kloupe, text, options, values, words):
    Path("f.txt").write_text(text)
    assert kloupe(f"load f.txt {options}; show f")["values"] == values
    assert all(word in kloupe.notes for word in words) if words else not kloupe.notes, kloupe.notes


@pytest.mark.parametrize(
    "last, value", [("1;1,125", 1.125), ("1;1,5", 1.5), ("1;2.5", 2.5), ("1;", None), (f"1;{2**63}", 2**63)]
)
def test_the_last_row_can_change_how_all_are_read(kloupe, last, value):
    Path("f.csv").write_text("a;b\n" + "1234567;1234567\n" * 80_000 + last)
    assert kloupe("load f.csv; g = select f rows=0,80000; show g.b")["values"] == [1234567, value]


def test_a_quoted_cell_may_cross_chunks(kloupe):
    cell = '"' + "1,a\n" * 20_000 + '"'
    Path("f.csv").write_text("n,text\n" + "".join(f"{i},{cell}\n" for i in range(40)))
    assert kloupe("load f.csv; show f.n")["values"] == list(range(40))


def test_one_bad_byte_is_placed(kloupe):
    Path("f.csv").write_bytes("a,b\ré,1\r".encode() + b"\xe9,2\r")
    assert kloupe("load f.csv; show f.a")["values"] == ["Ã©", "é"]
    assert "line 3" in kloupe.notes and "1252" in kloupe.notes


@pytest.mark.parametrize("text", ["2019,2020\n5,6\n7,8\n", "400,450,500\n.1,.2,.3\n.4,.5,.6\n"])
def test_a_first_line_of_years_or_wavelengths(kloupe, text):
    Path("f.csv").write_text(text)
    assert kloupe("load f.csv")["shape"][0] == 3 and "header=yes" in kloupe.notes


def test_na_can_be_namibia(kloupe):
    Path("f.csv").write_text('code,n\nUS,1\n"NA",2\nNA,3\n')
    assert kloupe("load f.csv; show f.code")["values"] == ["US", None, None] and "text=code" in kloupe.notes
    assert kloupe("load f.csv na=none; show f.code")["values"] == ["US", "NA", "NA"]
    again = "load f.csv text=code; save f g.csv; load g.csv text=code; show g.code"
    assert kloupe(again)["values"] == ["US", "NA", None]


@pytest.mark.parametrize("columns", [2, 50])
def test_a_space_in_a_binary_vectors_word(kloupe, columns):
    row = np.full(columns, 0.1, "<f4").tobytes()
    rows = b"".join(word + b" " + row for word in [b"a", b"new york", b"cat"])
    Path("v.bin").write_bytes(b"3 %d\n" % columns + rows)
    kloupe.refuses("load v.bin", '"new"', "space")


def test_documents_that_are_cut_unalike(kloupe):
    Path("p.txt").write_text("Paris is big\n")
    load = "load p.txt format=documents"
    kloupe(f"a = {load} case=keep; b = {load} stopwords=english; similarity a b")
    assert "case=" in kloupe.notes and "stopwords=" in kloupe.notes


def test_what_is_not_documents_says_why(kloupe):
    Path("t.jsonl").write_text('{"text": ["a", "b"]}\n')
    kloupe.refuses("load t.jsonl column=text", "lists")
    Path("t.csv").write_text("text\none two\nthree\n")
    kloupe.refuses("load t.csv; similarity t", "format=documents")
    kloupe.refuses("load t.csv; save t t.h5; load t.h5 column=text", "HDF5")


def test_header_yes_is_advised_only_for_the_line_that_it_would_take(kloupe):
    Path("t.tsv").write_text("#CHROM\tPOS\nchr1\t5\nchr2\t7\n")
    (note,) = kloupe("load t.tsv")["notes"]
    assert "line 1" in note and "header=yes" in note
    kloupe.loads("t.tsv header=yes", np.array([[5], [7]]))
