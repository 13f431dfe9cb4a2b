"""The kernel of all pooling: take a tile through its passes in cache, then finish it."""

cimport cython
from libc.stdint cimport int64_t

from planewise._kernels.codes cimport *
from planewise._kernels.job cimport Arrays, Job
from planewise._kernels.machine cimport loops
from planewise._kernels.nest cimport Nest, build_nest, walk_loops
from planewise._kernels.pooling.folding cimport fold_line
from planewise._kernels.pooling.geometry cimport *
from planewise._kernels.pooling.passes cimport run_pass
from planewise._kernels.pooling.sweeps cimport SweepTables
from planewise._kernels.pooling.work cimport Context, Pass, Work
from planewise._kernels.tasks cimport Finish, FinishTask, IndexTask, Loop, Reading, Recipe
from planewise._kernels.transfer cimport Mover, copy


ctypedef struct Axis:
    Py_ssize_t tile
    Py_ssize_t source_step
    Py_ssize_t target_step
    Py_ssize_t index_step
    Py_ssize_t position_step  # in elements of the source, were it dense
    Range counted  # the cells that count in a divisor; empty if all windows have the same count


ctypedef struct PoolPlan:
    Recipe recipe
    Finish finish
    double divisor  # the factor common to all windows; 0 for no division
    bint varies  # whether a table, or that of a sweep, has a further factor for each element
    int table_axis  # the first axis of the table of divisors, or AXES
    Py_ssize_t table_step
    IndexTask numbering
    int64_t batch_index_step
    int64_t plane_index_step
    bint staged  # whether to copy each tile of the source before its passes
    int swap
    bint detour  # whether results go through scratch memory to a strided target
    bint piles  # whether a long fold reads one tap at a time
    bint fused  # whether the last pass also finishes
    bint divides_by_taps  # and counts its own share of each divisor
    int joined_axis  # along which a thread takes its tiles as one, as its scratch memory allows; or AXES
    Py_ssize_t ahead
    Py_ssize_t most_cells  # of the source in one go
    Py_ssize_t parts  # into which threads share the cells of each tile
    int parted_axis
    Py_ssize_t tile_bytes  # of a whole tile in lanes


def has_loop(Method method, Recipe recipe, dict finish=None):
    """Whether a pass by this recipe has all its quick loops; given a finish, whether they apply that too."""
    cdef Finish ending
    cdef FinishTask finishing
    cdef Reading reading
    reading.recipe, reading.finishing = &recipe, NULL
    if finish is not None:
        ending = finish
        finishing.finish, reading.finishing = &ending, &finishing
    return loops.has_loop(method, &reading)


@cython.final
cdef class PoolJob(Job):
    cdef PoolPlan plan
    cdef Recipe ready
    cdef Window windows[AXES]
    cdef Axis axes[AXES]
    cdef Pass passes[4]
    cdef int pass_count
    cdef SweepTables tables
    cdef bytes divisors_owner
    cdef const char* divisors

    def __init__(
        self, *, str name, PoolPlan plan, list windows, list axes, list passes, SweepTables tables,
        bytes divisors, Py_ssize_t tiles, Py_ssize_t scratch_bytes, double nanoseconds,
    ):
        self.name, self.plan, self.windows, self.axes = name, plan, windows, axes
        self.tables, self.divisors_owner, self.divisors = tables, divisors, divisors
        self.ready = plan.recipe
        self.ready.source, self.ready.prepare = plan.recipe.lane, READY
        self.pass_count = len(passes)
        for i, step in enumerate(passes):
            self.passes[i] = step
        self.phases, self.tasks[0], self.tasks[1] = 1 + (plan.parts > 1), tiles * plan.parts, tiles
        self.shared_bytes = self.tasks[0] * plan.tile_bytes if plan.parts > 1 else 0
        self.nanoseconds[0], self.nanoseconds[1] = nanoseconds, 0.01 * self.shared_bytes
        self.scratch_bytes, self.twins = scratch_bytes, plan.recipe.operator in (BEST, TALLY)

    cdef bint work(
        self, const Arrays* arrays, int phase, Py_ssize_t first, Py_ssize_t last, char* scratch
    ) noexcept nogil:
        cdef Py_ssize_t parts = self.plan.parts if phase == 0 else 1, task
        cdef Tile tile
        cdef Context context
        context.windows, context.tile, context.ready, context.twin = self.windows, &tile, &self.ready, arrays.twin
        context.sweep = NULL if self.tables is None else &self.tables.sweep
        context.source_end, context.scratch_end = arrays.source_end, arrays.scratch_end
        context.in_source, context.ahead = not self.plan.staged, self.plan.ahead
        context.finishing, context.piles = NULL, self.plan.piles
        self.seek(&tile, first // parts)
        task = first
        while task < last:
            if self.plan.joined_axis < AXES:
                task += self.join(&tile, last - task) - 1
            if parts == 1:
                self.pool_tile(arrays, &context, &tile, task, scratch)
            else:
                self.pool_part(arrays, &context, tile, task, scratch)
            task += 1
            if task < last and (parts == 1 or task % parts == 0):
                self.advance(&tile)
        return True

    cdef inline void place(self, Tile* tile, int axis, Py_ssize_t start) noexcept nogil:
        tile.outputs[axis] = Range(start, min(start + self.axes[axis].tile, self.windows[axis].outputs))
        tile.inputs[axis] = cells_under(&self.windows[axis], tile.outputs[axis])

    cdef inline Py_ssize_t join(self, Tile* tile, Py_ssize_t most) noexcept nogil:
        """Stretch a tile over up to so many, and return how many that is."""
        cdef int axis = self.plan.joined_axis
        cdef Range* outputs = &tile.outputs[axis]
        outputs.stop = min(outputs.start + most * self.axes[axis].tile, self.windows[axis].outputs)
        tile.inputs[axis] = cells_under(&self.windows[axis], outputs[0])
        return steps_within(length(outputs[0]), self.axes[axis].tile)

    cdef void seek(self, Tile* tile, Py_ssize_t number) noexcept nogil:
        cdef Py_ssize_t count
        cdef int axis
        for axis in range(AXES - 1, -1, -1):
            count = steps_within(self.windows[axis].outputs, self.axes[axis].tile) if number else 1
            self.place(tile, axis, number % count * self.axes[axis].tile)
            number //= count

    cdef void advance(self, Tile* tile) noexcept nogil:
        cdef int axis
        for axis in range(AXES - 1, -1, -1):
            if tile.outputs[axis].stop < self.windows[axis].outputs:
                self.place(tile, axis, tile.outputs[axis].stop)
                return
            if tile.outputs[axis].start or axis == self.plan.joined_axis:
                self.place(tile, axis, 0)

    cdef inline Py_ssize_t lanes_for(self, const Tile* tile, Work* result) noexcept nogil:
        """Shape the result as the tile's outputs, in dense lanes, and return their bytes."""
        cdef int axis
        for axis in range(AXES):
            result.dims[axis].count = length(tile.outputs[axis])
        result.recipe = &self.ready
        cdef Py_ssize_t size = pack_target(result.dims, size_of(self.ready.lane))
        turn_around(result.dims)
        return size

    cdef inline char* aim_at(self, const Tile* tile, char* array, bint indices, Loop* dims) noexcept nogil:
        """Give the box the steps of a result, and return the tile's place in that."""
        cdef int axis
        for axis in range(AXES):
            dims[axis].target_step = self.axes[axis].index_step if indices else self.axes[axis].target_step
            array += tile.outputs[axis].start * dims[axis].target_step
        return array

    cdef void pool_part(
        self, const Arrays* arrays, Context* context, Tile tile, Py_ssize_t task, char* free
    ) noexcept nogil:
        cdef Range* inputs = &tile.inputs[self.plan.parted_axis]
        cdef Py_ssize_t part = task % self.plan.parts, each = steps_within(length(inputs[0]), self.plan.parts)
        cdef Work result
        inputs.start = min(inputs.start + part * each, inputs.stop)
        inputs.stop = min(inputs.start + each, inputs.stop)
        self.lanes_for(&tile, &result)
        result.target = arrays.shared + task * self.plan.tile_bytes
        self.reduce(arrays, context, &tile, &result, free)

    cdef void pool_tile(
        self, const Arrays* arrays, Context* context, const Tile* tile, Py_ssize_t number, char* free
    ) noexcept nogil:
        cdef const PoolPlan* plan = &self.plan
        cdef bint direct = plan.fused or (plan.finish.ending == AS_IS and not plan.detour)
        cdef Work result
        cdef Py_ssize_t size = self.lanes_for(tile, &result)
        result.target = self.aim_at(tile, arrays.target, False, result.dims) if direct else take(&free, size)
        if plan.parts > 1:
            result.source = arrays.shared + number * plan.parts * plan.tile_bytes
            fold_line(context, &result, plan.parts, plan.tile_bytes, 0, free)
        else:
            self.reduce(arrays, context, tile, &result, free)
        result.source = result.target
        if not direct:
            self.deliver(arrays, tile, &result, False, free)
        if plan.recipe.operator == BEST and not plan.fused:
            self.deliver(arrays, tile, &result, True, free)

    cdef void reduce(
        self, const Arrays* arrays, Context* context, const Tile* tile, const Work* result, char* free
    ) noexcept nogil:
        """Reduce the tile's cells into the result's target, by halves if they are too many."""
        cdef Py_ssize_t cells = 1, size, middle
        cdef int axis
        for axis in range(AXES):
            cells *= length(tile.inputs[axis])
        if cells == 0:
            fold_line(context, result, 0, 0, 0, free)
            return
        if cells <= self.plan.most_cells or self.plan.joined_axis < AXES:
            self.run_passes(arrays, context, tile, result, free)
            return
        axis = DEPTH
        while length(tile.inputs[axis]) == 1:
            axis += 1
        cdef Tile half = tile[0]
        cdef Work partial, both = result[0]
        size = self.lanes_for(tile, &partial)
        middle = tile.inputs[axis].start + length(tile.inputs[axis]) // 2
        both.source = partial.target = take(&free, size)
        half.inputs[axis] = self.cells_used(tile, axis, Range(tile.inputs[axis].start, middle))
        self.reduce(arrays, context, &half, &partial, free)
        partial.target = take(&free, size)
        half.inputs[axis] = self.cells_used(tile, axis, Range(middle, tile.inputs[axis].stop))
        self.reduce(arrays, context, &half, &partial, free)
        fold_line(context, &both, 2, partial.target - both.source, 0, free)

    cdef Range cells_used(self, const Tile* tile, int axis, Range cells) noexcept nogil:
        """Trim the gaps that a large dilation leaves at the ends of some cells."""
        cdef const Window* w = &self.windows[axis]
        cdef Range used = Range(cells.stop, cells.start)
        cdef Py_ssize_t output = tile.outputs[axis].start
        cdef Group group
        while output < tile.outputs[axis].stop:
            group = group_at(w, output, tile.outputs[axis].stop, cells)
            if group.taps:
                used.start = min(used.start, group.first)
                used.stop = max(
                    used.stop, group.first + (group.outputs - 1) * w.stride + (group.taps - 1) * w.dilation + 1
                )
            output += group.outputs
        return Range(used.start, max(used.start, used.stop))

    cdef void run_passes(
        self, const Arrays* arrays, Context* context, const Tile* tile, const Work* result, char* free
    ) noexcept nogil:
        cdef const PoolPlan* plan = &self.plan
        cdef Py_ssize_t position = 0
        cdef char* target
        cdef FinishTask finishing = self.finish_task(arrays)
        cdef Mover mover
        cdef Work work
        cdef int axis, i
        work.source, work.recipe, context.tile = arrays.source, &plan.recipe, tile
        for axis in range(AXES):
            work.dims[axis] = Loop(length(tile.inputs[axis]), self.axes[axis].source_step, 0)
            work.source += tile.inputs[axis].start * self.axes[axis].source_step
            position += tile.inputs[axis].start * self.axes[axis].position_step if axis > PLANE else 0
        if plan.fused:  # positions must be the indices themselves
            position += tile.inputs[PLANE].start * plan.plane_index_step
        context.origin = work.source - position * size_of(plan.recipe.source)
        if plan.staged:
            mover.item_size, mover.swap, mover.task.end = size_of(plan.recipe.source), plan.swap, arrays.source_end
            target = take(&free, pack_target(work.dims, mover.item_size))
            copy(&mover, work.dims, AXES, work.source, target)
            work.source = target
            turn_around(work.dims)
            if plan.recipe.operator == BEST:
                target = work.target = take(&free, pack_target(work.dims, size_of(self.ready.lane)))
                self.rank_rows(context, PLANE, work, position)
                work.source, work.recipe = target, &self.ready
                turn_around(work.dims)
        for i in range(self.pass_count):
            for axis in range(self.passes[i].first_axis, self.passes[i].stop_axis):
                work.dims[axis].count = length(tile.outputs[axis])
            if i + 1 < self.pass_count:
                target = take(&free, pack_target(work.dims, size_of(self.ready.lane)))
            else:
                target = result.target
                for axis in range(AXES):
                    work.dims[axis].target_step = result.dims[axis].target_step
            work.target = target
            if plan.fused and i + 1 == self.pass_count:
                context.finishing = &finishing
                self.finish(context, tile, DEPTH, &work, &finishing, free)
                context.finishing = NULL
            else:
                run_pass(context, self.passes[i], &work, free)
            work.source, work.recipe = target, &self.ready
            turn_around(work.dims)

    cdef void rank_rows(self, Context* context, int axis, Work work, Py_ssize_t position) noexcept nogil:
        """Turn a staged tile into lanes, giving each row the position that it had in the source."""
        cdef Py_ssize_t item_size = size_of(work.recipe.source), count = work.dims[axis].count, _
        if work.dims[axis].source_step == self.axes[axis].position_step * item_size:
            context.origin = work.source - position * item_size
            fold_line(context, &work, 1, 0, 0, NULL)
            return
        work.dims[axis].count = 1
        for _ in range(count):
            self.rank_rows(context, axis + 1, work, position)
            work.source += work.dims[axis].source_step
            work.target += work.dims[axis].target_step
            position += self.axes[axis].position_step

    cdef inline FinishTask finish_task(self, const Arrays* arrays) noexcept nogil:
        cdef FinishTask task
        task.recipe, task.finish, task.factors = &self.plan.recipe, &self.plan.finish, NULL
        task.divisor, task.varies, task.twin = self.plan.divisor, self.plan.varies, arrays.twin
        task.values, task.indices = arrays.target, arrays.target_indices
        return task

    cdef void deliver(
        self, const Arrays* arrays, const Tile* tile, Work* work, bint indices, char* free
    ) noexcept nogil:
        """Make results of the dense lanes that are the source of the work."""
        cdef const PoolPlan* plan = &self.plan
        cdef char* array = arrays.target_indices if indices else arrays.target
        cdef FinishTask task = self.finish_task(arrays)
        cdef Mover mover
        cdef Work rest
        mover.item_size = size_of(plan.numbering.result if indices else plan.finish.result)
        if plan.detour:
            work.target = take(&free, pack_target(work.dims, mover.item_size))
        else:
            work.target = self.aim_at(tile, array, indices, work.dims)
        if indices:
            self.number(tile, work.dims, work.source + arrays.twin, work.target)
        elif plan.finish.ending == AS_IS:
            work.target = <char*>work.source
        else:
            self.finish(NULL, tile, DEPTH, work, &task, free)
        if plan.detour:
            rest = work[0]
            turn_around(rest.dims)
            mover.swap, mover.task.end = 1, arrays.scratch_end
            copy(&mover, rest.dims, AXES, work.target, self.aim_at(tile, array, indices, rest.dims))

    cdef void finish(
        self, Context* fused, const Tile* tile, int axis, Work* work, FinishTask* task, char* free
    ) noexcept nogil:
        """Finish the tile in boxes whose divisors are equal, or differ only as the table or the last pass says."""
        cdef const PoolPlan* plan = &self.plan
        cdef const char* source = work.source
        cdef char* target = work.target
        cdef Py_ssize_t output, run = 1
        cdef double divisor = task.divisor
        cdef Group group
        cdef Nest nest
        while axis < plan.table_axis and length(self.axes[axis].counted) == 0:
            axis += 1
        if axis < plan.table_axis:
            output = tile.outputs[axis].start
            while output < tile.outputs[axis].stop:
                group = group_at(&self.windows[axis], output, tile.outputs[axis].stop, self.axes[axis].counted)
                work.source = source + (output - tile.outputs[axis].start) * work.dims[axis].source_step
                work.target = target + (output - tile.outputs[axis].start) * work.dims[axis].target_step
                work.dims[axis].count, task.divisor = group.outputs, divisor * group.taps
                self.finish(fused, tile, axis + 1, work, task, free)
                output += group.outputs
            work.source, work.target, work.dims[axis].count = source, target, length(tile.outputs[axis])
            return
        if axis < AXES:
            task.factors = self.divisors + tile.outputs[axis].start * plan.table_step
        if fused != NULL:
            fused.divisor_per_tap = divisor * plan.divides_by_taps
            run_pass(fused, self.passes[self.pass_count - 1], work, free)
        elif axis == AXES:
            build_nest(&nest, work.dims, AXES, size_of(self.ready.lane), size_of(plan.finish.result))
            walk_loops(nest.loops, nest.depth, nest.run, loops.finish, task, source, target)
        else:
            for axis in range(plan.table_axis, AXES):
                run *= work.dims[axis].count
            build_nest(&nest, work.dims, plan.table_axis, 0, 0)
            walk_loops(nest.loops, nest.depth, run, loops.finish, task, source, target)

    cdef void number(self, const Tile* tile, Loop* dims, const char* lanes, char* target) noexcept nogil:
        """Positions count from the tile's first plane; indices, from the start of their space."""
        cdef const PoolPlan* plan = &self.plan
        cdef IndexTask task = plan.numbering
        cdef int64_t drift = plan.plane_index_step - self.axes[PLANE].position_step // task.channels * task.pixel_step
        cdef int first = DEPTH if drift else PLANE
        cdef Py_ssize_t _
        cdef Nest nest
        build_nest(&nest, &dims[first], AXES - first, size_of(task.lane), size_of(task.result))
        task.base = tile.outputs[BATCH].start * plan.batch_index_step
        task.base += tile.outputs[PLANE].start * plan.plane_index_step
        for _ in range(dims[PLANE].count if drift else 1):
            walk_loops(nest.loops, nest.depth, nest.run, loops.number, &task, lanes, target)
            lanes += dims[PLANE].source_step
            target += dims[PLANE].target_step
            task.base += drift
