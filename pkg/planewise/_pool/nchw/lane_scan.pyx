"""Van Herk, Gil and Werman's algorithm across lanes, for long windows along a row of small pixels.

It makes the two scans of nhwc/scan.pyx. Within a vector each is Hillis and Steele's: a few steps that each
combine a lane with one twice as far back. Integer sums need only one scan, of the cells that enter less those
that leave. All lengths here count lanes.
"""

from libc.math cimport ceil

from planewise._pool.nchw.pick cimport pick
from planewise._pool.passes cimport *
from planewise._pool.reductions.emit cimport *
from planewise._pool.reductions.running cimport *


cdef enum:
    MOST_LEVELS = 6
    TURNS = 4  # of a float sum, between two updates of its running total


ctypedef struct Task:
    Reading reading
    Py_ssize_t cells  # in a row of the source
    Py_ssize_t outputs
    Py_ssize_t start  # of the first window
    Py_ssize_t period  # from a cell of a window to its next
    Py_ssize_t span  # the period times the kernel


# Permutations, for one direction.
ctypedef struct Tables:
    vec levels[MOST_LEVELS]
    vec carry  # gives each lane the last before it in the vector before
    int count
    bint rotates  # whether the carry must from each vector to the next, as the period does not divide them


ctypedef struct Carry:
    Running running
    Cells recent  # what a float sum has yet to take in
    int turns


cdef LoopTable loops


cdef inline Cells permuted(const Reducer* r, Cells cells, vec table, bint zeroes) noexcept nogil:
    cdef int size = size_of(r.kind.lane)
    return Cells(
        v_permute(cells.value, table, size, zeroes), v_permute(cells.second, table, size, zeroes),
        v_permute(cells.third, table, size, zeroes),
    )


cdef inline Tables tables_for(const Reducer* r, Py_ssize_t period, bint forward) noexcept nogil:
    cdef Tables tables
    cdef unsigned char carry[VECTOR_BYTES]
    cdef vec own = v_lane_numbers(U8), unused = own if idempotent(r) else v_bits(UNUSED, U8)
    cdef int step = period * size_of(r.kind.lane), distance = step, level, i, phase = 0
    for i in range(VECTOR_BYTES):
        carry[i if forward else VECTOR_BYTES - 1 - i] = VECTOR_BYTES - step + phase if forward else step - 1 - phase
        phase = phase + 1 if phase + 1 < step else 0
    tables.carry, tables.count, tables.rotates = v_load(carry), 0, period & (period - 1) != 0
    for level in range(MOST_LEVELS):
        tables.count += distance < VECTOR_BYTES
        distance = min(distance, VECTOR_BYTES)
        if forward:
            tables.levels[level] = v_blend(v_mask_from(distance), v_subtract(own, v_bits(distance, U8), U8), unused, U8)
        else:
            tables.levels[level] = v_blend(
                v_mask_from(VECTOR_BYTES - distance), unused, v_add(own, v_bits(distance, U8), U8), U8
            )
        distance *= 2
    return tables


cdef inline Cells scanned(
    const Reducer* r, const Tables* tables, Carry* carry, Cells cells, bint adjacent
) noexcept nogil:
    """`adjacent` promises a period of 1."""
    cdef int level
    for level in range(MOST_LEVELS):
        if 1 << level < r.lanes and (adjacent or level < tables.count):
            cells = combine(r, cells, permuted(r, cells, tables.levels[level], not idempotent(r)))
    cdef Cells total = total_with(r, &carry.running, combine(r, carry.recent, cells))
    if not adjacent and tables.rotates:
        carry.recent = permuted(r, carry.recent, tables.carry, False)
        if adds_reals(r):
            carry.running.total = permuted(r, carry.running.total, tables.carry, False)
    carry.recent = combine(r, carry.recent, permuted(r, cells, tables.carry, False))
    if adds_reals(r):
        carry.turns += 1
        if carry.turns % TURNS == 0:
            take_in(r, &carry.running, carry.recent)
            carry.recent = fresh_part(r, &carry.running)
    return total


cdef inline Cells cells_at(
    const Reducer* r, const Task* task, const char* row, Py_ssize_t at, Range real
) noexcept nogil:
    cdef int size = size_of(r.kind.lane), source_size = size_of(r.kind.source)
    if likely(real.start <= at <= real.stop - r.lanes):
        return read(r, row, at * source_size, r.lanes, True)
    cdef Py_ssize_t start = max(at, real.start), stop = min(at + r.lanes, real.stop)
    if start >= stop:
        return nothing(r)
    cdef Cells cells
    cdef vec lanes_up
    if likely(0 <= at <= task.cells - r.lanes):
        cells = read(r, row, at * source_size, r.lanes, True)
    else:
        lanes_up = v_subtract(v_lane_numbers(U8), v_bits((start - at) * size, U8), U8)
        lanes_up = v_and(lanes_up, v_bits(VECTOR_BYTES - 1, U8))
        cells = permuted(r, read(r, row, start * source_size, stop - start, False), lanes_up, False)
    return keep_only(r, v_and_not(v_mask_from((start - at) * size), v_mask_from((stop - at) * size)), cells)


cdef inline Cells total_of(const Reducer* r, const Task* task, const char* row, Range real) noexcept nogil:
    """In every lane."""
    cdef Cells total = nothing(r)
    cdef Py_ssize_t at = real.start
    cdef int level
    while at < real.stop:
        total, at = combine(r, total, cells_at(r, task, row, at, real)), at + r.lanes
    for level in range(MOST_LEVELS):
        if 1 << level < r.lanes:
            total = combine_pairs(r, total, total)
    return total


cdef inline Cells about_core(const Reducer* r, const Task* task, const char* row, Range core) noexcept nogil:
    """Its sums about its mean. As half of each window, it makes a pivot that costs them at most a bit."""
    cdef Py_ssize_t nearest = min(core.start, task.cells - 1)
    cdef const char* p = row + nearest * size_of(r.kind.source)
    cdef double cell = 0 if nearest < 0 else (<const float*>p)[0] if r.kind.source == F32 else (<const double*>p)[0]
    set_pivot(r, all_of(cell))
    if core.start < core.stop:
        set_pivot(r, as_moments(r, total_of(r, task, row, core)).third)
    return total_of(r, task, row, core)


cdef inline void put_lanes(const Reducer* r, char* q, Cells cells, Py_ssize_t left) noexcept nogil:
    cdef Emitter e = emitter(r, False)
    if likely(left >= r.lanes):
        emit(r, &e, q, cells, v_zero(), r.lanes, True, NULL)
    elif left > 0:
        emit(r, &e, q, cells, v_zero(), left, False, NULL)


cdef inline vec real_cells(const Task* task, vec firsts) noexcept nogil:
    cdef vec stops = v_min_quick(v_add(firsts, all_of(task.span), F64), all_of(task.cells), F64)
    return v_max_quick(v_subtract(stops, v_max_quick(firsts, v_zero(), F64), F64), v_zero(), F64)


cdef inline void scan_set(
    const Reducer* r, const Task* task, const Tables* both, const char* row, char* q, Py_ssize_t start,
    Py_ssize_t outputs, bint adjacent, const Cells* core
) noexcept nogil:
    """`core` is NULL, or the total of the first window's cells that come after the start of the last."""
    cdef Py_ssize_t size = size_of(r.kind.lane), end = start + task.span, i
    cdef Py_ssize_t ahead = min(max(outputs * size, 1024), 8192)  # the hardware does not foresee a backward scan
    cdef Range real = Range(0, min(end if core == NULL else start + outputs, task.cells))
    cdef Carry carry = Carry(start_running(r), nothing(r), 0)
    cdef Tables tables = both[0]
    cdef Cells cells
    cdef vec firsts = v_add(integer_to_double(v_lane_numbers(I64)), all_of(start), F64)
    if core != NULL:
        carry.recent = core[0]
    i = (max(real.stop - start, outputs) - 1) // r.lanes * r.lanes
    while i >= 0:
        cells = scanned(r, &tables, &carry, cells_at(r, task, row, start + i, real), adjacent)
        if core != NULL:
            cells.second = v_zero()
        put_lanes(r, q + i * size, cells, outputs - i)
        i -= r.lanes
        if unlikely(start + i + r.lanes <= 0 and i > outputs and not tables.rotates):  # only padding before the outputs
            i = (outputs - 1) // r.lanes * r.lanes
    real, carry, tables, i = Range(max(end, 0), task.cells), Carry(start_running(r), nothing(r), 0), both[1], 0
    cdef Reducer stored = for_lanes(r)
    stored.reading.source_field, stored.reading.end = r.reading.target_field, q + outputs * size
    while i < outputs and (real.start < real.stop or core != NULL):
        cells = scanned(r, &tables, &carry, cells_at(r, task, row, end - task.period + i, real), adjacent)
        if PREFETCHES:
            v_prefetch(q + i * size + ahead)
            v_prefetch(row + (end + i) * size_of(r.kind.source) + ahead)
        cells = combine(r, read(&stored, q, i * size, outputs - i, likely(outputs - i >= r.lanes)), cells)
        if core != NULL:  # counts need no scan
            cells.second = real_cells(task, firsts)
            cells, firsts = as_moments(r, cells), v_add(firsts, all_of(r.lanes), F64)
        put_lanes(r, q + i * size, cells, outputs - i)
        i += r.lanes


cdef inline void move_sum(
    const Reducer* r, const Task* task, const Tables* forward, const char* row, char* q, bint adjacent
) noexcept nogil:
    cdef Py_ssize_t size = size_of(r.kind.lane), leaving = task.start - task.period, entering = leaving + task.span
    cdef Py_ssize_t i = -ceil_divide(entering, r.lanes) * r.lanes
    cdef Range real = Range(0, task.cells)
    cdef Carry carry = Carry(start_running(r), nothing(r), 0)
    cdef Tables tables = forward[0]
    cdef Cells cells
    while i < task.outputs:
        cells = without(r, cells_at(r, task, row, entering + i, real), cells_at(r, task, row, leaving + i, real))
        cells = scanned(r, &tables, &carry, cells, adjacent)
        if likely(i >= 0):
            put_lanes(r, q + i * size, cells, task.outputs - i)
        i += r.lanes


cdef inline void scan_rows(
    const Reducer* r, const Block* block, const Task* given, bint adjacent, bint of_moments
) noexcept nogil:
    cdef Task task = given[0]
    cdef Tables tables[2]
    cdef Py_ssize_t most = (task.span + 1) // 2 if of_moments else task.span, first, start, outputs, j, k
    cdef Cells core
    cdef const char* row
    cdef char* q
    most = most // r.lanes * r.lanes or most
    tables[0], tables[1] = tables_for(r, task.period, False), tables_for(r, task.period, True)
    for k in range(block.outer.count):
        for j in range(block.inner.count):
            row, q, first = source_at(block, k, j), target_at(block, k, j), 0
            if sums_integers(&r.kind):
                move_sum(r, &task, &tables[1], row, q, adjacent)
                continue
            while first < task.outputs:
                start, outputs = task.start + first, min(most, task.outputs - first)
                if of_moments:
                    core = about_core(r, &task, row, Range(max(start + outputs, 0), min(start + task.span, task.cells)))
                scan_set(r, &task, tables, row, q, start, outputs, adjacent, &core if of_moments else NULL)
                first, q = first + most, q + most * size_of(r.kind.lane)


cdef inline void loop(Reducer r, bint common, const Block* block, const void* given) noexcept nogil:
    cdef const Task* task = <const Task*>given
    if SPECIALIZES and (common or r.kind.operator == SUM) and r.kind.fields == 1 and task.period == 1:
        scan_rows(&r, block, task, True, False)
    else:
        scan_rows(&r, block, task, False, False)


cdef inline void moments_loop(Reducer r, bint common, const Block* block, const void* task) noexcept nogil:
    scan_rows(&r, block, <const Task*>task, True, True)


include "optional_lanes.pxi"
include "rare_lanes.pxi"
include "moments.pxi"


cdef void run(Context* context, const Pass* step, const Box* box) noexcept nogil:
    cdef const Window* w = &context.axes[WIDTH].window
    cdef Range outputs = context.tile.outputs[WIDTH], inputs = context.tile.inputs[WIDTH]
    cdef Py_ssize_t channels = box.dims[CHANNEL].count, windows = (length(outputs) - 1) * w.stride + 1
    cdef Py_ssize_t start = window_start(w, outputs.start) - inputs.start
    # Leave out the taps that are padding for every window.
    cdef Py_ssize_t skipped = ceil_divide(-start - windows + 1, w.dilation)
    cdef Py_ssize_t taps = max(min(w.kernel, ceil_divide(length(inputs) - start, w.dilation)) - skipped, 0)
    cdef int depth = context.worker.arena.depth
    cdef Box every = box[0]
    cdef Task task
    cdef Nest nest
    every.dims[WIDTH].count = windows
    if w.stride > 1 and not claim_lanes(context, &every):
        return
    start_reading(context, &every, &task.reading)
    task.cells, task.outputs = length(inputs) * channels * (taps > 0), windows * channels
    task.start, task.period = (start + skipped * w.dilation) * channels * (taps > 0), w.dilation * channels
    task.span = max(taps, 1) * task.period
    build_nest(&nest, every.dims, WIDTH, 0, 0)
    run_loop(context, &nest, step.loop, &task, &every, 2 * (task.cells + task.outputs))
    if w.stride > 1:
        pick(context, &every, WIDTH, box)
    release(context.worker.arena, depth)


cdef bint offer(const Request* request, Pass* step) noexcept nogil:
    cdef const Window* w = &request.axes[WIDTH].window
    cdef const Kind* kind = &request.kind
    if (
        request.first_axis != WIDTH or request.stop_axis != CHANNEL or w.bins or w.outputs == 1
        or kind.operator == SCALED_SUM
    ):
        return False
    if request.pixel * w.dilation >= VECTOR_BYTES or most_taps(w) < 8 or w.stride >= most_taps(w):
        return False
    if pivots(kind) and (request.pixel > size_of(kind.lane) or w.dilation > 1):
        return False
    cdef int levels = ceil_log2(<Py_ssize_t>ceil(VECTOR_BYTES / (request.pixel * w.dilation)))
    cdef double lookup = (
        COST_LOOKUP if SECTION_BYTES == VECTOR_BYTES or size_of(kind.lane) >= 4 else 2 * COST_LOOKUP_PAIR
    )
    cdef double each = (levels + 1) * (kind.fields * lookup + combine_cost(kind)) + 2 * combine_cost(kind) + 1.5
    cdef double vectors = w.outputs * w.stride * request.pixel / VECTOR_BYTES
    cdef double span = min(<double>w.kernel * w.dilation, 2.0 * w.size) * request.pixel / VECTOR_BYTES
    if sums_integers(kind):
        step.cost = (vectors + span / 2) * each * 0.7 + 12
    else:
        step.cost = (2 * vectors + span / 2) * each * 0.75 + ceil(vectors / span) * (2 * each + 12)
    step.cost += (w.stride > 1) * 2 * vectors
    step.cost = step.cost * request.lines + calls_cost(request, 5)
    step.roundings, step.splits, step.least_span, step.scratch_per_cell = levels + TURNS + 3, True, 1, w.stride > 1
    return True


cdef Algorithm algorithm = Algorithm("van Herk lane scan", &loops, offer, NULL, run)
ADDRESS = <size_t>&algorithm
