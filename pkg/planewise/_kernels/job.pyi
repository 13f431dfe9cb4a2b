from planewise._types import Array

SPARE_SCRATCH: list[Array | None]

class Job:
    @property
    def name(self) -> str: ...
    def shares(self, team: int) -> list[int]: ...
