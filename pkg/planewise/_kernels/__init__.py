"""The Cython kernels. They trust their plans and check nothing."""
