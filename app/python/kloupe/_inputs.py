"""Python's arrays and tables as values of the engine."""

from __future__ import annotations

import itertools
import sys
import warnings
from collections.abc import Iterable
from ctypes import byref, c_char_p, c_int64
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from . import _dlpack
from ._errors import InputError, Note
from ._library import CUDA_MEMORY, HOST_MEMORY, TYPE_CODES, LentArray, Release, c, capsule_pointer, encoded
from ._session import Handle, listed, made_by, pointer, turn
from ._values import Table, Value, value_of

# What keeps borrowed memory alive, until the engine says that it has let go. The callback is a built-in
# method, so no signal's handler can run within it.
_lenders: dict[int, object] = {}
_loan_numbers = itertools.count(1)
_end_loan = Release(_lenders.pop)


def warn(notes: Iterable[str]) -> None:
    """Gives each note as a warning, from the first line outside this package."""
    for note in notes:
        level, frame = 1, sys._getframe()
        while frame.f_back and frame.f_globals.get("__package__") == __package__:
            level, frame = level + 1, frame.f_back
        warnings.warn(note, Note, stacklevel=level)


def _borrowed(memory: _dlpack.Memory, place: int) -> Handle:
    number, ndim = next(_loan_numbers), len(memory.shape)
    shape = (c_int64 * ndim)(*memory.shape)
    lent = LentArray(memory.address, place, TYPE_CODES[memory.dtype], ndim, shape, _end_loan, number)
    handle = made_by(c.kl_value_borrow, pointer, byref(lent))
    _lenders[number] = memory.owner
    return handle


def of_texts(texts: Iterable[object]) -> Handle:
    """Anything that is not a string is missing."""
    each = [encoded(text) if isinstance(text, str) else None for text in texts]
    return made_by(c.kl_value_new_text, pointer, len(each), (c_char_p * len(each))(*each))


def _of_objects(array: NDArray[Any]) -> Handle:
    columns = array.reshape(len(array), -1).T if array.size else array.reshape(1, 0)
    table = pa.table({str(j): pa.array(column, from_pandas=True) for j, column in enumerate(columns)})
    return _of_arrow(table) if array.ndim > 1 else _only_column(table)


def _of_numpy(array: NDArray[Any]) -> Handle:
    if (
        type(array) is np.ndarray
        and array.dtype in TYPE_CODES
        and array.flags.c_contiguous
        and array.flags.aligned
    ):
        return _borrowed(_dlpack.Memory(array.ctypes.data, array.dtype, array.shape, array), HOST_MEMORY)
    if array.dtype.names:
        return _of_arrow(pa.table({name: array[name] for name in array.dtype.names}))
    if array.dtype.kind == "M":  # Arrow has no unit between seconds and days, or above them
        array = array.astype(np.promote_types(array.dtype, "datetime64[s]"), copy=False)
    if array.dtype.kind in "OUSTM":
        return _of_objects(
            np.atleast_1d(array).astype(object if array.dtype.kind == "T" else array.dtype, copy=False)
        )
    if array.dtype.kind not in "biuf":
        raise TypeError(f"kloupe takes real numbers and text, not {array.dtype}")
    if _is(array, "numpy.ma", "MaskedArray") and np.ma.is_masked(array):
        if array.dtype.kind in "iu" and (np.abs(array.astype(np.float64)) >= 2**53).any():
            return _of_objects(array)  # which keeps them exact, as text
        array = np.ma.filled(array.astype(np.result_type(array, np.float32)), np.nan)
    dtype = array.dtype.newbyteorder("=")
    if dtype not in TYPE_CODES:
        dtype = np.dtype(np.uint8 if dtype.kind == "b" else np.float32 if dtype.itemsize < 4 else np.float64)
    return _of_numpy(np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"]))


def _of_scipy(matrix: Any) -> Handle:
    csr = (matrix if matrix.ndim == 2 else matrix.reshape(1, -1)).tocsr()
    parts = (_of_numpy(part) for part in (csr.indptr, csr.indices[: csr.nnz], csr.data[: csr.nnz]))
    return made_by(c.kl_value_new_sparse, *parts, csr.shape[1])


def _with_plain_dates(table: Any) -> Any:
    """Times become text. A column of midnights is made days, as pandas prints it."""
    for j, column in enumerate(table.columns):
        is_local = pa.types.is_timestamp(column.type) and not column.type.tz
        if is_local and pc.all(pc.equal(pc.floor_temporal(column, unit="day"), column)).as_py():
            table = table.set_column(j, table.field(j).name, column.cast(pa.date32()))
    return table


def _of_arrow(table: Any) -> Handle:
    capsule = _with_plain_dates(pa.table(table)).__arrow_c_stream__()
    with turn:
        handle = made_by(c.kl_value_new_table, pointer, capsule_pointer(capsule, b"arrow_array_stream"))
        notes = listed(c.kl_session_note, pointer)
    warn(notes)
    return handle


def _only_column(table: object) -> Handle:
    """A column of lists comes as a matrix, and not as a table."""
    value = value_of(_of_arrow(table))
    return (value._field(0) if isinstance(value, Table) else value)._handle


def _of_pandas(data: Any) -> Handle:
    """An index of strings names the rows. Any other is dropped, or Arrow would make it a column."""
    import pandas as pd

    frame = data if data.ndim == 2 else data.to_frame("values")
    index = frame.index.astype(object) if isinstance(frame.index, pd.CategoricalIndex) else frame.index
    has_names = pd.api.types.infer_dtype(index) == "string"
    frame = frame.set_axis(index.fillna("").rename(None)) if has_names else frame.reset_index(drop=True)
    for j, dtype in enumerate(frame.dtypes):
        if isinstance(getattr(dtype, "categories", None), pd.IntervalIndex):  # as pandas.cut gives
            frame.isetitem(j, frame.iloc[:, j].cat.rename_categories(str))
    return (_of_arrow if data.ndim == 2 else _only_column)(frame)


def _is(data: object, module: str, *classes: str) -> bool:
    """Imports nothing: if the module has not been imported, the data cannot be of its classes."""
    found = sys.modules.get(module)
    return found is not None and isinstance(data, tuple(getattr(found, name) for name in classes))


def _converted(data: Any) -> Handle:
    if isinstance(data, np.ndarray):
        return _of_numpy(data)
    if _is(data, "pandas", "DataFrame", "Series"):
        return _of_pandas(data)
    if _is(data, "scipy.sparse", "sparray", "spmatrix"):
        return _of_scipy(data)
    if _is(data, "polars", "Series"):
        return _only_column(data.to_frame())
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return _only_column(pa.table({"values": data}))
    if isinstance(data, dict):
        return _of_arrow({str(name): column for name, column in data.items()})
    if hasattr(data, "__arrow_c_stream__"):
        return _of_arrow(data)
    if hasattr(data, "__dlpack_device__") and data.__dlpack_device__()[0] == _dlpack.CUDA:
        handle = _borrowed(
            _dlpack.memory_of(data, _dlpack.NO_STREAM), CUDA_MEMORY
        )  # which waits for all streams
        handle.gpu = data.__dlpack_device__()[1]
        return handle
    if hasattr(data, "__dlpack__") and not hasattr(data, "__array__"):
        return _of_numpy(np.from_dlpack(data))
    is_texts = isinstance(data, list | tuple) and any(isinstance(each, str) for each in data)
    return _of_numpy(np.asarray(data, object if is_texts else None))


def handle_of(data: object) -> Handle:
    try:
        return data._handle if isinstance(data, Value) else _converted(data)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        cause = "; ".join(map(str, error.args))
        rule = "Columns must be of one length, and each all numbers, all text or all dates"
        raise InputError(f"{cause}. {rule}") from error


def as_value(data: object) -> Value:
    """Returns the data as the commands take it, so that several of them convert and upload it once.

    The value shares the memory of a NumPy array or a tensor, which must not change while it is in use."""
    return data if isinstance(data, Value) else value_of(handle_of(data))
