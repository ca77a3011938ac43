"""Workbooks from openpyxl and pandas, and XML as Excel and others write it."""

import csv
import datetime
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest


def rows_of(kloupe, arguments):
    kloupe(f"t = load {arguments}; save t t.csv overwrite=yes guard=no")
    with open("t.csv", newline="") as file:
        return list(csv.reader(file))


def save_book(sheets, epoch=None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    book.epoch = epoch or book.epoch
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "Hidden" else "visible"
        for row in rows:
            for cell in row:
                if isinstance(cell, tuple):
                    row[row.index(cell)] = styled = openpyxl.cell.Cell(sheet, value=cell[0])
                    styled.number_format = cell[1]
            sheet.append(row)
    book.save("b.xlsx")


def write_parts(cells, strings=""):
    def links(**parts):
        each = "".join(f'<Relationship Id="{k}" Type="urn:/{k}" Target="{v}"/>' for k, v in parts.items())
        return f"<Relationships>{each}</Relationships>"

    with zipfile.ZipFile("b.xlsx", "w") as archive:
        archive.writestr("_rels/.rels", links(officeDocument="xl/book.xml"))
        archive.writestr("xl/_rels/book.xml.rels", links(worksheet="one.xml", sharedStrings="/xl/words.xml"))
        archive.writestr("xl/book.xml", '<x:workbook><x:sheet name="One" r:id="worksheet"/></x:workbook>')
        archive.writestr("xl/words.xml", f"<sst>{strings}</sst>")
        archive.writestr("xl/one.xml", f"<worksheet><sheetData>{cells}</sheetData></worksheet>")


def test_a_frame_loads_as_its_csv_does(kloupe):
    frame = pd.DataFrame(
        {
            "real": [1e-20, np.nan, 1.234],
            "whole": [1, -2, 10**12],
            "code": ["00123", "7", "1,234"],
            "text": ['a "b", c', "#1\nline", "é"],
        },
        index=["p", "q", "r"],
    )
    frame.to_excel("b.xlsx")
    frame.to_csv("b.csv")
    assert rows_of(kloupe, "b.xlsx") == rows_of(kloupe, "b.csv")
    kloupe("load b.xlsx")
    assert not any(option in kloupe.notes for option in ("quote=", "thousands=", "decimal=", "sep="))
    assert rows_of(kloupe, "b.xlsx limit=1")[1:] == [["p", "1e-20", "1", "00123", 'a "b", c']]
    assert kloupe("load -", input=Path("b.xlsx").read_bytes())["shape"] == [3, 2]
    assert kloupe("load b.xlsx column=text")["kind"] == "documents"


def test_a_table_may_lie_anywhere_under_a_title(kloupe):
    save_book({"S": [[], [None, "Survey"], [], [None, "a", "b"], [None, 1.5], [None, 2, 7], [None, None, 8]]})
    assert rows_of(kloupe, "b.xlsx") == [["a", "b"], ["1.5", "NaN"], ["2", "7"], ["NaN", "8"]]
    save_book({"S": [[1, 2], [3, 4]]})
    kloupe.loads("b.xlsx", np.array([[1, 2], [3, 4]]))
    kloupe.refuses("load b.xlsx decimal=comma", "workbook")


@pytest.mark.parametrize("epoch", [datetime.datetime(1899, 12, 30), datetime.datetime(1904, 1, 1)])
def test_dates_are_iso_text_in_both_epochs(kloupe, epoch):
    day, moment = datetime.date(2024, 2, 29), datetime.datetime(2024, 2, 29, 12, 30, 1)
    cells = {
        day: "2024-02-29",
        (day, "mm-dd-yy"): "2024-02-29",
        (day, "[$-409]mmmm"): "2024-02-29",
        moment: "2024-02-29 12:30:01",
        (moment, "d/m/yy"): "2024-02-29 12:30:01",
        moment.time(): "12:30:01",
        datetime.timedelta(hours=30): "30:00:00",
        (5, '[Red]0.0 "days"'): "5",
        (6, r"0\h_m"): "6",
        True: "TRUE",
    }
    save_book({"S": [[f"c{i}" for i in range(len(cells))], list(cells)]}, epoch)
    assert rows_of(kloupe, "b.xlsx")[1] == list(cells.values())


def test_dates_before_excels_false_leap_day_are_right(kloupe):
    save_book({"S": [["day", "n"], [(59, "yyyy-mm-dd"), 1], [(61, "yyyy-mm-dd"), 2]]})
    assert rows_of(kloupe, "b.xlsx")[1:] == [["1900-02-28", "1"], ["1900-03-01", "2"]]


def test_one_of_several_sheets_must_be_named(kloupe):
    save_book({"Empty": [], "Hidden": [[9]], "Data": [[1, 2]]})
    kloupe.loads("b.xlsx", np.array([[1, 2]]))
    kloupe.refuses("load b.xlsx path=Empty", "no data")
    save_book({"First": [[1]], "Q2 sales": [[2], [3]]})
    kloupe.refuses("load b.xlsx", "path=", "First, Q2 sales")
    kloupe.refuses("load b.xlsx path=Third", "no sheet Third", "First")
    kloupe.loads("b.xlsx path='q2 sales'", np.array([[2], [3]]))
    assert kloupe("contents b.xlsx")["shape"] == [[1, 1], [2, 1]]


def test_formulas_and_rich_strings_give_what_is_stored(kloupe):
    write_parts(
        '<row><c t="s"><v>0</v></c><c t="inlineStr"><is><t>n</t></is></c></row>'
        '<row><c t="s"><v>1</v></c><c><f>1/1000</f><v>1E-3</v></c></row>'
        '<row><c t="str"><f>"x"</f><v>x_x0041__x005F_x0041_</v></c>'
        '<c t="e"><f>1/0</f><v>#DIV/0!</v></c></row>'
        '<row><c t="d"><v>2024-02-29</v></c><c><f>B2</f></c></row>',
        "<si><r><t>na</t></r><r><t>me</t></r></si><si><t>東京</t><rPh><t>トウキョウ</t></rPh></si>",
    )
    assert rows_of(kloupe, "b.xlsx") == [
        ["name", "n"],
        ["東京", "0.001"],
        ["xA_x0041_", "NaN"],
        ["2024-02-29", "NaN"],
    ]
    assert "1 of the formulas" in kloupe.notes


@pytest.mark.parametrize(
    "cells",
    [
        '<row><c t="s"><v>5</v></c></row>',
        "<row><c><v>1</v></row>",
        '<row><c r="B1"><v>1</v></c><c r="A1"><v>1</v></c></row>',
    ],
)
def test_a_damaged_workbook_is_refused(kloupe, cells):
    write_parts(cells)
    kloupe.refuses("load b.xlsx", "damaged")


def test_a_cell_of_several_lines_is_in_one_row(kloupe):
    save_book({"One": [['Sales\n"2024"'], ["id", "sum\n(EUR)"], ["a", 1], ["b", 2], ["c", "soon"]]})
    assert rows_of(kloupe, "b.xlsx skip=1")[:2] == [["id", "sum\n(EUR)"], ["a", "1"]]
    assert '"soon" on line 5' in kloupe.notes
