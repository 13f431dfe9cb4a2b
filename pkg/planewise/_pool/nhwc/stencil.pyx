"""The row-reusing stencil, for 3x3 and 5x5 windows that overlap.

It goes down a band of rows, a few vectors wide. Each row is reduced along its length once, and stays in
registers for all the windows that hold it.
"""

from libc.math cimport ceil, fmod
from libc.string cimport memcpy, memset

from planewise._pool.nhwc.column cimport *


cdef enum:
    STAGED_WINDOWS = 2
    FURTHEST_REACH = 256  # bytes that a load may go before or after the cells of a plane
    CACHED_BYTES = 20 << 10  # of a band, which each strip goes over again
    TOGETHER_BYTES = 10 << 10  # the same of small planes, beside which the next ones are prefetched


# A block's source is the first row of the first window, be that padding or not.
ctypedef struct Task:
    Reading reading
    const char* start  # where readable memory begins
    const Strips* strips
    int kernel
    int stride
    Py_ssize_t source_step  # from one row to the next
    Py_ssize_t target_step
    Band whole
    Py_ssize_t band  # the most windows to take down one column before the next
    double row_share  # of the divisor; 0 if it is the number of real rows
    Py_ssize_t together  # the most planes to take through one strip before the next
    const char* limit


cdef inline Band band_at(const Band* whole, Py_ssize_t first, Py_ssize_t most) noexcept nogil:
    cdef Py_ssize_t windows = min(most, whole.windows - first)
    return Band(windows, max(whole.before - first, 0), max(whole.after - (whole.windows - first - windows), 0))


cdef inline bint stays_within(const Task* task, const Column* c, int width) noexcept nogil:
    cdef const char* first = c.source + c.band.before * c.source_step
    cdef const char* last = (
        c.source + ((c.band.windows - 1) * task.stride + task.kernel - 1 - c.band.after) * c.source_step
    )
    return (
        min(first, last) + c.taps[0] >= task.start
        and max(first, last) + c.taps[task.kernel - 1] + width <= task.reading.end
    )


cdef inline bint spills(const Column* c) noexcept nogil:
    """Whether it may store whole vectors."""
    cdef Py_ssize_t last = (c.planes.count - 1) * c.planes.target_step + (c.band.windows - 1) * c.target_step
    return c.limit != NULL and c.target + last + VECTOR_BYTES <= c.limit


cdef void stage(const Task* task, const Strip* strip, Column* c, int size, char* buffer) noexcept nogil:
    """Point a column at a copy of its real cells, as whole vectors would reach out of the array."""
    cdef Py_ssize_t row, start, stop
    cdef int t
    memset(buffer, 0, (STAGED_WINDOWS + MOST_KERNEL) * MOST_KERNEL * VECTOR_BYTES)
    for row in range(c.band.before, c.band.windows + task.kernel - 1 - c.band.after):
        for t in range(task.kernel):
            start, stop = strip.real[t].start * size, min(strip.real[t].stop, c.lanes) * size
            if start < stop:
                memcpy(
                    buffer + (row * MOST_KERNEL + t) * VECTOR_BYTES + start,
                    c.source + row * c.source_step + c.taps[t] + start, stop - start,
                )
    c.source, c.source_step = buffer, MOST_KERNEL * VECTOR_BYTES
    for t in range(task.kernel):
        c.taps[t] = t * VECTOR_BYTES


cdef inline void roll_masked(
    const Reducer* r, const Emitter* e, int kernel, int stride, const Task* task, const Strip* strip, Column* whole
) noexcept nogil:
    cdef char buffer[(STAGED_WINDOWS + MOST_KERNEL) * MOST_KERNEL * VECTOR_BYTES]
    cdef Column* column = whole
    cdef Column c
    cdef Py_ssize_t first = 0
    if MASKS_ACCESSES and stride == 1 and strip.masked == BY_LOOKUPS:
        whole.cells = strip.cells
        roll(r, e, Shape(kernel, 1, 1, 1, BY_LOOKUPS), whole)
        return
    cdef bint safe = stride == 2 or stays_within(task, whole, r.width)
    cdef bint has_sides = stride == 1 and not MASKS_ACCESSES and is_popular(&r.kind)
    if has_sides and safe and strip.masked == LEFT_MASKS:
        roll(r, e, Shape(kernel, 1, 1, 1, LEFT_MASKS), whole)
        return
    if has_sides and safe and strip.masked == RIGHT_MASKS:
        roll(r, e, Shape(kernel, 1, 1, 1, RIGHT_MASKS), whole)
        return
    if has_sides and safe and strip.masked == BOTH_MASKS and spills(whole):
        roll(r, e, Shape(kernel, 1, 1, 1, BOTH_MASKS), whole)
        return
    while first < whole.band.windows:
        if unlikely(not safe):
            c, column = whole[0], &c
            c.source, c.target = c.source + first * c.source_step, c.target + first * c.target_step
            c.band = band_at(&whole.band, first, whole.band.windows)
            while c.band.windows > STAGED_WINDOWS and not stays_within(task, &c, r.width):
                c.band = band_at(&whole.band, first, c.band.windows // 2)
            if not stays_within(task, &c, r.width):
                stage(task, strip, &c, size_of(r.kind.source), buffer)
        roll(r, e, Shape(kernel, stride, 1, 1, ANY_MASKS), column)
        first += column.band.windows


cdef inline bint gains_from_pairs(const Kind* kind, int kernel) noexcept nogil:
    return is_popular(kind) and (kernel == 3 or not waits_for_cache(kind))


cdef inline void roll_strip(
    const Reducer* r, const Emitter* e, int kernel, int stride, const Task* task, const Strip* strip, Column* c,
    const char* p, char* q
) noexcept nogil:
    """The last vector of a run overlaps the one before it."""
    cdef int width = UNROLL if stride == 2 else min(UNROLL, 2), t
    cdef int paired_width = width if kernel == 3 or UNROLL > 2 else 1
    cdef Py_ssize_t last = max(strip.run - r.lanes, 0), i, _
    for t in range(kernel):
        c.taps[t] = strip.taps[t]
    c.lanes, c.pixel = min(strip.run, r.lanes), strip.pixels.target_step
    # A load that straddles two cache lines counts double, so align those of long runs if all can be.
    cdef Py_ssize_t skew = 0, misfit = c.source_step | strip.taps[0] | strip.taps[kernel - 1] | strip.pixels.source_step
    if r.width > 16 and strip.run >= (4 if width == 1 else 24) * r.lanes and misfit % r.width == 0:
        skew = <size_t>(-<Py_ssize_t>p & r.width - 1) // size_of(r.kind.source)
    if stride == 1 and gains_from_pairs(&r.kind, kernel) and strip.paired:
        for _ in range(strip.pixels.count // 2):
            last, i = strip.run - paired_width * r.lanes, 0
            while i < strip.run:
                c.source = p + min(i, last) * size_of(r.kind.source)
                c.target = q + min(i, last) * size_of(r.kind.result)
                roll(r, e, Shape(kernel, stride, paired_width, 2, NO_MASKS), c)
                i += paired_width * r.lanes if i or not skew else (paired_width - 1) * r.lanes + skew
            p, q = p + 2 * strip.pixels.source_step, q + 2 * strip.pixels.target_step
        return
    for _ in range(strip.pixels.count):
        i = 0
        while i < strip.run:
            c.source, c.target = p + min(i, last) * size_of(r.kind.source), q + min(i, last) * size_of(r.kind.result)
            if strip.masked:
                roll_masked(r, e, kernel, stride, task, strip, c)
            elif (i + width * r.lanes <= strip.run and (i or not skew)) or width == 1:
                roll(r, e, Shape(kernel, stride, width, 1, NO_MASKS), c)
                i += (width - 1) * r.lanes
            else:
                roll(r, e, Shape(kernel, stride, 1, 1, NO_MASKS), c)
            i += r.lanes if i or not skew else skew
        p, q = p + strip.pixels.source_step, q + strip.pixels.target_step


cdef Py_ssize_t planes_from(const Task* task, const Block* block, Py_ssize_t k, Py_ssize_t j) noexcept nogil:
    """How many go together. One at an end of the array goes alone, as its vectors may reach out of that."""
    cdef Py_ssize_t count = min(task.together, block.inner.count - j)
    cdef const char* first = source_at(block, k, j) + task.whole.before * task.source_step
    cdef Py_ssize_t room = task.reading.end - first - FURTHEST_REACH
    if count == 1 or first - task.start < FURTHEST_REACH:
        return 1
    return count if count * block.inner.source_step <= room else max(room // block.inner.source_step, 1)


cdef inline void aim_prefetches(
    const Task* task, const Block* block, Py_ssize_t k, Py_ssize_t j, Py_ssize_t first, Column* c
) noexcept nogil:
    """They stop at the end of the source, as another thread may be writing what lies after it."""
    cdef const char* row = source_at(block, k, j) + (first * task.stride + task.kernel - task.stride) * c.source_step
    cdef Py_ssize_t size = (c.planes.count - 1) * c.planes.source_step + c.band.windows * task.stride * c.source_step
    c.distance = max(min(task.reading.ahead, task.reading.end - row - size), 0)
    c.ahead = row + c.distance


cdef inline void roll_planes(Reducer* r, int kernel, int stride, const Block* block, const Task* task) noexcept nogil:
    cdef Emitter e = emitter(r, kernel == 5)  # the divisors of a 3x3 window all have exact reciprocals
    cdef Vectors vectors[MOST_STRIPS]
    cdef const Strip* strip
    cdef Py_ssize_t first, j, k
    cdef Column c
    cdef int size = size_of(r.kind.lane), s, t
    for s in range(task.strips.count):
        strip = &task.strips.each[s]
        for t in range(kernel if strip.masked else 0):
            vectors[s].masks[t] = v_and_not(
                v_mask_from(strip.real[t].start * size), v_mask_from(strip.real[t].stop * size)
            )
        if MASKS_ACCESSES and stride == 1 and strip.masked == BY_LOOKUPS:
            make_tables(r, kernel, strip, vectors[s].masks)
        for t in range(task.whole.before + task.whole.after + 1 if averages(r) else 0):
            vectors[s].divisors[t] = ready_divisors(r, &e, task.row_share or kernel - t, v_load(strip.shares))
    c.source_step, c.target_step, c.planes, c.limit = task.source_step, task.target_step, block.inner, task.limit
    for k in range(block.outer.count):
        j = 0
        while j < block.inner.count:
            first, c.planes.count = 0, planes_from(task, block, k, j) if stride == 1 else 1
            while first < task.whole.windows:
                c.band = band_at(&task.whole, first, task.band)
                aim_prefetches(task, block, k, j, first, &c)
                for s in range(task.strips.count):
                    strip = &task.strips.each[s]
                    c.vectors = &vectors[s]
                    roll_strip(
                        r, &e, kernel, stride, task, strip, &c,
                        source_at(block, k, j) + first * stride * c.source_step + strip.source,
                        target_at(block, k, j) + first * c.target_step + strip.target,
                    )
                first += task.band
            j += c.planes.count


cdef inline void loop(Reducer r, bint common, const Block* block, const void* given) noexcept nogil:
    cdef const Task* task = <const Task*>given
    r.defers_bias = True
    if task.kernel == 5:
        if has_five(&r.kind):
            roll_planes(&r, 5, 1, block, task)
    elif task.stride == 1:
        roll_planes(&r, 3, 1, block, task)
    else:
        roll_planes(&r, 3, 2, block, task)


cdef inline bint has_five(const Kind* kind) noexcept nogil:
    """Five loads of each row are too many to convert each."""
    return kind.prepare == READY and kind.result == kind.lane


include "optional_lanes.pxi"
include "integer_sources.pxi"
include "fused.pxi"


cdef void run_strips(Context* context, const Pass* step, const Box* box, const Strips* strips) noexcept nogil:
    cdef const Axis* rows = &context.axes[HEIGHT]
    cdef Range outputs = context.tile.outputs[HEIGHT], inputs = context.tile.inputs[HEIGHT]
    cdef Py_ssize_t start = window_start(&rows.window, outputs.start)
    cdef Py_ssize_t stop = window_stop(&rows.window, outputs.stop - 1)
    cdef Py_ssize_t row = box.dims[WIDTH].count * box.dims[CHANNEL].count, plane
    cdef Box planes = box[0]
    cdef Task task
    cdef Nest nest
    start_reading(context, box, &task.reading)
    task.start = context.elements_start if box.reads_elements else box.source
    task.strips, task.kernel, task.stride, task.row_share = strips, rows.window.kernel, rows.window.stride, rows.share
    task.source_step, task.target_step = box.dims[HEIGHT].source_step, box.dims[HEIGHT].target_step
    task.whole = Band(length(outputs), inputs.start - start, max(stop - inputs.stop, 0))
    cdef Py_ssize_t size = task.reading.end - task.start if box.reads_elements else 0
    task.band = max(step.option // 2, 2) if PREFETCHES and size > 16 << 20 and task.stride == 2 else step.option
    task.band = ceil_divide(length(outputs), ceil_divide(length(outputs), task.band))
    task.limit = spill_limit(context, box) if strips.count == 1 and strips.each[0].run == row else NULL
    task.reading.ahead = NEXT_PLANES if task.band == length(outputs) > SHORT_BAND else 0
    # Main memory serves one stream best, and the first cache has room for a second band of short rows.
    if size > 16 << 20 or (size > 1 << 20 and task.band < length(outputs) and 0 < task.source_step <= 4096):
        task.reading.ahead = max(task.band * task.stride * task.source_step, NEXT_PLANES)
    planes.source -= task.whole.before * task.source_step
    build_nest(&nest, box.dims, HEIGHT, 0, 0)
    task.together = 1
    if nest.depth and task.band == length(outputs) and strips.are_flat:
        plane = nest.loops[0].source_step
        if 0 < length(inputs) * task.source_step <= plane <= TOGETHER_BYTES // 2:
            task.together = TOGETHER_BYTES // plane
            task.reading.ahead = task.together * plane
    run_loop(context, &nest, step.loop, &task, &planes, row * length(outputs))


cdef inline bint pairs(const Window* w, const Kind* kind, double pixel) noexcept nogil:
    """Unless a pixel is many vectors, its last ones would overlap too much."""
    cdef double turn = min(UNROLL, 2) * VECTOR_BYTES
    cdef bint fills = pixel >= turn and ceil(pixel / turn) * turn <= 1.15 * pixel
    return w.stride == 1 and gains_from_pairs(kind, w.kernel) and fills


cdef void run(Context* context, const Pass* step, const Box* box) noexcept nogil:
    """Each group of pixels along the row is a strip."""
    cdef const Axis* axis = &context.axes[WIDTH]
    cdef Py_ssize_t output = context.tile.outputs[WIDTH].start, pixel = box.dims[WIDTH].source_step, skipped
    cdef const Kind* kind = &context.chain.elements.kind if box.reads_elements else &context.chain.lanes.kind
    cdef Box part = box[0]
    cdef Strips strips
    cdef Strip* strip
    cdef Group group
    cdef Nest nest
    cdef int middle = axis.window.kernel // 2, t
    strips.count, strips.are_flat = 0, False
    while output < context.tile.outputs[WIDTH].stop:
        group, strip = aim(context, WIDTH, output, box, &part), &strips.each[strips.count]
        build_nest(&nest, &part.dims[WIDTH], 2, source_size(context, box), target_size(context, box))
        skipped = group.first - window_start(&axis.window, output)
        strip.source, strip.target = part.source - box.source + (middle - skipped) * pixel, part.target - box.target
        strip.pixels, strip.run = nest.loops[0] if nest.depth else Loop(1, 0, 0), nest.run
        strip.paired = group.outputs > 1 and pairs(&axis.window, kind, box.dims[CHANNEL].count * size_of(kind.lane))
        if strip.paired:  # any odd pixel is left for the next strip
            group.outputs -= group.outputs % 2
            strip.pixels, strip.run = Loop(group.outputs, pixel, box.dims[WIDTH].target_step), box.dims[CHANNEL].count
        # To an extremum, a cell again is as good as padding.
        strip.masked = ANY_MASKS if group.taps < axis.window.kernel and not is_idempotent(kind.operator) else NO_MASKS
        for t in range(axis.window.kernel):
            strip.taps[t] = (min(max(t, skipped), skipped + group.taps - 1) - middle) * pixel
            strip.real[t] = Range(
                0, VECTOR_BYTES // size_of(context.chain.lanes.kind.lane) * (0 <= t - skipped < group.taps)
            )
        memset(strip.shares, <int>min(share_of(axis, output), 255), 64)
        strips.count, output = strips.count + 1, output + group.outputs
    run_strips(context, step, box, &strips)


cdef bint offer_stencil(const Request* request, Pass* step, double vectors, double masked, double load) noexcept nogil:
    """For rows of so many vectors, of which some are masked."""
    cdef const Axis* rows = &request.axes[HEIGHT]
    cdef const Kind* kind = &request.kind
    cdef const Window* w
    cdef Py_ssize_t kernel = rows.window.kernel, stride = rows.window.stride
    cdef int axis
    if not (kernel == 3 and stride <= 2 or (kernel == 5 and stride == 1 and has_five(kind))):
        return False
    for axis in range(HEIGHT, CHANNEL):
        w = &request.axes[axis].window
        if (
            w.kernel != kernel or w.dilation > 1 or w.bins
            or max(w.before, window_stop(w, w.outputs - 1) - w.size) > kernel // 2
        ):
            return False
    if request.finishes and not (request.outer_share == 1 and (rows.share or length(rows.counted) == rows.window.size)):
        return False
    cdef double row_bytes = request.axes[WIDTH].window.size * request.pixel
    cdef bint contends = fmod(row_bytes / size_of(kind.lane) * size_of(kind.source), CACHE_WAY_BYTES) == 0
    cdef Py_ssize_t least = 18 if UNROLL == 4 else 8 if stride == 2 and row_bytes > 8 << 10 else 12  # rows
    # Down a tall band of long rows, the hardware would prefetch results that another thread is writing.
    cdef bint keeps_short = VECTOR_BYTES > 16 and is_popular(kind) and (row_bytes > 4096 or waits_for_cache(kind))
    if contends or (stride == 1 and keeps_short):
        least = 8 if stride == 2 or kernel == 5 or VECTOR_BYTES == 16 else SHORT_BAND
    step.option = min(max(<Py_ssize_t>(CACHED_BYTES / row_bytes / stride), least // stride), rows.window.outputs)
    cdef double row = vectors * (kernel * (load + prepare_cost(kind)) + (kernel - 1) * combine_cost(kind) * 0.7)
    row += masked * (kernel - 1) * COST_OPERATION
    row *= stride + (kernel - stride) / <double>step.option
    row += vectors * (combine_cost(kind) * (kernel + 1) / 2 * 0.7 + emit_cost(kind) + 10.0 / step.option / UNROLL)
    step.cost = (
        (1.6 if contends and kernel == 5 else 0.8) * row * request.lines * rows.window.outputs + calls_cost(request, 3)
    )
    step.roundings, step.streams = kernel + 1, True
    step.grain, step.grained_axis = step.option, HEIGHT
    return True


cdef bint offer(const Request* request, Pass* step) noexcept nogil:
    if request.first_axis != HEIGHT or request.stop_axis != CHANNEL or request.pixel < VECTOR_BYTES:
        return False
    cdef const Window* w = &request.axes[WIDTH].window
    cdef double vectors = request.pixel / VECTOR_BYTES
    cdef double load = COST_LOAD if vectors == ceil(vectors) else COST_SHIFTED_LOAD
    if not offer_stencil(request, step, w.outputs * (vectors if w.stride == 1 else ceil(vectors)), 0, load):
        return False
    step.cost *= 0.7 if pairs(w, &request.kind, request.pixel) else 1
    return True


cdef Algorithm algorithm = Algorithm("stencil", &loops, offer, NULL, run)
ADDRESS = <size_t>&algorithm
