from planewise._kernels.pooling.geometry cimport Range, Window
from planewise._kernels.tasks cimport Loop, SweepTask


# Consecutive sections of the target that share their tables.
ctypedef struct Segment:
    Py_ssize_t first
    Py_ssize_t count
    Py_ssize_t first_lookup
    int lookups
    bint shared


ctypedef struct Sweep:
    const Segment* segments
    Py_ssize_t segment_count
    const Py_ssize_t* offsets
    const unsigned char* tables
    Py_ssize_t channels
    Py_ssize_t lane_size
    Py_ssize_t pixels  # to a section
    Py_ssize_t rows  # that are taken as one
    Py_ssize_t source_step  # from a section to the next, within a segment


cdef class SweepTables:
    cdef Sweep sweep
    cdef bytearray segments, offsets, tables

    cdef Py_ssize_t add_segment(self, const Window* w, Py_ssize_t section, bint may_repeat) except -1


cdef void run_sweep(
    const Sweep* sweep, SweepTask* task, Range pixels, const Loop* rows, const char* source, char* target,
    Py_ssize_t item_size
) noexcept nogil
