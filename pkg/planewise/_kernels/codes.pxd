"""The names by which a plan tells the kernels what to do."""

cdef extern from "vector/types.h" nogil:
    cpdef enum Type:
        U8, I8, U16, I16, U32, I32, U64, I64, BOOL, F16, BF16, F32, F64

    int size_of(Type type)
    bint is_float(Type type)
    bint is_signed(Type type)


# How two cells of a window combine. BEST and TALLY carry a twin lane beside the value.
cpdef enum Operator:
    MAX
    MIN
    SUM
    BEST  # the greater key, and its position
    TALLY  # a sum without NaN, and the number of NaN left out


# What happens to an input element on its way into a lane.
cpdef enum Prepare:
    READY  # nothing: it is a lane already
    WIDEN  # change of type, less the zero point
    SQUARE  # WIDEN, squared in integers
    NORM  # x squared or abs(x) in floats
    POWER  # abs(x) ** p
    ORDER_KEY  # float bits as integers in the same order, NaN at one end
    FLOAT_RANK  # the same, but zeros tie and NaNs tie
    INTEGER_RANK


# How a pass reduces its axes.
cpdef enum Method:
    FOLD
    SLIDE
    SWEEP
    ROLL
    CASCADE
    LADDER
    COLLAPSE


# How reduced lanes become the result.
cpdef enum Ending:
    AS_IS
    FROM_KEYS
    MEAN  # floats: divide, and perhaps take a square root
    SMALL_MEAN  # of a few 8-bit cells, in 16-bit lanes
    WIDE_MEAN  # of sums too large for a double
    REAL  # all that a Finish can say
    INTEGER  # widen or saturate


cpdef enum StretchKind:
    COPY
    FILL
    SPREAD


# The limits of the loops, which plans must keep to.
cpdef enum:
    MAX_TAPS = 16  # of one fold
    MOST_LOOKUPS = 5  # whose tables stay in registers
    MOST_FOLDED_ROWS = 6  # in a band of a roll that folds
    FEW_WINDOWS = 4  # in a set of a slide
    MANY_WINDOWS = 8
    MOST_WINDOWS = 16  # only for common reductions of lanes, without twins
    UNUSED = 255  # the table entry of a byte that has no source
