"""The loops of max-unpooling: find the range of some indices, and send values to them."""

from libc.stdint cimport UINT64_MAX, uint64_t
from libc.string cimport memcpy

from planewise._kernels.codes cimport *
from planewise._kernels.loops.vector cimport *
from planewise._kernels.tasks cimport ScatterTask


cdef inline uint64_t index_at(const char* indices, Py_ssize_t i, int size) noexcept nogil:
    cdef uint64_t index = 0
    memcpy(&index, indices + i * size, size)
    return index


cdef inline void index_range(
    const ScatterTask* task, uint64_t* low, uint64_t* high, Type lane
) noexcept nogil:
    """The least and greatest index, less its offset. One below its offset wraps to a huge one."""
    cdef int size = size_of(lane), lanes = VECTOR_BYTES // size
    cdef Py_ssize_t run = task.channels if task.channel_step else task.count, start = 0, i
    cdef vec least = v_bits(-1, lane), greatest = v_bits(0, lane), v
    cdef vec step = v_bits(lanes * task.channel_step, lane), offsets
    cdef vec first = v_multiply(v_lane_numbers(lane), v_bits(task.channel_step, lane), lane)
    cdef char ends[2][VECTOR_BYTES]
    cdef uint64_t lowest = UINT64_MAX, highest = 0, index
    while start < task.count:
        i, offsets = 0, v_add(first, v_bits(task.base, lane), lane)
        while i + lanes <= run:
            v = v_subtract(v_load(task.indices + (start + i) * size), offsets, lane)
            least, greatest = v_min(least, v, lane), v_max(greatest, v, lane)
            i, offsets = i + lanes, v_add(offsets, step, lane)
        for i in range(i, run):
            index = index_at(task.indices, start + i, size) - task.base - i * task.channel_step
            lowest, highest = min(lowest, index), max(highest, index)
        start += run
    v_store(ends[0], least)
    v_store(ends[1], greatest)
    cdef const char* kept = v_opaque(ends[0])  # or the compiler would take each lane out by shuffles
    for i in range(lanes if run >= lanes else 0):
        lowest = min(lowest, index_at(kept, i, size))
        highest = max(highest, index_at(kept + VECTOR_BYTES, i, size))
    low[0], high[0] = lowest, highest


cdef inline void scatter_sized(
    ScatterTask* task, char* target, uint64_t start, uint64_t stop, int item_size, int index_size
) noexcept nogil:
    """Write the values whose place is from `start` to `stop`; `target` is the address of `start`."""
    cdef ScatterTask t = task[0]
    cdef uint64_t span = stop - start, first = t.base * t.channels + start, offset, place
    cdef vec fill = v_load(t.fill)
    cdef Py_ssize_t i = 0, batch = max(64 // t.channels, 1) * t.channels, last, _
    cdef char* filled
    while i < t.count:
        last = min(i + batch, t.count)
        filled = t.unfilled + min(batch * t.spread, t.fill_stop - t.unfilled)
        while filled - t.unfilled >= VECTOR_BYTES:
            v_store(t.unfilled, fill)
            t.unfilled += VECTOR_BYTES
        while t.channels == 1 and i + 8 <= last:
            for _ in range(8):
                place = index_at(t.indices, i, index_size) - first
                if likely(place < span):
                    memcpy(target + place * item_size, t.values + i * item_size, item_size)
                i += 1
        while i < last:
            offset = first
            for _ in range(t.channels):
                place = index_at(t.indices, i, index_size) * t.channels - offset
                if place < span:
                    memcpy(target + place * item_size, t.values + i * item_size, item_size)
                offset += t.channel_step * t.channels - 1
                i += 1
    task.unfilled = t.unfilled


cdef inline void scatter(ScatterTask* task, char* target, uint64_t start, uint64_t stop, int index_size) noexcept nogil:
    if task.item_size == 1:
        scatter_sized(task, target, start, stop, 1, index_size)
    elif task.item_size == 2:
        scatter_sized(task, target, start, stop, 2, index_size)
    elif task.item_size == 4:
        scatter_sized(task, target, start, stop, 4, index_size)
    elif task.item_size == 8:
        scatter_sized(task, target, start, stop, 8, index_size)
    else:
        scatter_sized(task, target, start, stop, 16, index_size)
