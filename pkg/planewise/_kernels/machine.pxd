from planewise._kernels.tasks cimport Loops


cdef const Loops* loops

cdef int team_for(double wanted) except -1
