from typing import Any

from planewise._kernels.codes import Method
from planewise._kernels.job import Job
from planewise._kernels.pooling.sweeps import SweepTables

def has_loop(method: Method, recipe: dict[str, Any], finish: dict[str, Any] | None = None) -> bool: ...

class PoolJob(Job):
    def __init__(
        self,
        *,
        name: str,
        plan: dict[str, Any],
        windows: list[dict[str, Any]],
        axes: list[dict[str, Any]],
        passes: list[dict[str, Any]],
        tables: SweepTables | None,
        divisors: bytes,
        tiles: int,
        scratch_bytes: int,
        nanoseconds: float,
    ) -> None: ...
