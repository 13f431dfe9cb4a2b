"""What each reduction means: how cells are read, and how they combine. Every loop is written once over these."""

from libc.float cimport DBL_MAX, DBL_MIN

from planewise._pool.reductions.missing cimport *
from planewise._pool.reductions.power cimport all_of, power


cdef inline Cells same(vec v) noexcept nogil:
    return Cells(v, v, v)


cdef inline Cells nothing(const Reducer* r) noexcept nogil:
    """The cells that change no reduction. Unless that is idempotent, they are all zeros."""
    cdef Type lane = r.kind.lane
    cdef Cells cells = same(v_zero())
    if not idempotent(r):
        return cells
    if is_float(lane):
        cells.value = v_bits(infinity_bits(lane) | (0 if r.kind.operator == MIN else sign_bit(lane)), lane)
    elif r.compares_floats:
        cells.value = v_bits(infinity_bits(F32) | sign_bit(F32), lane)
    elif r.kind.operator == MIN:
        cells.value = v_bits(magnitude_bits(lane) if is_signed(lane) else -1, lane)
    elif is_signed(lane):
        cells.value = v_bits(sign_bit(lane), lane)
    cells.second = v_bits(2 * missing_position(lane), lane)
    return cells


cdef inline Cells choose(const Reducer* r, vec mask, Cells yes, Cells no) noexcept nogil:
    cdef Type lane = r.kind.lane
    return Cells(
        v_blend(mask, yes.value, no.value, lane), v_blend(mask, yes.second, no.second, lane),
        v_blend(mask, yes.third, no.third, lane),
    )


cdef inline Cells keep_only(const Reducer* r, vec mask, Cells cells) noexcept nogil:
    if idempotent(r):
        return choose(r, mask, cells, nothing(r))
    return Cells(v_and(mask, cells.value), v_and(mask, cells.second), v_and(mask, cells.third))


# Reading


cdef inline vec widened(const Reducer* r, vec v) noexcept nogil:
    """Elements in lanes of the right size: floats if they were floats, and integers if not."""
    cdef int size = size_of(r.kind.lane)
    if is_float(r.kind.source):
        return v if size == size_of(r.kind.source) else widen(v, r.kind.source, real_type(size))
    return widen(v, r.kind.source, signed_type(size))


cdef inline Cells ranked(const Reducer* r, vec v, vec valid) noexcept nogil:
    cdef Type lane = r.kind.lane
    cdef Cells cells = same(v_zero())
    cells.value = v if r.kind.quick else v_xor(v, r.numbers.flip)  # only a maximum is ever quick
    if r.compares_floats:
        return cells
    if is_float(r.kind.source):
        cells.value = v_blend(is_nan(r, v), r.numbers.bias, v_from_sign_magnitude(cells.value, lane), lane)
    if not r.kind.gaps:
        return cells
    if is_separable(r.kind.operator):
        if not is_float(r.kind.source) and r.numbers.marks & BY_NODATA:
            cells.value = v_subtract(cells.value, v_greater(r.numbers.nodata_key, cells.value, lane), lane)
        cells.value = v_blend(valid, cells.value, v_bits(sign_bit(lane), lane), lane)
        cells.second = v_and_not(v_bits(missing_position(lane), lane), valid)
    else:  # they sort last, and are not counted
        cells.value = v_blend(valid, cells.value, v_bits(magnitude_bits(lane), lane), lane)
        cells.second = v_and(v_bits(1, lane), valid)
    return cells


cdef inline bint has_bias(const Reducer* r) noexcept nogil:
    return (
        r.kind.prepare != READY and r.kind.operator == SUM and not is_float(r.kind.source)
        and size_of(r.kind.source) <= 2
    )


cdef inline bint is_deferring(const Reducer* r) noexcept nogil:
    return r.defers_bias and has_bias(r) and r.kind.prepare == WIDEN and not (r.kind.gaps or is_float(r.kind.lane))


cdef inline Cells centred(const Reducer* r, Cells total, Py_ssize_t taps) noexcept nogil:
    if is_deferring(r):
        total.value = v_subtract(total.value, v_bits(r.numbers.zero_point * taps, r.kind.lane), r.kind.lane)
    return total


cdef inline Cells padding(const Reducer* r, int taps) noexcept nogil:
    """What stands in for so many cells of padding, in a loop that will count them when it centres its total."""
    return same(v_bits(r.numbers.zero_point * taps, r.kind.lane)) if is_deferring(r) else nothing(r)


cdef inline Cells scaled(const Reducer* r, vec x) noexcept nogil:
    """A cell as a power and its scale. Where the exponent is 1 or 2, a power of two makes the scaling exact."""
    cdef Cells cells
    cdef bint exact = r.numbers.exponent.halves == 2 or r.numbers.exponent.halves == 4
    cells.third = v_if_greater(all_of(DBL_MAX), magnitude(x, F64), magnitude(x, F64), all_of(DBL_MAX), F64)
    if exact:
        cells.third = v_max(v_and(cells.third, v_bits(infinity_bits(F64), F64)), all_of(DBL_MIN), F64)
    cells.value = v_divide(x, v_max(cells.third, v_bits(1, I64), F64), F64)
    if r.numbers.recipe.power:
        cells.value = power(cells.value, &r.numbers.exponent)
    return cells


cdef inline Cells summand(const Reducer* r, vec v, vec valid, bint about_pivot) noexcept nogil:
    cdef Type lane = r.kind.lane, bits = signed_type(size_of(lane))
    cdef Cells cells = same(v_zero())
    if has_bias(r) and not is_deferring(r):
        v = v_subtract(v, r.numbers.bias, bits)
    v = v_and(v, valid)
    if is_float(lane) and not is_float(r.kind.source):
        if size_of(r.kind.source) == 8:
            v = v_int64_to_double(v, r.kind.source)
        else:
            v = v_int32_to_float(v) if lane == F32 else integer_to_double(v)
    if about_pivot:
        cells.third = v_and(v_subtract(v, r.numbers.pivot, F64), valid)
        cells.value = v_multiply(cells.third, cells.third, F64)
    elif lane == F64 and r.kind.operator == SCALED_SUM:
        cells = scaled(r, v)
    elif lane == F64 and r.kind.operator == MOMENTS:
        cells.value, cells.third = v_subtract(v, v, F64), v  # NaN unless it is finite
    elif r.kind.prepare == ABSOLUTE:
        cells.value = magnitude(v, lane) if is_float(lane) else v_max(v, v_subtract(v_zero(), v, lane), lane)
    elif r.kind.prepare == SQUARE:
        cells.value = v_multiply(v, v, lane)
    elif lane == F64 and r.kind.prepare == POWER:
        cells.value = power(v, &r.numbers.exponent)
    elif lane == I64 and r.kind.prepare == SPLIT:
        cells.value, cells.third = v_and(v, v_bits(0xFFFF, I64)), v_shift_right(v, 16, I64)
    else:
        cells.value = v
    cells.second = v_and(number(1, lane), valid)
    return cells


cdef inline Cells prepared(const Reducer* r, vec v, const char* p, Py_ssize_t tap, int lanes) noexcept nogil:
    """The elements from p + tap as cells. Their position, if any, counts from p."""
    return r.prepare(r.numbers, v, p, tap, lanes, r.defers_bias)


cdef inline Cells prepare_as(
    Kind kind, const Numbers* numbers, vec v, const char* p, Py_ssize_t tap, int lanes, bint defers_bias
) noexcept nogil:
    cdef Reducer own
    cdef const Reducer* r = &own
    cdef Type lane = kind.lane
    set_kind(&own, kind, numbers)
    own.defers_bias = defers_bias
    if r.kind.prepare == ORDER_KEY:
        return same(v_add(v_from_sign_magnitude(v, lane), r.numbers.bias, lane))
    v = widened(r, v)
    cdef vec valid = valid_among(r, v, p, tap, lanes)
    if r.kind.prepare != RANK or is_float(lane):
        return summand(r, v, valid, pivots(&kind))
    cdef Cells cells = ranked(r, v, valid)
    if r.kind.operator == ARGMAX:
        cells.second = v_add(cells.second, v_bits(tap // size_of(r.kind.source), lane), lane)
    return cells


cdef inline vec kept(const Reducer* r, vec loaded) noexcept nogil:
    """Where cells are used once, the load can be part of the instruction that uses them."""
    cdef bint once = r.kind.prepare == READY and r.kind.fields == 1
    once = once and (r.kind.operator == SUM or r.kind.quick or not is_float(r.kind.lane))
    return loaded if once or size_of(r.kind.source) < size_of(r.kind.lane) else v_keep(loaded)


cdef inline vec load(const Reducer* r, const char* p, int lanes, bint whole) noexcept nogil:
    return v_load_low(p, r.width) if whole else v_load_part(p, lanes * size_of(r.kind.source), r.width, r.reading.end)


cdef inline Cells read(const Reducer* r, const char* p, Py_ssize_t tap, int lanes, bint whole) noexcept nogil:
    """The cells at p + tap: a `whole` vector of them, or only the first `lanes`."""
    cdef vec v = load(r, p + tap, lanes, whole)
    if r.kind.prepare != READY:
        return prepared(r, kept(r, v), p, tap, lanes)
    cdef Cells cells = same(kept(r, v))
    if r.kind.fields > 1:
        cells.second = v_load(p + tap + r.reading.source_field)
    if r.kind.fields > 2:
        cells.third = v_load(p + tap + 2 * r.reading.source_field)
    return cells


cdef inline void prefetch_taps(
    const Reducer* r, const char* p, const Py_ssize_t* taps, int count, int width
) noexcept nogil:
    cdef int t, line
    if PREFETCHES and unlikely(r.reading.ahead):
        p = v_opaque(p + r.reading.ahead)
        for t in range(count):
            for line in range(0, width * r.width, 64):
                v_prefetch(p + taps[t] + line)
            if r.kind.gaps and r.numbers.marks & BY_MASK:
                for line in range(0, width * r.lanes, 64):
                    v_prefetch(mask_of(r, p, taps[t]) + line)


cdef inline vec position_of(const Reducer* r, const char* p, int later) noexcept nogil:
    """In each lane, of the element that a load from p puts there."""
    cdef Type lane = I32 if r.kind.lane == I16 else r.kind.lane
    cdef vec first = v_bits(<size_t>(p - r.reading.origin) // size_of(r.kind.source), lane)
    return v_add(first, v_add(v_lane_numbers(lane), v_bits(later, lane), lane), lane)


cdef inline Cells placed(const Reducer* r, Cells cells, const char* window, int later) noexcept nogil:
    """Count the positions of fresh cells from the origin, and not from their window, which is `later` elements on.

    Lanes of 16 bits cannot, so the positions for their upper half go in the third field.
    """
    cdef vec start
    if r.kind.operator == ARGMAX and r.kind.prepare != READY:
        start = position_of(r, window, later)
        if r.kind.lane == I16:
            cells.third = v_add(v_extend(v_high_half(cells.second), U16, 4), v_bits(r.lanes // 2, I32), I32)
            cells.second = v_add(v_extend(cells.second, U16, 4), start, I32)
            cells.third = v_add(cells.third, start, I32)
        else:
            cells.second = v_add(cells.second, start, r.kind.lane)
    return cells


# Combining


cdef inline Cells merge_moments(Cells a, Cells b) noexcept nogil:
    """Chan, Golub and LeVeque's update, which never subtracts one large sum from another."""
    cdef vec count = v_add(a.second, b.second, F64), gap = v_subtract(b.third, a.third, F64)
    cdef vec shift = v_multiply(gap, v_divide(b.second, v_max_quick(count, all_of(1), F64), F64), F64)
    cdef vec between = v_multiply(v_multiply(gap, a.second, F64), shift, F64)
    return Cells(v_add(v_add(a.value, b.value, F64), between, F64), count, v_add(a.third, shift, F64))


cdef inline void set_pivot(const Reducer* r, vec pivot) noexcept nogil:
    (<Numbers*>r.numbers).pivot = pivot


cdef inline Cells as_moments(const Reducer* r, Cells sums) noexcept nogil:
    """From sums about the pivot. Little cancels if that is typical of the window."""
    cdef vec shift = v_divide(sums.third, v_max_quick(sums.second, all_of(1), F64), F64)
    cdef vec squares = v_max(v_subtract(sums.value, v_multiply(sums.third, shift, F64), F64), v_zero(), F64)
    return Cells(squares, sums.second, v_and(v_add(r.numbers.pivot, shift, F64), v_greater(sums.second, v_zero(), F64)))


cdef inline Cells merge_scaled(const Reducer* r, Cells a, Cells b) noexcept nogil:
    """As in BLAS's nrm2, the sum with the smaller scale is brought to the larger one."""
    cdef vec a_leads = v_greater(a.third, b.third, F64)
    cdef Cells greater = choose(r, a_leads, a, b), lesser = choose(r, a_leads, b, a)
    cdef vec ratio = power(v_divide(lesser.third, v_max(greater.third, v_bits(1, I64), F64), F64), &r.numbers.exponent)
    greater.value = v_add(greater.value, v_multiply(lesser.value, ratio, F64), F64)
    return Cells(greater.value, v_add(a.second, b.second, F64), greater.third)


cdef inline Cells better(const Reducer* r, Cells a, Cells b, bint any_order) noexcept nogil:
    cdef Type lane = r.kind.lane
    cdef vec wins
    if r.compares_floats and r.kind.quick:
        a.second = v_if_greater(b.value, a.value, b.second, a.second, F32)
        a.value = v_max_quick(b.value, a.value, F32)
        return a
    if r.compares_floats:  # b is greater, or only b is NaN
        wins = v_or(
            v_greater(b.value, a.value, F32), v_and_not(v_equal(a.value, a.value, F32), v_equal(b.value, b.value, F32))
        )
        # The same zero.
        b.value = v_max(b.value, a.value, F32) if MAX_KEEPS_NAN else v_blend(wins, b.value, a.value, F32)
        return Cells(b.value, v_blend(wins, b.second, a.second, lane), a.third)
    if any_order:
        a.second = v_if_equal(a.value, b.value, v_min(a.second, b.second, lane), a.second, lane)
    a.second, a.value = v_if_greater(b.value, a.value, b.second, a.second, lane), v_max(a.value, b.value, lane)
    return a


cdef inline Cells combine(const Reducer* r, Cells a, Cells b) noexcept nogil:
    """Fresh cells must come in the order of their positions; READY ones in any order."""
    return r.combine(r.numbers, a, b, r.kind.prepare == READY or r.kind.gaps)


cdef inline Cells combine_as(Kind kind, const Numbers* numbers, Cells a, Cells b, bint any_order) noexcept nogil:
    cdef Reducer own
    set_kind(&own, kind, numbers)
    cdef const Reducer* r = &own
    cdef Type lane = kind.lane
    cdef Operator op = r.kind.operator
    if r.kind.fields == 3 and lane == F64 and not pivots(&kind):
        return merge_moments(a, b) if op == MOMENTS else merge_scaled(r, a, b)
    if op == ARGMAX:
        return better(r, a, b, any_order)
    if op == MAX:
        return same(v_max_quick(a.value, b.value, lane) if r.kind.quick else v_max(a.value, b.value, lane))
    if op == MIN:
        return same(v_min_quick(a.value, b.value, lane) if r.kind.quick else v_min(a.value, b.value, lane))
    return Cells(v_add(a.value, b.value, lane), v_add(a.second, b.second, lane), v_add(a.third, b.third, lane))


cdef inline Cells without(const Reducer* r, Cells a, Cells b) noexcept nogil:
    """For sums of integers only."""
    cdef Type lane = r.kind.lane
    return Cells(
        v_subtract(a.value, b.value, lane), v_subtract(a.second, b.second, lane), v_subtract(a.third, b.third, lane)
    )


cdef inline Cells evens(const Reducer* r, Cells a, Cells b) noexcept nogil:
    cdef int size = size_of(r.kind.lane)
    return Cells(v_evens(a.value, b.value, size), v_evens(a.second, b.second, size), v_evens(a.third, b.third, size))


cdef inline Cells odds(const Reducer* r, Cells a, Cells b) noexcept nogil:
    cdef int size = size_of(r.kind.lane)
    return Cells(v_odds(a.value, b.value, size), v_odds(a.second, b.second, size), v_odds(a.third, b.third, size))


cdef inline Cells combine_pairs(const Reducer* r, Cells a, Cells b) noexcept nogil:
    """Each even lane of a, and then of b, with the next."""
    cdef Type lane = r.kind.lane
    if r.kind.operator == SUM:
        return Cells(
            v_add_pairs(a.value, b.value, lane), v_add_pairs(a.second, b.second, lane),
            v_add_pairs(a.third, b.third, lane),
        )
    if r.kind.fields > 1:
        return combine(r, evens(r, a, b), odds(r, a, b))
    if r.kind.operator == MAX:
        return same(v_max_quick_pairs(a.value, b.value, lane) if r.kind.quick else v_max_pairs(a.value, b.value, lane))
    return same(v_min_quick_pairs(a.value, b.value, lane) if r.kind.quick else v_min_pairs(a.value, b.value, lane))


cdef inline Reducer for_lanes(const Reducer* r) noexcept nogil:
    """The same reduction, for cells that are prepared and may come in any order."""
    cdef Reducer lanes = r[0]
    lanes.kind.prepare, lanes.kind.source, lanes.kind.gaps, lanes.width = READY, r.kind.lane, False, VECTOR_BYTES
    return lanes


cdef inline double combine_cost(const Kind* kind) noexcept nogil:
    if kind.fields == 3 and kind.lane == F64 and not pivots(kind):
        return 6 if kind.operator == MOMENTS else 40
    if kind.operator == ARGMAX:
        return (6 if kind.prepare == READY else 3) * COST_OPERATION
    if is_idempotent(kind.operator) and is_float(kind.lane) and not (kind.quick or MAX_KEEPS_NAN):
        return 2.5 * COST_OPERATION
    return kind.fields * COST_OPERATION


cdef inline double prepare_cost(const Kind* kind) noexcept nogil:
    if kind.prepare == READY:
        return (kind.fields - 1) * COST_LOAD
    cdef double cost = COST_HALF if kind.source == F16 and kind.lane != I16 else COST_OPERATION
    cost += (kind.prepare == ORDER_KEY or (kind.prepare == RANK and is_float(kind.source))) * 3 * COST_OPERATION
    return cost + 3 * kind.gaps * COST_OPERATION + 15 * (kind.prepare == POWER)
