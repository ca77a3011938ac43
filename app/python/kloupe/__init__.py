"""Counts, clusters and compares data, on a GPU or without one.

Every command of kloupe is a function here, as in kloupe.sweep(x, k=range(2, 11)).best_k.
See kloupe-python(7)."""

from . import _library
from ._commands import *  # noqa: F403
from ._errors import DeviceError as DeviceError
from ._errors import Error as Error
from ._errors import FileError as FileError
from ._errors import InputError as InputError
from ._errors import Note as Note
from ._errors import OutOfMemoryError as OutOfMemoryError
from ._inputs import as_value as as_value
from ._running import run as run
from ._running import workspace as workspace
from ._values import Array as Array
from ._values import Result as Result
from ._values import Table as Table
from ._values import Value as Value

__version__: str = _library.c.kl_version().decode()
