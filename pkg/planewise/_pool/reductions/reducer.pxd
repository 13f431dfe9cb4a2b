"""The state of a reducing loop. Its kind is a constant where a loop is compiled, so branches on it cost nothing."""

from planewise._pool.reductions.kinds cimport *
from planewise._pool.reductions.power cimport Exponent, exponent_of
from planewise._simd.convert cimport *


ctypedef struct Cells:
    vec value
    vec second
    vec third


# What marks cells as missing. Each is a bit.
cdef enum:
    BY_NODATA = 1
    BY_NAN = 2
    BY_MASK = 4


# A recipe's numbers, in vectors.
ctypedef struct Numbers:
    vec flip, bias, nodata, nodata_key
    vec ones  # kept, as the instruction that makes them may wait for its register
    int marks
    vec pivot  # the loop's to set; see `pivots`
    Exponent exponent
    int64_t zero_point
    const Recipe* recipe
    const char* mask
    const char* mask_end


ctypedef struct Emitter:
    bint divides  # or else multiplies by the reciprocal
    double divisor  # the share of the axes outside the pass
    vec after, flip, bias
    const char* values
    char* indices


ctypedef Cells (*Combine)(const Numbers*, Cells, Cells, bint) noexcept nogil


ctypedef struct Reducer:
    Kind kind
    int lanes  # in a vector
    int width  # the bytes of the source that fill them
    bint defers_bias  # whether the loop takes the zero point off its totals, by `centred`, and not off each cell
    bint compares_floats  # instead of their ranks, which needs cells in order and NaN to propagate
    const Numbers* numbers
    Reading reading
    # The three largest steps, compiled for this kind; see table.py. The compiler inlines them all the same, but
    # only once it has pruned them, which makes the build several times quicker.
    Cells (*prepare)(const Numbers*, vec, const char*, Py_ssize_t, int, bint) noexcept nogil
    Combine combine
    vec (*finish)(const Emitter*, vec, vec) noexcept nogil


cdef inline int64_t key_of_nodata(const Recipe* recipe) noexcept nogil:
    """Integer keys below this move up by one, which frees the lowest for missing cells."""
    if recipe.has_nodata and not is_float(recipe.kind.source) and is_separable(recipe.kind.operator):
        return recipe.nodata ^ recipe.flip
    return sign_bit(recipe.kind.lane)


cdef inline void set_kind(Reducer* r, Kind kind, const Numbers* numbers) noexcept nogil:
    r.kind, r.numbers, r.defers_bias = kind, numbers, False
    if kind.operator == ANY_OPERATOR:
        r.kind.operator = numbers.recipe.kind.operator
    if kind.source == ANY_TYPE:
        r.kind.source, r.kind.prepare = numbers.recipe.kind.source, numbers.recipe.kind.prepare
        r.kind.fields, r.kind.gaps = numbers.recipe.kind.fields, numbers.recipe.kind.gaps
    r.lanes = VECTOR_BYTES // size_of(kind.lane)
    r.width = r.lanes * size_of(r.kind.source)
    r.compares_floats = kind.operator == ARGMAX and kind.ending == FROM_KEYS and kind.source == F32


cdef inline void start_reducer(Reducer* r, Kind kind, const Reading* task, Numbers* numbers) noexcept nogil:
    cdef const Recipe* recipe = task.recipe
    numbers.recipe, numbers.mask, numbers.mask_end, numbers.zero_point = recipe, task.mask, task.mask_end, recipe.bias
    set_kind(r, kind, numbers)
    r.reading, numbers.flip, numbers.bias = task[0], v_bits(recipe.flip, kind.lane), v_bits(recipe.bias, kind.lane)
    if r.kind.gaps:
        numbers.nodata, numbers.nodata_key = v_bits(recipe.nodata, kind.lane), v_bits(key_of_nodata(recipe), kind.lane)
        numbers.ones = v_keep(v_bits(-1, I32))
        numbers.marks = BY_NODATA * recipe.has_nodata | BY_NAN * recipe.omits_nan | BY_MASK * (task.mask != NULL)
    if kind.lane == F64 and (r.kind.prepare == POWER or r.kind.operator == SCALED_SUM):
        numbers.exponent = exponent_of(recipe.power or 1, False, size_of(recipe.kind.result) < 8)


cdef inline void keep_long_steps_apart(Reducer* r, Kind kind) noexcept nogil:
    """A scaled sum takes a power to combine two cells. Inlined everywhere, that would be much of the wheel."""
    if kind.operator == ANY_OPERATOR and kind.fields == 3:
        r.combine = <Combine>v_opaque(<const char*>r.combine)


cdef inline bint idempotent(const Reducer* r) noexcept nogil:
    return is_idempotent(r.kind.operator)


cdef inline bint adds_reals(const Reducer* r) noexcept nogil:
    return r.kind.operator == SUM and is_float(r.kind.lane)


cdef inline bint is_popular(const Kind* kind) noexcept nogil:
    """Whether networks use it enough, on this instruction set, to pay in build time for the last few per cent."""
    if not SPECIALIZES or (kind.operator == MAX and is_float(kind.lane) and not (kind.quick or MAX_KEEPS_NAN)):
        return False
    return kind.operator != MIN and (size_of(kind.source) == 1 or kind.source == F16 or kind.source == F32)


cdef inline bint counts_often(const Kind* kind) noexcept nogil:
    """Whether these are the lanes of the commonest sums that keep a count in a field of its own."""
    return SPECIALIZES and kind.prepare == READY and kind.fields == 2 and (kind.lane == I16 or kind.lane == F32)
