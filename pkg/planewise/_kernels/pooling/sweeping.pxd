"""Passes that fold one or more axes at once, and may sweep the last of them."""

from planewise._kernels.codes cimport *
from planewise._kernels.nest cimport Nest, build_nest
from planewise._kernels.pooling.folding cimport fold, fold_line, set_taps
from planewise._kernels.pooling.geometry cimport *
from planewise._kernels.pooling.sweeps cimport run_sweep
from planewise._kernels.pooling.work cimport *
from planewise._kernels.tasks cimport *


cdef inline void sweep_rows(
    const Context* context, const Work* work, SweepTask* task, const RollTask* roll, Py_ssize_t result_size
) noexcept nogil:
    cdef Py_ssize_t channels = context.sweep.channels
    cdef Nest nest
    build_nest(&nest, work.dims, WIDTH, 0, 0)
    run_sweep(
        context.sweep, task, roll, context.tile.outputs[WIDTH], &nest,
        work.source - context.tile.inputs[WIDTH].start * channels * size_of(work.recipe.source),
        work.target - context.tile.outputs[WIDTH].start * channels * result_size,
    )


cdef inline void sweep(const Context* context, const Work* work, const FoldTask* rows) noexcept nogil:
    cdef SweepTask task
    if context.finishing != NULL and context.divisor_per_tap:
        context.finishing.divisor = context.divisor_per_tap * rows.count
    task.count = rows.count
    task.taps = &rows.taps[0]
    sweep_rows(context, work, &task, NULL, start_reading(context, work.recipe, &task.reading))


cdef inline void fold_axes(
    const Context* context, int axis, Pass rest, Work* work, FoldTask* before, char* free
) noexcept nogil:
    """Reduce adjacent axes at once, with each tap `before` them repeated along each."""
    if axis == rest.stop_axis or before.count == 0:
        fold(context, work, before)
        return
    if axis == WIDTH and rest.method == SWEEP:
        sweep(context, work, before)
        return
    cdef const char* source = work.source
    cdef char* target = work.target
    cdef Loop dim = Loop(work.dims[axis].count, work.dims[axis].source_step, work.dims[axis].target_step)
    cdef Py_ssize_t output = context.tile.outputs[axis].start, step
    cdef FoldTask task
    cdef Group group
    cdef int i, t
    while output < context.tile.outputs[axis].stop:
        group = aim(context, axis, output, source, target, dim, work)
        step = context.windows[axis].dilation * dim.source_step if group.taps > 1 else 0
        if group.taps > MAX_TAPS:
            fold_line(context, work, group.taps, step, 0, free)
        else:
            set_taps(&task, 0, 0)
            task.count = before.count * group.taps
            for i in range(before.count):
                for t in range(group.taps):
                    task.taps[i * group.taps + t] = before.taps[i] + t * step
            fold_axes(context, axis + 1, rest, work, &task, free)
        output += group.outputs
    work.dims[axis] = dim


cdef inline void fold_pass(const Context* context, Pass step, Work* work, char* free) noexcept nogil:
    cdef FoldTask itself
    set_taps(&itself, 1, 0)
    fold_axes(context, step.first_axis, step, work, &itself, free)


cdef inline void pick(const Context* context, const Work* work, Py_ssize_t pixels, const char* lanes) noexcept nogil:
    """Sweep the first pixels of the rows of some scratch memory."""
    cdef SweepTask task
    cdef Py_ssize_t tap = 0
    cdef Nest rows
    start_reading(context, context.ready, &task.reading)
    task.count, task.taps = 1, &tap
    build_nest(&rows, work.dims, WIDTH, 0, 0)
    run_sweep(context.sweep, &task, NULL, Range(0, pixels), &rows, lanes, work.target)
