"""The spaces in which indices count."""

import math
from typing import NamedTuple

import numpy as np

from planewise._planning.arguments import choice
from planewise._planning.layout import Layout, dense_strides
from planewise._planning.spec import DType


class IndexSpace(NamedTuple):
    """An index is the sum over the axes of step times coordinate. An axis outside the space has step 0."""

    name: str
    steps: tuple[int, ...]
    size: int

    @property
    def dtype(self) -> DType:
        return np.dtype(np.uint32 if self.name == "item" else np.int64)


def index_space(name: object, layout: Layout, shape: tuple[int, ...]) -> IndexSpace:
    name = choice("index_space", name, ("item", "plane", "tensor"))
    outside = {"item": layout.batch, "plane": layout.batch + layout.channel, "tensor": ()}[name]
    inside = [axis for axis in range(len(shape)) if axis not in outside]
    return IndexSpace(name, dense_strides(shape, 1, inside), math.prod(shape[axis] for axis in inside))


def check_fits_dtype(space: IndexSpace) -> None:
    if space.name == "item" and space.size > 2**32:
        raise ValueError(
            f"an item of {space.size} elements is too large for the uint32 indices of "
            "index_space='item': use 'plane' or 'tensor'"
        )
