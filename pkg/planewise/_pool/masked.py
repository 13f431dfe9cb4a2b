"""Pools whose empty windows take a second job to find: see `Pooling.emptiness`."""

from typing import Any

import numpy as np

from planewise._geometry.indices import index_steps
from planewise._pool.description import Pooling, Reduction
from planewise._pool.operation import PoolOperation
from planewise._runtime.job import Job
from planewise._runtime.operation import Operation
from planewise._types import Array, is_float


def operation_for(description: Pooling) -> Operation:
    """That of a masked reduction gives a mask after its other results."""
    return PoolWithEmpties(description) if description.emptiness() else PoolOperation(description)


def _first_cells(description: Pooling, shape: tuple[int, ...]) -> Any:
    """The index of each window's first real cell."""
    assert description.space
    block, windows = description.block, description.windows(shape)
    steps = index_steps(description.space, [each.size for each in (block.whole if block else windows)])
    starts = block.starts if block else (0,) * len(windows)
    firsts = [(each.real_cells()[0] + start) * step for each, start, step in zip(windows, starts, steps, strict=True)]
    return sum(np.ix_(*firsts))


def mark_empties(description: Pooling, shape: tuple[int, ...], results: Any, empty: Array) -> Any:
    """Give the windows that are `empty` their value, their index and their mask."""
    reduction = description.reduction
    values, *indices = results if description.space else [results]
    nodata = reduction.nodata and (reduction.nodata.value if is_float(values.dtype) else reduction.nodata.integer)
    if reduction.min_count > 1 and empty.any():
        if nodata is not None or is_float(values.dtype):
            values[empty] = np.nan if nodata is None else nodata
        elif not reduction.masked:
            raise ValueError(
                f"a window has fewer than min_count={reduction.min_count} valid cells, and {values.dtype} cannot "
                "hold NaN: give nodata, a value to stand for missing cells"
            )
        if indices:
            np.copyto(indices[0], _first_cells(description, shape), casting="unsafe", where=empty)
    if reduction.masked:
        return values, *indices, empty
    return (values, *indices) if indices else values


class PoolWithEmpties(Operation):
    """Its second input, if any, is the mask of the first."""

    def __init__(self, description: Pooling) -> None:
        self.description, self._pool = description, PoolOperation(description)
        emptiness, own = description.emptiness(), description.reduction
        assert emptiness
        self._from_mask = emptiness.reduction.min_count == 1 and not (own.omits_nan or own.nodata)
        if self._from_mask:  # then a window is empty if all of it is masked
            flags = emptiness.reduction.result
            emptiness = emptiness._replace(reduction=Reduction("min", flags, flags, "bool", "bool"))
        self._emptiness = PoolOperation(emptiness)
        super().__init__(description.name, self._pool.dtypes)

    def __reduce__(self) -> tuple[Any, ...]:
        return PoolWithEmpties, (self.description,)

    def job(self, *specs: Any) -> Job:
        return self._pool.job(*specs)

    def apply(self, x: Array, second: Array | None = None, out: Any = None) -> Any:
        results = self._pool.apply(x, second, out)
        if not self._from_mask:
            empty = self._emptiness.apply(x, second)
        else:
            empty = np.zeros(self.job(x).result_shape, bool) if second is None else self._emptiness.apply(second)
        return mark_empties(self.description, x.shape, results, empty)
