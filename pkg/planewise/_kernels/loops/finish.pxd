"""The loops that turn reduced lanes into results: means, roots, rounding, keys and indices.

They read scratch memory, where a vector may safely run past the last lane.
"""

from libc.math cimport NAN
from libc.stdint cimport INT64_MAX, int16_t, int64_t, uint64_t
from libc.string cimport memcpy

from planewise._kernels.codes cimport *
from planewise._kernels.loops.cells cimport Cells, Reducer, has_twin
from planewise._kernels.loops.convert cimport *
from planewise._kernels.loops.power cimport Exponent, power, split_exponent
from planewise._kernels.loops.vector cimport *
from planewise._kernels.tasks cimport Block, Finish, FinishTask, IndexTask, source_at, target_at


cdef extern from *:
    """
    /* A shade over 2**15 / n, which sends ties away from zero. Exact for 8-bit cells up to n = 9. */
    static const int16_t SMALL_MULTIPLIERS[64] = {0, 32767, 16385, 10923, 8193, 6554, 5462, 4682, 4097, 3641};
    """
    const int16_t* SMALL_MULTIPLIERS


# A finish, with its numbers in vectors. The first four fields are constants in hot loops.
ctypedef struct Finisher:
    Ending ending
    Type lane
    Type work
    Type result
    bint centers, tallies, varies, divides, may_root, norms, square_root, other_root, scales, half_even
    Exponent exponent
    Prepare key
    Py_ssize_t twin
    const char* values
    char* indices
    vec center, divisor, uniform, empty, scale, before, after, low, high, flip, bias


cdef inline Finisher finisher(
    const FinishTask* task, Ending ending, Type lane, Type work, Type result
) noexcept nogil:
    cdef Finisher f
    f.ending, f.lane, f.work, f.result, f.may_root = ending, lane, work, result, True
    f.divides = f.norms = f.square_root = False
    f.uniform = f.divisor = v_bits(0, I32)
    if ending == AS_IS:
        return f
    cdef const Finish* finish = task.finish
    cdef uint64_t bits
    f.varies, f.twin = task.varies and ending != FROM_KEYS and ending != INTEGER, task.twin
    f.tallies = ending == REAL and is_float(lane) and task.recipe.operator == TALLY
    if ending == FROM_KEYS:
        f.key, f.values, f.indices = task.recipe.prepare, task.values, task.indices
        f.flip, f.bias = v_bits(task.recipe.flip, lane), v_bits(task.recipe.bias, lane)
    elif ending == INTEGER:
        f.low, f.high = v_bits(finish.low, I64), v_bits(finish.high, I64)
    elif ending == SMALL_MEAN:
        f.divisor = v_bits(<int>task.divisor, I16)
        f.after = v_bits(<int64_t>finish.after, I16)
    else:
        f.centers, f.scales = finish.center != 0, finish.scale != 1 or finish.before != 0
        # Division by a power of two is an exact multiplication.
        memcpy(&bits, &task.divisor, 8)
        f.divides = (bits != 0) & ((bits << 12 != 0) | task.varies | f.tallies)
        f.divisor = v_real(task.divisor if f.divides else 1 / max(task.divisor, 1), work)
        f.square_root, f.half_even, f.exponent = finish.square_root, finish.half_even, Exponent(0, 0)
        f.other_root = ending == REAL and work == F64 and finish.root != 1 and not finish.square_root
        if f.other_root:
            f.exponent = split_exponent(finish.root, True)
        f.empty = v_real(NAN if finish.empty_is_nan else 0, work)
        f.center, f.scale = v_real(finish.center, work), v_real(finish.scale, work)
        f.before, f.after = v_real(finish.before, work), v_real(finish.after, work)
        f.low, f.high = v_real(finish.low, work), v_real(finish.high, work)
    f.uniform = f.divisor
    if ending == SMALL_MEAN:
        f.uniform = v_bits(SMALL_MULTIPLIERS[<int>task.divisor], I16)
    return f


cdef inline bint is_mean(const Finisher* f) noexcept nogil:
    return f.ending == MEAN or f.ending == SMALL_MEAN


cdef inline vec small_multipliers(vec divisor) noexcept nogil:
    cdef vec low = v_load_sections(<const char*>SMALL_MULTIPLIERS, 0, TABLE_BYTES)
    cdef vec high = v_load_sections(<const char*>SMALL_MULTIPLIERS + TABLE_BYTES, 0, TABLE_BYTES)
    cdef vec both_bytes = v_add(v_multiply(divisor, v_bits(0x0202, I16), I16), v_bits(0x0100, I16), I16)
    return v_lookup_pair(low, high, both_bytes, low, False)


cdef inline vec divisor_for(const Finisher* f, vec factors) noexcept nogil:
    """What `finished` divides or multiplies by. `factors` count only if the divisor varies."""
    cdef vec divisor = v_multiply(f.divisor, factors, f.work) if f.varies else f.divisor
    return small_multipliers(divisor) if f.ending == SMALL_MEAN else divisor


cdef inline Finisher for_ready_divisors(const Reducer* r, const Finisher* given) noexcept nogil:
    """For a loop that makes its divisors beforehand, by `ready_divisor`.

    Halves and roots multiply, as a division would wait for the unit that converts or takes them.
    The reciprocals of a 3x3 window's divisors are close enough that an exact quotient stays so.
    """
    cdef Finisher f = given[0]
    f.divides = f.result != F16 and r.prepare != NORM
    return f


cdef inline vec ready_divisor(const Finisher* f, vec divisor) noexcept nogil:
    if f.ending == SMALL_MEAN:
        return small_multipliers(divisor)
    return divisor if f.divides else v_divide(v_real(1, f.work), divisor, f.work)


cdef inline vec mean(const Finisher* f, vec total, vec divisor) noexcept nogil:
    total = v_divide(total, divisor, f.work) if f.divides else v_multiply(total, divisor, f.work)
    if f.may_root and (likely(f.square_root) if f.norms else unlikely(f.square_root)):
        return v_sqrt(total, f.work)
    return total


cdef inline vec real_value(const Finisher* f, Cells cells, vec divisor) noexcept nogil:
    cdef Type work = f.work
    cdef vec total = widen(cells.value, f.lane, work), v = total
    if not is_float(f.lane) and f.centers:
        v = v_subtract(v, f.center, work)
    if f.tallies and f.divides:
        divisor = v_subtract(divisor, widen(cells.twin, f.lane, work), work)
    v = mean(f, v, divisor)
    if f.other_root:
        v = power(v, f.exponent)
    if f.tallies:
        v = v_if_equal(total, v_bits(sign_bit(work), work), f.empty, v, I32 if work == F32 else I64)
    return v


cdef inline vec round_integer(const Finisher* f, vec v) noexcept nogil:
    cdef Type work = f.work
    cdef vec nudge, integer
    if is_float(f.lane):
        v = v_if_equal(v, v, v, v_bits(0, work), work)
    if f.scales:
        v = v_add(v_multiply(v, f.scale, work), f.before, work)
    if f.half_even:
        v = v_round_even(v, work)
    else:
        # Just under a half, or the float just under a half would round up.
        nudge = v_real(0.5 - (2.0 ** -25 if work == F32 else 2.0 ** -54), work)
        v = v_truncate(v_add(v, v_or(v_and(v, v_bits(sign_bit(work), work)), nudge), work), work)
    v = v_add(v, f.after, work)
    v = v_if_greater(v, f.low, v, f.low, work)
    if size_of(f.result) == 8:  # the largest 64-bit integer is not a double
        integer = v_double_to_int64(v_if_greater(f.high, v, v, f.low, work), f.result)
        return v_if_greater(f.high, v, integer, v_bits(INT64_MAX if f.result == I64 else -1, I64), work)
    v = v_if_greater(f.high, v, v, f.high, work)
    integer = v_float_to_int32(v) if work == F32 else double_to_integer(v)
    return v_shorten(integer, size_of(work), size_of(f.result))


cdef inline vec from_key(const Finisher* f, vec key) noexcept nogil:
    cdef Type lane = f.lane
    cdef vec zero = v_bits(0, lane), sign = v_bits(sign_bit(lane), lane), size
    if size_of(lane) == 2 or f.key == ORDER_KEY:
        return order_bits(v_xor(v_subtract(key, f.bias, lane), f.flip), lane)
    if not is_float(f.result):
        return v_shorten(v_xor(key, f.flip), size_of(lane), size_of(f.result))
    size = v_max(key, v_subtract(zero, key, lane), lane)
    key = v_if_equal(key, zero, zero, v_or(size, v_xor(v_and(key, sign), f.flip)), lane)
    return round_real(key, real_of(lane), f.result)


cdef inline vec finished_simply(const Finisher* f, vec v, vec divisor) noexcept nogil:
    """The results for some lanes, at the low end of the vector, by an ending that a reducing loop may have."""
    if f.ending == FROM_KEYS:
        return from_key(f, v)
    if f.ending == SMALL_MEAN:
        return v_shorten(v_add(v_multiply_q15(v, divisor), f.after, I16), 2, 1)
    return round_real(mean(f, v, divisor), f.lane, f.result)


cdef inline vec finished(const Finisher* f, Cells cells, vec divisor) noexcept nogil:
    cdef vec v
    if f.ending == REAL:
        v = real_value(f, cells, divisor)
        return round_real(v, f.work, f.result) if is_float(f.result) else round_integer(f, v)
    if f.ending != INTEGER:
        return finished_simply(f, cells.value, divisor)
    v = widen(cells.value, f.lane, I64)
    if size_of(f.result) < 8 or f.lane == U64:
        v = v_min(v, f.high, U64 if f.lane == U64 else I64)
    return v_shorten(v if f.lane == U64 else v_max(v, f.low, I64), 8, size_of(f.result))


cdef inline char* twin_of(const Reducer* r, const Finisher* f, char* p) noexcept nogil:
    """Where the twins of the results at p go: to scratch memory, or once finished to the indices."""
    return p + r.twin if f.ending == AS_IS else f.indices + (p - f.values) * (4 // size_of(f.result))


cdef inline vec emitted(const Reducer* r, const Finisher* f, vec v, vec divisor) noexcept nogil:
    if r.compares_floats:
        return v_xor(v, r.flip)
    return v if f.ending == AS_IS else finished_simply(f, v, divisor)


cdef inline void emit(
    const Reducer* r, const Finisher* f, char* p, Cells cells, vec divisor, int lanes, bint whole
) noexcept nogil:
    """Store a `whole` vector of cells or only the first `lanes`, finished if the loop finishes."""
    cells.value = emitted(r, f, cells.value, divisor)
    if whole:
        v_store_low(p, cells.value, lanes * size_of(f.result))
    else:
        v_store_part(p, cells.value, lanes * size_of(f.result))
    if has_twin(r) and whole:
        v_store(twin_of(r, f, p), cells.twin)
    elif has_twin(r):
        v_store_part(twin_of(r, f, p), cells.twin, lanes * size_of(r.lane))


cdef inline void emit_sections(
    const Reducer* r, const Finisher* f, char* p, Py_ssize_t step, Cells cells, vec divisor, int lanes
) noexcept nogil:
    """The same for the first `lanes` of each section."""
    cells.value = emitted(r, f, cells.value, divisor)
    cdef int size = size_of(f.result)
    v_store_sections(p, step, cells.value, lanes * size, TABLE_BYTES // size_of(r.lane) * size)
    if has_twin(r):
        step = twin_of(r, f, p + step) - twin_of(r, f, p)
        v_store_sections(twin_of(r, f, p), step, cells.twin, lanes * size_of(r.lane), TABLE_BYTES)


cdef inline void put(char* p, vec v, Py_ssize_t left, int lanes, Type result, bint hot) noexcept nogil:
    if hot and left >= lanes:
        v_store_low(p, v, lanes * size_of(result))
    else:
        v_store_part(p, v, min(left, lanes) * size_of(result))


cdef inline void finish(
    const Block* block, const FinishTask* task, Ending ending, Type lane, Type work, Type result, bint hot
) noexcept nogil:
    """`hot` promises that the types are constants."""
    cdef Finisher f = finisher(task, ending, lane, work, result)
    cdef int lanes = VECTOR_BYTES // size_of(work)
    cdef Cells cells
    cdef vec divisor = f.uniform
    cdef const char* factors = task.factors
    cdef Block b = block[0]
    cdef Py_ssize_t i, j, k
    cdef const char* p
    cdef char* q
    for k in range(b.outer.count):
        for j in range(b.inner.count):
            p, q = source_at(&b, k, j), target_at(&b, k, j)
            i = 0
            while i < b.run:
                cells.value = cells.twin = v_load(p + i * size_of(lane))
                if f.tallies:
                    cells.twin = v_load(p + i * size_of(lane) + f.twin)
                if f.varies:
                    divisor = divisor_for(&f, v_load(factors + i * size_of(work)))
                put(q + i * size_of(result), finished(&f, cells, divisor), b.run - i, lanes, result, hot)
                i += lanes


cdef inline void finish_wide_mean(const Block* block, const FinishTask* task) noexcept nogil:
    """Exact means of sums too large for a double. Each covers a million cells, so there are few."""
    cdef const Finish* finish = task.finish
    cdef int size = size_of(finish.result)
    cdef int64_t total, mean, rest, divisor = <int64_t>task.divisor
    cdef Py_ssize_t i, j, k
    for k in range(block.outer.count):
        for j in range(block.inner.count):
            for i in range(block.run):
                total = (<const int64_t*>source_at(block, k, j))[i]
                mean, rest = total // divisor, total % divisor  # towards zero, as in C
                if 2 * max(rest, -rest) + (not finish.half_even or mean % 2 != 0) > divisor:
                    mean += 1 if total > 0 else -1
                mean = max(finish.low, min(mean, <int64_t>min(finish.high, <uint64_t>INT64_MAX)))
                memcpy(target_at(block, k, j) + i * size, &mean, size)


cdef inline void number(
    const Block* block, const IndexTask* task, Type lane, Type result, bint linear
) noexcept nogil:
    """Positions to indices. Doubles hold them exactly, and divide where integer lanes cannot."""
    cdef Type work = lane if linear and size_of(result) == 4 else I64
    cdef int lanes = VECTOR_BYTES // size_of(work)
    cdef vec base = v_bits(task.base, work), half = v_real(0.5, F64), v, pixel
    cdef vec channels = v_real(task.channels, F64), per_channel = v_real(1.0 / task.channels, F64)
    cdef vec pixel_step = v_real(task.pixel_step, F64), channel_step = v_real(task.channel_step, F64)
    cdef Block b = block[0]
    cdef Py_ssize_t i, j, k
    cdef const char* p
    cdef char* q
    for k in range(b.outer.count):
        for j in range(b.inner.count):
            p, q = source_at(&b, k, j), target_at(&b, k, j)
            i = 0
            while i < b.run:
                v = widen(v_load(p + i * size_of(lane)), lane, work)
                if not linear:
                    v = v_subtract(v_add(v, integer_anchor(), I64), integer_anchor(), F64)
                    pixel = v_truncate(v_multiply(v_add(v, half, F64), per_channel, F64), F64)
                    v = v_multiply(v_subtract(v, v_multiply(pixel, channels, F64), F64), channel_step, F64)
                    v = double_to_integer(v_add(v, v_multiply(pixel, pixel_step, F64), F64))
                v = v_shorten(v_add(v, base, work), size_of(work), size_of(result))
                put(q + i * size_of(result), v, b.run - i, lanes, result, True)
                i += lanes
