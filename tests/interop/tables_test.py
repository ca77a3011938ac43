"""Compares random expressions, sorts and dates, and the other table commands, with pandas."""

import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats.contingency import association

WORDS = ["ant", "Bee", "bee", "émeu", "zebra"]


def random_table(seed, rows=300):
    draw = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "row": np.arange(rows),
            "a": draw.normal(0, 3, rows).round(1),
            "b": draw.integers(-4, 5, rows),
            "c d": draw.lognormal(0, 2, rows),
            "word": draw.choice(WORDS, rows),
            "other": draw.choice(WORDS[1:], rows),
        }
    )
    for name in "a", "c d", "word":
        table[name] = table[name].mask(draw.random(rows) < 0.1)
    table.to_csv("t.csv", index=False)
    return table


def numbers(result):
    return np.array(result["values"], float).ravel()


def truth(holds, *read):
    """pandas takes a comparison with a missing cell as false, and kloupe as missing."""
    return holds.astype(float).mask(pd.concat(read, axis=1).isna().any(axis=1))


# Each form's text, and the same in pandas. Functions that may round differently come only outermost.
FORMS = {
    "({} + {})": lambda x, y: x + y,
    "({} - {})": lambda x, y: x - y,
    "({} * {})": lambda x, y: x * y,
    "({} / {})": lambda x, y: x / y,
    "({} % {})": lambda x, y: x % y,
    "(-{})": lambda x: -x,
    "({} < {})": lambda x, y: truth(x < y, x, y),
    "({} >= {})": lambda x, y: truth(x >= y, x, y),
    "({} == {})": lambda x, y: truth(x == y, x, y),
    "({} and {})": lambda x, y: truth((x != 0) & (y != 0), x, y),
    "({} or {})": lambda x, y: truth((x != 0) | (y != 0), x, y),
    "(not {})": lambda x: truth(x == 0, x),
    "abs({})": pd.Series.abs,
    "sqrt({})": np.sqrt,
    "floor({})": np.floor,
    "round({})": pd.Series.round,
    "missing({})": lambda x: x.isna().astype(float),
    "fill({}, {})": pd.Series.fillna,
    "if({}, {}, {})": lambda c, x, y: x.where(c != 0, y).mask(c.isna()),
    "clip({}, -1, 2)": lambda x: x.clip(-1, 2),
    "({} - median(a))": None,
}
OUTERMOST = {
    "{}": lambda x: x,
    "exp({})": np.exp,
    "log({})": np.log,
    "log1p({})": np.log1p,
    "log10({})": np.log10,
    "abs({}) ^ 1.5": lambda x: x.abs() ** 1.5,
    "{} + mean(`c d`) / std(a) + 1e3": None,
}


def random_expression(table, choose, depth):
    if depth == 0:
        name = choose.choice(["a", "b", "c d", "2.5", "word"])
        if name == "word":
            return "(word < other)", truth(table.word.fillna("") < table.other, table.word)
        return (name, table.b * 0 + 2.5) if name == "2.5" else (f"`{name}`", table[name].astype(float))
    form = choose.choice(list(FORMS))
    parts = [random_expression(table, choose, choose.randrange(depth)) for _ in range(form.count("{}"))]
    work = FORMS[form] or (lambda x: x - table.a.median())
    return form.format(*(text for text, _ in parts)), work(*(values for _, values in parts))


def test_random_expressions(kloupe):
    table, choose = random_table(1), random.Random(1)
    with np.errstate(all="ignore"):
        cases = [random_expression(table, choose, 4) for _ in range(150)]
        outer = [choose.choice(list(OUTERMOST)) for _ in cases]
        shift = table["c d"].mean() / table.a.std() + 1e3
        wanted = [
            (OUTERMOST[form] or (lambda x: x + shift))(x) for form, (_, x) in zip(outer, cases, strict=True)
        ]
    script = "load t.csv\n" + "".join(
        f'u = derive t x="{form.format(text)}"; show u.x; u = select t if="{text}"; show u.row\n'
        for form, (text, _) in zip(outer, cases, strict=True)
    )
    results = kloupe.results(script)[1:]
    assert len(results) == 4 * len(cases), results[-1]
    for (text, x), values, derived, selected in zip(cases, wanted, results[1::4], results[3::4], strict=True):
        assert_allclose(numbers(derived), values.where(np.isfinite(values)), 1e-12, err_msg=text)
        assert_array_equal(numbers(selected), table.row[x.notna() & (x != 0)], text)


@pytest.mark.parametrize("rows", [1, 33, 5000])
def test_random_sorts(kloupe, rows):
    table, choose = random_table(rows, rows), random.Random(rows)
    orders = [
        {name: choose.random() < 0.5 for name in choose.sample(list(table.columns[1:]), choose.randint(1, 3))}
        for _ in range(20)
    ]
    keys = [",".join(f"'{'' if rises else '-'}{name}'" for name, rises in by.items()) for by in orders]
    results = kloupe.results("load t.csv\n" + "".join(f"sort t by={by}; show ans.row\n" for by in keys))
    for by, result in zip(orders, results[2::2], strict=True):
        wanted = table.sort_values(list(by), ascending=list(by.values()), kind="stable")
        assert_array_equal(numbers(result), wanted.row, str(by))


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d %H:%M",
        "%Y-%m-%dT%H:%M:%S.%f%z",
        "%d-%m-%Y",
        "%d.%m.%Y %H:%M:%S",
        "%m/%d/%Y %I:%M %p",
        "%d %B %Y",
        "%b %d, %Y",
        "%a, %d %b %Y %H:%M:%S %z",
    ],
)
def test_random_dates(kloupe, form):
    seconds = np.random.default_rng(len(form)).integers(-4e9, 8e9, 500)
    moments = pd.to_datetime(seconds * 1000 + 250, unit="ms", utc=True).tz_convert("-03:30")
    texts = pd.Series(moments.strftime(form)).mask(seconds % 20 == 0)
    pd.DataFrame({"n": 1, "when": texts}).to_csv("t.csv", index=False)
    dates = pd.to_datetime(texts, format=form, utc=True)
    parts = ["year", "month", "day", "hour", "weekday"]
    kloupe(
        f"load t.csv; u = derive t found=date(when) given=\"date(when, '{form}')\" "
        + " ".join(f"{part}={part}(found)" for part in parts)
        + "; save u u.csv"
    )
    got = pd.read_csv("u.csv")
    days = (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    assert_allclose(got.found, days, 1e-14)
    assert_allclose(got.given, days, 1e-14)
    for part in parts:
        assert_array_equal(got[part], getattr(dates.dt, part), part)


def test_encode_crosstab_and_profile(kloupe):
    table = random_table(2)
    crossed, wanted = kloupe("load t.csv; crosstab t.word t.b"), pd.crosstab(table.word, table.b)
    assert (crossed["rows"], crossed["columns"]) == (list(wanted.index), list(wanted.columns))
    assert_array_equal(crossed["count"], wanted)
    assert_allclose(crossed["cramers_v"], association(wanted.to_numpy()), 1e-13)

    features = pd.get_dummies(table, prefix_sep="=", dtype=float)
    assert kloupe("load t.csv; encode t")["columns"] == list(features)
    profile = kloupe("load t.csv; p = profile t by=t.b top=99; show p")
    assert len(profile["group"]) == table.b.nunique() * features.shape[1]
    for group, name, effect in zip(profile["group"], profile["feature"], profile["effect"], strict=True):
        column, inside = features[name], table.b == group
        assert_allclose(effect, (column[inside].mean() - column[~inside].mean()) / column.std(), 0, 1e-12)
