"""Max-unpooling of dense arrays, in NCHW or NHWC.

The first phase checks the indices and notes the range of the result that each piece of them reaches. In the
second, each thread owns a range of the result and takes the pieces that reach it, in order, filling just ahead
of them. So the last duplicate wins, and sums have the same bits, for any number of threads.
"""

cimport cython
from libc.stdint cimport UINT64_MAX

from planewise._geometry.nest cimport Loop, ceil_divide
from planewise._geometry.operand cimport MAX_RANK, elements, is_dense
from planewise._runtime.arena cimport claim
from planewise._runtime.job cimport BAD_INDEX, Arrays, Worker, goes_on
from planewise._runtime.transfer cimport Constant, constant_of, fill
from planewise._unpool.values cimport *


cdef enum:
    TARGETS_PER_TASK = 1024

cdef Py_ssize_t piece_size


def set_sizes(Py_ssize_t piece=1024):
    """The values of a piece, whose targets should stay in the first cache between fill and scatter."""
    global piece_size
    piece_size = piece


set_sizes()


ctypedef struct Reach:
    uint64_t start
    uint64_t stop


# Element i of a run goes to (indices[i] - base - channel * channel_step) * channels + channel.
ctypedef struct Run:
    const char* values
    const char* indices
    Py_ssize_t count
    uint64_t base
    uint64_t channel_step
    Py_ssize_t channels
    # The loop fills some of the result meanwhile, so that waits for memory overlap with its work.
    const unsigned char* pattern
    char* unfilled  # which it advances
    char* fill_stop
    Py_ssize_t spread  # bytes to fill for each element


cdef inline Reach index_range(const Run* run, Type lane, Type compared) noexcept nogil:
    """The least and greatest index, less its offset. One below its offset wraps to a huge one.

    Where all should fit 32 bits, the halves of wider ones can be `compared` apart, which is quicker.
    """
    cdef int size = size_of(lane), lanes = VECTOR_BYTES // size
    cdef Py_ssize_t length = run.channels if run.channel_step else run.count, start = 0, i
    cdef vec least = v_bits(-1, lane), greatest = v_zero(), step = v_bits(lanes * run.channel_step, lane), offsets, a, b
    cdef vec first = v_add(
        v_multiply(v_lane_numbers(lane), v_bits(run.channel_step, lane), lane), v_bits(run.base, lane), lane
    )
    cdef char ends[2][VECTOR_BYTES]
    cdef uint64_t lowest = UINT64_MAX, highest = 0, index
    while start < run.count:
        i, offsets = 0, first
        while i + 2 * lanes <= length:
            a = v_subtract(v_load(run.indices + (start + i) * size), offsets, lane)
            b = v_subtract(v_load(run.indices + (start + i + lanes) * size), v_add(offsets, step, lane), lane)
            least = v_min(least, v_min(a, b, compared), compared)
            greatest = v_max(greatest, v_max(a, b, compared), compared)
            i, offsets = i + 2 * lanes, v_add(offsets, v_add(step, step, lane), lane)
        for i in range(i, length):
            index = bits_at(run.indices + (start + i) * size, size) - run.base - i * run.channel_step
            lowest, highest = min(lowest, index), max(highest, index)
        start += length
    v_store(ends[0], least)
    v_store(ends[1], greatest)
    cdef const char* kept = v_opaque(ends[0])  # or the compiler would take each lane out by shuffles
    for i in range(lanes if length >= 2 * lanes else 0):
        lowest = min(lowest, bits_at(kept + i * size, size))
        highest = max(highest, bits_at(kept + VECTOR_BYTES + i * size, size))
    return Reach(lowest, highest)


cdef inline void put_within(
    char* target, uint64_t place, uint64_t span, const char* value, int size, Type adds
) noexcept nogil:
    if likely(place < span):
        put_value(target + place * size, value, size, adds)


cdef inline void scatter_sized(
    Run* given, char* target, uint64_t start, uint64_t stop, int item_size, Type adds, int index_size
) noexcept nogil:
    """Write the values whose place is from `start` to `stop`; `target` is the address of `start`."""
    cdef Run run = given[0]
    cdef uint64_t span = stop - start, first = run.base * run.channels + start, offset, place
    cdef uint64_t drift = run.channel_step * run.channels - 1
    cdef vec pattern = v_load(run.pattern)
    cdef Py_ssize_t i = 0, batch = max(64 // run.channels, 1) * run.channels, last, pixel_end, _
    cdef char* filled
    target = v_opaque(target)
    while i < run.count:
        last = min(i + batch, run.count)
        filled = run.unfilled + min(batch * run.spread, run.fill_stop - run.unfilled)
        while filled - run.unfilled >= 64:
            for _ in range(64 // VECTOR_BYTES):
                v_store(run.unfilled, pattern)
                run.unfilled += VECTOR_BYTES
        while run.channels == 1 and i + 8 <= last:
            for _ in range(8):
                place = bits_at(run.indices + i * index_size, index_size) - first
                put_within(target, place, span, run.values + i * item_size, item_size, adds)
                i += 1
        while i < last:
            offset, pixel_end = first, i + run.channels
            while i + 8 <= pixel_end:
                for _ in range(8):
                    place = bits_at(run.indices + i * index_size, index_size) * run.channels - offset
                    put_within(target, place, span, run.values + i * item_size, item_size, adds)
                    offset, i = offset + drift, i + 1
            while i < pixel_end:
                place = bits_at(run.indices + i * index_size, index_size) * run.channels - offset
                put_within(target, place, span, run.values + i * item_size, item_size, adds)
                offset, i = offset + drift, i + 1
    given.unfilled = run.unfilled


cdef inline void scatter_by(
    const Values* values, Run* run, char* target, uint64_t start, uint64_t stop, int index_size
) noexcept nogil:
    if values.adds == F32:
        scatter_sized(run, target, start, stop, 4, F32, index_size)
    elif values.adds == F64:
        scatter_sized(run, target, start, stop, 8, F64, index_size)
    elif values.adds == F16:
        scatter_sized(run, target, start, stop, 2, F16, index_size)
    elif values.adds == BF16:
        scatter_sized(run, target, start, stop, 2, BF16, index_size)
    elif values.size == 1:
        scatter_sized(run, target, start, stop, 1, ANY_TYPE, index_size)
    elif values.size == 2:
        scatter_sized(run, target, start, stop, 2, ANY_TYPE, index_size)
    elif values.size == 4:
        scatter_sized(run, target, start, stop, 4, ANY_TYPE, index_size)
    elif values.size == 8:
        scatter_sized(run, target, start, stop, 8, ANY_TYPE, index_size)
    else:
        scatter_sized(run, target, start, stop, 16, ANY_TYPE, index_size)


cdef Py_ssize_t aim(DenseJob job, const Arrays* arrays, Py_ssize_t piece, Py_ssize_t segment, Run* run) noexcept nogil:
    """Aim a run at what a piece has of a segment, and return how much that is."""
    cdef const Segments* segments = &job.segments
    cdef Py_ssize_t start = max(piece * segments.piece, segment * segments.size)
    if segment == segments.count:
        return 0
    run.count = min((piece + 1) * segments.piece, (segment + 1) * segments.size) - start
    run.values = arrays.source.first + start * job.scatter.values.size
    run.indices = arrays.second.first + start * job.scatter.index_size
    run.channels, run.base, run.channel_step = segments.channels, segment * segments.step, segments.channel_step
    return run.count


cdef bint check(DenseJob job, const Arrays* arrays, Py_ssize_t piece) noexcept nogil:
    cdef const Segments* segments = &job.segments
    cdef Py_ssize_t segment = piece * segments.piece // segments.size
    cdef Reach reach = Reach(UINT64_MAX, 0), found
    cdef Run run
    while aim(job, arrays, piece, segment, &run) > 0:
        if job.scatter.index_size == 4:
            found = index_range(&run, U32, U32)
        else:
            found = index_range(&run, U64, U64) if segments.target_size >> 32 else index_range(&run, U64, U32)
        if found.stop >= <uint64_t>(segments.target_size // segments.channels):
            return False
        reach.start = min(reach.start, segment * segments.target_size + found.start * segments.channels)
        reach.stop, segment = segment * segments.target_size + (found.stop + 1) * segments.channels, segment + 1
    (<Reach*>arrays.shared)[piece] = reach
    return True


cdef void clear(DenseJob job, const Constant* zero, char* target, uint64_t start, uint64_t stop) noexcept nogil:
    cdef Loop cells = Loop(stop - start, 0, job.scatter.values.size)
    if start < stop:
        fill(zero, cells.target_step, &cells, 1, target + start * cells.target_step)


cdef void scatter(DenseJob job, Worker* worker, uint64_t start, uint64_t stop) noexcept nogil:
    cdef const Segments* segments = &job.segments
    cdef const Values* values = &job.scatter.values
    cdef const Reach* reaches = <const Reach*>worker.arrays.shared
    cdef Constant zero = constant_of(job.scatter.zero, values.size)
    cdef char* target = worker.arrays.target.first
    cdef char* codes = claim(worker.arena, segments.piece * values.size * (values.codes != NULL))
    cdef uint64_t cleared = start, offset
    cdef Py_ssize_t piece, segment, i
    cdef Run run
    run.pattern, run.spread = zero.bytes, segments.target_size * values.size // segments.size + 1
    for piece in range(job.tasks[0]):
        if reaches[piece].stop <= start or reaches[piece].start >= stop:
            continue
        if codes == NULL or not goes_on(worker, segments.piece):
            return
        clear(job, &zero, target, cleared, min(reaches[piece].stop, stop))
        cleared = max(cleared, min(reaches[piece].stop, stop))
        run.unfilled = run.fill_stop = target + cleared * values.size
        if piece + 1 < job.tasks[0]:
            run.fill_stop = target + min(reaches[piece + 1].stop, stop) * values.size
        segment = piece * segments.piece // segments.size
        while aim(job, worker.arrays, piece, segment, &run) > 0:
            if values.codes != NULL:
                for i in range(run.count):
                    codes[i * values.size] = recoded(values, run.values + i * values.size)[0]
                    codes[(i + 1) * values.size - 1] = recoded(values, run.values + i * values.size)[values.size - 1]
                run.values = codes
            offset, segment = segment * segments.target_size, segment + 1
            if job.scatter.index_size == 4:
                scatter_by(values, &run, target + start * values.size, start - offset, stop - offset, 4)
            else:
                scatter_by(values, &run, target + start * values.size, start - offset, stop - offset, 8)
        cleared = (run.unfilled - target) // values.size
    clear(job, &zero, target, cleared, stop)


@cython.final
cdef class DenseJob(Job):
    @property
    def name(self):
        return f"{'NHWC' if self.segments.channels > 1 else 'NCHW'} {8 * self.scatter.values.size}-bit scatter"

    cdef void work(self, Worker* worker, int phase, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        cdef Py_ssize_t piece, targets = self.segments.count * self.segments.target_size
        if phase == 1:
            scatter(self, worker, first * TARGETS_PER_TASK, min(last * TARGETS_PER_TASK, targets))
            return
        for piece in range(first, last):
            if not goes_on(worker, self.segments.piece) or not check(self, worker.arrays, piece):
                worker.faults |= BAD_INDEX
                return

    cdef int conclude(self, int faults, x, second, target, second_target) except -1:
        return self.fallback.run(x, second, target, None, False)


cdef bint find_segments(DenseJob job, const Operands* given, const int* order) noexcept:
    """In memory, the axes must be segments, then those that indices count in their own order, and perhaps channels."""
    cdef Segments* segments = &job.segments
    cdef const Py_ssize_t* sizes = given.x.shape
    cdef uint64_t outside = job.scatter.outside
    cdef int axes[MAX_RANK]
    cdef int count = 0, first = 0, channel = -1, place
    for place in range(job.rank):
        if job.shape[order[place]] > 1 or sizes[order[place]] > 1:
            axes[count], count = order[place], count + 1
    if count > 1 and (outside >> axes[count - 1] & 1 or axes[count - 1] < axes[count - 2]):
        count -= 1
        channel = axes[count]
    segments.count, segments.channels = 1, 1 if channel < 0 else sizes[channel]
    segments.step, segments.channel_step = 0, 0
    while first < count and (outside >> axes[first] & 1 or (axes[first] < channel and not outside >> channel & 1)):
        if (
            sizes[axes[first]] != job.shape[axes[first]]
            or (first and outside >> axes[first] & 1 != outside >> axes[0] & 1)
        ):
            return False
        segments.count, first = segments.count * sizes[axes[first]], first + 1
    for place in range(count):
        if (place >= first and outside >> axes[place] & 1) or (place and axes[place] < axes[place - 1]):
            return False
    segments.size = elements(sizes, job.rank) // segments.count
    segments.target_size = elements(job.shape, job.rank) // segments.count
    if channel >= 0 and not outside >> channel & 1:
        segments.channel_step = segments.target_size // segments.channels
    if first and not outside >> axes[0] & 1:
        segments.step = segments.target_size
    segments.piece = max(piece_size // segments.channels, 1) * segments.channels
    return channel < 0 or sizes[channel] == job.shape[channel]


cdef bint plan_dense(DenseJob job, const Operands* given, const int* order) noexcept:
    """Whether it applies, to arrays whose axes lie in this order."""
    cdef const Scatter* scatter = &job.scatter
    cdef Py_ssize_t size = scatter.values.size, values = elements(given.x.shape, job.rank)
    cdef Py_ssize_t targets = elements(job.shape, job.rank)
    cdef Type adds = scatter.values.adds
    if (
        not (values and targets and size and 16 % size == 0 and scatter.index_size >= 4) or scatter.swap > 1
        or given.second.swapped
    ):
        return False
    if adds != ANY_TYPE and not (is_float(adds) and size == size_of(adds)):
        return False
    if scatter.index_size == 4 and targets > 1LL << 32 - scatter.signed_indices:  # a wrong one might wrap into range
        return False
    if not (
        is_dense(given.x.strides, given.x.shape, order, job.rank, size)
        and is_dense(given.second.strides, given.x.shape, order, job.rank, scatter.index_size)
        and is_dense(job.strides[0], job.shape, order, job.rank, size)
        and find_segments(job, given, order)
    ):
        return False
    job.phases = 2
    job.tasks[0], job.tasks[1] = ceil_divide(values, job.segments.piece), ceil_divide(targets, TARGETS_PER_TASK)
    job.nanoseconds[0], job.nanoseconds[1] = 0.008 * values * scatter.index_size, 0.3 * values + 0.008 * targets * size
    job.shared_bytes = job.tasks[0] * sizeof(Reach)
    return True
