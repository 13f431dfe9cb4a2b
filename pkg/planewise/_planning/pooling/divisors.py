"""Divisors: a constant, times a count along each axis where that varies."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from planewise._kernels.codes import Ending, Type
from planewise._planning.pooling.arithmetic import Finish, size_of
from planewise._planning.pooling.axes import AXES, CHANNEL, DEPTH, Axis
from planewise._planning.window import Window

_MOST_TABLE_BYTES = 32 << 10
_LONG_PIXEL_BYTES = 256  # enough to be worth a loop of its own


def counted_cells(window: Window, divisor: str | None) -> tuple[int, range]:
    """An axis's share of the divisor: a constant, or 1 and the cells to count for each window."""
    if divisor is None:
        return 1, range(0)
    if divisor == "kernel":
        return window.kernel, range(0)
    low, high = (-window.before, window.size + window.after) if divisor == "padded" else (0, window.size)
    first, last = window.count(0, low, high), window.count(window.outputs - 1, low, high)
    if window.outputs == 1 or (first == last == window.kernel and not window.bins):
        return first, range(0)
    return 1, range(low, high)


class Table(NamedTuple):
    """The varying factors of the axes from `axis` on, for each element of those."""

    axis: int = AXES
    step: int = 0
    data: bytes = b""


def tabulate(axes: Sequence[Axis], tile: Sequence[int], finish: Finish, constant: int) -> Table:
    """Where edges come often, a table of divisors is quicker than a loop for each edge."""
    varying = [number for number, axis in enumerate(axes) if axis.counted]
    small = finish.ending is Ending.SMALL_MEAN
    item_size = 2 if small else size_of(finish.work)
    shape = [axis.window.outputs for axis in axes]
    if not varying or finish.ending is Ending.WIDE_MEAN or shape[CHANNEL] * item_size >= _LONG_PIXEL_BYTES:
        return Table()
    # Multipliers do not multiply, so theirs is a table of all the axes or none.
    for first in varying[:1] if small else varying:
        whole = list(tile[first + 1 :]) == shape[first + 1 :]
        if whole and first >= DEPTH and math.prod(shape[first:]) * item_size <= _MOST_TABLE_BYTES:
            counts = functools.reduce(np.multiply.outer, map(_counts, axes[first:]))
            if small:
                table = np.minimum(2**15 // (constant * counts) + 1, 2**15 - 1).astype(np.int16)
            else:
                table = counts.astype(np.float32 if finish.work is Type.F32 else np.float64)
            return Table(first, table.strides[0], table.tobytes() + bytes(64))  # a vector may read on
    return Table()


def _counts(axis: Axis) -> "np.typing.NDArray[np.float64]":
    window, counted = axis.window, axis.counted
    if not counted:
        return np.ones(window.outputs)
    outputs = np.arange(window.outputs)
    if window.bins:
        bins = window.first_bin + outputs
        counts = -(-(bins + 1) * window.kernel // window.bins) - bins * window.kernel // window.bins
    else:
        starts = outputs * window.stride - window.before
        skipped = np.maximum(-((starts - counted.start) // window.dilation), 0)
        counts = np.minimum(-((starts - counted.stop) // window.dilation), window.kernel) - skipped
    return np.asarray(counts, np.float64)
