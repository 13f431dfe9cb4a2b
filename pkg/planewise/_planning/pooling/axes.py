"""Every layout folded into the kernel's six axes: batch, plane, D, H, W, channel."""

from collections.abc import Sequence
from typing import NamedTuple

from planewise._planning.layout import Layout
from planewise._planning.window import Window

BATCH, PLANE, DEPTH, HEIGHT, WIDTH, CHANNEL, AXES = range(7)


class Axis(NamedTuple):
    window: Window
    source_step: int = 0
    target_step: int = 0
    index_step: int = 0  # in the array of indices
    space_step: int = 0  # in the space that they count in
    factor: int = 1  # its share of each divisor, where that is constant
    counted: range = range(0)  # the cells that count in a divisor, where that varies
    unused: int = 0  # cells at the end that the window's size leaves out

    @property
    def extent(self) -> int:
        return self.window.size + self.unused


_UNIT = Axis(Window(1, 1))


def _merged(outer: Axis, inner: Axis) -> Axis | None:
    """Two axes as one, if they are both untouched or both pooled whole, and memory allows."""
    a, b = outer.window, inner.window
    factor = outer.factor * inner.factor
    if a.size == a.outputs == 1:
        return inner._replace(factor=factor)
    if b.size == b.outputs == 1:
        return outer._replace(factor=factor)
    size = a.size * b.size
    if outer.source_step != b.size * inner.source_step:
        return None
    if a.is_global and b.is_global:
        return inner._replace(window=Window(size, 1, size), factor=factor)
    if a.is_identity and b.is_identity and not inner.index_step and outer.target_step == b.size * inner.target_step:
        return inner._replace(window=Window(size, size), factor=factor)
    return None


def fold_axes(layout: Layout, order: Sequence[int], axes: Sequence[Axis]) -> list[Axis]:
    """Merge what can be, so that the last pooled axis is W and runs are as long as possible."""
    interleaved = order[-1] in layout.channel
    channel = axes[order[-1]] if interleaved else _UNIT
    spatial = [axes[axis] for axis in order if axis in layout.spatial]
    batch, plane = [_UNIT, _UNIT, *(axes[axis] for axis in order[: len(order) - interleaved - len(spatial)])][-2:]
    if not axes[0].index_step:
        if both := _merged(batch, plane):
            batch, plane = _UNIT, both
        while spatial and spatial[-1].window.is_identity and (both := _merged(spatial[-1], channel)):
            spatial, channel = spatial[:-1], both
    while len(spatial) > 1 and (both := _merged(*spatial[-2:])):
        spatial[-2:] = [both]
    folded = [batch, plane, *[_UNIT] * (3 - len(spatial)), *spatial, channel]
    # A few unused cells are worth reading, as they keep the rows contiguous.
    width = folded[WIDTH].window
    whole_rows = width.unused < min(8, width.size / 4)
    return [axis if number == WIDTH and whole_rows else _trimmed(axis) for number, axis in enumerate(folded)]


def _trimmed(axis: Axis) -> Axis:
    unused = axis.window.unused
    return axis._replace(window=axis.window._replace(size=axis.window.size - unused), unused=unused)
