"""K-mers against KMC, and an event log against pandas and Polars."""

from __future__ import annotations

import json
import os
import subprocess
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from harness import Kloupe, check, median_ms, versus
from sequence_data import ACTIONS, put_log, write_reads


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def kmers(kloupe: Kloupe) -> None:
    """Both are whole processes. KMC keeps its bins in memory, and counts k-mers that occur once too."""
    reads, counted = kloupe.path("reads.fq"), kloupe.path("kmc")
    script = f"g = load {reads}; kmers g k=31 canonical=yes top=20"
    ours = partial(output_of, kloupe.program, "--device", "cpu", "--format", "json", "-c", script)
    options = ["-k31", "-ci1", "-cs65535", "-r", f"-t{len(os.sched_getaffinity(0))}"]
    kmc = partial(output_of, "kmc", *options, reads, counted, kloupe.folder.name)
    for coverage in 30, 1:
        write_reads(reads, 60_000_000, coverage)
        os.sync()
        versus(
            f"canonical 31-mers of 60M bases at {coverage}x, file to answer",
            median_ms(ours),
            "KMC",
            median_ms(kmc),
        )

        output_of("kmc_tools", "transform", counted, "histogram", kloupe.path("spectrum.tsv"))
        spectrum = np.loadtxt(kloupe.path("spectrum.tsv"), np.int64)
        result = json.loads(ours().splitlines()[-1])
        check(result["distinct"] == spectrum[:, 1].sum(), "distinct k-mers")
        check(result["total"] == spectrum[:, 0] @ spectrum[:, 1], "all k-mers")
        check(result["count"][0] == spectrum[spectrum[:, 1] > 0][-1, 0], "the commonest k-mer")


def event_log(kloupe: Kloupe) -> None:
    columns = put_log(kloupe, 10_000_000, 100_000)
    frame, polar = pd.DataFrame(columns), pl.DataFrame(columns)

    # A sort by time alone is enough for groupby, and is quicker than one by both columns.
    def in_pandas() -> pd.Series:
        log = frame.sort_values("time", kind="stable")
        return log.groupby([log.action, log.groupby("user", sort=False).action.shift(-1)]).size()

    def in_polars() -> pl.DataFrame:
        log = polar.sort("time", maintain_order=True).with_columns(to=pl.col("action").shift(-1).over("user"))
        return log.drop_nulls().group_by("action", "to").len().sort("action", "to")

    command = "transitions action by=user time=time"
    counts = np.reshape(kloupe.run(command)["count"], ACTIONS * ACTIONS)
    check(np.array_equal(counts, in_pandas()) and np.array_equal(counts, in_polars()["len"]), "transitions")
    ours = kloupe.median_ms(command, 3)
    work = "transitions by= time=, 10M events of 100k users"
    versus(work, ours, "pandas", median_ms(in_pandas))
    versus(work, ours, "Polars", median_ms(in_polars))
