"""How a row is cut up for the stencil."""

from planewise._pool.passes cimport *


cdef enum:
    MOST_KERNEL = 5
    MOST_STRIPS = 7


# How the lanes of a strip's taps that are padding are left out.
cdef enum Masks:
    NO_MASKS
    ANY_MASKS
    BY_LOOKUPS  # into just the real cells, which fit one vector
    LEFT_MASKS  # for whole vectors of adjacent cells, on one side only
    RIGHT_MASKS
    BOTH_MASKS  # for rows of adjacent cells that are shorter than a vector


# Columns of vectors that have the same taps along the row.
ctypedef struct Strip:
    Py_ssize_t source  # from the start of a row to the middle cell of its first window
    Py_ssize_t target
    Loop pixels
    Py_ssize_t run  # lanes in each of those
    Py_ssize_t taps[MOST_KERNEL]
    bint paired  # whether its pixels go two at a time
    Masks masked
    Range real[MOST_KERNEL]  # the lanes that are not padding
    Range cells  # for lookups, the real ones, counted from the middle cell of the first window
    unsigned char shares[64]  # of the divisor, for each lane


ctypedef struct Strips:
    int count
    bint are_flat  # whether they take a row as one run, whatever its pixels
    Strip each[MOST_STRIPS]
