"""The path of every call: find the plan, check that the arrays fit it, and run its job.

This is in Cython because a small job takes less time than a few lines of Python.
Whatever is unusual goes to the methods of `planewise.Plan`.
"""

cimport numpy as cnp
from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_INCREF, PyObject
from cpython.tuple cimport PyTuple_GET_ITEM

from planewise._kernels.job cimport Job, bounds

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        PyTypeObject* kind, cnp.dtype dtype, int rank, cnp.npy_intp* shape, cnp.npy_intp* strides,
        void* data, int flags, PyObject* base
    )
    object PyArray_Zeros(int rank, cnp.npy_intp* shape, cnp.dtype dtype, bint fortran)


cdef enum:
    MAX_RANK = 64
    MAX_CACHED = 256
    MAX_RECENT = 64


cdef class Form:
    """The shape and dtype that an array must have, and the strides with which to make one."""

    cdef cnp.dtype dtype
    cdef int rank
    cdef cnp.npy_intp shape[MAX_RANK]
    cdef cnp.npy_intp strides[MAX_RANK]

    def __init__(self, shape, cnp.dtype dtype, strides=()):
        self.dtype, self.rank = dtype, len(shape)
        for axis, size in enumerate(shape):
            self.shape[axis] = size
        for axis, stride in enumerate(strides):
            self.strides[axis] = stride

    cdef inline bint fits(self, array) noexcept:
        cdef int axis
        if type(array) is not cnp.ndarray or cnp.PyArray_NDIM(array) != self.rank:
            return False
        for axis in range(self.rank):
            if cnp.PyArray_DIM(array, axis) != self.shape[axis]:
                return False
        return <void*>cnp.PyArray_DESCR(array) == <void*>self.dtype

    cdef inline cnp.ndarray make(self):
        Py_INCREF(self.dtype)  # which the next call steals
        return PyArray_NewFromDescr(
            <PyTypeObject*>cnp.ndarray, self.dtype, self.rank, self.shape, self.strides, NULL, 0, NULL
        )

    cdef inline cnp.ndarray zeros(self):
        Py_INCREF(self.dtype)
        return PyArray_Zeros(self.rank, self.shape, self.dtype, False)


cdef class Kernel:
    """How to run a plan on arrays of given strides. Without a job, the plan runs it in Python."""

    cdef readonly Job job
    cdef Job job_on_zeros  # a quicker one, if there is one, for a new result of zeros in C order
    cdef Form result, result_indices

    def __init__(self, Job job, Form result, Form result_indices=None, *, Job job_on_zeros=None):
        self.job, self.result, self.result_indices, self.job_on_zeros = job, result, result_indices, job_on_zeros


cdef inline bint is_dense(cnp.ndarray array) noexcept:
    return array is None or (cnp.PyArray_IS_C_CONTIGUOUS(array) and cnp.PyArray_ISNOTSWAPPED(array))


cdef inline bint apart(cnp.ndarray a, cnp.ndarray b) noexcept:
    cdef char* ends[4]
    if a is None or b is None:
        return True
    bounds(a, &ends[0], &ends[1])
    bounds(b, &ends[2], &ends[3])
    return ends[1] <= ends[2] or ends[3] <= ends[0]


cdef inline bint plainly_writable(Form form, array, cnp.ndarray x, cnp.ndarray other) noexcept:
    return (
        form.fits(array) and cnp.PyArray_ISWRITEABLE(array) and cnp.PyArray_ISONESEGMENT(array)
        and apart(array, x) and apart(array, other)
    )


cdef inline object memory_order(cnp.ndarray array):
    return None if array is None else ((<object>array).strides, cnp.PyArray_ISNOTSWAPPED(array))


cdef class Runner:
    cdef Form x, indices
    cdef Kernel dense
    cdef dict kernels

    def __init__(self, Kernel dense, Form x, Form indices=None):
        self.x, self.indices, self.dense, self.kernels = x, indices, dense, {}

    def __call__(self, x, indices=None, *, out=None):
        return self.run(x, indices, out)

    cdef inline bint takes(self, x, indices) noexcept:
        return self.x.fits(x) and (indices is None if self.indices is None else self.indices.fits(indices))

    cdef run(self, x, indices, out):
        cdef Kernel kernel = self.dense
        if not self.takes(x, indices):
            x, indices = self._admit(x, indices)
            if not isinstance(x, cnp.ndarray) or not (indices is None or isinstance(indices, cnp.ndarray)):
                return self._run_lazily(x, indices, out)

        target = target_indices = None
        if out is None:
            pass
        elif kernel.result_indices is None and plainly_writable(kernel.result, out, x, indices):
            target = out
        elif (
            kernel.result_indices is not None and type(out) is tuple and len(<tuple>out) == 2
            and plainly_writable(kernel.result, (<tuple>out)[0], x, None)
            and plainly_writable(kernel.result_indices, (<tuple>out)[1], x, (<tuple>out)[0])
        ):
            target, target_indices = <tuple>out
        else:
            target, target_indices = self._admit_out(out, x, indices)

        if not (is_dense(x) and is_dense(indices) and is_dense(target) and is_dense(target_indices)):
            key = memory_order(x), memory_order(indices), memory_order(target), memory_order(target_indices)
            kernel = self.kernels.get(key)
            if kernel is None:
                kernel = self._kernel_for(x, indices, target, target_indices)
                remember(self.kernels, key, kernel, 8)
        cdef Job job = kernel.job
        if target is None and kernel.job_on_zeros is not None:
            target, job = kernel.result.zeros(), kernel.job_on_zeros
        elif target is None:
            target = kernel.result.make()
            if kernel.result_indices is not None:
                target_indices = kernel.result_indices.make()
        if job is None or not job.run(x, indices, target, target_indices):
            self._run_without_job(x, indices, target)
        return target if target_indices is None else (target, target_indices)


cdef int remember(dict cache, key, value, Py_ssize_t most) except -1:
    if len(cache) >= most:
        cache.pop(next(iter(cache)), None)
    cache[key] = value
    return 0


cdef dict plans = {}
cdef object UNCACHEABLE = object()


cdef object key_for(value):
    """A hashable stand-in that tells apart what hashes alike, such as 2, 2.0 and True."""
    cdef type kind = type(value)
    if kind is int or kind is str or value is None:
        return value
    if value is True or value is False:
        return TRUE if value is True else FALSE
    if kind is tuple or kind is list:
        return keys_for(tuple(value))
    if kind is float or isinstance(value, cnp.generic):
        return kind, value, not value and repr(value)  # -0.0 pads differently from 0.0
    if kind is quant_type or kind is type or isinstance(value, cnp.dtype):
        return kind, value
    return UNCACHEABLE


cdef object TRUE = object(), FALSE = object()
cdef object quant_type, make_plan, call_on_anything


cdef object keys_for(tuple values):
    cdef list keys = None
    cdef Py_ssize_t i
    for i in range(len(values)):
        key = key_for(values[i])
        if key is UNCACHEABLE:
            return key
        if key is not values[i]:
            if keys is None:
                keys = list(values)
            keys[i] = key
    return values if keys is None else tuple(keys)


def connect(quant, plan_maker, general_call):
    """Give this module the Python functions that it falls back on."""
    global quant_type, make_plan, call_on_anything
    quant_type, make_plan, call_on_anything = quant, plan_maker, general_call


cpdef plan_for(planner, x, indices, tuple arguments):
    """The plan of `planner(specs, *arguments)`, from the cache if it can be."""
    key = keys_for(arguments)
    if key is UNCACHEABLE:
        return make_plan(planner, x, indices, arguments)
    if indices is None:
        key = planner, x.shape, x.dtype, key
    else:
        key = planner, x.shape, x.dtype, key, indices.shape, indices.dtype
    plan = plans.get(key)
    if plan is None:
        plan = make_plan(planner, x, indices, arguments)
        remember(plans, key, plan, MAX_CACHED)
    return plan


# The calls made lately, by the addresses of their arguments. Those are the same from one pass of a
# loop or a network to the next, and comparing them is much quicker than hashing their values.
cdef list recent = [None] * MAX_RECENT


cdef inline Py_ssize_t slot_for(planner, cnp.ndarray x, tuple arguments) noexcept:
    cdef size_t mixed = <size_t><void*>planner + <size_t><void*>cnp.PyArray_DESCR(x)
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_NDIM(x)):
        mixed = mixed * 31 + cnp.PyArray_DIM(x, i)
    for i in range(len(arguments)):
        mixed = mixed * 33 + <size_t>PyTuple_GET_ITEM(arguments, i)
    return (mixed * 0x9E3779B97F4A7C15ULL >> 40) % MAX_RECENT


cdef inline bint same_objects(tuple a, tuple b) noexcept:
    cdef Py_ssize_t i
    for i in range(len(a)):
        if PyTuple_GET_ITEM(a, i) != PyTuple_GET_ITEM(b, i):
            return False
    return True


cdef bint is_frozen(value) except -1:
    if type(value) is not tuple:
        return type(value) is not list and key_for(value) is not UNCACHEABLE
    for item in <tuple>value:
        if not is_frozen(item):
            return False
    return True


def forget_plans():
    plans.clear()
    recent[:] = [None] * MAX_RECENT


def call(planner, x, indices, out, tuple arguments):
    """What every public function does."""
    if type(x) is not cnp.ndarray or not (indices is None or type(indices) is cnp.ndarray):
        return call_on_anything(planner, x, indices, out, arguments)
    cdef Py_ssize_t slot = slot_for(planner, x, arguments)
    cdef tuple entry = recent[slot]
    cdef Runner plan
    if entry is not None and entry[0] is planner and same_objects(entry[1], arguments):
        plan = entry[2]
        if plan.takes(x, indices):
            return plan.run(x, indices, out)
    plan = plan_for(planner, x, indices, arguments)
    if is_frozen(arguments):
        recent[slot] = planner, arguments, plan
    return plan.run(x, indices, out)
