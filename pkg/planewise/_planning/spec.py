"""What is known of an array without its data, and the dtypes that the kernels take."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from planewise._kernels.codes import Type
from planewise._planning.arguments import LARGEST_SIZE, complaint, integer, is_sequence

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

DType = np.dtype[Any]
MAX_RANK = 64

_TYPES = {
    **{f"{kind}{size}": Type[f"{kind.upper()}{8 * size}"] for kind in "ui" for size in (1, 2, 4, 8)},
    **{"b1": Type.BOOL, "f2": Type.F16, "f4": Type.F32, "f8": Type.F64},
}


@dataclass(frozen=True, init=False, repr=False)
class Spec:
    """The shape and dtype of an array, to stand in for it in `plan`.

    Parameters
    ----------
    shape : int or sequence of int
    dtype : dtype-like
        It is kept in native byte order.

    Examples
    --------
    >>> pw.Spec((1, 3, 8, 8), "float32")
    Spec((1, 3, 8, 8), 'float32')
    """

    shape: tuple[int, ...]
    dtype: DType

    def __init__(self, shape: Any, dtype: "DTypeLike") -> None:
        object.__setattr__(self, "shape", as_shape("shape", shape))
        object.__setattr__(self, "dtype", as_dtype("dtype", dtype))
        if math.prod(size or 1 for size in self.shape) * self.dtype.itemsize > LARGEST_SIZE:
            raise ValueError(f"an array of shape {self.shape} and dtype {self.dtype} needs more than 2**63 bytes")

    def __repr__(self) -> str:
        return f"Spec({self.shape}, {str(self.dtype)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Spec, (self.shape, self.dtype)


def as_shape(name: str, value: Any) -> tuple[int, ...]:
    sizes = value if is_sequence(value) else (value,)
    if len(sizes) > MAX_RANK:
        raise ValueError(complaint(name, value, f"at most {MAX_RANK} sizes"))
    return tuple(integer(name, size, 0) for size in sizes)


def as_dtype(name: str, value: Any) -> DType:
    try:
        dtype: DType = np.dtype(value)
    except (TypeError, ValueError, SyntaxError):
        raise TypeError(complaint(name, value, "a NumPy dtype")) from None
    # NumPy's own instance, which lets a call compare dtypes by identity.
    return np.dtype(f"{dtype.kind}{dtype.itemsize}") if dtype.isbuiltin != 2 and dtype.kind in "biufc" else dtype


def is_bfloat16(dtype: DType) -> bool:
    return dtype.type.__name__ == "bfloat16"


def is_float(dtype: DType) -> bool:
    return dtype.kind == "f" or is_bfloat16(dtype)


def type_of(name: str, dtype: DType) -> Type:
    """The kernels' name for a dtype that they can do arithmetic on."""
    if is_bfloat16(dtype):
        return Type.BF16
    if dtype.isbuiltin == 2 or (key := f"{dtype.kind}{dtype.itemsize}") not in _TYPES:
        raise TypeError(f"{name} must be bool, an integer type, float16, bfloat16, float32 or float64, not {dtype}")
    return _TYPES[key]


def check_movable(dtype: DType) -> None:
    if dtype not in (np.complex64, np.complex128):
        try:
            type_of("x", dtype)
        except TypeError:
            raise TypeError(
                f"the dtype of x must be bool, an integer, a float of up to 64 bits or a complex of two, not {dtype}"
            ) from None


def integer_range(dtype: DType) -> tuple[int, int]:
    if dtype.kind == "b":
        return 0, 1
    bits = 8 * dtype.itemsize
    return (0, 2**bits - 1) if dtype.kind == "u" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
