"""While a command runs: its progress on the standard error, and Ctrl-C."""

from __future__ import annotations

import signal
import sys
import threading
import time
from ctypes import byref
from typing import ClassVar

from ._library import Callbacks, Progress, Warn, c, decoded
from ._session import pointer

_QUIET_SECONDS, _INTERVAL_MS, _BAR_WIDTH = 0.5, 50, 30


class Watch:
    """Python runs a signal's handler only between its own instructions, and so within the progress callback,
    from which no exception can escape. So Ctrl-C cancels the command, and is raised once that has ended."""

    current: ClassVar[Watch]

    def __init__(self, command: str) -> None:
        self.command = command
        self.start = time.monotonic()
        self.line = ""
        self.is_interrupted = False
        self.takes_signals = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )

    def __enter__(self) -> None:
        Watch.current = self
        if self.takes_signals:
            signal.signal(signal.SIGINT, self.interrupt)

    def __exit__(self, *exception: object) -> None:
        if self.takes_signals:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if self.line:
            self.show("")
        if self.is_interrupted:
            raise KeyboardInterrupt from None

    def interrupt(self, *_: object) -> None:
        self.is_interrupted = True

    def show(self, line: str) -> None:
        if sys.stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules):
            print(f"\r{line:{len(self.line)}}", end="" if line else "\r", file=sys.stderr, flush=True)
            self.line = line

    def progress(self, done: float) -> None:
        if self.is_interrupted:
            c.kl_session_cancel(pointer)
        elif time.monotonic() - self.start > _QUIET_SECONDS:
            self.show(f"{self.command} [{'#' * round(done * _BAR_WIDTH):{_BAR_WIDTH}}] {done:4.0%}")

    def forecast(self, text: bytes) -> None:
        self.show("")
        print(f"kloupe: {decoded(text)}", file=sys.stderr)


_callbacks = Callbacks(
    progress=Progress(lambda _, done: Watch.current.progress(done)),
    warning=Warn(lambda _, text: Watch.current.forecast(text)),
    progress_interval_ms=_INTERVAL_MS,
)
c.kl_session_watch(pointer, byref(_callbacks))
