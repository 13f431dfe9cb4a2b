"""The choice of a pass for each axis, and the joining of two into one."""

import math
from collections.abc import Sequence

from planewise._kernels.codes import MAX_TAPS, MOST_FOLDED_ROWS, Method
from planewise._kernels.machine import VECTOR_BYTES
from planewise._planning.pooling import methods
from planewise._planning.pooling.axes import CHANNEL, DEPTH, HEIGHT, WIDTH
from planewise._planning.pooling.methods import Pass, Reading, cascades, options_for, pixel_bytes
from planewise._planning.window import Window, ceil_divide

COPY = Pass(Method.FOLD, DEPTH, DEPTH)
_MOST_SWEPT_ROWS = 4
_BAND_BYTES = 8 << 10  # of the source, which a roll goes over once for each column
_ROLLS = ((3, 1), (3, 2), (5, 1))  # the kernels and strides that have loops


def _rolled(last: Pass, option: Pass, windows: Sequence[Window], lane_size: int, read_cost: float) -> Pass | None:
    """A roll that does both, if that can be. Its cost is what it adds to the last one's."""
    rows, window, pixel = windows[HEIGHT], windows[WIDTH], pixel_bytes(WIDTH, windows, lane_size)
    if (last.first_axis, option.first_axis) != (HEIGHT, WIDTH) or rows.bins or rows.dilation > 1:
        return None
    lacking = max(rows.before, rows.cells(rows.outputs - 1).stop - rows.size)
    if (rows.kernel, rows.stride) not in _ROLLS or window.taps > rows.kernel or lacking > rows.kernel // 2:
        return None
    size = lane_size * math.prod(each.size for each in windows)
    if option.loads:
        cost = 0.6 * option.cost + option.loads * rows.stride * (1 + read_cost)
        band = max(_BAND_BYTES // (window.size * pixel * rows.stride), 8 // rows.stride)
    elif option.method is Method.FOLD and rows.kernel == 3 and pixel >= VECTOR_BYTES and not window.bins:
        if size > 16 << 20 and rows.stride == 2:  # from main memory, fewer streams beat fewer loads
            return None
        cost = option.cost * (rows.stride + 0.5) * (0.5 + read_cost) * window.taps / (window.taps + 1)
        # Each row is a stream, and prefetchers follow only so many.
        band = MOST_FOLDED_ROWS if size <= 512 << 10 or rows.stride == 1 else 4
    else:
        return None
    return option._replace(method=Method.ROLL, first_axis=HEIGHT, cost=cost - last.cost / rows.outputs, band=band)


def _joined(last: Pass, option: Pass, windows: Sequence[Window], lane_size: int, read_cost: float) -> Pass | None:
    """One pass that does both, if that can be. Its cost is what it adds to the last one's."""
    axis, window = option.first_axis, windows[option.first_axis]
    taps = math.prod(earlier.taps for earlier in windows[last.first_axis : axis])
    pixel = pixel_bytes(axis, windows, lane_size)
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


def _joins(
    last: Pass, options: Sequence[Pass], windows: Sequence[Window], lane_size: int, reads: Reading
) -> list[Pass]:
    """The options as part of the last pass. Where a roll can be, it beats a plain join."""
    for join in (_rolled, _joined) if Method.ROLL in reads.quick else (_joined,):
        if joins := [joined for option in options if (joined := join(last, option, windows, lane_size, reads.cost))]:
            return joins
    return []


def choose_passes(
    windows: Sequence[Window], lane_size: int, source: Reading, scratch: Reading, *, adds: bool, sums_reals: bool
) -> list[Pass]:
    """Outer axes go first: they read long runs, and leave less for the costlier work across lanes."""
    passes = [COPY] * (source.cost > 10)
    for axis in range(DEPTH, CHANNEL):
        if windows[axis].is_identity:
            continue
        reads = scratch if passes else source
        options = options_for(axis, windows, lane_size, reads, sums_reals)
        if axis == WIDTH and Method.CASCADE in scratch.quick:
            options += cascades(windows[axis], pixel_bytes(axis, windows, lane_size), adds=adds, copied=not passes)
        if passes and passes[-1] is not COPY:
            options += _joins(passes[-1], options, windows, lane_size, source if len(passes) == 1 else scratch)
        best = min(options, key=methods.preference)
        if best.first_axis < axis:
            last = passes.pop()
            lines = math.prod(window.outputs for window in windows[last.first_axis : axis])
            best = best._replace(cost=max(last.cost + best.cost * lines, last.cost / 2))
        elif best.method in (Method.SWEEP, Method.CASCADE) and not best.loads and not passes:
            passes.append(COPY)  # such a pass reads only scratch memory
        elif best.method is Method.COLLAPSE and Method.COLLAPSE in reads.quick:
            by_fours = not (sums_reals and passes and windows[axis].taps > 32)  # it adds in a longer row
            best = best._replace(by_fours=by_fours, cost=best.cost / (1 + by_fours))
        passes.append(best)
    # A pass that skips most of its cells goes early, so that the others need not reduce those.
    skipping = [
        step
        for step in passes[1:]
        if step.method is Method.FOLD
        and windows[step.first_axis].pace >= 2 * windows[step.first_axis].taps
        and pixel_bytes(step.stop_axis - 1, windows, lane_size) >= VECTOR_BYTES
    ]
    return sorted(passes, key=lambda step: 0 if step is COPY else 1 if step in skipping else 2) or [COPY]
