"""Lookup tables that reduce windows along a row whose pixels are smaller than a vector.

The tables say which byte of the source goes to which lane, so they cover any stride, dilation,
padding and bins. The sections in the interior of a row share one set.
"""

import numpy as np

from libc.string cimport memcpy, memset

from planewise._kernels.codes cimport MOST_LOOKUPS, UNUSED, size_of
from planewise._kernels.machine cimport loops
from planewise._kernels.nest cimport walk_loops
from planewise._kernels.pooling.geometry cimport Group, group_at
from planewise._kernels.tasks cimport MAX_SEGMENTS, Block, BlockLoop, Loop, source_at, target_at


# Each segment goes over all the rows of a call, so those must stay in the first cache.
cdef Py_ssize_t CHUNK_BYTES = 12 << 10


cdef const char* aligned_copy(list owner, data) except NULL:
    """Keep some bytes at the start of a cache line, for as long as their owner lives."""
    cdef bytes given = bytes(data)
    cdef bytearray room = bytearray(len(given) + 64)
    owner.append(room)
    return <const char*>memcpy(<char*>room + (-<Py_ssize_t><char*>room & 63), <const char*>given, len(given))


cdef class SweepTables:
    def __init__(self, Window window, Range counted, int channels, lane, int pixels, bint may_repeat):
        """A section has `pixels` in lanes of the dtype `lane`. `may_repeat` if taking a cell twice does no harm."""
        cdef Sweep* sweep = &self.sweep
        cdef Py_ssize_t first = 0
        self.segments, self.owned = bytearray(), []
        sweep.channels, sweep.target_step = channels, pixels * channels
        sweep.source_step = pixels * channels * window.stride if window.outputs > pixels else 0
        while first < window.outputs:
            first += pixels * self.add_segment(&window, first, pixels, counted, lane, may_repeat)
        sweep.segments, sweep.segment_count = <Segment*><char*>self.segments, len(self.segments) // sizeof(Segment)

    cdef Py_ssize_t add_segment(
        self, const Window* w, Py_ssize_t first, Py_ssize_t most, Range counted, lane, bint may_repeat
    ) except -1:
        cdef Py_ssize_t channels = self.sweep.channels, size = channels * lane.itemsize
        cdef Py_ssize_t pixels = min(most, w.outputs - first), reach = 2 * loops.table_bytes // size
        cdef Py_ssize_t start = w.size, stop = 0, low, offset, p, i
        cdef Segment segment
        cdef Group left[64]  # of each pixel's window
        cdef unsigned char table[64]
        offsets, tables, counts = bytearray(), bytearray(), np.ones(64, lane)
        for p in range(pixels):
            left[p] = group_at(w, first + p, w.outputs, Range(0, w.size))
            start, stop = min(start, left[p].first), max(stop, left[p].first + (left[p].taps - 1) * w.dilation + 1)
        if counted.start < counted.stop:
            taps = [group_at(w, first + p, w.outputs, counted).taps for p in range(pixels)]
            counts[:pixels * channels] = np.repeat(taps, channels)
        segment.count, segment.lanes = max(left[0].outputs // most, 1), pixels * channels
        segment.source, segment.target, segment.reach = start * channels, first * channels, (stop - start) * channels
        segment.shared, segment.lookups = stop - start <= reach, 0
        while True:
            low = stop
            for p in range(pixels):
                low = min(low, left[p].first) if left[p].taps else low
            if low == stop:
                break
            low = start if segment.shared else low
            if not (segment.lookups and segment.shared and may_repeat):
                memset(table, UNUSED, sizeof(table))
            # A lookup takes the next cell of every window that it can reach.
            for p in range(pixels):
                if left[p].taps and left[p].first - low < reach:
                    for i in range(size):
                        table[p * size + i] = (left[p].first - low) * size + i
                    left[p].first += w.dilation
                    left[p].taps -= 1
            offset = (low - start) * channels
            offsets += (<char*>&offset)[:sizeof(offset)]
            tables += (<char*>table)[:loops.table_bytes]
            segment.lookups += 1
        if not may_repeat:
            memset(table, UNUSED, sizeof(table))
        tables += (<char*>table)[:loops.table_bytes] * (MOST_LOOKUPS - segment.lookups)
        segment.offsets = <const Py_ssize_t*>aligned_copy(self.owned, offsets)
        segment.tables = <const unsigned char*>aligned_copy(self.owned, tables)
        segment.counts = aligned_copy(self.owned, counts)
        self.segments += (<char*>&segment)[:sizeof(segment)]
        return segment.count


cdef inline Py_ssize_t furthest(const Loop* loop) noexcept nogil:
    return max((loop.count - 1) * loop.source_step, 0)


cdef void sweep_in_chunks(const Block* block, const void* any_task) noexcept nogil:
    cdef SweepTask* task = <SweepTask*>any_task
    cdef Py_ssize_t size = size_of(task.reading.recipe.source), row = 0, overrun = 0, k = 0, room, j
    cdef Block chunk
    for j in range(task.segment_count):
        row = max(row, task.segments[j].source + (task.segments[j].count - 1) * task.source_step)
    row = row * size + 2 * loops.vector_bytes
    for j in range(task.count):
        overrun = max(overrun, row + task.taps[j])
    cdef Py_ssize_t pitch = max(block.inner.source_step, -block.inner.source_step, 16)
    cdef Py_ssize_t rows = max(CHUNK_BYTES // min((row - task.segments[0].source * size) * task.count, pitch), 1)
    cdef Py_ssize_t planes = max(rows // block.inner.count, 1)
    j = 0
    chunk.outer.source_step, chunk.outer.target_step = block.outer.source_step, block.outer.target_step
    chunk.inner.source_step, chunk.inner.target_step = block.inner.source_step, block.inner.target_step
    while k < block.outer.count:
        chunk.source, chunk.target = source_at(block, k, j), target_at(block, k, j)
        chunk.outer.count = 1 if j else min(planes, block.outer.count - k)
        chunk.inner.count = min(rows, block.inner.count - j)
        room = task.reading.end - chunk.source - overrun
        # Rows near the end of the source take a slower loop, so keep those few.
        if furthest(&chunk.outer) + furthest(&chunk.inner) > room > 2048:
            if chunk.outer.count > 1:
                chunk.outer.count -= 1
            else:
                chunk.inner.count = min(max(room // pitch, 1), chunk.inner.count)
        task.safe = furthest(&chunk.outer) + furthest(&chunk.inner) <= room
        loops.sweep(&chunk, task)
        j += chunk.inner.count
        if j == block.inner.count:
            j, k = 0, k + chunk.outer.count


cdef inline void add_part(
    const Sweep* sweep, SweepTask* task, const Segment* segment, Py_ssize_t first, Py_ssize_t stop, int lanes
) noexcept nogil:
    cdef Segment* part = &task.segments[task.segment_count]
    if first < stop:
        part[0] = segment[0]
        part.count, part.lanes = stop - first, lanes
        part.source += first * sweep.source_step
        part.target += first * sweep.target_step
        task.segment_count += 1


cdef void run_sweep(
    const Sweep* sweep, SweepTask* task, const RollTask* roll, Range pixels, const Nest* rows,
    const char* source, char* target
) noexcept nogil:
    """Write `pixels` of each row, which start a section. Both addresses are those of pixel 0.

    A `roll`, if there is one, takes the segments from the task and does the work.
    """
    cdef BlockLoop loop = sweep_in_chunks if roll == NULL else loops.roll
    cdef const void* argument = <const void*>task if roll == NULL else <const void*>roll
    cdef Py_ssize_t start = pixels.start * sweep.channels, end = pixels.stop * sweep.channels, width = sweep.target_step
    cdef Py_ssize_t low = 0, high = sweep.segment_count, first, whole, spilling, i
    # Without masks a short store is slow, so one may run over into the section that is written next.
    cdef int full = loops.table_bytes // size_of(task.reading.recipe.lane) if loops.table_bytes < 64 else width
    cdef const Segment* segment
    while start and high - low > 1:
        i = (low + high) // 2
        if sweep.segments[i].target <= start:
            low = i
        else:
            high = i
    task.source_step, task.target_step, task.segment_count = sweep.source_step, width, 0
    for i in range(low, sweep.segment_count):
        segment = &sweep.segments[i]
        if segment.target >= end:
            break
        if task.segment_count > MAX_SEGMENTS - 3:
            walk_loops(rows.loops, rows.depth, 1, loop, argument, source, target)
            task.segment_count = 0
        first = (start - segment.target) // width if start > segment.target else 0
        whole = spilling = segment.count
        if end - segment.target < (whole - 1) * width + max(full, width):
            whole = min((end - segment.target) // width, whole)
            spilling = min(max(end - segment.target - full + width, 0) // width, whole)
        add_part(sweep, task, segment, first, spilling, full)
        add_part(sweep, task, segment, max(first, spilling), whole, width)
        if whole < segment.count and end > segment.target + whole * width:
            add_part(sweep, task, segment, whole, whole + 1, end - segment.target - whole * width)
    walk_loops(rows.loops, rows.depth, 1, loop, argument, source, target)
