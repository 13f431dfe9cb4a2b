"""The table of vector loops. Meson builds this file once for each instruction set."""

from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport uint64_t

from planewise._kernels.codes cimport *
from planewise._kernels.loops.finish cimport finish, finish_wide_mean, number
from planewise._kernels.loops.move cimport frame, move, shuffle
from planewise._kernels.loops.scatter cimport index_range, scatter
from planewise._kernels.loops.vector cimport TABLE_BYTES, VECTOR_BYTES
from planewise._kernels.tasks cimport *

include "reducers.pxi"


cdef void fold_loop(const Block* b, const void* task) noexcept nogil:
    reduce(b, <const FoldTask*>task)


cdef void slide_loop(const Block* b, const void* task) noexcept nogil:
    reduce(b, <const SlideTask*>task)


cdef void sweep_loop(const Block* b, const void* task) noexcept nogil:
    reduce(b, <const SweepTask*>task)


cdef void roll_loop(const Block* b, const void* task) noexcept nogil:
    reduce(b, <const RollTask*>task)


cdef void cascade_loop(const Block* b, const void* task) noexcept nogil:
    reduce(b, <const CascadeTask*>task)


cdef bint has_loop(Method method, const Reading* reading) noexcept nogil:
    if method == ROLL:
        return reduce(NULL, <const RollTask*>reading)
    if method == CASCADE:
        return reduce(NULL, <const CascadeTask*>reading)
    if method == SLIDE:
        return reduce(NULL, <const SlideTask*>reading)
    if method == SWEEP:
        return reduce(NULL, <const SweepTask*>reading)
    return reduce(NULL, <const FoldTask*>reading)


cdef inline void finish_integer_lanes(const Block* b, const FinishTask* task, Type lane) noexcept nogil:
    # Integer results differ only in size once they are within their bounds.
    if task.finish.result == F32:
        finish(b, task, REAL, lane, F32, F32, True)
    elif size_of(task.finish.result) == 1:
        finish(b, task, REAL, lane, F32, U8, True)
    else:
        finish(b, task, REAL, lane, F32, U16, True)


cdef inline void finish_real(const Block* b, const FinishTask* task) noexcept nogil:
    cdef Type lane = task.recipe.lane, result = task.finish.result
    cdef bint small_integer = not is_float(result) and size_of(result) <= 2
    if task.finish.work == F64:
        if lane == F64 and result == F64:
            finish(b, task, REAL, F64, F64, F64, True)
        else:
            finish(b, task, REAL, lane, F64, result, False)
    elif lane == F32 and result == F32:
        finish(b, task, REAL, F32, F32, F32, True)
    elif lane == F32 and result == F16:
        finish(b, task, REAL, F32, F32, F16, True)
    elif lane == F32 and result == BF16:
        finish(b, task, REAL, F32, F32, BF16, True)
    elif lane == I16 and (small_integer or result == F32):
        finish_integer_lanes(b, task, I16)
    elif lane == I32 and (small_integer or result == F32):
        finish_integer_lanes(b, task, I32)
    else:
        finish(b, task, REAL, lane, F32, result, False)


cdef inline void finish_keys(const Block* b, const FinishTask* task) noexcept nogil:
    cdef Type lane = task.recipe.lane, result = task.finish.result
    if lane == I16:
        finish(b, task, FROM_KEYS, I16, I16, F16, True)
    elif lane == I64:
        finish(b, task, FROM_KEYS, I64, I64, result, False)
    elif result == F32:
        finish(b, task, FROM_KEYS, I32, I32, F32, True)
    elif size_of(result) == 1:
        finish(b, task, FROM_KEYS, I32, I32, U8, True)
    else:
        finish(b, task, FROM_KEYS, I32, I32, result, False)


cdef void finish_loop(const Block* b, const void* given) noexcept nogil:
    cdef const FinishTask* task = <const FinishTask*>given
    cdef Ending ending = task.finish.ending
    if ending == REAL or ending == MEAN:
        finish_real(b, task)
    elif ending == SMALL_MEAN:
        finish(b, task, SMALL_MEAN, I16, I16, U8, True)
    elif ending == FROM_KEYS:
        finish_keys(b, task)
    elif ending == WIDE_MEAN:
        finish_wide_mean(b, task)
    elif task.recipe.lane == I16 and size_of(task.finish.result) == 8:
        finish(b, task, INTEGER, I16, I64, I64, True)
    elif task.recipe.lane == I32 and size_of(task.finish.result) == 8:
        finish(b, task, INTEGER, I32, I64, I64, True)
    else:
        finish(b, task, INTEGER, task.recipe.lane, I64, task.finish.result, False)


cdef inline void number_as(const Block* b, const IndexTask* task, Type lane, Type result) noexcept nogil:
    if task.pixel_step == task.channels and task.channel_step == 1:
        number(b, task, lane, result, True)
    else:
        number(b, task, lane, result, False)


cdef void number_loop(const Block* b, const void* given) noexcept nogil:
    cdef const IndexTask* task = <const IndexTask*>given
    if task.lane == I32 and task.result == U32:
        number_as(b, task, I32, U32)
    elif task.lane == I32:
        number_as(b, task, I32, I64)
    elif task.result == U32:
        number_as(b, task, I64, U32)
    else:
        number_as(b, task, I64, I64)


cdef void copy_loop(const Block* b, const void* task) noexcept nogil:
    move(b, <const MoveTask*>task, False)


cdef void fill_loop(const Block* b, const void* task) noexcept nogil:
    move(b, <const MoveTask*>task, True)


cdef void shuffle_loop(const Block* b, const void* task) noexcept nogil:
    shuffle(b, <const MoveTask*>task)


cdef void frame_loop(const Block* b, const void* task) noexcept nogil:
    frame(b, <const FrameTask*>task)


cdef void index_range_loop(const ScatterTask* task, uint64_t* low, uint64_t* high) noexcept nogil:
    if task.index_size == 4:
        index_range(task, low, high, U32)
    else:
        index_range(task, low, high, U64)


cdef void scatter_loop(ScatterTask* task, char* target, uint64_t start, uint64_t stop) noexcept nogil:
    if task.index_size == 4:
        scatter(task, target, start, stop, 4)
    else:
        scatter(task, target, start, stop, 8)


cdef Loops loops = Loops(
    VECTOR_BYTES, TABLE_BYTES, fold_loop, slide_loop, sweep_loop, roll_loop, cascade_loop, finish_loop, number_loop,
    copy_loop, fill_loop, shuffle_loop, frame_loop, has_loop, index_range_loop, scatter_loop,
)
capsule = PyCapsule_New(&loops, "planewise.loops", NULL)
