"""Small inputs that other libraries got wrong, each tried in every layout, lane and tail."""

import tracemalloc

import numpy as np
import pytest

import planewise as pw
from support import cases

NAN, INF = np.nan, np.inf
FLOATS = [np.dtype("float32"), np.dtype("float16"), np.dtype("float64"), cases.BFLOAT16]
floats = pytest.mark.parametrize("dtype", FLOATS, ids=str)


def check_everywhere(function, data, dtype, expected, *args, **options):
    """Pool copies of the data as planes and as channels, in numbers that fill lanes and leave tails."""
    data, expected = np.array(data, dtype), np.array(expected, np.float64)
    spatial = "DHW"[-data.ndim :]
    for copies in (1, 3, 16, 67):
        for axis, layout in ((0, "C" + spatial), (-1, spatial + "C")):
            result = function(np.stack([data] * copies, axis), *args, layout=layout, **options)
            assert result.dtype == data.dtype
            np.testing.assert_array_equal(result.astype(np.float64), np.stack([expected] * copies, axis), strict=True)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_indices_reach_past_127_pixels(dtype):
    x = np.zeros((1, 12, 12, 1), dtype)
    x[:, 1::2, 1::2] = 5
    y, indices = pw.max_pool(x, 2, layout="NHWC", return_indices=True)
    np.testing.assert_array_equal(y, np.full((1, 6, 6, 1), 5))
    np.testing.assert_array_equal(indices[0, :, :, 0], np.arange(144).reshape(12, 12)[1::2, 1::2])


@pytest.mark.parametrize("dtype", cases.DTYPES, ids=str)
def test_max_takes_every_dtype(dtype):
    check_everywhere(pw.max_pool, [0, 1, 0, 0], dtype, [1, 0], 2)


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64", *FLOATS], ids=str)
def test_the_maximum_does_not_start_at_zero(dtype):
    check_everywhere(pw.max_pool, [[-4, -3], [-2, -1]], dtype, [[-1]], 2)
    check_everywhere(pw.max_pool, [[-4, -3], [-2, -1]], dtype, [[-4, -3], [-2, -1]], 2, padding=1)


@pytest.mark.parametrize("function", cases.SLIDING)
def test_a_window_that_straddles_the_data_is_refused(function):
    with pytest.raises(ValueError, match="no real cell"):
        getattr(pw, function)([1, 1], 2, 1, 1, dilation=3)
    with pytest.raises(ValueError, match="window 2 with no real cell"):
        getattr(pw, function)([1, 1], 2, 1, 3, dilation=3)


def test_unpooling_an_odd_size_leaves_the_peak_in_place():
    x = np.zeros((3, 3))
    x[1, 0] = 1
    np.testing.assert_array_equal(pw.max_unpool(*pw.max_pool(x, 2, return_indices=True), x.shape), x)


@floats
def test_lp_takes_absolute_values(dtype):
    check_everywhere(pw.lp_pool, [-3, 4], dtype, [7], 2, p=1)
    np.testing.assert_allclose(pw.lp_pool([-3.0, 4.0], 2, p=1.5), [(3**1.5 + 8) ** (2 / 3)], rtol=1e-15)
    if dtype != np.float64:
        assert pw.lp_pool(np.array([-3, 4], dtype), 2, p=1.5) == np.array(5.58425038, dtype)


@pytest.mark.parametrize("dtype", cases.DTYPES[:-5], ids=str)
def test_reflect_goes_past_the_length(dtype):
    assert pw.pad(np.array([1, 2, 3], dtype), (0, 4), "reflect").tolist() == [1, 2, 3, 2, 1, 2, 3]


@floats
def test_the_overhang_is_not_padding(dtype):
    check_everywhere(pw.avg_pool, [1, 2, 3, 4, 5], dtype, [1.5, 3.5, 5], 2, ceil_mode=True, divisor="padded")


@pytest.mark.parametrize("dtype", cases.FIRST_CLASS, ids=str)
def test_ceil_mode_makes_no_window_of_padding(dtype):
    check_everywhere(pw.max_pool, [1, 2, 3, 4, 5], dtype, [1, 3, 5], 2, padding=1, ceil_mode=True)


@floats
@pytest.mark.parametrize("nan_policy", ["propagate", "omit"])
@pytest.mark.parametrize(
    ("function", "value"), [(pw.max_pool, NAN), (pw.max_pool, -INF), (pw.min_pool, NAN), (pw.min_pool, INF)]
)
def test_extremes_of_special_values(function, value, nan_policy, dtype):
    check_everywhere(function, np.full((3, 3), value), dtype, [[value]], 3, nan_policy=nan_policy)
    assert function(np.full((3, 3), value, dtype), 3, nan_policy=nan_policy, return_indices=True)[1] == 0


@floats
@pytest.mark.parametrize("nan", [NAN, -NAN])
def test_nan_propagates_from_every_place(nan, dtype):
    for place in range(70):
        row = np.ones(70)
        row[place] = nan
        expected = np.where(np.abs(np.arange(70) - place) <= 1, NAN, 1)
        check_everywhere(pw.max_pool, row, dtype, expected, 3, 1, 1)


@floats
@pytest.mark.parametrize("special", [NAN, INF])
def test_a_special_value_spoils_only_its_own_windows(special, dtype):
    check_everywhere(pw.avg_pool, [special, 1, 1, 1, 1], dtype, [special, special, 1, 1, 1], 3, 1, 1)
    check_everywhere(pw.avg_pool, [special] + [1] * 99, dtype, [special] * 16 + [1] * 84, 31, 1, 15)


@pytest.mark.parametrize("dtype", cases.FIRST_CLASS, ids=str)
def test_ceil_mode_leaves_no_dark_edge(dtype):
    check_everywhere(lambda x, **k: pw.avg_pool(x, 2, ceil_mode=True, dtype=dtype, **k), [100] * 3, dtype, [100, 100])


@floats
def test_omitting_nan(dtype):
    check_everywhere(pw.avg_pool, [NAN, NAN, 1, NAN, 3], dtype, [NAN, 1, 3], 2, ceil_mode=True, nan_policy="omit")


def test_omitting_nan_makes_no_copy():
    x, out = np.full((4001, 4001), NAN, np.float32), np.empty((2001, 2001), np.float32)
    pw.set_num_threads(2)
    tracemalloc.start()
    pw.avg_pool(x, 2, ceil_mode=True, nan_policy="omit", out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 16


@floats
@pytest.mark.parametrize(
    ("shape", "layout"), [((1024, 1024), "HW"), ((1 << 20,), "W"), ((512, 512, 3), "HWC"), ((128, 128, 64), "HWC")]
)
def test_a_large_mean_keeps_its_accuracy(shape, layout, dtype):
    x = np.full(shape, 0.1, dtype)
    accumulator = np.float64 if dtype == np.float64 else np.float32
    result = pw.avg_pool(x, "global", layout=layout).astype(np.float64)
    np.testing.assert_allclose(result, float(x.flat[0]), rtol=0, atol=16 * np.spacing(accumulator(0.1)))


@pytest.mark.parametrize("size", [11, 12, 16, 17, 33, 300])
@pytest.mark.parametrize(("dtype", "code", "zero"), [("uint8", 255, 0), ("uint8", 0, 255), ("int8", -128, 127)])
def test_quantized_sums_do_not_overflow(size, dtype, code, zero):
    check_everywhere(pw.avg_pool, np.full((size, size), code), dtype, [[code]], "global", quant=pw.Quant(0.5, zero))


def test_quantized_gaps_hold_the_zero_point():
    quant = pw.Quant(0.1, 128)
    assert pw.max_unpool(np.uint8([7]), [1], 3, quant=quant).tolist() == [128, 7, 128]
    assert pw.zero_upsample(np.uint8([7, 8]), 2, quant=quant).tolist() == [7, 128, 8]
    assert pw.pad(np.uint8([7]), 1, quant=quant).tolist() == [128, 7, 128]


@pytest.mark.parametrize("dtype", cases.FIRST_CLASS, ids=str)
def test_same_padding_is_never_negative(dtype):
    check_everywhere(pw.max_pool, range(6), dtype, [0, 3], 1, 3, "same")


@pytest.mark.parametrize(("rows", "kernel"), [(500, 21), (64, 15)])
def test_a_pass_may_leave_more_outputs_than_cells(rows, kernel):
    options = {"layout": "NHWC", "kernel_size": (rows, kernel), "stride": (1, 2), "padding": (0, kernel - 1)}
    cases.check_pooling("max_pool", np.ones((1, rows, 1, 64), np.float32), options, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("function", "value"), [(pw.avg_pool, -3.4028235e38), (pw.l2_pool, 2.0**66), (pw.l2_pool, 2.0**-100)]
)
def test_a_mean_that_fits_does_not_overflow(function, value):
    check_everywhere(function, np.full((2, 2), value), "float32", [[np.float32(value)]], 2)


class MaskedWhenRead:
    """As a netCDF4 variable is."""

    def __array__(self, dtype=None, copy=None):
        return np.ma.masked_equal([10.0, 10, 10, -9999], -9999)


def test_a_masked_result_is_as_numpy_would_make_it():
    x = np.ma.MaskedArray(np.arange(8.0), [1, 1, 0, 1, 0, 0, 0, 0], fill_value=-1)
    first, second = pw.avg_pool(x, 2), pw.avg_pool(x, 2)
    made = np.ma.MaskedArray(first.data, first.mask, fill_value=-1)
    assert type(first) is np.ma.MaskedArray
    assert repr(sorted(vars(first).items())) == repr(sorted(vars(made).items()))
    first[0], first.fill_value, first._optinfo["unit"] = 7, 9, "m"
    assert (first.tolist(), second.tolist()) == ([7, 2, 4.5, 6.5], [None, 2, 4.5, 6.5])
    assert (second.fill_value, x.fill_value, second._optinfo) == (-1, -1, {})


@pytest.mark.parametrize("function", [pw.median_pool, pw.mode_pool])
@pytest.mark.parametrize("cells", [126, 127, 128])
def test_a_min_count_beyond_what_bytes_can_count(function, cells):
    x, counts = np.ones(cells, np.uint8), (cells, cells + 1)
    assert [function(x, cells, nodata=9, min_count=least).tolist() for least in counts] == [[1], [9]]
    assert [function(np.ma.asarray(x), cells, min_count=least).tolist() for least in counts] == [[1], [None]]


def test_masked_records_keep_a_flag_for_each_field():
    x = np.ma.MaskedArray(np.array([(1, 2), (3, 4)], "i2,f4"), [True, False])
    padded = pw.pad(x, (0, 1), "wrap")
    assert padded.mask.tolist() == [(True, True), (False, False), (True, True)]
    out = np.ma.zeros(3, x.dtype)
    assert pw.pad(x, (0, 1), "wrap", out=out).mask.tolist() == padded.mask.tolist()
    x.mask["f0"][1] = True
    with pytest.raises(TypeError, match="only some fields"):
        pw.pad(x, 1, "wrap")


@pytest.mark.parametrize("x", [MaskedWhenRead(), MaskedWhenRead().__array__(), [10.0, 10, 10, np.ma.masked]])
def test_a_mask_is_never_dropped(x):
    assert pw.avg_pool(x, 4).tolist() == [10]
    assert pw.pad(x, (0, 1), "edge").tolist() == [10, 10, 10, None, None]
    with pytest.raises(TypeError, match="mask would be lost"):
        pw.avg_pool(x, 4, out=np.empty(1))


def test_a_masked_input_is_left_usable():
    x = np.ma.MaskedArray(np.ones(4, cases.BFLOAT16), [0, 1, 0, 0])
    assert pw.max_pool(x, 2)[:1].count() == x[:1].count() == 1


def test_a_valid_result_never_passes_for_missing():
    assert pw.avg_pool(np.int8([-1, 1, -2, 1, 0, 0]), 2, nodata=0, dtype="int8").tolist() == [1, -1, 0]
    assert pw.avg_pool(np.float32([-1, 1]), 2, nodata=0).item() == np.finfo(np.float32).smallest_subnormal


def test_a_bool_byte_other_than_one_is_true():
    x = np.uint8([255, 0, 255, 255]).view(bool)  # as Pillow gives for a 1-bit image
    assert pw.sum_pool(x, 2).tolist() == [1, 2]
    assert pw.avg_pool(x, 2).tolist() == [0.5, 1]
