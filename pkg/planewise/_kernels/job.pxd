cimport numpy as cnp


# The addresses of a call's arrays, each that of its first element.
ctypedef struct Arrays:
    const char* source
    const char* source_end
    const char* indices
    char* target
    char* target_indices
    char* shared  # scratch memory common to all threads
    const char* scratch_end
    Py_ssize_t twin  # from any scratch address to its twin


cdef class Job:
    cdef readonly str name
    cdef int phases
    cdef Py_ssize_t tasks[2]
    cdef double nanoseconds[2]
    cdef Py_ssize_t shared_bytes
    cdef Py_ssize_t scratch_bytes
    cdef bint twins
    cdef const unsigned char[::1] source
    cdef unsigned char[::1] target
    cdef char* viewed[4]  # the bounds of those

    cdef bint run(
        self, cnp.ndarray source, cnp.ndarray indices, cnp.ndarray target, cnp.ndarray target_indices
    ) except -1
    cdef bint enter(
        self, Arrays* arrays, const unsigned char[::1] source, unsigned char[::1] target
    ) except -1
    cdef bint run_phase(
        self, const Arrays* arrays, int phase, int team, char* scratch, Py_ssize_t each
    ) noexcept nogil
    cdef bint work(
        self, const Arrays* arrays, int phase, Py_ssize_t first, Py_ssize_t last, char* scratch
    ) noexcept nogil


cdef inline void bounds(cnp.ndarray array, char** low, char** high) noexcept:
    """The first address of a non-empty array's memory, and the one after its last."""
    cdef Py_ssize_t reach
    cdef int axis
    low[0] = cnp.PyArray_BYTES(array)
    high[0] = low[0] + cnp.PyArray_ITEMSIZE(array)
    for axis in range(cnp.PyArray_NDIM(array)):
        reach = (cnp.PyArray_DIM(array, axis) - 1) * cnp.PyArray_STRIDE(array, axis)
        low[0] += min(reach, 0)
        high[0] += max(reach, 0)
