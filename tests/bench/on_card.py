"""Moving arrays to the GPU, and timing torch there."""

from __future__ import annotations

from collections.abc import Callable

import torch
from harness import Array, median_ms


def torch_ms(work: Callable[[], object], runs: int = 5) -> float:
    def finished() -> None:
        work()
        torch.cuda.synchronize()

    finished()
    return median_ms(finished, runs)


def on_card(array: Array) -> torch.Tensor:
    return torch.from_numpy(array).cuda()
