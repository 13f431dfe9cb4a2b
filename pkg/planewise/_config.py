"""Threads, and the report of how this build runs here."""

import numpy as np

from planewise._kernels import machine
from planewise._planning.arguments import complaint, integer
from planewise._version import __version__

_MOST_THREADS = 1024


def set_num_threads(count: int | None) -> None:
    """Set the most threads that any call may use, for the whole process.

    Parameters
    ----------
    count : int or None
        None restores the default: the CPUs that the process may run on, or ``OMP_NUM_THREADS`` if
        that is fewer. A forked child, and a build without OpenMP, always use one thread.
    """
    if count is not None and integer("count", count, 1) > _MOST_THREADS:
        raise ValueError(complaint("count", count, f"at most {_MOST_THREADS}"))
    machine.choose_threads(count or 0)


def get_num_threads() -> int:
    """Return the most threads that a call made now would use. Small jobs use fewer."""
    return machine.threads()


def show_config() -> None:
    """Print the version, the instruction set in use, those that this CPU supports, and the threads."""
    print(
        f"planewise {__version__} on NumPy {np.__version__}",
        f"instruction set: {machine.ISA} ({machine.ISA_NAME})",
        f"supported: {', '.join(machine.SUPPORTED)}",
        f"threads: {get_num_threads()} ({'OpenMP' if machine.OPENMP else 'built without OpenMP'})",
        sep="\n",
    )
