"""The cutting of an operation into blocks, for arrays that come in chunks.

A block of the result is the operation on just the cells that it needs. Where those are far more than a chunk, as
in a global pool, each chunk is reduced to a part, and the parts are merged.
"""

import bisect
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from planewise._adapters.arrays import is_masked
from planewise._adapters.masked import apply_masked, masked_like, split
from planewise._adapters.parts import Part, merge_parts, reduce_part
from planewise._geometry.indices import index_steps
from planewise._geometry.window import Windows
from planewise._pad import description as padding
from planewise._pad.operation import PadOperation
from planewise._pool import description as pooling
from planewise._pool.gradient import AvgUnpooling
from planewise._pool.masked import mark_empties, operation_for
from planewise._runtime.operation import Operation
from planewise._unpool.operation import UnpoolOperation

Slices = tuple[slice, ...]


class Cut(NamedTuple):
    """One block's share of an axis."""

    outputs: slice
    cells: slice
    parts: tuple[slice, ...] = ()  # of those cells, if they are reduced apart


def edges_of(chunks: Sequence[int]) -> list[int]:
    return list(itertools.accumulate(chunks, initial=0))


def _slices(edges: Sequence[int]) -> list[slice]:
    return list(itertools.starmap(slice, itertools.pairwise(edges)))


def _scaled_edges(chunks: Sequence[int], pace: float, length: int) -> list[int]:
    """The chunks of a result that has an output for each `pace` cells. Regular ones stay so, as Zarr needs."""
    if len(chunks) == 1:
        return [0, length]
    if set(chunks[:-1]) == {chunks[0]} and chunks[-1] <= chunks[0]:
        return [*range(0, length, max(round(chunks[0] / pace), 1)), length]
    return sorted({min(round(edge / pace), length) for edge in edges_of(chunks)[:-1]} | {length})


def _pool_cuts(windows: Windows, chunks: Sequence[int], *, mergeable: bool) -> list[Cut]:
    edges, w = edges_of(chunks), windows.fields
    if windows.untouched:
        return [Cut(cells, cells) for cells in _slices(edges) if cells.start < cells.stop]
    pace = w["kernel"] / w["bins"] if w["bins"] else w["stride"] if w["outputs"] > 1 else w["size"]
    parted = mergeable and max(chunks) < windows.taps <= 4 * pace and w["dilation"] == 1
    cuts = []
    for outputs in _slices(range(w["outputs"] + 1) if parted else _scaled_edges(chunks, pace, w["outputs"])):
        cells = windows.cells(outputs.start, outputs.stop)
        inner = edges[bisect.bisect_right(edges, cells.start) : bisect.bisect_left(edges, cells.stop)] if parted else []
        cuts.append(Cut(outputs, cells, tuple(_slices(sorted({cells.start, *inner, cells.stop}))) if inner else ()))
    return cuts


def _pad_cuts(operation: PadOperation, axis: int, chunks: Sequence[int], length: int) -> list[Cut]:
    size, rule = sum(chunks), operation.description.rules[axis]
    edges = {*range(0, length, max(chunks) if len(chunks) > 1 else length), length}
    if length == size and (rule is None or not any(rule[:2])):
        edges = set(edges_of(chunks))
    elif operation.description.mode == "wrap" and len(chunks) > 1:
        # A block across a seam would need both ends of the data, and so all of it.
        kept = size + min(rule.before, 0) + min(rule.after, 0)
        edges |= set(range(max(rule.before, 0) % kept, length, kept)) if kept > max(chunks) else set()
    return [
        Cut(outputs, operation.cells(axis, size, outputs.start, outputs.stop)) for outputs in _slices(sorted(edges))
    ]


def _whole_or_chunked(apart: bool, chunks: Sequence[int], length: int) -> list[Cut]:
    if apart:
        return [Cut(cells, cells) for cells in _slices(sorted(set(edges_of(chunks))))]
    return [Cut(slice(0, length), slice(0, sum(chunks)))]


def cut_into_blocks(
    operation: Operation, chunks: Sequence[Sequence[int]], result_shape: Sequence[int]
) -> list[list[Cut]]:
    """For each axis, given the input's chunks along it."""
    description, shape = operation.description, tuple(map(sum, chunks))
    axes = list(enumerate(zip(chunks, result_shape, strict=True)))
    if isinstance(operation, PadOperation):
        return [_pad_cuts(operation, axis, *sizes) for axis, sizes in axes]
    if isinstance(operation, AvgUnpooling):
        return [_whole_or_chunked(description.rules[axis] is None, *sizes) for axis, sizes in axes]
    if isinstance(operation, UnpoolOperation):
        # Indices that count across the tensor seldom leave their batch item, which a block then checks.
        apart = description.space.outside or [axis for axis in description.kept if axis == 0]
        return [_whole_or_chunked(axis in apart, *sizes) for axis, sizes in axes]
    mergeable = description.reduction.statistic not in ("median", "mode")
    return [
        _pool_cuts(windows, sizes, mergeable=mergeable)
        for windows, sizes in zip(description.windows(shape), chunks, strict=True)
    ]


class Block(NamedTuple):
    """One block's share of every axis of an operation. It holds nothing that grows with the number of blocks."""

    operation: Operation
    shape: tuple[int, ...]  # of the whole input
    outputs: Slices
    cells: Slices

    def _pooling(self, cells: Slices, masked: bool, **stage: Any) -> pooling.Pooling:
        description: pooling.Pooling = self.operation.description
        whole = description.windows(self.shape)
        windows = tuple(map(Windows.part, whole, self.outputs, cells))
        block = pooling.Block(whole, windows, tuple(each.start for each in cells), **stage)
        return description._replace(block=block, reduction=description.reduction._replace(masked=masked))

    def _unpooling(self, indices: Any) -> tuple[Operation, Any]:
        whole = self.operation.description
        shape = tuple(each.stop - each.start for each in self.outputs)
        if 0 not in whole.space.outside and shape != whole.shape and not whole.space.outside and indices.size:
            first, size = self.outputs[0].start * index_steps(whole.space, whole.shape)[0], math.prod(shape)
            if not first <= int(indices.min()) <= int(indices.max()) < first + size:
                raise IndexError(
                    f"the indices of batch items {self.outputs[0].start} to {self.outputs[0].stop - 1} must be "
                    f"from {first} to {first + size - 1}: for indices that point to other items, "
                    "put the batch in one chunk"
                )
            indices = indices.astype(np.int64) - first
        return UnpoolOperation(whole._replace(shape=shape, index_dtype=indices.dtype)), indices

    def run(self, x: Any, indices: Any = None, *, masked: bool = False) -> Any:
        """On the block's cells. If the array is `masked`, so is the result, even where these cells are not."""
        masked = masked or is_masked(x)
        operation, description = self.operation, self.operation.description
        if isinstance(operation, PadOperation):
            block = padding.Block(self.shape, self.outputs, tuple(each.start for each in self.cells))
            operation = PadOperation(description._replace(block=block))
        elif isinstance(operation, UnpoolOperation):
            operation, indices = self._unpooling(indices)
        elif isinstance(operation, AvgUnpooling):
            if masked:
                raise TypeError("x must be a float array with no mask, not a masked array")
            operation = AvgUnpooling(description, tuple(each.stop - each.start for each in self.outputs))
        else:
            operation = operation_for(self._pooling(self.cells, masked))
        return apply_masked(operation, np.ma.asanyarray(x), indices, None) if masked else operation.apply(x, indices)

    def part(self, cells: Slices, x: Any, *, masked: bool = False) -> list[Part]:
        """Reduce some of the block's cells, for the pool itself and for any that finds its empty windows."""
        masked = masked or is_masked(x)
        own = self._pooling(cells, masked, partial=True)
        data, mask = split(x) if masked else (x, None)
        like = np.ma.asanyarray(x)[:0].copy() if masked else None
        return [reduce_part(each, data, mask, like) for each in (own, own.emptiness()) if each]

    def merge(self, parts: Sequence[list[Part]], *, partial: bool = False) -> Any:
        """The block's result from all its parts; or, if they are `partial`, one part from some."""
        like = parts[0][0].like
        if any((part[0].like is None) != (like is None) for part in parts):
            raise TypeError("x must be masked in all of its chunks or in none, or a mask would be lost")
        own = self._pooling(self.cells, like is not None, partial=partial)
        merged = [
            merge_parts(each, some)
            for each, some in zip((own, own.emptiness()), zip(*parts, strict=True), strict=False)
            if each
        ]
        if partial:
            return merged
        results = mark_empties(own, (), *merged) if merged[1:] else merged[0]
        return results if like is None else masked_like(like, results)


def blocks_of(operation: Operation, shape: tuple[int, ...], cuts: Sequence[Sequence[Cut]]) -> Any:
    """Each block with its number along each axis, and the cells of each of its parts."""
    for numbered in itertools.product(*map(enumerate, cuts)):
        number, own = zip(*numbered, strict=True) if numbered else ((), ())
        block = Block(operation, shape, tuple(cut.outputs for cut in own), tuple(cut.cells for cut in own))
        parted = any(cut.parts for cut in own)
        yield number, block, list(itertools.product(*(cut.parts or [cut.cells] for cut in own))) if parted else []
