from typing import Any

import numpy as np

class SweepTables:
    def __init__(
        self,
        window: dict[str, int],
        counted: dict[str, int],
        channels: int,
        lane: np.dtype[Any],
        pixels: int,
        may_repeat: bool,
    ) -> None: ...
