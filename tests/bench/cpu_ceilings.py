"""The CPU's peak rates on all its cores, measured by NumPy calls that do one thing."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from harness import Ceiling, median_ms


@cache
def ms_a_byte() -> float:
    cores = len(os.sched_getaffinity(0))
    parts = np.array_split(np.ones(2**28, dtype=np.int32), cores)
    with ThreadPoolExecutor(cores) as pool:
        return median_ms(lambda: list(pool.map(np.max, parts)), 7) / 2**30


def reading(size: int) -> Ceiling:
    return Ceiling(size * ms_a_byte(), "reading")


@cache
def ms_a_product() -> float:
    a, b = np.ones((2, 2048, 2048), dtype=np.float32)
    return median_ms(lambda: a @ b, 7) / 2048**3


def multiplying(products: int) -> Ceiling:
    """The time for so many multiply-adds, at the rate of NumPy's float32 matrix product."""
    return Ceiling(products * ms_a_product(), "multiplying")
