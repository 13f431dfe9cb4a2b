"""The sweep loop: fold a few rows in registers, then line up the windows along them by table lookups."""

from planewise._kernels.codes cimport *
from planewise._kernels.loops.cells cimport *
from planewise._kernels.loops.finish cimport Finisher, divisor_for, emit_sections, is_mean
from planewise._kernels.loops.fold cimport prefetch
from planewise._kernels.loops.sections cimport Row, look_up, looked_up, read_section, table_at
from planewise._kernels.loops.vector cimport *
from planewise._kernels.tasks cimport Block, Loop, Segment, SweepTask


# The constants of a loop. One with `few` lookups keeps its tables in registers, and
# does not mind the end of the source.
ctypedef struct Shape:
    int rows
    int lookups
    bint shared
    bint few
    int sections  # that its few lookups share


cdef inline vec across_sections(const Reducer* r, vec positions, Py_ssize_t step) noexcept nogil:
    """Positions that were counted as if the two sections of a vector were adjacent, and not `step` apart."""
    if TABLE_BYTES == VECTOR_BYTES:
        return positions
    cdef vec jump = v_bits(step // size_of(r.source) - TABLE_BYTES // size_of(r.lane), r.lane)
    return v_add(positions, v_and(jump, v_mask_from(TABLE_BYTES)), r.lane)


cdef inline Cells fold_rows(
    const Reducer* r, Shape shape, const char* p, const Py_ssize_t* taps, Py_ssize_t step, int lanes
) noexcept nogil:
    cdef Cells total = read_section(r, p, taps[0], step, lanes, shape.few)
    cdef int t
    for t in range(1, shape.rows):
        total = combine(r, total, read_section(r, p, taps[t], step, lanes, shape.few))
    total = placed(r, total, p)
    total.value = v_keep(total.value)
    if has_twin(r):
        total.twin = v_keep(total.twin)
    if r.operator == BEST and r.prepare != READY:
        total.twin = across_sections(r, total.twin, step)
    return total


cdef inline Cells best_in_order(
    const Reducer* r, Shape shape, const vec* tables, const char* p, const Py_ssize_t* taps, Py_ssize_t step
) noexcept nogil:
    """Look up each row in turn. No tie then needs its positions, and those are the same for every section."""
    cdef int section = TABLE_BYTES // size_of(r.lane), row, t
    cdef vec numbers = v_lane_numbers(r.lane)
    cdef Cells total = nothing(r), of_row = total, found
    cdef Row near
    for row in range(shape.rows):
        near.low = near.high = read_section(r, p, taps[row], step, section, True)
        if shape.sections == 2:
            near.high = read_section(r, p, taps[row] + section * size_of(r.source), step, section, True)
        near.low.twin, near.high.twin = v_add(near.low.twin, numbers, r.lane), v_add(near.high.twin, numbers, r.lane)
        for t in range(shape.lookups):
            found = look_up(r, near, tables[t], shape.sections, False)
            if t:
                found = combine(r, of_row, found)
            of_row = found
        if row:
            of_row = combine(r, total, of_row)
        total = of_row
    total.twin = v_add(total.twin, v_bits(<size_t>(p - r.origin) // size_of(r.source), r.lane), r.lane)
    total.twin = across_sections(r, total.twin, step)
    return total


cdef inline Cells lookup_at(
    const Reducer* r, Shape shape, const Segment* segment, Py_ssize_t t, const char* p, Py_ssize_t step, Row near
) noexcept nogil:
    if not shape.shared:  # these read only scratch memory
        near.low = read_section(r, p, segment.offsets[t] * size_of(r.lane), step, 0, True)
        near.high = read_section(r, p, segment.offsets[t] * size_of(r.lane) + TABLE_BYTES, step, 0, True)
    return look_up(r, near, table_at(segment.tables, t), 2, adds(r) or not shape.shared)


cdef inline Cells sweep_vector(
    const Reducer* r, Shape shape, const Segment* segment, const vec* tables,
    const char* p, const Py_ssize_t* taps, Py_ssize_t step
) noexcept nogil:
    cdef int section = TABLE_BYTES // size_of(r.lane)
    cdef Reducer lanes = r[0]
    cdef Row near = Row(nothing(r), nothing(r))
    cdef Cells total, one
    cdef Py_ssize_t t = 1
    if shape.few and r.operator == BEST and r.prepare != READY:
        return best_in_order(r, shape, tables, p, taps, step)
    if shape.shared:
        near.low = near.high = fold_rows(r, shape, p, taps, step, min(segment.reach, section))
        if shape.sections == 2 if shape.few else segment.reach > section:
            near.high = fold_rows(
                r, shape, p + section * size_of(r.source), taps, step, min(segment.reach - section, section)
            )
    if shape.few:
        return looked_up(r, near, tables, shape.lookups, shape.sections, adds(r))
    lanes.prepare = READY  # the lookups are not in the order of their positions
    total = lookup_at(&lanes, shape, segment, 0, p, step, near)
    while t + 1 < shape.lookups:  # in the order of `looked_up`, to give the same bits
        one = lookup_at(&lanes, shape, segment, t, p, step, near)
        one = combine(&lanes, one, lookup_at(&lanes, shape, segment, t + 1, p, step, near))
        total = combine(&lanes, total, one)
        t += 2
    if t < shape.lookups:
        total = combine(&lanes, total, lookup_at(&lanes, shape, segment, t, p, step, near))
    return total


cdef inline void sweep_segment(
    const Reducer* r, const Finisher* f, const Block* block, const SweepTask* task, const Segment* given, Shape shape
) noexcept nogil:
    cdef int sections = VECTOR_BYTES // TABLE_BYTES, t
    cdef Segment segment = given[0]
    cdef Loop outer = block.outer, middle = block.inner
    cdef Loop inner = Loop(segment.count, task.source_step * size_of(r.source), task.target_step * size_of(f.result))
    cdef Py_ssize_t few_taps[3]
    cdef const Py_ssize_t* taps = task.taps
    cdef vec tables[MOST_LOOKUPS]
    cdef vec divisor = v_bits(0, I32)
    cdef Py_ssize_t j, k, left, ahead = task.reading.ahead
    cdef const char* p
    cdef char* q
    cdef Cells cells
    if inner.count < min(middle.count, 6):
        outer, middle, inner = inner, outer, middle
    if shape.few:
        for t in range(shape.lookups):
            tables[t] = v_keep(table_at(segment.tables, t))
        for t in range(shape.rows):
            few_taps[t] = taps[t]
        taps = few_taps
    if is_mean(f):
        divisor = divisor_for(f, v_load_sections(segment.counts, 0, TABLE_BYTES))
    for k in range(outer.count):
        for j in range(middle.count):
            p = block.source + segment.source * size_of(r.source) + k * outer.source_step + j * middle.source_step
            q = block.target + segment.target * size_of(f.result) + k * outer.target_step + j * middle.target_step
            left = inner.count
            while True:
                if unlikely(ahead):
                    prefetch(p, taps, shape.rows, ahead)
                    if shape.sections * TABLE_BYTES // size_of(r.lane) * size_of(r.source) > 64:
                        prefetch(p + 64, taps, shape.rows, ahead)
                # Each section takes one turn of the loop; an odd last turn is taken twice.
                cells = sweep_vector(r, shape, &segment, tables, p, taps, inner.source_step if left >= sections else 0)
                emit_sections(r, f, q, inner.target_step if left >= sections else 0, cells, divisor, segment.lanes)
                p += sections * inner.source_step
                q += sections * inner.target_step
                left -= sections
                if left <= 0:
                    break


cdef inline void sweep(
    const Reducer* r, const Finisher* f, const Block* block, const SweepTask* task, bint common
) noexcept nogil:
    """The block's loops go over rows. Only a `common` reduction gets loops for small windows."""
    cdef const Segment* segment
    cdef bint few = common and task.safe, one_row = few and r.prepare == READY and task.count == 1
    cdef int rows = task.count, lookups, i
    cdef Reducer by_ranks = r[0]
    by_ranks.compares_floats = False
    for i in range(task.segment_count):
        segment = &task.segments[i]
        lookups = segment.lookups
        if not segment.shared:
            if r.prepare == READY:
                sweep_segment(r, f, block, task, segment, Shape(1, lookups, False, False, 2))
            continue
        # Spare tables round the lookups up to those of a quick loop. The slow one follows, to give the same bits.
        lookups = MOST_LOOKUPS if rows == 1 and lookups == 4 else max(lookups, 2 if rows == 2 else 3)
        if few and rows == lookups == 2 and segment.reach * size_of(r.lane) <= TABLE_BYTES:
            sweep_segment(r, f, block, task, segment, Shape(2, 2, True, True, 1))
        elif few and rows == lookups == 2:
            sweep_segment(r, f, block, task, segment, Shape(2, 2, True, True, 2))
        elif few and rows == lookups == 3:
            sweep_segment(r, f, block, task, segment, Shape(3, 3, True, True, 2))
        elif one_row and lookups == 3:
            sweep_segment(r, f, block, task, segment, Shape(1, 3, True, True, 2))
        elif one_row and lookups == MOST_LOOKUPS:
            sweep_segment(r, f, block, task, segment, Shape(1, MOST_LOOKUPS, True, True, 2))
        else:
            sweep_segment(&by_ranks, f, block, task, segment, Shape(rows, lookups, True, False, 2))
