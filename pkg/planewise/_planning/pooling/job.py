"""The making of a pooling job: passes, tiles and tables, in the form that the kernel takes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from planewise._kernels.codes import MAX_TAPS, Ending, Method, Operator, Prepare, Type
from planewise._kernels.machine import ISA_NAME, TABLE_BYTES, VECTOR_BYTES
from planewise._kernels.pooling.pool import PoolJob, has_loop
from planewise._kernels.pooling.sweeps import SweepTables
from planewise._planning.layout import dense_strides
from planewise._planning.pooling.arithmetic import Finish, Recipe, dtype_of, size_of
from planewise._planning.pooling.axes import BATCH, CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH, Axis
from planewise._planning.pooling.divisors import divide
from planewise._planning.pooling.methods import Pass, Reading, edges_of
from planewise._planning.pooling.passes import choose_passes
from planewise._planning.pooling.tiles import Tiling, cut_for_sharing, cut_into_tiles
from planewise._planning.window import Window

_PILES_BYTES = 64 << 10  # for the parts of a whole pixel, as a thread joins its tiles
_READ_COSTS = {Prepare.READY: 0.0, Prepare.NORM: 0.3, Prepare.FLOAT_RANK: 1.5, Prepare.POWER: 20}


class Placement(NamedTuple):
    """What the arrays' strides and byte order mean for the kernel."""

    dense_source: bool
    swapped: bool
    dense_results: bool


class Numbering(NamedTuple):
    """How positions in memory become indices."""

    result: Type = Type.I64
    pixel_step: int = 0
    as_in_memory: bool = False  # uint32 indices, which within an item are the positions themselves


def make_job(
    axes: Sequence[Axis],
    recipe: Recipe,
    finish: Finish,
    divisor: str | None,
    placement: Placement,
    numbering: Numbering,
) -> PoolJob:
    windows, item_size, lane_size = [axis.window for axis in axes], size_of(recipe.source), size_of(recipe.lane)
    channels, positioned = windows[CHANNEL].size, recipe.operator is Operator.BEST
    # A dense source gives positions by its addresses; without those, long runs are enough.
    staged = placement.swapped or not (placement.dense_source or (not positioned and _has_runs(axes, item_size)))
    adds = recipe.operator in (Operator.SUM, Operator.TALLY)
    source, scratch = _reading(recipe), _reading(_ready(recipe))
    passes = choose_passes(windows, lane_size, source, scratch, adds=adds, sums_reals=adds and recipe.lane >= Type.F32)
    tiling = cut_into_tiles(windows, passes, lane_size, staged=staged)
    if passes[-1].method is Method.ROLL and not _can_roll(passes[-1], tiling, channels, lane_size):
        passes[-1] = passes[-1]._replace(method=Method.SWEEP if passes[-1].sweeps else Method.FOLD)

    fusible = placement.dense_results and _has_finishing_loop(windows, passes, tiling, recipe, finish)
    if positioned:  # such a loop writes positions as they are, so a tile must keep to one item
        one_item = tiling.tile[PLANE] == 1 or axes[PLANE].space_step != 0
        fusible = fusible and numbering.as_in_memory and one_item and not staged
    division = divide(axes, tiling.tile, finish, divisor, passes[-1] if fusible else None)
    piles = tiling.whole and not staged and _piles(windows, recipe, tiling)
    direct = division.fused or (finish.ending is Ending.AS_IS and placement.dense_results)
    if direct and piles:
        tiling = tiling._replace(joined_axis=CHANNEL)
    elif direct and tiling.whole and not (staged or positioned) and _goes_in_order(windows, passes):
        tiling = cut_for_sharing(windows, tiling)
    positions = dense_strides([axis.extent for axis in axes], 1)
    return PoolJob(
        name=_describe(passes, recipe, channels, staged, division.fused),
        plan={
            "recipe": recipe._asdict(),
            "finish": finish._asdict(),
            "ahead": 0 if staged else _prefetch_distance(windows, passes[0], item_size),
            "piles": piles,
            "staged": staged,
            "swap": item_size if placement.swapped else 1,
            "detour": not placement.dense_results,
            **_index_fields(axes, recipe, numbering),
            **division._asdict(),
            **tiling._asdict(),
        },
        windows=[window._asdict() for window in windows],
        axes=[
            {**axis._asdict(), "tile": tile, "position_step": position, "counted": _bounds(counted)}
            for axis, tile, position, counted in zip(axes, tiling.tile, positions, division.counted, strict=True)
        ],
        passes=[step._asdict() for step in passes],
        tables=_tables(passes[-1], axes[WIDTH], channels, recipe),
        divisors=division.table,
        tiles=tiling.tiles,
        scratch_bytes=tiling.scratch_bytes + piles * _PILES_BYTES,
        nanoseconds=_nanoseconds(windows, passes, recipe, finish),
    )


def _ready(recipe: Recipe) -> Recipe:
    """The recipe of the passes after the first."""
    return recipe._replace(source=recipe.lane, prepare=Prepare.READY)


def _reading(recipe: Recipe) -> Reading:
    quick = {
        method
        for method in (Method.ROLL, Method.SLIDE, Method.CASCADE, Method.COLLAPSE)
        if has_loop(method, recipe._asdict())
    }
    if recipe.operator in (Operator.BEST, Operator.TALLY):
        quick.discard(Method.COLLAPSE)  # its quick loop has no twins
    in_software = recipe.source is Type.F16 and recipe.lane is Type.F32 and ISA_NAME == "SSE4.2"
    return Reading(_READ_COSTS.get(recipe.prepare, 1) + 4 * in_software, quick)


def _can_roll(step: Pass, tiling: Tiling, channels: int, lane_size: int) -> bool:
    """Half a tile may lack any number of rows, and the last cut of the channels may not fill a vector."""
    return tiling.whole and (step.sweeps or ((channels - 1) % tiling.tile[CHANNEL] + 1) * lane_size >= VECTOR_BYTES)


def _piles(windows: Sequence[Window], recipe: Recipe, tiling: Tiling) -> bool:
    """Whether this is a global pool of long pixels that fits the second cache, where one stream is the quickest."""
    pixel, window = windows[CHANNEL].size * size_of(recipe.lane), windows[WIDTH]
    return (
        VECTOR_BYTES == 64  # with narrower vectors, its extra loads and stores cost more than it gains
        and recipe.prepare is Prepare.READY
        and window.is_global
        and windows[DEPTH].size == windows[HEIGHT].size == tiling.tile[PLANE] == 1
        and window.size > MAX_TAPS
        and 1 << 10 <= pixel <= 16 << 10
        and window.size * windows[CHANNEL].size <= tiling.most_cells
    )


def _goes_in_order(windows: Sequence[Window], passes: Sequence[Pass]) -> bool:
    """Whether the one pass takes a tile of any size through the cache just once, with no scratch memory."""
    plain = not any(edges_of(window) or window.taps > 4 for window in windows)
    method = passes[0].method
    return len(passes) == 1 and (method is Method.ROLL or (plain and method in (Method.FOLD, Method.SWEEP)))


def _has_finishing_loop(
    windows: Sequence[Window], passes: Sequence[Pass], tiling: Tiling, recipe: Recipe, finish: Finish
) -> bool:
    last = passes[-1]
    # Where a fold's taps go up a tree, it is the top that finishes, except in windows that an edge makes short.
    tree = last.method is Method.FOLD and any(window.taps > MAX_TAPS for window in windows[last.first_axis :])
    reads = [recipe] * (len(passes) == 1) + [_ready(recipe)] * (len(passes) > 1 or tree)
    return (
        tiling.whole
        and last.stop_axis == max(step.stop_axis for step in passes)
        and last.method in (Method.FOLD, Method.SWEEP, Method.ROLL, Method.CASCADE)
        and all(has_loop(last.method, each._asdict(), finish._asdict()) for each in reads)
    )


def _index_fields(axes: Sequence[Axis], recipe: Recipe, numbering: Numbering) -> dict[str, Any]:
    channels = axes[CHANNEL].window.size
    steps = {"channels": channels, "channel_step": axes[CHANNEL].space_step if channels > 1 else 1}
    return {
        "numbering": {"lane": recipe.lane, "base": 0, **steps, **numbering._asdict()},
        "batch_index_step": axes[BATCH].space_step,
        "plane_index_step": axes[PLANE].space_step,
    }


def _has_runs(axes: Sequence[Axis], item_size: int) -> bool:
    channels, width = axes[CHANNEL].window.size, axes[WIDTH]
    if channels > 1 and axes[CHANNEL].source_step != item_size:
        return False
    return channels * item_size >= VECTOR_BYTES or width.source_step == channels * item_size


def _prefetch_distance(windows: Sequence[Window], first: Pass, item_size: int) -> int:
    """Prefetches pay once the source outgrows the second cache, and sooner the more of it each step takes."""
    pace = math.prod(window.pace for window in windows[first.first_axis : first.stop_axis])
    size = math.prod(window.size for window in windows) * item_size
    if first.method is Method.ROLL:
        return (8 if size > 16 << 20 else 4) << 10
    if size < (2 << 20 if pace > 3 else 16 << 20):
        return 0
    return 16 << 10 if first.method is Method.SWEEP else 3 << 10


def _tables(step: Pass, axis: Axis, channels: int, recipe: Recipe) -> SweepTables | None:
    window, pixels, counted = axis.window, step.pixels, range(0)
    if step.sweeps:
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
