"""The methods by which a pass can reduce one axis. Costs are rough counts of cycles, good only for comparing."""

import math
from collections.abc import Container, Sequence
from typing import NamedTuple

from planewise._kernels.codes import FEW_WINDOWS, MANY_WINDOWS, MOST_LOOKUPS, MOST_WINDOWS, Method
from planewise._kernels.machine import TABLE_BYTES, VECTOR_BYTES
from planewise._planning.pooling.axes import DEPTH, HEIGHT, WIDTH
from planewise._planning.window import Window, ceil_divide

_CALL = 40  # to set up one vector loop
_BYTES_PER_CALL = 48 << 10  # about what a vector loop is given at once
_MOST_TABLE_BYTES = 1 << 19


class Pass(NamedTuple):
    method: Method
    first_axis: int
    stop_axis: int
    cost: float = 0  # for one line along the axis, with all that is inside it
    pixels: int = 0  # to a section of a sweep, or of the one that ends a ladder
    loads: float = 0  # of each row that a sweep folds; 0 if it cannot, as its lookups share none
    band: int = 0  # the most windows along its first axis that a roll or a slide takes at once
    by_fours: bool = False  # whether a collapse may take four windows at once

    @property
    def sweeps(self) -> bool:
        return self.method is Method.SWEEP or (self.method is Method.ROLL and self.pixels > 0)

    @property
    def needs_whole_windows(self) -> bool:
        """Along W, so that the cells of a row cannot be halved or shared among threads."""
        return self.sweeps or self.method is Method.CASCADE


class Reading(NamedTuple):
    """What a pass can do with the cells that it reads."""

    cost: float  # of making a lane of each
    quick: Container[Method]  # the methods that have all their loops


def edges_of(window: Window) -> int:
    """How many outputs cannot share a loop with their neighbours."""
    if window.bins:
        return window.outputs
    overhang = max(window.cells(window.outputs - 1).stop - window.size, 0)
    return min(ceil_divide(window.before, window.stride) + ceil_divide(overhang, window.stride), window.outputs)


def _fold(axis: int, window: Window, pixel: int, lines: float) -> Pass:
    edges = edges_of(window)
    vectors = ceil_divide(pixel, VECTOR_BYTES)
    interior = window.outputs - edges
    each = window.taps + (1 if pixel >= VECTOR_BYTES else 2 if window.taps < 5 else window.taps)
    cost = (
        ceil_divide(interior * pixel, VECTOR_BYTES) * (window.taps + 1)
        if window.stride == 1
        else interior * vectors * each
    )
    return Pass(Method.FOLD, axis, axis + 1, cost + edges * (vectors * each * 0.8 + _CALL / lines))


def _slide(axis: int, window: Window, pixel: int, lines: float, most: int) -> Pass:
    sizes = (size for size in (MANY_WINDOWS, most) if size <= min(window.kernel, window.outputs))
    count = max(sizes, default=FEW_WINDOWS)
    cost = ceil_divide(window.outputs, count) * ceil_divide(pixel, VECTOR_BYTES) * (window.taps + 3 * count)
    return Pass(Method.SLIDE, axis, axis + 1, cost + edges_of(window) / count * _CALL / lines, band=count)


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
    return min(last, picking, key=preference)


def _collapse(window: Window, pixel: int, lines: float) -> Pass:
    pixels = 1 << int(math.log2(min(VECTOR_BYTES // pixel, window.taps)))
    halving = 6 * pixels * pixel / TABLE_BYTES
    cost = window.outputs * (2 * ceil_divide(window.taps, pixels) + 5 + halving) + edges_of(window) * _CALL / lines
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
        segments = min(sections, ceil_divide(edges_of(window), pixels) + 3)
        if segments * (lookups + 4) * TABLE_BYTES <= _MOST_TABLE_BYTES:
            turns = sections * max(TABLE_BYTES / VECTOR_BYTES, 0.7)
            loads = turns * ceil_divide(reach, TABLE_BYTES) * shared
            cost = loads + turns * (3 + lookups * (1.2 if shared else 3)) + segments * _CALL / 2 / lines
            options.append(Pass(Method.SWEEP, WIDTH, WIDTH + 1, cost, pixels, loads))
    return options


def cascades(window: Window, pixel: int, *, adds: bool, copied: bool) -> list[Pass]:
    levels = (window.kernel - (not adds)).bit_length()
    longest = max(1 << levels >> 2, window.kernel - (1 << levels >> 1)) * window.dilation * pixel
    if window.stride > 1 or window.bins or not 3 <= levels <= MOST_LOOKUPS or longest > TABLE_BYTES:
        return []
    sections = ceil_divide((window.reach(window.outputs) - window.before) * pixel, TABLE_BYTES)
    turns = sections * max(TABLE_BYTES / VECTOR_BYTES, 0.7)
    lookups = 0.6 * (levels + window.kernel.bit_count()) if adds else levels
    return [Pass(Method.CASCADE, WIDTH, WIDTH + 1, 2 + turns * (3 + 2 * copied + 1.2 * lookups))]


def preference(option: Pass) -> tuple[float, ...]:
    return (option.cost,)


def _others_add_little(windows: Sequence[Window], lane_size: int) -> bool:
    """Whether D and W round so few times that H can afford the long rows of additions of the largest sets."""
    width = windows[WIDTH]
    by_levels = width.stride == 1 and width.outputs >= 128  # in a cascade or a ladder
    small_pixels = pixel_bytes(WIDTH, windows, lane_size) < VECTOR_BYTES
    return windows[DEPTH].is_identity and small_pixels and (width.taps <= 16 or by_levels)


def options_for(axis: int, windows: Sequence[Window], lane_size: int, reads: Reading, sums_reals: bool) -> list[Pass]:
    window = windows[axis]
    pixel = pixel_bytes(axis, windows, lane_size)
    outer = math.prod(earlier.outputs for earlier in windows[1:axis])
    lines = max(min(outer, _BYTES_PER_CALL / (window.size * pixel)), 1)
    # Slides and sweeps add in a row, and a long row of additions would lose accuracy.
    longest = 33 if sums_reals else 64
    options = [_fold(axis, window, pixel, lines)]
    slides = window.stride == window.dilation == 1 and not window.bins and 4 <= window.kernel <= longest
    if slides and (pixel >= VECTOR_BYTES or axis < WIDTH):
        accurate = not sums_reals or (axis == HEIGHT and _others_add_little(windows, lane_size))
        roomy = Method.SLIDE in reads.quick and accurate and window.outputs >= 3 * MOST_WINDOWS
        options.append(_slide(axis, window, pixel, lines, MOST_WINDOWS if roomy else MANY_WINDOWS))
    if window.taps > 6 and not window.bins and window.outputs > 1:
        options.append(_ladder(axis, window, pixel))
    if axis == WIDTH and pixel <= TABLE_BYTES and pixel < VECTOR_BYTES:
        if window.taps <= longest:
            options += _sweeps(window, pixel, lines)
        if window.dilation == 1 and window.taps >= 4:
            options.append(_collapse(window, pixel, lines))
    return options


def pixel_bytes(axis: int, windows: Sequence[Window], lane_size: int) -> int:
    return lane_size * math.prod(later.size for later in windows[axis + 1 :])
