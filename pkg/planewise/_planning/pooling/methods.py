"""The choice of passes. Costs are rough counts of cycles, good only for telling methods apart."""

import math
from collections.abc import Container, Sequence
from typing import NamedTuple

from planewise._kernels.codes import FEW_WINDOWS, MANY_WINDOWS, MAX_TAPS, MOST_FOLDED_ROWS, MOST_LOOKUPS, Method
from planewise._kernels.machine import TABLE_BYTES, VECTOR_BYTES
from planewise._planning.pooling.axes import CHANNEL, DEPTH, HEIGHT, WIDTH
from planewise._planning.window import Window, ceil_divide

_MOST_SWEPT_ROWS = 4
_CALL = 40  # to set up one vector loop
_BYTES_PER_CALL = 48 << 10  # about what a vector loop is given at once
_MOST_TABLE_BYTES = 1 << 19
_BAND_BYTES = 8 << 10  # of the source, which a roll goes over once for each column
_ROLLS = ((3, 1), (3, 2), (5, 1))  # the kernels and strides that have loops


class Pass(NamedTuple):
    method: Method
    first_axis: int
    stop_axis: int
    cost: float = 0  # for one line along the axis, with all that is inside it
    pixels: int = 0  # to a section of a sweep, or of the one that ends a ladder
    loads: float = 0  # of each row that a sweep folds; 0 if it cannot, as its lookups share none
    band: int = 0  # the most rows of results that a roll takes at once
    by_fours: bool = False  # whether a collapse may take four windows at once

    @property
    def sweeps(self) -> bool:
        return self.method is Method.SWEEP or (self.method is Method.ROLL and self.pixels > 0)


COPY = Pass(Method.FOLD, DEPTH, DEPTH)


def _edges(window: Window) -> int:
    """How many outputs cannot share a loop with their neighbours."""
    if window.bins:
        return window.outputs
    overhang = max(window.cells(window.outputs - 1).stop - window.size, 0)
    return min(ceil_divide(window.before, window.stride) + ceil_divide(overhang, window.stride), window.outputs)


def has_edges(window: Window) -> bool:
    return _edges(window) > 0


def _fold(axis: int, window: Window, pixel: int, lines: float) -> Pass:
    edges = _edges(window)
    vectors = ceil_divide(pixel, VECTOR_BYTES)
    interior = window.outputs - edges
    each = window.taps + (1 if pixel >= VECTOR_BYTES else 2 if window.taps < 5 else window.taps)
    cost = (
        ceil_divide(interior * pixel, VECTOR_BYTES) * (window.taps + 1)
        if window.stride == 1
        else interior * vectors * each
    )
    return Pass(Method.FOLD, axis, axis + 1, cost + edges * (vectors * each * 0.8 + _CALL / lines))


def slide_windows(window: Window) -> int:
    """How many windows a slide takes at once."""
    return MANY_WINDOWS if min(window.kernel, window.outputs) >= MANY_WINDOWS else FEW_WINDOWS


def _slide(axis: int, window: Window, pixel: int, lines: float) -> Pass:
    count = slide_windows(window)
    cost = ceil_divide(window.outputs, count) * ceil_divide(pixel, VECTOR_BYTES) * (window.taps + 3 * count)
    return Pass(Method.SLIDE, axis, axis + 1, cost + _edges(window) / count * _CALL / lines)


def _ladder(axis: int, window: Window, pixel: int) -> Pass:
    padded = min(window.reach(window.outputs), window.size + 2 * window.outputs * window.stride)
    vectors = padded * pixel / VECTOR_BYTES
    cost = 25 + vectors * (2 + 3.3 * math.log(window.taps / 4))
    if window.stride == 1:
        return Pass(Method.LADDER, axis, axis + 1, cost + ceil_divide(window.outputs * pixel, VECTOR_BYTES) * 5)
    last = Pass(Method.LADDER, axis, axis + 1, cost + window.outputs * ceil_divide(pixel, VECTOR_BYTES) * 10)
    if axis != WIDTH or 2 * pixel > TABLE_BYTES or window.stride * pixel > TABLE_BYTES:
        return last
    pixels = min(TABLE_BYTES // pixel, (2 * TABLE_BYTES // pixel - 1) // window.stride + 1)
    picking = last._replace(cost=cost + vectors * 5 + ceil_divide(window.outputs, pixels) * 5, pixels=pixels)
    return min(last, picking, key=_preference)


def _collapse(window: Window, pixel: int, lines: float) -> Pass:
    pixels = 1 << int(math.log2(min(VECTOR_BYTES // pixel, window.taps)))
    halving = 6 * pixels * pixel / TABLE_BYTES
    cost = window.outputs * (2 * ceil_divide(window.taps, pixels) + 5 + halving) + _edges(window) * _CALL / lines
    return Pass(Method.COLLAPSE, WIDTH, WIDTH + 1, cost)


def _sweeps(window: Window, pixel: int, lines: float) -> list[Pass]:
    most = TABLE_BYTES // pixel
    options = []
    # As many pixels as fit a section, or as can share a load of one or two.
    sharing = [int((width // pixel - window.reach(1)) // window.pace) + 1 for width in (TABLE_BYTES, 2 * TABLE_BYTES)]
    for pixels in {most, *(min(most, count) for count in sharing if count > 0)}:
        sections = ceil_divide(window.outputs, pixels)
        reach = min(window.reach(min(pixels, window.outputs)), window.size) * pixel
        shared = reach <= 2 * TABLE_BYTES
        lookups = window.taps * (1 if shared else min(ceil_divide(reach, 2 * TABLE_BYTES), pixels))
        segments = min(sections, ceil_divide(_edges(window), pixels) + 3)
        if segments * (lookups + 4) * TABLE_BYTES <= _MOST_TABLE_BYTES:
            turns = sections * max(TABLE_BYTES / VECTOR_BYTES, 0.7)
            loads = turns * ceil_divide(reach, TABLE_BYTES) * shared
            cost = loads + turns * (3 + lookups * (1.2 if shared else 3)) + segments * _CALL / 2 / lines
            options.append(Pass(Method.SWEEP, WIDTH, WIDTH + 1, cost, pixels, loads))
    return options


def _cascades(window: Window, pixel: int, *, copied: bool) -> list[Pass]:
    levels = (window.kernel - 1).bit_length()
    longest = max(1 << levels >> 2, window.kernel - (1 << levels >> 1)) * window.dilation * pixel
    if window.stride > 1 or window.bins or not 3 <= levels <= MOST_LOOKUPS or longest > TABLE_BYTES:
        return []
    sections = ceil_divide((window.reach(window.outputs) - window.before) * pixel, TABLE_BYTES)
    turns = sections * max(TABLE_BYTES / VECTOR_BYTES, 0.7)
    return [Pass(Method.CASCADE, WIDTH, WIDTH + 1, 2 + turns * (3 + 2 * copied + 1.2 * levels))]


def _preference(option: Pass) -> tuple[float, ...]:
    return (option.cost,)


def _options(axis: int, windows: Sequence[Window], lane_size: int, sums_reals: bool) -> list[Pass]:
    window = windows[axis]
    pixel = _pixel(axis, windows, lane_size)
    outer = math.prod(earlier.outputs for earlier in windows[1:axis])
    lines = max(min(outer, _BYTES_PER_CALL / (window.size * pixel)), 1)
    # Slides and sweeps add in a row, and a long row of additions would lose accuracy.
    longest = 33 if sums_reals else 64
    options = [_fold(axis, window, pixel, lines)]
    if window.stride == window.dilation == 1 and not window.bins and (pixel >= VECTOR_BYTES or axis < WIDTH):
        options += [_slide(axis, window, pixel, lines)] * (4 <= window.kernel <= longest)
    if window.taps > 6 and not window.bins and window.outputs > 1:
        options.append(_ladder(axis, window, pixel))
    if axis == WIDTH and pixel <= TABLE_BYTES and pixel < VECTOR_BYTES:
        if window.taps <= longest:
            options += _sweeps(window, pixel, lines)
        if window.dilation == 1 and window.taps >= 4:
            options.append(_collapse(window, pixel, lines))
    return options


def _pixel(axis: int, windows: Sequence[Window], lane_size: int) -> int:
    return lane_size * math.prod(later.size for later in windows[axis + 1 :])


def _rolled(last: Pass, option: Pass, windows: Sequence[Window], lane_size: int, read_cost: float) -> Pass | None:
    """A roll that does both, if that can be. Its cost is what it adds to the last one's."""
    rows, window, pixel = windows[HEIGHT], windows[WIDTH], _pixel(WIDTH, windows, lane_size)
    if (last.first_axis, option.first_axis) != (HEIGHT, WIDTH) or rows.bins or rows.dilation > 1:
        return None
    lacking = max(rows.before, rows.cells(rows.outputs - 1).stop - rows.size)
    if (rows.kernel, rows.stride) not in _ROLLS or window.taps > rows.kernel or lacking > rows.kernel // 2:
        return None
    size = lane_size * math.prod(each.size for each in windows)
    if option.loads:
        cost = 0.6 * option.cost + option.loads * rows.stride * (1 + read_cost)
        band = max(_BAND_BYTES // (window.size * pixel * rows.stride), 8 // rows.stride)
    elif option.method is not Method.FOLD or rows.kernel > 3 or pixel < VECTOR_BYTES or window.bins:
        return None
    elif size > 16 << 20 and rows.stride == 2:  # from main memory, fewer streams beat fewer loads
        return None
    else:
        cost = option.cost * (rows.stride + 0.5) * (0.5 + read_cost) * window.taps / (window.taps + 1)
        # Each row is a stream, and prefetchers follow only so many.
        band = MOST_FOLDED_ROWS if size <= 512 << 10 or rows.stride == 1 else 4
    return option._replace(method=Method.ROLL, first_axis=HEIGHT, cost=cost - last.cost / rows.outputs, band=band)


def _joined(last: Pass, option: Pass, windows: Sequence[Window], lane_size: int, read_cost: float) -> Pass | None:
    """One pass that does both, if that can be. Its cost is what it adds to the last one's."""
    axis, window = option.first_axis, windows[option.first_axis]
    taps = math.prod(earlier.taps for earlier in windows[last.first_axis : axis])
    pixel = _pixel(axis, windows, lane_size)
    if last.method is not Method.FOLD:
        return None
    if option.method is Method.SWEEP and option.loads and taps <= _MOST_SWEPT_ROWS:
        square = taps == window.taps <= 3  # which has loops of its own
        cost = option.cost + option.loads * (taps * ((1 if square else 2) + read_cost) - 1)
    elif option.method is Method.FOLD and taps * window.taps <= MAX_TAPS and not window.bins:
        # Loads of whole cache lines take half the time.
        aligned = pixel % VECTOR_BYTES == 0 and window.pace == 1
        cost = option.cost * taps * ((0.5 if aligned else 1) + read_cost) * window.taps / (window.taps + 1)
    else:
        return None
    saved = ceil_divide(window.size * pixel, VECTOR_BYTES) * (taps * (1 + read_cost) + 3)
    return option._replace(first_axis=last.first_axis, cost=cost - saved)


class Reading(NamedTuple):
    """What a pass can do with the cells that it reads."""

    cost: float  # of making a lane of each
    quick: Container[Method]  # the methods that have all their loops


def _joins(last: Pass, options: Sequence[Pass], windows: Sequence[Window], lane_size: int, reads: Reading) -> list[Pass]:
    """The options as part of the last pass. Where a roll can be, it beats a plain join."""
    for join in (_rolled, _joined) if Method.ROLL in reads.quick else (_joined,):
        if joins := [joined for option in options if (joined := join(last, option, windows, lane_size, reads.cost))]:
            return joins
    return []


def choose_passes(
    windows: Sequence[Window], lane_size: int, source: Reading, scratch: Reading, *, sums_reals: bool
) -> list[Pass]:
    """Outer axes go first: they read long runs, and leave less for the costlier work across lanes."""
    passes = [COPY] * (source.cost > 10)
    for axis in range(DEPTH, CHANNEL):
        if windows[axis].is_identity:
            continue
        options = _options(axis, windows, lane_size, sums_reals)
        if axis == WIDTH and Method.CASCADE in scratch.quick:
            options += _cascades(windows[axis], _pixel(axis, windows, lane_size), copied=not passes)
        if passes and passes[-1] is not COPY:
            options += _joins(passes[-1], options, windows, lane_size, source if len(passes) == 1 else scratch)
        best = min(options, key=_preference)
        if best.first_axis < axis:
            last = passes.pop()
            lines = math.prod(window.outputs for window in windows[last.first_axis : axis])
            best = best._replace(cost=max(last.cost + best.cost * lines, last.cost / 2))
        elif best.method in (Method.SWEEP, Method.CASCADE) and not best.loads and not passes:
            passes.append(COPY)  # such a pass reads only scratch memory
        elif best.method is Method.COLLAPSE:
            best = best._replace(by_fours=Method.COLLAPSE in (scratch if passes else source).quick)
        passes.append(best)
    # A pass that skips most of its cells goes early, so that the others need not reduce those.
    skipping = [
        step
        for step in passes[1:]
        if step.method is Method.FOLD
        and windows[step.first_axis].pace >= 2 * windows[step.first_axis].taps
        and _pixel(step.stop_axis - 1, windows, lane_size) >= VECTOR_BYTES
    ]
    return sorted(passes, key=lambda step: 0 if step is COPY else 1 if step in skipping else 2) or [COPY]
