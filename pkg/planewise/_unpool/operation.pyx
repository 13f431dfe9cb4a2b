"""An unpooling operation: the checks of its shapes, and the choice of a job."""

from libc.string cimport memcmp

from planewise._geometry.operand cimport *
from planewise._runtime.job cimport Job
from planewise._runtime.operation cimport Operation
from planewise._simd.types cimport *
from planewise._unpool.dense cimport DenseJob, plan_dense
from planewise._unpool.scatter cimport Scatter
from planewise._unpool.strided cimport StridedJob, plan_strided
from planewise._unpool.tiled cimport TiledJob, plan_tiled


cdef bint is_scrambled(const int* order, const Py_ssize_t* shape, int rank) noexcept:
    """Whether any axis but the innermost is out of its place."""
    cdef int latest = -1, place
    for place in range(rank - 1):
        if shape[order[place]] > 1:
            if order[place] < latest:
                return True
            latest = order[place]
    return False


cdef class UnpoolOperation(Operation):
    """See `Unpooling` for what it does."""

    cdef readonly object description
    cdef Scatter scatter
    cdef int swap

    def __init__(self, description):
        dtype, zero, codes = description.dtype, description.zero, description.codes
        self.description, self.name, self.dtypes = description, description.name, (dtype,)
        self.swap = dtype.itemsize // (1 + (dtype.kind == "c")) if dtype.kind in "iufc" else 1
        self.scatter.values.size, self.scatter.values.adds, self.scatter.zero = dtype.itemsize, ANY_TYPE, <bytes>zero
        if codes:
            self.scatter.values.codes = <bytes>codes
        if description.adds and dtype.kind in "biu":
            self.scatter.values.adds = BOOL if dtype.kind == "b" else signed_type(dtype.itemsize)
        elif description.adds:
            self.scatter.values.adds = (
                BF16 if dtype.name == "bfloat16" else F16 if self.swap == 2 else real_type(self.swap)
            )
        self.scatter.index_size = description.index_dtype.itemsize
        self.scatter.signed_indices = description.index_dtype.kind == "i"
        self.scatter.outside = sum([1 << <object>axis for axis in description.space.outside])

    def __reduce__(self):
        return UnpoolOperation, (self.description,)

    cdef int lay_out(self, Job job, const Operands* given, const int* order) except -1:
        job.rank, job.operation = given.x.rank, self
        for axis, size in enumerate(self.description.shape):
            job.shape[axis] = size
        return job.lay_out(0, &given.target, order, self.dtypes[0])

    cdef Job make_job(self, const Operands* given):
        cdef const Operand* x = &given.x
        cdef int order[MAX_RANK]
        cdef unsigned long long pooled = -1
        cdef int axis
        if given.second.rank != x.rank or memcmp(given.second.shape, x.shape, x.rank * sizeof(Py_ssize_t)):
            raise ValueError(
                f"indices must have the shape of x, {as_tuple(x.shape, x.rank)}, "
                f"not {as_tuple(given.second.shape, given.second.rank)}"
            )
        for axis in self.description.kept:
            pooled ^= 1ULL << axis
            if self.description.shape[axis] != x.shape[axis]:
                raise ValueError(
                    "shape must be that of the array that was pooled, with the N and C of x "
                    f"{as_tuple(x.shape, x.rank)}, not {self.description.shape}"
                )
        find_memory_order(order, x.shape, x.strides, x.rank, pooled)
        if is_scrambled(order, x.shape, x.rank):  # then a result in the order of the indices is far quicker
            for axis in range(x.rank):
                order[axis] = axis
        cdef StridedJob strided = StridedJob.__new__(StridedJob)
        cdef DenseJob dense = DenseJob.__new__(DenseJob)
        self.lay_out(strided, given, order)
        self.lay_out(dense, given, order)
        strided.scatter = self.scatter
        strided.scatter.swap = self.swap if x.swapped else 1
        dense.scatter, dense.fallback = strided.scatter, strided
        plan_strided(strided, given)
        if not plan_dense(dense, given, order):
            return strided
        cdef TiledJob tiled = TiledJob.__new__(TiledJob)
        self.lay_out(tiled, given, order)
        return tiled if plan_tiled(tiled, dense, given, order) else dense
