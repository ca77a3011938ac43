"""What could be read in two ways is noted or refused, with the way out."""

from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize("text", ["2019,2020\n5,6\n7,8\n", "400,450,500\n.1,.2,.3\n.4,.5,.6\n"])
def test_a_first_line_of_years_or_wavelengths(kloupe, text):
    Path("f.csv").write_text(text)
    assert kloupe("load f.csv")["shape"][0] == 3 and "header=yes" in kloupe.notes


def test_na_can_be_namibia(kloupe):
    Path("f.csv").write_text('code,n\nUS,1\n"NA",2\nNA,3\n')
    assert kloupe("load f.csv; show f.code")["values"] == ["US", None, None] and "text=code" in kloupe.notes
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
