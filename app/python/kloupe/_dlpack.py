"""DLPack's capsules, for arrays on a GPU. NumPy does the same for those on the host."""

from __future__ import annotations

from ctypes import POINTER, Structure, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._library import capsule_pointer

CPU, CUDA = 1, 2
NO_STREAM = -1  # which asks the producer to order nothing
_KINDS = {0: "i", 1: "u", 2: "f", 6: "u"}  # by DLDataTypeCode; a boolean is read as a byte


class _Tensor(Structure):
    """DLTensor, with which a capsule's DLManagedTensor starts."""

    _fields_ = [
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    ]


def _tensor_in(capsule: object) -> _Tensor:
    return _Tensor.from_address(capsule_pointer(capsule, b"dltensor"))


@dataclass
class Memory:
    """Row-major numbers, which last as long as `owner` does."""

    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    owner: object

    @property
    def __array_interface__(self) -> dict[str, object]:
        return {"version": 3, "data": (self.address, False), "typestr": self.dtype.str, "shape": self.shape}

    def as_array(self) -> NDArray[Any]:
        """Wraps the memory without reading it."""
        return np.asarray(self) if self.address else np.empty(self.shape, self.dtype)


def memory_of(tensor: Any, stream: int | None) -> Memory:
    """The capsule is kept and never marked as used, so its producer frees the tensor when it is collected."""
    capsule = tensor.__dlpack__(stream=stream)
    found = _tensor_in(capsule)
    if found.code not in _KINDS or found.lanes != 1 or (found.code == 2 and found.bits < 32):
        raise TypeError("an array on a GPU must hold integers, float32 or float64. Convert it first")
    shape, step = tuple(found.shape[: found.ndim]), 1
    for side in reversed(range(found.ndim if found.strides and all(shape) else 0)):
        if shape[side] > 1 and found.strides[side] != step:
            raise TypeError("an array on a GPU must be row-major, without gaps. Make it contiguous first")
        step *= shape[side]
    dtype = np.dtype(f"{_KINDS[found.code]}{found.bits // 8}")
    return Memory((found.data or 0) + found.byte_offset, dtype, shape, capsule)


def capsule_of(memory: Memory, device: tuple[int, int]) -> object:
    """NumPy makes the capsule, since any thread may call its deleter. Only the device is changed."""
    capsule = memory.as_array().__dlpack__()
    tensor = _tensor_in(capsule)
    tensor.device_type, tensor.device_id = device
    return capsule
