"""Neighbours and HDBSCAN on a GPU, against FlashLib, whose answers are approximate."""

from __future__ import annotations

from functools import partial

from groups import check_neighbors, verdict_cost
from harness import Kloupe, alone, check, versus
from on_card import on_card, torch_ms
from preparing import embeddings
from workloads import blobs


def neighbors(kloupe: Kloupe) -> None:
    from flashlib import flash_knn

    for rows, columns in (200_000, 384), (1_000_000, 64):
        points = embeddings(rows, columns)
        kloupe.put("x", points)
        ours = kloupe.median_ms("n = neighbors x top=15", 3)
        check_neighbors(kloupe, points)
        x = on_card(points)
        theirs = torch_ms(partial(flash_knn, x, x, 16), 1)
        versus(f"neighbors top=15, {rows:,} x {columns} embeddings", ours, "FlashLib", theirs)


def hdbscan(kloupe: Kloupe) -> None:
    from flashlib import flash_hdbscan

    # In 16 columns, two of the twelve blobs touch, and make one cluster.
    for rows, columns, k in (200_000, 32, 12), (1_000_000, 16, 11):
        points = blobs(rows, columns)
        kloupe.put("x", points)
        ours = kloupe.median_ms("h = hdbscan x", 3)
        check(kloupe.run("show h")["k"] == k, "hdbscan")
        theirs = torch_ms(partial(flash_hdbscan, on_card(points)), 1)
        versus(f"hdbscan {rows:,} x {columns}", ours, "FlashLib", theirs)
    alone("cluster, of the same", kloupe.median_ms("cluster x", 1))


BENCHMARKS = [neighbors, hdbscan, verdict_cost]
