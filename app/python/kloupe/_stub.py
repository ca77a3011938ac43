"""Prints _commands.pyi from the command table: python -m kloupe._stub"""

from __future__ import annotations

from collections.abc import Iterator
from inspect import Parameter

from ._table import Command, Option, commands

_HEADER = """\
# Made from the command table by: python -m kloupe._stub
# ruff: noqa: E501
# fmt: off
from collections.abc import Iterable
from os import PathLike
from typing import Any, Literal, SupportsFloat, SupportsIndex

from ._values import Array, Result, Table
"""
_TYPES = {
    "integer": "SupportsIndex | float",
    "number": "SupportsFloat",
    "size": "int | str",
    "flag": "bool",
    "range": "range | tuple[int, int] | str",
    "interval": "tuple[float, float] | str",
    "list": "SupportsIndex | Iterable[SupportsIndex] | str",
    "shape": "SupportsIndex | Iterable[SupportsIndex] | str",
    "text": "str | int",
    "columns": "str | int | Iterable[str | int]",
    "states": "str | int | Iterable[str | int]",
    "condition": "str | Iterable[str]",
    "file": "str | PathLike[str]",
    "value": "object",
}
# The table does not say what a command gives. Any that is not named here gives a Result.
_GIVES = {
    "Array": "generate add subtract multiply divide transpose pca calc terms",
    "Table": "table derive encode documents",
    "Any": "load show select scale sort",
}


def _type_of(option: Option) -> str:
    if option.type == "choice":
        return f"Literal[{', '.join(each if each.isdigit() else repr(each) for each in option.choices)}]"
    return "str | Iterable[object]" if option.name == "na" else _TYPES.get(option.type, "str")


def _parameters(command: Command) -> Iterator[str]:
    types = {option.keyword: _type_of(option) for option in command.options}
    before = None
    for each in command.signature.parameters.values():
        if before == Parameter.POSITIONAL_ONLY and each.kind != before:
            yield "/"
        if each.kind == Parameter.KEYWORD_ONLY and before not in (each.kind, Parameter.VAR_POSITIONAL):
            yield "*"
        kind = f"{types[each.name]} | None" if each.kind == Parameter.KEYWORD_ONLY else "object"
        name = str(each).partition("=")[0]
        yield f"{name}: {kind}" + ("" if each.default is Parameter.empty else " = ...")
        before = each.kind
    if before == Parameter.POSITIONAL_ONLY:
        yield "/"


def stub() -> str:
    gives = {name: kind for kind, names in _GIVES.items() for name in names.split()}
    lines = [_HEADER]
    for command in commands():
        parameters, kind = ", ".join(_parameters(command)), gives.get(command.name.split()[0], "Result")
        lines += [f"def {command.function_name}({parameters}) -> {kind}:", f'    """{command.summary}."""']
    return "\n".join(lines)


if __name__ == "__main__":
    print(stub())
