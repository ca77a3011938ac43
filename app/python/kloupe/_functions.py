"""A function for each entry of the command table."""

from __future__ import annotations

import re
from collections.abc import Callable

from ._inputs import handle_of, warn
from ._running import Word, execute, word_of
from ._table import Command, commands, spelled
from ._values import Value


def _words(command: Command, arguments: tuple[object, ...], named: dict[str, object]) -> list[Word]:
    words: list[Word] = [(None, word_of(each)) for each in arguments if each is not None]
    if not named:
        return words
    if "COMMAND" in command.placeholders:  # the options to vary come before the command that is run
        listed = {name: list(each) if isinstance(each, range) else each for name, each in named.items()}
        return [*((name.rstrip("_"), spelled(each)) for name, each in listed.items()), *words]
    is_expression = "NAME=EXPRESSION" in command.placeholders
    return words + [
        (name, word_of(each) if is_expression else handle_of(each)) for name, each in named.items()
    ]


def _takes(command: Command, name: str, given: list[object]) -> bool:
    """Whether a keyword that is no option has a use. A value for an expression must be named in it."""
    if command.takes_pairs:
        return True
    expressions = (each for each in given if isinstance(each, str) and command.takes_operands)
    return any(re.search(rf"\b{re.escape(name)}\b", each) for each in expressions)


def _function(command: Command) -> Callable[..., Value]:
    options = {option.keyword: option for option in command.options}

    def function(*arguments: object, **keywords: object) -> Value:
        named: dict[str, object] = {}
        words: list[Word] = []
        for name, each in keywords.items():
            if name in options:
                words += [] if each is None else options[name].words(each)
            elif _takes(command, name, [*arguments, keywords.get("if_")]):
                named[name] = each
            else:
                known = ", ".join(options)
                raise TypeError(f"{command.function_name}() has no option {name!r}. It has: {known}")
        value = execute(command.name, _words(command, arguments, named), words)
        warn(value.notes)
        return value

    function.__name__ = function.__qualname__ = command.function_name
    function.__module__, function.__doc__ = "kloupe", command.docstring
    function.__dict__["__signature__"] = command.signature
    return function


FUNCTIONS = {command.function_name: _function(command) for command in commands()}
