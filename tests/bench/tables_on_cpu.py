"""The table commands on the CPU, against pandas and Polars. Text is categorical in both, as it is in kloupe."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from harness import Array, Kloupe, check, median_ms, versus

ROWS = 10_000_000
REGIONS = ["east", "north", "south", "west"]
NUMBERS = ["income", "spend", "visits", "age", "returns"]


def customers(kloupe: Kloupe) -> tuple[pd.DataFrame, pl.DataFrame]:
    """Binds the same table as t in kloupe. One income in a hundred is missing."""
    random = np.random.default_rng(1)
    segment = random.integers(0, 8, ROWS, np.int32)
    columns: dict[str, Array] = {
        "income": np.where(random.random(ROWS) < 0.01, np.nan, random.lognormal(10 + segment / 8, 0.5)),
        "spend": random.gamma(2 + segment, 100),
        "visits": random.integers(0, 50, ROWS),
        "age": random.integers(18, 90, ROWS),
        "returns": random.random(ROWS),
        "segment": segment,
        "region": random.integers(0, len(REGIONS), ROWS),
    }
    for name, column in columns.items():
        kloupe.put(name, column)
    kloupe.run(f"t = table {' '.join(columns)}")
    named = "if(region < 2, if(region < 1, '{}', '{}'), if(region < 3, '{}', '{}'))".format(*REGIONS)
    kloupe.run(f't = derive t region="{named}"')
    frame = pd.DataFrame(columns | {"region": pd.Categorical.from_codes(columns["region"], REGIONS)})
    region = pl.Series(REGIONS, dtype=pl.Enum(REGIONS)).gather(columns["region"])
    return frame, pl.DataFrame(columns | {"region": region}, nan_to_null=True)


def compare(work: str, ours: float, in_pandas: Callable[[], object], in_polars: Callable[[], object]) -> None:
    versus(f"{work}, 10M rows", ours, "pandas", median_ms(in_pandas))
    versus(f"{work}, 10M rows", ours, "Polars", median_ms(in_polars))


def pandas_profile(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """Returns each group's effects, and its row nearest its mean."""
    numbers = frame[NUMBERS]
    groups = numbers.groupby(frame.segment)
    sums, counts = groups.sum(), groups.count()
    means = sums / counts
    effects = (means - (sums.sum() - sums) / (counts.sum() - counts)) / numbers.std()
    apart = numbers.to_numpy() - means.to_numpy()[frame.segment]
    return effects, pd.Series(np.einsum("ij,ij->i", apart, apart)).groupby(frame.segment).idxmin()


def polars_profile(frame: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns the sums, counts and deviations that the effects follow from, and the nearest rows."""
    numbers = pl.col(NUMBERS)
    distance = sum(((pl.col(name) - pl.col(name).mean()) ** 2 for name in NUMBERS), pl.lit(0))
    groups = frame.group_by("segment").agg(
        numbers.sum(), numbers.count().name.suffix(" count"), distance.arg_min().alias("example")
    )
    return groups, frame.select(numbers.std())


def table_commands(kloupe: Kloupe) -> None:
    frame, polar = customers(kloupe)

    def derived() -> pd.DataFrame:
        return frame.assign(score=np.log1p(frame.spend) * frame.visits / (frame.age + 1))

    ours = kloupe.median_ms('u = derive t score="log1p(spend) * visits / (age + 1)"')
    check(np.allclose(kloupe.get("u.score")[::97], derived().score[::97], 1e-14, 0), "derive")
    score = pl.col("spend").log1p() * pl.col("visits") / (pl.col("age") + 1)
    compare("derive", ours, derived, lambda: polar.with_columns(score=score))

    def selected() -> pd.DataFrame:
        return frame[(frame.income > 30000) & (frame.region != "west")]

    ours = kloupe.median_ms("u = select t if=\"income > 30000 and region != 'west'\"")
    check(np.array_equal(kloupe.get("u.spend"), selected().spend), "select")
    compare(
        "select if=",
        ours,
        selected,
        lambda: polar.filter(pl.col("income") > 30000, pl.col("region") != "west"),
    )

    for keys in ["-income"], ["region", "age"]:
        names, falls = [key.lstrip("-") for key in keys], [key[0] == "-" for key in keys]
        in_pandas = partial(frame.sort_values, names, ascending=[not fall for fall in falls], kind="stable")
        in_polars = partial(polar.sort, names, descending=falls, nulls_last=True, maintain_order=True)
        ours = kloupe.median_ms(f"u = sort t by={','.join(keys)}", runs=3)
        check(np.array_equal(kloupe.get("u.spend"), in_polars()["spend"]), "sort")
        compare(f"sort by={','.join(keys)}", ours, in_pandas, in_polars)

    # This is several times quicker than pandas' own crosstab.
    def crossed() -> pd.DataFrame:
        return frame.groupby(["segment", "region"], observed=True).size().unstack()

    check(np.array_equal(kloupe.run("crosstab t.segment t.region")["count"], crossed()), "crosstab")
    ours = kloupe.median_ms("crosstab t.segment t.region")
    compare("crosstab", ours, crossed, lambda: polar.group_by("segment", "region").len())

    # Each run has a new table, so that it pays for packing the columns into a matrix.
    times = []
    for _ in range(3):
        kloupe.run(f"u = select t columns={','.join(NUMBERS)}")
        profile = kloupe.run("p = profile u by=t.segment")
        times.append(profile["timing"]["total_ms"])
    effects, examples = pandas_profile(frame)
    wanted = [effects[name][group] for group, name in zip(profile["group"], profile["feature"], strict=True)]
    check(np.allclose(profile["effect"], wanted, 0, 1e-9), "profile's effects")
    check(np.array_equal(kloupe.get("p.example"), examples), "profile's examples")
    compare(
        "profile of 5 columns",
        float(np.median(times)),
        partial(pandas_profile, frame),
        partial(polars_profile, polar),
    )


BENCHMARKS = [table_commands]
