"""While a command runs: its progress on the standard error, and Ctrl-C."""

from __future__ import annotations

import sys
import threading
import time
from ctypes import byref
from typing import ClassVar

from ._library import Callbacks, Progress, Warn, c, decoded
from ._session import pointer

_QUIET_SECONDS, _INTERVAL_MS, _BAR_WIDTH = 0.5, 50, 30


class Watch:
    """Python runs a signal's handler only between its own instructions, and so within the progress callback.
    What is raised there cannot escape, and goes to sys.unraisablehook. That cancels the command, and the
    exception, such as Ctrl-C's, is raised again once it has ended."""

    current: ClassVar[Watch]

    def __init__(self, command: str) -> None:
        self.command = command
        self.start = time.monotonic()
        self.line = ""
        self.thread = threading.get_ident()
        self.raised: BaseException | None = None

    def __enter__(self) -> None:
        Watch.current = self
        self.usual_hook, sys.unraisablehook = sys.unraisablehook, self.interrupt

    def __exit__(self, *exception: object) -> None:
        sys.unraisablehook = self.usual_hook
        if self.line:
            self.show("")
        if self.raised:
            raise self.raised from None

    def interrupt(self, unraisable: sys.UnraisableHookArgs) -> None:
        if threading.get_ident() == self.thread and "ctypes callback" in (unraisable.err_msg or ""):
            self.raised = unraisable.exc_value
            c.kl_session_cancel(pointer)
        else:
            self.usual_hook(unraisable)

    def show(self, line: str) -> None:
        if sys.stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules):
            print(f"\r{line:{len(self.line)}}", end="" if line else "\r", file=sys.stderr, flush=True)
            self.line = line

    def progress(self, done: float) -> None:
        if time.monotonic() - self.start > _QUIET_SECONDS:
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
