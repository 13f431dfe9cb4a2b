from planewise._kernels.job import Job

class UnpoolJob(Job):
    def __init__(self, *, name: str, plan: dict[str, int], zero: bytes, codes: bytes) -> None: ...
