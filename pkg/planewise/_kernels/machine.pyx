"""The instruction set, picked at import, and the number of threads."""

import os
from contextvars import ContextVar
from importlib import import_module

from cpython.pycapsule cimport PyCapsule_GetPointer


cdef extern from "vector/cpu.h":
    const char* BASELINE_NAME
    bint RUNS_BASELINE, RUNS_AVX2, RUNS_AVX512, HAS_OPENMP
    int omp_get_max_threads()
    int omp_get_num_procs()


if not RUNS_BASELINE:
    raise ImportError("planewise needs a CPU with SSE4.2 (x86-64-v2)")

OPENMP = HAS_OPENMP
SUPPORTED = ("baseline",) + ("avx2",) * (RUNS_AVX2 != 0) + ("avx512",) * (RUNS_AVX512 != 0)
ISA = os.environ.get("PLANEWISE_ISA", "").strip().lower() or SUPPORTED[len(SUPPORTED) - 1]
if ISA == BASELINE_NAME.decode().lower():
    ISA = "baseline"
if ISA not in SUPPORTED:
    raise ValueError(f"PLANEWISE_ISA is {ISA!r}, but this CPU runs only {', '.join(SUPPORTED)}")
ISA_NAME = {"baseline": BASELINE_NAME.decode(), "avx2": "AVX2", "avx512": "AVX-512"}[ISA]

loops = <const Loops*>PyCapsule_GetPointer(
    import_module(f"planewise._kernels.loops.{ISA}").capsule, "planewise.loops"
)
VECTOR_BYTES, TABLE_BYTES = loops.vector_bytes, loops.table_bytes

# True where a scheduler has put work on every core already.
SHARING_CORES = ContextVar("SHARING_CORES", default=False)

cdef int chosen = 0  # by the user; 0 follows OpenMP
cdef int limit_when_chosen = 0
cdef bint forked = False


def choose_threads(int count):
    global chosen, limit_when_chosen
    chosen, limit_when_chosen = count, omp_get_max_threads()


cpdef int threads() except -1:
    if forked or not HAS_OPENMP or SHARING_CORES.get():
        return 1
    cdef int limit = omp_get_max_threads()
    if not chosen:
        return min(limit, omp_get_num_procs())
    # A limit lowered since, as threadpoolctl lowers it, outranks the choice.
    return min(chosen, limit) if limit < limit_when_chosen else chosen


cdef int team_for(double wanted) except -1:
    return 1 if wanted < 2 else <int>min(wanted, threads())


def stay_on_one_thread():
    # The child inherits OpenMP's record of its threads but not the threads, and would wait for them.
    global forked
    forked = True


os.register_at_fork(after_in_child=stay_on_one_thread)
