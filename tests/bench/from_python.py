"""What the Python package adds to a command."""

from __future__ import annotations

import time
from functools import partial
from typing import Any

import kloupe as package
import numpy as np
from harness import Kloupe, ms, row


def added(work: str, call: partial[Any], runs: int) -> None:
    """Prints a call's wall time beside the command's own, from the timings of the same calls."""
    call()
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        result = call()
        times.append(((time.perf_counter() - start) * 1e3, result.timing.total_ms))
        del result
    whole, own = np.median(times, axis=0)
    extra = np.median(np.subtract(*np.transpose(times)))
    row(f"from Python: {work}", ms(whole), f"the command alone {ms(own)}", f"adds {ms(extra)}")


def python_calls(kloupe: Kloupe) -> None:
    x = np.random.default_rng(0).normal(size=(1000, 8)) + 9 * (np.arange(1000) % 4)[:, None]
    options = {"device": kloupe.device}
    added("count of 1,000 integers", partial(package.count, np.arange(1000) % 7, **options), 2000)
    added("kmeans of 1,000 x 8", partial(package.kmeans, x, k=4, refine=False, **options), 500)
    added("hdbscan of 1,000 x 8", partial(package.hdbscan, x, **options), 100)
    if kloupe.device == "cpu":
        return
    import torch

    kloupe.run("x = generate blobs n=1e6 d=32 k=12")
    tensor = torch.from_numpy(kloupe.get("x")).cuda()
    added("sweep of a 1M x 32 tensor", partial(package.sweep, tensor, k=range(2, 33), **options), 5)
    row("the same at the prompt", ms(kloupe.median_ms("sweep x k=2..32")))
