"""Shuffle tables: the general way to reduce windows along a row of small pixels.

A few rows are reduced lane by lane, and table lookups then line up the cells of each window. The tables say
which byte goes to which lane, so they cover any stride, dilation, padding and bins. The target is made a section
at a time, and the sections in the interior of a row share their tables. Lengths here count lanes.
"""

from libc.math cimport ceil

from planewise._pool.nchw.segments cimport *
from planewise._pool.nhwc.direct cimport *
from planewise._pool.reductions.emit cimport *


cdef enum:
    MOST_ROWS = 4
    MOST_PARTS = 16  # of a row, in one call of the loop
    MOST_TABLE_BYTES = 512 << 10
    CHUNK_BYTES = 12 << 10  # each segment goes over all the rows of a call, so those must stay in the first cache


ctypedef struct Task:
    Reading reading
    const char* start  # where readable memory begins
    BlockLoop loop
    const Taps* rows
    const Layout* layout
    bint safe  # whether whole vectors can be loaded without reaching the end
    bint divides
    int count
    Segment parts[MOST_PARTS]


# The constants of a loop. One with `few` lookups keeps its tables in registers, and does not mind the end.
ctypedef struct Shape:
    int rows
    int lookups
    bint shared
    bint few
    int sections  # that its few lookups share


# Two sections that follow one another.
ctypedef struct Row:
    Cells low
    Cells high


cdef LoopTable loops


cdef inline vec table_at(const Segment* segment, Py_ssize_t t) noexcept nogil:
    return v_load_sections(<const char*>segment.tables + t * SECTION_BYTES, 0, SECTION_BYTES)


cdef inline Cells read_section(const Reducer* r, const char* p, Py_ssize_t step, int lanes, bint safe) noexcept nogil:
    """A vector of two sections has its other one `step` further on. Unless it is `safe`, only `lanes` may be read."""
    cdef int width = r.width * SECTION_BYTES // VECTOR_BYTES
    cdef Cells cells
    if safe:
        cells = same(kept(r, v_load_sections(p, step, width)))
    else:
        cells = same(v_load_section_parts(p, step, lanes * size_of(r.kind.source), width, r.reading.end))
    if r.kind.prepare != READY:
        return prepared(r, cells.value, p, 0, lanes)
    if r.kind.fields > 1:
        cells.second = v_load_sections(p + r.reading.source_field, step, width)
    if r.kind.fields > 2:
        cells.third = v_load_sections(p + 2 * r.reading.source_field, step, width)
    return cells


cdef inline Cells fold_rows(
    const Reducer* r, Shape shape, const char* p, const Py_ssize_t* taps, Py_ssize_t step, int lanes
) noexcept nogil:
    cdef Cells total = read_section(r, p, step, lanes, shape.few)
    cdef int t
    for t in range(1, shape.rows):
        total = combine(r, total, read_section(r, p + taps[t], step, lanes, shape.few))
    total.value = v_keep(total.value)
    return total


cdef inline Cells look_up(const Reducer* r, Row row, vec table, int sections) noexcept nogil:
    """A sum's unused lanes are zeros. An extremum has none, as it can repeat a cell."""
    cdef bint zeroes = not idempotent(r)
    if sections == 1:
        return same(v_lookup(row.low.value, table, zeroes))
    return Cells(
        v_lookup_pair(row.low.value, row.high.value, table, zeroes),
        v_lookup_pair(row.low.second, row.high.second, table, zeroes),
        v_lookup_pair(row.low.third, row.high.third, table, zeroes),
    )


cdef inline Cells lookup_at(
    const Reducer* r, Shape shape, const Segment* segment, const vec* tables, int t, const char* p, Py_ssize_t step,
    Row row
) noexcept nogil:
    cdef vec table = tables[t] if shape.few else table_at(segment, t)
    if shape.shared:
        return look_up(r, row, table, shape.sections)
    p += segment.offsets[t] * size_of(r.kind.lane)  # these read only scratch memory
    row = Row(read_section(r, p, step, 0, True), read_section(r, p + SECTION_BYTES, step, 0, True))
    if idempotent(r):
        return choose(r, v_greater(v_zero(), table, I8), nothing(r), look_up(r, row, table, 2))
    return look_up(r, row, table, 2)


cdef inline bint pairs_bytes(const Reducer* r, Shape shape) noexcept nogil:
    """Then one lookup brings each window's two bytes together, and they widen as they add."""
    return shape.few and shape.lookups == 2 and has_bias(r) and size_of(r.kind.source) == 1


cdef inline void pair_tables(const Reducer* r, Shape shape, vec* tables) noexcept nogil:
    """Make the first a table of bytes, and the second what takes off their zero points."""
    cdef vec left = v_and(v_shift_right(tables[0], 9, I16), v_bits(0xFF, I16))
    tables[0] = v_or(left, v_shift_left(v_shift_right(tables[1], 9, I16), 8, I16))
    tables[1] = v_add_byte_pairs(v_zero(), v_lookup(v_bits(r.numbers.zero_point, U8), tables[0], True), r.kind.source)
    tables[1] = v_multiply(tables[1], v_bits(-shape.rows, I16), I16)


cdef inline Cells reduce_sections(
    const Reducer* r, Shape shape, const Segment* segment, const vec* tables, const char* p, const Py_ssize_t* taps,
    Py_ssize_t step
) noexcept nogil:
    cdef int section = SECTION_BYTES // size_of(r.kind.lane), t = 1
    cdef Row row = Row(nothing(r), nothing(r))
    cdef Cells total, one
    if pairs_bytes(r, shape):
        total = same(tables[1])
        for t in range(shape.rows):
            one = same(v_lookup(v_load_sections(p + taps[t] * (t > 0), step, SECTION_BYTES), tables[0], True))
            total.value = v_add_byte_pairs(total.value, one.value, r.kind.source)
        return total
    if shape.shared:
        row.low = row.high = fold_rows(r, shape, p, taps, step, min(segment.reach, section))
        if shape.sections == 2 if shape.few else segment.reach > section:
            row.high = fold_rows(
                r, shape, p + section * size_of(r.kind.source), taps, step, min(segment.reach - section, section)
            )
    total = lookup_at(r, shape, segment, tables, 0, p, step, row)
    while t + 1 < shape.lookups:  # in pairs, which halves both the chain of latencies and the rounding error
        one = lookup_at(r, shape, segment, tables, t, p, step, row)
        total = combine(r, total, combine(r, one, lookup_at(r, shape, segment, tables, t + 1, p, step, row)))
        t += 2
    if t < shape.lookups:
        total = combine(r, total, lookup_at(r, shape, segment, tables, t, p, step, row))
    return total


cdef inline void emit_sections(
    const Reducer* r, const Emitter* e, char* q, Py_ssize_t step, Cells cells, vec divisor, int lanes
) noexcept nogil:
    cdef int size = size_of(r.kind.result)
    v_store_sections(
        q, step, emitted(r, e, cells.value, divisor), lanes * size, SECTION_BYTES // size_of(r.kind.lane) * size
    )
    if r.kind.fields > 1:
        v_store_sections(q + r.reading.target_field, step, cells.second, lanes * size, SECTION_BYTES)
    if r.kind.fields > 2:
        v_store_sections(q + 2 * r.reading.target_field, step, cells.third, lanes * size, SECTION_BYTES)


cdef inline void prefetch(const Reducer* r, Shape shape, const char* p, const Py_ssize_t* taps) noexcept nogil:
    cdef int t
    if PREFETCHES and unlikely(r.reading.ahead):
        for t in range(shape.rows):
            v_prefetch(p + taps[t] + 4 * r.reading.ahead)
            if shape.sections * r.width > 64:
                v_prefetch(p + taps[t] + 4 * r.reading.ahead + 64)


cdef inline Py_ssize_t reduce_joined(
    const Reducer* r, const Emitter* e, Shape shape, const vec* tables, const char* p, char* q, const Py_ssize_t* taps,
    Loop along, vec divisor
) noexcept nogil:
    """Pairs of bytes, where one load from a little earlier has two sections. Return how many sections are done."""
    cdef int early = SECTION_BYTES - along.source_step, u, t
    cdef vec lower = v_and_not(v_bits(early, U8), v_or(v_mask_from(SECTION_BYTES), v_greater(v_zero(), tables[0], I8)))
    cdef vec table = v_add(tables[0], lower, U8), numbers = v_and(v_lane_numbers(U8), v_bits(SECTION_BYTES - 1, U8))
    cdef vec gaps = v_greater(numbers, v_bits(along.target_step - 1, U8), I8)
    cdef vec closing = v_add(numbers, v_and(gaps, v_bits(SECTION_BYTES // 2 - along.target_step, U8)), U8)
    cdef Py_ssize_t turns = max(along.count - 1, 0) // 4, _
    cdef const char* ahead = p + 2 * r.reading.ahead + shape.rows * taps[1]
    cdef vec totals[2]
    p -= early
    for _ in range(turns):
        for t in range(shape.rows):
            v_prefetch(ahead + t * 64)
        for u in range(2):
            totals[u] = tables[1]
            for t in range(shape.rows):
                totals[u] = v_add_byte_pairs(
                    totals[u], v_lookup(v_load(p + taps[t] * (t > 0)), table, True), r.kind.source
                )
            totals[u], p = finished(r, e, totals[u], divisor), p + 2 * along.source_step
        totals[0] = v_lookup(v_narrow_pair(totals[0], totals[1], r.kind.result), closing, False)
        v_store_sections(q, 2 * along.target_step, totals[0], SECTION_BYTES, SECTION_BYTES)
        q, ahead = q + 4 * along.target_step, ahead + 4 * shape.rows * along.source_step
    return 4 * turns


cdef inline void reduce_segment(
    const Reducer* r, const Emitter* e, const Block* block, const Task* task, const Segment* given, Shape shape
) noexcept nogil:
    cdef int sections = VECTOR_BYTES // SECTION_BYTES, size = size_of(r.kind.source), t
    cdef int full = SECTION_BYTES // size_of(r.kind.lane)
    cdef Segment segment = given[0]
    cdef Loop outer = block.outer, middle = block.inner
    cdef Loop inner = Loop(
        segment.count, task.layout.source_step * size, task.layout.target_step * size_of(r.kind.result)
    )
    cdef Py_ssize_t few_taps[3]
    cdef const Py_ssize_t* taps = &task.rows.offsets[0]
    cdef vec tables[MOST_LOOKUPS]
    cdef vec divisor = ready_divisors(
        r, e, 1, v_load_sections(<const char*>segment.shares, 0, SECTION_BYTES // size_of(r.kind.lane))
    )
    cdef Py_ssize_t j, k, left, done, _
    cdef const char* p
    cdef char* q
    cdef Cells cells
    cdef bint joins = (
        sections == 2 and pairs_bytes(r, shape) and narrows(r) and segment.lanes == full and inner.count >= 6
        and segment.reach <= inner.source_step <= SECTION_BYTES and 2 * inner.target_step >= full
    )
    if inner.count < min(middle.count, 6):
        outer, middle, inner = inner, outer, middle
    if shape.few:
        for t in range(shape.lookups):
            tables[t] = v_keep(table_at(&segment, t))
        for t in range(shape.rows):
            few_taps[t] = taps[t]
        taps = few_taps
    if pairs_bytes(r, shape):
        pair_tables(r, shape, tables)
    for k in range(outer.count):
        for j in range(middle.count):
            p = block.source + segment.source * size + k * outer.source_step + j * middle.source_step
            q = block.target + segment.target * size_of(r.kind.result) + k * outer.target_step + j * middle.target_step
            left = inner.count
            if joins and p + min(taps[1], 0) - SECTION_BYTES >= task.start:
                done = reduce_joined(r, e, shape, tables, p, q, taps, inner, divisor)
                p, q, left = p + done * inner.source_step, q + done * inner.target_step, left - done
            while UNROLL > 1 and shape.few and shape.rows == 2 and segment.lanes == full and left >= sections * UNROLL:
                prefetch(r, shape, p, taps)
                for _ in range(UNROLL):
                    cells = reduce_sections(r, shape, &segment, tables, p, taps, inner.source_step)
                    emit_sections(r, e, q, inner.target_step, cells, divisor, full)
                    p, q = v_opaque(p + sections * inner.source_step), v_opaque(q + sections * inner.target_step)
                left -= sections * UNROLL
            while left > 0:
                prefetch(r, shape, p, taps)
                # Each section takes one turn of the loop; an odd last turn is taken twice.
                cells = reduce_sections(
                    r, shape, &segment, tables, p, taps, inner.source_step if left >= sections else 0
                )
                emit_sections(r, e, q, inner.target_step if left >= sections else 0, cells, divisor, segment.lanes)
                p, q, left = p + sections * inner.source_step, q + sections * inner.target_step, left - sections


cdef inline void loop(Reducer r, bint common, const Block* block, const void* given) noexcept nogil:
    """The block's loops go over rows."""
    cdef const Task* task = <const Task*>given
    cdef Emitter e = emitter(&r, task.divides)
    cdef const Segment* segment
    cdef int rows = task.rows.count, size = size_of(r.kind.lane), lookups, i
    cdef bint few = common and task.safe and r.kind.fields == 1
    cdef bint one_row = (common or counts_often(&r.kind)) and task.safe and r.kind.prepare == READY and rows == 1
    for i in range(task.count):
        segment = &task.parts[i]
        lookups = segment.lookups
        if not segment.shared:
            if r.kind.prepare == READY:
                reduce_segment(&r, &e, block, task, segment, Shape(1, lookups, False, False, 2))
            continue
        # Spare tables round the lookups up to those of a quick loop. The slow one follows, to give the same bits.
        lookups = MOST_LOOKUPS if rows == 1 and lookups == 4 else max(lookups, 2 if rows == 2 else 3)
        if (
            few and rows == lookups == 2 and SECTION_BYTES > 16
            and segment.reach * size <= SECTION_BYTES
        ):
            reduce_segment(&r, &e, block, task, segment, Shape(2, 2, True, True, 1))
        elif few and rows == lookups == 2:
            reduce_segment(&r, &e, block, task, segment, Shape(2, 2, True, True, 2))
        elif few and rows == lookups == 3 and SECTION_BYTES > 16 and segment.reach * size <= SECTION_BYTES:
            reduce_segment(&r, &e, block, task, segment, Shape(3, 3, True, True, 1))
        elif few and rows == lookups == 3:
            reduce_segment(&r, &e, block, task, segment, Shape(3, 3, True, True, 2))
        elif one_row and lookups == 3:
            reduce_segment(&r, &e, block, task, segment, Shape(1, 3, True, True, 2))
        elif one_row and lookups == MOST_LOOKUPS:
            reduce_segment(&r, &e, block, task, segment, Shape(1, MOST_LOOKUPS, True, True, 2))
        else:
            reduce_segment(&r, &e, block, task, segment, Shape(rows, lookups, True, False, 2))


include "lanes.pxi"
include "integer_sources.pxi"
include "float_sources.pxi"
include "fused.pxi"
include "fused_lanes.pxi"
include "rare_lanes.pxi"


cdef inline Py_ssize_t furthest(const Loop* dim) noexcept nogil:
    return max((dim.count - 1) * dim.source_step, 0)


cdef void run_in_chunks(const Block* block, const void* given) noexcept nogil:
    cdef Task* task = <Task*>given
    cdef Py_ssize_t size = size_of(task.reading.recipe.kind.source), row = 0, overrun = 0, k = 0, room, j
    cdef Block chunk = block[0]
    for j in range(task.count):
        row = max(row, task.parts[j].source + (task.parts[j].count - 1) * task.layout.source_step)
    row = row * size + 2 * VECTOR_BYTES
    for j in range(task.rows.count):
        overrun = max(overrun, row + task.rows.offsets[j])
    cdef Py_ssize_t pitch = max(block.inner.source_step, -block.inner.source_step, 16)
    cdef Py_ssize_t rows = max(CHUNK_BYTES // min((row - task.parts[0].source * size) * task.rows.count, pitch), 1)
    cdef Py_ssize_t planes = max(rows // block.inner.count, 1)
    j = 0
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
        task.loop(&chunk, task)
        j += chunk.inner.count
        if j == block.inner.count:
            j, k = 0, k + chunk.outer.count


cdef inline void add_part(
    Task* task, const Segment* segment, Py_ssize_t first, Py_ssize_t stop, int lanes
) noexcept nogil:
    cdef Segment* part = &task.parts[task.count]
    if first < stop:
        part[0] = segment[0]
        part.count, part.lanes = stop - first, lanes
        part.source += first * task.layout.source_step
        part.target += first * task.layout.target_step
        task.count += 1


cdef void run_rows(Context* context, const Pass* step, const Box* box, const Taps* taps) noexcept nogil:
    cdef const Layout* layout = <const Layout*>step.tables
    cdef Range outputs = context.tile.outputs[WIDTH]
    cdef Py_ssize_t channels = box.dims[CHANNEL].count, width = layout.target_step, first, whole, spilling, i
    cdef Py_ssize_t start = outputs.start * channels, end = outputs.stop * channels, cells = (end - start) * 4
    # Without masks a short store is slow, so one may run over into the section that is written next.
    cdef int full = width if MASKS_ACCESSES else SECTION_BYTES // size_of(context.chain.lanes.kind.lane)
    cdef double share = context.axes[WIDTH].share
    cdef const Segment* segment
    cdef Box rows = box[0]  # from pixel 0
    cdef Task task
    cdef Nest nest
    start_reading(context, box, &task.reading)
    task.start = context.elements_start if box.reads_elements else box.source
    task.loop, task.rows, task.layout, task.count = step.loop, taps, layout, 0
    task.divides = box.finishes and not (share and has_exact_reciprocal(box.divisor * share))
    rows.source -= context.tile.inputs[WIDTH].start * channels * source_size(context, box)
    rows.target -= start * target_size(context, box)
    build_nest(&nest, box.dims, WIDTH, 0, 0)
    for i in range(segment_at(layout, start), layout.count):
        segment = &layout.segments[i]
        if segment.target >= end:
            break
        if task.count > MOST_PARTS - 3:
            run_loop(context, &nest, run_in_chunks, &task, &rows, 0)
            task.count = 0
        first = (start - segment.target) // width if start > segment.target else 0
        whole = spilling = segment.count
        if end - segment.target < (whole - 1) * width + max(full, width):
            whole = min((end - segment.target) // width, whole)
            spilling = min(max(end - segment.target - full + width, 0) // width, whole)
        add_part(&task, segment, first, spilling, full)
        add_part(&task, segment, max(first, spilling), whole, width)
        if whole < segment.count and end > segment.target + whole * width:
            add_part(&task, segment, whole, whole + 1, end - segment.target - whole * width)
    run_loop(context, &nest, run_in_chunks, &task, &rows, cells)


cdef void run(Context* context, const Pass* step, const Box* box) noexcept nogil:
    for_each_group(context, step, box, WIDTH, run_rows)


cdef void consider(const Request* request, Py_ssize_t pixels, Py_ssize_t rows, Pass* step) noexcept nogil:
    """Take sections of so many pixels, if that is the cheapest yet."""
    cdef const Window* w = &request.axes[WIDTH].window
    cdef const Kind* kind = &request.kind
    cdef double span = reach(w, min(pixels, w.outputs)) * request.pixel
    cdef bint shared = span <= 2 * SECTION_BYTES
    cdef double lookups = most_taps(w) * (1 if shared else min(ceil(span / (2 * SECTION_BYTES)), pixels))
    cdef double sections = ceil_divide(w.outputs, pixels)
    cdef double segments = min(sections, ceil_divide(count_groups(w), pixels) + 2)
    if not shared and (rows > 1 or request.in_place or kind.prepare != READY):
        return
    if most_segments(w, pixels) * (lookups + 10) * SECTION_BYTES > MOST_TABLE_BYTES:
        return
    cdef double halves = VECTOR_BYTES // SECTION_BYTES
    cdef double lookup = COST_LOOKUP_PAIR * kind.fields + 0.7 * combine_cost(kind)
    cdef bint few = shared and kind.fields == 1 and rows == lookups <= 3
    few |= shared and rows == 1 and lookups <= 5 and kind.prepare == READY and (kind.fields == 1 or counts_often(kind))
    cdef double each = halves * emit_cost(kind) + lookups * (lookup + (not few) * COST_LOAD * halves) + (not few) * 2
    cdef double loads = rows * (1 if 16 < SECTION_BYTES >= span else 2)
    if shared:
        each += (
            loads * (halves * COST_SHIFTED_LOAD + prepare_cost(kind) + 0.4 * (not few))
            + 2 * (rows - 1) * combine_cost(kind) * 0.7
        )
    else:
        each += lookups * 2 * halves * COST_SHIFTED_LOAD * kind.fields
    cdef double cost = (sections * each / halves + COST_PART) * outputs_of(request) / w.outputs
    cost += calls_cost(request, 1 + segments / 2) + segments * lookups * SECTION_BYTES / 8  # a share of their making
    if not step.cost or cost < step.cost:
        step.cost, step.grain, step.grained_axis, step.roundings = cost, pixels, WIDTH, rows + <int>(lookups + 1) // 2


cdef bint offer(const Request* request, Pass* step) noexcept nogil:
    cdef const Window* w = &request.axes[WIDTH].window
    cdef double rows = 1, groups = count_groups(w)
    cdef Py_ssize_t most, sharing
    cdef int axis, sections
    if (
        request.stop_axis != CHANNEL or request.first_axis > WIDTH
        or request.pixel > min(SECTION_BYTES, VECTOR_BYTES - 1)
    ):
        return False
    for axis in range(request.first_axis, WIDTH):
        rows *= most_taps(&request.axes[axis].window)
        groups *= count_groups(&request.axes[axis].window)
    if rows > MOST_ROWS or most_taps(w) > 64 or (w.kernel > 255 and not w.bins):
        return False
    most = SECTION_BYTES // <Py_ssize_t>request.pixel
    consider(request, most, <Py_ssize_t>rows, step)
    for sections in range(1, 3):  # or as many pixels as can share a load of one section, or of two
        sharing = sections * SECTION_BYTES // <Py_ssize_t>request.pixel - reach(w, 1)
        if sharing >= 0 and sharing / pace(w) + 1 < most:
            consider(request, <Py_ssize_t>(sharing / pace(w)) + 1, <Py_ssize_t>rows, step)
    if not step.cost:
        return False
    step.cost += calls_cost(request, 2 * (groups / count_groups(w) - 1))
    step.streams = groups == 1 and not w.bins
    return True


cdef Algorithm algorithm = Algorithm("shuffle", &loops, offer, tabulate, run)
ADDRESS = <size_t>&algorithm
