"""The geometry of windows along one axis."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from planewise._planning.arguments import (
    LARGEST_SIZE,
    choice,
    complaint,
    flag,
    integer,
    padding_per_axis,
    per_axis,
    sizes_per_axis,
)


def ceil_divide(a: int, b: int) -> int:
    return -(-a // b)


class Window(NamedTuple):
    """Output i covers `kernel` cells, `dilation` apart, from ``i * stride - before``.

    If `bins` is not 0, it covers bin ``first_bin + i`` of that many, over `kernel` cells from ``-before``.
    """

    size: int
    outputs: int
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0
    bins: int = 0
    first_bin: int = 0

    @property
    def is_identity(self) -> bool:
        return self.size == self.outputs and self.kernel == self.stride == 1 and not (self.before or self.bins)

    @property
    def is_global(self) -> bool:
        return self.outputs == 1 and self.cells_within(0, 0, self.size) == self.size

    @property
    def taps(self) -> int:
        """At least as many as the real cells of any one window."""
        most = ceil_divide(self.kernel, self.bins) + 1 if self.bins else self.kernel
        return min(most, ceil_divide(self.size, self.dilation))

    @property
    def unused(self) -> int:
        """The cells after the last window."""
        return max(self.size - self.cells(self.outputs - 1).stop, 0)

    @property
    def pace(self) -> float:
        """The mean distance from one window to the next."""
        return self.kernel / self.bins if self.bins else self.stride

    def reach(self, outputs: int) -> int:
        """At least as many as the cells, real or not, under so many windows in a row."""
        if self.bins:
            return ceil_divide(outputs * self.kernel, self.bins) + 1
        return (outputs - 1) * self.stride + (self.kernel - 1) * self.dilation + 1

    def cells(self, output: int) -> range:
        if self.bins:
            number = self.first_bin + output
            stop = ceil_divide((number + 1) * self.kernel, self.bins)
            return range(number * self.kernel // self.bins - self.before, stop - self.before)
        start = output * self.stride - self.before
        return range(start, start + self.reach(1), self.dilation)

    def cells_within(self, output: int, low: int, high: int) -> int:
        """How many cells of a window are from `low` up to `high`."""
        cells = self.cells(output)
        skipped = max(ceil_divide(low - cells.start, cells.step), 0)
        return max(ceil_divide(min(high, cells.stop) - cells.start, cells.step) - skipped, 0)

    def part(self, start: int, stop: int) -> tuple[slice, "Window"]:
        """The cells that some outputs need, and the window that makes those outputs from them."""
        low, high = max(self.cells(start).start, 0), min(self.cells(stop - 1).stop, self.size)
        part = self._replace(size=high - low, outputs=stop - start, after=self.after * (high == self.size))
        if self.bins:
            return slice(low, high), part._replace(before=self.before + low, first_bin=self.first_bin + start)
        return slice(low, high), part._replace(before=low - self.cells(start).start)


def _empty_window(window: Window) -> int | None:
    """The first output whose window has no real cell, if any."""
    suspects = [0, window.outputs - 1]
    if window.dilation > window.size:
        # A window can straddle the data. Where it falls repeats within `size` outputs, or it misses.
        suspects[1:1] = range(1, min(window.outputs, ceil_divide(window.before, window.stride), window.size + 1))
    return next((output for output in suspects if not window.cells_within(output, 0, window.size)), None)


def _sliding(
    letter: str, size: int, kernel: int, stride: int, dilation: int, padding: str | tuple[int, int], ceil_mode: bool
) -> Window:
    span = dilation * (kernel - 1) + 1
    if isinstance(padding, str):
        outputs = ceil_divide(size, stride)
        total = max((outputs - 1) * stride + span - size, 0)
        before = total // 2 if padding == "same" else total - total // 2
        after = total - before
    else:
        before, after = padding
        room = size + before + after - span
        outputs = (ceil_divide(room, stride) if ceil_mode else room // stride) + 1
        if ceil_mode and (outputs - 1) * stride >= size + before:
            outputs -= 1
    setting = (
        f"along {letter}, of length {size}, kernel_size {kernel} with stride {stride}, "
        f"dilation {dilation} and padding {(before, after)}"
    )
    if max(size + before + after, span) > LARGEST_SIZE:
        raise ValueError(f"{setting} spans more than 2**63 cells")
    if outputs < 1:
        raise ValueError(f"{setting} leaves no window: the kernel must fit in the padded length")
    window = Window(size, outputs, kernel, stride if outputs > 1 else 1, dilation if kernel > 1 else 1, before, after)
    if (empty := _empty_window(window)) is not None:
        raise ValueError(f"{setting} leaves window {empty} with no real cell: every window must reach the data")
    return window


def _check_not_empty(letters: str, sizes: Sequence[int]) -> None:
    if 0 in sizes:
        raise ValueError(f"x has length 0 along {letters[sizes.index(0)]}, so a window has no real cell")


def sliding_windows(
    sizes: Sequence[int], kernel_size: object, stride: object, padding: object, dilation: object, ceil_mode: object
) -> tuple[Window, ...]:
    rank = len(sizes)
    letters = "DHW"[-rank:]
    dilations = sizes_per_axis("dilation", dilation, rank)
    paddings: Sequence[str | tuple[int, int]]
    if isinstance(padding, str):
        named = choice("padding", padding, ("valid", "same", "same_lower"))
        paddings = [(0, 0) if named == "valid" else named] * rank
    else:
        paddings = padding_per_axis(padding, rank)
    _check_not_empty(letters, sizes)
    if not isinstance(kernel_size, str):
        kernels = sizes_per_axis("kernel_size", kernel_size, rank)
    elif kernel_size != "global":
        raise ValueError(complaint("kernel_size", kernel_size, "an integer, one for each spatial axis, or 'global'"))
    elif set(paddings) != {(0, 0)}:
        raise ValueError(complaint("padding", padding, "0 with kernel_size='global'"))
    elif set(dilations) != {1}:
        raise ValueError(complaint("dilation", dilation, "1 with kernel_size='global'"))
    else:
        kernels = list(sizes)
    strides = kernels if stride is None else sizes_per_axis("stride", stride, rank)
    ceil_modes = [flag("ceil_mode", ceil_mode)] * rank
    return tuple(
        itertools.starmap(_sliding, zip(letters, sizes, kernels, strides, dilations, paddings, ceil_modes, strict=True))
    )


def adaptive_windows(sizes: Sequence[int], output_size: object) -> tuple[Window, ...]:
    _check_not_empty("DHW"[-len(sizes) :], sizes)
    if output_size is None:
        raise TypeError(complaint("output_size", None, "an integer or one for each spatial axis"))
    windows = []
    for size, wanted in zip(sizes, per_axis("output_size", output_size, len(sizes)), strict=True):
        bins = size if wanted is None else integer("output_size", wanted, 1)
        if size % bins == 0:
            windows.append(Window(size, bins, size // bins, size // bins))
        elif size * bins > LARGEST_SIZE:
            raise ValueError(complaint("output_size", bins, f"below 2**63 when multiplied by the length, {size}"))
        else:
            windows.append(Window(size, bins, size, bins=bins))
    return tuple(windows)
