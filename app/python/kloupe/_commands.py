"""The commands' functions by name, and nothing else. _commands.pyi has their types."""

from . import _functions

globals().update(_functions.FUNCTIONS)
