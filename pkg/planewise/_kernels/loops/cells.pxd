"""What each reduction means: how cells are read, combined and written.

Every loop is written once over these functions. The first five fields of a Reducer are
constants where a loop is instantiated, so the branches on them cost nothing.
"""

from libc.stdint cimport int64_t

from planewise._kernels.codes cimport *
from planewise._kernels.loops.convert cimport *
from planewise._kernels.loops.vector cimport *
from planewise._kernels.tasks cimport Reading, Recipe


ctypedef struct Cells:
    vec value
    vec twin


ctypedef struct Reducer:
    Type source
    Type lane
    Prepare prepare
    Operator operator
    bint compares_floats  # instead of their ranks, which needs cells in order and NaN to propagate
    vec flip
    vec bias
    Py_ssize_t twin
    const char* origin
    const char* end


cdef inline Reducer reducer(const Reading* task, Type source, Type lane, Prepare prepare, Operator op) noexcept nogil:
    cdef const Recipe* recipe = task.recipe
    cdef Reducer r
    r.source, r.lane, r.prepare, r.operator, r.compares_floats = source, lane, prepare, op, False
    r.twin, r.origin, r.end = task.twin, task.origin, task.end
    if prepare == NORM:
        # x is multiplied by (x & flip) | bias, which is x, its sign, or 1.
        r.flip = v_bits(-1 if recipe.power == 2 else sign_bit(lane) if recipe.power else 0, lane)
        r.bias = v_real(recipe.power != 2, lane)
    else:
        r.flip, r.bias = v_bits(recipe.flip, lane), v_bits(recipe.bias, lane)
    return r


cdef inline bint has_twin(const Reducer* r) noexcept nogil:
    return r.operator == BEST or r.operator == TALLY


cdef inline bint adds(const Reducer* r) noexcept nogil:
    """To any other reduction, taking a cell twice does no harm."""
    return r.operator == SUM or r.operator == TALLY


cdef inline Cells nothing(const Reducer* r) noexcept nogil:
    """The cells that change no reduction: they stand in for padding."""
    cdef int64_t value = 0, twin = 0
    if r.operator == TALLY:
        value = sign_bit(r.lane)  # only a window of NaN sums to -0
    elif r.operator == SUM:
        value = 0
    elif is_float(r.lane):
        value = infinity_bits(r.lane) | (0 if r.operator == MIN else sign_bit(r.lane))
    elif r.operator == MIN:
        value = magnitude_bits(r.lane) if is_signed(r.lane) else -1
    elif is_signed(r.lane):
        value = sign_bit(r.lane)
    if r.operator == BEST:
        twin = 1LL << (8 * size_of(r.lane) - 2)  # after every real position
    cdef Cells cells
    cells.value, cells.twin = v_bits(value, r.lane), v_bits(twin, r.lane)
    return cells


cdef inline vec float_rank(const Reducer* r, vec v) noexcept nogil:
    cdef vec zero = v_bits(0, r.lane), size = v_and(v, v_bits(magnitude_bits(r.lane), r.lane))
    v = v_if_greater(zero, v_xor(v, r.flip), v_subtract(zero, size, r.lane), size, r.lane)
    return v_if_greater(size, v_bits(infinity_bits(r.lane), r.lane), r.bias, v, r.lane)


cdef inline Cells tallied(const Reducer* r, vec v) noexcept nogil:
    cdef vec zero = v_bits(0, r.lane)
    cdef Cells cells
    cells.value = v_if_equal(v, v, v_add(v, zero, r.lane), v_bits(sign_bit(r.lane), r.lane), r.lane)
    cells.twin = v_if_equal(v, v, zero, v_real(1, r.lane), r.lane)
    return cells


cdef inline Cells prepared(const Reducer* r, vec v, Py_ssize_t tap) noexcept nogil:
    """Input elements as cells. Their position, if any, counts from the window's start."""
    cdef Type lane = r.lane
    cdef vec twin = v_bits(0, lane)
    if r.prepare == ORDER_KEY:
        v = v_add(v_xor(order_bits(v, lane), r.flip), r.bias, lane)
    elif r.compares_floats:
        v = v_xor(v, r.flip)
    elif r.prepare == FLOAT_RANK:
        v = float_rank(r, widen(v, r.source, real_of(lane)))
    else:
        v = widen(v, r.source, lane)
    if r.prepare == INTEGER_RANK:
        v = v_xor(v, r.flip)
    elif r.prepare == NORM:
        v = v_multiply(v, v_or(v_and(v, r.flip), r.bias), lane)
    elif r.prepare == WIDEN or r.prepare == SQUARE:
        if size_of(r.source) == 1 and not is_float(lane):
            v = v_subtract(v, r.bias, lane)
        if r.prepare == SQUARE:
            v = v_multiply(v, v, lane)
    if r.operator == BEST:
        twin = v_bits(<size_t>tap // size_of(r.source), lane)
    elif r.operator == TALLY:
        return tallied(r, v)
    return Cells(v, twin)


cdef inline vec kept(const Reducer* r, vec loaded) noexcept nogil:
    """Where cells are used once, the load can be part of the instruction that uses them."""
    cdef bint once = r.prepare == READY and (r.operator == SUM or (not is_float(r.lane) and r.operator != BEST))
    return loaded if once or size_of(r.source) < size_of(r.lane) else v_keep(loaded)


cdef inline Cells read(const Reducer* r, const char* p, Py_ssize_t tap, int lanes, bint whole) noexcept nogil:
    """The cells at p + tap: a `whole` vector of them, or only the first `lanes`."""
    cdef int size = lanes * size_of(r.source)
    cdef Cells cells
    cells.value = kept(r, v_load_low(p + tap, size) if whole else v_load_part(p + tap, size, r.end))
    cells.twin = cells.value
    if r.prepare != READY:
        return prepared(r, cells.value, tap)
    if has_twin(r):
        cells.twin = v_load(p + tap + r.twin)
    return cells


cdef inline Cells placed(const Reducer* r, Cells cells, const char* window) noexcept nogil:
    """Count the positions of fresh cells from the origin, not from the start of their window."""
    cdef vec start
    if r.operator == BEST and r.prepare != READY:
        start = v_bits(<size_t>(window - r.origin) // size_of(r.source), r.lane)
        cells.twin = v_add(cells.twin, v_add(start, v_lane_numbers(r.lane), r.lane), r.lane)
    return cells


cdef inline Cells combine(const Reducer* r, Cells a, Cells b) noexcept nogil:
    """Fresh cells must come in the order of their positions; READY ones in any order."""
    cdef Type lane = r.lane
    if r.compares_floats:
        return Cells(v_if_beats(b.value, a.value, b.value, a.value), v_if_beats(b.value, a.value, b.twin, a.twin))
    if r.operator == BEST:
        if r.prepare == READY:
            a.twin = v_if_equal(a.value, b.value, v_min(a.twin, b.twin, lane), a.twin, lane)
        a.twin = v_if_greater(b.value, a.value, b.twin, a.twin, lane)
    elif r.operator == TALLY:
        a.twin = v_add(a.twin, b.twin, lane)
    if r.operator == MIN:
        a.value = v_min(a.value, b.value, lane)
    elif r.operator == MAX or r.operator == BEST:
        a.value = v_max(a.value, b.value, lane)
    else:
        a.value = v_add(a.value, b.value, lane)
    return a
