"""The growth of arenas, and their keeping between calls, as fresh pages would cost more than a small job."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree, PyMem_RawMalloc


cdef Py_ssize_t MOST_KEPT = 32 << 20  # bytes for each thread


cdef bint make_room(Arena* arena, Py_ssize_t size) noexcept nogil:
    cdef Region* region = &arena.regions[arena.depth]
    if arena.depth == MOST_CLAIMS or arena.lent or not 0 <= size < 1LL << 56:
        arena.failed = True
        return False
    PyMem_RawFree(region.start)
    size += size // 8 + 4096  # tiles differ a little
    region.start = <char*>PyMem_RawMalloc(size)
    region.size = 0 if region.start == NULL else size
    arena.deepest = max(arena.deepest, arena.depth + 1)
    arena.failed |= region.start == NULL
    return region.start != NULL


cdef void check_claims(Arena* arena, int depth) noexcept nogil:
    cdef int level, i
    for level in range(depth, arena.depth):
        for i in range(OVERREAD):
            arena.failed |= arena.regions[level].claim_end[i] != 0


cdef void trim(Arena* arena, Py_ssize_t most) noexcept nogil:
    cdef int level
    for level in range(arena.deepest):
        if arena.regions[level].size > most:
            PyMem_RawFree(arena.regions[level].start)
            arena.regions[level] = Region(NULL, 0, NULL)
        most -= arena.regions[level].size


cdef bint put_away(Arena* arena) noexcept nogil:
    """Make an arena ready for another job, and tell whether it served this one."""
    release(arena, 0)
    trim(arena, MOST_KEPT)
    cdef bint served = not arena.failed
    arena.failed = False
    return served


@cython.final
cdef class Scratch:
    """The arenas of one call."""

    def __cinit__(self, int count):
        self.arenas = <Arena*>PyMem_RawCalloc(count, sizeof(Arena))
        if self.arenas == NULL:
            raise MemoryError
        self.count = count

    def __dealloc__(self):
        cdef int i
        for i in range(self.count):
            trim(&self.arenas[i], 0)
        PyMem_RawFree(self.arenas)


cdef Scratch spare = Scratch(1)  # the head of a list of those that no call is using


cdef Scratch take_scratch(int count):
    cdef Scratch scratch
    with cython.critical_section(spare):
        scratch = spare.next
        if scratch is not None:
            spare.next, scratch.next = scratch.next, None
    return scratch if scratch is not None and scratch.count >= count else Scratch(count)


cdef int keep_scratch(Scratch scratch) except -1:
    with cython.critical_section(spare):
        scratch.next, spare.next = spare.next, scratch
    return 0


def lend(list arenas=None, bint at_end=False):
    """Drop the scratch memory that is kept. Given buffers for each region of some arenas, use just those instead."""
    cdef Py_buffer view
    cdef Scratch scratch
    with cython.critical_section(spare):
        scratch, spare.next = spare.next, None
    if arenas:
        scratch = Scratch(len(arenas))
        scratch.lenders = arenas
        for i, buffers in enumerate(arenas):
            scratch.arenas[i].lent, scratch.arenas[i].at_end = True, at_end
            for level, buffer in enumerate(buffers[:MOST_CLAIMS]):
                PyObject_GetBuffer(buffer, &view, PyBUF_WRITABLE)
                scratch.arenas[i].regions[level] = Region(<char*>view.buf, view.len, NULL)
                PyBuffer_Release(&view)
        keep_scratch(scratch)
