# cython: boundscheck=False, wraparound=False, cdivision=True, language_level=3
"""The streaming floor: read each input byte once, write each output byte once, and nothing else."""

from cython.parallel cimport prange
from libc.stdint cimport uint64_t


cdef void stream_part(const uint64_t* source, Py_ssize_t reads, uint64_t* target, Py_ssize_t writes) noexcept nogil:
    # Reads and writes alternate in short runs, so that they overlap as a kernel's do.
    cdef Py_ssize_t steps = max(reads, writes) // 1024 + 1, step, i
    cdef uint64_t seen = 0
    for step in range(steps):
        for i in range(reads * step // steps & ~7, reads * (step + 1) // steps & ~7):
            seen |= source[i]
        for i in range(writes * step // steps & ~7, writes * (step + 1) // steps & ~7):
            target[i] = seen
    target[0] = seen


def stream(const uint64_t[::1] source, uint64_t[::1] target, int threads):
    cdef Py_ssize_t reads = source.shape[0] // threads & ~7, writes = target.shape[0] // threads & ~7
    cdef int member
    if threads == 1:
        stream_part(&source[0], reads, &target[0], writes)
        return
    for member in prange(threads, num_threads=threads, nogil=True):
        stream_part(&source[member * reads], reads, &target[member * writes], writes)
