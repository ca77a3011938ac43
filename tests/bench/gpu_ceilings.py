"""The GPU's peak rates, measured by kernels that do one thing."""

from __future__ import annotations

import ctypes
import os
import statistics
from functools import cache

import torch
from harness import Ceiling, check
from on_card import torch_ms


@cache
def peers() -> ctypes.CDLL:
    """The library built from peers.cu."""
    return ctypes.CDLL(os.environ["KLOUPE_BENCH_PEERS"])


def peer_ms(name: str, *arguments: torch.Tensor | int, runs: int = 15) -> float:
    function = getattr(peers(), name)
    function.restype = ctypes.c_float
    words = [ctypes.c_int64(a if isinstance(a, int) else a.data_ptr()) for a in arguments]
    times = [float(function(*words)) for _ in range(runs + 1)][1:]
    check(min(times) > 0, name)
    return statistics.median(times)


def reading(data: torch.Tensor, times: int = 1) -> Ceiling:
    """The time to read `data` so many times, by the fastest launch shape of a kernel that only reads."""
    sink = torch.zeros(1, dtype=torch.int32, device="cuda")
    shapes = (2, 1024), (4, 512), (8, 256), (32, 256)
    return Ceiling(times * min(peer_ms("read_ms", data, data.nbytes, sink, *s) for s in shapes), "reading")


@cache
def ms_a_product() -> float:
    side = torch.randn(8192, 8192, dtype=torch.float16, device="cuda")
    return torch_ms(lambda: side @ side.T) / 8192**3


def multiplying(products: int) -> Ceiling:
    """The time for so many multiply-adds, at the rate of torch's float16 matrix product."""
    return Ceiling(products * ms_a_product(), "multiplying")


def comparing(count: int) -> Ceiling:
    return Ceiling(count * peer_ms("operations_ms", torch.ones(4, device="cuda"), 0) / 2**30, "comparing")


def square_roots(count: int) -> Ceiling:
    return Ceiling(count * peer_ms("operations_ms", torch.ones(4, device="cuda"), 1) / 2**30, "square roots")
