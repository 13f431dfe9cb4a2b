"""The making of a pooling job from its folded axes: arithmetic, passes, tiles and tables."""

cimport cython
from libc.math cimport pow
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from planewise._pool.choose cimport Wish, choose_passes, compares_halves, resolve_loops
from planewise._pool.engine cimport pool_tiles
from planewise._pool.reductions.divisors cimport write_factors
from planewise._pool.reductions.epilogue cimport finish_loop_for, index_loop_for
from planewise._pool.reductions.recipe cimport *
from planewise._pool.tiles cimport cut_for_sharing, cut_into_tiles
from planewise._runtime.job cimport NAN_FOR_INTEGER, OVERFLOW, UNDERFLOW
from planewise._simd.cpu cimport FloatState, keeps_flags, restore_floats, use_default_floats


cdef enum:
    WIDEST_VECTOR = 64
    MOST_FACTOR_BYTES = 32 << 10


LANES = "u8 i8 u16 i16 u32 i32 u64 i64 bool f16 bf16 f32 f64".split()


cdef bint has_runs(const Plan* plan, Py_ssize_t size, bint of_source) noexcept:
    """Whether an array's channels are adjacent, and so are its pixels if they are small."""
    cdef const Axis* channel = &plan.axes[CHANNEL]
    cdef const Axis* width = &plan.axes[WIDTH]
    cdef Py_ssize_t pixel = channel.window.size * size
    if channel.window.size > 1 and (channel.steps.source if of_source else channel.steps.target) != size:
        return False
    if channel.window.size * size_of(plan.chain.elements.kind.lane) >= WIDEST_VECTOR:
        return True
    if of_source:
        return width.steps.source == pixel or width.window.size == 1
    return width.steps.target == pixel or width.window.outputs == 1


cdef bint mask_follows_source(const Plan* plan, Py_ssize_t size) noexcept:
    cdef int axis
    for axis in range(AXES):
        if plan.axes[axis].steps.mask * size != plan.axes[axis].steps.source:
            return False
    for axis in range(plan.outer_count):
        if plan.outers[axis].steps.mask * size != plan.outers[axis].steps.source:
            return False
    return True


cdef bint addresses_are_positions(const Plan* plan, Py_ssize_t size) noexcept:
    cdef int axis
    for axis in range(AXES):
        if plan.axes[axis].window.size > 1 and plan.axes[axis].steps.source != plan.axes[axis].position_step * size:
            return False
    return not plan.staged


cdef bint results_lie_alike(const Plan* plan) noexcept:
    cdef const Axis* axes = &plan.axes[0]
    cdef Py_ssize_t size = size_of(plan.finish.result), other = size_of(plan.index_type)
    cdef int axis
    for axis in range(AXES):
        if axes[axis].window.outputs > 1 and axes[axis].steps.indices * size != axes[axis].steps.target * other:
            return False
    for axis in range(plan.outer_count):
        if plan.outers[axis].steps.indices * size != plan.outers[axis].steps.target * other:
            return False
    return True


cdef bint indices_are_positions(const Plan* plan) noexcept:
    cdef const Axis* axes = &plan.axes[0]
    cdef int axis
    for axis in range(AXES):
        if axes[axis].window.size > 1 and axes[axis].steps.space != axes[axis].position_step:
            if axis != PLANE or axes[PLANE].tile > 1:
                return False
    return plan.index_type == U32 and not plan.detours and results_lie_alike(plan)


cdef Py_ssize_t window_span(const Plan* plan) noexcept:
    """The positions from a window's first cell to its last."""
    cdef Py_ssize_t span = 0
    cdef int axis
    for axis in range(DEPTH, CHANNEL):
        span += (reach(&plan.axes[axis].window, 1) - 1) * plan.axes[axis].position_step
    return span


cdef bint choose(Plan* plan, const Wish* wish) noexcept:
    cdef Chain* chain = &plan.chain
    chain.lanes = chain.elements
    chain.lanes.kind.source, chain.lanes.kind.prepare, chain.lanes.kind.gaps = chain.lanes.kind.lane, READY, False
    if not choose_passes(wish, chain):
        return False
    cut_into_tiles(plan)
    return not (chain.passes[chain.count - 1].finishes and (plan.halves or plan.parts > 1))


cdef void choose_chain(PoolJob job) noexcept:
    cdef Plan* plan = &job.plan
    cdef Kind* kind = &plan.chain.elements.kind
    cdef Py_ssize_t size = size_of(kind.source)
    cdef Wish wish = Wish(&plan.axes[0], &plan.finish, plan.divisor, plan.staged, False, plan.stage == WHOLE, False)
    wish.may_finish &= plan.finish.ending != AS_IS and not plan.counts_padding
    wish.may_finish &= not (kind.operator == ARGMAX and job.reduction.omits_nan)
    if kind.operator == ARGMAX:
        wish.converts = not addresses_are_positions(plan, size)
        if wish.may_finish and size == 1 and kind.lane == I32 and window_span(plan) < 60000:
            kind.lane, wish.must_finish = I16, True  # which holds a position within a window, for one pass
            if choose(plan, &wish):
                return
            kind.lane, wish.must_finish = I32, False
    if not choose(plan, &wish):
        wish.may_finish = False
        choose(plan, &wish)


cdef void take_shares(Plan* plan, const Reduction* reduction) noexcept:
    """Where the lanes count valid cells, geometry adds only the padding that a divisor counts."""
    cdef const Kind* kind = &plan.chain.elements.kind
    cdef int axis
    plan.counts_cells = kind.gaps or kind.operator == MOMENTS
    plan.counts_padding = plan.counts_cells and reduction.divisor > BY_CELLS
    if plan.counts_cells and not plan.counts_padding:
        plan.divisor = -reduction.ddof
        for axis in range(AXES):
            plan.axes[axis].share = 1


cdef Py_ssize_t tabulate_factors(Plan* plan, char* table) noexcept:
    """Write the shares of W, and of H if a plane is small, unless the address is NULL. Return their bytes."""
    cdef const Axis* axes = &plan.axes[0]
    cdef Py_ssize_t channels = axes[CHANNEL].window.size, rows = 1, y
    cdef double row = <double>axes[WIDTH].window.outputs * channels * size_of(plan.finish.work)
    plan.factors, plan.factors_axis = table, AXES
    if (
        plan.chain.passes[plan.chain.count - 1].finishes or plan.counts_cells or channels >= WIDEST_VECTOR
        or plan.stage & PARTIAL
    ):
        return 0
    if not axes[HEIGHT].share and row * axes[HEIGHT].window.outputs <= MOST_FACTOR_BYTES // 8:
        plan.factors_axis, rows = HEIGHT, axes[HEIGHT].window.outputs
    elif not axes[WIDTH].share and row <= MOST_FACTOR_BYTES:
        plan.factors_axis = WIDTH
    else:
        return 0
    for y in range(0 if table == NULL else rows):
        write_factors(
            table + y * <Py_ssize_t>row, &plan.finish, &axes[WIDTH], Range(0, axes[WIDTH].window.outputs), channels,
            share_of(&axes[HEIGHT], y) if plan.factors_axis == HEIGHT else 1,
        )
    return rows * <Py_ssize_t>row + WIDEST_VECTOR


cdef Py_ssize_t tabulate(Plan* plan, char* tables) except -1:
    """Once with no address, to learn the bytes, and again to write them."""
    cdef Py_ssize_t size = 0, own
    cdef Pass* step
    cdef int i
    for i in range(plan.chain.count):
        step = &plan.chain.passes[i]
        if step.algorithm.tabulate != NULL:
            step.tables = NULL if tables == NULL else tables + size
            own = step.algorithm.tabulate(plan.axes, &plan.chain.lanes.kind, step, <char*>step.tables)
            if own < 0:
                raise RuntimeError(f"the tables of {step.algorithm.name.decode()} outgrew their bound")
            size += own
    return size + tabulate_factors(plan, NULL if tables == NULL else tables + size)


cdef void count_work(PoolJob job) noexcept:
    cdef Plan* plan = &job.plan
    cdef double repeats = 1, cells = 1, outputs = 1, cycles = 0
    cdef const Pass* first = &plan.chain.passes[0]
    cdef int i
    for i in range(plan.outer_count):
        repeats *= plan.outers[i].count
    for i in range(AXES):
        cells, outputs = cells * plan.axes[i].window.size, outputs * plan.axes[i].window.outputs
    for i in range(plan.chain.count):
        cycles += plan.chain.passes[i].cost
    cells *= size_of(plan.chain.elements.kind.source) * repeats
    job.nanoseconds[0] = max(repeats * cycles / 5, (cells + repeats * outputs * size_of(plan.finish.result)) / 150)
    job.phases, job.tasks[0], job.tasks[1] = 1 + (plan.parts > 1), plan.tiles * plan.parts, plan.tiles
    if plan.parts > 1:
        job.shared_bytes = job.tasks[0] * plan.chain.lanes.kind.fields * plan.tile_bytes
        job.nanoseconds[1] = 0.01 * job.shared_bytes
    # Prefetches pay once the source outgrows the second cache, and sooner the more of it each output takes.
    for i in range(first.first_axis, first.stop_axis):
        repeats = pace(&plan.axes[i].window) * (repeats if i > first.first_axis else 1)
    plan.ahead = 3072 if not plan.staged and cells >= (2 << 20 if repeats > 3 else 16 << 20) else 0


cdef int complete(PoolJob job) except -1:
    """Plan all that follows from the job's axes, reduction and demand."""
    cdef Plan* plan = &job.plan
    cdef Recipe* recipe = &plan.chain.elements
    cdef Kind* kind = &recipe.kind
    job.demand.compares_halves = compares_halves() and plan.stage == WHOLE
    plan_arithmetic(&job.reduction, &job.demand, recipe, &plan.finish)
    kind.quick &= keeps_flags
    take_shares(plan, &job.reduction)
    cdef Py_ssize_t size = size_of(kind.source)
    plan.swap = size if job.swapped else 1
    plan.staged = job.swapped or not has_runs(plan, size, True) or (plan.masked and not mask_follows_source(plan, size))
    plan.detours = plan.repairs or not has_runs(plan, size_of(plan.finish.result), False)
    plan.detours |= plan.gives_mask and not results_lie_alike(plan)
    choose_chain(job)

    cdef const Pass* last = &plan.chain.passes[plan.chain.count - 1]
    if plan.index_type != BOOL:
        plan.index_loop = index_loop_for(I64 if kind.lane == I64 else I32, plan.index_type)
        plan.writes_indices = plan.chain.count and last.finishes and indices_are_positions(plan)
    if (
        plan.chain.count == 1 and last.streams and not (plan.staged or plan.halves) and plan.parts == 1
        and plan.stage == WHOLE
    ):
        if (
            writes_lanes_as_results(plan)
            or (last.finishes and not plan.detours and (plan.index_type == BOOL or plan.writes_indices))
        ):
            cut_for_sharing(plan)
            if (
                plan.joined_axis == PLANE and plan.writes_indices
                and plan.axes[PLANE].steps.space != plan.axes[PLANE].position_step
            ):
                plan.most_joined = 1
    resolve_loops(&plan.chain, &plan.finish)
    if plan.finish.ending != AS_IS and not last.finishes:
        plan.finish_loop = finish_loop_for(recipe, &plan.finish)
        if plan.finish_loop == NULL:
            raise NotImplementedError(f"no epilogue has a loop for {plan.finish}")
    job.table_bytes = tabulate(plan, NULL)
    if job.table_bytes:
        job.tables = bytearray(job.table_bytes + 64)
        tabulate(plan, <char*>job.tables + (-<Py_ssize_t><char*>job.tables & 63))
    if kind.quick:
        plan.exact = plan.chain
        plan.exact.elements.kind.quick = plan.exact.lanes.kind.quick = False
        resolve_loops(&plan.exact, &plan.finish)
    count_work(job)
    return 0


cdef uint64_t least_trusted(PoolJob job) noexcept:
    """The bits of a result above which no power can have been lost to underflow."""
    cdef double p = job.reduction.power, least = 2.0 ** (-124 if job.plan.chain.lanes.kind.lane == F32 else -1020)
    cdef Type result = job.plan.finish.result
    cdef uint64_t bits = 0
    cdef float single
    if p <= 1:
        return 0
    least = pow(least * job.demand.cells, 1 / p)
    single = least * 2.0 ** -112 if result == F16 else least
    memcpy(&bits, <void*>&least if result == F64 else <void*>&single, 8 if result == F64 else 4)
    return 1 + (bits >> (13 if result == F16 else 16 if result == BF16 else 0))


cdef PoolJob careful_job(PoolJob job):
    """The same job, in arithmetic that can neither overflow nor underflow."""
    cdef PoolJob careful = PoolJob.__new__(PoolJob)
    cdef Plan* plan = &careful.plan
    careful.plan, careful.reduction, careful.demand, careful.swapped = job.plan, job.reduction, job.demand, job.swapped
    careful.demand.wide = True
    careful.demand.scaled = job.plan.chain.lanes.kind.lane == F64
    plan.repairs, plan.least_trusted = is_float(plan.finish.result), least_trusted(job)
    plan.gives_mask = False  # the first job's stands
    cdef FloatState state = use_default_floats()
    try:
        complete(careful)
    finally:
        restore_floats(state)
    careful.demand.is_careful = True
    return careful


@cython.final
cdef class PoolJob(Job):
    @property
    def name(self):
        cdef const Chain* chain = &self.plan.chain
        if not self.phases:
            return "nothing to pool"
        steps = ["stage"] * self.plan.staged + [
            f"{chain.passes[i].algorithm.name.decode()} "
            f"{'DHW'[chain.passes[i].first_axis - DEPTH:chain.passes[i].stop_axis - DEPTH]}".strip()
            for i in range(chain.count)
        ]
        path = "NHWC" if self.plan.axes[CHANNEL].window.size > 1 else "NCHW"
        path += " quantized" * self.reduction.quantized
        return (
            f"{path} {LANES[<int>chain.lanes.kind.lane]}: {', '.join(steps)}"
            + " and finish" * chain.passes[chain.count - 1].finishes
        )

    cdef void work(self, Worker* worker, int phase, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        pool_tiles(&self.plan, worker, phase, first, last)

    cdef int conclude(self, int faults, x, second, target, second_target) except -1:
        if self.reduction.source == F16 and self.reduction.power <= 2:
            faults &= ~OVERFLOW  # lanes hold any sum of those, so it was the result's
        cdef bint lost = faults & OVERFLOW or (faults & UNDERFLOW and self.reduction.power > 1)
        if lost and self.plan.stage != WHOLE and not self.demand.scaled:
            raise FloatingPointError("these parts need scaled lanes")
        if lost and not self.demand.is_careful:
            return careful_job(self).run(x, second, target, second_target, False)
        if faults & NAN_FOR_INTEGER:
            raise ValueError(
                f"a window is empty or gives NaN, which {target.dtype} cannot hold: "
                "give nodata, a value to stand for missing cells, or ask for a float dtype"
            )
        return 0
