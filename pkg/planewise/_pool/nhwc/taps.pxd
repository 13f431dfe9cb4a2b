cdef enum:
    MOST_TAPS = 16  # of one call of the loop


# Offsets from a window's first cell.
ctypedef struct Taps:
    int count
    Py_ssize_t offsets[MOST_TAPS]
