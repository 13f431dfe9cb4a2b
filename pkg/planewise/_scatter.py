"""Max-unpooling of the arrays that the kernel does not take: strided ones, small index dtypes, and
indices that it refused. The work goes in bounded pieces."""

import numpy as np

from planewise._planning.unpooling import Unpooling
from planewise._types import Array

_PIECE = 1 << 15


def check_indices(operation: Unpooling, indices: Array) -> None:
    space = operation.space
    for index in (int(indices.min()), int(indices.max())) if indices.size else ():
        if not 0 <= index < space.size:
            raise IndexError(
                f"indices must be from 0 to {space.size - 1} in index_space={space.name!r} "
                f"for shape {operation.outputs[0].shape}, not {index}"
            )


def scatter(operation: Unpooling, x: Array, indices: Array, out: Array) -> None:
    check_indices(operation, indices)
    out[...] = np.frombuffer(operation.zero, out.dtype)[0]
    codes = np.frombuffer(operation.codes, out.dtype)
    outside = [axis for axis, step in enumerate(operation.space.steps) if not step]
    inside = [axis for axis in range(x.ndim) if axis not in outside]
    # Each value's own coordinates outside the space, as broadcast views.
    own = [np.indices((x.shape[axis],) + (1,) * (x.ndim - 1 - axis), sparse=True)[0] for axis in outside]
    pieces = np.nditer([x, indices, *own], ["external_loop", "buffered", "zerosize_ok"], order="C", buffersize=_PIECE)
    target = out.transpose(outside + inside)
    for values, places, *coordinates in pieces:
        within = np.unravel_index(places.astype(np.intp), target.shape[len(outside) :])
        target[(*coordinates, *within)] = codes[values.view(np.uint8)] if codes.size else values
