"""Runs a statement through kl_run, and keeps the values that have names."""

from __future__ import annotations

import math
import os
import tempfile
from collections.abc import Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from itertools import starmap
from pathlib import Path

import numpy as np

from ._errors import InputError
from ._inputs import handle_of, warn
from ._library import Argument, Option, c, encoded
from ._session import Handle, check, listed, made_by, pointer, turn
from ._values import Value, value_of
from ._watching import Watch

# A name, or None; and a word of text, or a value.
Word = tuple[str | None, str | Handle]


def word_of(given: object) -> str | Handle:
    """A string, a path or a finite number is spelled, and anything else is data."""
    if isinstance(given, np.ndarray):  # the usual argument is spared the slower tests
        return handle_of(given)
    if isinstance(given, os.PathLike):
        return os.fsdecode(given)
    is_spelled = isinstance(given, str | int) or (isinstance(given, float) and math.isfinite(given))
    return str(given) if is_spelled else handle_of(given)


def _argument(name: str | None, given: str | Handle) -> Argument:
    key = None if name is None else encoded(name)
    if isinstance(given, str):
        return Argument(name=key, text=encoded(given))
    return Argument(name=key, value=given._as_parameter_)


def _option(name: str | None, given: str | Handle) -> Option:
    if isinstance(given, str):
        return Option(name=encoded(name or ""), text=encoded(given))
    return Option(name=encoded(name or ""), array=given._as_parameter_)


def execute(statement: str, arguments: Sequence[Word], options: Sequence[Word]) -> Value:
    """Runs a statement, and leaves its notes in its value."""
    c_arguments = (Argument * (len(arguments) + 1))(*starmap(_argument, arguments))
    c_options = (Option * (len(options) + 1))(*starmap(_option, options))
    with turn, Watch(statement[:24]):
        handle = made_by(c.kl_run, pointer, encoded(statement), c_arguments, c_options)
        for _, given in arguments:
            if isinstance(given, Handle) and given.gpu > handle.gpu:
                handle.gpu = given.gpu
        value = value_of(handle)
        value.notes = tuple(listed(c.kl_session_note, pointer))
        value._is_timed = True
    return value


def run(statement: str, /, *arguments: object) -> Value:
    """Runs one command as it would be typed, with any more arguments after it: run("sweep k=2..8", x)."""
    value = execute(statement, [(None, word_of(each)) for each in arguments], ())
    warn(value.notes)
    return value


class Workspace(MutableMapping[str, Value]):
    """The values that have names: scripts refer to them, and save("all", ...) keeps them."""

    def __getitem__(self, name: str) -> Value:
        try:
            return value_of(made_by(c.kl_session_get, pointer, encoded(name)))
        except InputError as error:
            raise KeyError(str(error)) from None

    def __setitem__(self, name: str, data: object) -> None:
        handle = handle_of(data)
        with turn:
            check(c.kl_session_set(pointer, encoded(name), handle))

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        run("drop", name)

    def __iter__(self) -> Iterator[str]:
        return iter(run("list").names)

    def __len__(self) -> int:
        return len(run("list").names)


workspace = Workspace()


@contextmanager
def _workspace_file() -> Iterator[Path]:
    """Sets the named values aside, so that a workspace's file holds or brings back no others."""
    with turn, tempfile.TemporaryDirectory() as folder:
        named = dict(workspace)
        run("drop all")
        try:
            yield Path(folder, "value.h5")
        finally:
            run("drop all")
            workspace.update(named)


def dumped(value: Value) -> bytes:
    with _workspace_file() as path:
        workspace["value"] = value
        run("save all", path)
        return path.read_bytes()


def restored(saved: bytes) -> Value:
    with _workspace_file() as path:
        path.write_bytes(saved)
        run("restore", path)
        return workspace["value"]


# A plot for each call, kept in case of a report, would take longer than a small command does.
execute("set journal=no", (), ())
