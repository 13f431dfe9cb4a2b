"""The promises about rounding, at their edges."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import planewise as pw
from support import cases, reference


@pytest.mark.parametrize("rounding", ["half_away", "half_even", "litert", "even_code"])
@pytest.mark.parametrize("zero_point", [0, 1, 128, 255])
@pytest.mark.parametrize("cells", [*range(1, 13), 16, 25, 49, 128, 129])
def test_every_sum_of_8_bit_codes_rounds_exactly(cells, zero_point, rounding):
    sums = np.arange(255 * cells + 1)
    x = ((sums[:, None] + np.arange(cells)) // cells).astype(np.uint8)
    expected = reference.rounded((sums - zero_point * cells) / cells, rounding, x.dtype, zero_point)
    for data, layout in ((x, "CW"), (x.T.copy(), "WC")):
        result = pw.avg_pool(data, cells, layout=layout, quant=pw.Quant(0.1, zero_point), rounding=rounding)
        np.testing.assert_array_equal(result.ravel(), expected)


@pytest.mark.parametrize("dtype", [np.dtype("float16"), cases.BFLOAT16], ids=str)
def test_every_16_bit_float_converts_and_orders_rightly(dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype)
    with np.errstate(all="ignore"):
        wide = x.astype(np.float64)
        np.testing.assert_array_equal(pw.avg_pool(x, 1, dtype="float64"), wide)
        # The means of neighbours are all the ties; a hair to each side must not be rounded twice.
        for nudge in (1, 1 + 2.0**-40, 1 - 2.0**-40):
            real = (wide[:-1] + wide[1:]) / 2 * nudge
            real = real[~(np.abs(real) < 2.0**-126)]
            np.testing.assert_array_equal(
                pw.avg_pool(real, 1, dtype=dtype).astype(float), reference.nearest(real, dtype)
            )
    rng = np.random.default_rng(0)
    for function in ("max_pool", "min_pool"):
        for extra in ({}, {"nan_policy": "omit"}, {"return_indices": True}):
            cases.check_pooling(
                function,
                rng.permutation(x.view(np.uint16)).view(dtype),
                {"layout": "W", "kernel_size": 2, **extra},
                rng,
            )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("kernel", [(1, 16), (1, 33), (1, 200), (16, 16), (31, 31), (33, 33), (64, 1), (100, 100)])
@pytest.mark.parametrize(("stride", "channels"), [(1, 1), (1, 17), (3, 1), (None, 1), (None, 17)])
def test_small_cells_are_not_lost_beside_a_large_one(stride, channels, kernel, dtype):
    tiny = np.finfo(dtype).eps / 2.01  # each of which, added to 1, is lost
    x = np.full((kernel[0] + 9, kernel[1] + 40, channels), tiny, dtype)
    x[0, 0] = 1
    result = pw.sum_pool(x, kernel, stride, layout="HWC")[0, 0, 0]
    assert (
        abs(Fraction(float(result)) - 1 - Fraction(float(x[-1, -1, 0])) * (np.prod(kernel).item() - 1))
        <= 16 * np.finfo(dtype).eps
    )


@pytest.mark.parametrize(("dtype", "value"), [("uint32", 2**32 - 2), ("int32", -(2**31)), ("int32", 2**31 - 2)])
@pytest.mark.parametrize("rounding", ["half_away", "half_even"])
def test_the_mean_of_millions_of_32_bit_integers_is_exact(dtype, value, rounding):
    size = 2**23
    for ones, up in ((size // 2 - 1, False), (size // 2, value > 0 and rounding == "half_away"), (size // 2 + 1, True)):
        x = np.full(size, value, dtype)
        x[:ones] += 1
        assert pw.avg_pool(x, "global", dtype=dtype, rounding=rounding).item() == value + up
        assert pw.sum_pool(x, "global").item() == value * size + ones


def test_narrowing_saturates_and_refuses_nan():
    x = np.array([np.inf, -np.inf, 1e30, 2.5, -2.5, 0.49999999999999994])
    for dtype in [*cases.DTYPES[-4:], np.dtype("int8"), np.dtype("uint16")]:
        low, high = reference.limits(dtype)
        assert pw.sum_pool(x, 1, dtype=dtype).tolist() == [high, low, high, 3, max(-3, low), 0]
        with pytest.raises(ValueError, match="nodata"):
            pw.avg_pool(np.float32([500, np.nan]), 2, dtype=dtype)


@pytest.mark.parametrize("dtype", [*map(np.dtype, ["float32", "float64", "float16"]), cases.BFLOAT16], ids=str)
@pytest.mark.parametrize("function", ["avg_pool", "l2_pool", "lp_pool", "sum_pool", "median_pool"])
def test_results_that_fit_are_right_however_large_or_tiny_the_cells(function, dtype):
    info = ml_dtypes.finfo(dtype)
    sizes = [
        float(info.max),
        float(info.max) ** 0.6,
        float(info.tiny) ** 0.6,
        float(info.tiny),
        float(info.smallest_subnormal) * 64,
    ]
    for seed in cases.seeds(30):
        rng = np.random.default_rng([seed, 11])
        x, options = cases.pooling_case(rng, function, dtype, budget=400)
        options.pop("dtype", None)
        scales = rng.choice([cases.pick(rng, sizes), cases.pick(rng, [*sizes, 1])], x.shape)
        x = (scales * rng.uniform(cases.pick(rng, [-1, 0.9]), 1, x.shape)).astype(dtype)
        cases.check_pooling(function, x, options | ({"p": cases.pick(rng, [0.5, 2, 3])} if "p" in options else {}), rng)


@pytest.mark.portable
def test_the_mean_of_billions_of_32_bit_integers_does_not_wrap():
    x = np.broadcast_to(np.full(50_000, 2**32 - 1, np.uint32), (50_000, 50_000))
    assert pw.avg_pool(x, "global").item() == 2**32 - 1


def test_three_passes_keep_the_bound_between_them():
    x = np.zeros((38, 38, 38, 8), np.float32)
    small = [*range(8), 9, 10, 12, 16, 20, 24, 28, 29, 30]
    x[small, 8, 8] = x[8, small, 8] = x[8, 8, small] = 2.0**-24
    x[8, 8, 8] = 1
    assert abs(float(pw.sum_pool(x, 31, 1, layout="DHWC")[0, 0, 0, 0]) - (1 + 51 * 2.0**-24)) <= 16 * 2.0**-23


@pytest.mark.parametrize("kernel", [2, 31, 1000, "global"])
def test_a_small_spread_around_a_large_mean(kernel):
    x = np.random.default_rng(0).normal(288, 0.05, 3000).astype(np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(float), x.size if kernel == "global" else kernel)
    np.testing.assert_allclose(pw.var_pool(x, kernel, 1), windows.var(-1), rtol=1e-6)
    assert not pw.std_pool(np.full(3000, 288.1, np.float32), kernel, 1).any()


@pytest.mark.parametrize("p", [0.1, 0.5, 1.5, 3, 7.3, 40])
def test_powers_are_accurate_across_the_range(p):
    x = 2.0 ** np.random.default_rng(0).uniform(-1070, 1023, 2000)
    np.testing.assert_allclose(pw.lp_pool(x, 1, p=p), x, rtol=4 * np.finfo(float).eps * max(1, 1 / p), atol=5e-324)
    np.testing.assert_array_equal(pw.lp_pool([0, np.inf, -np.inf, np.nan], 1, p=p), [0, np.inf, np.inf, np.nan])


def test_extreme_scales_saturate():
    x = np.int8([-1, 0, 1])
    for function in (pw.max_pool, pw.avg_pool):
        assert function(x, 1, quant=pw.Quant(1e300, 0), out_quant=pw.Quant(1e-300, 5)).tolist() == [-128, 5, 127]
        assert function(x, 1, quant=pw.Quant(1e-300, 0), out_quant=pw.Quant(1e300, 5)).tolist() == [5, 5, 5]


@pytest.mark.parametrize("share", [1, 2, 4])
@pytest.mark.parametrize(
    ("kernel", "stride"), [((33, 33), 1), ((31, 31), 1), ((33, 33), (1, 2)), ((33, 256), (1, 256)), ((17, 5), 1)]
)
def test_sums_that_lose_the_most_to_rounding(kernel, stride, share):
    """Each cell in line with a large one, or each few of them, is just too small to change it."""
    x = np.zeros((120, 1024), np.float32)
    x[60, :] = x[:, 496] = 0.99 * 2.0**-24 / share
    x[60, 496] = 1
    exact = x.astype(np.float64)
    for axis, (cells, step) in enumerate(zip(kernel, np.broadcast_to(stride, 2), strict=True)):
        windows = np.lib.stride_tricks.sliding_window_view(exact, cells, axis)
        exact = windows.take(range(0, windows.shape[axis], step), axis).sum(-1)
    assert np.abs(pw.sum_pool(x, kernel, stride) - exact).max() <= 16 * 2.0**-23


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32"])
@pytest.mark.parametrize("kernel", [3001, 70_001, 9_000_001])
def test_integer_means_of_long_windows_that_edges_cut(kernel, dtype):
    x = np.random.default_rng(0).integers(0, 256, kernel + 40, np.uint8).astype(dtype)
    starts = np.arange(-50, 91)
    sums = np.concatenate([[0], np.cumsum(x, dtype=np.int64)])
    low, high = np.maximum(starts, 0), np.minimum(starts + kernel, len(x))
    expected = (2 * (sums[high] - sums[low]) + high - low) // (2 * (high - low))
    np.testing.assert_array_equal(pw.avg_pool(x, kernel, 1, 50, dtype=dtype), expected)


def test_integer_means_of_a_few_cells_and_much_padding():
    x, options = np.full(100, 255, np.uint8), {"divisor": "padded", "ceil_mode": True, "dtype": "uint8"}
    # The second window has 50 cells, and only 2550 of its 3000 lie within the padding.
    assert pw.avg_pool(x, 3000, 2500, [(2450, 2500)], **options).tolist() == [9, 5]


def test_half_sums_that_overflow_are_infinite():
    x = np.float16([6e4, 6e4, -6e4, 1, -6e4, -6e4, -6e4, 0, 6e4, 6e4, 0, 0])
    assert pw.sum_pool(x, 4).tolist() == [6e4, -np.inf, np.inf]


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
def test_a_requantized_extremum_keeps_the_ends_of_its_range_beside_a_mask(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = np.ma.MaskedArray(np.array([high, 3, low, 3, 3, 3], dtype), [0, 1, 0, 1, 1, 1])
    for function in (pw.min_pool, pw.max_pool):
        result = function(x, 2, quant=pw.Quant(0.5, 0), out_quant=pw.Quant(1, 5))
        assert result.tolist() == [(high + 1) // 2 + 5, low // 2 + 5, None]
