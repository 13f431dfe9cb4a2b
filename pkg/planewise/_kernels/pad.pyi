from typing import Any

from planewise._kernels.job import Job

class PadJob(Job):
    def __init__(
        self,
        *,
        name: str,
        axes: list[dict[str, Any]],
        stretches: list[dict[str, Any]],
        constants: bytes,
        item_size: int,
        swap: int,
        cut_axis: int,
        tile: int,
        tasks: int,
        fills_first: bool,
        nanoseconds: float,
        frame: dict[str, Any] | None,
        framed_axis: int,
    ) -> None: ...
