"""The command table, and what each of its entries means in Python."""

from __future__ import annotations

import itertools
import keyword
import os
import textwrap
from collections.abc import Iterable, Iterator
from ctypes import byref
from dataclasses import dataclass
from functools import cached_property
from inspect import Parameter, Signature

import numpy as np

from ._inputs import of_texts
from ._library import CommandInfo, OptionInfo, c, decoded
from ._running import Word, word_of

_SEPARATORS = {"range": "..", "interval": "..", "shape": "x"}


def _is_many(given: object) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str) and getattr(given, "ndim", 1) > 0


def spelled(given: object, separator: str = ",") -> str:
    if isinstance(given, range) and given and given.step > 0 and separator != "x":
        return f"{given[0]}..{given[-1]}" + (f":{given.step}" if given.step > 1 else "")
    if isinstance(given, Iterable) and _is_many(given):
        return separator.join(map(spelled, given))
    if isinstance(given, bool):
        return "yes" if given else "no"
    if isinstance(given, np.floating):  # all the digits of a float32's value
        return repr(float(given))
    return os.fsdecode(given) if isinstance(given, os.PathLike) else str(given)


@dataclass(frozen=True)
class Option:
    name: str
    type: str
    help: str
    default_text: str | None
    choices: tuple[str, ...]

    @property
    def keyword(self) -> str:
        return self.name + "_" * keyword.iskeyword(self.name)

    @property
    def default(self) -> object:
        if self.default_text is None or self.type not in ("integer", "number", "flag"):
            return self.default_text
        if self.type == "flag":
            return self.default_text == "yes"
        return int(float(self.default_text)) if self.type == "integer" else float(self.default_text)

    def words(self, given: object) -> list[Word]:
        if self.type == "value":
            return [(self.name, word_of(given))]
        if self.type == "flag" and not isinstance(given, str):
            return [(self.name, "yes" if given else "no")]
        if type(given) in (str, int, float):  # the usual values are spared the slower tests
            return [(self.name, str(given))]
        if isinstance(given, Iterable) and _is_many(given):
            if self.type == "condition":
                return [(self.name, str(each)) for each in given]
            if self.type in ("columns", "states"):  # as texts, so that a name may hold a comma
                return [(self.name, of_texts(map(str, given)))]
            if self.type not in ("list", *_SEPARATORS) and self.name != "na":
                raise TypeError(
                    f"{self.keyword}= takes one {self.type}, and no {type(given).__name__} of them"
                )
        return [(self.name, spelled(given, _SEPARATORS.get(self.type, ",")))]


@dataclass(frozen=True)
class Command:
    name: str
    placeholders: str
    summary: str
    details: str
    example: str
    options: tuple[Option, ...]

    @property
    def function_name(self) -> str:
        return self.name.replace(" ", "_")

    @property
    def takes_pairs(self) -> bool:
        """Whether any other keyword names a column, or an option to vary."""
        return "=" in self.placeholders or "VALUE..." in self.placeholders

    @property
    def takes_operands(self) -> bool:
        """Whether other keywords name values for its expression."""
        return "EXPRESSION" in self.placeholders or any(each.type == "expression" for each in self.options)

    def _arguments(self) -> Iterator[Parameter]:
        taken = {option.keyword for option in self.options}
        for placeholder in self.placeholders.split():
            name = placeholder.strip("[].").lower()
            name = f"other_{name}" if name in taken else name
            taken.add(name)
            if "=" in name:
                continue
            if "..." in placeholder:
                yield Parameter(name, Parameter.VAR_POSITIONAL)
            else:
                yield Parameter(
                    name, Parameter.POSITIONAL_ONLY, default=None if "[" in placeholder else Parameter.empty
                )

    @cached_property
    def signature(self) -> Signature:
        options = (
            Parameter(each.keyword, Parameter.KEYWORD_ONLY, default=each.default) for each in self.options
        )
        pairs = [Parameter("named", Parameter.VAR_KEYWORD)] * (self.takes_pairs or self.takes_operands)
        return Signature([*self._arguments(), *options, *pairs])

    @property
    def docstring(self) -> str:
        paragraphs = [f"{self.summary}.", textwrap.fill(self.details, 100)]
        lines = []
        for option in self.options:
            lines += [
                f"{option.keyword} : {', '.join(option.choices) if option.type == 'choice' else option.type}"
            ]
            lines += textwrap.wrap(option.help, 100, initial_indent="    ", subsequent_indent="    ")
        if lines:
            paragraphs.append("\n".join(["Parameters", "----------", *lines]))
        return "\n\n".join([*filter(None, paragraphs), f"At the prompt: {self.example}"])


def _options_of(command: bytes) -> Iterator[Option]:
    info = OptionInfo()
    for index in itertools.count():
        if not c.kl_list_option(command, index, byref(info)):
            return
        choices = itertools.takewhile(bool, info.choices) if info.choices else ()
        default = info.default and decoded(info.default)
        yield Option(
            decoded(info.name), decoded(info.type), decoded(info.help), default, tuple(map(decoded, choices))
        )


def commands() -> Iterator[Command]:
    info = CommandInfo()
    for index in itertools.count():
        if not c.kl_list_command(index, byref(info)):
            return
        name, placeholders, summary, details, example = (
            decoded(text or b"")
            for text in (info.name, info.arguments, info.summary, info.details, info.example)
        )
        yield Command(name, placeholders, summary, details, example, tuple(_options_of(info.name)))
