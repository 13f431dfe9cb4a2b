from planewise._runtime.operation cimport Operation


cdef bint is_masked_array(x) except -1
cpdef apply_masked(Operation operation, x, indices, out)
