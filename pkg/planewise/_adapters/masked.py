"""Operations on masked arrays. The mask leaves cells out of a pool, and moves with the values otherwise."""

import contextlib
from typing import Any

import numpy as np

from planewise._pool.description import Pooling
from planewise._runtime.operation import Operation
from planewise._runtime.outputs import unpack_out
from planewise._types import Array, is_float


def split(x: Any) -> tuple[Array, Array | None]:
    """The data of an array that may be masked, and its mask if it has one."""
    mask = np.ma.getmask(x)
    if mask.dtype.names:  # a record is masked only if all its fields are
        if (np.ma.flatten_mask(mask).reshape(*mask.shape, -1) != x.recordmask[..., None]).any():
            raise TypeError("x has records of which only some fields are masked: take its fields one at a time")
        mask = x.recordmask
    return np.asarray(x), None if mask is np.ma.nomask else np.asarray(mask)


def plain_indices(indices: Any) -> Any:
    if np.ma.is_masked(indices):
        raise TypeError("indices must have no masked cells: mask the values instead")
    return None if indices is None else np.asarray(indices)


def keep_fill_value(result: Any, x: Any) -> None:
    """The public property is slow, and would write into a fill value that a view shares with its owner."""
    given, dtype = x._fill_value, result.dtype
    if dtype.kind == "V" and is_float(dtype):  # NumPy's default for bfloat16 does not fit it
        result._fill_value = np.array(1e20).astype(dtype)
    if given is None:
        return
    if (kept := np.array(given)).dtype == dtype:
        result._fill_value = kept
        return
    with contextlib.suppress(TypeError, ValueError, OverflowError), np.errstate(all="ignore"):
        fitted = kept.astype(dtype)
        if fitted == given or (fitted != fitted and given != given):
            result._fill_value = fitted


def apply_masked(operation: Operation, x: Any, indices: Any, out: Any) -> Any:
    """A pool's operation must have been checked for a masked input."""
    (data, mask), description = split(x), operation.description
    pools = isinstance(description, Pooling)
    target: Any
    target, *others = [None] if out is None else unpack_out(out, len(operation.dtypes))
    if out is not None and not isinstance(target, np.ma.MaskedArray) and not (pools and description.reduction.nodata):
        raise TypeError("out must be a masked array for a masked x, or the mask would be lost")
    plain_out = None if out is None else (np.ma.getdata(target), *others) if others else np.ma.getdata(target)
    if pools:
        results = operation.apply(data, mask, plain_out)
        result, *more = results if description.space else [results]
    else:
        values, more = operation.apply(data, indices, plain_out), []
        kind: Any = type(operation)
        moved = np.ma.nomask if mask is None else kind(description.for_mask()).apply(mask, indices)
        result = np.ma.MaskedArray(values, moved)
    if out is None:
        keep_fill_value(result, x)
    else:
        if isinstance(target, np.ma.MaskedArray):
            target.mask = np.ma.getmaskarray(result)
        result = target
    return (result, *more) if more else result
