"""The making of shuffle tables: a row is cut into segments, whose sections share theirs. Lengths here count lanes."""

from libc.string cimport memcpy, memset

from planewise._pool.passes cimport *
from planewise._simd.vector cimport *


cdef enum:
    MOST_LOOKUPS = 5  # whose tables stay in registers


# Consecutive sections of a row that share their tables.
ctypedef struct Segment:
    Py_ssize_t count
    Py_ssize_t source
    Py_ssize_t target
    Py_ssize_t reach  # of the source, for one section
    int lanes  # to store from each section
    int lookups
    bint shared  # the reach fits two sections, so that all lookups can share one load
    const Py_ssize_t* offsets  # otherwise, where each lookup loads
    const unsigned char* tables  # MOST_LOOKUPS at least, of which the spare ones change nothing
    const unsigned char* shares  # of the divisor, for each lane


# A pass's tables start with this.
ctypedef struct Layout:
    Py_ssize_t source_step  # from a section to the next
    Py_ssize_t target_step
    Py_ssize_t count
    Segment* segments


cdef inline Py_ssize_t segment_at(const Layout* layout, Py_ssize_t lane) noexcept nogil:
    cdef Py_ssize_t low = 0, high = layout.count, middle
    while lane and high - low > 1:
        middle = (low + high) // 2
        if layout.segments[middle].target <= lane:
            low = middle
        else:
            high = middle
    return low


cdef inline Py_ssize_t add_segment(
    const Axis* axes, const Kind* kind, Py_ssize_t first, Py_ssize_t most, Segment* segment, unsigned char* tables
) noexcept nogil:
    """Describe the segment that starts at a pixel, and return the bytes of its tables. Write those unless NULL."""
    cdef const Window* w = &axes[WIDTH].window
    cdef Py_ssize_t channels = axes[CHANNEL].window.size, size = channels * size_of(kind.lane), start = w.size, stop = 0
    cdef Py_ssize_t pixels = min(most, w.outputs - first), span = 2 * SECTION_BYTES // size, low, p, i, t = 0
    cdef bint repeats = is_idempotent(kind.operator)
    cdef Group left[64]  # of each pixel's window
    cdef Py_ssize_t offsets[64 * 64]
    cdef unsigned char* table = tables + 64
    for p in range(pixels):
        left[p] = group_at(w, first + p, w.outputs, Range(0, w.size))
        start, stop = min(start, left[p].first), max(stop, left[p].first + (left[p].taps - 1) * w.dilation + 1)
    segment.count, segment.lanes = max(left[0].outputs // most, 1), pixels * channels
    segment.source, segment.target, segment.reach = start * channels, first * channels, (stop - start) * channels
    segment.shared, segment.shares, segment.tables = stop - start <= span, tables, table
    if tables != NULL:
        memset(tables, 1, 64)
        for p in range(pixels):
            memset(tables + p * channels, <int>min(share_of(&axes[WIDTH], first + p), 255), channels)
    if segment.count > 1 and not axes[WIDTH].share:
        segment.count = max(group_at(w, first, first + segment.count * most, axes[WIDTH].counted).outputs // most, 1)
    while True:
        low = stop
        for p in range(pixels):
            low = min(low, left[p].first) if left[p].taps else low
        if low == stop and segment.lookups < 0:
            segment.lookups = t
        if low == stop and t >= MOST_LOOKUPS:
            break
        low = offsets[t] = start if segment.shared else low
        if tables != NULL and t and segment.shared and repeats:
            memcpy(table, table - SECTION_BYTES, SECTION_BYTES)
        elif tables != NULL:
            memset(table, UNUSED, SECTION_BYTES)
        for p in range(pixels):  # a lookup takes the next cell of every window that it can reach
            if left[p].taps and left[p].first - low < span:
                for i in range(size if tables != NULL else 0):
                    table[p * size + i] = (left[p].first - low) * size + i
                left[p].first, left[p].taps = left[p].first + w.dilation, left[p].taps - 1
        t, table = t + 1, table + SECTION_BYTES
    segment.offsets = <const Py_ssize_t*>table
    for i in range(0 if segment.shared or tables == NULL else t):
        (<Py_ssize_t*>table)[i] = (offsets[i] - start) * channels
    return 64 + t * (SECTION_BYTES + sizeof(Py_ssize_t) * (not segment.shared)) + 63 & ~63


cdef inline Py_ssize_t tabulate(const Axis* axes, const Kind* kind, const Pass* step, char* tables) noexcept nogil:
    cdef const Window* w = &axes[WIDTH].window
    cdef Py_ssize_t pixels = step.grain, channels = axes[CHANNEL].window.size, most = most_segments(w, pixels)
    cdef Py_ssize_t size = sizeof(Layout) + most * sizeof(Segment) + 63 & ~63, first = 0
    cdef Layout layout = Layout(pixels * channels * w.stride if w.outputs > pixels else 0, pixels * channels, 0, NULL)
    cdef Segment segment
    layout.segments = <Segment*>(<size_t>tables + sizeof(Layout))
    while first < w.outputs:
        if layout.count == most:
            return -1
        segment.lookups = -1
        size += add_segment(
            axes, kind, first, pixels, &segment, NULL if tables == NULL else <unsigned char*>tables + size
        )
        if tables != NULL:
            layout.segments[layout.count] = segment
        first, layout.count = first + pixels * segment.count, layout.count + 1
    if tables != NULL:
        (<Layout*>tables)[0] = layout
    return size


cdef inline Py_ssize_t most_segments(const Window* w, Py_ssize_t pixels) noexcept nogil:
    cdef Py_ssize_t sections = ceil_divide(w.outputs, pixels), groups = count_groups(w)
    return min(sections, 3 * groups + 6 if w.dilation > w.stride else ceil_divide(groups, pixels) + 6)
