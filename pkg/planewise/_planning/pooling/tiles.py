"""The cutting of a job into tiles that stay in cache.

It never depends on the number of threads, which is why no bit of a result does.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from planewise._kernels.codes import MAX_TAPS, Method
from planewise._planning.operation import even_shares
from planewise._planning.pooling.axes import AXES, BATCH, CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH
from planewise._planning.pooling.methods import Pass
from planewise._planning.window import Window, ceil_divide

_TILE_BYTES = 64 << 10  # between two passes; smaller tiles lose more to set-up than they gain in cache
_MOST_BYTES = 512 << 10  # of a tile's cells; more are reduced by halves
_RUN_BYTES = 2 << 10  # a shorter run of the source defeats the prefetcher
_SLACK_BYTES = 32 << 10  # for alignment, and for sweeps that read on


class Tiling(NamedTuple):
    tile: list[int]  # outputs along each axis
    tiles: int
    most_cells: int
    parts: int
    parted_axis: int
    tile_bytes: int
    scratch_bytes: int
    whole: bool  # every tile is reduced in one go
    joined_axis: int = AXES  # along which each thread takes its tiles as one


class _Tiler:
    def __init__(self, windows: Sequence[Window], passes: Sequence[Pass], lane_size: int, staged: bool) -> None:
        self.windows, self.passes, self.lane_size, self.staged = windows, passes, lane_size, staged
        self.tile = [1, *(window.outputs for window in windows[PLANE:])]
        self.most_cells = _MOST_BYTES // lane_size
        self.grain = [1] * CHANNEL + [64]
        for step in passes:
            self.grain[step.first_axis] = step.band or 1
        if passes[-1].needs_whole_windows:
            self.grain[WIDTH] = passes[-1].pixels or 64
            self.most_cells = max(self.most_cells, self.cells(WIDTH, self.grain[WIDTH]) * windows[CHANNEL].size)

    def cells(self, axis: int, outputs: int) -> int:
        window = self.windows[axis]
        # The last tile also takes the cells that no window covers.
        return 1 if axis == BATCH else min(window.reach(outputs) + window.unused, window.size)

    def between_passes(self, inputs: Sequence[int]) -> list[int]:
        """The lanes that each pass leaves."""
        return [math.prod(self.tile[: step.stop_axis]) * math.prod(inputs[step.stop_axis :]) for step in self.passes]

    def footprint(self) -> int:
        inputs = [self.cells(axis, outputs) for axis, outputs in enumerate(self.tile)]
        source = math.prod(inputs)
        return self.lane_size * max(source if self.staged else source // 4, *self.between_passes(inputs))

    def scratch_lanes(self) -> int:
        """An upper bound on what the kernel's passes claim."""
        inputs = [self.cells(axis, outputs) for axis, outputs in enumerate(self.tile)]
        source = min(math.prod(inputs), self.most_cells)
        in_order = all(a.first_axis <= b.first_axis for a, b in itertools.pairwise(self.passes))
        held, temporary = 2 * source * self.staged + 3 * source * (not in_order), 0
        for step in self.passes:
            axis, window = step.first_axis, self.windows[step.first_axis]
            inner = min(math.prod(inputs[step.stop_axis :]), self.most_cells)
            results = math.prod(self.tile[: step.stop_axis])
            held += results * inner if step.stop_axis > axis else source
            if step.method is Method.LADDER:
                padding = 2 * self.tile[axis] * window.stride * inner
                line = min(window.reach(self.tile[axis]) * inner, min(inputs[axis] * inner, self.most_cells) + padding)
                temporary = max(temporary, 2 * line * math.prod(self.tile[:axis]))
            elif step.method is not Method.SWEEP and step.stop_axis == axis + 1:
                tree = min(window.taps * inner, self.most_cells) // 4 + 8 * inner if window.taps > MAX_TAPS else 0
                temporary = max(temporary, results * (tree + (step.method is Method.COLLAPSE) * 256 // self.lane_size))
        return held + temporary

    def fewest(self, axis: int) -> int:
        """The outputs below which a cut costs more, in work done twice or short runs, than it gains."""
        window = self.windows[axis]
        first = self.passes[0]
        reads_source = (
            first.method in (Method.FOLD, Method.SLIDE, Method.SWEEP, Method.ROLL)
            and first.first_axis <= axis < first.stop_axis
            and not self.staged
        )
        slides = any(step.method is Method.SLIDE and step.first_axis == axis for step in self.passes)
        if slides and window.outputs < 3 * self.grain[axis]:  # what was left over would not make a set
            return window.outputs
        halo = 0 if reads_source else min(window.reach(1), window.size) - window.pace
        run = _RUN_BYTES // (4 if any(step.method in (Method.LADDER, Method.SLIDE) for step in self.passes) else 1)
        pixel = self.lane_size * math.prod(later.size for later in self.windows[axis + 1 :])
        if axis == CHANNEL and window.size * self.lane_size < 2 * run:
            return window.size
        return math.ceil(max(4 * halo, run / pixel if axis >= WIDTH else 1, 1) / window.pace)

    def cut(self, axis: int, outputs: int) -> None:
        """Cut an axis into equal tiles of about so many outputs."""
        total, grain = self.windows[axis].outputs, self.grain[axis]
        pieces = ceil_divide(total, max(outputs, 1))
        size = ceil_divide(total, pieces)
        self.tile[axis] = min(ceil_divide(size, grain) * grain, total)

    def fit_cache(self) -> None:
        # Wide windows read each cell many times, so they keep their rows and cut the channels first.
        wide = any(step.method is not Method.FOLD and self.windows[step.first_axis].taps >= 8 for step in self.passes)
        for axis in (PLANE, CHANNEL, DEPTH, HEIGHT, WIDTH) if wide else range(PLANE, AXES):
            excess = self.footprint() / _TILE_BYTES
            if excess <= 1:
                return
            pieces = even_shares(excess)
            wanted, fewest = self.tile[axis] / pieces, self.fewest(axis)
            self.cut(axis, max(math.ceil(wanted), fewest))
            if wanted * 1.5 >= fewest:
                return

    def bound_memory(self) -> None:
        """Only windows too large for any cache get here."""
        whole = self.passes[-1].needs_whole_windows
        while True:
            too_long = whole and self.cells(WIDTH, self.tile[WIDTH]) * self.tile[CHANNEL] > self.most_cells
            if not too_long and self.scratch_lanes() <= 6 * self.most_cells:
                return
            grains = [ceil_divide(size, grain) for size, grain in zip(self.tile, self.grain, strict=True)]
            axis = WIDTH if too_long else grains.index(max(grains))
            if grains[axis] == 1:
                return
            self.tile[axis] = grains[axis] // 2 * self.grain[axis]

    def keep_halves_to_windows(self) -> None:
        """The kernel halves too many cells along their outermost axis, which only a pooled one allows."""
        for axis in range(PLANE, AXES):
            inner = math.prod(self.cells(later, self.tile[later]) for later in range(axis + 1, AXES))
            if self.windows[axis].is_identity:
                self.tile[axis] = min(self.tile[axis], max(self.most_cells // inner, 1))


def _count(windows: Sequence[Window], tile: Sequence[int]) -> int:
    return math.prod(ceil_divide(window.outputs, size) for window, size in zip(windows, tile, strict=True))


def cut_into_tiles(windows: Sequence[Window], passes: Sequence[Pass], lane_size: int, *, staged: bool) -> Tiling:
    tiler = _Tiler(windows, passes, lane_size, staged)
    tiler.fit_cache()
    tiler.bound_memory()
    tiler.keep_halves_to_windows()
    tile = tiler.tile
    count = _count(windows, tile)
    inputs = [tiler.cells(axis, outputs) for axis, outputs in enumerate(tile)]
    cells, outputs = math.prod(inputs), math.prod(tile)

    # A few huge windows would leave threads idle, so they share the cells instead.
    parted = next((axis for axis in range(DEPTH, CHANNEL) if inputs[axis] > 1 and not windows[axis].is_identity), BATCH)
    parts = min(256 // count, inputs[parted], cells * lane_size // (4 * _TILE_BYTES), cells // (32 * outputs))
    if count >= 64 or parts < 4 or (parted == WIDTH and passes[-1].needs_whole_windows):
        parts = 1
    parts = 1 << int(math.log2(parts))

    halvings = max(cells // tiler.most_cells, 0).bit_length() + 3 * (cells > tiler.most_cells)
    tile_bytes = ceil_divide(outputs * lane_size, 64) * 64
    results = (1 + 2 * halvings + parts // 4) * (tile_bytes + 128) + 8 * outputs
    scratch = tiler.scratch_lanes() * lane_size + results + _SLACK_BYTES
    return Tiling(
        tile, count, tiler.most_cells, parts, parted, tile_bytes, scratch, parts == 1 and cells <= tiler.most_cells
    )


def cut_for_sharing(windows: Sequence[Window], tiling: Tiling) -> Tiling:
    """Where size does not matter to the cache, tiles can be thin, to share out evenly, and be joined again."""
    cut = [axis for axis in range(PLANE, AXES) if tiling.tile[axis] < windows[axis].outputs]
    axis = cut[-1] if cut else next((axis for axis in range(PLANE, WIDTH) if windows[axis].outputs > 1), WIDTH)
    if axis >= WIDTH:
        return tiling
    tile = [1 if number == axis else size for number, size in enumerate(tiling.tile)]
    return tiling._replace(tile=tile, tiles=_count(windows, tile), joined_axis=axis)
