"""Rules, which say how to lay windows over an axis of any length, and the windows that they give."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport INT64_MAX

import numpy as np

cnp.import_array()


cdef extern from *:
    ctypedef long long wide "__int128"  # so that absurd arguments cannot wrap


cdef Py_ssize_t empty_window(const Window* w) noexcept:
    """The first output whose window has no real cell, or -1."""
    cdef Py_ssize_t suspects = 1, output
    if w.dilation > w.size:  # a window can straddle the data; where it falls repeats within `size` outputs
        suspects = max(min(w.outputs, ceil_divide(w.before, w.stride), w.size + 1), 1)
    for output in range(suspects):
        if not taps_within(w, output, Range(0, w.size)):
            return output
    return -1 if taps_within(w, w.outputs - 1, Range(0, w.size)) else w.outputs - 1


cdef object as_int(wide value):
    return (<object><long long>(value >> 64) << 64) + <unsigned long long>value


@cython.final
cdef class Windows:
    """The windows along an axis, for the adapters that cut arrays into blocks."""

    def __init__(self, Window fields):
        self.w = fields

    def __reduce__(self):
        return Windows, (self.w,)

    @staticmethod
    def untouched_axis(Py_ssize_t size):
        return Windows(untouched(size))

    @property
    def size(self):
        return self.w.size

    @property
    def outputs(self):
        return self.w.outputs

    @property
    def taps(self):
        return most_taps(&self.w)

    @property
    def untouched(self):
        return is_untouched(&self.w)

    @property
    def fields(self):
        return self.w

    def cells(self, Py_ssize_t start, Py_ssize_t stop):
        """The cells that some outputs need."""
        cdef Range under = cells_under(&self.w, Range(start, stop))
        return slice(under.start, under.stop)

    def part(self, outputs, cells):
        """The windows of a slice of the outputs, over a slice of the cells."""
        cdef Windows made = Windows.__new__(Windows)
        made.w = self.w
        made.w.size, made.w.outputs = cells.stop - cells.start, outputs.stop - outputs.start
        made.w.after += self.w.size - cells.stop
        made.w.before += cells.start
        if self.w.bins:
            made.w.first_bin += outputs.start
        else:
            made.w.before -= outputs.start * self.w.stride
        return made

    def real_cells(self, bint padded=False):
        """For each window, its first real cell, and how many it has; or the same counting its declared padding."""
        cdef Range cells = Range(-self.w.before, self.w.size + self.w.after) if padded else Range(0, self.w.size)
        cdef cnp.ndarray made = np.empty((2, self.w.outputs), np.intp)
        cdef Py_ssize_t* table = <Py_ssize_t*>cnp.PyArray_DATA(made)
        cdef Py_ssize_t output
        cdef Group group
        for output in range(self.w.outputs):
            group = group_at(&self.w, output, output + 1, cells)
            table[output], table[self.w.outputs + output] = group.first, group.taps
        return made


@cython.final
cdef class Rule:
    def __init__(
        self, Py_ssize_t kernel, Py_ssize_t stride, Py_ssize_t dilation, padding, bint ceil_mode, Py_ssize_t bins=-1
    ):
        """A `kernel` of 0 is the whole axis, and a `stride` of 0 the kernel. `padding` is a pair or its name.

        With `bins`, the rule is adaptive instead, and 0 of them is one for each cell.
        """
        self.given = Window(0, 0, kernel, stride, dilation, 0, 0, bins, 0)
        self.ceil_mode, self.adaptive = ceil_mode, bins >= 0
        if isinstance(padding, str):
            self.padding = padding
        else:
            self.given.before, self.given.after = padding

    def __reduce__(self):
        padding = self.padding or (self.given.before, self.given.after)
        return (
            Rule, (self.given.kernel, self.given.stride, self.given.dilation, padding, self.ceil_mode, self.given.bins)
        )

    def windows(self, Py_ssize_t size, label):
        cdef Windows made = Windows.__new__(Windows)
        self.fit(&made.w, size, label)
        return made

    cdef int fit(self, Window* w, Py_ssize_t size, label) except -1:
        """Lay the windows over an axis, which errors call by its label."""
        cdef Py_ssize_t bins = self.given.bins or size, empty = -1
        if size == 0:
            raise ValueError(f"x has length 0 along {label}, so a window has no real cell")
        if self.adaptive and size % bins == 0:
            w[0] = Window(size, bins, size // bins, size // bins, 1, 0, 0, 0, 0)
            return 0
        if self.adaptive:
            if size > INT64_MAX // bins:
                raise ValueError(f"output_size must be below 2**63 when multiplied by the length, {size}, not {bins}")
            w[0] = Window(size, bins, size, 1, 1, 0, 0, bins, 0)
            return 0
        cdef Py_ssize_t kernel = self.given.kernel or size, stride = self.given.stride or kernel
        cdef wide span = <wide>self.given.dilation * (kernel - 1) + 1, outputs, room
        cdef wide before = self.given.before, after = self.given.after
        if self.padding is not None:
            outputs = ceil_divide(size, stride)
            room = max((outputs - 1) * stride + span - size, 0)
            before = room // 2 if self.padding == "same" else room - room // 2
            after = room - before
        else:
            room = size + before + after - span + (stride - 1) * self.ceil_mode
            outputs = 0 if room < 0 else room // stride + 1
            outputs -= self.ceil_mode and (outputs - 1) * stride >= size + before
        if max(size + before + after, (outputs - 1) * stride + span, span) > INT64_MAX:
            complaint = "spans more than 2**63 cells"
        elif outputs < 1:
            complaint = "leaves no window: the kernel must fit in the padded length"
        else:
            w[0] = Window(
                size, outputs, kernel, stride if outputs > 1 else 1, self.given.dilation if kernel > 1 else 1,
                before, after, 0, 0,
            )
            empty = empty_window(w)
            if empty < 0:
                return 0
            complaint = f"leaves window {empty} with no real cell: every window must reach the data"
        raise ValueError(
            f"along {label}, of length {size}, kernel_size {kernel} with stride {stride}, "
            f"dilation {self.given.dilation} and padding {(as_int(before), as_int(after))} {complaint}"
        )
