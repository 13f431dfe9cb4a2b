"""The stencil's loop down one column of vectors."""

from planewise._pool.nhwc.strips cimport *
from planewise._pool.reductions.emit cimport *


cdef enum:
    SHORT_BAND = 6
    NEXT_PLANES = 4096  # bytes ahead. Any further prefetch goes in the order of memory, and not down a column.


# Windows one below another. The first lacks its first `before` rows, and the last its last `after`.
ctypedef struct Band:
    Py_ssize_t windows
    Py_ssize_t before
    Py_ssize_t after


# The constants of a loop.
ctypedef struct Shape:
    int kernel
    int stride
    int width  # in vectors
    int pixels  # 2 for neighbours, which share all but a tap each
    Masks masked


# A strip's numbers as vectors.
ctypedef struct Vectors:
    vec masks[MOST_KERNEL]
    vec divisors[MOST_KERNEL]  # by the number of rows that a window lacks


ctypedef struct Column:
    Band band
    Loop planes
    const char* source
    char* target
    Py_ssize_t source_step
    Py_ssize_t target_step
    Py_ssize_t taps[MOST_KERNEL]
    Py_ssize_t pixel  # of the target
    const char* ahead  # what to prefetch next
    Py_ssize_t ahead_step
    Py_ssize_t distance  # how far ahead that starts
    const Vectors* vectors
    Range cells
    int lanes
    const char* limit


cdef inline Cells looked_up(
    const Reducer* r, Shape shape, const Column* c, const vec* tables, const char* p
) noexcept nogil:
    """Wide loads mostly straddle two cache lines, so one and some lookups are quicker than one for each tap."""
    cdef vec row = read(r, p, c.cells.start * size_of(r.kind.source), length(c.cells), False).value
    cdef Cells cells[MOST_KERNEL]
    cdef int t
    for t in range(shape.kernel):
        cells[t] = same(v_lookup(row, tables[t], not idempotent(r)))
    if is_deferring(r):
        cells[0] = combine(r, cells[0], same(tables[shape.kernel]))
    return row_of(r, shape, cells)


cdef inline void make_tables(const Reducer* r, int kernel, const Strip* strip, vec* masks) noexcept nogil:
    """Turn masks into tables. One more has the zero points that stand in for padding."""
    cdef int size = size_of(r.kind.lane), t
    cdef vec middle = v_subtract(v_lane_numbers(U8), v_bits(strip.cells.start * size, U8), U8), own, points = v_zero()
    for t in range(kernel):
        points = v_add(points, v_and_not(padding(r, 1).value, masks[t]), r.kind.lane) if is_deferring(r) else points
        own = v_add(middle, v_bits(strip.taps[t] // size_of(r.kind.source) * size, U8), U8)
        masks[t] = v_blend(masks[t], own, middle if idempotent(r) else v_bits(UNUSED, U8), U8)
    if is_deferring(r):
        masks[kernel] = points


cdef inline Cells row_of(const Reducer* r, Shape shape, const Cells* cells) noexcept nogil:
    if shape.kernel == 3:
        return combine(r, combine(r, cells[0], cells[1]), cells[2])
    return combine(r, combine(r, combine(r, cells[0], cells[1]), combine(r, cells[2], cells[3])), cells[4])


cdef inline Cells row_at(
    const Reducer* r, Shape shape, const Column* c, const vec* masks, const char* p
) noexcept nogil:
    cdef Cells cells[MOST_KERNEL]
    cdef int t, side
    if shape.masked == BY_LOOKUPS:
        return looked_up(r, shape, c, masks, p)
    for t in range(shape.kernel):
        side = t - shape.kernel // 2
        if shape.masked >= LEFT_MASKS or not (side or shape.masked):
            cells[t] = read(r, p, side * size_of(r.kind.source), r.lanes, True)
        else:
            cells[t] = read(r, p, c.taps[t], r.lanes, True)
        if side and shape.masked in (ANY_MASKS, BOTH_MASKS, LEFT_MASKS if side < 0 else RIGHT_MASKS):
            cells[t] = (
                choose(r, masks[t], cells[t], padding(r, 1)) if is_deferring(r) else keep_only(r, masks[t], cells[t])
            )
    return row_of(r, shape, cells)


cdef inline void rows_at(
    const Reducer* r, Shape shape, const Column* c, const vec* masks, const char* p, Cells* rows
) noexcept nogil:
    """For the vectors of the first pixel, and then for those of any second."""
    cdef Py_ssize_t pixel = c.taps[shape.kernel // 2 + 1]
    cdef const char* at
    cdef Cells shared
    cdef int u
    for u in range(shape.width):
        at = p + u * r.width
        if shape.pixels == 1:
            rows[u] = row_at(r, shape, c, masks, at)
            continue
        shared = combine(r, read(r, at, 0, r.lanes, True), read(r, at, pixel, r.lanes, True))
        if shape.kernel == 5:
            shared = combine(
                r, shared, combine(r, read(r, at, -pixel, r.lanes, True), read(r, at, 2 * pixel, r.lanes, True))
            )
        rows[u] = combine(r, shared, read(r, at, -(shape.kernel // 2) * pixel, r.lanes, True))
        rows[shape.width + u] = combine(r, shared, read(r, at, (shape.kernel // 2 + 1) * pixel, r.lanes, True))


cdef inline int bytes_per_step(const Reducer* r, Shape shape) noexcept nogil:
    return shape.width * shape.pixels * shape.stride * r.width


cdef inline void prefetch(const Reducer* r, Shape shape, Column* c) noexcept nogil:
    cdef int line
    if PREFETCHES and (shape.masked or r.reading.ahead):
        for line in range(0, bytes_per_step(r, shape), 64):
            v_prefetch(c.ahead + line)
        c.ahead += c.ahead_step


cdef inline Cells next_window(const Reducer* r, Shape shape, Cells* held, Cells row) noexcept nogil:
    """The window that this row ends. What is held is the last row, and then the starts of the next windows."""
    cdef Cells pair, total
    if shape.kernel == 3:
        total = combine(r, held[1], row)
        held[1] = combine(r, held[0], row)
    else:
        pair = combine(r, held[0], row)
        total = combine(r, held[3], pair)
        held[3], held[2], held[1] = held[2], combine(r, held[1], row), pair
    held[0] = row
    return centred(r, total, shape.kernel * shape.kernel)


cdef inline void emit_row(
    const Reducer* r, const Emitter* e, Shape shape, const Column* c, char* q, const Cells* totals, vec divisor
) noexcept nogil:
    if shape.masked == ANY_MASKS or shape.masked == BY_LOOKUPS:
        emit(r, e, q, totals[0], divisor, c.lanes, False, c.limit)
    else:
        emit_vectors(r, e, q, totals, shape.width, divisor)
    if shape.pixels == 2:
        emit_vectors(r, e, q + c.pixel, totals + shape.width, shape.width, divisor)


cdef inline void step_down(
    const Reducer* r, const Emitter* e, Shape shape, Column* c, const vec* masks, Cells (*held)[MOST_KERNEL - 1],
    const char* p, char* q, vec divisor
) noexcept nogil:
    cdef Cells totals[4]
    cdef int u
    prefetch(r, shape, c)
    rows_at(r, shape, c, masks, p, totals)
    for u in range(shape.width * shape.pixels):
        totals[u] = next_window(r, shape, held[u], totals[u])
    emit_row(r, e, shape, c, q, totals, divisor)


cdef inline void skip_down(
    const Reducer* r, Shape shape, Column* c, const vec* masks, Cells (*held)[MOST_KERNEL - 1], const char* p
) noexcept nogil:
    """Over a row that ends no window."""
    cdef Cells rows[4]
    cdef int u
    prefetch(r, shape, c)
    rows_at(r, shape, c, masks, p, rows)
    for u in range(shape.width):
        next_window(r, shape, held[u], rows[u])


cdef inline bint unrolls(const Reducer* r, Shape shape) noexcept nogil:
    if not (VECTOR_BYTES > 16 and shape.kernel == 3 and shape.width == UNROLL) or shape.masked:
        return False
    return is_popular(&r.kind) and (shape.stride == 2 or shape.pixels == 2 or waits_for_cache(&r.kind))


cdef inline bint goes_by_twos(const Reducer* r, Shape shape) noexcept nogil:
    """Then nothing that is held needs a copy."""
    if shape.stride == 2 or shape.masked == ANY_MASKS or UNROLL == 1:
        return False
    return UNROLL > 2 or (is_popular(&r.kind) and shape.width * shape.pixels * (shape.kernel - 1) <= 4)


cdef inline void roll(const Reducer* r, const Emitter* e, Shape shape, Column* given) noexcept nogil:
    cdef Column c = given[0]
    cdef vec masks[MOST_KERNEL]
    cdef int t
    for t in range(shape.kernel + (shape.masked == BY_LOOKUPS and is_deferring(r)) if shape.masked else 0):
        masks[t] = c.vectors.masks[t]
    while True:
        roll_plane(r, e, shape, &c, masks)
        c.planes.count -= 1
        if shape.stride == 2 or shape.pixels == 2 or c.planes.count == 0:
            break
        c.source, c.target = c.source + c.planes.source_step, c.target + c.planes.target_step
    given.ahead = c.ahead


cdef inline void roll_plane(
    const Reducer* r, const Emitter* e, Shape shape, Column* c, const vec* masks
) noexcept nogil:
    cdef Cells blank = padding(r, shape.kernel)
    cdef Cells held[4][MOST_KERNEL - 1]
    cdef Cells totals[4]
    cdef vec divisor
    cdef const char* p = c.source
    cdef char* q = c.target
    cdef Py_ssize_t left = c.band.windows - c.band.after, before = c.band.before, turns, lacking
    cdef int count = shape.width * shape.pixels, t, u, _
    c.ahead_step = bytes_per_step(r, shape)
    if r.reading.ahead <= NEXT_PLANES:
        c.ahead, c.ahead_step = p + c.distance, c.source_step
    for u in range(count):
        for t in range(shape.kernel - 1):
            held[u][t] = blank
    for t in range(shape.kernel - 1):  # the middle row of a window is always real
        for u in range(count):
            totals[u] = blank
        if (t >= shape.kernel // 2 or likely(t >= before)) and (t < 3 or likely(left >= 0)):
            if shape.stride == 2 and t:
                prefetch(r, shape, c)
            rows_at(r, shape, c, masks, p, totals)
        for u in range(count):
            next_window(r, shape, held[u], totals[u])
        p += c.source_step
    # With its few rows unrolled, the prefetcher sees each load go along a row, and not down and away.
    if unrolls(r, shape) and 0 < left <= SHORT_BAND and not r.reading.ahead:
        for t in range(SHORT_BAND):
            if unlikely(t >= left):
                break
            step_down(r, e, shape, c, masks, held, p, q, c.vectors.divisors[0 if t else before])
            p, q = v_opaque(p + c.source_step), v_opaque(q + c.target_step)
            if shape.stride == 2 and likely(t + 1 < c.band.windows):
                skip_down(r, shape, c, masks, held, p)
                p = v_opaque(p + c.source_step)
        left = before = 0
    while left > 0:
        turns, divisor = 1 if averages(r) and before else left, c.vectors.divisors[before]
        left, before = left - turns, max(before - 1, 0)
        while goes_by_twos(r, shape) and turns >= 2:
            for _ in range(2):
                step_down(r, e, shape, c, masks, held, p, q, divisor)
                p, q = v_opaque(p + c.source_step), q + c.target_step
            turns -= 2
        while turns:
            step_down(r, e, shape, c, masks, held, p, q, divisor)
            p, q, turns = p + c.source_step, q + c.target_step, turns - 1
            if shape.stride == 2 and (likely(turns) or left + c.band.after):
                skip_down(r, shape, c, masks, held, p)
                p += c.source_step
    # The windows that lack rows below. In a very low plane they lack some above too.
    for lacking in range(1 - min(c.band.windows - c.band.after, 0), c.band.after + 1):
        for u in range(count):
            totals[u] = next_window(r, shape, held[u], blank)
        emit_row(r, e, shape, c, q, totals, c.vectors.divisors[lacking + before])
        q, before = q + c.target_step, max(before - 1, 0)


cdef inline bint waits_for_cache(const Kind* kind) noexcept nogil:
    """As wide vectors of wide elements do, more than for instructions."""
    return size_of(kind.source) >= 4 and VECTOR_BYTES > 16
