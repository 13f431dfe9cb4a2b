"""Frames: the tables by which one loop writes whole short rows, with their borders and gaps."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planewise._kernels.codes import UNUSED
from planewise._kernels.machine import TABLE_BYTES


class _Piece(NamedTuple):
    target: int
    source: int
    table: list[int]


def _piece(sources: NDArray[np.int_], target: int, loaded: int) -> _Piece | None:
    """The lookup that writes a section at `target`, if one load within the source's row is enough."""
    wanted = sources[target : target + TABLE_BYTES]
    source = int(wanted[wanted >= 0].min(initial=sources.max() + 1 - loaded))
    if wanted.max() >= source + loaded:
        return None
    table = np.full(64, UNUSED)
    table[: len(wanted)] = np.where(wanted < 0, UNUSED, wanted - source)
    return _Piece(target, source, table.tolist())


def _repeats(sources: NDArray[np.int_], body: _Piece, source_step: int, target_step: int, loaded: int) -> int:
    """How many times a piece is right, moved on by so much each time, before the row's last section."""
    targets = np.arange(body.target, len(sources) - TABLE_BYTES, target_step)
    starts, table = body.source + np.arange(len(targets)) * source_step, np.array(body.table[:TABLE_BYTES])
    given = np.where(table == UNUSED, -1, starts[:, None] + table)
    right = (given == sources[targets[:, None] + np.arange(TABLE_BYTES)]).all(1) & (
        starts + loaded <= sources.max() + 1
    )
    return int(right.cumprod().sum())


def plan_frame(sources: NDArray[np.int_], cell: int, period: int) -> dict[str, Any] | None:
    """A head, a body that repeats, and up to two tails (see tasks.pxd); or None if those cannot make the row.

    `sources` has the byte that each byte of the row copies, or -1. Away from the ends, each `period`
    bytes have the next `cell` of the source.
    """
    loaded, last = min(int(sources.max()) + 1, TABLE_BYTES), max(len(sources) - TABLE_BYTES, 0)
    source_step, target_step = TABLE_BYTES // period * cell, TABLE_BYTES // period * period
    if not loaded or not target_step:
        return None
    body = _piece(sources, TABLE_BYTES, loaded) if last > TABLE_BYTES else None
    count = _repeats(sources, body, source_step, target_step, loaded) if body else 0
    covered = TABLE_BYTES + count * target_step
    targets = sorted({0, min(covered, last), last})
    ends = [piece for target in targets if (piece := _piece(sources, target, loaded))]
    if covered + TABLE_BYTES < last or len(ends) < len(targets):
        return None
    pieces = [*(ends * 3)[:3], body or ends[0]]
    return {
        "loaded": loaded,
        "stored": min(len(sources), TABLE_BYTES),
        "ends": len(ends),
        "sources": [piece.source for piece in pieces],
        "targets": [piece.target for piece in pieces],
        "tables": [entry for piece in pieces for entry in piece.table],
        "count": count,
        "source_step": source_step,
        "target_step": target_step,
    }
