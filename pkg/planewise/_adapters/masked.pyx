"""Operations on masked arrays. The mask leaves cells out of a pool, and moves with the values otherwise.

This is in Cython because NumPy's own ways to take one apart, or to make one, take longer than a small pool.
"""

cimport numpy as cnp
from cpython.object cimport PyTypeObject

import contextlib

import numpy as np

from planewise._pool.description import Pooling
from planewise._runtime.outputs import unpack_out
from planewise._types import is_float

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_View(cnp.ndarray array, void* dtype, PyTypeObject* kind)


class Blank(np.ndarray):
    """Laid out as a MaskedArray is, so that one can become the other."""


cdef object model = None  # as NumPy makes one, but not on import, since numpy.ma is slow to load


cdef inline object masked_model():
    global model
    if model is None:
        model = np.ma.MaskedArray(np.empty(0), np.empty(0, bool))
    return model


cdef bint is_masked_array(x) except -1:
    return cnp.PyArray_Check(x) and hasattr(x, "_mask") and isinstance(x, type(masked_model()))


cdef object masked_array(cnp.ndarray values, mask):
    if cnp.PyArray_TYPE(values) == cnp.NPY_VOID:  # records have a flag for each field
        return np.ma.MaskedArray(values, mask)
    cdef dict state = masked_model().__dict__.copy()
    result = PyArray_View(values, NULL, <PyTypeObject*>Blank)
    state["_mask"] = mask
    state["_optinfo"] = state["_basedict"] = {}
    result.__dict__, result.__class__ = state, type(model)
    return result


cdef object mask_of(x):
    mask = x._mask
    if not cnp.PyArray_Check(mask):
        return np.asarray(mask) if mask else None
    if cnp.PyArray_TYPE(mask) == cnp.NPY_BOOL:
        return mask
    fields = np.ascontiguousarray(mask).view(bool).reshape(*mask.shape, mask.itemsize)
    records = np.asarray(fields.all(-1))
    if (fields.any(-1) != records).any():
        raise TypeError("x has records of which only some fields are masked: take its fields one at a time")
    return records


def split(x):
    """The data of an array that may be masked, and its mask if it has one."""
    return np.asarray(x), mask_of(x) if is_masked_array(x) else None


def plain_indices(indices):
    if np.ma.is_masked(indices):
        raise TypeError("indices must have no masked cells: mask the values instead")
    return None if indices is None else np.asarray(indices)


cpdef keep_fill_value(cnp.ndarray result, x):
    """The public property is slow, and would write into a fill value that a view shares with its owner."""
    cdef cnp.dtype dtype = <cnp.dtype>cnp.PyArray_DESCR(result)
    given = x._fill_value
    if dtype.kind == b"V" and is_float(dtype):  # NumPy's default for bfloat16 does not fit it
        result._fill_value = np.array(1e20).astype(dtype)
    if given is None:
        return
    kept = cnp.PyArray_NewCopy(given, cnp.NPY_CORDER) if type(given) is cnp.ndarray else np.array(given)
    if cnp.PyArray_EquivTypes(<cnp.dtype>cnp.PyArray_DESCR(kept), dtype):
        result._fill_value = kept
        return
    with contextlib.suppress(TypeError, ValueError, OverflowError), np.errstate(all="ignore"):
        fitted = kept.astype(dtype)
        if fitted == given or (fitted != fitted and given != given):
            result._fill_value = fitted


cpdef masked_like(x, tuple results):
    """From values, any indices, and a mask."""
    result = masked_array(results[0], results[len(results) - 1])
    keep_fill_value(result, x)
    return (result, results[1]) if len(results) > 2 else result


cdef tuple apply_to_parts(Operation operation, x, indices, out):
    mask, description = mask_of(x), operation.description
    if isinstance(description, Pooling):
        return operation.apply(x, mask, out)
    values = operation.apply(np.asarray(x), indices, out)
    return values, np.ma.nomask if mask is None else type(operation)(description.for_mask()).apply(mask, indices)


cpdef apply_masked(Operation operation, x, indices, out):
    """A pool's operation must have been checked for a masked input."""
    if out is None:
        return masked_like(x, apply_to_parts(operation, x, indices, None))
    target, *others = unpack_out(out, len(operation.dtypes))
    description = operation.description
    if not is_masked_array(target) and not (isinstance(description, Pooling) and description.reduction.nodata):
        raise TypeError("out must be a masked array for a masked x, or the mask would be lost")
    plain = np.ma.getdata(target)
    _, *more, mask = apply_to_parts(operation, x, indices, (plain, *others) if others else plain)
    if is_masked_array(target):
        target.mask = False if mask is np.ma.nomask else mask
    return (target, *more) if more else target
