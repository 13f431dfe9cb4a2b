"""Every pooling function against the naive reference."""

import numpy as np
import pytest

from planewise._kernels.codes import Method
from support import cases, memory


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("dtype", cases.DTYPES, ids=str)
@pytest.mark.parametrize("function", cases.POOLS)
def test_random_calls(function, dtype):
    for seed in cases.seeds(6):
        rng = np.random.default_rng([seed, cases.POOLS.index(function), cases.DTYPES.index(dtype)])
        cases.check_pooling(function, *cases.pooling_case(rng, function, dtype), rng)


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("function", cases.POOLS)
def test_any_strides(function):
    for seed in cases.seeds(50):
        rng = np.random.default_rng([seed, cases.POOLS.index(function), 100])
        cases.check_pooling(function, *cases.pooling_case(rng, function), rng, memory.FORMS)


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("method", Method, ids=lambda method: method.name)
def test_each_method_wherever_it_applies(method, any_method):
    any_method(method)
    for seed in cases.seeds(80):
        rng = np.random.default_rng([seed, method, 200])
        function = cases.pick(rng, cases.POOLS)
        cases.check_pooling(function, *cases.pooling_case(rng, function), rng)


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("function", cases.SLIDING)
def test_strides_that_skip_most_cells(function):
    for seed in cases.seeds(12):
        rng = np.random.default_rng([seed, 400])
        x = cases.values(rng, (9, 24, 41, 67), cases.pick(rng, cases.FIRST_CLASS))
        skips = [cases.pick(rng, [(1, 8), (2, 4), (3, 7), (9, 19)]) for _ in range(2)]
        kernel, stride = zip((5, 1), cases.pick(rng, [(9, 2), skips[0]]), skips[1], strict=True)
        options = {"layout": "DHWC", "kernel_size": kernel, "stride": stride, "padding": "same"}
        cases.check_pooling(function, x, options | cases.options_for(rng, function, x.dtype), rng, memory.FORMS)


def test_windows_whose_folds_could_merge_into_one_run(any_method):
    """A stride of exactly the pixels in a fold makes neighbouring windows contiguous."""
    any_method(Method.COLLAPSE)
    rng = np.random.default_rng(0)
    for stride in (2, 4, 8, 16, 32):
        options = {"layout": "HW", "kernel_size": (1, 2 * stride + 1), "stride": (1, stride), "padding": (0, stride)}
        cases.check_pooling("avg_pool", rng.random((3, 300), np.float32), options, rng)


@pytest.mark.parametrize("function", cases.POOLS)
def test_arrays_large_enough_for_threads(function):
    for seed in cases.seeds(4):
        rng = np.random.default_rng([seed, cases.POOLS.index(function), 300])
        x, options = cases.pooling_case(rng, function, budget=400_000)
        while x.size < 100_000:
            x, options = cases.pooling_case(rng, function, budget=400_000)
        cases.check_pooling(function, x, options, rng, ("dense", "dense", "crop"))


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8", "int8"])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("size", cases.BOUNDARIES)
def test_both_sides_of_each_vector_boundary(size, layout, dtype):
    rng = np.random.default_rng(size)
    x = cases.values(rng, (1, 2, 3, size) if layout == "NCHW" else (1, 3, 5, size), dtype)
    quant = {"quant": cases.quant_for(rng, x.dtype)} if x.itemsize == 1 else {}
    for function, extra in [
        ("max_pool", {}),
        ("max_pool", {"return_indices": True}),
        ("avg_pool", {}),
        ("l2_pool", {}),
    ]:
        for stride in (1, 2):
            options = {"layout": layout, "kernel_size": 3, "stride": stride, "padding": 1, **quant, **extra}
            cases.check_pooling(function, x, options, rng)
