"""Running totals along a row, across the lanes of its vectors. All lengths here count lanes.

Within a vector the scan is Hillis and Steele's: a few steps that each combine a lane with one twice as far back.
Where shuffles across sections cost more, each section is scanned alone, and then takes the total of the other.
"""

from planewise._geometry.window cimport Range
from planewise._pool.reductions.emit cimport *
from planewise._pool.reductions.running cimport *


cdef enum:
    MOST_LEVELS = 6
    TURNS = 4  # of a float sum, between two updates of its running total


ctypedef struct Task:
    Reading reading
    Py_ssize_t cells  # in a row of the source
    Py_ssize_t outputs
    Py_ssize_t start  # of the first window
    Py_ssize_t period  # from a cell of a window to its next
    Py_ssize_t span  # the period times the kernel
    char* sums  # room for those of a set of variances


# Permutations, for one direction.
ctypedef struct Tables:
    vec levels[MOST_LEVELS]
    vec carry  # gives each lane the last before it in the vector before
    int count
    bint rotates  # whether the carry must from each vector to the next, as the period does not divide them


ctypedef struct Carry:
    Running running
    Cells recent  # what a float sum has yet to take in
    int turns


cdef inline Cells permuted(const Reducer* r, Cells cells, vec table, bint zeroes) noexcept nogil:
    cdef int size = size_of(r.kind.lane)
    return Cells(
        v_permute(cells.value, table, size, zeroes), v_permute(cells.second, table, size, zeroes),
        v_permute(cells.third, table, size, zeroes),
    )


cdef inline Cells looked_up(Cells cells, vec table, bint zeroes) noexcept nogil:
    return Cells(
        v_lookup(cells.value, table, zeroes), v_lookup(cells.second, table, zeroes),
        v_lookup(cells.third, table, zeroes),
    )


cdef inline Tables tables_for(const Reducer* r, Py_ssize_t period, bint forward, bint adjacent) noexcept nogil:
    cdef Tables tables
    cdef unsigned char carry[VECTOR_BYTES]
    cdef vec own = v_lane_numbers(U8), unused = own if idempotent(r) else v_bits(UNUSED, U8)
    cdef int span = SECTION_BYTES if adjacent else VECTOR_BYTES
    cdef vec place = v_and(own, v_bits(span - 1, U8)), reaches, other
    cdef int step = period * size_of(r.kind.lane), distance = step, level, i, phase = 0
    for i in range(VECTOR_BYTES):
        carry[i if forward else VECTOR_BYTES - 1 - i] = VECTOR_BYTES - step + phase if forward else step - 1 - phase
        phase = phase + 1 if phase + 1 < step else 0
    tables.carry, tables.count, tables.rotates = v_load(carry), 0, period & (period - 1) != 0
    for level in range(MOST_LEVELS):
        tables.count += distance < VECTOR_BYTES
        distance = min(distance, VECTOR_BYTES)
        if distance == span:
            reaches = v_mask_from(span) if forward else v_and_not(v_bits(-1, I32), v_mask_from(VECTOR_BYTES - span))
            other = v_xor(tables.carry, v_bits(span, U8))
        else:
            other = v_bits(-distance if forward else distance, U8)
            reaches = v_equal(v_and(v_add(place, other, U8), v_bits(-span, U8)), v_zero(), U8)
            other = v_add(own, other, U8)
        tables.levels[level] = v_blend(reaches, other, unused, U8)
        distance *= 2
    return tables


cdef inline Cells scanned(
    const Reducer* r, const Tables* tables, Carry* carry, Cells cells, bint adjacent
) noexcept nogil:
    """`adjacent` promises a period of 1."""
    cdef int level
    for level in range(MOST_LEVELS):
        if adjacent and SECTION_BYTES < VECTOR_BYTES and size_of(r.kind.lane) << level < SECTION_BYTES:
            cells = combine(r, cells, looked_up(cells, tables.levels[level], not idempotent(r)))
        elif 1 << level < r.lanes and (adjacent or level < tables.count):
            cells = combine(r, cells, permuted(r, cells, tables.levels[level], not idempotent(r)))
    cdef Cells total = total_with(r, &carry.running, combine(r, carry.recent, cells))
    if not adjacent and tables.rotates:
        carry.recent = permuted(r, carry.recent, tables.carry, False)
        if adds_reals(r):
            carry.running.total = permuted(r, carry.running.total, tables.carry, False)
    carry.recent = combine(r, carry.recent, permuted(r, cells, tables.carry, False))
    if adds_reals(r):
        carry.turns += 1
        if carry.turns % TURNS == 0:
            take_in(r, &carry.running, carry.recent)
            carry.recent = fresh_part(r, &carry.running)
    return total


cdef inline Cells cells_at(
    const Reducer* r, const Task* task, const char* row, Py_ssize_t at, Range real
) noexcept nogil:
    cdef int size = size_of(r.kind.lane), source_size = size_of(r.kind.source)
    if likely(real.start <= at <= real.stop - r.lanes):
        return read(r, row, at * source_size, r.lanes, True)
    cdef Py_ssize_t start = max(at, real.start), stop = min(at + r.lanes, real.stop)
    if start >= stop:
        return nothing(r)
    cdef Cells cells
    cdef vec lanes_up
    if likely(0 <= at <= task.cells - r.lanes):
        cells = read(r, row, at * source_size, r.lanes, True)
    else:
        lanes_up = v_subtract(v_lane_numbers(U8), v_bits((start - at) * size, U8), U8)
        lanes_up = v_and(lanes_up, v_bits(VECTOR_BYTES - 1, U8))
        cells = permuted(r, read(r, row, start * source_size, stop - start, False), lanes_up, False)
    return keep_only(r, v_and_not(v_mask_from((start - at) * size), v_mask_from((stop - at) * size)), cells)


cdef inline void put_lanes(const Reducer* r, char* q, Cells cells, Py_ssize_t left) noexcept nogil:
    cdef Emitter e = emitter(r, False)
    if likely(left >= r.lanes):
        emit(r, &e, q, cells, v_zero(), r.lanes, True, NULL)
    elif left > 0:
        emit(r, &e, q, cells, v_zero(), left, False, NULL)
