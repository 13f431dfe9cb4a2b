"""Padding, upsampling and unpooling against the naive reference and NumPy."""

import ml_dtypes
import numpy as np
import pytest

import planewise as pw
from support import cases, memory, reference

DTYPES = [*cases.DTYPES, np.dtype("complex64"), np.dtype("complex128")]
FORMS = ("dense",) * 4 + memory.FORMS
MODES = ["constant", "edge", "reflect", "symmetric", "wrap"]


def check(function, arrays, options, expected, rng):
    for result in cases.run_fenced(function, arrays, options, rng, FORMS):
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        assert result.tobytes() == expected.tobytes(), options


def random_pad(rng, mode, widths):
    rank = rng.integers(1, 6)
    x = cases.values(rng, cases.shape_for(rng, "NCDHW"[-rank:], 5000), cases.pick(rng, DTYPES))
    while True:
        pad_width = [cases.pick(rng, [(0, 0), (cases.pick(rng, widths), cases.pick(rng, widths))]) for _ in range(rank)]
        if np.prod(np.sum(pad_width, 1) + x.shape) < 200_000:
            break
    options = {"pad_width": pad_width, "mode": mode}
    if mode == "constant":
        options["constant_values"] = rng.integers(
            0, 2 if x.dtype == bool else 9, cases.pick(rng, [(), (2,), (rank, 2)])
        ).tolist()
    return x, options


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("mode", MODES)
def test_pad_equals_numpy(mode):
    for seed in cases.seeds(80):
        rng = np.random.default_rng([seed, MODES.index(mode)])
        x, options = random_pad(rng, mode, [0, 1, 1, 2, 4, 17, 70, 300])
        check(pw.pad, [x], options, np.pad(x, **options), rng)


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("mode", MODES)
def test_negative_widths_crop_first(mode):
    for seed in cases.seeds(60):
        rng = np.random.default_rng([seed, MODES.index(mode), 1])
        x, options = random_pad(rng, mode, [-9, -2, -1, 0, 1, 3, 12])
        lengths = np.sum(options["pad_width"], 1) + x.shape
        kept = np.minimum(options["pad_width"], 0).sum(1) + x.shape
        if (lengths < 0).any() or (mode != "constant" and ((kept <= 0) & (lengths > 0)).any()):
            with pytest.raises(ValueError, match=r"crops more|none left"):
                pw.pad(x, **options)
        else:
            check(pw.pad, [x], options, reference.pad(x, **options), rng)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
@pytest.mark.parametrize("channels", [1, 3])
def test_bordered_rows_of_every_length(channels, dtype):
    rng, bordered = np.random.default_rng(channels), 0
    for width in range(1, 140):
        x = cases.values(rng, (2, width, channels), dtype)
        edges = tuple(rng.integers(0, 6, 2).tolist())
        options = {"pad_width": ((1, 0), edges, (0, 0)), "mode": cases.pick(rng, MODES)}
        check(pw.pad, [x], options, np.pad(x, **options), rng)
        bordered += "bordered" in repr(pw.plan(pw.pad, x, **options))

        stride = int(rng.integers(2, 6))
        expected = np.zeros((3, (width - 1) * stride + 1 + sum(edges), channels), dtype)
        expected[::2, edges[0] :: stride][:, :width] = x
        check(pw.zero_upsample, [x], {"stride": (2, stride), "padding": (0, edges), "layout": "HWC"}, expected, rng)
    assert bordered


@pytest.mark.parametrize(
    "width", [1, (1,), (1, 2), ((1, 2),), ((1,), (2,)), [[1, 2], [3, 4]], np.array([[1, 0], [0, 2]]), np.uint8(2)]
)
def test_pad_takes_numpys_forms(width):
    x = np.arange(6).reshape(2, 3)
    np.testing.assert_array_equal(
        pw.pad(x, width, constant_values=width), np.pad(x, np.array(width, int), constant_values=width)
    )


def test_pad_by_axis_and_of_scalars_and_empty_arrays():
    x = np.arange(6).reshape(2, 3)
    np.testing.assert_array_equal(pw.pad(x, {-1: (1, 2)}), np.pad(x, ((0, 0), (1, 2))))
    np.testing.assert_array_equal(pw.pad(np.float32(3), 2), np.array(3, np.float32), strict=True)
    np.testing.assert_array_equal(pw.pad(x[:0], 1, constant_values=7), np.full((2, 5), 7))
    assert pw.pad(x[:0], ((0, 0), (1, 1)), "reflect").shape == (0, 5)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("uint8", 256),
        ("uint8", -1),
        ("int8", 0.5),
        ("int32", np.nan),
        ("bool", 2),
        ("float16", 1e5),
        ("float32", 1j),
        ("uint64", 2**64),
    ],
)
def test_a_constant_that_does_not_fit_is_refused(dtype, value):
    with pytest.raises(ValueError, match="constant_values"):
        pw.pad(np.zeros(2, dtype), 1, constant_values=value)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("uint64", 2**64 - 1),
        ("int64", -(2**63) + 1),
        ("uint8", 3.0),
        ("float16", -np.inf),
        ("float32", -0.0),
        ("float32", 0.0),
        ("complex64", 1 - 2j),
    ],
)
def test_a_constant_keeps_its_value(dtype, value):
    assert pw.pad(np.zeros(0, dtype), (1, 0), constant_values=value).tobytes() == np.array(value, dtype).tobytes()


@pytest.mark.parametrize(("real", "code"), [(0, 100), (0.25, 101), (-0.25, 99), (0.2, 100), (1e9, 255), (-np.inf, 0)])
def test_a_quantized_constant_is_a_real_value(real, code):
    assert pw.pad(np.uint8([7]), (1, 0), constant_values=real, quant=pw.Quant(0.5, 100)).tolist() == [code, 7]


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("layout", cases.LAYOUTS)
def test_zero_upsample(layout):
    rank = len(reference.spatial_axes(layout))
    for seed in cases.seeds(15):
        rng = np.random.default_rng([seed, cases.LAYOUTS.index(layout)])
        x = cases.values(rng, cases.shape_for(rng, layout, 3000), cases.pick(rng, DTYPES))
        stride = [cases.pick(rng, [1, 2, 2, 3, 4, 70 if rank == 1 else 5]) for _ in range(rank)]
        padding = [tuple(rng.integers(0, 4, 2).tolist()) for _ in range(rank)]
        if rng.integers(3) == 0 and min(x.shape[axis] for axis in reference.spatial_axes(layout)) > 4:
            padding = [tuple(rng.integers(-2, 2, 2).tolist()) for _ in range(rank)]
        quant = cases.quant_for(rng, x.dtype) if x.dtype in (np.uint8, np.int8) else None
        expected = reference.upsample(x, stride, padding, layout, quant.zero_point if quant else 0)
        check(
            pw.zero_upsample,
            [x],
            {"stride": stride, "padding": padding, "layout": layout, "quant": quant},
            expected,
            rng,
        )


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("space", ["item", "plane", "tensor"])
def test_unpool(space):
    for seed in cases.seeds(60):
        rng = np.random.default_rng([seed, len(space)])
        layout = cases.pick(rng, cases.LAYOUTS)
        shape = cases.shape_for(rng, layout, 6000)
        options = {"layout": layout, "index_space": space}
        _, indices = pw.max_pool(rng.random(shape), 3, 2, "same", return_indices=True, **options)
        if rng.integers(2):  # anywhere, duplicates included
            indices = rng.integers(0, reference.numbering(shape, layout, space).max() + 1, indices.shape)
        indices = indices.astype(cases.pick(rng, ["uint32", "int64", "int32", "uint64", "int16"]))
        x = cases.values(rng, indices.shape, cases.pick(rng, DTYPES))
        expected = reference.unpool(x, indices, shape, **options)
        check(pw.max_unpool, [x, indices], {"shape": shape, **options}, expected, rng)


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("dtype", [*cases.FIRST_CLASS, np.dtype("int64"), np.dtype("complex64")], ids=str)
def test_unpool_adds_duplicates(dtype):
    for seed in cases.seeds(12):
        rng = np.random.default_rng([seed, 7])
        layout = cases.pick(rng, cases.LAYOUTS)
        shape = cases.shape_for(rng, layout, 3000)
        options = {"layout": layout, "index_space": cases.pick(rng, ["item", "plane", "tensor"])}
        _, indices = pw.max_pool(rng.random(shape), 3, rng.integers(1, 3), "same", return_indices=True, **options)
        x = rng.integers(0, 9, indices.shape).astype(dtype)  # whose sums are exact in any order
        expected = reference.unpool(x, indices, shape, **options, duplicates="sum")
        check(pw.max_unpool, [x, indices], {"shape": shape, "duplicates": "sum", **options}, expected, rng)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "float64"])
@pytest.mark.parametrize("layout", ["NCW", "NCHW", "NHWC", "NCDHW", "NDHWC"])
def test_unpooling_windows_that_tile(layout, dtype):
    for seed in range(len(cases.seeds(12)) + 3):
        rng = np.random.default_rng([seed, len(layout), 8])
        kernel = [2, *rng.integers(1, 3 + (len(layout) < 5), len(layout) - 3)][::-1]
        counts = {"N": 2, "C": 3, "D": 2, "H": 3, "W": 3} | {layout[-1]: cases.pick(rng, [16, 17, 35])}
        kernels = dict(zip(layout.replace("N", "").replace("C", ""), kernel, strict=True))
        shape = tuple(
            int(counts[axis] * kernels.get(axis, 1) + rng.integers(min(kernels.get(axis, 1), 2))) for axis in layout
        )
        options = {"layout": layout, "index_space": cases.pick(rng, ["item", "plane", "tensor"])}
        _, indices = pw.max_pool(rng.random(shape), kernel, return_indices=True, **options)
        if seed % 3 == 2:  # one value strays, and lands on another
            indices.flat[rng.integers(indices.size)] = indices.flat[0]
        indices = indices.astype(cases.pick(rng, ["uint32", "int64"]))
        x = cases.values(rng, indices.shape, dtype)
        if dtype in ("float32", "float64") and rng.integers(2):
            x, options["duplicates"] = np.where(rng.random(x.shape) < 0.3, -0.0, indices % 9).astype(dtype), "sum"
        assert "tiled" in repr(pw.plan(pw.max_unpool, x, indices, shape, **options))
        expected = reference.unpool(x, indices, shape, **options)
        check(pw.max_unpool, [x, indices], {"shape": shape, **options}, expected, rng)


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
@pytest.mark.parametrize("offset", [2**32, -(2**32), 2**62])
@pytest.mark.parametrize("stride", [1, 2])
def test_unpooling_heeds_the_high_half_of_an_index(stride, offset, dtype):
    x, indices = pw.max_pool(np.ones((4, 80), dtype), 2, stride, return_indices=True, index_space="plane")
    indices[-1, 20] += offset
    out = np.full((4, 80), 7, dtype)
    for given in (None, out):
        with pytest.raises(IndexError, match="from 0 to 319"):
            pw.max_unpool(x, indices, out.shape, index_space="plane", out=given)
    assert (out == 7).all()


@pytest.mark.parametrize("space", ["plane", "tensor"])
@pytest.mark.parametrize("axis", [(0,), (3, 1), (4, 0, 2), (-1,)])
def test_moving_along_any_axes(axis, space):
    rng = np.random.default_rng(0)
    x = rng.random((4, 5, 3, 6, 4, 2))
    y, indices = pw.max_pool(x, 2, axis=axis, return_indices=True, index_space=space)
    expected = reference.unpool(y, indices, x.shape, index_space=space, axis=axis)
    check(pw.max_unpool, [y, indices], {"shape": x.shape, "axis": axis, "index_space": space}, expected, rng)
    widths, places = [(0, 0)] * 6, [slice(None)] * 6
    for number, each in enumerate(axis):
        widths[each], places[each] = (number, 2), slice(None, None, 2 + number)
    check(pw.pad, [x], {"pad_width": [widths[each] for each in axis], "axis": axis}, np.pad(x, widths), rng)
    spread = pw.zero_upsample(x, range(2, 2 + len(axis)), axis=axis)
    np.testing.assert_array_equal(spread[tuple(places)], x, strict=True)
    assert np.count_nonzero(spread) == x.size


@pytest.mark.parametrize(
    "dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.int4, "M8[s]", "m8[ms]", "S3", "U5", "u1,f4", "V40"], ids=str
)
def test_any_dtype_of_fixed_size_moves(dtype):
    dtype = np.dtype(dtype)
    raw = np.random.default_rng(0).integers(1, 8, (5, 9, dtype.itemsize), np.uint8)
    x, whole = raw.view(dtype)[..., 0], [(0, 0)]
    for mode in MODES:
        assert pw.pad(x, (2, 11), mode).tobytes() == np.pad(raw, [(2, 11)] * 2 + whole, mode).tobytes()
    expected = reference.upsample(raw, 3, 1, "HWC")
    assert pw.zero_upsample(x, 3, 1).tobytes() == expected.tobytes()
    indices = np.arange(15 * 27).reshape(15, 27)[1::3, 1::3]
    result = pw.max_unpool(x, indices, (15, 27))
    assert (result.dtype, result.tobytes()) == (dtype, expected.tobytes())


def test_objects_are_refused():
    with pytest.raises(TypeError, match="dtype"):
        pw.pad(np.array([None]), 1)


def test_masks_move_with_the_values():
    x = np.ma.MaskedArray([1, 2, 3], [0, 1, 0], fill_value=-7)
    for result, expected in [
        (pw.pad(x, 1), [0, 1, None, 3, 0]),
        (pw.pad(x, 1, "reflect"), [None, 1, None, 3, None]),
        (pw.zero_upsample(x, 2), [1, 0, None, 0, 3]),
        (pw.max_unpool(x, [3, 0, 1], 4), [None, 3, 0, 1]),
        (pw.max_unpool(x, [3, 1, 1], 4, duplicates="sum"), [0, None, 0, 1]),
    ]:
        assert (result.tolist(), result.fill_value) == (expected, -7)


@pytest.mark.parametrize("space", ["item", "plane", "tensor"])
@pytest.mark.parametrize("channels", [3, 40])
def test_channels_last_round_trip(space, channels):
    x = np.random.default_rng(0).random((2, 9, 11, channels)).transpose(0, 3, 1, 2)
    y, indices = pw.max_pool(x, 3, 2, return_indices=True, index_space=space)
    z = pw.max_unpool(y, indices, x.shape, index_space=space)
    np.testing.assert_array_equal(z, reference.unpool(y, indices, x.shape, "NCHW", space))
    assert all(array.transpose(0, 2, 3, 1).flags.c_contiguous for array in (y, indices, z))


def test_the_last_duplicate_wins_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    x, indices = np.arange(1.0, 200_001), rng.integers(0, 50_000, 200_000)
    expected = np.zeros(50_000)
    np.maximum.at(expected, indices, x)
    for threads in (1, 2, 7):
        cases.use_threads(threads)
        np.testing.assert_array_equal(pw.max_unpool(x, indices, 50_000), expected)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("rounding", ["half_away", "half_even"])
def test_unpool_requantizes(rounding, step):
    x, quant, out_quant = np.arange(-128, 128).astype(np.int8)[::step], pw.Quant(0.25, 3), pw.Quant(0.5, -100)
    result = pw.max_unpool(x, 2 * np.arange(256), 512, quant=quant, out_quant=out_quant, rounding=rounding)
    np.testing.assert_array_equal(result[::2], reference.rounded((x - 3.0) / 2, rounding, x.dtype, -100))
    assert (result[1::2] == -100).all()


@pytest.mark.parametrize("dtype", ["int8", "int32", "uint32", "int64", "uint64"])
@pytest.mark.parametrize("space", ["item", "plane", "tensor"])
@pytest.mark.parametrize("memory_order", [(0, 1, 2), (0, 2, 1)])
def test_a_bad_index_anywhere_writes_nothing(dtype, space, memory_order):
    shape, size = (1, 20, 6), 6 if space == "plane" else 120

    def lay_out(array):
        return np.ascontiguousarray(array.transpose(memory_order)).transpose(memory_order)

    x, good = map(lay_out, pw.max_pool(np.ones(shape), 2, layout="NCW", return_indices=True, index_space=space))
    info = np.iinfo(dtype)
    for place, bad in zip(
        range(0, 60, 3), [size, info.max, info.min or size + 1, -1 if info.min else info.max // 2 + 1] * 5, strict=True
    ):
        indices, out = good.astype(dtype), lay_out(np.full(shape, 7.0))
        indices.flat[place] = bad
        with pytest.raises(IndexError, match=f"from 0 to {size - 1}"):
            pw.max_unpool(x, indices, shape, layout="NCW", index_space=space, out=out)
        assert (out == 7).all()


def test_a_bfloat16_fill_value_is_kept_and_not_shared():
    x = np.ma.MaskedArray(np.ones(4, cases.BFLOAT16), [0, 1, 0, 0], fill_value=-7)
    result = pw.pad(x, 1)
    assert result.fill_value == -7
    result.fill_value = 3
    assert x.fill_value == -7
