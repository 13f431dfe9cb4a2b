"""The choice of passes. Costs are rough counts of cycles, good only for telling methods apart."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from planewise._kernels.codes import Method
from planewise._kernels.machine import TABLE_BYTES, VECTOR_BYTES
from planewise._planning.pooling.axes import CHANNEL, DEPTH, WIDTH
from planewise._planning.window import Window, ceil_divide

MAX_TAPS = 16
SLIDE_WINDOWS = 4
_CALL = 40  # to set up one vector loop
_TILE_BYTES = 48 << 10
_MOST_TABLE_BYTES = 1 << 19


class Pass(NamedTuple):
    method: Method
    first_axis: int
    stop_axis: int
    cost: float = 0  # for one line along the axis, with all that is inside it
    pixels: int = 1  # to a section of a sweep
    rows: int = 1  # that a sweep takes as one


COPY = Pass(Method.FOLD, DEPTH, DEPTH)


def _edges(window: Window) -> int:
    """How many outputs cannot share a loop with their neighbours."""
    if window.bins:
        return window.outputs
    overhang = max(window.cells(window.outputs - 1).stop - window.size, 0)
    return min(ceil_divide(window.before, window.stride) + ceil_divide(overhang, window.stride), window.outputs)


def _fold(axis: int, window: Window, pixel: int, lines: float) -> Pass:
    edges = _edges(window)
    vectors = ceil_divide(pixel, VECTOR_BYTES)
    interior = window.outputs - edges
    each = window.taps + (1 if pixel >= VECTOR_BYTES else 3)
    cost = (ceil_divide(interior * pixel, VECTOR_BYTES) * (window.taps + 1) if window.stride == 1 else interior * vectors * each)
    return Pass(Method.FOLD, axis, axis + 1, cost + edges * (vectors * each * 0.8 + _CALL / lines))


def _slide(axis: int, window: Window, pixel: int, lines: float) -> Pass:
    sets = ceil_divide(window.outputs, SLIDE_WINDOWS)
    cost = sets * ceil_divide(pixel, VECTOR_BYTES) * (window.taps + 9)
    return Pass(Method.SLIDE, axis, axis + 1, cost + _edges(window) / SLIDE_WINDOWS * _CALL / lines)


def _ladder(axis: int, window: Window, pixel: int) -> Pass:
    padded = min(window.reach(window.outputs), window.size + 2 * window.outputs * window.stride)
    cost = padded * pixel / VECTOR_BYTES * (2 + 3.3 * math.log(window.taps / 4))
    if window.stride == 1:
        cost += ceil_divide(window.outputs * pixel, VECTOR_BYTES) * 5
    else:
        cost += window.outputs * ceil_divide(pixel, VECTOR_BYTES) * 7
    return Pass(Method.LADDER, axis, axis + 1, cost + 10)


def _collapse(window: Window, pixel: int, lines: float) -> Pass:
    pixels = 1 << int(math.log2(min(VECTOR_BYTES // pixel, window.taps)))
    halving = 4 * pixels * pixel / TABLE_BYTES
    cost = window.outputs * (ceil_divide(window.taps, pixels) + 4 + halving) + _edges(window) * _CALL / lines
    return Pass(Method.COLLAPSE, WIDTH, WIDTH + 1, cost)


def _sweeps(window: Window, pixel: int, lines: float) -> list[Pass]:
    most, reach = TABLE_BYTES // pixel, 2 * TABLE_BYTES // pixel
    span = min(window.reach(1), window.size)
    bundles = {1}
    if window.size * pixel <= 512:
        bundles |= {2, 3, 4, 5, max(min(most // window.outputs, reach // window.size), 1)}
    options = []
    for rows in bundles:
        outputs = rows * window.outputs
        pace = window.pace if rows == 1 else max(window.pace, window.size / window.outputs)
        # From one row to the next, windows jump by what the stride leaves over.
        jump = (rows > 1) * max(window.size - window.outputs * window.pace, 0)
        sharing = outputs if rows * window.size <= reach else max(int((reach - span - jump) // pace) + 1, 0)
        # As many pixels as fit a section, or as many as can share one load of the source.
        for pixels in {most, min(most, sharing)} - {0}:
            spread = min(pixels, outputs) * pace
            sections = ceil_divide(outputs, pixels)
            shared = min(pixels, outputs) <= sharing
            lookups = window.taps * (1 if shared else min(math.ceil((spread + span) / reach), pixels))
            segments = sections if rows > 1 else min(sections, ceil_divide(_edges(window), pixels) + 3)
            if segments * lookups * TABLE_BYTES <= _MOST_TABLE_BYTES:
                each = 2.5 + 0.9 * lookups if shared else 1 + 2.3 * lookups
                cost = sections * each * max(TABLE_BYTES / VECTOR_BYTES, 0.7) / min(rows, lines) + segments * _CALL / 2 / lines
                options.append(Pass(Method.SWEEP, WIDTH, WIDTH + 1, cost, pixels, rows))
    return options


def _preference(option: Pass) -> tuple[float, ...]:
    return option.cost, option.rows


def _best(axis: int, windows: Sequence[Window], lane_size: int, first: bool, sums_reals: bool) -> Pass:
    window = windows[axis]
    pixel = lane_size * math.prod(later.size for later in windows[axis + 1 :])
    outer = math.prod(earlier.outputs for earlier in windows[1:axis])
    lines = max(min(outer, _TILE_BYTES / (window.size * pixel)), 1)
    options = [_fold(axis, window, pixel, lines)]
    if window.stride == window.dilation == 1 and not window.bins and SLIDE_WINDOWS <= window.kernel <= (33 if sums_reals else 64):
        options.append(_slide(axis, window, pixel, lines))
    if window.taps > 6 and not window.bins and window.outputs > 1:
        options.append(_ladder(axis, window, pixel))
    if axis == WIDTH and pixel <= TABLE_BYTES and pixel < VECTOR_BYTES:
        # A sweep adds in a row, and a long row of additions would lose accuracy.
        if window.taps <= (32 if sums_reals else 64):
            copy = first * window.size * pixel / VECTOR_BYTES * 1.5
            options += [option._replace(cost=option.cost + copy) for option in _sweeps(window, pixel, lines)]
        if window.dilation == 1 and window.taps >= 4:
            options.append(_collapse(window, pixel, lines))
    return min(options, key=_preference)


def choose_passes(windows: Sequence[Window], lane_size: int, *, sums_reals: bool, read_cost: float) -> list[Pass]:
    """Outer axes go first: they read long runs, and leave less for the costlier work across lanes."""
    passes = [COPY] * (read_cost > 10)
    for axis in range(DEPTH, CHANNEL):
        window = windows[axis]
        if window.is_identity:
            continue
        best = _best(axis, windows, lane_size, not passes, sums_reals)
        if best.method is Method.SWEEP and not passes:
            passes.append(COPY)  # a sweep reads past its rows, which only scratch memory allows
        last = passes[-1] if passes else COPY
        if last is not COPY and last.method is best.method is Method.FOLD:
            taps = math.prod(earlier.taps for earlier in windows[last.first_axis : axis])
            pixel = lane_size * math.prod(later.size for later in windows[axis + 1 :])
            # Loads of whole cache lines take half the time; a second pass stores and loads once more.
            read = (0.5 if pixel % VECTOR_BYTES == 0 and window.pace == 1 else 1) + read_cost * (len(passes) == 1)
            together, apart = taps * window.taps * read, (taps * read + 3) * window.pace + window.taps
            if taps * window.taps <= MAX_TAPS and together <= apart and (pixel >= VECTOR_BYTES or window.pace == 1):
                passes[-1] = last._replace(stop_axis=axis + 1)
                continue
        passes.append(best)
    return passes or [COPY]
