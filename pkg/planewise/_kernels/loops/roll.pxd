"""The roll loop, for small windows that overlap. It goes down a band of rows one vector wide,
and holds in registers what each window shares with the next.

Along a row it folds shifted vectors or, where pixels are small, looks cells up as a sweep does.
"""

from planewise._kernels.codes cimport *
from planewise._kernels.loops.cells cimport *
from planewise._kernels.loops.finish cimport Finisher, emit, emit_sections, for_ready_divisors, is_mean, ready_divisor
from planewise._kernels.loops.sections cimport Row, looked_up, read_section, table_at
from planewise._kernels.loops.vector cimport *
from planewise._kernels.tasks cimport *


# The constants of a loop.
ctypedef struct Shape:
    int kernel  # the rows of a window, and the most cells of each
    int stride
    int sections  # to load from each row; 0 for a fold


# What stays the same down a column.
ctypedef struct Column:
    Band band
    Py_ssize_t source_step
    Py_ssize_t target_step
    const vec* divisors  # by the number of rows that a window lacks
    # For a fold:
    int taps
    Py_ssize_t middle_tap
    Py_ssize_t last_tap
    # For lookups:
    vec tables[MOST_LOOKUPS]
    Py_ssize_t source_pair  # from one section of a vector to its other, if it has two
    Py_ssize_t target_pair
    const char* last_safe  # address from which whole sections can be loaded
    Py_ssize_t ahead
    int reach
    int lanes


cdef inline Row joined(const Reducer* r, Row a, Row b) noexcept nogil:
    return Row(combine(r, a.low, b.low), combine(r, a.high, b.high))


cdef inline Row sections_at(const Reducer* r, Shape shape, const Column* c, const char* p, bint safe) noexcept nogil:
    cdef int lanes = TABLE_BYTES // size_of(r.lane)
    cdef Cells low = read_section(r, p, 0, c.source_pair, min(c.reach, lanes), safe)
    if shape.sections == 1:
        return Row(low, low)
    return Row(low, read_section(r, p, lanes * size_of(r.source), c.source_pair, c.reach - lanes, safe))


cdef inline Row row_at(const Reducer* r, Shape shape, const Column* c, const char* p) noexcept nogil:
    cdef int lanes = (TABLE_BYTES if shape.sections else VECTOR_BYTES) // size_of(r.lane)
    cdef Cells low
    cdef Row row
    if not shape.sections:
        low = read(r, p, 0, lanes, True)
        if likely(c.taps == 3) or not adds(r):
            low = combine(r, low, read(r, p, c.middle_tap, lanes, True))
        if likely(c.taps > 1) or not adds(r):
            low = combine(r, low, read(r, p, c.last_tap, lanes, True))
        return Row(low, low)
    v_prefetch(p + c.ahead)
    if shape.sections * lanes * size_of(r.source) > 64:
        v_prefetch(p + c.ahead + 64)
    if VECTOR_BYTES < 64 and likely(p <= c.last_safe):  # masked loads cost no more
        row = sections_at(r, shape, c, p, True)
    else:
        row = sections_at(r, shape, c, p, False)
    if shape.stride == 1:  # each row serves several windows, so its lookups come first, and leave one vector to hold
        row.low = looked_up(r, row, c.tables, shape.kernel, shape.sections, adds(r))
    return row


cdef inline void emit_window(
    const Reducer* r, const Finisher* f, Shape shape, const Column* c, char* q, const Row* held, Row last, vec divisor
) noexcept nogil:
    cdef Row total = joined(r, joined(r, held[0], held[2]) if shape.kernel == 5 else held[0], last)
    if not shape.sections:
        emit(r, f, q, total.low, divisor, VECTOR_BYTES // size_of(r.lane), True)
        return
    if shape.stride == 2:
        total.low = looked_up(r, total, c.tables, shape.kernel, shape.sections, adds(r))
    emit_sections(r, f, q, c.target_pair, total.low, divisor, c.lanes)


cdef inline void hold(const Reducer* r, Shape shape, Row* held, Row row) noexcept nogil:
    """The rows of a window before its last are held each joined with the next, except the last of them."""
    cdef int t
    for t in range(shape.kernel - 2):
        held[t] = held[t + 1]
    held[shape.kernel - 3] = joined(r, held[shape.kernel - 3], row)
    held[shape.kernel - 2] = row


cdef inline void roll_column(
    const Reducer* r, const Finisher* f, Shape shape, const Column* c, const char* p, char* q
) noexcept nogil:
    cdef Row padding = Row(nothing(r), nothing(r)), row
    cdef Row held[4]
    cdef Py_ssize_t left = c.band.windows - c.band.after, lacking, _
    cdef vec divisor = c.divisors[c.band.before], usual = c.divisors[0], following = usual
    cdef int t
    for t in range(shape.kernel - 1):  # the middle row of a window is always real
        held[t] = padding
        if likely(t >= c.band.before or t >= shape.kernel // 2) and (t < 3 or likely(left >= 0)):
            held[t] = row_at(r, shape, c, p)
        if t:
            held[t - 1] = joined(r, held[t - 1], held[t])
        p += c.source_step
    if shape.kernel == 5 and c.band.before == 2:
        following = c.divisors[1]
    # A fold's few turns are unrolled, so that the prefetcher sees each load go along a row, not down and away.
    for _ in range(left if shape.sections else MOST_FOLDED_ROWS):
        if not likely(left > 0):
            break
        if not shape.sections:
            p, q = v_opaque(p), <char*>v_opaque(q)
        row = row_at(r, shape, c, p)
        emit_window(r, f, shape, c, q, held, row, divisor)
        p, q, divisor, following, left = p + c.source_step, q + c.target_step, following, usual, left - 1
        if shape.stride == 1:
            hold(r, shape, held, row)
        elif likely(left + c.band.after):
            held[0] = joined(r, row, row_at(r, shape, c, p))
            p += c.source_step
    # The windows that lack rows below. In a very low plane they lack some above too.
    for lacking in range(1 - left, c.band.after + 1):
        t = lacking + max(c.band.before - (c.band.windows - 1 - c.band.after + lacking), 0)
        emit_window(r, f, shape, c, q, held, padding, c.divisors[t])
        hold(r, shape, held, padding)
        q += c.target_step


cdef inline void roll_runs(
    const Reducer* r, const Finisher* f, int stride, const Block* block, const RollTask* task, const vec* divisors
) noexcept nogil:
    """One band, of runs that are a vector or more."""
    cdef int lanes = VECTOR_BYTES // size_of(r.lane)
    cdef Py_ssize_t last = block.run - lanes, i, following, j, k
    cdef const char* p
    cdef char* q
    cdef Column c
    c.band, c.source_step, c.target_step, c.divisors = task.whole, task.source_step, task.target_step, divisors
    c.taps, c.middle_tap, c.last_tap = task.taps, task.tap_step * (task.taps > 1), task.tap_step * (task.taps - 1)
    for k in range(block.outer.count):
        for j in range(block.inner.count):
            p, q, i, following = source_at(block, k, j), target_at(block, k, j), 0, task.reading.second_lane
            while True:
                roll_column(r, f, Shape(3, stride, 0), &c, p + i * size_of(r.source), q + i * size_of(f.result))
                if i == last:
                    break
                i, following = min(following, last), following + lanes


cdef inline void roll_segment(
    const Reducer* r, const Finisher* f, Shape shape, Column* c, const SweepTask* sweep, const Segment* segment,
    const char* p, char* q, Loop planes
) noexcept nogil:
    """A vector of two sections takes two turns of the inner loop; an odd last one is taken twice."""
    cdef Loop inner = Loop(segment.count, sweep.source_step * size_of(r.source), sweep.target_step * size_of(f.result))
    cdef int pace = VECTOR_BYTES // TABLE_BYTES, t
    cdef Py_ssize_t i, _
    cdef bint paired
    for t in range(shape.kernel):
        c.tables[t] = v_keep(table_at(segment.tables, t))
    c.reach, c.lanes = segment.reach, segment.lanes
    p, q = p + segment.source * size_of(r.source), q + segment.target * size_of(f.result)
    if inner.count == 1:
        inner, planes = planes, inner
    for _ in range(planes.count):
        i = 0
        while i < inner.count:
            paired = pace == 2 and i + 1 < inner.count
            c.source_pair, c.target_pair = inner.source_step * paired, inner.target_step * paired
            c.last_safe = r.end - 2 * TABLE_BYTES - max(c.source_pair, 0)
            roll_column(r, f, shape, c, p + i * inner.source_step, q + i * inner.target_step)
            i += pace
        p, q = p + planes.source_step, q + planes.target_step


cdef inline void roll_planes(
    const Reducer* r, const Finisher* f, int kernel, int stride, const Block* block, const RollTask* task,
    const vec* divisors
) noexcept nogil:
    """The block's loops go over planes. Those of several bands go one at a time."""
    cdef const SweepTask* sweep = task.sweep
    cdef const Segment* segment
    cdef const char* p
    cdef char* q
    cdef Loop planes = block.inner
    cdef Py_ssize_t first = 0, k = 0, j = 0, i
    cdef Column c
    c.source_step, c.target_step, c.ahead = task.source_step, task.target_step, task.reading.ahead
    while k < block.outer.count:
        p, q = source_at(block, k, j) + first * stride * c.source_step, target_at(block, k, j) + first * c.target_step
        c.band, planes.count = band_at(&task.whole, first, task.band), min(task.planes, block.inner.count - j)
        for i in range(sweep.segment_count):
            segment = &sweep.segments[i]
            c.divisors = divisors + i * MOST_LOOKUPS
            if segment.reach * size_of(r.lane) > TABLE_BYTES:
                roll_segment(r, f, Shape(kernel, stride, 2), &c, sweep, segment, p, q, planes)
            else:
                roll_segment(r, f, Shape(kernel, stride, 1), &c, sweep, segment, p, q, planes)
        first += task.band
        if first >= task.whole.windows:
            first, j = 0, j + planes.count
        if j == block.inner.count:
            j, k = 0, k + 1


cdef inline void roll(const Reducer* r, const Finisher* given, const Block* block, const RollTask* task) noexcept nogil:
    cdef Finisher f = for_ready_divisors(r, given)
    cdef vec divisors[MOST_LOOKUPS * MAX_SEGMENTS]
    cdef vec counts = v_number(1, f.work), divisor
    cdef int i, lacking
    if is_mean(&f):
        for i in range(1 if task.sweep == NULL else task.sweep.segment_count):
            if task.sweep != NULL:
                counts = v_load_sections(task.sweep.segments[i].counts, 0, TABLE_BYTES)
            for lacking in range(task.whole.before + task.whole.after + 1):
                divisor = v_number(task.kernel - lacking if task.counts_rows else 1, f.work)
                divisor = v_multiply(v_multiply(counts, divisor, f.work), v_number(task.divisor, f.work), f.work)
                divisors[MOST_LOOKUPS * i + lacking] = ready_divisor(&f, divisor)
    if task.sweep == NULL and task.stride == 1:
        roll_runs(r, &f, 1, block, task, divisors)
    elif task.sweep == NULL:
        roll_runs(r, &f, 2, block, task, divisors)
    elif task.kernel == 5:
        roll_planes(r, &f, 5, 1, block, task, divisors)
    elif task.stride == 1:
        roll_planes(r, &f, 3, 1, block, task, divisors)
    else:
        roll_planes(r, &f, 3, 2, block, task, divisors)
