"""Frames: the tables by which one loop writes whole short rows, with their borders and gaps."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from planewise._kernels.codes import StretchKind
from planewise._kernels.machine import TABLE_BYTES

if TYPE_CHECKING:
    from planewise._planning.stretches import Stretch

_UNUSED = 255


def _sources(stretches: Sequence["Stretch"], size: int, cell: int) -> "np.typing.NDArray[np.int_]":
    """For each byte of a row of `size` cells, the byte that it copies, or -1."""
    cells = np.full(size, -1)
    for stretch in stretches:
        if stretch.kind is StretchKind.COPY:
            repeat, within = np.divmod(np.arange(size) - stretch.start, stretch.period or 1 << 40)
            inside = (repeat >= 0) & (repeat < stretch.repeats) & (within < stretch.width)
            cells[inside] = (stretch.source + repeat * stretch.source_period + within * stretch.direction)[inside]
    return np.where(cells[:, None] < 0, -1, cells[:, None] * cell + np.arange(cell)).ravel()


def plan_frame(stretches: Sequence["Stretch"], size: int, cell: int, item_size: int) -> dict[str, Any] | None:
    """A head, a body that repeats one table, and two tails: or None if those cannot make the row."""
    sources = _sources(stretches, size, cell)
    length, start, stop = len(sources), int(sources[sources >= 0].min(initial=0)), int(sources.max()) + 1
    loaded, stored = min(stop - start, TABLE_BYTES), min(length, TABLE_BYTES)

    def piece(target: int) -> tuple[int, bytes] | None:
        wanted = sources[target : target + stored]
        source = int(wanted[wanted >= 0].min(initial=stop - loaded))
        if wanted.max() >= source + loaded:
            return None
        return source, np.where(wanted < 0, _UNUSED, wanted - source).astype(np.uint8).tobytes().ljust(64, b"\xff")

    period = max((s.period * cell for s in stretches if s.source_period), default=item_size)
    step, last = TABLE_BYTES // period * period, length - stored
    if not loaded or not step:
        return None
    body, count = piece(stored) if stored < last else None, 0
    advance = step * cell // period if period > item_size else step
    while body and stored + count * step < last and piece(stored + count * step) == (body[0] + count * advance, body[1]):
        count += 1
    covered = stored + count * step
    targets = [0, last] if covered >= last else [0, covered, last]
    ends = [piece(target) for target in targets]
    if covered + stored < last or not all(ends):
        return None
    pieces = [*filter(None, ends), body or (0, bytes(64))]
    return {
        "loaded": loaded,
        "stored": stored,
        "ends": 1 if last == 0 else len(ends),
        "sources": [source for source, _ in pieces[:-1]] + [0] * (3 - len(ends)) + [pieces[-1][0]],
        "targets": [*targets, 0][:3] + [stored],
        "count": count,
        "source_step": advance,
        "target_step": step,
        "tables": list(b"".join(table for _, table in pieces[:-1]).ljust(192, b"\xff") + pieces[-1][1]),
    }
