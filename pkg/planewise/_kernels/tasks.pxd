"""The contract between the jobs, built once, and the vector loops, built per instruction set.

Steps and offsets are in bytes; a run counts elements that are adjacent on both sides.
"""

from libc.stdint cimport int64_t, uint64_t, uint8_t

from planewise._kernels.codes cimport MAX_TAPS, MOST_LOOKUPS, Ending, Method, Operator, Prepare, Type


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


cdef inline const char* source_at(const Block* b, Py_ssize_t outer, Py_ssize_t inner) noexcept nogil:
    return b.source + outer * b.outer.source_step + inner * b.inner.source_step


cdef inline char* target_at(const Block* b, Py_ssize_t outer, Py_ssize_t inner) noexcept nogil:
    return b.target + outer * b.outer.target_step + inner * b.inner.target_step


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
    MAX_SEGMENTS = 16


# A fold for a set of neighbouring windows, whose real taps are a core of at least one and some on each side.
ctypedef struct SlideTask:
    Reading reading
    Py_ssize_t step
    Py_ssize_t target_step  # from one window to the next
    int windows  # FEW_WINDOWS, MANY_WINDOWS or MOST_WINDOWS
    int before
    int core
    int after


# target[i] = the reduction of source[i + tap] over all taps.
ctypedef struct FoldTask:
    Reading reading
    int count
    int repeated  # leading lanes of the last tap that the tap before it has counted
    bint piles  # whether to add its one tap to what the target has
    const uint8_t* halving  # if not NULL, two tables by which four runs of a vector each become one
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
    const uint8_t* tables  # MOST_LOOKUPS at least, of which the spare ones change nothing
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


# Windows one below another. The first lacks its first `before` rows, and the last its last `after`.
ctypedef struct Band:
    Py_ssize_t windows
    Py_ssize_t before
    Py_ssize_t after


cdef inline Band band_at(const Band* whole, Py_ssize_t first, Py_ssize_t most) noexcept nogil:
    cdef Py_ssize_t windows = min(most, whole.windows - first)
    return Band(windows, max(whole.before - first, 0), max(whole.after - (whole.windows - first - windows), 0))


# The source is the first row of the first window, be that padding or not.
ctypedef struct RollTask:
    Reading reading
    int kernel  # rows: 3, or 5 for lookups at stride 1. At most half are padding at either end.
    int stride  # 1 or 2
    double divisor
    bint counts_rows  # whether the real rows of a window are a further factor of it
    Py_ssize_t source_step  # from one row to the next
    Py_ssize_t target_step
    Band whole
    Py_ssize_t band  # the most windows to take down one column before the next
    Py_ssize_t planes  # the most to take through one segment before the next
    const SweepTask* sweep  # for its segments; NULL for a fold along the rows
    int taps  # of that fold: 1 to 3
    Py_ssize_t tap_step


# Byte i of the target = the reduction of a window that ends at byte i + lag of the source.
ctypedef struct CascadeTask:
    Reading reading
    int levels
    int shifts[MOST_LOOKUPS]  # how far back each level looks, at most a section
    int shares[MOST_LOOKUPS]  # the same for its part in a sum, or -1 if it has none
    Py_ssize_t cells  # the bytes of a row of the source
    Py_ssize_t lag
    Py_ssize_t stop  # the lag and the bytes of a row of the target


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


cdef enum:
    BODY = 3


# A row of the target, as lookups into `loaded` bytes of a row of the source. Piece 0 is its head, the
# next two are tails, and piece BODY repeats `count` times between them.
ctypedef struct Frame:
    int loaded
    int stored  # TABLE_BYTES, unless the row is shorter
    int ends  # how many of the first three pieces it has
    Py_ssize_t sources[4]
    Py_ssize_t targets[4]
    Py_ssize_t count
    Py_ssize_t source_step
    Py_ssize_t target_step
    uint8_t tables[256]


ctypedef struct FrameTask:
    const Frame* frame
    const uint8_t* fill
    const char* end  # where readable memory stops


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
    # The loop fills some of the result meanwhile, so that waits for memory overlap with its work.
    const uint8_t* fill
    char* unfilled  # which it advances
    char* fill_stop
    Py_ssize_t spread  # bytes to fill for each element


ctypedef struct Loops:
    int vector_bytes
    int table_bytes
    BlockLoop fold
    BlockLoop slide
    BlockLoop sweep
    BlockLoop roll
    BlockLoop cascade
    BlockLoop finish
    BlockLoop number
    BlockLoop copy
    BlockLoop fill
    BlockLoop shuffle
    BlockLoop frame
    bint (*has_loop)(Method method, const Reading* reading) noexcept nogil
    void (*index_range)(const ScatterTask* task, uint64_t* low, uint64_t* high) noexcept nogil
    void (*scatter)(ScatterTask* task, char* target, uint64_t start, uint64_t stop) noexcept nogil
