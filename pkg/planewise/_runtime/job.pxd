cimport numpy as cnp
from cpython.ref cimport PyObject

from planewise._geometry.operand cimport MAX_RANK, Operand
from planewise._runtime.arena cimport Arena


# An array's first element, and the bounds of the memory that it spans. All NULL if there is no such array.
ctypedef struct Span:
    char* first
    char* low
    char* high


ctypedef struct Arrays:
    Span source
    Span second  # the indices of an unpooling, or a mask
    Span target
    Span second_target  # the indices of a pooling
    bint zeroed  # whether the target is known to hold zeros
    char* shared  # scratch memory common to all threads


# What a kernel found in its data, or lacked. Each is a bit.
cdef enum:
    BAD_INDEX = 1
    NAN_FOR_INTEGER = 2
    OVERFLOW = 4
    UNDERFLOW = 8
    NO_SCRATCH = 16


# What the threads of one call share.
ctypedef struct Team:
    int stopped
    double next_look  # for signals
    PyObject* errors  # a list, for what a signal handler raised


# One thread's part in a call.
ctypedef struct Worker:
    const Arrays* arrays
    Arena* arena
    Team* team
    bint is_caller
    int faults
    Py_ssize_t budget  # of cells, until it next asks whether to stop


cdef class Job:
    cdef int phases
    cdef Py_ssize_t tasks[2]
    cdef double nanoseconds[2]  # a low estimate of each phase's time on one thread
    cdef Py_ssize_t shared_bytes
    cdef bint only_guards  # whether the first phase only keeps bad input from spoiling a target that is not fresh
    cdef bint wants_zeros  # whether a new target should come from the system as zeros
    cdef int rank  # this and the next two describe the results
    cdef Py_ssize_t shape[MAX_RANK]
    cdef Py_ssize_t strides[2][MAX_RANK]
    # For the cache:
    cdef object operation
    cdef bytes signature
    cdef Py_ssize_t table_bytes

    cdef int lay_out(self, int result, const Operand* given, const int* order, cnp.dtype dtype) except -1
    cdef int run(
        self, cnp.ndarray x, cnp.ndarray second, cnp.ndarray target, cnp.ndarray second_target, bint fresh
    ) except -1
    cdef void work(self, Worker* worker, int phase, Py_ssize_t first, Py_ssize_t last) noexcept nogil
    cdef int conclude(self, int faults, x, second, target, second_target) except -1


cdef bint should_stop(Worker* worker) noexcept nogil


cdef inline bint goes_on(Worker* worker, Py_ssize_t cells) noexcept nogil:
    """Count some work, and tell whether to do it. Kernels ask often, so that Ctrl-C is prompt."""
    worker.budget -= cells
    return worker.budget >= 0 or not should_stop(worker)


cdef inline void bounds(cnp.ndarray array, char** low, char** high) noexcept:
    """The first address of an array's memory, and the one after its last."""
    cdef Py_ssize_t reach
    cdef int axis
    low[0] = cnp.PyArray_BYTES(array)
    high[0] = low[0] + cnp.PyArray_ITEMSIZE(array)
    for axis in range(cnp.PyArray_NDIM(array)):
        if cnp.PyArray_DIM(array, axis) == 0:
            low[0] = high[0] = cnp.PyArray_BYTES(array)
            return
        reach = (cnp.PyArray_DIM(array, axis) - 1) * cnp.PyArray_STRIDE(array, axis)
        low[0] += min(reach, 0)
        high[0] += max(reach, 0)
