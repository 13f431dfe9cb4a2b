# Which reductions get loops of their own: one for every call of `common`, `finishing` or `rare`.
#
# Common ones also get loops for each small window. To keep the build quick, rare ones do not, and
# the rarest source types share a loop that converts them as it goes. Each function returns
# whether the reduction is a common one for its task. Without a block, that is all that it does.

from libc.stdint cimport int16_t, int32_t, int8_t, uint16_t, uint8_t

from planewise._kernels.loops.cascade cimport cascade
from planewise._kernels.loops.cells cimport Reducer, reducer
from planewise._kernels.loops.finish cimport Finisher, finisher
from planewise._kernels.loops.fold cimport fold
from planewise._kernels.loops.roll cimport roll
from planewise._kernels.loops.slide cimport slide
from planewise._kernels.loops.sweep cimport sweep
from planewise._kernels.loops.vector cimport v_bits


ctypedef fused any_task:
    CascadeTask
    FoldTask
    RollTask
    SlideTask
    SweepTask


ctypedef struct half:
    uint16_t bits


ctypedef struct bfloat:
    uint16_t bits


# A null pointer to one of these picks a copy of a function. In one large function, the compiler
# could not tell which loops are hot, and would keep their pointers on the stack.
ctypedef fused element:
    uint8_t
    int8_t
    uint16_t
    int16_t
    int32_t
    half
    bfloat
    float
    double


cdef inline Type type_of(element* like) noexcept nogil:
    if element is uint8_t or element is int8_t:
        return U8 if element is uint8_t else I8
    elif element is uint16_t or element is int16_t:
        return U16 if element is uint16_t else I16
    elif element is half or element is bfloat:
        return F16 if element is half else BF16
    else:
        return I32 if element is int32_t else F32 if element is float else F64


cdef inline Type wider(Type source) noexcept nogil:
    return F32 if is_float(source) else I16 if size_of(source) == 1 else I32


cdef inline bint rolls(Type source, Prepare prepare, Operator op, Type result) noexcept nogil:
    """Not with twins, nor what only a second pass would do."""
    return op != BEST and op != TALLY and not (prepare == READY and (source != result or (op == SUM and source < F32)))


cdef inline bint finishing(
    const Block* b, const any_task* task,
    Type source, Type lane, Prepare prepare, Operator op, Ending ending, Type result
) noexcept nogil:
    if any_task is RollTask and not rolls(source, prepare, op, result):
        return False
    if any_task is CascadeTask and (prepare != READY or op == BEST or op == TALLY or size_of(result) != size_of(lane)):
        return False
    if b == NULL:
        return any_task is not SlideTask or (prepare == READY and op != BEST and op != TALLY)
    cdef Reducer r = reducer(&task.reading, source, lane, prepare, op)
    cdef Finisher f = finisher(task.reading.finishing, ending, lane, lane, result)
    f.may_root, f.norms, f.key = prepare != WIDEN, prepare == NORM, prepare if op == BEST else ORDER_KEY
    r.compares_floats = prepare == FLOAT_RANK and ending == FROM_KEYS
    if prepare == NORM and ending == MEAN:  # only squares have one
        r.flip, r.bias = v_bits(-1, lane), v_bits(0, lane)
    if any_task is CascadeTask:
        cascade(&r, &f, b, task)
    elif any_task is FoldTask:
        fold(&r, &f, b, task, True)
    elif any_task is RollTask:
        roll(&r, &f, b, task)
    elif any_task is SlideTask:
        slide(&r, &f, b, task, True)
    else:
        sweep(&r, &f, b, task, True)
    return True


cdef inline bint common(
    const Block* b, const any_task* task, Type source, Type lane, Prepare prepare, Operator op
) noexcept nogil:
    return finishing(b, task, source, lane, prepare, op, AS_IS, lane)


cdef inline bint ready(const Block* b, const any_task* task, Type lane, Operator op) noexcept nogil:
    """The compiler prunes the conversions once here, and not in every caller."""
    return common(b, task, lane, lane, READY, op)


cdef inline bint rare(
    const Block* b, const any_task* task, Type source, Type lane, Prepare prepare, Operator op
) noexcept nogil:
    if b == NULL:
        return False
    cdef Reducer r = reducer(&task.reading, source, lane, prepare, op)
    cdef Finisher f = finisher(NULL, AS_IS, lane, lane, lane)
    if any_task is SweepTask:
        sweep(&r, &f, b, task, False)
    elif any_task is FoldTask:
        fold(&r, &f, b, task, False)
    elif any_task is SlideTask:
        slide(&r, &f, b, task, False)
    return False


cdef bint maxima(const Block* b, const any_task* task, element* like) noexcept nogil:
    return ready(b, task, type_of(like), MAX)


cdef bint minima(const Block* b, const any_task* task, element* like) noexcept nogil:
    return ready(b, task, type_of(like), MIN)


cdef bint totals(const Block* b, const any_task* task, element* like) noexcept nogil:
    return ready(b, task, type_of(like), SUM)


cdef bint wider_totals(const Block* b, const any_task* task, element* like) noexcept nogil:
    return common(b, task, type_of(like), wider(type_of(like)), WIDEN, SUM)


cdef bint long_totals(const Block* b, const any_task* task, element* like) noexcept nogil:
    """Windows of so many bytes start with a fold."""
    if any_task is FoldTask:
        return common(b, task, type_of(like), I32, WIDEN, SUM)
    else:
        return rare(b, task, type_of(like), I32, WIDEN, SUM)


cdef bint ranks(const Block* b, const any_task* task, element* like) noexcept nogil:
    return common(b, task, type_of(like), I32, FLOAT_RANK if element is float else INTEGER_RANK, BEST)


cdef bint finished_ranks(const Block* b, const any_task* task, element* like) noexcept nogil:
    cdef Prepare prepare = FLOAT_RANK if element is float else INTEGER_RANK
    return finishing(b, task, type_of(like), I32, prepare, BEST, FROM_KEYS, type_of(like))


cdef bint means_of_lanes(const Block* b, const any_task* task, element* result) noexcept nogil:
    cdef Type lane = F64 if element is double else wider(type_of(result))
    return finishing(b, task, lane, lane, READY, SUM, MEAN if is_float(lane) else SMALL_MEAN, type_of(result))


cdef bint means(const Block* b, const any_task* task, element* like) noexcept nogil:
    cdef Type source = type_of(like)
    cdef Prepare prepare = NORM if element is float else WIDEN
    return finishing(b, task, source, wider(source), prepare, SUM, MEAN if is_float(source) else SMALL_MEAN, source)


cdef bint finished_halves(const Block* b, const any_task* task) noexcept nogil:
    if task.reading.recipe.prepare == READY:
        return finishing(b, task, I16, I16, READY, MAX, FROM_KEYS, F16)
    return finishing(b, task, I16, I16, ORDER_KEY, MAX, FROM_KEYS, F16)


cdef inline bint extrema(const Block* b, const any_task* task, element* like) noexcept nogil:
    return maxima(b, task, like) if task.reading.recipe.operator == MAX else minima(b, task, like)


cdef inline bint rare_extrema(const Block* b, const any_task* task, Operator op) noexcept nogil:
    cdef Type lane = task.reading.recipe.lane
    if lane == U32:
        return rare(b, task, U32, U32, READY, op)
    if lane == I32:
        return rare(b, task, I32, I32, READY, op)
    if lane == U64:
        return rare(b, task, U64, U64, READY, op)
    return rare(b, task, I64, I64, READY, op)


cdef bint other_lanes(const Block* b, const any_task* task) noexcept nogil:
    cdef Type lane = task.reading.recipe.lane
    cdef Operator op = task.reading.recipe.operator
    if op == MAX:
        return rare_extrema(b, task, MAX)
    if op == MIN:
        return rare_extrema(b, task, MIN)
    if op == BEST:
        return ready(b, task, I32, BEST) if lane == I32 else rare(b, task, I64, I64, READY, BEST)
    if op == TALLY:
        return ready(b, task, F32, TALLY) if lane == F32 else rare(b, task, F64, F64, READY, TALLY)
    return rare(b, task, I64, I64, READY, SUM)


cdef inline bint lanes(const Block* b, const any_task* task) noexcept nogil:
    cdef Type lane = task.reading.recipe.lane
    cdef Operator op = task.reading.recipe.operator
    if op == MAX or op == MIN:
        if lane == F32 or lane == F64:
            return extrema(b, task, <float*>NULL) if lane == F32 else extrema(b, task, <double*>NULL)
        if lane == U8 or lane == I8:
            return extrema(b, task, <uint8_t*>NULL) if lane == U8 else extrema(b, task, <int8_t*>NULL)
        if lane == U16 or lane == I16:
            return extrema(b, task, <uint16_t*>NULL) if lane == U16 else extrema(b, task, <int16_t*>NULL)
    elif op == SUM:
        if lane == F32 or lane == F64:
            return totals(b, task, <float*>NULL) if lane == F32 else totals(b, task, <double*>NULL)
        if lane == I16 or lane == I32:
            return totals(b, task, <int16_t*>NULL) if lane == I16 else totals(b, task, <int32_t*>NULL)
    return other_lanes(b, task)


cdef bint keys(const Block* b, const any_task* task) noexcept nogil:
    cdef Type source = task.reading.recipe.source, lane = task.reading.recipe.lane
    if task.reading.recipe.prepare == ORDER_KEY:
        if lane == I16:
            return common(b, task, I16, I16, ORDER_KEY, MAX)
        return rare(b, task, I32, I32, ORDER_KEY, MAX) if lane == I32 else rare(b, task, I64, I64, ORDER_KEY, MAX)
    if source == F64:
        return rare(b, task, F64, I64, FLOAT_RANK, BEST)
    if lane == I64 and is_float(source):
        return rare(b, task, source, I64, FLOAT_RANK, BEST)
    if lane == I64:
        return rare(b, task, source, I64, INTEGER_RANK, BEST)
    if source == F32:
        return ranks(b, task, <float*>NULL)
    if source == F16:
        return rare(b, task, F16, I32, FLOAT_RANK, BEST)
    if source == BF16:
        return rare(b, task, BF16, I32, FLOAT_RANK, BEST)
    if source == U8 or source == I8:
        return ranks(b, task, <uint8_t*>NULL) if source == U8 else ranks(b, task, <int8_t*>NULL)
    if source == U16:
        return rare(b, task, U16, I32, INTEGER_RANK, BEST)
    if source == I16:
        return rare(b, task, I16, I32, INTEGER_RANK, BEST)
    return rare(b, task, source, I32, INTEGER_RANK, BEST)


cdef bint sums(const Block* b, const any_task* task) noexcept nogil:
    cdef Type source = task.reading.recipe.source, lane = task.reading.recipe.lane
    if task.reading.recipe.prepare == SQUARE:
        if lane == I64:
            return rare(b, task, source, I64, SQUARE, SUM)
        return rare(b, task, U8, I32, SQUARE, SUM) if source == U8 else rare(b, task, I8, I32, SQUARE, SUM)
    if size_of(lane) == 8:
        return rare(b, task, source, F64, WIDEN, SUM) if lane == F64 else rare(b, task, source, I64, WIDEN, SUM)
    if source == F16 or source == BF16:
        return wider_totals(b, task, <half*>NULL) if source == F16 else wider_totals(b, task, <bfloat*>NULL)
    if source == U16 or source == I16:
        return wider_totals(b, task, <uint16_t*>NULL) if source == U16 else wider_totals(b, task, <int16_t*>NULL)
    if lane == I16 and source != BOOL:
        return wider_totals(b, task, <uint8_t*>NULL) if source == U8 else wider_totals(b, task, <int8_t*>NULL)
    if lane == I16:
        return rare(b, task, BOOL, I16, WIDEN, SUM)
    if source == U8 or source == I8:
        return long_totals(b, task, <uint8_t*>NULL) if source == U8 else long_totals(b, task, <int8_t*>NULL)
    return rare(b, task, source, I32, WIDEN, SUM)


cdef inline bint norms_by(const Block* b, const any_task* task, Operator op) noexcept nogil:
    cdef Type source = task.reading.recipe.source
    if any_task is FoldTask and task.reading.recipe.prepare == POWER:  # always a pass of its own
        return rare(b, task, source, F64, POWER, op)
    if source == F64:
        return rare(b, task, F64, F64, NORM, op)
    if task.reading.recipe.lane == F64:
        return rare(b, task, source, F64, NORM, op)
    if source == F32:
        return common(b, task, F32, F32, NORM, op)
    if source == F16:
        return rare(b, task, F16, F32, NORM, op)
    if op == TALLY or source == BF16:
        return rare(b, task, BF16, F32, NORM, op)
    if source == U16:
        return rare(b, task, U16, F32, NORM, op)
    if source == I16:
        return rare(b, task, I16, F32, NORM, op)
    return rare(b, task, source, F32, NORM, op)


cdef bint norms(const Block* b, const any_task* task) noexcept nogil:
    return norms_by(b, task, TALLY) if task.reading.recipe.operator == TALLY else norms_by(b, task, SUM)


cdef inline bint finishing_lanes(const Block* b, const any_task* task) noexcept nogil:
    cdef Type result = task.reading.finishing.finish.result
    cdef Ending ending = task.reading.finishing.finish.ending
    if ending == MEAN and size_of(result) == 2:
        return means_of_lanes(b, task, <half*>NULL) if result == F16 else means_of_lanes(b, task, <bfloat*>NULL)
    if ending == MEAN:
        return means_of_lanes(b, task, <float*>NULL) if result == F32 else means_of_lanes(b, task, <double*>NULL)
    if ending == SMALL_MEAN:
        return means_of_lanes(b, task, <uint8_t*>NULL)
    return ending == FROM_KEYS and task.reading.recipe.lane == I16 and finished_halves(b, task)


cdef inline bint finishing_elements(const Block* b, const any_task* task) noexcept nogil:
    cdef const Recipe* recipe = task.reading.recipe
    cdef Type source = recipe.source, result = task.reading.finishing.finish.result
    cdef Ending ending = task.reading.finishing.finish.ending
    if ending == SMALL_MEAN and source != BOOL:
        return means(b, task, <uint8_t*>NULL) if source == U8 else means(b, task, <int8_t*>NULL)
    if ending == FROM_KEYS and recipe.lane == I16:
        return finished_halves(b, task)
    if ending == FROM_KEYS and recipe.operator == BEST and recipe.lane == I32:
        if source == U8 or source == I8:
            return finished_ranks(b, task, <uint8_t*>NULL) if source == U8 else finished_ranks(b, task, <int8_t*>NULL)
        return source == F32 and recipe.bias > 0 and finished_ranks(b, task, <float*>NULL)
    if ending != MEAN or source != result:
        return False
    if recipe.prepare == WIDEN and size_of(source) == 2:
        return means(b, task, <half*>NULL) if source == F16 else means(b, task, <bfloat*>NULL)
    return recipe.prepare == NORM and recipe.power == 2 and source == F32 and means(b, task, <float*>NULL)


cdef inline bint reduce(const Block* b, const any_task* task) noexcept nogil:
    cdef Prepare prepare = task.reading.recipe.prepare
    if any_task is not SlideTask and task.reading.finishing != NULL:
        return finishing_lanes(b, task) if prepare == READY else finishing_elements(b, task)
    if prepare == READY:
        return lanes(b, task)
    if prepare == WIDEN or prepare == SQUARE:
        return sums(b, task)
    return norms(b, task) if prepare == NORM or prepare == POWER else keys(b, task)
