"""The one session of libkloupe, which threads take turns in, and the handles to its values."""

from __future__ import annotations

import atexit
import itertools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from ctypes import byref, c_void_p

from ._errors import BY_STATUS, Error
from ._library import c, decoded

pointer = c.kl_session_open()
if not pointer:
    raise MemoryError("kloupe has no memory for its session")


class _Turn:
    """A lock on the session. Values that are collected while it is held are freed when it is let go."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.depth = 0
        self.unwanted: deque[int] = deque()

    def __enter__(self) -> None:
        self.lock.acquire()
        self.depth += 1

    def __exit__(self, *exception: object) -> None:
        try:
            while self.depth == 1 and self.unwanted:
                c.kl_value_free(self.unwanted.popleft())
        finally:
            self.depth -= 1
            self.lock.release()

    def discard(self, value: int) -> None:
        """Never waits, since the collector may call it on any thread."""
        self.unwanted.append(value)
        if self.lock.acquire(blocking=False):
            self.depth += 1
            self.__exit__()


turn = _Turn()

# A fork waits for any command to end, so that the child's session is whole.
os.register_at_fork(before=turn.__enter__, after_in_parent=turn.__exit__, after_in_child=turn.__exit__)


@atexit.register
def _end_commands() -> None:
    """Cancels a daemon thread's command, and keeps the lock, since its callbacks are about to be freed."""
    while not turn.lock.acquire(timeout=0.01):
        c.kl_session_cancel(pointer)


class Handle:
    """Owns a kl_value, and stands for it in a call. `gpu` is where DLPack gives it, or -1 for the host."""

    __slots__ = ("_as_parameter_", "gpu")

    def __init__(self, value: int) -> None:
        self._as_parameter_ = value
        self.gpu = -1

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():
            turn.discard(self._as_parameter_)


def check(status: int) -> None:
    if status:
        raise BY_STATUS.get(status, Error)(decoded(c.kl_session_error(pointer)))


def made_by(function: Callable[..., int], *arguments: object) -> Handle:
    """Calls a function whose last parameter is `out`."""
    out = c_void_p()
    with turn:
        check(function(*arguments, byref(out)))
        assert out.value
        return Handle(out.value)


def listed(entry: Callable[..., bytes | None], owner: object) -> list[str]:
    """Returns the texts that a function gives from index 0 until NULL."""
    texts: list[str] = []
    with turn:
        for index in itertools.count():
            text = entry(owner, index)
            if text is None:
                break
            texts.append(decoded(text))
    return texts
