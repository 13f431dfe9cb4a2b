"""The types of the public functions' arguments."""

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
Sizes = SupportsIndex | Sequence[SupportsIndex]
KernelSize = Sizes | Literal["global"]
Widths = SupportsIndex | Sequence[Sizes]
Padding = Widths | Literal["valid", "same", "same_lower"]
OutputSize = SupportsIndex | Sequence[SupportsIndex | None]
Divisor = Literal["cells", "padded", "kernel"]
IndexSpace = Literal["item", "plane", "tensor"]
NanPolicy = Literal["propagate", "omit"]
PadMode = Literal["constant", "edge", "reflect", "symmetric", "wrap"]
Rounding = Literal["half_away", "half_even", "litert"]
