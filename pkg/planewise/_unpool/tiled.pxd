from planewise._geometry.operand cimport MAX_RANK, Operands
from planewise._runtime.job cimport Job
from planewise._unpool.dense cimport DenseJob
from planewise._unpool.scatter cimport Scatter


cdef enum:
    MOST_CELLS = 16  # of a window; beyond that, comparing costs more than scattering


# What a move through the result adds to an address and to an index.
ctypedef struct Move:
    Py_ssize_t target
    Py_ssize_t index


ctypedef struct Axis:
    Py_ssize_t windows
    Py_ssize_t kernel
    Py_ssize_t size  # of the result
    Move cell


cdef class TiledJob(Job):
    cdef Scatter scatter
    cdef int depth
    cdef Axis axes[MAX_RANK]  # in the order of memory. The last makes runs.
    cdef int rows
    cdef Move moves[MOST_CELLS]  # to the runs of the result that one run of values may land in
    cdef Job fallback


cdef bint plan_tiled(TiledJob job, DenseJob dense, const Operands* given, const int* order) noexcept
