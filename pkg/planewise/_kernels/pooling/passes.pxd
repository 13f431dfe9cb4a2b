from planewise._kernels.codes cimport Method
from planewise._kernels.pooling.geometry cimport AXES, Tile, Window
from planewise._kernels.pooling.sweeps cimport Sweep
from planewise._kernels.tasks cimport FinishTask, Loop, Recipe


ctypedef struct Pass:
    Method method
    int first_axis
    int stop_axis
    Py_ssize_t band  # for a fold or a sweep of H and W that rolls, the rows of results to take at once; else 0


# One box of memory to reduce into another. Along an axis that is being reduced, the count is
# of outputs, and the source step is from one cell to the next.
ctypedef struct Work:
    const char* source
    char* target
    Loop dims[AXES]
    const Recipe* recipe


ctypedef struct Context:
    const Window* windows
    const Tile* tile
    const Recipe* ready  # for cells that are in lanes already
    const Sweep* sweep
    const char* origin
    const char* source_end
    const char* scratch_end
    bint in_source  # whether a pass reads the caller's array, and must mind its end
    bint piles  # whether a long fold reads one tap at a time
    Py_ssize_t twin
    Py_ssize_t ahead  # how far ahead to prefetch the caller's array
    FinishTask* finishing  # for a last pass that also finishes, or NULL
    double divisor_per_tap  # 0 unless that pass's taps count in the divisor


cdef void run_pass(const Context* context, Pass step, Work* work, char* free) noexcept nogil
cdef void fold_line(
    const Context* context, const Work* work, Py_ssize_t taps, Py_ssize_t step, int repeated, char* free
) noexcept nogil
