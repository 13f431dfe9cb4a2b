from planewise._kernels.tasks cimport Loop, MoveTask


ctypedef struct Mover:
    MoveTask task
    int item_size
    int swap  # the size of the words whose bytes to reverse; 1 for none


cdef void fill(const Mover* mover, const Loop* dims, int count, char* target) noexcept nogil
cdef void copy(Mover* mover, const Loop* dims, int count, const char* source, char* target) noexcept nogil
cdef void spread(
    Mover* mover, const Loop* dims, int count, Loop cells, int cell_size, const char* source, char* target
) noexcept nogil
