"""Arrays of more than 2**31 elements are right at their far end. Opt in with `make test-huge`."""

import numpy as np
import pytest

import planewise as pw
from support import cases, reference

pytestmark = pytest.mark.huge
SIDE = 46_400


@pytest.fixture(scope="module")
def x():
    """Zeros, which take no memory until they are written, with data in the last corner."""
    x = np.zeros((SIDE, SIDE), np.uint8)
    assert x.size > 2**31
    x[-64:, -64:] = np.random.default_rng(0).integers(1, 256, (64, 64))
    return x


@pytest.mark.parametrize("function", cases.POOLS)
def test_pooling(function, x):
    adaptive = function.startswith("adaptive")
    result = getattr(pw, function)(x, SIDE // 8 if adaptive else 8)
    cases.assert_right(result[-8:, -8:], reference.pool(function, x[-64:, -64:], "HW", kernel_size=8))
    assert np.count_nonzero(result) == 64


def test_a_result_as_large_as_the_input(x):
    np.testing.assert_array_equal(pw.max_pool(x.ravel(), 3, 1)[-50:], pw.max_pool(x[-1, -52:], 3, 1))
    assert pw.sum_pool(x, "global").item() == x[-64:, -64:].sum()


@pytest.mark.parametrize("space", ["item", "tensor"])
def test_indices_and_unpooling(space, x):
    y, indices = pw.max_pool(x, 8, return_indices=True, index_space=space)
    assert indices.max() > 2**31
    np.testing.assert_array_equal(x.ravel()[indices[-8:]], y[-8:])
    corner = reference.pool("max_pool", x[-64:, -64:], "HW", kernel_size=8, return_indices=True)
    expected = reference.unpool(corner.low, corner.indices, (64, 64), "HW")
    np.testing.assert_array_equal(pw.max_unpool(y, indices, x.shape, index_space=space)[-64:, -64:], expected)


def test_pad(x):
    np.testing.assert_array_equal(pw.pad(x, 3, "reflect")[-40:, -40:], np.pad(x[-64:, -64:], 3, "reflect")[-40:, -40:])


def test_zero_upsample(x):
    expected = reference.upsample(x[-64:, -64:], (1, 2), 1, "HW")
    np.testing.assert_array_equal(pw.zero_upsample(x, (1, 2), 1)[-40:, -40:], expected[-40:, -40:])
