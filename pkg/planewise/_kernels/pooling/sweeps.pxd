from planewise._kernels.nest cimport Nest
from planewise._kernels.pooling.geometry cimport Range, Window
from planewise._kernels.tasks cimport RollTask, Segment, SweepTask


ctypedef struct Sweep:
    const Segment* segments  # of a whole row
    Py_ssize_t segment_count
    Py_ssize_t channels
    Py_ssize_t source_step  # lanes from a section to the next, within a segment
    Py_ssize_t target_step


cdef class SweepTables:
    cdef Sweep sweep
    cdef bytearray segments
    cdef list owned

    cdef Py_ssize_t add_segment(
        self, const Window* w, Py_ssize_t first, Py_ssize_t most, Range counted, lane, bint may_repeat
    ) except -1


cdef void run_sweep(
    const Sweep* sweep, SweepTask* task, const RollTask* roll, Range pixels, const Nest* rows,
    const char* source, char* target
) noexcept nogil
