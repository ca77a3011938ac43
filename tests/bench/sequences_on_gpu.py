"""K-mers and an event log on a GPU. Both start with their data on the card."""

from __future__ import annotations

from functools import partial

import numpy as np
import torch
from harness import Kloupe, alone, check, versus
from on_card import on_card, torch_ms
from sequence_data import ACTIONS, put_log, write_reads


def kmers(kloupe: Kloupe) -> None:
    write_reads(kloupe.path("reads.fq"), 500_000_000, 30)
    kloupe.run(f"g = load {kloupe.path('reads.fq')}")
    command = "kmers g k=31 canonical=yes top=20"
    got, wanted = kloupe.run(command), kloupe.run(f"{command} device=cpu")
    check(all(got[field] == wanted[field] for field in ("value", "count", "distinct", "total")), "k-mers")
    alone("canonical 31-mers of 500M bases at 30x, top 20", kloupe.times(command))


def torch_transitions(user: torch.Tensor, time: torch.Tensor, action: torch.Tensor) -> torch.Tensor:
    by_time = time.argsort(stable=True)
    users, by_user = user[by_time].sort(stable=True)
    states = action[by_time[by_user]]
    return (states[:-1] * ACTIONS + states[1:])[users[:-1] == users[1:]].bincount()


def event_log(kloupe: Kloupe) -> None:
    peer = partial(torch_transitions, *map(on_card, put_log(kloupe, 100_000_000, 1_000_000).values()))
    command = "transitions action by=user time=time"
    check(np.array_equal(np.ravel(kloupe.run(command)["count"]), peer().cpu().numpy()), "transitions")
    versus("transitions by= time=, 100M events of 1M users", kloupe.times(command), "torch", torch_ms(peer))
