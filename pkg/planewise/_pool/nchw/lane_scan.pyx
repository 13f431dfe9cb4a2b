"""Van Herk, Gil and Werman's algorithm across lanes, for long windows along a row of small pixels.

It makes the two scans of nhwc/scan.pyx. Integer sums need only one, of the cells that enter less those that leave.
All lengths here count lanes.
"""

from libc.math cimport ceil

from planewise._pool.nchw.lane_moments cimport *
from planewise._pool.nchw.pick cimport pick
from planewise._pool.nchw.prefixes cimport *
from planewise._pool.passes cimport *


cdef LoopTable loops


cdef inline void scan_set(
    const Reducer* r, const Task* task, const Tables* both, const char* row, char* q, Py_ssize_t start,
    Py_ssize_t outputs, bint adjacent
) noexcept nogil:
    cdef Py_ssize_t size = size_of(r.kind.lane), end = start + task.span, i
    cdef Py_ssize_t ahead = min(max(outputs * size, 1024), 8192)  # the hardware does not foresee a backward scan
    cdef Range real = Range(0, min(end, task.cells))
    cdef Carry carry = Carry(start_running(r), nothing(r), 0)
    cdef Tables tables = both[0]
    cdef Cells cells
    i = (max(real.stop - start, outputs) - 1) // r.lanes * r.lanes
    while i >= 0:
        cells = scanned(r, &tables, &carry, cells_at(r, task, row, start + i, real), adjacent)
        put_lanes(r, q + i * size, cells, outputs - i)
        i -= r.lanes
        if unlikely(start + i + r.lanes <= 0 and i > outputs and not tables.rotates):  # only padding before the outputs
            i = (outputs - 1) // r.lanes * r.lanes
    real, carry, tables, i = Range(max(end, 0), task.cells), Carry(start_running(r), nothing(r), 0), both[1], 0
    cdef Reducer stored = for_lanes(r)
    stored.reading.source_field, stored.reading.end = r.reading.target_field, q + outputs * size
    while i < outputs and real.start < real.stop:
        cells = scanned(r, &tables, &carry, cells_at(r, task, row, end - task.period + i, real), adjacent)
        if PREFETCHES:
            v_prefetch(q + i * size + ahead)
            v_prefetch(row + (end + i) * size_of(r.kind.source) + ahead)
        cells = combine(r, read(&stored, q, i * size, outputs - i, likely(outputs - i >= r.lanes)), cells)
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


cdef inline void scan_rows(const Reducer* r, const Block* block, const Task* given, bint adjacent) noexcept nogil:
    cdef Task task = given[0]
    cdef Tables tables[2]
    cdef Py_ssize_t most = task.span // r.lanes * r.lanes or task.span, first, j, k
    cdef const char* row
    cdef char* q
    tables[0], tables[1] = tables_for(r, task.period, False, adjacent), tables_for(r, task.period, True, adjacent)
    for k in range(block.outer.count):
        for j in range(block.inner.count):
            row, q, first = source_at(block, k, j), target_at(block, k, j), 0
            if sums_integers(&r.kind):
                move_sum(r, &task, &tables[1], row, q, adjacent)
                continue
            while first < task.outputs:
                scan_set(r, &task, tables, row, q, task.start + first, min(most, task.outputs - first), adjacent)
                first, q = first + most, q + most * size_of(r.kind.lane)


cdef inline void loop(Reducer r, bint common, const Block* block, const void* given) noexcept nogil:
    cdef const Task* task = <const Task*>given
    if SPECIALIZES and (common or r.kind.operator == SUM) and r.kind.fields == 1 and task.period == 1:
        scan_rows(&r, block, task, True)
    else:
        scan_rows(&r, block, task, False)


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
    if box.reads_elements and pivots(&context.chain.elements.kind):
        task.sums = claim(context.worker.arena, 16 * min(windows_in_set(task.span), windows) + 2 * VECTOR_BYTES)
        if task.sums == NULL:
            return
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
    if pivots(kind) and (request.pixel > size_of(kind.lane) or w.dilation > 1 or (request.finishes and w.stride > 1)):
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
    if pivots(kind) and span > 2:  # its counts need no scan, which shows once a set is a few vectors
        step.cost *= 0.65
    step.cost += (w.stride > 1) * 2 * vectors
    step.cost = step.cost * request.lines + calls_cost(request, 5)
    step.roundings, step.splits, step.least_span, step.scratch_per_cell = levels + TURNS + 3, True, 1, w.stride > 1
    return True


cdef Algorithm algorithm = Algorithm("van Herk lane scan", &loops, offer, NULL, run)
ADDRESS = <size_t>&algorithm
