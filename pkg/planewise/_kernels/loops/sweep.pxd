"""The sweep loop: fold a few rows in registers, then line up the windows along them by table lookups."""

from libc.stdint cimport uint8_t

from planewise._kernels.codes cimport *
from planewise._kernels.loops.cells cimport *
from planewise._kernels.loops.finish cimport Finisher, divisor_for, finished_simply, twin_of
from planewise._kernels.loops.fold cimport prefetch
from planewise._kernels.loops.vector cimport *
from planewise._kernels.tasks cimport Block, Loop, Segment, SweepTask


# The constants of a loop. Only one with `few` lookups keeps its tables in registers, and it does
# not mind the end of the source.
ctypedef struct Shape:
    int rows
    int lookups
    bint shared
    bint few
    bint wide  # whether to load a second section


cdef inline Cells read_section(
    const Reducer* r, const char* p, Py_ssize_t tap, Py_ssize_t step, int lanes, bint safe
) noexcept nogil:
    cdef int width = TABLE_BYTES // size_of(r.lane) * size_of(r.source)
    cdef Cells cells
    if safe:
        cells.value = kept(r, v_load_sections(p + tap, step, width))
    else:
        cells.value = v_load_section_parts(p + tap, step, width, lanes * size_of(r.source), r.end)
    if r.prepare != READY:
        return prepared(r, cells.value, tap)
    cells.twin = v_load_sections(p + tap + r.twin, step, width) if has_twin(r) else cells.value
    return cells


cdef inline Cells fold_rows(
    const Reducer* r, Shape shape, const char* p, const Py_ssize_t* taps, Py_ssize_t step, int lanes
) noexcept nogil:
    cdef Cells total = read_section(r, p, taps[0], step, lanes, shape.few)
    cdef vec jump
    cdef int t
    for t in range(1, shape.rows):
        total = combine(r, total, read_section(r, p, taps[t], step, lanes, shape.few))
    total = placed(r, total, p)
    total.value = v_keep(total.value)
    if has_twin(r):
        total.twin = v_keep(total.twin)
    if r.operator == BEST and r.prepare != READY and TABLE_BYTES < VECTOR_BYTES:
        jump = v_bits(step // size_of(r.source) - TABLE_BYTES // size_of(r.lane), r.lane)
        total.twin = v_add(total.twin, v_and(jump, v_mask_from(TABLE_BYTES)), r.lane)
    return total


cdef inline void reach(
    const Reducer* r, Shape shape, const char* p, const Py_ssize_t* taps, Py_ssize_t step, Py_ssize_t lanes, Cells* near
) noexcept nogil:
    """Load the one or two sections that hold so many lanes."""
    cdef int section = TABLE_BYTES // size_of(r.lane)
    near[0] = near[1] = fold_rows(r, shape, p, taps, step, min(lanes, section))
    if shape.wide if shape.few else lanes > section:
        near[1] = fold_rows(r, shape, p + section * size_of(r.source), taps, step, min(lanes - section, section))


cdef inline vec table_at(const uint8_t* tables, Py_ssize_t t) noexcept nogil:
    return v_load_sections(<const char*>tables + t * TABLE_BYTES, 0, TABLE_BYTES)


cdef inline Cells look_up(
    const Reducer* r, Shape shape, const Segment* segment, const vec* tables, Py_ssize_t t,
    const char* p, Py_ssize_t step, Cells* near
) noexcept nogil:
    # The shared tables of an extremum have no unused lanes: they repeat a cell instead.
    cdef bint fills = not shape.shared or r.operator == SUM or r.operator == TALLY
    cdef vec table = tables[t] if shape.few else table_at(segment.tables, t)
    cdef Cells cells = nothing(r)
    if not shape.shared:  # these read only scratch memory
        near[0] = read_section(r, p, segment.offsets[t] * size_of(r.lane), step, 0, True)
        near[1] = read_section(r, p, segment.offsets[t] * size_of(r.lane) + TABLE_BYTES, step, 0, True)
    cells.value = v_lookup_pair(near[0].value, near[1].value, table, cells.value, fills)
    cells.twin = v_lookup_pair(near[0].twin, near[1].twin, table, cells.twin, fills)
    return cells


cdef inline Cells sweep_vector(
    const Reducer* r, Shape shape, const Segment* segment, const vec* tables,
    const char* p, const Py_ssize_t* taps, Py_ssize_t step
) noexcept nogil:
    cdef Reducer lanes = r[0]
    cdef Cells near[2]
    cdef Cells total, one
    cdef Py_ssize_t t = 1
    lanes.prepare = READY  # the lookups are not in the order of their positions
    if shape.shared:
        reach(r, shape, p, taps, step, segment.reach, near)
    total = look_up(&lanes, shape, segment, tables, 0, p, step, near)
    # In pairs, which halves both the chain of latencies and the rounding error.
    while t + 1 < shape.lookups:
        one = look_up(&lanes, shape, segment, tables, t, p, step, near)
        one = combine(&lanes, one, look_up(&lanes, shape, segment, tables, t + 1, p, step, near))
        total = combine(&lanes, total, one)
        t += 2
    if t < shape.lookups:
        total = combine(&lanes, total, look_up(&lanes, shape, segment, tables, t, p, step, near))
    return total


cdef inline void sweep_segment(
    const Reducer* r, const Finisher* f, const Block* block, const SweepTask* task, const Segment* given, Shape shape
) noexcept nogil:
    cdef int sections = VECTOR_BYTES // TABLE_BYTES, width = TABLE_BYTES // size_of(r.lane) * size_of(f.result), t
    cdef Segment segment = given[0]
    cdef int size = segment.lanes * size_of(f.result)
    cdef Loop outer = block.outer, middle = block.inner
    cdef Loop inner = Loop(segment.count, task.source_step * size_of(r.source), task.target_step * size_of(f.result))
    cdef Py_ssize_t few_taps[3]
    cdef const Py_ssize_t* taps = task.taps
    cdef vec tables[5]
    cdef vec divisor = v_bits(0, I32)
    cdef Py_ssize_t j, k, left, step, ahead = task.reading.ahead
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
    if f.ending == MEAN or f.ending == SMALL_MEAN:
        divisor = divisor_for(f, v_load_sections(segment.counts, 0, TABLE_BYTES))
    for k in range(outer.count):
        for j in range(middle.count):
            p = block.source + segment.source * size_of(r.source) + k * outer.source_step + j * middle.source_step
            q = block.target + segment.target * size_of(f.result) + k * outer.target_step + j * middle.target_step
            left = inner.count
            while True:
                if unlikely(ahead):
                    prefetch(p, taps, shape.rows, ahead)
                    prefetch(p + 64, taps, shape.rows, ahead)
                # Each section takes one turn of the loop; an odd last turn is taken twice.
                step = inner.source_step if left >= sections else 0
                cells = sweep_vector(r, shape, &segment, tables, p, taps, step)
                if f.ending != AS_IS:
                    cells.value = finished_simply(f, cells.value, divisor)
                step = inner.target_step if left >= sections else 0
                v_store_sections(q, step, cells.value, size, width)
                if has_twin(r):
                    step = twin_of(r, f, q + step) - twin_of(r, f, q)
                    v_store_sections(twin_of(r, f, q), step, cells.twin, segment.lanes * size_of(r.lane), TABLE_BYTES)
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
    cdef int rows = task.count, lookups, i
    cdef bint few, wide
    for i in range(task.segment_count):
        segment = &task.segments[i]
        lookups, few, wide = segment.lookups, common and task.safe, segment.reach * size_of(r.lane) > TABLE_BYTES
        if not segment.shared:
            if r.prepare == READY:
                sweep_segment(r, f, block, task, segment, Shape(1, lookups, False, False, True))
        elif few and rows == lookups == 2 and not wide:
            sweep_segment(r, f, block, task, segment, Shape(2, 2, True, True, False))
        elif few and rows == lookups == 2:
            sweep_segment(r, f, block, task, segment, Shape(2, 2, True, True, True))
        elif few and rows == lookups == 3 and wide:
            sweep_segment(r, f, block, task, segment, Shape(3, 3, True, True, True))
        elif few and rows == lookups == 3:
            sweep_segment(r, f, block, task, segment, Shape(3, 3, True, True, False))
        elif few and r.prepare == READY and rows == 1 and lookups == 2:
            sweep_segment(r, f, block, task, segment, Shape(1, 2, True, True, True))
        elif few and r.prepare == READY and rows == 1 and lookups == 3:
            sweep_segment(r, f, block, task, segment, Shape(1, 3, True, True, True))
        elif few and r.prepare == READY and rows == 1 and lookups == 5:
            sweep_segment(r, f, block, task, segment, Shape(1, 5, True, True, True))
        else:
            sweep_segment(r, f, block, task, segment, Shape(rows, lookups, True, False, False))
