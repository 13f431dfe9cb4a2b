from contextvars import ContextVar

OPENMP: bool
SUPPORTED: tuple[str, ...]
ISA: str
ISA_NAME: str
VECTOR_BYTES: int
TABLE_BYTES: int
SHARING_CORES: ContextVar[bool]

def choose_threads(count: int) -> None: ...
def threads() -> int: ...
