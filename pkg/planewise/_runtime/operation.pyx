"""Operations: checked arguments, good for any shape. Each makes a job for the arrays that it is applied to."""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_INCREF, PyObject
from libc.string cimport memcmp

from planewise._geometry.operand cimport MAX_RANK, Operand, fill_dense_strides
from planewise._runtime.job cimport bounds
from planewise._simd.cpu cimport FloatState, restore_floats, use_default_floats

from planewise._runtime.outputs import check_out

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        PyTypeObject* kind, cnp.dtype dtype, int rank, cnp.npy_intp* shape, cnp.npy_intp* strides,
        void* data, int flags, PyObject* base
    )
    object PyArray_Zeros(int rank, cnp.npy_intp* shape, cnp.dtype dtype, bint fortran)


cdef enum:
    SLOTS = 1024
    MOST_TABLE_BYTES = 16 << 20


# The jobs made lately, each in the slot that its signature hashes to. A job is immutable, so threads may share it.
cdef list jobs = [None] * SLOTS
cdef Py_ssize_t table_bytes = 0  # of those
cdef cnp.dtype MASK_DTYPE = cnp.PyArray_DescrFromType(cnp.NPY_BOOL)


def forget_jobs():
    global table_bytes
    with cython.critical_section(jobs):
        dropped = jobs[:]  # so that nothing is freed, and so no other code runs, in here
        jobs[:], table_bytes = [None] * SLOTS, 0
    del dropped


cdef int remember(Job job, Py_ssize_t slot) except -1:
    global table_bytes
    cdef Job evicted
    if table_bytes + job.table_bytes > MOST_TABLE_BYTES:
        forget_jobs()
    with cython.critical_section(jobs):
        evicted, jobs[slot] = jobs[slot], job
        table_bytes += job.table_bytes - (0 if evicted is None else evicted.table_bytes)
    return 0


cdef inline Operand operand_of(cnp.ndarray array) noexcept:
    cdef Operand operand = Operand(0, NULL, NULL, False)
    if array is not None:
        operand.rank, operand.swapped = cnp.PyArray_NDIM(array), not cnp.PyArray_ISNOTSWAPPED(array)
        operand.shape, operand.strides = <Py_ssize_t*>cnp.PyArray_DIMS(array), <Py_ssize_t*>cnp.PyArray_STRIDES(array)
    return operand


cdef inline Py_ssize_t* sign(Py_ssize_t* words, const Operand* operand, bint shaped) noexcept:
    cdef int axis
    words[0] = 2 * operand.rank + operand.swapped
    words += 1
    for axis in range(operand.rank):
        words[0], words[shaped] = operand.shape[axis], operand.strides[axis]
        words += 1 + shaped
    return words


cdef inline bint apart(cnp.ndarray a, cnp.ndarray b) noexcept:
    cdef char* ends[4]
    if a is None or b is None:
        return True
    bounds(a, &ends[0], &ends[1])
    bounds(b, &ends[2], &ends[3])
    return ends[1] <= ends[2] or ends[3] <= ends[0]


cdef inline bint plainly_writable(out, Job job, dtype, cnp.ndarray x, cnp.ndarray second) noexcept:
    return (
        type(out) is cnp.ndarray and <void*>cnp.PyArray_DESCR(out) == <void*>dtype
        and cnp.PyArray_NDIM(out) == job.rank
        and memcmp(cnp.PyArray_DIMS(out), job.shape, job.rank * sizeof(Py_ssize_t)) == 0
        and cnp.PyArray_ISWRITEABLE(out) and cnp.PyArray_ISONESEGMENT(out) and apart(out, x) and apart(out, second)
    )


cdef inline bint laid_out_for(cnp.ndarray target, Job job, int result) noexcept:
    return target is None or not memcmp(cnp.PyArray_STRIDES(target), job.strides[result], job.rank * sizeof(Py_ssize_t))


cdef inline cnp.ndarray new_result(Job job, int result, cnp.dtype dtype):
    Py_INCREF(dtype)  # which NumPy steals
    if job.wants_zeros:
        return PyArray_Zeros(job.rank, <cnp.npy_intp*>job.shape, dtype, False)
    return PyArray_NewFromDescr(
        <PyTypeObject*>cnp.ndarray, dtype, job.rank, <cnp.npy_intp*>job.shape, <cnp.npy_intp*>job.strides[result],
        NULL, 0, NULL,
    )


cdef Operand described(tuple shape, Py_ssize_t item_size, Py_ssize_t* sizes, Py_ssize_t* strides) except *:
    """A C-ordered array of this shape."""
    cdef int axis
    for axis in range(len(shape)):
        sizes[axis] = shape[axis]
    fill_dense_strides(strides, sizes, NULL, len(shape), item_size)
    return Operand(len(shape), sizes, strides, False)


cdef class Operation:
    """Its inputs must have the dtypes, and x the rank, that its arguments were checked for."""

    def __init__(self, str name, tuple dtypes):
        self.name, self.dtypes = name, dtypes

    cdef cnp.dtype second_dtype(self):
        return self.dtypes[1] if len(self.dtypes) == 2 else MASK_DTYPE if self.gives_mask else None

    cdef Job make_job(self, const Operands* operands):
        """Check what depends on the shapes, and plan the work."""
        raise NotImplementedError

    cdef Job job_for(self, const Operands* operands):
        cdef Py_ssize_t words[6 * MAX_RANK + 4]
        cdef Py_ssize_t* end = sign(sign(words, &operands.x, True), &operands.second, True)
        end = sign(sign(end, &operands.target, False), &operands.second_target, False)
        cdef Py_ssize_t size = (end - words) * sizeof(Py_ssize_t), i
        cdef size_t mixed = <size_t><void*>self
        for i in range(end - words):
            mixed = mixed * 31 + words[i]
        cdef Py_ssize_t slot = (mixed * 0x9E3779B97F4A7C15ULL >> 40) % SLOTS
        cdef Job job
        with cython.critical_section(jobs):
            job = jobs[slot]
        if job is not None and job.operation is self and PyBytes_GET_SIZE(job.signature) == size:
            if memcmp(PyBytes_AS_STRING(job.signature), words, size) == 0:
                return job
        cdef FloatState state = use_default_floats()
        try:
            job = self.make_job(operands)
        finally:
            restore_floats(state)
        job.operation, job.signature = self, PyBytes_FromStringAndSize(<char*>words, size)
        remember(job, slot)
        return job

    def job(self, *specs):
        """The job for C-ordered inputs of these shapes and dtypes."""
        cdef Py_ssize_t sizes[4][MAX_RANK]
        cdef Operands operands
        operands.second = operands.target = operands.second_target = operand_of(None)
        operands.x = described(specs[0].shape, specs[0].dtype.itemsize, sizes[0], sizes[1])
        if len(specs) > 1:
            operands.second = described(specs[1].shape, specs[1].dtype.itemsize, sizes[2], sizes[3])
        return self.job_for(&operands)

    cpdef apply(self, cnp.ndarray x, cnp.ndarray second=None, out=None):
        """The result, or a pair of them."""
        cdef Operands operands = Operands(operand_of(x), operand_of(second), operand_of(None), operand_of(None))
        cdef Job job = self.job_for(&operands)
        cdef bint pair = len(self.dtypes) == 2
        cdef cnp.ndarray target, second_target = None
        if out is None:
            target = new_result(job, 0, self.dtypes[0])
            if pair:
                second_target = new_result(job, 1, self.dtypes[1])
        elif not pair and plainly_writable(out, job, self.dtypes[0], x, second):
            target = out
        elif (
            pair and type(out) is tuple and len(<tuple>out) == 2
            and plainly_writable((<tuple>out)[0], job, self.dtypes[0], x, second)
            and plainly_writable((<tuple>out)[1], job, self.dtypes[1], x, second)
            and apart((<tuple>out)[0], (<tuple>out)[1])
        ):
            target, second_target = <tuple>out
        else:
            targets = check_out(out, job.result_shape, self.dtypes, [x] if second is None else [x, second])
            target, second_target = targets[0], targets[1] if pair else None
        if self.gives_mask:
            second_target = new_result(job, 1, MASK_DTYPE)
        if out is not None and not (laid_out_for(target, job, 0) and laid_out_for(second_target, job, 1)):
            operands.target, operands.second_target = operand_of(target), operand_of(second_target)
            job = self.job_for(&operands)
        if job.phases:
            job.run(x, second, target, second_target, out is None)
        return target if second_target is None else (target, second_target)
