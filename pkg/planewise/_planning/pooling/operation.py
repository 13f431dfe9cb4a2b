"""A pooling operation, and the making of its kernel."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from planewise._kernels.call import Kernel
from planewise._kernels.codes import Ending, Method, Operator, Prepare, Type
from planewise._kernels.machine import TABLE_BYTES, VECTOR_BYTES
from planewise._kernels.pooling.pool import PoolJob, can_finish
from planewise._kernels.pooling.sweeps import SweepTables
from planewise._planning.indices import IndexSpace
from planewise._planning.layout import Layout, Memory, dense_strides, is_dense, kernel_order
from planewise._planning.operation import lay_out
from planewise._planning.pooling import arithmetic
from planewise._planning.pooling.arithmetic import Finish, Recipe, Reduction, dtype_of, size_of
from planewise._planning.pooling.axes import BATCH, CHANNEL, DEPTH, PLANE, WIDTH, Axis, fold_axes
from planewise._planning.pooling.divisors import counted_cells, divide
from planewise._planning.pooling.methods import Pass, choose_passes
from planewise._planning.pooling.tiles import cut_into_tiles
from planewise._planning.spec import Spec
from planewise._planning.window import Window

_READ_COSTS = {Prepare.READY: 0.0, Prepare.NORM: 0.3, Prepare.FLOAT_RANK: 1.5, Prepare.POWER: 20}


class Pooling(NamedTuple):
    name: str
    layout: Layout
    windows: tuple[Window, ...]  # one for each axis of x
    reduction: Reduction
    space: IndexSpace | None = None

    @property
    def inputs(self) -> tuple[Spec, ...]:
        return (Spec([window.size for window in self.windows], self.reduction.source),)

    @property
    def outputs(self) -> tuple[Spec, ...]:
        dtypes = [self.reduction.result] + ([self.space.dtype] if self.space else [])
        return tuple(Spec([window.outputs for window in self.windows], dtype) for dtype in dtypes)

    def kernel(self, inputs: Sequence[Memory], outputs: Sequence[Memory]) -> Kernel:
        (x,), (memory,), results = self.inputs, inputs, self.outputs
        # Of equal cells, the first in the layout's order wins, so indices need that order.
        order = kernel_order(self.layout, x.shape, memory.strides, keep_spatial=self.space is not None)
        strides, forms = lay_out(results, outputs, order)
        if 0 in x.shape:
            return Kernel(None, *forms)

        shares = [counted_cells(window, self.reduction.divisor) for window in self.windows]
        index_steps = (strides[1], self.space.steps) if self.space else ([0] * len(order),) * 2
        logical = zip(self.windows, memory.strides, strides[0], *index_steps, *zip(*shares, strict=True), strict=True)
        axes = [Axis(*axis) for axis in logical]
        dense_source = is_dense(x, memory.strides, order)
        detour = not all(is_dense(spec, steps, order) for spec, steps in zip(results, strides, strict=True))
        job = self._job(axes, order, dense_source, memory.swapped, detour)
        return Kernel(job, *forms)

    def _arithmetic(self) -> tuple[Recipe, Finish]:
        if self.reduction.extreme is not None:
            item = [window.size for axis, window in enumerate(self.windows) if axis not in self.layout.batch]
            return arithmetic.extremum(self.reduction, math.prod(item) if self.space else 0)
        cells = math.prod(window.taps for window in self.windows)
        padded = self.reduction.divisor in ("padded", "kernel")
        return arithmetic.total(self.reduction, cells, math.prod(w.kernel for w in self.windows) if padded else cells)

    def _job(self, logical: Sequence[Axis], order: Sequence[int], dense: bool, swapped: bool, detour: bool) -> PoolJob:
        recipe, finish = self._arithmetic()
        axes = fold_axes(self.layout, order, logical)
        windows = [axis.window for axis in axes]
        item_size, lane_size = size_of(recipe.source), size_of(recipe.lane)
        # A dense source gives positions by its addresses; otherwise long runs are enough.
        staged = swapped or not (dense or (self.space is None and _has_runs(axes, item_size)))
        passes = choose_passes(
            windows,
            lane_size,
            sums_reals=recipe.lane in (Type.F32, Type.F64) and self.reduction.extreme is None,
            read_cost=_READ_COSTS.get(recipe.prepare, 1),
        )
        tiling = cut_into_tiles(windows, passes, lane_size, staged=staged)
        last = passes[-1]
        reads = recipe if len(passes) == 1 else recipe._replace(source=recipe.lane, prepare=Prepare.READY)
        fusible = (
            tiling.whole
            and not detour
            and last.method in (Method.FOLD, Method.SWEEP)
            and can_finish(reads._asdict(), finish._asdict())
        )
        if self.space:  # a loop that finishes writes positions as they are
            single_item = tiling.tile[PLANE] == 1 or axes[PLANE].space_step
            fusible = (
                fusible
                and not staged
                and self.space.name == "item"
                and list(order) == sorted(order)
                and bool(single_item)
            )
        division = divide(axes, tiling.tile, finish, self.reduction.divisor, last if fusible else None)
        positions = dense_strides([axis.extent for axis in axes], 1)
        pixel_step = min(self.space.steps[axis] for axis in self.layout.spatial) if self.space else 0
        channels = windows[CHANNEL].size
        plan = {
            "recipe": recipe._asdict(),
            "finish": finish._asdict(),
            **division._asdict(),
            "ahead": 0 if staged else _prefetch_distance(windows, passes[0], item_size),
            "numbering": {
                "lane": recipe.lane,
                "result": Type.U32 if self.space and self.space.name == "item" else Type.I64,
                "base": 0,
                "channels": channels,
                "pixel_step": pixel_step,
                "channel_step": axes[CHANNEL].space_step if channels > 1 else 1,
            },
            "batch_index_step": axes[BATCH].space_step,
            "plane_index_step": axes[PLANE].space_step,
            "staged": staged,
            "swap": item_size if swapped else 1,
            "detour": detour,
            **tiling._asdict(),
        }
        return PoolJob(
            name=_describe(passes, recipe, channels, staged, division.fused),
            plan=plan,
            windows=[window._asdict() for window in windows],
            axes=[
                {
                    **axis._asdict(),
                    "tile": tile,
                    "position_step": position,
                    "counted": _bounds(counted),
                }
                for axis, tile, position, counted in zip(axes, tiling.tile, positions, division.counted, strict=True)
            ],
            passes=[step._asdict() for step in passes],
            tables=_tables(passes[-1], axes[WIDTH], channels, recipe),
            divisors=division.table,
            tiles=tiling.tiles,
            scratch_bytes=tiling.scratch_bytes,
            nanoseconds=_nanoseconds(windows, passes, recipe, finish),
        )


def _has_runs(axes: Sequence[Axis], item_size: int) -> bool:
    channels, width = axes[CHANNEL].window.size, axes[WIDTH]
    if channels > 1 and axes[CHANNEL].source_step != item_size:
        return False
    return channels * item_size >= VECTOR_BYTES or width.source_step == channels * item_size


def _prefetch_distance(windows: Sequence[Window], first: Pass, item_size: int) -> int:
    """Prefetches pay once the source outgrows the second cache, and sooner the more of it each step takes."""
    pace = math.prod(window.pace for window in windows[first.first_axis : first.stop_axis])
    if math.prod(window.size for window in windows) * item_size < (2 << 20 if pace > 3 else 16 << 20):
        return 0
    return 16 << 10 if first.method is Method.SWEEP else 2 << 10


def _tables(step: Pass, axis: Axis, channels: int, recipe: Recipe) -> SweepTables | None:
    window, pixels, counted = axis.window, step.pixels, range(0)
    if step.method is Method.SWEEP:
        counted = axis.counted
    elif step.method is Method.COLLAPSE:
        pixels = TABLE_BYTES // (channels * size_of(recipe.lane))
        window = _endless(pixels, 2, 2)
    elif pixels:
        window = _endless(pixels, 1, window.stride)
    else:
        return None
    may_repeat = recipe.operator not in (Operator.SUM, Operator.TALLY)
    return SweepTables(window._asdict(), _bounds(counted), channels, dtype_of(recipe.lane), pixels, may_repeat)


def _endless(pixels: int, kernel: int, stride: int) -> Window:
    """A row of more sections than any tile has."""
    outputs = pixels << 24
    return Window(outputs * stride, outputs, kernel, stride)


def _bounds(cells: range) -> dict[str, int]:
    return {"start": cells.start, "stop": cells.stop}


def _nanoseconds(windows: Sequence[Window], passes: Sequence[Pass], recipe: Recipe, finish: Finish) -> float:
    """A low estimate of the time on one thread, to size the team by."""
    cycles = sum(step.cost * math.prod(window.outputs for window in windows[: step.first_axis]) for step in passes)
    cells, outputs = math.prod(w.size for w in windows), math.prod(w.outputs for w in windows)
    cycles += (finish.ending is not Ending.AS_IS) * 2 * outputs * size_of(recipe.lane) / VECTOR_BYTES
    cycles *= 2 if recipe.operator in (Operator.BEST, Operator.TALLY) else 1
    cycles += (recipe.prepare is Prepare.POWER) * 2 * cells
    return max(cycles / 5, (cells * size_of(recipe.source) + outputs * size_of(finish.result)) / 150)


def _describe(passes: Sequence[Pass], recipe: Recipe, channels: int, staged: bool, fused: bool) -> str:
    steps = [
        f"{step.method.name.lower()} {'DHW'[step.first_axis - DEPTH : step.stop_axis - DEPTH]}".strip()
        for step in passes
    ]
    form = "NHWC" if channels > 1 else "NCHW"
    return (
        f"{form} {recipe.lane.name.lower()} {recipe.operator.name.lower()}: "
        + ", ".join(["stage"] * staged + steps)
        + " and finish" * fused
    )
