"""Operations on dask arrays. Each block of a result is a part of the plan, run on the cells it needs."""

import bisect
import itertools
import operator
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np

from planewise._kernels.machine import SHARING_CORES
from planewise._plan import Plan
from planewise._planning.indices import index_space
from planewise._planning.operation import Operation
from planewise._planning.pooling.operation import Pooling
from planewise._planning.spec import Spec
from planewise._planning.stretches import Stretch, Stretching, part_of_axis
from planewise._planning.unpooling import Unpooling
from planewise._planning.window import Window
from planewise._types import Array

_dask: Any = da  # which has few annotations


def run_lazily(operation: Operation, x: Any, indices: Any) -> Any:
    if isinstance(operation, Unpooling):
        return _unpool(operation, _dask.asarray(x), _dask.asarray(indices))
    if x.size == 0 or 0 in operation.outputs[0].shape:
        # No data to wait for: the result is empty, or all of it is constants.
        result = Plan(operation)(np.broadcast_to(np.zeros((), x.dtype), x.shape))
        return tuple(map(_dask.from_array, result)) if isinstance(result, tuple) else _dask.from_array(result)
    if isinstance(operation, Pooling):
        return _pool(operation, x)
    assert isinstance(operation, Stretching)
    return _stretch(operation, x)


def _run(operation: Operation, *blocks: Array) -> Any:
    # Dask keeps the cores busy already.
    token = SHARING_CORES.set(True)
    try:
        return Plan(operation)(*blocks)
    finally:
        SHARING_CORES.reset(token)


def _gather(x: Any, cells: Sequence[Sequence[slice]]) -> Any:
    """An array with a block for each combination of these slices, which may overlap."""
    for axis, slices in enumerate(cells):
        edges = list(itertools.accumulate(x.chunks[axis], initial=0))
        if list(slices) != list(itertools.starmap(slice, itertools.pairwise(edges))):
            x = _dask.concatenate([x[(slice(None),) * axis + (part,)].rechunk({axis: -1}) for part in slices], axis)
    return x


def _map(function: Any, name: str, spec: Spec, chunks: Any, *arguments: Any) -> Any:
    meta = np.empty((0,) * len(spec.shape), spec.dtype)
    return _dask.map_blocks(function, *arguments, chunks=chunks, meta=meta, dtype=spec.dtype, token=name)


class _Parts:
    """What each block needs, hidden from dask, which would search lists and tuples for its own keys."""

    def __init__(self, operation: Any, axes: Sequence[Sequence[Any]]) -> None:
        self.operation, self.axes = operation, axes

    def of(self, block_id: Sequence[int]) -> list[Any]:
        return [parts[number] for parts, number in zip(self.axes, block_id, strict=True)]


def _window_parts(window: Window, chunks: Sequence[int]) -> list[tuple[slice, Window]]:
    """Each output goes with the chunk in which its window starts."""
    outputs = range(window.outputs)
    edges = itertools.accumulate(chunks[:-1])
    cuts = {bisect.bisect_left(outputs, edge, key=lambda output: window.cells(output).start) for edge in edges if edge}
    return [window.part(start, stop) for start, stop in itertools.pairwise(sorted({0, *cuts, window.outputs}))]


def _pool(operation: Pooling, x: Any) -> Any:
    axes = [_window_parts(window, chunks) for window, chunks in zip(operation.windows, x.chunks, strict=True)]
    chunks = tuple(tuple(window.outputs for _, window in parts) for parts in axes)
    blocks = _gather(x, [[cells for cells, _ in parts] for parts in axes])
    results = _map(_pool_block, operation.name, operation.outputs[0], chunks, blocks, _Parts(operation, axes))
    if operation.space is None:
        return results
    return tuple(
        _map(operator.getitem, operation.name, spec, chunks, results, i) for i, spec in enumerate(operation.outputs)
    )


def _pool_block(block: Array, parts: _Parts, block_id: Sequence[int] = ()) -> Any:
    whole: Pooling = parts.operation
    cells, windows = zip(*parts.of(block_id), strict=True)
    if whole.space is None:
        return _run(whole._replace(windows=windows), block)
    values, local = _run(whole._replace(windows=windows, space=index_space("tensor", whole.layout, block.shape)), block)
    indices = np.zeros(local.shape, np.int64)
    for size, part, step in reversed(list(zip(block.shape, cells, whole.space.steps, strict=True))):
        local, coordinate = np.divmod(local, size)
        indices += (coordinate + part.start) * step
    return values, indices.astype(whole.space.dtype, copy=False)


def _stretch_parts(
    stretches: tuple[Stretch, ...], size: int, chunks: Sequence[int]
) -> list[tuple[slice, int, tuple[Stretch, ...]]]:
    """Blocks about as long as the input's."""
    longest = max(chunks)
    cuts = {*range(0, size - longest // 2, longest), 0, size}
    first = stretches[0]
    if len(stretches) == 1 and first.width > longest and first.repeats > 1:
        # A block across a seam of "wrap" would need both ends of the data, and so all of it.
        cuts |= set(range(first.start + first.period, size, first.period))
    elif len(stretches) == 1 and (first.start, first.source, first.width, size) == (0, 0, size, sum(chunks)):
        cuts = set(itertools.accumulate(chunks, initial=0))
    parts = []
    for start, stop in itertools.pairwise(sorted(cuts)):
        cells, shifted = part_of_axis(stretches, start, stop)
        parts.append((cells, stop - start, shifted))
    return parts


def _stretch(operation: Stretching, x: Any) -> Any:
    axes = [_stretch_parts(*axis) for axis in zip(operation.stretches, operation.result.shape, x.chunks, strict=True)]
    chunks = tuple(tuple(size for _, size, _ in parts) for parts in axes)
    blocks = _gather(x, [[cells for cells, _, _ in parts] for parts in axes])
    return _map(_stretch_block, operation.name, operation.result, chunks, blocks, _Parts(operation, axes))


def _stretch_block(block: Array, parts: _Parts, block_id: Sequence[int] = ()) -> Any:
    whole: Stretching = parts.operation
    own = parts.of(block_id)
    result = Spec([size for _, size, _ in own], block.dtype)
    return _run(
        whole._replace(x=Spec(block.shape, block.dtype), result=result, stretches=tuple(s for _, _, s in own)), block
    )


def _unpool(operation: Unpooling, x: Any, indices: Any) -> Any:
    layout, (result,) = operation.layout, operation.outputs
    apart = layout.batch + (layout.channel if operation.space.name == "plane" else ())
    x = x.rechunk({axis: -1 for axis in range(x.ndim) if axis not in apart})
    chunks = tuple(x.chunks[axis] if axis in apart else (size,) for axis, size in enumerate(result.shape))
    axes = [list(itertools.pairwise(itertools.accumulate(sizes, initial=0))) for sizes in chunks]
    return _map(_unpool_block, operation.name, result, chunks, x, indices.rechunk(x.chunks), _Parts(operation, axes))


def _unpool_block(x: Array, indices: Array, parts: _Parts, block_id: Sequence[int] = ()) -> Any:
    whole: Unpooling = parts.operation
    edges = parts.of(block_id)
    result = Spec([stop - start for start, stop in edges], x.dtype)
    space = index_space(whole.space.name, whole.layout, result.shape)
    if space.size != whole.space.size and indices.size:
        first = edges[0][0] * whole.space.steps[0]
        if not first <= int(indices.min()) <= int(indices.max()) < first + space.size:
            raise IndexError(
                f"the indices of batch items {edges[0][0]} to {edges[0][1] - 1} must be from {first} to "
                f"{first + space.size - 1}: for indices that point to other items, put the batch in one chunk"
            )
        indices = indices.astype(np.int64) - first
    inputs = (Spec(x.shape, x.dtype), Spec(indices.shape, indices.dtype))
    return _run(whole._replace(inputs=inputs, outputs=(result,), space=space), x, indices)
