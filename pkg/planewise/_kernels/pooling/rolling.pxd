"""The pass for small windows that overlap along H."""

from planewise._kernels.machine cimport loops
from planewise._kernels.pooling.geometry cimport *
from planewise._kernels.pooling.sweeping cimport sweep_rows
from planewise._kernels.pooling.work cimport *
from planewise._kernels.tasks cimport *


cdef inline void roll_folds(const Context* context, Work* work, RollTask* task) noexcept nogil:
    """Band by band, and within each the pixels in groups whose windows have the same taps."""
    cdef Range outputs = context.tile.outputs[WIDTH]
    cdef Loop pixels = work.dims[WIDTH]
    cdef Band whole = task.whole
    cdef const char* source = work.source
    cdef char* target = work.target
    cdef Py_ssize_t first = 0, output
    cdef Group group
    task.tap_step = context.windows[WIDTH].dilation * pixels.source_step
    while first < whole.windows:
        task.whole, output = band_at(&whole, first, task.band), outputs.start
        while output < outputs.stop:
            group = aim(context, WIDTH, output, source, target, pixels, work)
            task.taps = group.taps
            if task.counts_rows:
                task.divisor = context.divisor_per_tap * group.taps
            run_folds(context, work, &task.reading, loops.roll, task.tap_step | task.source_step)
            output += group.outputs
        source += task.band * task.stride * task.source_step
        target += task.band * task.target_step
        first += task.band
    work.dims[WIDTH] = pixels


cdef inline void roll(const Context* context, Py_ssize_t most_rows, Work* work) noexcept nogil:
    cdef const Window* w = &context.windows[HEIGHT]
    cdef Range outputs = context.tile.outputs[HEIGHT], inputs = context.tile.inputs[HEIGHT]
    cdef Py_ssize_t start = window_start(w, outputs.start), stop = window_start(w, outputs.stop - 1) + w.kernel
    cdef Loop rows = work.dims[HEIGHT]
    cdef RollTask task
    cdef SweepTask segments
    task.kernel, task.stride = w.kernel, w.stride
    task.source_step, task.target_step = rows.source_step, rows.target_step
    task.whole = Band(length(outputs), inputs.start - start, max(stop - inputs.stop, 0))
    task.band = steps_within(length(outputs), steps_within(length(outputs), most_rows))
    task.counts_rows, task.divisor, task.sweep = False, 1, NULL
    if context.finishing != NULL:
        task.counts_rows = context.divisor_per_tap != 0
        task.divisor = context.divisor_per_tap or max(context.finishing.divisor, 1)
    work.source, work.dims[HEIGHT].count = work.source - task.whole.before * rows.source_step, 1
    if context.sweep == NULL:
        roll_folds(context, work, &task)
    else:
        task.sweep, segments.reading.recipe = &segments, work.recipe
        task.planes = max(most_rows // length(outputs), 1)
        sweep_rows(context, work, &segments, &task, start_reading(context, work.recipe, &task.reading))
    work.dims[HEIGHT] = rows
