"""kloupe.h, declared for ctypes, which releases the GIL during each call."""

from __future__ import annotations

import ctypes
from ctypes import CFUNCTYPE, POINTER, Structure, c_char_p, c_double, c_int, c_int64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

# In the order of kl_type, whose last is text.
DTYPES = [np.dtype(code) for code in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8")]
TYPE_CODES = {dtype: code for code, dtype in enumerate(DTYPES)}
TEXT = len(DTYPES)
HOST_MEMORY, CUDA_MEMORY = range(2)
MAX_DIMENSIONS = 8

Release = CFUNCTYPE(None, c_void_p)
Progress = CFUNCTYPE(None, c_void_p, c_double)
Warn = CFUNCTYPE(None, c_void_p, c_char_p)


class Argument(Structure):
    _fields_ = [("text", c_char_p), ("value", c_void_p), ("name", c_char_p)]


class Option(Structure):
    _fields_ = [("name", c_char_p), ("text", c_char_p), ("number", c_double), ("array", c_void_p)]


class LentArray(Structure):
    _fields_ = [
        ("data", c_void_p),
        ("memory", c_int),
        ("type", c_int),
        ("ndim", c_int),
        ("shape", POINTER(c_int64)),
        ("release", Release),
        ("owner", c_void_p),
    ]


class Storage(Structure):
    _fields_ = [(name, c_int) for name in ("type", "is_flag", "is_sparse", "gpu")]


class Callbacks(Structure):
    _fields_ = [
        ("owner", c_void_p),
        ("progress", Progress),
        ("partial", c_void_p),
        ("warning", Warn),
        ("partial_interval_ms", c_double),
        ("progress_interval_ms", c_double),
    ]


class CommandInfo(Structure):
    _fields_ = [(name, c_char_p) for name in ("name", "group", "arguments", "summary", "details", "example")]


class OptionInfo(Structure):
    _fields_ = [
        *((name, c_char_p) for name in ("name", "type", "help", "default")),
        ("choices", POINTER(c_char_p)),
    ]


_out = POINTER(c_void_p)
_PROTOTYPES: dict[str, list[Any]] = {  # the result, and then the parameters
    "kl_version": [c_char_p],
    "kl_list_command": [c_int, c_int, POINTER(CommandInfo)],
    "kl_list_option": [c_int, c_char_p, c_int, POINTER(OptionInfo)],
    "kl_session_open": [c_void_p],
    "kl_session_watch": [None, c_void_p, POINTER(Callbacks)],
    "kl_session_cancel": [None, c_void_p],
    "kl_session_set": [c_int, c_void_p, c_char_p, c_void_p],
    "kl_session_get": [c_int, c_void_p, c_char_p, _out],
    "kl_session_error": [c_char_p, c_void_p],
    "kl_session_note": [c_char_p, c_void_p, c_int],
    "kl_run": [c_int, c_void_p, c_char_p, POINTER(Argument), POINTER(Option), _out],
    "kl_value_new_text": [c_int, c_void_p, c_int64, POINTER(c_char_p), _out],
    "kl_value_new_sparse": [c_int, c_void_p, c_void_p, c_void_p, c_int64, _out],
    "kl_value_new_table": [c_int, c_void_p, c_void_p, _out],
    "kl_value_borrow": [c_int, c_void_p, POINTER(LentArray), _out],
    "kl_value_free": [None, c_void_p],
    "kl_value_kind": [c_char_p, c_void_p],
    "kl_value_dimensions": [c_int, c_void_p, POINTER(c_int64)],
    "kl_value_field_name": [c_char_p, c_void_p, c_int],
    "kl_value_field_at": [c_int, c_void_p, c_int, _out],
    "kl_value_row_name": [c_char_p, c_void_p, c_int64],
    "kl_value_column_name": [c_char_p, c_void_p, c_int64],
    "kl_value_lend": [c_int, c_void_p, c_int, POINTER(LentArray)],
    "kl_value_symbol": [c_char_p, c_void_p, c_int64],
    "kl_value_storage": [c_int, c_void_p, POINTER(Storage)],
    "kl_value_entries": [c_int, c_void_p, _out],
    "kl_value_render": [c_int, c_void_p, _out],
    "kl_value_timing": [c_int, c_void_p, _out],
}

c = ctypes.CDLL(str(Path(__file__).with_name("libkloupe.so")))
for _name, (_result, *_parameters) in _PROTOTYPES.items():
    getattr(c, _name).restype = _result
    getattr(c, _name).argtypes = _parameters

capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def encoded(text: str) -> bytes:
    """A file's name may have bytes that are not UTF-8, which Python keeps as surrogates."""
    if "\0" in text:
        raise ValueError("kloupe's texts cannot hold a NUL character")
    return text.encode(errors="surrogateescape")


def decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")
