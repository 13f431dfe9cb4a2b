"""The path of a call on plain or masked arrays: find the operation, and apply it.

This is in Cython because a small job takes less time than a few lines of Python. Any other input goes to dispatch.py.
"""

cimport numpy as cnp

from planewise._adapters.masked cimport apply_masked, is_masked_array
from planewise._api.cache cimport operation_for
from planewise._geometry.operand cimport MAX_RANK
from planewise._runtime.operation cimport Operation

from planewise._api.dispatch import call_on_anything

cnp.import_array()


def call(check, x, indices, out, *arguments):
    """What every public function does. The first of the arguments is its `axis`."""
    cdef bint masked = type(x) is not cnp.ndarray
    if (masked and not is_masked_array(x)) or not (indices is None or type(indices) is cnp.ndarray):
        return call_on_anything(check, x, indices, out, arguments)
    cdef cnp.dtype index_dtype = None if indices is None else <cnp.dtype>cnp.PyArray_DESCR(indices)
    cdef Operation operation = operation_for(
        check, cnp.PyArray_NDIM(x), <cnp.dtype>cnp.PyArray_DESCR(x), index_dtype, masked, arguments
    )
    if masked:
        return apply_masked(operation, x, indices, out)
    return operation.apply(<cnp.ndarray>x, <cnp.ndarray>indices, out)


cdef class Runner:
    """The quick half of `Plan`, whose `_run_on_anything` takes whatever is not exactly the planned arrays."""

    cdef Operation operation
    cdef object dtype, index_dtype
    cdef int rank
    cdef Py_ssize_t shape[MAX_RANK]

    def __init__(self, Operation operation, tuple shape, dtype, index_dtype):
        self.operation, self.rank, self.dtype, self.index_dtype = operation, len(shape), dtype, index_dtype
        for axis, size in enumerate(shape):
            self.shape[axis] = size

    cdef inline bint fits(self, array, dtype) noexcept:
        cdef int axis
        if type(array) is not cnp.ndarray or cnp.PyArray_NDIM(array) != self.rank:
            return False
        for axis in range(self.rank):
            if cnp.PyArray_DIM(array, axis) != self.shape[axis]:
                return False
        return <void*>cnp.PyArray_DESCR(array) == <void*>dtype

    def __call__(self, x, indices=None, *, out=None):
        if (
            self.fits(x, self.dtype)
            and (indices is None if self.index_dtype is None else self.fits(indices, self.index_dtype))
        ):
            return self.operation.apply(<cnp.ndarray>x, <cnp.ndarray>indices, out)
        return self._run_on_anything(x, indices, out)
