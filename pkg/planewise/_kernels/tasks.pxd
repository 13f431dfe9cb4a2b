"""The contract between the jobs, built once, and the vector loops, built per instruction set.

Steps and offsets are in bytes; a run counts elements that are adjacent on both sides.
"""

from libc.stdint cimport int64_t, uint64_t, uint8_t

from planewise._kernels.codes cimport Ending, Operator, Prepare, Type


ctypedef struct Loop:
    Py_ssize_t count
    Py_ssize_t source_step
    Py_ssize_t target_step


# What one call of a vector loop covers: two loops around a run.
ctypedef struct Block:
    const char* source
    char* target
    Loop outer
    Loop inner
    Py_ssize_t run


ctypedef void (*BlockLoop)(const Block* block, const void* task) noexcept nogil


# How to read and combine cells.
ctypedef struct Recipe:
    Type source
    Type lane
    Prepare prepare
    Operator operator
    int64_t flip  # xor that reverses the order of keys, for a minimum
    int64_t bias  # the zero point, the shift of an ORDER_KEY, or the FLOAT_RANK of NaN
    double power  # 0 leaves x as it is


# result = round(root((lane - center) / divisor) * scale + before) + after, within low and high.
ctypedef struct Finish:
    Ending ending
    Type result
    Type work
    double center
    double root  # the p of a norm, or 1
    bint square_root
    double scale
    double before
    double after
    bint half_even
    int64_t low
    uint64_t high
    bint empty_is_nan  # what a TALLY of nothing gives


ctypedef struct FinishTask:
    const Recipe* recipe
    const Finish* finish
    double divisor
    bint varies  # whether each element has a further factor in its divisor
    const char* factors  # those of a run
    Py_ssize_t twin
    # A reducing loop that finishes writes positions as they are, to uint32 indices laid out as the values.
    const char* values
    char* indices


# What all the reducing loops need. It starts each of their tasks.
ctypedef struct Reading:
    const Recipe* recipe
    const FinishTask* finishing  # NULL to write lanes
    Py_ssize_t twin  # from a lane in scratch memory to its twin
    const char* origin  # the source address of position 0
    const char* end  # where readable memory stops
    Py_ssize_t second_lane  # where the second vector of each run starts
    Py_ssize_t ahead  # how far ahead to prefetch, or 0


cdef enum:
    MAX_TAPS = 16
    MAX_SEGMENTS = 16
    FEW_WINDOWS = 4
    MANY_WINDOWS = 8
    UNUSED = 255  # the table entry of a byte that has no source


# A fold for a set of neighbouring windows, whose real taps are a core of at least one and some on each side.
ctypedef struct SlideTask:
    Reading reading
    Py_ssize_t step
    Py_ssize_t target_step  # from one window to the next
    int windows  # FEW_WINDOWS or MANY_WINDOWS
    int before
    int core
    int after


# target[i] = the reduction of source[i + tap] over all taps.
ctypedef struct FoldTask:
    Reading reading
    int count
    int repeated  # leading lanes of the last tap that the tap before it has counted
    Py_ssize_t taps[MAX_TAPS]


# Consecutive sections of a row that share their tables. Sizes and offsets here count lanes.
ctypedef struct Segment:
    Py_ssize_t count
    Py_ssize_t source
    Py_ssize_t target
    Py_ssize_t reach  # of the source, for one section
    int lanes  # to store from each section
    int lookups
    bint shared  # the reach fits two sections, so that all lookups can share one load
    const Py_ssize_t* offsets  # otherwise, where each lookup loads
    const uint8_t* tables
    const char* counts  # each lane's share of its divisor


# Each section of the target = the reduction of table lookups into the fold of some rows.
ctypedef struct SweepTask:
    Reading reading
    int count
    bint safe  # whole vectors can be loaded without reaching the end
    const Py_ssize_t* taps
    Py_ssize_t source_step  # lanes from a section to the next
    Py_ssize_t target_step
    int segment_count
    Segment segments[MAX_SEGMENTS]


# index = base + position // channels * pixel_step + position % channels * channel_step
ctypedef struct IndexTask:
    Type lane
    Type result
    int64_t base
    int64_t channels
    int64_t pixel_step
    int64_t channel_step


ctypedef struct MoveTask:
    const char* end  # where readable memory stops
    uint8_t fill[64]
    # A shuffle writes `target_step` bytes from `source_size` bytes, a table at a time.
    uint8_t table[64]
    Py_ssize_t source_step
    int source_size
    int target_step


# Element i of a run goes to (indices[i] - base - channel * channel_step) * channels + channel.
ctypedef struct ScatterTask:
    const char* values
    const char* indices
    Py_ssize_t count
    int item_size
    int index_size
    uint64_t base
    uint64_t channel_step
    Py_ssize_t channels
    const char* next_target  # to prefetch, at this many bytes for each element
    Py_ssize_t spread


ctypedef struct Loops:
    int vector_bytes
    int table_bytes
    BlockLoop fold
    BlockLoop slide
    BlockLoop sweep
    BlockLoop finish
    BlockLoop number
    BlockLoop copy
    BlockLoop fill
    BlockLoop shuffle
    bint (*can_finish)(const FoldTask* task) noexcept nogil
    void (*index_range)(const ScatterTask* task, uint64_t* low, uint64_t* high) noexcept nogil
    void (*scatter)(
        const ScatterTask* task, char* target, uint64_t start, uint64_t stop
    ) noexcept nogil
