"""Deinterleaving, for windows of two or three cells at stride 2 along a plane's rows.

A few rows are reduced lane by lane, and then each even lane with the next. A window of three also takes the odd
lane before it, which for the first lane is carried over from the last turn.
"""

from libc.math cimport ceil
from libc.string cimport memcpy, memset

from planewise._pool.passes cimport *
from planewise._pool.reductions.emit cimport *


cdef enum:
    MOST_ROWS = 4
    MOST_GROUPS = 6


# Rows of the target whose windows have the same taps above and below.
ctypedef struct Rows:
    Py_ssize_t count
    Py_ssize_t target
    Py_ssize_t sources[MOST_ROWS]  # the cell that starts the first pair
    bint blank[MOST_ROWS]  # whether the row is padding instead
    double share  # of the divisor


ctypedef struct Task:
    Reading reading
    int rows, kernel
    int group_count
    Rows groups[MOST_GROUPS]
    Py_ssize_t source_step  # from one row of the target to the next
    Py_ssize_t target_step
    Py_ssize_t outputs  # in a row
    Py_ssize_t cells  # from the start of the first pair
    bint left_is_real  # the cell before that
    double shares[3]  # of the divisor, for the first output, the middle ones and the last
    const char* blank  # a row of what stands in for padding
    Py_ssize_t reach  # the furthest that a plane's loads go from its start
    const char* limit


# The constants of a loop.
ctypedef struct Shape:
    int rows
    int kernel


# What a loop keeps as it goes along a row.
ctypedef struct Row:
    const char* sources[MOST_ROWS]
    Cells carried[MOST_ROWS]  # only an argmax needs one for each row
    vec left_offsets
    const char* ahead  # what to prefetch next


cdef LoopTable loops


cdef inline bint pairs_bytes(const Reducer* r, Shape shape) noexcept nogil:
    return is_deferring(r) and size_of(r.kind.source) == 1 and shape.kernel == 2


cdef inline Cells column_at(const Reducer* r, Shape shape, const Row* row, Py_ssize_t at) noexcept nogil:
    cdef Cells total = read(r, row.sources[0], at, r.lanes, True)
    cdef int t
    for t in range(1, shape.rows):
        total = combine(r, total, read(r, row.sources[t], at, r.lanes, True))
    return total


cdef inline Cells best_of_windows(
    const Reducer* r, Shape shape, Row* row, Py_ssize_t at, const vec* real, bint ragged, const vec* offsets
) noexcept nogil:
    """Cell by cell in row-major order, so that no tie needs its positions. Those count from the cell to the left."""
    cdef Type lane = r.kind.lane, shorts = I16 if is_signed(r.kind.source) else U16
    cdef Cells low, high, even, odd, left, best = nothing(r)
    cdef vec raw
    cdef int t
    for t in range(shape.rows):
        if lane == I16:  # each pair of bytes is in one lane already
            raw = v_keep(v_load(row.sources[t] + at))
            even = same(v_xor(v_shift_right(v_shift_left(raw, 8, I16), 8, shorts), r.numbers.flip))
            odd = same(v_xor(v_shift_right(raw, 8, shorts), r.numbers.flip))
        else:
            low, high = read(r, row.sources[t], at, r.lanes, True), read(r, row.sources[t], at + r.width, r.lanes, True)
            even, odd = evens(r, low, high), odds(r, low, high)
        even.second, odd.second = offsets[t], v_add(offsets[t], v_bits(1, lane), lane)
        if ragged:
            odd.value = v_blend(real[2], odd.value, even.value, lane)
        if shape.kernel == 3:
            left = same(v_shift_in(row.carried[t].value, odd.value, size_of(lane)))
            left.second, row.carried[t] = v_add(offsets[t], row.left_offsets, lane), odd
            even = combine(r, left, even)
        best = combine(r, best, combine(r, even, odd)) if t else combine(r, even, odd)
    row.left_offsets = v_bits(-1, lane)
    return best


cdef inline Cells windows_at(
    const Reducer* r, Shape shape, Row* row, Py_ssize_t at, const vec* real, bint ragged, const vec* offsets
) noexcept nogil:
    """If the row is `ragged`, it ends within the last window, and `real` says which lanes are not padding."""
    cdef Cells low, high, total = nothing(r), odd
    cdef vec raw
    cdef int t
    if r.kind.operator == ARGMAX:
        return best_of_windows(r, shape, row, at, real, ragged, offsets)
    if pairs_bytes(r, shape):
        total = centred(r, total, shape.rows * 2)
        for t in range(shape.rows):
            raw = v_load(row.sources[t] + at)
            if ragged:
                raw = v_blend(real[0], raw, v_bits(r.numbers.zero_point, U8), U8)
            total.value = v_add_byte_pairs(total.value, raw, r.kind.source)
        return total
    low, high = column_at(r, shape, row, at), column_at(r, shape, row, at + r.width)
    low.value, high.value = v_keep(low.value), v_keep(high.value)
    if ragged:
        low, high = choose(r, real[0], low, padding(r, shape.rows)), choose(r, real[1], high, padding(r, shape.rows))
    total = combine_pairs(r, low, high)
    if shape.kernel == 3:
        odd = odds(r, low, high)
        total = combine(r, total, same(v_shift_in(row.carried[0].value, odd.value, size_of(r.kind.lane))))
        row.carried[0] = odd
    return centred(r, total, shape.rows * shape.kernel)


cdef inline Cells in_all_lanes(const Reducer* r, const char* p) noexcept nogil:
    cdef vec v = v_load_everywhere(p, size_of(r.kind.source))
    return same(v) if r.kind.prepare == READY else prepared(r, v, p, 0, 1)


cdef inline void start_row(const Reducer* r, Shape shape, Row* row, bint left_is_real) noexcept nogil:
    """Carry in the cell to the left of the first pair."""
    cdef Py_ssize_t left = -size_of(r.kind.source) * left_is_real
    cdef int t
    if r.kind.operator == ARGMAX:  # for which padding is the first real cell again, with that one's position
        for t in range(shape.rows):
            row.carried[t] = in_all_lanes(r, row.sources[t] + left)
        row.left_offsets = v_bits(-1, r.kind.lane) if left_is_real else v_mask_from(size_of(r.kind.lane))
    elif left_is_real:
        row.carried[0] = in_all_lanes(r, row.sources[0] + left)
        for t in range(1, shape.rows):
            row.carried[0] = combine(r, row.carried[0], in_all_lanes(r, row.sources[t] + left))
    else:
        row.carried[0] = padding(r, shape.rows)


cdef const char* staged(const char* p, Py_ssize_t size, Py_ssize_t width, const char* end, char* buffer) noexcept nogil:
    """Where `width` bytes can be loaded that start with those at p."""
    if end - p >= width:
        return p
    memset(buffer, 0, width)
    return <const char*>memcpy(buffer, p, size)


cdef inline void aim_row(Shape shape, Row* row, const char* p, const Py_ssize_t* taps) noexcept nogil:
    cdef int t
    row.sources[0] = p
    for t in range(1, shape.rows):
        row.sources[t] = p + taps[t]


cdef inline void prefetch(const Reducer* r, Shape shape, Row* row, int count) noexcept nogil:
    """Main memory serves one stream best, so two fresh rows are fetched one after the other."""
    cdef int size = 2 * count * r.width, t, line
    if not (PREFETCHES and unlikely(r.reading.ahead)):
        return
    if shape.rows == 2 or shape.rows == 3:
        for line in range(0, 2 * size, 64):
            v_prefetch(row.ahead + line)
        row.ahead += 2 * size
        return
    for t in range(shape.rows):
        for line in range(0, size, 64):
            v_prefetch(row.sources[t] + r.reading.ahead + line)


cdef inline void reduce_vectors(
    const Reducer* r, const Emitter* e, Shape shape, Row* row, int count, const vec* offsets, char* q, vec divisor,
    vec later
) noexcept nogil:
    """A constant number of whole vectors. All but the first have the `later` divisor."""
    cdef Cells cells
    cdef int u
    prefetch(r, shape, row, count)
    for u in range(count):
        cells = windows_at(r, shape, row, 2 * u * r.width, NULL, False, offsets)
        cells = placed(r, cells, row.sources[0], 2 * u * r.lanes - 1)
        emit(r, e, q + u * r.lanes * size_of(r.kind.result), cells, later if u else divisor, r.lanes, True, NULL)


cdef inline void reduce_rows(
    const Reducer* r, const Emitter* e, Shape shape, const Task* task, const Rows* rows, const vec* divisors,
    const vec* real, const char* plane, char* q, bint near_end, int few
) noexcept nogil:
    """Unless it is 0, `few` is the vectors of results in a row, which is not near the end."""
    cdef Py_ssize_t size = size_of(r.kind.source), result_width = r.lanes * size_of(r.kind.result), left, _
    cdef Py_ssize_t turns = few - 1 if few else (task.outputs - 1) // r.lanes
    cdef Py_ssize_t source_step = task.source_step, target_step = task.target_step
    cdef Py_ssize_t ahead = r.reading.ahead + source_step // 2 * shape.rows
    cdef int lanes = task.outputs - turns * r.lanes, most = UNROLL if shape.kernel == 2 else min(UNROLL, 2), t
    cdef bint ragged = task.cells < 2 * task.outputs, left_is_real = task.left_is_real
    cdef const char* limit = task.limit
    cdef char buffers[MOST_ROWS][2 * VECTOR_BYTES]
    cdef const char* start = plane + rows.sources[0]
    cdef const char* p
    cdef Py_ssize_t taps[MOST_ROWS]
    cdef vec offsets[MOST_ROWS]
    cdef vec first = divisors[0], middle = divisors[1], last = divisors[2], divisor
    cdef Cells cells
    cdef Row row
    cdef char* out
    if UNROLL < 4 or r.kind.fields > 1 or (r.kind.prepare != READY and shape.kernel == 3):
        most = 1
    for t in range(shape.rows):  # a group that has a blank row is a single row of results
        taps[t] = task.blank - start if not idempotent(r) and rows.blank[t] else rows.sources[t] - rows.sources[0]
        if r.kind.operator == ARGMAX:
            offsets[t] = v_add(v_bits(taps[t] // size + 1, r.kind.lane), v_lane_numbers(r.kind.lane), r.kind.lane)
    for _ in range(rows.count):
        p, out, divisor, left, row.ahead = v_opaque(start), q, first, turns, start + ahead
        if shape.kernel == 3:
            aim_row(shape, &row, p, taps)
            start_row(r, shape, &row, left_is_real)
        while most > 1 and left >= most:
            aim_row(shape, &row, p, taps)
            reduce_vectors(r, e, shape, &row, most, offsets, out, divisor, middle)
            p, out, left = v_opaque(p + 2 * most * r.width), out + most * result_width, left - most
            divisor = middle if shape.kernel == 3 else first
        while left:
            aim_row(shape, &row, p, taps)
            reduce_vectors(r, e, shape, &row, 1, offsets, out, divisor, middle)
            p, out, left = v_opaque(p + 2 * r.width), out + result_width, left - 1
            divisor = middle if shape.kernel == 3 else first
        aim_row(shape, &row, p, taps)
        if not few and unlikely(near_end):
            for t in range(shape.rows):
                row.sources[t] = staged(
                    row.sources[t], task.cells * size - (p - start), 2 * r.width, r.reading.end, buffers[t]
                )
        prefetch(r, shape, &row, 1)
        cells = placed(r, windows_at(r, shape, &row, 0, real, unlikely(ragged), offsets), p, -1)
        emit(r, e, out, cells, last, lanes, False, limit)
        start, q = start + source_step, q + target_step


cdef inline bint has_short_rows(const Reducer* r, Shape shape) noexcept nogil:
    return shape.rows == shape.kernel and r.kind.fields == 1 and is_popular(&r.kind)


cdef inline void reduce_planes(const Reducer* r, Shape shape, const Block* block, const Task* task) noexcept nogil:
    cdef Emitter e = emitter(r, False)  # all the divisors of such small windows have exact reciprocals
    cdef Py_ssize_t turns = (task.outputs - 1) // r.lanes, cells = task.cells - turns * 2 * r.lanes, j, k
    cdef int size = size_of(r.kind.lane), lanes = task.outputs - turns * r.lanes, g
    cdef vec ones = v_bits(-1, I32), first = v_mask_from(1), last = v_mask_from(lanes - 1), middle, head, tail
    cdef vec divisors[MOST_GROUPS][3]
    cdef vec real[3]
    cdef const char* plane
    cdef bint near_end
    cdef char* q
    real[0] = v_and_not(ones, v_mask_from(cells if pairs_bytes(r, shape) else min(cells, r.lanes) * size))
    real[1] = v_and_not(ones, v_mask_from(max(cells - r.lanes, 0) * size))
    real[2] = v_and_not(ones, v_mask_from(cells // 2 * size))
    if averages(r):
        middle = v_bits(<int>task.shares[1], U8)
        head = v_blend(first, middle, v_bits(<int>task.shares[0], U8), U8)
        tail = v_blend(last, v_bits(<int>task.shares[2], U8), middle if turns else head, U8)
        for g in range(task.group_count):
            divisors[g][0] = ready_divisors(r, &e, task.groups[g].share, head)
            divisors[g][1] = ready_divisor(r, &e, task.groups[g].share * task.shares[1])
            divisors[g][2] = ready_divisors(r, &e, task.groups[g].share, tail)
    for k in range(block.outer.count):
        for j in range(block.inner.count):
            plane = source_at(block, k, j)
            near_end = r.reading.end - plane < task.reach
            for g in range(task.group_count):
                q = target_at(block, k, j) + task.groups[g].target
                if turns > 1 or near_end or not has_short_rows(r, shape):
                    reduce_rows(r, &e, shape, task, &task.groups[g], divisors[g], real, plane, q, near_end, 0)
                elif turns:
                    reduce_rows(r, &e, shape, task, &task.groups[g], divisors[g], real, plane, q, False, 2)
                else:
                    reduce_rows(r, &e, shape, task, &task.groups[g], divisors[g], real, plane, q, False, 1)


cdef inline void loop(Reducer r, bint common, const Block* block, const void* given) noexcept nogil:
    cdef const Task* task = <const Task*>given
    r.defers_bias = True
    if task.rows == 2:
        reduce_planes(&r, Shape(2, 2), block, task)
    elif task.rows == 3:
        reduce_planes(&r, Shape(3, 3), block, task)
    elif task.rows == 1 and task.kernel == 2:
        reduce_planes(&r, Shape(1, 2), block, task)
    elif task.rows == 1 and has_shape(&r.kind, 1, 3):
        reduce_planes(&r, Shape(1, 3), block, task)
    elif has_shape(&r.kind, 4, 2):
        reduce_planes(&r, Shape(4, 2), block, task)


cdef inline bint has_shape(const Kind* kind, Py_ssize_t rows, Py_ssize_t kernel) noexcept nogil:
    if rows == 4:
        return kernel == 2 and kind.fields == 1
    return (kernel == 2 or kernel == 3) and (rows == kernel or (rows == 1 and (kernel == 2 or kind.prepare == READY)))


include "optional_lanes.pxi"
include "integer_sources.pxi"
include "fused.pxi"
include "fused_argmax.pxi"


cdef void list_rows(
    Context* context, const Pass* step, const Box* box, Py_ssize_t first_cell, Task* task
) noexcept nogil:
    """Where the pass covers H, the groups along that. Along D, windows must not be clipped."""
    cdef const Axis* axis = &context.axes[HEIGHT]
    cdef bint covers = step.first_axis <= HEIGHT
    cdef Py_ssize_t output = context.tile.outputs[HEIGHT].start, kernel = axis.window.kernel if covers else 1, t
    cdef Py_ssize_t apart = axis.window.dilation * box.dims[HEIGHT].source_step if kernel > 1 else 0
    cdef Box part = box[0]
    cdef Group group = Group(box.dims[HEIGHT].count, 1, 0)
    cdef Rows* rows
    task.group_count, task.reach = 0, 0
    task.source_step = box.dims[HEIGHT].source_step * (axis.window.stride if covers else 1)
    while output < context.tile.outputs[HEIGHT].start + box.dims[HEIGHT].count:
        if covers:
            group = aim(context, HEIGHT, output, box, &part)
        rows = &task.groups[task.group_count]
        rows.count, rows.target, rows.share = group.outputs, part.target - box.target, part.divisor / box.divisor
        for t in range(task.rows):
            rows.sources[t] = part.source - box.source + min(t % kernel, group.taps - 1) * apart + first_cell
            if t >= kernel:
                rows.sources[t] += t // kernel * context.axes[DEPTH].window.dilation * box.dims[DEPTH].source_step
            rows.blank[t] = t % kernel >= group.taps
            task.reach = max(task.reach, rows.sources[t] + max((group.outputs - 1) * task.source_step, 0))
        task.group_count, output = task.group_count + 1, output + group.outputs


cdef void run_joined_planes(
    Context* context, const Pass* step, const Task* given, Box* box, Loop* planes
) noexcept nogil:
    """Planes whose rows follow on are one tall plane. The box keeps the last, which may be near the end."""
    cdef Py_ssize_t rows = given.groups[0].count, joined = planes.count - 1
    if rows == 1 or planes.source_step != rows * given.source_step or planes.target_step != rows * given.target_step:
        return
    cdef Task task = given[0]
    task.groups[0].count, task.reach = joined * rows, task.reach + max((joined - 1) * planes.source_step, 0)
    walk_loops(planes, 0, 1, step.loop, &task, box.source, box.target)
    goes_on(context.worker, joined * rows * task.rows * task.cells)
    box.source = box.source + joined * planes.source_step
    box.target, planes.count = box.target + joined * planes.target_step, 1


cdef void run(Context* context, const Pass* step, const Box* box) noexcept nogil:
    cdef const Axis* axis = &context.axes[WIDTH]
    cdef Range outputs = context.tile.outputs[WIDTH], inputs = context.tile.inputs[WIDTH]
    cdef Py_ssize_t size = source_size(context, box), bias = context.chain.elements.bias if box.reads_elements else 0, i
    cdef Py_ssize_t first = window_start(&axis.window, outputs.start) + axis.window.kernel - 2
    cdef int depth = context.worker.arena.depth
    cdef Box planes = box[0]
    cdef char* blank
    cdef Task task
    cdef Nest nest
    if step.first_axis == DEPTH:
        aim(context, DEPTH, context.tile.outputs[DEPTH].start, box, &planes)
    start_reading(context, &planes, &task.reading)
    task.rows, task.kernel, task.left_is_real = step.option, axis.window.kernel, first > inputs.start
    task.outputs, task.cells = length(outputs), min(inputs.stop - first, 2 * length(outputs))
    task.target_step, task.limit = box.dims[HEIGHT].target_step, spill_limit(context, box)
    task.shares[0], task.shares[1] = share_of(axis, outputs.start), axis.share or task.kernel
    task.shares[2] = share_of(axis, outputs.stop - 1)
    list_rows(context, step, box, (first - inputs.start) * size, &task)
    task.reach += 2 * (task.outputs * size + VECTOR_BYTES)
    if (
        step.first_axis < WIDTH and is_clipped(&context.axes[HEIGHT].window)
        and context.chain.lanes.kind.operator == SUM
    ):
        blank = claim(context.worker.arena, (2 * task.outputs + 1) * size)
        if blank == NULL:
            return
        memset(blank, bias, (2 * task.outputs + 1) * size)
        for i in range(2 * task.outputs + 1 if size == 2 and bias else 0):
            (<short*>blank)[i] = bias
        task.blank = blank + size
    build_nest(&nest, planes.dims, HEIGHT, 0, 0)
    if nest.depth == 1 and task.group_count == 1:
        run_joined_planes(context, step, &task, &planes, &nest.loops[0])
    run_loop(context, &nest, step.loop, &task, &planes, task.rows * task.cells * box.dims[HEIGHT].count)
    release(context.worker.arena, depth)


cdef bint offer(const Request* request, Pass* step) noexcept nogil:
    cdef const Window* w = &request.axes[WIDTH].window
    cdef const Window* outer
    cdef const Kind* kind = &request.kind
    cdef double rows = 1
    cdef int axis
    if request.stop_axis != CHANNEL or request.first_axis > WIDTH or request.pixel != size_of(kind.lane):
        return False
    if (
        w.stride != 2 or w.dilation > 1 or w.bins or w.before > w.kernel - 2
        or window_stop(w, w.outputs - 1) > w.size + 1
    ):
        return False
    for axis in range(request.first_axis, WIDTH):
        outer = &request.axes[axis].window
        if outer.bins or (is_clipped(outer) and (axis == DEPTH or outer.kernel > 3 or outer.dilation > 1)):
            return False
        rows *= outer.kernel
    if (
        rows > MOST_ROWS or not has_shape(kind, <Py_ssize_t>rows, w.kernel)
        or (request.finishes and request.outer_share != 1)
    ):
        return False
    cdef double each = 2 * rows * (COST_SHIFTED_LOAD + prepare_cost(kind)) + (2 * rows - 1) * combine_cost(kind) * 0.7
    each += (
        (w.kernel + 3 * (w.kernel - 2) * (SECTION_BYTES < VECTOR_BYTES)) * COST_LOOKUP
        * (rows if kind.fields > 1 else 1)
    )
    each = ceil(w.outputs * request.pixel / VECTOR_BYTES) * (each + emit_cost(kind)) + 1 + w.kernel
    each += rows * COST_SHIFTED_LOAD * (w.kernel == 3 and w.before == 0)  # for the cell to the left
    step.cost = 0.75 * each * outputs_of(request) / w.outputs + calls_cost(request, 2)
    step.option, step.roundings, step.streams = <Py_ssize_t>rows, <int>rows + 1, True
    return True


cdef Algorithm algorithm = Algorithm("deinterleave", &loops, offer, NULL, run)
ADDRESS = <size_t>&algorithm
