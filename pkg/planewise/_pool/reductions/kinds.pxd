"""The terms in which a job tells the vector loops what to compute."""

from libc.stdint cimport int64_t, uint32_t, uint64_t

from planewise._geometry.nest cimport BlockLoop
from planewise._simd.types cimport *


# How two cells combine. A cell has up to three fields, each in a vector of its own.
cdef enum Operator:
    MAX
    MIN
    SUM  # the second field counts valid cells, unless the first does; the third has the high half of a SPLIT
    ARGMAX  # the greater key, and its position
    SCALED_SUM  # a sum of powers, a count, and the scale that keeps the sum in range
    MOMENTS  # the sum of squared deviations, a count, and the mean
    MEDIAN  # not separable: it ends as the lower middle key, a count, and the upper middle key
    MODE
    ANY_OPERATOR


# What happens to an element on its way into a lane.
cdef enum Prepare:
    READY  # nothing: it is a lane already
    WIDEN  # a change of type, less the zero point
    ABSOLUTE  # WIDEN, and then this
    SQUARE
    POWER
    SPLIT  # an integer in halves of 16 bits, so that billions add without wrapping
    ORDER_KEY  # a float as an integer in the same order, with NaNs at one end
    RANK  # the same for any type, where NaNs tie and missing cells have a key of their own
    ANY_PREPARE


# The epilogue: how reduced lanes become results.
cdef enum Ending:
    AS_IS
    FROM_KEYS
    MEAN  # or a sum, as a float
    ROOT_MEAN
    SMALL_MEAN  # of up to nine 8-bit cells, in 16-bit lanes
    CODE_MEAN  # of integers, by one multiplication
    WIDE_MEAN  # of integer sums too large for a double
    MIDPOINT  # of a median's two middle cells, with ties away from zero
    REAL  # all that a Finish can say
    INTEGER  # an exact sum, widened or saturated
    EMPTINESS  # whether a window has too few valid cells


# What a loop is compiled for. table.py lists those that exist.
ctypedef struct Kind:
    Type source
    Type lane
    Prepare prepare
    Operator operator
    int fields
    bint gaps  # whether some elements may be missing
    bint quick  # whether a NaN may be lost, provided that it raises the CPU's invalid flag
    Ending ending
    Type result


# How to read and combine cells.
ctypedef struct Recipe:
    Kind kind
    int64_t flip  # the xor that puts keys in order, reversed for a minimum
    int64_t bias  # the zero point, the shift of an ORDER_KEY, or the RANK of NaN
    double power  # of a norm; 0 leaves cells as they are
    bint omits_nan
    bint has_nodata
    int64_t nodata  # as a lane would hold it, before any other preparation
    # If not 0, each valid cell adds a 1 at this bit, as part of its bias, so that a sum holds its own count.
    int count_bit
    int64_t headroom  # what keeps the lower bits of such a sum from borrowing


# result = round(root((lane - center) / divisor) * scale + before) + after, within low and high.
ctypedef struct Finish:
    Ending ending
    Type result
    Type work
    bint divides
    double center
    double root  # the p of a norm, or 1
    bint square_root
    double scale
    double before
    double after
    bint half_even
    int64_t low
    uint64_t high
    # Where cells may be missing:
    double least_count  # of valid cells, below which a window is empty
    double empty  # its result as a float; NaN is an error for an integer
    bint avoids_empty  # whether no other window may give that
    int64_t empty_integer
    double below, above  # the floats of the result's type on each side of `empty`


ctypedef struct FinishTask:
    const Recipe* recipe
    const Finish* finish
    double divisor  # where cells are counted, what to add to their count
    # If not NULL, a further factor of the divisor for each element of a run; for a CODE_MEAN in F64, its reciprocal.
    const char* factors
    Py_ssize_t field_step
    int* faults
    # Second results, laid out as the values are:
    const char* values
    char* indices  # uint32, where a reducing loop that finishes writes positions as they are
    char* mask  # whether each window is empty; or NULL


# What all the reducing loops need. It starts each of their tasks.
ctypedef struct Reading:
    const Recipe* recipe
    const FinishTask* finishing  # NULL to write lanes
    Py_ssize_t source_field  # from a cell's first field to its second, in scratch memory
    Py_ssize_t target_field
    const char* origin  # the source address of position 0
    const char* end  # where readable memory stops
    const char* mask  # if not NULL, an element's mask is this far from its address over its size
    const char* mask_end
    Py_ssize_t ahead  # how far ahead to prefetch, or 0


cdef enum:
    TABLE_SLOTS = 512


# Loops by their kind, with open addressing.
ctypedef struct LoopTable:
    uint32_t keys[TABLE_SLOTS]
    BlockLoop loops[TABLE_SLOTS]


cdef inline uint32_t key_of(const Kind* k) noexcept nogil:
    return (
        k.source | k.lane << 4 | k.prepare << 8 | k.operator << 12 | k.fields << 16 | k.gaps << 18 | k.quick << 19
        | k.ending << 20 | k.result << 24
    )


cdef inline int slot_of(const LoopTable* table, uint32_t key) noexcept nogil:
    cdef int slot = (<uint32_t>(key * 0x9E3779B1U) >> 16) % TABLE_SLOTS
    while table.loops[slot] != NULL and table.keys[slot] != key:
        slot = (slot + 1) % TABLE_SLOTS
    return slot


cdef inline void add_loop(LoopTable* table, Kind kind, BlockLoop loop) noexcept nogil:
    cdef int slot = slot_of(table, key_of(&kind))
    table.keys[slot], table.loops[slot] = key_of(&kind), loop


cdef inline BlockLoop find_loop(const LoopTable* table, Kind kind) noexcept nogil:
    """The loop for this kind, or one that does as well; or NULL."""
    cdef BlockLoop loop = table.loops[slot_of(table, key_of(&kind))]
    if loop == NULL and kind.quick:
        kind.quick = False
        loop = table.loops[slot_of(table, key_of(&kind))]
    if loop == NULL and kind.operator == MODE and kind.prepare == RANK and kind.ending == AS_IS:
        kind.operator = MEDIAN  # whose keys are the same
        loop = table.loops[slot_of(table, key_of(&kind))]
    if loop == NULL and kind.lane == F64 and kind.fields == 3:
        kind.operator = ANY_OPERATOR
        loop = table.loops[slot_of(table, key_of(&kind))]
    return loop


cdef inline bint is_idempotent(Operator operator) noexcept nogil:
    """Whether taking a cell twice does no harm."""
    return operator == MAX or operator == MIN or operator == ARGMAX


cdef inline bint sums_integers(const Kind* kind) noexcept nogil:
    """Then a cell can be taken out of a total again, exactly."""
    return kind.operator == SUM and not is_float(kind.lane)


cdef inline bint pivots(const Kind* kind) noexcept nogil:
    """Whether a variance starts as plain sums of its cells' distances from a pivot, which need no division."""
    return kind.operator == MOMENTS and kind.prepare == WIDEN


cdef inline bint is_separable(Operator operator) noexcept nogil:
    return operator != MEDIAN and operator != MODE


cdef inline int fields_after(const Kind* kind) noexcept nogil:
    """The fields of a reduced cell."""
    return 3 if kind.operator == MEDIAN else kind.fields


cdef inline int64_t missing_position(Type lane) noexcept nogil:
    """A bit above all positions. It marks those of missing cells, so that they lose ties."""
    return 1LL << (8 * size_of(lane) - 3)
