"""The rows of the migration table for scikit-image and SciPy."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import block_reduce

import planewise as pw

X = np.random.default_rng(0).random((37, 50))


@pytest.mark.parametrize(
    ("reduce", "function", "options"),
    [(np.max, pw.max_pool, {}), (np.sum, pw.sum_pool, {}), (np.mean, pw.avg_pool, {"divisor": "kernel"})],
)
def test_block_reduce(reduce, function, options):
    np.testing.assert_allclose(function(X, 4, ceil_mode=True, **options), block_reduce(X, 4, reduce), rtol=1e-14)


def test_block_reduce_with_nan():
    x = np.where(X < 0.1, np.nan, X)
    expected = block_reduce(x, 4, np.nanmean, cval=np.nan)
    np.testing.assert_allclose(pw.avg_pool(x, 4, ceil_mode=True, nan_policy="omit"), expected, rtol=1e-14)


@pytest.mark.parametrize("size", [4, 9])
def test_maximum_filter(size):
    np.testing.assert_array_equal(
        pw.max_pool(X, size, 1, "same_lower"), ndimage.maximum_filter(X, size, mode="nearest")
    )
