"""Every pooling function against the naive reference."""

import numpy as np
import pytest

import planewise as pw
from planewise._kernels.codes import Method
from planewise._planning.pooling import tiles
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


def check_by(kernel, function, x, options, rng, forms=("dense",)):
    """Check a call, and tell whether its plan names that kernel."""
    cases.check_pooling(function, x, options, rng, forms)
    return kernel in repr(pw.plan(getattr(pw, function), x, **options))


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("dtype", cases.FIRST_CLASS, ids=str)
@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (3, 2), (5, 1)])
def test_rolls_over_every_kind_of_edge(kernel, stride, dtype, any_method):
    any_method(Method.ROLL)
    rolled = 0
    for seed in cases.seeds(24):
        rng = np.random.default_rng([seed, kernel, stride, 500])
        function = cases.pick(rng, ["max_pool", "min_pool", "avg_pool", "avg_pool", "l2_pool", "sum_pool"])
        layout, channels = cases.pick(rng, [("NCHW", 1), ("NCHW", 5), ("NHWC", 3), ("NHWC", 64), ("NHWC", 107)])
        sizes = {"N": 2, "C": channels, "H": rng.integers(kernel, 15), "W": cases.pick(rng, [5, 17, 35, 70])}
        padding = [tuple(map(int, rng.integers(0, kernel // 2 + 1, 2))) for _ in "HW"]
        if rng.integers(3) == 0:  # so few rows that a window lacks some at both ends
            sizes["H"], padding[0] = rng.integers(1, kernel), (kernel // 2,) * 2
        x = cases.values(rng, tuple(int(sizes[axis]) for axis in layout), dtype)
        options = {"layout": layout, "kernel_size": (kernel, int(rng.integers(2, kernel + 1)) | 1), "padding": padding}
        options |= cases.options_for(rng, function, x.dtype) | {"stride": stride, "nan_policy": "propagate"}
        options = {name: value for name, value in options.items() if name not in ("return_indices", "index_space")}
        rolled += check_by("roll", function, x, options, rng, ("dense", "dense", "crop"))
    assert rolled or tiles._MOST_BYTES < 4096  # such tiles are halved, and do not roll


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("dtype", cases.FIRST_CLASS, ids=str)
def test_cascades_of_every_width(dtype, any_method):
    any_method(Method.CASCADE)
    rng, cascaded = np.random.default_rng(600), 0
    for kernel in range(5, 33):
        x = cases.values(rng, (5, cases.pick(rng, [1, 3, 19, 64, 150]), cases.pick(rng, [1, 1, 2, 3])), dtype)
        before = int(rng.integers(max(kernel - x.shape[1], 0), kernel))
        padding = [(1, 0), (before, int(rng.integers(kernel)))]
        options = {"layout": "HWC", "kernel_size": (2, kernel), "stride": 1, "padding": padding}
        cascaded += check_by(
            "cascade", cases.pick(rng, ["max_pool", "min_pool", "avg_pool", "sum_pool"]), x, options, rng
        )
    assert cascaded


@pytest.mark.parametrize("dtype", cases.FIRST_CLASS, ids=str)
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("function", ["avg_pool", "max_pool", "sum_pool"])
def test_global_pools_of_many_channels(function, layout, dtype):
    rng = np.random.default_rng(700)
    for height, width, channels in [
        (7, 7, 2051),
        (4, 4, 5),
        (1, 17, 300),
        (5, 7, 1024),
        (6, 6, 4),
        (14, 14, 261),
        (30, 31, 24),
    ]:
        shape = (2, channels, height, width) if layout == "NCHW" else (2, height, width, channels)
        cases.check_pooling(function, cases.values(rng, shape, dtype), {"layout": layout, "kernel_size": "global"}, rng)


@pytest.mark.parametrize("dtype", cases.FIRST_CLASS, ids=str)
@pytest.mark.parametrize(
    ("layout", "shape"), [("NCHW", (2, 37, 45, 51)), ("HW", (433, 801)), ("NHWC", (2, 41, 39, 96))]
)
@pytest.mark.parametrize(("kernel", "stride", "padding"), [(2, 2, 0), (3, 3, 0), (3, 1, 1), (3, 2, 1), (5, 1, 2)])
def test_threads_that_join_their_tiles(kernel, stride, padding, layout, shape, dtype):
    rng = np.random.default_rng(800)
    options = {"layout": layout, "kernel_size": kernel, "stride": stride, "padding": padding}
    x = cases.values(rng, shape, dtype)
    for function in (pw.max_pool, pw.avg_pool):
        results = set()
        for threads in (1, 2, 7):
            pw.set_num_threads(threads)
            results.add(function(x, **options).tobytes())
        assert len(results) == 1


@pytest.mark.parametrize("dtype", cases.FIRST_CLASS, ids=str)
@pytest.mark.parametrize("function", ["avg_pool", "l2_pool", "max_pool"])
def test_long_folds_that_an_edge_makes_short(function, dtype, any_method):
    any_method(Method.FOLD)
    rng = np.random.default_rng(900)
    options = {"layout": "WC", "kernel_size": 21, "padding": 10}
    options |= {"return_indices": True} if function == "max_pool" else {"divisor": "kernel"}
    cases.check_pooling(function, cases.values(rng, (70, 40), dtype), options, rng)


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("dtype", ["float32", "uint8", "float16"])
@pytest.mark.parametrize("function", ["avg_pool", "max_pool"])
def test_slides_in_sets_of_every_size(function, dtype, any_method):
    any_method(Method.SLIDE)
    rng = np.random.default_rng(1000)
    for kernel, height, width in [(4, 9, 70), (9, 13, 7), (16, 50, 67), (21, 75, 5), (33, 101, 33)]:
        options = {"layout": "HW", "kernel_size": (kernel, 2), "stride": 1, "padding": cases.pick(rng, [0, "same"])}
        assert check_by("slide", function, cases.values(rng, (height, width), dtype), options, rng)


@pytest.mark.parametrize("kernel", [(3, 2), (2, 1), (1, 4)])
def test_threads_keep_the_sign_of_a_zero_sum(kernel):
    x = np.full((61, 24, 100), -0.0, np.float32)
    results = set()
    for threads in (1, 2, 3, 7):
        pw.set_num_threads(threads)
        results.add(pw.sum_pool(x, kernel, (kernel[0], 4), layout="CHW").tobytes())
    assert len(results) == 1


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
