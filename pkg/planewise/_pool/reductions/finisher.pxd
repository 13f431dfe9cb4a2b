"""How a vector of reduced lanes becomes results: means, roots, rounding, empty windows and keys."""

from libc.stdint cimport INT64_MAX

from planewise._pool.reductions.emit cimport *


# A finish, with its numbers in vectors. The first five fields are constants in hot loops.
ctypedef struct Finisher:
    Ending ending
    Type lane
    Type work
    Type result
    int fields
    Type held  # what a key decodes to
    Operator operator
    bint keyed, shifted, gaps, counts, by_count, divides, square_root, other_root, scales, half_even, avoids
    Exponent exponent
    vec center, padding, divisor, multiplier, scale, before, after, low, high
    vec flip, bias, nodata_key, least_count, empty, empty_integer, below, above
    vec refuses  # ones if an empty window is NaN
    const char* values
    char* mask
    # What `result_of` found:
    vec empties
    vec refused  # the lanes that would be NaN in an integer


cdef inline int fields_to_finish(const Recipe* recipe) noexcept nogil:
    return 2 if recipe.count_bit else fields_after(&recipe.kind)


cdef inline void set_keys(Finisher* f, const Recipe* recipe) noexcept nogil:
    f.keyed = recipe.kind.prepare == RANK or recipe.kind.prepare == ORDER_KEY
    f.shifted = recipe.kind.prepare == ORDER_KEY
    f.held = recipe.kind.source
    if size_of(f.held) != size_of(f.lane):
        f.held = real_type(size_of(f.lane)) if is_float(f.held) else f.lane
    f.flip, f.bias = v_bits(recipe.flip, f.lane), v_bits(recipe.bias, f.lane)
    f.nodata_key = v_bits(key_of_nodata(recipe), f.lane)


cdef inline void set_gaps(Finisher* f, const Recipe* recipe, const Finish* finish) noexcept nogil:
    cdef Type integer = signed_type(size_of(f.work))
    cdef int64_t nodata = finish.empty_integer
    f.gaps, f.avoids, f.refuses = recipe.kind.gaps, finish.avoids_empty, v_bits(-(finish.empty != finish.empty), I32)
    if is_idempotent(f.operator) and not (recipe.has_nodata or is_float(recipe.kind.source)):
        f.gaps = False  # every key is a value's, so only the mask tells of empty windows
    f.counts = f.fields > 1 and f.operator != ARGMAX and (f.gaps or f.operator == MOMENTS)
    f.least_count, f.empty_integer = number(finish.least_count, f.work), v_bits(nodata, integer)
    f.empty = v_real(finish.empty, real_type(size_of(f.work)))
    if is_float(f.result):
        f.below, f.above = v_real(finish.below, f.work), v_real(finish.above, f.work)
    else:
        f.below = v_bits(<uint64_t>nodata + (1 if nodata == finish.low else -1), integer)
        f.above = v_bits(<uint64_t>nodata + (-1 if <uint64_t>nodata == finish.high else 1), integer)


cdef inline Finisher finisher(Kind kind, const FinishTask* task) noexcept nogil:
    cdef const Recipe* recipe = task.recipe
    cdef const Finish* finish = task.finish
    cdef Finisher f
    f.ending, f.work, f.operator = kind.ending, kind.source, recipe.kind.operator
    f.lane = recipe.kind.lane if kind.lane == ANY_TYPE else kind.lane
    f.result = finish.result if kind.result == ANY_TYPE else kind.result
    f.fields = fields_to_finish(recipe) if kind.result == ANY_TYPE else kind.fields
    f.values, f.mask = task.values, task.mask
    f.empties, f.refused, f.keyed, f.counts = v_zero(), v_zero(), False, False
    if f.ending == FROM_KEYS or f.ending == MIDPOINT or kind.lane == ANY_TYPE:
        set_keys(&f, recipe)
    if f.ending == FROM_KEYS or f.ending >= REAL or f.fields > 1:
        set_gaps(&f, recipe, finish)
    if f.ending == FROM_KEYS or f.ending == MIDPOINT:
        return f
    f.divisor = f.padding = number(task.divisor, f.work)
    if f.ending == INTEGER or f.ending == SMALL_MEAN or f.ending == CODE_MEAN:
        f.after = v_bits(<int64_t>finish.after, signed_type(size_of(f.work)))
        f.low = v_bits(finish.low, signed_type(size_of(f.work)))
        f.high = v_bits(finish.high, signed_type(size_of(f.work)))
        if f.fields > 1 and f.ending != INTEGER:
            f.padding = number(task.divisor, signed_type(size_of(f.work)))
            f.least_count = number(finish.least_count, signed_type(size_of(f.work)))
        elif f.ending == SMALL_MEAN:
            f.multiplier = small_multiplier(task.divisor)
        elif f.ending == CODE_MEAN:
            f.multiplier = code_multiplier(finish.scale, f.divisor, f.work)
        return f
    f.by_count = f.counts and finish.divides
    # The mean of integers is rounded once, so only the reciprocal of a power of two will do for that.
    f.divides = finish.divides and (f.by_count or task.factors != NULL or not has_exact_reciprocal(task.divisor))
    f.divides |= finish.divides and (f.ending == REAL or not is_float(f.lane)) and task.divisor % 3 == 0
    f.multiplier = v_real(1 / task.divisor if finish.divides and not f.divides else 1, f.work)
    if f.ending == REAL:
        f.square_root, f.other_root = finish.square_root, f.work == F64 and finish.root != 1 and finish.root != 2
        if f.other_root:
            f.exponent = exponent_of(finish.root, True, size_of(f.result) < 8)
        f.scales, f.half_even = finish.scale != 1 or finish.before != 0, finish.half_even
        f.center, f.scale = v_real(finish.center, f.work), v_real(finish.scale, f.work)
        f.before, f.after = v_real(finish.before, f.work), v_real(finish.after, f.work)
        f.low, f.high = v_real(finish.low, f.work), v_real(finish.high, f.work)
    return f


cdef inline vec decoded(const Finisher* f, vec key, bint real) noexcept nogil:
    """The element that has this key, as `held`."""
    cdef Type lane = f.lane
    if real and f.shifted:
        return v_from_sign_magnitude(v_subtract(key, f.bias, lane), lane)
    if real:
        return v_if_equal(key, v_zero(), key, v_xor(v_from_sign_magnitude(key, lane), f.flip), lane)
    if f.gaps and is_separable(f.operator):
        key = v_if_greater(key, f.nodata_key, key, v_subtract(key, v_bits(1, lane), lane), lane)
    return v_xor(key, f.flip)


cdef inline vec from_keys(Finisher* f, Cells cells) noexcept nogil:
    cdef Type lane = f.lane
    cdef vec v = decoded(f, cells.value, is_float(f.result))
    if f.gaps:
        if f.counts:
            f.empties = v_greater(f.least_count, cells.second, lane)
        else:
            f.empties = v_equal(cells.value, v_bits(sign_bit(lane), lane), lane)
        v = v_blend(f.empties, f.empty_integer, v, lane)
    if size_of(f.result) == size_of(lane):
        return v
    if is_float(f.result):
        return round_real(v, real_type(size_of(lane)), f.result)
    return v_shorten(v, size_of(lane), size_of(f.result))


cdef inline vec quotient(const Finisher* f, vec total, vec divisor) noexcept nogil:
    return v_divide(total, divisor, f.work) if f.divides else v_multiply(total, f.multiplier, f.work)


cdef inline vec key_value(const Finisher* f, vec key) noexcept nogil:
    return widen(decoded(f, key, is_float(f.held)), f.held, f.work)


cdef inline vec real_value(const Finisher* f, Cells cells, vec divisor) noexcept nogil:
    cdef Type work = f.work
    cdef vec v
    if f.keyed:
        v = key_value(f, cells.value)
        if f.operator == MEDIAN:
            v = midpoint(v, key_value(f, cells.third), work)
    else:
        v = widen(cells.value, f.lane, work)
    if not is_float(f.lane):
        v = v_subtract(v, f.center, work)
        if f.fields == 3 and not f.keyed:  # a SPLIT
            v = v_add(v, v_multiply(widen(cells.third, f.lane, work), v_real(65536, work), work), work)
    v = quotient(f, v, divisor)
    if f.square_root:
        v = v_sqrt(v, work)
    elif work == F64 and f.other_root:
        v = power(v, &f.exponent)
    return v_multiply(v, cells.third, work) if f.fields == 3 and f.operator == SCALED_SUM else v


cdef inline vec as_float(const Finisher* f, vec exact, vec empty) noexcept nogil:
    cdef Type work = f.work
    cdef vec rounded
    if f.avoids:
        rounded = widen(round_real(exact, work, f.result), f.result, work)
        exact = v_if_equal(rounded, f.empty, v_if_greater(f.empty, exact, f.below, f.above, work), exact, work)
    return round_real(v_blend(empty, f.empty, exact, work), work, f.result)


cdef inline vec off_nodata(const Finisher* f, vec integer, vec lower) noexcept nogil:
    """`lower` says where the exact result is below nodata."""
    cdef Type lane = signed_type(size_of(f.work))
    return v_if_equal(integer, f.empty_integer, v_blend(lower, f.below, f.above, lane), integer, lane)


cdef inline vec as_integer(Finisher* f, vec integer, vec lower, vec empty) noexcept nogil:
    """From integers within the result's bounds."""
    cdef Type lane = signed_type(size_of(f.work))
    if f.avoids:
        integer = off_nodata(f, integer, lower)
    f.refused = v_or(f.refused, v_and(empty, f.refuses))
    return v_shorten(v_blend(empty, f.empty_integer, integer, lane), size_of(lane), size_of(f.result))


cdef inline vec round_to_integer(Finisher* f, vec v, vec empty) noexcept nogil:
    cdef Type work = f.work
    cdef vec nudge, integer, ordered
    if is_float(f.lane) or f.keyed:
        ordered = v_equal(v, v, work)
        f.refused, v = v_and_not(v_bits(-1, I32), v_or(ordered, empty)), v_and(v, ordered)
    if f.scales:
        v = v_add(v_multiply(v, f.scale, work), f.before, work)
    cdef vec lower = v_greater(f.empty, v_add(v, f.after, work), work)
    if f.half_even:
        v = v_round_even(v, work)
    else:
        # Just under a half, or the float just under a half would round up.
        nudge = v_real(0.5 - (2.0 ** -25 if work == F32 else 2.0 ** -54), work)
        v = v_truncate(v_add(v, v_or(v_and(v, v_bits(sign_bit(work), work)), nudge), work), work)
    v = v_max_quick(v_add(v, f.after, work), f.low, work)
    if size_of(f.result) == 8:  # the largest 64-bit integer is not a double
        integer = v_double_to_int64(v_if_greater(f.high, v, v, f.low, work), f.result)
        integer = v_if_greater(f.high, v, integer, v_bits(INT64_MAX if f.result == I64 else -1, I64), work)
    else:
        v = v_min_quick(v, f.high, work)
        integer = v_float_to_int32(v) if work == F32 else double_to_integer(v)
    return as_integer(f, integer, lower, empty)


cdef inline vec exact_sum(Finisher* f, vec v, vec empty, bint is_unsigned) noexcept nogil:
    v = widen(v, f.lane, I64)
    cdef vec lower = v_greater(f.empty_integer, v, U64 if is_unsigned else I64)
    if is_unsigned:
        return as_integer(f, v_min(v, f.high, U64), lower, empty)
    if size_of(f.result) < 8:
        v = v_min(v, f.high, I64)
    return as_integer(f, v_max(v, f.low, I64), lower, empty)


cdef inline vec counted_mean(Finisher* f, Cells cells) noexcept nogil:
    """Of the cells that are not missing. Integers are still to be narrowed."""
    cdef Type lane = f.work if f.ending == MEAN else signed_type(size_of(f.work))
    cdef vec total = widen(cells.value, f.lane, lane), count = widen(cells.second, f.lane, lane), mean, lower = v_zero()
    cdef vec divisor = v_add(count, f.padding, lane)
    f.empties = v_greater(f.least_count, count, lane)
    if f.ending == MEAN:
        return as_float(f, v_divide(total, divisor, lane) if f.divides else total, f.empties)
    if f.ending == SMALL_MEAN:
        mean = small_mean(total, small_multipliers(divisor), f.after)
    else:
        mean = code_mean(v_int32_to_float(total), code_multiplier(1, v_int32_to_float(divisor), F32), f.after, F32)
    if unlikely(f.avoids):
        lower = v_greater(v_multiply(v_subtract(f.empty_integer, f.after, lane), divisor, lane), total, lane)
        mean = off_nodata(f, mean, lower)
    return v_blend(f.empties, f.empty_integer, mean, lane)


cdef inline vec median_from(Finisher* f, Cells cells) noexcept nogil:
    cdef Type lane = f.lane, work = f.work
    cdef vec low = cells.value, high = cells.third, mean, excess
    if f.counts:
        f.empties = v_greater(f.least_count, widen(cells.second, lane, work), work)
    if size_of(lane) >= 4:
        return as_float(f, midpoint(decoded(f, low, True), decoded(f, high, True), work), f.empties)
    if is_float(work):
        mean = v_multiply(v_add(widen(low, lane, work), widen(high, lane, work), work), v_real(0.5, work), work)
        return as_float(f, v_subtract(mean, widen(f.flip, lane, work), work), f.empties)
    mean = key_midpoint(low, high, f.flip, lane)
    excess, mean = v_subtract(v_subtract(mean, low, lane), v_subtract(high, mean, lane), lane), v_xor(mean, f.flip)
    if f.avoids:
        mean = off_nodata(f, mean, v_greater(excess, v_zero(), lane))
    return v_blend(f.empties, f.empty_integer, mean, lane)


cdef inline vec variance_from(Finisher* f, Cells sums, vec scale, const vec* reciprocal) noexcept nogil:
    """From sums about a pivot, with one division. `scale` is a power of two that keeps the count under 1.

    A `reciprocal` of the divisor promises that no window is empty.
    """
    cdef vec weight = v_multiply(sums.second, scale, F64)
    cdef vec v = v_multiply(v_multiply(sums.third, scale, F64), sums.third, F64)
    v = v_max(v_zero(), v_subtract(v_multiply(sums.value, weight, F64), v, F64), F64)
    if reciprocal == NULL:
        v = v_divide(v, v_multiply(weight, v_add(sums.second, f.divisor, F64), F64), F64)
        f.empties = v_greater(f.least_count, sums.second, F64)
    else:
        v, f.empties = v_multiply(v, reciprocal[0], F64), v_zero()
    return as_float(f, v_sqrt(v, F64) if f.square_root else v, f.empties)


cdef inline vec result_of(Finisher* f, Cells cells, const char* factors, const FinishTask* task) noexcept nogil:
    """The results for some lanes, at the low end of the vector."""
    cdef Type work = f.work
    cdef vec divisor = f.divisor, multiplier = f.multiplier, empty = v_zero(), v
    if f.ending == FROM_KEYS:
        return from_keys(f, cells)
    if f.ending == MIDPOINT:
        return median_from(f, cells)
    if f.fields > 1 and f.ending <= CODE_MEAN:
        v = counted_mean(f, cells)
        return v if f.ending == MEAN else v_shorten(v, size_of(work), size_of(f.result))
    if factors != NULL:
        divisor = v_multiply(divisor, v_load(factors), work)
        if f.ending == SMALL_MEAN:
            multiplier = small_multipliers(divisor)
        elif f.ending == CODE_MEAN and work == F64:
            multiplier = v_multiply(multiplier, v_load(factors), F64)
        elif f.ending == CODE_MEAN:
            multiplier = code_multiplier(task.finish.scale, divisor, work)
    if f.ending == SMALL_MEAN:
        return v_shorten(small_mean(cells.value, multiplier, f.after), 2, 1)
    if f.ending == CODE_MEAN:
        v = integer_to_double(cells.value) if f.lane == I64 else widen(cells.value, f.lane, work)
        v = code_mean(v, multiplier, f.after, work)
        if work == F32:  # which alone may change the scale
            v = v_min(v_max(v, f.low, I32), f.high, I32)
        return v_shorten(v, size_of(work), size_of(f.result))
    if f.ending == MEAN or f.ending == ROOT_MEAN:
        v = quotient(f, widen(cells.value, f.lane, work), divisor)
        return round_real(v_sqrt(v, work) if f.ending == ROOT_MEAN else v, work, f.result)
    if f.counts:
        v = widen(cells.second, f.lane, work)
        empty, divisor = v_greater(f.least_count, v, work), v_add(v, divisor, work)
    elif f.keyed and f.gaps:
        empty = v_extend(v_equal(cells.value, v_bits(sign_bit(f.lane), f.lane), f.lane), f.lane, size_of(work))
    f.empties = empty
    if f.ending == EMPTINESS:
        return v_shorten(v_and(empty, v_bits(1, I64)), 8, 1)
    if f.ending == INTEGER:
        return exact_sum(f, cells.value, empty, f.lane == I64 and not is_signed(task.recipe.kind.source))
    v = real_value(f, cells, divisor)
    return as_float(f, v, empty) if is_float(f.result) else round_to_integer(f, v, empty)


cdef inline void put_emptiness(vec empty, int size, char* mask, int lanes, bint whole) noexcept nogil:
    """Lanes of `size` bytes, as the booleans of a result's mask."""
    put(mask, v_and(v_shorten(empty, size, 1), v_bits(1, U8)), lanes, VECTOR_BYTES // size, whole, NULL)


cdef inline char* mask_at(const Finisher* f, const char* result) noexcept nogil:
    return f.mask + in_elements(result - f.values, f.result)


cdef inline Finisher finisher_within(const Reducer* r, int fields) noexcept nogil:
    """For a reducing loop that finishes, in its own lanes."""
    cdef Kind kind = r.kind
    kind.source, kind.fields = kind.lane, fields
    return finisher(kind, r.reading.finishing)


cdef inline Finisher* with_constants(Finisher* f, const Reducer* r, int fields) noexcept nogil:
    """Say them again, as compilers lose sight of them in a long loop."""
    f.ending, f.lane, f.work, f.result, f.fields = r.kind.ending, r.kind.lane, r.kind.lane, r.kind.result, fields
    f.operator, f.gaps, f.avoids = r.kind.operator, r.kind.gaps, f.avoids and r.kind.gaps
    return f


cdef inline void put_result(
    const Reducer* r, const Finisher* f, char* q, vec result, int lanes, bint whole
) noexcept nogil:
    """From such a loop, with its mask if there is one."""
    cdef int size = size_of(f.result)
    put(q, result, lanes * size, r.lanes * size, whole, NULL)
    if r.kind.gaps and f.mask != NULL:
        put_emptiness(f.empties, size_of(f.work), mask_at(f, q), lanes, whole)
