"""The narrowest lanes and the quickest epilogue that give the exact result of each reduction."""

from libc.math cimport INFINITY, NAN
from libc.string cimport memcpy, memset

from planewise._pool.reductions.kinds cimport *

cdef dict TYPES = dict(
    uint8=U8, int8=I8, uint16=U16, int16=I16, uint32=U32, int32=I32, uint64=U64, int64=I64, bool=BOOL,
    float16=F16, bfloat16=BF16, float32=F32, float64=F64,
)
cdef dict STATISTICS = dict(
    max=MAXIMUM, min=MINIMUM, sum=TOTAL, variance=VARIANCE, median=MIDDLE, mode=COMMONEST, too_few=TOO_FEW
)
cdef dict DIVISORS = {None: NO_DIVISOR, "cells": BY_CELLS, "padded": BY_PADDED, "kernel": BY_KERNEL}
cdef dict ROUNDINGS = dict(half_away=HALF_AWAY, half_even=HALF_EVEN, litert=LITERT, even_code=EVEN_CODE)


cdef Reduction reduction_from(description) except *:
    cdef Reduction made
    coding, nodata = description.coding, description.nodata
    made.statistic, made.divisor = STATISTICS[description.statistic], DIVISORS[description.divisor]
    made.source, made.result = TYPES[description.source_name], TYPES[description.result_name]
    made.power = description.power
    made.ddof, made.min_count = description.ddof, min(description.min_count, 2 ** <object>62)
    made.omits_nan, made.masked = description.omits_nan and is_float(made.source), description.masked
    made.has_nodata = nodata is not None
    made.nodata, made.below, made.above = NAN, NAN, NAN
    made.nodata_integer = 0
    if nodata is not None:
        made.nodata, made.below, made.above = nodata.value, nodata.below, nodata.above
        made.nodata_integer = <uint64_t>(nodata.integer % 2 ** <object>64)
    made.quantized, made.requantizes, made.ratio = coding.source is not None, coding.changes, coding.ratio
    made.source_zero = coding.source_zero
    made.result_zero, made.rounding = coding.result_zero, ROUNDINGS[coding.rounding]
    return made


cdef inline int64_t lowest(Type type) noexcept:
    return -magnitude_bits(type) - 1 if is_signed(type) else 0


cdef inline uint64_t highest(Type type) noexcept:
    return 1 if type == BOOL else <uint64_t>magnitude_bits(type) * (2 - is_signed(type)) + (not is_signed(type))


cdef int64_t float_bits(double value, Type type) noexcept:
    """Of a value that the type holds exactly."""
    cdef int64_t bits = 0
    cdef float single = <float>(value * 2.0 ** -112 if type == F16 else value)
    if type == F64:
        memcpy(&bits, &value, 8)
        return bits
    memcpy(&bits, &single, 4)
    if type == F16:
        return bits >> 16 & 0x8000 | bits >> 13 & 0x7FFF
    return bits >> 16 if type == BF16 else bits


cdef int64_t nodata_in(const Reduction* reduction, Type lane) noexcept:
    """The bits of nodata, or of a NaN, in a lane that holds elements as they are."""
    if not is_float(reduction.source):
        return reduction.nodata_integer
    return float_bits(reduction.nodata, reduction.source if size_of(lane) == 2 else real_type(size_of(lane)))


cdef void finish_in(Type work, const Reduction* reduction, Finish* finish) noexcept:
    finish.ending, finish.work = REAL, work
    if not is_float(reduction.result):
        # The cap saturates any result but 0, which infinity would make NaN.
        finish.scale = min(reduction.ratio, 1e30 if work == F32 else 1e200)
        if reduction.rounding == LITERT or reduction.rounding == EVEN_CODE:
            finish.before = reduction.result_zero
        else:
            finish.after = reduction.result_zero
        finish.half_even = reduction.rounding == HALF_EVEN or reduction.rounding == EVEN_CODE


cdef void rank_in(int size, bint reverse, const Reduction* reduction, Recipe* recipe, Finish* finish) noexcept:
    cdef Type source = reduction.source, lane = signed_type(size)
    recipe.kind.lane, recipe.kind.prepare, finish.ending, finish.work = lane, RANK, FROM_KEYS, lane
    finish.empty_integer = nodata_in(reduction, lane)
    if is_float(source):
        recipe.flip, recipe.bias = sign_bit(lane) * reverse, magnitude_bits(lane) - 1
        if reduction.omits_nan and not recipe.kind.gaps:
            recipe.bias = -magnitude_bits(lane)
    else:
        recipe.flip = -<int64_t>reverse ^ sign_bit(lane) * (not is_signed(source) and size_of(source) == size)


cdef void plan_extremum(const Reduction* reduction, const Demand* demand, Recipe* recipe, Finish* finish) noexcept:
    cdef Kind* kind = &recipe.kind
    cdef Type source = reduction.source
    cdef bint smallest = reduction.statistic == MINIMUM
    cdef int size = size_of(source)
    cdef int64_t nans = magnitude_bits(source) - infinity_bits(source)
    kind.gaps = reduction.has_nodata or reduction.masked
    kind.operator = MAX if kind.gaps or not smallest else MIN
    if demand.positions:
        kind.operator, kind.fields, kind.quick = ARGMAX, 2, source == F32 and not smallest
        rank_in(8 if size == 8 or demand.positions >= 2.0 ** 29 else 4, smallest, reduction, recipe, finish)
    elif kind.gaps:
        rank_in(size, smallest, reduction, recipe, finish)
    elif is_float(source) and (reduction.omits_nan or (size == 2 and not (source == F16 and demand.compares_halves))):
        # NaNs lie at both ends of the order. A shift by their number wraps them all to the end that is wanted.
        kind.lane, kind.prepare, finish.ending = signed_type(size), ORDER_KEY, FROM_KEYS
        finish.work, recipe.bias = kind.lane, -nans - 1 if reduction.omits_nan == smallest else nans
        if source == BF16:  # the loops treat both alike
            kind.source = finish.result = F16
    else:
        kind.source = kind.lane = finish.result = U8 if source == BOOL else source
        kind.quick = is_float(source)
    if reduction.requantizes:
        finish_in(F64 if size_of(kind.lane) == 8 or size == 2 else F32, reduction, finish)
        finish.center, finish.empty_integer = reduction.source_zero, reduction.nodata_integer
    else:
        finish.avoids_empty = False


cdef bint has_midpoints(const Reduction* reduction, bint gaps, const Finish* finish) noexcept:
    cdef Type source = reduction.source, result = reduction.result
    if source > I16:
        return source == result and source >= F32
    return result == F32 or (result == source and not (finish.half_even or (gaps and finish.empty != finish.empty)))


cdef void plan_order_statistic(
    const Reduction* reduction, const Demand* demand, Recipe* recipe, Finish* finish
) noexcept:
    cdef int size = size_of(reduction.source)
    cdef bint narrow
    recipe.kind.operator = MEDIAN if reduction.statistic == MIDDLE else MODE
    while recipe.kind.gaps and size < 8 and demand.cells + 1 >= 2.0 ** (8 * size - 1):  # lanes hold counts
        size *= 2
    rank_in(size, False, reduction, recipe, finish)
    finish.least_count = min(finish.least_count, magnitude_bits(recipe.kind.lane))
    if reduction.statistic == MIDDLE:
        finish.empty_integer = reduction.nodata_integer
        narrow = size <= 2 or (size == 4 and reduction.source == reduction.result == F32)
        finish_in(
            F32 if narrow and (reduction.result == F32 or size_of(reduction.result) <= 2) else F64, reduction, finish
        )
        if size == size_of(reduction.source) and has_midpoints(reduction, recipe.kind.gaps, finish):
            finish.ending, recipe.kind.quick = MIDPOINT, is_float(reduction.source) and not recipe.kind.gaps
            finish.work = reduction.result if is_float(reduction.result) else recipe.kind.lane


cdef void end_in_floats(const Kind* kind, Finish* finish) noexcept:
    """Take a quicker epilogue, if a total has one."""
    if is_float(finish.result) and kind.fields < 3 and finish.root == 1:
        finish.ending = MEAN
    elif is_float(finish.result) and kind.fields == 1 and finish.root == 2:
        finish.ending = ROOT_MEAN


cdef void plan_real_total(const Reduction* reduction, const Demand* demand, Recipe* recipe, Finish* finish) noexcept:
    cdef Kind* kind = &recipe.kind
    cdef Type source = reduction.source, result = reduction.result
    cdef double p = reduction.power
    cdef bint plain = p == 0 or p == 1 or p == 2, wide = demand.wide or not (plain or p == INFINITY)
    if is_float(source):
        wide |= source == F64 or (size_of(result) >= 4 and result != F32)
    else:
        wide |= size_of(source) > 2 or result != F32
    wide |= demand.divisor > 2.0 ** 100 or (kind.gaps and demand.divisor > 2.0 ** 24)
    kind.lane = F64 if wide else F32
    kind.prepare = WIDEN if p == 0 else SQUARE if p == 2 else ABSOLUTE if p == 1 or p == INFINITY else POWER
    if p == INFINITY and not kind.gaps:
        kind.operator, finish.root = MAX, 1
    elif p == INFINITY or demand.scaled:
        kind.lane, kind.prepare, kind.operator, kind.fields = F64, WIDEN, SCALED_SUM, 3
    elif kind.prepare == WIDEN and source == kind.lane and not kind.gaps:
        kind.prepare = READY
    finish_in(kind.lane, reduction, finish)
    end_in_floats(kind, finish)
    if finish.ending == MEAN and not (finish.divides or kind.gaps) and result == kind.lane:
        finish.ending = AS_IS


cdef void plan_integer_total(
    Prepare prepare, const Reduction* reduction, const Demand* demand, Recipe* recipe, Finish* finish
) noexcept:
    cdef Kind* kind = &recipe.kind
    cdef Type source = reduction.source, result = reduction.result
    cdef int zero = reduction.source_zero, size = size_of(source)
    cdef double low = lowest(source), high = highest(source)
    cdef double peak = max(high, -low, high - zero, zero - low) ** (1 + (prepare == SQUARE))
    cdef double largest = peak * demand.cells, scaled = peak * demand.divisor
    kind.lane = I64 if size > 2 or largest >= 2.0 ** 31 else I32 if largest >= 2.0 ** 15 or size == 2 else I16
    if prepare == SQUARE and kind.lane == I16:
        kind.lane = I32
    kind.prepare, recipe.bias = prepare, zero
    if size == 8 and not kind.gaps:
        kind.prepare = READY
    elif size < 8 and largest >= 2.0 ** 63:
        kind.prepare, kind.fields = SPLIT, 3

    # A float32 is enough if it holds the sum, and cannot mistake a near miss for a tie.
    cdef bint narrow = size_of(result) <= 2 and scaled < 2.0 ** (20 if reduction.power else 22)
    if is_float(result):
        narrow = result == F32 and (scaled <= 2.0 ** 24 or (reduction.power == 2 and demand.divisor < 2.0 ** 24))
    narrow &= kind.lane != I64 and not (size == 2 and reduction.requantizes)
    finish_in(F32 if narrow else F64, reduction, finish)
    end_in_floats(kind, finish)
    if is_float(result) or reduction.power:
        return
    if kind.prepare == SPLIT or (finish.divides and scaled >= 2.0 ** 51 and demand.divisor < 2.0 ** 53):
        if not reduction.requantizes:
            finish.ending = WIDE_MEAN
    elif not finish.divides and (not narrow or kind.gaps):
        finish.ending, finish.work = INTEGER, I64
        if kind.lane == I64 and not kind.gaps and result == (I64 if is_signed(source) or source == BOOL else U64):
            finish.ending = AS_IS
    else:
        plan_code_mean(reduction, demand, scaled, recipe, finish)


cdef void plan_code_mean(
    const Reduction* reduction, const Demand* demand, double scaled, Recipe* recipe, Finish* finish
) noexcept:
    """Where ties go away from zero, a multiplication will do; see quantized.pxd."""
    cdef bint narrow = finish.work == F32 and scaled < 2.0 ** 19
    cdef bint in_range = reduction.result == reduction.source and finish.divides and not reduction.requantizes
    if finish.half_even or finish.scale > 2.0 ** 12 or not (narrow or (in_range and scaled < 2.0 ** 48)):
        return
    if recipe.kind.gaps and not (narrow and in_range and finish.empty == finish.empty):
        return
    if finish.before:  # ties go away from code 0, so the codes must add as they are
        if reduction.divisor != BY_CELLS:
            return
        recipe.bias, finish.before = 0, 0
    finish.ending, finish.work = CODE_MEAN, F32 if narrow else F64
    if in_range and recipe.kind.lane == I16 and demand.divisor <= 9:
        finish.ending, finish.work = SMALL_MEAN, I16
    finish.least_count = min(finish.least_count, demand.cells + 1)
    if reduction.divisor == BY_CELLS and finish.empty_integer in (finish.low, <int64_t>finish.high):
        finish.avoids_empty = False  # no mean of other values reaches it


cdef void count_within_sums(const Demand* demand, Recipe* recipe) noexcept:
    """Where a lane has room for both, a sum with gaps takes the same loops as a plain one."""
    cdef Kind* kind = &recipe.kind
    cdef int spare = 4 * (size_of(kind.lane) - size_of(kind.source))  # half the bits that a cell leaves
    if kind.prepare == WIDEN and not is_float(kind.lane) and size_of(kind.source) <= 2 and demand.cells < 1 << spare:
        kind.fields, recipe.count_bit = 1, 8 * size_of(kind.source) + spare
        recipe.headroom = ((1 << spare) - 1) * (recipe.bias - lowest(kind.source))
        recipe.bias -= 1LL << recipe.count_bit


cdef void plan_total(const Reduction* reduction, const Demand* demand, Recipe* recipe, Finish* finish) noexcept:
    cdef Type source = reduction.source
    cdef double p = reduction.power
    cdef bint wraps = not finish.divides and not is_float(reduction.result) and p == 0
    recipe.kind.operator, recipe.power, finish.root = SUM, p, p or 1
    if is_float(source) or (size_of(source) == 8 and not wraps):
        plan_real_total(reduction, demand, recipe, finish)
    elif p == 0 or (p == 1 and not is_signed(source)) or (p == 2 and source == BOOL):
        plan_integer_total(WIDEN, reduction, demand, recipe, finish)
    elif p == 1 or (p == 2 and (size_of(source) == 1 or reduction.quantized)):
        plan_integer_total(ABSOLUTE if p == 1 else SQUARE, reduction, demand, recipe, finish)
    else:
        plan_real_total(reduction, demand, recipe, finish)
    if reduction.statistic == TOO_FEW:
        finish.ending, finish.work, finish.result = EMPTINESS, F64, BOOL
    if recipe.kind.gaps and finish.ending != WIDE_MEAN:
        count_within_sums(demand, recipe)


cdef void plan_arithmetic(const Reduction* reduction, const Demand* demand, Recipe* recipe, Finish* finish) noexcept:
    cdef Statistic statistic = reduction.statistic
    cdef Type source = reduction.source, result = reduction.result
    cdef bint gaps = reduction.has_nodata or reduction.masked or reduction.omits_nan or reduction.min_count > 1
    memset(recipe, 0, sizeof(Recipe))
    memset(finish, 0, sizeof(Finish))
    recipe.kind = Kind(source, source, READY, SUM, 1 + gaps, gaps, False, AS_IS, result)
    recipe.omits_nan, recipe.has_nodata = reduction.omits_nan, reduction.has_nodata
    finish.result, finish.divides, finish.root, finish.scale = result, reduction.divisor != NO_DIVISOR, 1, 1
    finish.low, finish.high = lowest(result), highest(result)
    finish.least_count, finish.empty_integer = max(reduction.min_count, 1), reduction.nodata_integer
    finish.avoids_empty, finish.empty = reduction.has_nodata, reduction.nodata
    finish.below, finish.above = reduction.below, reduction.above
    if not reduction.has_nodata:
        if reduction.masked and not is_float(result):
            finish.empty = 0
        elif statistic == TOTAL and not (finish.divides or reduction.power or reduction.min_count or reduction.masked):
            finish.least_count = 0  # a sum of omitted NaNs is 0
    if statistic == MAXIMUM or statistic == MINIMUM:
        recipe.kind.fields = 1
        plan_extremum(reduction, demand, recipe, finish)
    elif statistic == MIDDLE or statistic == COMMONEST:
        plan_order_statistic(reduction, demand, recipe, finish)
    elif statistic == VARIANCE:
        recipe.kind.lane, recipe.kind.prepare, recipe.kind.operator, recipe.kind.fields = F64, WIDEN, MOMENTS, 3
        finish_in(F64, reduction, finish)
        finish.root, finish.least_count = reduction.power, max(finish.least_count, reduction.ddof + 1.0)
    else:
        plan_total(reduction, demand, recipe, finish)
    recipe.nodata, finish.square_root = nodata_in(reduction, recipe.kind.lane), finish.root == 2
