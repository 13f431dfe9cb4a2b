"""A pooling operation: from an array's shape and strides to the folded axes of a job."""

from libc.stdint cimport uint64_t

from planewise._geometry.operand cimport *
from planewise._pool.axes cimport fold_axes, number_positions
from planewise._pool.job cimport PoolJob, complete
from planewise._pool.plan cimport *
from planewise._pool.reductions.recipe cimport *
from planewise._runtime.arena cimport OVERREAD
from planewise._runtime.job cimport Job
from planewise._runtime.operation cimport Operation

import numpy as np

from planewise._geometry.indices import check_fits_dtype


cdef void count_divisor(Axis* axis, Divisor divisor) noexcept:
    """Find an axis's share of the divisor: a constant, or the cells to count for each window."""
    cdef const Window* w = &axis.window
    axis.counted = Range(-w.before, w.size + w.after) if divisor == BY_PADDED and not w.bins else Range(0, w.size)
    cdef Py_ssize_t first = taps_within(w, 0, axis.counted), last = taps_within(w, w.outputs - 1, axis.counted)
    if divisor == NO_DIVISOR:
        axis.share = 1
    elif divisor == BY_KERNEL:
        axis.share = w.kernel
    else:
        axis.share = first if w.outputs == 1 or (first == last == w.kernel and not w.bins) else 0


cdef void keep_pooled_in_order(int* order, int rank, const Window* windows) noexcept:
    """Of equal cells the first in row-major order wins, so indices need the pooled axes in that order."""
    cdef int place, axis = 0
    for place in range(rank):
        if not is_untouched(&windows[order[place]]):
            while is_untouched(&windows[axis]):
                axis += 1
            order[place], axis = axis, axis + 1


cdef class PoolOperation(Operation):
    """See `Pooling` for what it does."""

    cdef readonly object description
    cdef Reduction reduction
    cdef tuple rules, labels
    cdef uint64_t spatial, outside  # a bit for each axis that has a rule, and for each that indices do not count
    cdef int rank
    cdef Type index_type
    cdef object block
    cdef int stage
    cdef int fields  # of a partial result

    def __init__(self, description):
        self.description, self.name = description, description.name
        self.rules, self.labels = description.rules, description.labels
        self.reduction = reduction_from(description.reduction)
        self.rank, self.block = len(self.rules), description.block
        self.spatial = sum([1 << <object>axis for axis, rule in enumerate(self.rules) if rule is not None])
        self.dtypes, self.index_type, space = (description.reduction.result,), BOOL, description.space
        if space is not None:
            self.outside = sum([1 << <object>axis for axis in space.outside])
            self.dtypes, self.index_type = (*self.dtypes, space.dtype), U32 if space.dtype == np.uint32 else I64
        if self.block is not None:
            self.stage = PARTIAL * self.block.partial | MERGE * (self.block.parts > 0)
        if self.stage & PARTIAL:
            self.index_type = BOOL if space is None else I64
            self.describe_lanes()
        else:
            self.gives_mask = description.gives_mask()

    def __reduce__(self):
        return PoolOperation, (self.description,)

    cdef int describe_lanes(self) except -1:
        cdef Demand demand = self.demand_for(NULL, 0)
        cdef Recipe recipe
        cdef Finish finish
        plan_arithmetic(&self.reduction, &demand, &recipe, &finish)
        self.dtypes = (np.dtype(f"{'f' if is_float(recipe.kind.lane) else 'i'}{size_of(recipe.kind.lane)}"),)
        self.fields = recipe.kind.fields
        return 0

    cdef Demand demand_for(self, const Window* windows, double positions) except *:
        cdef Demand demand = Demand(1, 1, positions, False, False, False, False)
        cdef Window w
        cdef int axis
        for axis in range(self.rank):
            w = windows[axis] if self.stage == WHOLE else (<Windows>self.block.whole[axis]).w
            demand.cells *= most_taps(&w)
            demand.divisor *= w.kernel if self.reduction.divisor > BY_CELLS else most_taps(&w)
        if self.stage != WHOLE:  # all parts must have the same lanes, whatever their own cells
            demand.positions, demand.wide = 2.0 ** 60 * (self.index_type != BOOL), True
            demand.scaled = self.block.scaled
        return demand

    cdef int fit_windows(self, Window* windows, const Py_ssize_t* shape) except -1:
        cdef int axis, pooled = 0
        for axis in range(self.rank):
            if self.block is not None:
                windows[axis] = (<Windows>self.block.windows[axis]).w
            elif self.spatial >> axis & 1:
                (<Rule>self.rules[axis]).fit(&windows[axis], shape[axis], self.labels[axis])
            else:
                windows[axis] = untouched(shape[axis])
            pooled += not is_untouched(&windows[axis])
        if pooled > 3:
            raise ValueError(f"at most three axes can be pooled at once, not {pooled}: check axis and kernel_size")
        return 0

    cdef int number_space(self, Py_ssize_t* steps, const Py_ssize_t* shape) except -1:
        cdef Py_ssize_t size = 1
        cdef int axis
        for axis in range(self.rank - 1, -1, -1):
            steps[axis] = 0 if self.index_type == BOOL or self.outside >> axis & 1 else size
            if steps[axis]:
                size *= shape[axis] if self.block is None else (<Windows>self.block.whole[axis]).w.size
        if size > 1LL << 32:
            check_fits_dtype(self.description.space, size)
        return 0

    cdef Job make_job(self, const Operands* given):
        cdef PoolJob job = PoolJob.__new__(PoolJob)
        cdef Plan* plan = &job.plan
        cdef Operand x = given.x
        cdef Window windows[MAX_RANK]
        cdef Axis axes[MAX_RANK]
        cdef Py_ssize_t space[MAX_RANK]
        cdef int order[MAX_RANK]
        cdef int fields = self.stage & PARTIAL, place, axis  # a PARTIAL result has them on a first axis
        if self.stage & MERGE:  # its source has two more axes, for the parts and the fields
            plan.given_parts, plan.part_step, plan.source_field = self.block.parts, x.strides[0], x.strides[1]
            if (x.shape[0] - plan.given_parts) * plan.part_step < OVERREAD:
                raise ValueError("the lanes to merge must have room after them for loads of whole vectors")
            x = Operand(self.rank, x.shape + 2, x.strides + 2, False)
        self.fit_windows(windows, x.shape)
        self.number_space(space, x.shape)
        find_memory_order(order + fields, x.shape, x.strides, self.rank, self.spatial)
        if self.index_type != BOOL:
            keep_pooled_in_order(order + fields, self.rank, windows)
        job.rank, job.shape[0] = self.rank + fields, self.fields
        for axis in range(self.rank):
            job.shape[fields + axis] = windows[axis].outputs
        if fields:
            order[0] = 0
            for place in range(1, job.rank):
                order[place] += 1
        job.lay_out(0, &given.target, order, self.dtypes[0])
        if self.second_dtype() is not None:
            job.lay_out(1, &given.second_target, order, self.second_dtype())
        if elements(job.shape, job.rank) == 0:
            return job

        for place in range(self.rank):
            axis = order[fields + place] - fields
            axes[place].window, axes[place].position_step = windows[axis], 0
            axes[place].steps = Steps(
                x.strides[axis], 0 if given.second.strides == NULL else given.second.strides[axis],
                job.strides[0][fields + axis], job.strides[1][axis], space[axis],
            )
            count_divisor(&axes[place], self.reduction.divisor)
            if self.block is not None:
                plan.first_index += space[axis] * self.block.starts[axis]
        plan.stage, plan.index_type, plan.gives_mask, plan.divisor = self.stage, self.index_type, self.gives_mask, 1
        if fields:
            plan.target_field = job.strides[0][0]
        fold_axes(plan, axes, self.rank)
        job.reduction, job.swapped, plan.masked = self.reduction, x.swapped, given.second.strides != NULL
        job.demand = self.demand_for(windows, 0 if self.index_type == BOOL else number_positions(plan))
        complete(job)
        return job
