cimport numpy as cnp

from planewise._geometry.operand cimport Operands
from planewise._runtime.job cimport Job


cdef class Operation:
    cdef readonly str name
    cdef readonly tuple dtypes  # of the results
    cdef bint gives_mask  # whether a new array of booleans follows the only one

    cdef cnp.dtype second_dtype(self)
    cdef Job make_job(self, const Operands* operands)
    cdef Job job_for(self, const Operands* operands)
    cpdef apply(self, cnp.ndarray x, cnp.ndarray second=*, out=*)
