"""Lookup tables that reduce windows along a row whose pixels are smaller than a vector.

The tables say which byte of the source goes to which lane, so they cover any stride, dilation,
padding and bins. The sections in the interior of a row share one set. Short rows are taken
several at a time, so that they fill the lanes.
"""

from libc.string cimport memset

from planewise._kernels.machine cimport loops
from planewise._kernels.nest cimport set_loop
from planewise._kernels.pooling.geometry cimport Group, group_at
from planewise._kernels.tasks cimport UNUSED, Block


cdef class SweepTables:
    def __init__(self, Window window, int channels, int lane_size, int pixels, int rows, bint may_repeat):
        """`may_repeat` says that taking a cell twice does no harm."""
        cdef Sweep* sweep = &self.sweep
        cdef Py_ssize_t section = 0
        self.segments, self.offsets, self.tables = bytearray(), bytearray(), bytearray()
        sweep.channels, sweep.lane_size, sweep.pixels, sweep.rows = channels, lane_size, pixels, rows
        sweep.source_step = pixels * window.stride * channels * lane_size
        while section * pixels < rows * window.outputs:
            section += self.add_segment(&window, section, may_repeat)
        sweep.segments, sweep.segment_count = <Segment*><char*>self.segments, len(self.segments) // sizeof(Segment)
        sweep.offsets, sweep.tables = <Py_ssize_t*><char*>self.offsets, <unsigned char*><char*>self.tables

    cdef Py_ssize_t add_segment(self, const Window* w, Py_ssize_t section, bint may_repeat) except -1:
        cdef Py_ssize_t size = self.sweep.channels * self.sweep.lane_size, first = section * self.sweep.pixels
        cdef Py_ssize_t pixels = min(self.sweep.pixels, self.sweep.rows * w.outputs - first)
        cdef Py_ssize_t reach = 2 * loops.table_bytes // size, low = -1, high = 0, offset, p, i
        cdef Segment segment = Segment(section, 1, len(self.offsets) // sizeof(Py_ssize_t), 0, False)
        cdef Group left[64]  # of each pixel's window
        cdef unsigned char table[64]
        for p in range(pixels):
            left[p] = group_at(w, (first + p) % w.outputs, w.outputs, Range(0, w.size))
            left[p].first += (first + p) // w.outputs * w.size
            high = max(high, left[p].first + (left[p].taps - 1) * w.dilation)
        if self.sweep.rows == 1:
            segment.count = max(left[0].outputs // self.sweep.pixels, 1)
        while True:
            if not segment.shared:
                low = -1
                for p in range(pixels):
                    if left[p].taps and (low < 0 or left[p].first < low):
                        low = left[p].first
                segment.shared = segment.lookups == 0 and high - low < reach
            # A lookup takes the next cell of every window that it can reach.
            if not (segment.lookups and segment.shared and may_repeat):
                memset(table, UNUSED, sizeof(table))
            offset = -1
            for p in range(pixels):
                if left[p].taps and left[p].first - low < reach:
                    offset = low * size
                    for i in range(size):
                        table[p * size + i] = (left[p].first - low) * size + i
                    left[p].first += w.dilation
                    left[p].taps -= 1
            if offset < 0:
                break
            self.offsets += (<char*>&offset)[:sizeof(offset)]
            self.tables += (<char*>table)[:loops.table_bytes]
            segment.lookups += 1
        self.segments += (<char*>&segment)[:sizeof(segment)]
        return segment.count


cdef inline void run_sections(
    const Sweep* sweep, const SweepTask* task, const Segment* segment, Py_ssize_t first, Py_ssize_t stop,
    Py_ssize_t lanes, const Loop* rows, const char* source, char* target, Py_ssize_t item_size
) noexcept nogil:
    cdef Loop sections = Loop(stop - first, sweep.source_step, sweep.pixels * sweep.channels * item_size)
    cdef bint along = sections.count >= min(rows.count, 8)
    cdef Block block
    if first < stop:
        block.source = source + (first - segment.first) * sections.source_step
        block.target, block.run = target + first * sections.target_step, lanes
        set_loop(&block.inner if along else &block.outer, &sections, True)
        set_loop(&block.outer if along else &block.inner, rows, True)
        loops.sweep(&block, task)


cdef void run_sweep(
    const Sweep* sweep, SweepTask* task, Range pixels, const Loop* rows, const char* source, char* target,
    Py_ssize_t item_size
) noexcept nogil:
    """Write `pixels` of each row, which start a section. Both addresses are those of pixel 0."""
    cdef Py_ssize_t width = sweep.pixels * sweep.channels, end = pixels.stop * sweep.channels
    cdef Py_ssize_t start = pixels.start // sweep.pixels if pixels.start else 0, whole = end // width
    cdef Py_ssize_t low = 0, high = sweep.segment_count, full = 0, spilling = 0, first, stop, i
    cdef const Segment* segment
    if loops.table_bytes < 64:
        # Short stores are slow, so up to here a store runs over into the section that is written next.
        full = loops.table_bytes // sweep.lane_size
        spilling = max(end - full + width, 0) // width
    while start and high - low > 1:
        i = (low + high) // 2
        if sweep.segments[i].first <= start:
            low = i
        else:
            high = i
    for i in range(low, sweep.segment_count):
        segment = &sweep.segments[i]
        first, stop = max(start, segment.first), segment.first + segment.count
        if first * width >= end:
            break
        task.count, task.shared = segment.lookups, segment.shared
        task.offsets = sweep.offsets + segment.first_lookup
        task.tables = sweep.tables + segment.first_lookup * loops.table_bytes
        run_sections(sweep, task, segment, first, min(stop, spilling), full, rows, source, target, item_size)
        run_sections(sweep, task, segment, max(first, spilling), min(stop, whole), width, rows, source, target, item_size)
        if stop > whole and end > whole * width:
            run_sections(sweep, task, segment, whole, whole + 1, end - whole * width, rows, source, target, item_size)
