"""The values that commands give: arrays, tables and results."""

from __future__ import annotations

import html
from collections.abc import Iterator
from ctypes import byref, c_int64
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray

from . import _dlpack
from ._library import CUDA_MEMORY, DTYPES, HOST_MEMORY, MAX_DIMENSIONS, TEXT, LentArray, Storage, c, decoded
from ._session import Handle, check, listed, made_by, turn

if TYPE_CHECKING:
    import pandas as pd
    import scipy.sparse

_STYLE = """<style>
.kloupe .table { overflow-x: auto; }
.kloupe .text, .kloupe .gap { text-align: left; }
.kloupe dl { display: flex; flex-wrap: wrap; gap: .4em 1.8em; margin: .6em 0; }
.kloupe dt, .kloupe dd { float: none; width: auto; margin: 0; padding: 0; }
.kloupe dt, .kloupe .timing { font-size: 85%; font-weight: normal; opacity: .7; }
.kloupe dd { font-weight: bold; }
.kloupe svg { max-width: 100%; height: auto; }
.kloupe svg text { white-space: pre; }
</style>"""
_PHASES = ("init", "read", "upload", "kernel", "download", "host")


class Value:
    """A value of the engine, which never changes.

    value.field gives a field or a column as a number, a string or a read-only NumPy array. value["field"]
    gives it as a Value, which keeps its names and its place on the GPU."""

    notes: tuple[str, ...] = ()
    _is_timed = False
    _fields: tuple[str, ...] | None = None

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    @property
    def _kind(self) -> str:
        """array, vectors, sequences, table, documents, result or list."""
        return decoded(c.kl_value_kind(self._handle))

    @property
    def fields(self) -> tuple[str, ...]:
        # Before Python 3.12, cached_property has a lock, which would deadlock with the session's or a fork.
        if self._fields is None:
            self._fields = tuple(listed(c.kl_value_field_name, self._handle))
        return self._fields

    @property
    def timing(self) -> Any:
        """A Result that says where the time of the command that gave this value went, or None."""
        return Result(made_by(c.kl_value_timing, self._handle)) if self._is_timed else None

    @property
    def row_names(self) -> list[str] | None:
        return listed(c.kl_value_row_name, self._handle) or None

    def _field(self, index: int) -> Value:
        handle = made_by(c.kl_value_field_at, self._handle, index)
        handle.gpu = self._handle.gpu
        return value_of(handle)

    def _plain(self) -> Any:
        return (
            [self._field(index)._plain() for index in range(len(self.fields))]
            if self._kind == "list"
            else self
        )

    def __getitem__(self, name: str) -> Any:
        if name not in self.fields:
            raise KeyError(f"this {self._kind} has no {name!r}. It has: {', '.join(self.fields)}")
        return self._field(self.fields.index(name))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self.fields:
            raise AttributeError(f"this {type(self).__name__} has no field {name!r}", name=name, obj=self)
        return self[name]._plain()

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *filter(str.isidentifier, self.fields)]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.fields)

    def __reduce__(self) -> tuple[object, tuple[bytes]]:
        """A pickle holds a saved workspace, so a fit keeps the steps that prepared its rows."""
        from ._running import dumped, restored

        return restored, (dumped(self),)

    def _rendered(self, form: str) -> str:
        return str(getattr(Result(made_by(c.kl_value_render, self._handle)), form, ""))

    def __repr__(self) -> str:
        return repr(self._plain()) if self._kind == "list" else self._rendered("text").rstrip("\n")

    def _repr_html_(self) -> str:
        timing, spent = self.timing, ""
        if timing:
            phases = ((phase, getattr(timing, f"{phase}_ms")) for phase in _PHASES)
            parts = ", ".join(f"{phase} {ms:,.2f}" for phase, ms in phases if ms > 0)
            spent = (
                f"<p class='timing'>{timing.total_ms:,.2f} ms on {html.escape(timing.device)}: {parts}</p>"
            )
        return f"<div class='kloupe'>{_STYLE}{self._rendered('html')}{spent}</div>"


class Array(Value, NDArrayOperatorsMixin):
    """Numbers or text, which NumPy, torch and CuPy read without a copy. They must not write them."""

    def __init__(self, handle: Handle, storage: Storage) -> None:
        super().__init__(handle)
        self._storage = storage

    @property
    def shape(self) -> tuple[int, ...]:
        sides = (c_int64 * MAX_DIMENSIONS)()
        return tuple(sides[: c.kl_value_dimensions(self._handle, sides)])

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """Text is object: strings, and None where one is missing."""
        if self._storage.type == TEXT:
            return np.dtype(object)
        return np.dtype(bool) if self._storage.is_flag else DTYPES[self._storage.type]

    @property
    def column_names(self) -> list[str] | None:
        return listed(c.kl_value_column_name, self._handle) or None

    @property
    def is_sparse(self) -> bool:
        return bool(self._storage.is_sparse)

    def _lent(self, place: int) -> _dlpack.Memory:
        lent = LentArray()
        with turn:
            check(c.kl_value_lend(self._handle, place, byref(lent)))
            owner = Handle(lent.owner)
        return _dlpack.Memory(lent.data or 0, DTYPES[lent.type], tuple(lent.shape[: lent.ndim]), owner)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        elements = self._lent(HOST_MEMORY).as_array()
        if self._storage.type == TEXT:
            codes, places = np.unique(elements, return_inverse=True)
            symbols = (c.kl_value_symbol(self._handle, code) for code in codes.tolist())
            texts = np.array([None if text is None else decoded(text) for text in symbols], object)
            elements = texts[places.ravel()].reshape(elements.shape)
        elements = elements.astype(self.dtype if dtype is None else dtype, copy=bool(copy))
        elements.flags.writeable = bool(copy) or elements.flags.owndata
        return elements

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object, **options: Any) -> Any:
        if any(isinstance(out, Array) for out in options.get("out", ())):
            raise TypeError("a kloupe array never changes. Write x = x + 1, not x += 1")
        return getattr(ufunc, method)(
            *(np.asarray(x) if isinstance(x, Array) else x for x in inputs), **options
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_dlpack.CUDA, self._handle.gpu) if self._handle.gpu >= 0 else (_dlpack.CPU, 0)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Every command has ended before it returns, so no stream need wait."""
        device = dl_device or self.__dlpack_device__()
        if self._storage.type == TEXT:
            raise BufferError("DLPack has no text. Use numpy.asarray")
        if device[0] == _dlpack.CPU:
            elements = self._lent(HOST_MEMORY).as_array()
            return (elements.copy() if copy else elements).__dlpack__()
        lent, storage = self._lent(CUDA_MEMORY), Storage()
        c.kl_value_storage(lent.owner, byref(storage))
        if copy or tuple(device) != (_dlpack.CUDA, storage.gpu):
            raise BufferError(f"kloupe lends this array on GPU {storage.gpu}, and makes no copy of it")
        return _dlpack.capsule_of(lent, device)

    def _plain(self) -> Any:
        if self.is_sparse:
            return self.to_scipy()
        return np.asarray(self) if self.shape else np.asarray(self).item()

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(key) if isinstance(key, str) else self._plain()[key]

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(np.asarray(self))

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __float__(self) -> float:
        return float(np.asarray(self).item())

    def __int__(self) -> int:
        return int(np.asarray(self).item())

    def to_scipy(self) -> scipy.sparse.csr_array:
        import scipy.sparse

        if not self.is_sparse:
            return scipy.sparse.csr_array(np.asarray(self))
        parts = Result(made_by(c.kl_value_entries, self._handle))
        return scipy.sparse.csr_array((parts.entries, parts.indices, parts.starts), self.shape, copy=True)

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(np.array(self), index=self.row_names, columns=self.column_names)


class Table(Value):
    """Named columns, or documents with their columns."""

    def __len__(self) -> int:
        return len(self._column(0)) if self.fields else 0

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.fields)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(np.column_stack([*self._columns().values()]), dtype)

    def _column(self, index: int) -> Array:
        column = self._field(index)
        assert isinstance(column, Array)
        return column

    def _columns(self) -> dict[str, NDArray[Any]]:
        return {name: np.asarray(self._column(index)) for index, name in enumerate(self.fields)}

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        columns = {
            name: pa.array(column, pa.string() if column.dtype == object else None, from_pandas=True)
            for name, column in self._columns().items()
        }
        return pa.table(columns).__arrow_c_stream__(requested_schema)

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self._columns(), index=self.row_names)


class Result(Value):
    """A command's answer, in named fields."""

    def to_pandas(self) -> pd.DataFrame:
        """Returns the main table."""
        from ._running import run

        table = run("select", self)
        assert isinstance(table, Table)
        return table.to_pandas()

    def _rendered(self, form: str) -> str:
        """The result of help or plot is already text, or a picture."""
        if self.fields not in (("text",), ("text", "svg")):
            return super()._rendered(form)
        if form == "text":
            return str(self.text)
        return str(self.svg) if "svg" in self.fields else f"<pre>{html.escape(self.text)}</pre>"


def value_of(handle: Handle) -> Value:
    with turn:
        kind = c.kl_value_kind(handle)
        if kind in (b"array", b"vectors") and c.kl_value_storage(handle, byref(storage := Storage())):
            handle.gpu = max(handle.gpu, storage.gpu)
            return Array(handle, storage)
    return {b"result": Result, b"table": Table, b"documents": Table}.get(kind, Value)(handle)
