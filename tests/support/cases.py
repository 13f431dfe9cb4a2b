"""Seeded random calls, and the check of a call against the reference."""

import math
import os

import ml_dtypes
import numpy as np

import planewise as pw
from planewise._kernels.job import SPARE_SCRATCH

from . import memory, reference

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
FIRST_CLASS = [*map(np.dtype, ["float32", "float16", "float64", "uint8", "int8", "uint16", "int16"]), BFLOAT16]
DTYPES = FIRST_CLASS + list(map(np.dtype, ["bool", "uint32", "int32", "uint64", "int64"]))
LAYOUTS = [n + axes for s in ("W", "HW", "DHW") for n in ("", "N") for axes in (s, "C" + s, s + "C")]
SLIDING = ["max_pool", "min_pool", "avg_pool", "l2_pool", "sum_pool", "lp_pool"]
POOLS = [*SLIDING, "adaptive_max_pool", "adaptive_avg_pool"]
# Both sides of every number of lanes that a vector can have.
BOUNDARIES = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129]


def seeds(count):
    """PLANEWISE_TEST_EFFORT scales the number of random cases."""
    return range(max(round(count * float(os.environ.get("PLANEWISE_TEST_EFFORT", "1"))), 1))


def pick(rng, options):
    return options[rng.integers(len(options))]


def values(rng, shape, dtype):
    """Random data, often with ties, extremes and special values."""
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(dtype)
    if reference.is_float(dtype):
        x = rng.standard_normal(shape) * pick(rng, [1, 1, 100])
        special = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0]
    else:
        low, high = reference.limits(dtype)
        x = rng.integers(low, high, shape, dtype, endpoint=True)
        special = [low, high, 0, 1]
    chosen = np.array([pick(rng, special) for _ in range(rng.integers(1, 4))], x.dtype)
    where = rng.random(shape) < pick(rng, [0, 0, 0.01, 0.2, 0.9, 1])
    return np.where(where, rng.choice(chosen, shape), x).astype(dtype)


def shape_for(rng, layout, budget):
    choices = {"N": [1, 1, 2, 3], "C": [*BOUNDARIES, 1, 2, 3, 3, 4]}
    lengths = [*BOUNDARIES, 6, 14, 20, 35, 55, 112, 300, 1100, 5000]
    while True:
        shape = tuple(pick(rng, choices.get(letter, lengths)) for letter in layout)
        if math.prod(shape) <= budget:
            return shape


def geometry(rng, function, sizes):
    if function.startswith("adaptive"):
        return {"output_size": [pick(rng, [1, 2, 3, 7, n, n + 2, int(rng.integers(1, n + 1))]) for n in sizes]}
    if rng.random() < 0.08:
        return {"kernel_size": "global"}
    kernels = [pick(rng, [1, 2, 2, 3, 3, 3, 4, 5, 7, 9, 13, 17, 31, 70, n, int(rng.integers(1, n + 1))]) for n in sizes]
    return {
        "kernel_size": kernels,
        "stride": pick(rng, [None, 1, 1, 2, [pick(rng, [1, 2, 3, 4, 8, 19]) for _ in sizes]]),
        "padding": pick(
            rng,
            [
                0,
                "same",
                "same_lower",
                [k // 2 for k in kernels],
                [tuple(map(int, rng.integers(0, k, 2))) for k in kernels],
            ],
        ),
        "dilation": pick(rng, [1, 1, 1, [pick(rng, [1, 2, 3, 11]) for _ in sizes]]),
        "ceil_mode": bool(rng.integers(2)),
    }


def quant_for(rng, dtype):
    low, high = reference.limits(dtype)
    return pw.Quant(pick(rng, [0.05, 0.05, 0.1, 0.013, 1.0]), pick(rng, [low, high, 0, int(rng.integers(low, high))]))


def options_for(rng, function, dtype):
    options = {"nan_policy": pick(rng, ["propagate", "propagate", "omit"])}
    is_extreme = "max" in function or "min" in function
    if is_extreme and rng.integers(2):
        options |= {"return_indices": True, "index_space": pick(rng, ["item", "plane", "tensor"])}
    if function in ("avg_pool", "l2_pool"):
        options["divisor"] = pick(rng, ["cells", "padded", "kernel"])
    if function == "lp_pool":
        options["p"] = pick(rng, [1, 2, 1.5, 3])
    elif function != "sum_pool":
        options["rounding"] = pick(rng, ["half_away", "half_away", "half_even", "litert"])
        if dtype in (np.uint8, np.int8) and rng.integers(3):
            options["quant"] = quant_for(rng, dtype)
            if options["rounding"] != "litert" and rng.integers(2):
                options["out_quant"] = quant_for(rng, dtype)
    if not is_extreme and function != "lp_pool" and "quant" not in options and rng.integers(3) == 0:
        options["dtype"] = pick(rng, [dtype, pick(rng, DTYPES)])
    return options


def pooling_case(rng, function, dtype=None, budget=20_000):
    """An array, and the keywords of a valid call on it that the reference can afford."""
    dtype = dtype or pick(rng, FIRST_CLASS + DTYPES)
    while True:
        layout = pick(rng, [*LAYOUTS, "NCHW", "NCHW", "NHWC", "NHWC"])
        shape = shape_for(rng, layout, budget)
        sizes = [shape[axis] for axis in reference.spatial_axes(layout)]
        options = geometry(rng, function, sizes)
        taps = options.get("kernel_size")
        if isinstance(taps, list) and options["stride"] and max(np.multiply(sizes, taps)) > 10 * budget:
            continue
        try:
            windows = reference.axis_windows(sizes, **options)
        except reference.NoSuchWindowError:
            continue
        gathered = math.prod(len(cells) * max(map(len, cells)) for cells, _, _ in windows)
        if gathered * math.prod(shape) // math.prod(sizes) <= 15 * budget:
            return values(rng, shape, dtype), {"layout": layout, **options, **options_for(rng, function, dtype)}


def assert_right(result, expected):
    if expected.indices is not None:
        result, indices = result
        np.testing.assert_array_equal(indices, expected.indices, strict=True)
    assert (result.dtype, result.shape) == (expected.dtype, expected.low.shape)
    if reference.is_float(result.dtype):
        with np.errstate(invalid="ignore"):  # from signalling NaNs
            result = result.astype(np.float64)
    right = ((expected.low <= result) & (result <= expected.high)) | (
        (result != result) & (expected.low != expected.low)
    )
    if not right.all():
        at = tuple(np.argwhere(~right)[0].tolist())
        raise AssertionError(
            f"{(~right).sum()} wrong, first at {at}: {result[at]} is not from {expected.low[at]} to {expected.high[at]}"
        )


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def run_fenced(function, arrays, options, rng, forms=("dense",)):
    """Call with the arrays, the results and the scratch memory all against unreadable pages.

    One thread and three must agree to the bit.
    """
    form = pick(rng, forms)
    arrays = [
        memory.copy_as(form, array, np.random.default_rng(seed)) for seed in [rng.integers(2**32)] for array in arrays
    ]
    specs = as_tuple(pw.plan(function, *arrays, **options).output)
    outs = tuple(memory.empty_as(pick(rng, forms).replace("swapped", "dense"), s.shape, s.dtype, rng) for s in specs)
    out = outs if len(outs) > 1 else outs[0]
    pw.set_num_threads(3)
    fresh = function(*arrays, **options)
    function(*arrays, **options, out=out)
    threaded = [array.tobytes() for array in outs]

    pw.set_num_threads(1)
    SPARE_SCRATCH[:] = [None]
    function(*arrays, **options, out=out)
    SPARE_SCRATCH[:] = [None if kept is None else memory.fenced(kept.shape, np.uint8, True) for kept in SPARE_SCRATCH]
    for array in outs:
        array[...] = 1
    returned = function(*arrays, **options, out=out)
    SPARE_SCRATCH[:] = [None]
    assert all(a is b for a, b in zip(as_tuple(returned), outs, strict=True))
    assert [array.tobytes() for array in outs] == threaded
    return fresh, out


def check_pooling(function, x, options, rng, forms=("dense",)):
    expected = reference.pool(function, x, **options)
    try:
        for result in run_fenced(getattr(pw, function), [x], options, rng, forms):
            assert_right(result, expected)
    except AssertionError as error:
        error.add_note(f"{options}\n{pw.plan(getattr(pw, function), x, **options)}")
        raise
