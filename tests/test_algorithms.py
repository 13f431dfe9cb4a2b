"""Each pooling algorithm, forced wherever it applies. Every test also asserts that its algorithm ran."""

import re

import numpy as np
import pytest

import planewise as pw
from planewise._pool import choose
from planewise._simd import cpu
from support import cases

COMMON = ["max_pool", "min_pool", "avg_pool", "avg_pool", "l2_pool", "sum_pool"]
OF_RANKS = {"sorting network": ["median_pool", "mode_pool"], "counting": ["mode_pool"]}
OF_RANKS |= {"two heaps": ["median_pool"], "insertion": ["median_pool"]}
# Random windows seldom suit these; see below.
FOR_FEW_SHAPES = ("stencil", "shifted", "deinterleave", "halving", "selection network", "2x2 blocks", "search")


def runs(algorithm, function, x, options, rng, forms=("dense",)):
    """Check a call, and tell whether it took the algorithm."""
    passes = cases.check_pooling(function, x, options, rng, forms).partition(": ")[2]
    return algorithm in [re.sub(r"( [DHW]+)?( and finish)?('>)?$", "", step) for step in passes.split(", ")]


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("algorithm", [name for name in choose.NAMES if name not in FOR_FEW_SHAPES])
def test_random_calls(algorithm, prefer):
    prefer(algorithm)
    wanted, ran = len(cases.seeds(25)) + 2, 0
    for seed in range(40 * wanted):
        rng = np.random.default_rng([seed, choose.NAMES.index(algorithm), 200])
        function = cases.pick(rng, OF_RANKS.get(algorithm, [*cases.POOLS, "var_pool"]))
        x, options = cases.pooling_case(rng, function, budget=8000, extreme=seed % 5 == 4)
        if seed % 7 == 6:
            x, options = cases.with_gaps(rng, x, options)
        if algorithm in cases.kernel_of(function, x, options):
            ran += runs(algorithm, function, x, options, rng)
        if ran == wanted:
            break
    assert ran == wanted


def plain_options(rng, function, dtype):
    options = cases.options_for(rng, function, dtype) | {"nan_policy": "propagate"}
    return {name: value for name, value in options.items() if name not in ("return_indices", "index_space")}


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("dtype", cases.FIRST_CLASS, ids=str)
@pytest.mark.parametrize(
    ("algorithm", "kernel", "stride"),
    [("stencil", 3, 1), ("stencil", 3, 2), ("stencil", 5, 1), ("shifted", 3, 1), ("shifted", 5, 1)],
)
def test_stencils_over_every_kind_of_edge(algorithm, kernel, stride, dtype, prefer):
    prefer(algorithm)
    forms = (
        [("NHWC", 64 // dtype.itemsize), ("NHWC", 125 // dtype.itemsize)]
        if algorithm == "stencil"
        else [("NCHW", 1), ("NCHW", 5), ("NHWC", 3)]
    )
    ran = 0
    for seed in range(len(cases.seeds(12)) + 4):
        rng = np.random.default_rng([seed, kernel, stride, 500])
        function, (layout, channels) = cases.pick(rng, COMMON), cases.pick(rng, forms)
        sizes = {
            "N": 2,
            "C": channels,
            "H": rng.integers(kernel, 15),
            "W": cases.pick(rng, [5, 8, 17] if algorithm == "stencil" else [5, 17, 35, 70]),
        }
        padding = [tuple(map(int, rng.integers(0, kernel // 2 + 1, 2))) for _ in "HW"]
        if rng.integers(3) == 0:  # so few rows that a window lacks some at both ends
            sizes["H"], padding[0] = rng.integers(1, kernel), (kernel // 2,) * 2
        x = cases.values(rng, tuple(int(sizes[axis]) for axis in layout), dtype)
        options = {"layout": layout, "kernel_size": kernel, "stride": stride, "padding": padding}
        ran += runs(algorithm, function, x, options | plain_options(rng, function, dtype), rng, ("dense", "crop"))
    assert ran


@pytest.mark.parametrize("dtype", cases.FIRST_CLASS, ids=str)
@pytest.mark.parametrize("kernel", [3, 5])
def test_small_planes_that_share_their_strips(kernel, dtype, prefer):
    prefer("shifted")
    ran = 0
    for seed in range(len(cases.seeds(8)) + 4):
        rng = np.random.default_rng([seed, kernel, 510])
        function, shape = cases.pick(rng, COMMON), (rng.integers(9, 40), rng.integers(5, 12), rng.integers(5, 70))
        options = {"layout": "CHW", "kernel_size": kernel, "stride": 1, "padding": cases.pick(rng, ["same", 0, 1])}
        if seed % 3 == 0:  # windows that reach far above and below their plane
            shape, options["padding"] = (shape[0], rng.integers(1, 3), shape[2]), "same"
        options |= plain_options(rng, function, dtype)
        ran += runs("shifted", function, cases.values(rng, shape, dtype), options, rng, ("dense", "crop", "reversed"))
    assert ran


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize("channels", [2, 3, 4, 5, 7])
def test_shrinking_photographs(channels, dtype, prefer):
    prefer("shuffle")
    for width in (24, 50, 51, 131):
        rng = np.random.default_rng([channels, width, 520])
        options = {"layout": "HWC", "kernel_size": 2, "quant": pw.Quant(0.5, 9), "ceil_mode": width == 51}
        x = cases.values(rng, (9, width, channels), dtype)
        assert runs("shuffle", "avg_pool", x, options, rng, ("dense", "crop", "reversed"))


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("dtype", cases.FIRST_CLASS, ids=str)
@pytest.mark.parametrize("kernel", [(2,), (3,), (2, 2), (3, 3), (2, 2, 2)])
def test_deinterleaving_over_every_kind_of_edge(kernel, dtype, prefer):
    prefer("deinterleave")
    ran = 0
    for seed in range(len(cases.seeds(12)) + 4):
        rng = np.random.default_rng([seed, *kernel, 550])
        function = cases.pick(rng, COMMON)
        shape = (cases.pick(rng, [1, 3]), *rng.integers(3, 9, len(kernel) - 1), cases.pick(rng, cases.BOUNDARIES[2:]))
        options = {"axis": range(1, len(shape)), "kernel_size": kernel, "stride": 2, "ceil_mode": seed % 3 == 1}
        options["padding"] = [(int(rng.integers(k - 1)), int(rng.integers(2))) for k in kernel]
        options |= cases.options_for(rng, function, dtype)
        options.pop("index_space", None)
        ran += runs("deinterleave", function, cases.values(rng, shape, dtype), options, rng, ("dense", "crop"))
    assert ran


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "float32", "float64"])
@pytest.mark.parametrize("kernel", [2, 4, 8])
def test_halving_over_every_kind_of_edge_and_gap(kernel, dtype, prefer):
    prefer("halving")
    ran = 0
    for seed in range(len(cases.seeds(24)) + 6):
        rng = np.random.default_rng([seed, kernel, 555])
        function, rows = cases.pick(rng, ["avg_pool", "avg_pool", "sum_pool", "max_pool", "min_pool"]), 1 + seed % 4
        shape = (cases.pick(rng, [1, 2]), rng.integers(rows, 9), kernel + cases.pick(rng, [0, 1, 31, 127, 130, 517]))
        options = {"layout": "CHW", "kernel_size": (rows, kernel), "ceil_mode": seed % 3 == 1}
        options["padding"] = [tuple(map(int, rng.integers(0, rows, 2))), (0, int(rng.integers(kernel)))]
        options |= cases.options_for(rng, function, np.dtype(dtype))
        options = {name: value for name, value in options.items() if name not in ("return_indices", "index_space")}
        x = cases.values(rng, shape, dtype)
        if seed % 5:
            x, options = cases.with_gaps(rng, x, options)
        ran += runs("halving", function, x, options, rng, ("dense", "crop"))
    assert ran


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
@pytest.mark.parametrize("kernel", [2, 3, 4])
@pytest.mark.parametrize("divisor", ["cells", "kernel"])
def test_means_of_codes_step_around_nodata(divisor, kernel, dtype):
    """Cells on both sides of nodata make many means that would round to it."""
    rng = np.random.default_rng([kernel, 556])
    for nodata, zero_point in [(3, 0), (3, 4), (0, 2), (np.iinfo(dtype).min, 0), (np.iinfo(dtype).max, 5)]:
        x = np.clip(nodata + rng.integers(-2, 3, (13, 150)), np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
        options = {"layout": "HW", "kernel_size": kernel, "padding": [(0, 1)] * 2, "divisor": divisor, "nodata": nodata}
        cases.check_pooling("avg_pool", x, options | {"quant": pw.Quant(0.5, zero_point)}, rng, ("dense",))


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32", "float64"])
@pytest.mark.parametrize("kernel", [3, 5])
def test_selection_over_every_kind_of_edge(kernel, dtype, prefer):
    prefer("selection network")
    for seed in range(len(cases.seeds(16)) + 4):
        rng = np.random.default_rng([seed, kernel, 560])
        height, width = cases.pick(rng, [(kernel, 70), (6, kernel), (7, 133), (21, 17), (36, 69), (61, 66)])
        layout, shape = cases.pick(rng, [("CHW", (2, height, width)), ("HWC", (height, min(width, 25), 3))])
        padding = [tuple(map(int, rng.integers(0, kernel // 2 + 1, 2))) for _ in "HW"]
        options = {"layout": layout, "kernel_size": kernel, "stride": 1, "padding": cases.pick(rng, ["same", padding])}
        options["dtype"] = cases.pick(rng, [dtype, None])
        x = cases.values(rng, shape, dtype)
        assert runs("selection network", "median_pool", x, options, rng, ("dense", "crop", "swapped"))


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32", "float64"])
def test_medians_whose_result_lies_as_their_source_does_within_pages(dtype):
    """Such rows are stored late. These are also enough for more than one slab."""
    shape, size = (101, 4096 // np.dtype(dtype).itemsize), 101 * 4096
    memory = np.zeros(2 * size + 64, np.uint8)
    x, out = (memory[start : start + size].view(dtype).reshape(shape) for start in (0, size + 16))
    x[...] = np.random.default_rng(561).integers(0, 100, shape) * 2
    padded = np.pad(x.astype(float), 1, constant_values=np.nan)
    expected = np.nanmedian(np.lib.stride_tricks.sliding_window_view(padded, (3, 3)), (2, 3))
    np.testing.assert_array_equal(pw.median_pool(x, 3, 1, "same", dtype=dtype, out=out), expected)


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "float16", "float32", "float64"])
def test_moving_medians_of_one_line_and_of_many(dtype, prefer):
    prefer("insertion")
    for seed in range(len(cases.seeds(16)) + 4):
        rng = np.random.default_rng([seed, 565])
        kernel, shape = cases.pick(rng, [4, 9, 21, 60, 126]), cases.pick(rng, [(1, 700, 1), (3, 130, 1), (2, 126, 35)])
        options = {"layout": "HWC", "kernel_size": (1, kernel), "stride": (1, cases.pick(rng, [1, 1, 3]))}
        options["padding"] = [(0, 0), tuple(map(int, rng.integers(0, kernel, 2)))]
        x = cases.values(rng, shape, dtype)
        if seed % 2:
            x, options = cases.with_gaps(rng, x, options)
        assert runs("insertion", "median_pool", x, options, rng)


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("dtype", [sign + f"int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)])
def test_modes_of_blocks_over_every_kind_of_edge(dtype, prefer):
    prefer("2x2 blocks")
    for seed in range(len(cases.seeds(12)) + 3):
        rng = np.random.default_rng([seed, 570])
        shape = (cases.pick(rng, [1, 3]), rng.integers(3, 8), cases.pick(rng, [*cases.BOUNDARIES[2:], 300]))
        options = {"layout": "CHW", "kernel_size": 2, "ceil_mode": seed % 2 == 1, "padding": int(seed % 3 == 2)}
        x = rng.choice(cases.values(rng, 4, dtype), shape)
        if seed % 4 > 1:
            x, options = cases.with_gaps(rng, x, options)
        assert runs("2x2 blocks", "mode_pool", x, options, rng, ("dense", "crop"))


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "float32", "float64"])
@pytest.mark.parametrize("function", ["max_pool", "min_pool"])
def test_searches_among_ties_and_special_values(function, dtype, prefer):
    prefer("search")
    for seed in range(len(cases.seeds(16)) + 3):
        rng = np.random.default_rng([seed, 580])
        kernel = int(rng.integers(257, 700))
        options = {"layout": "CW", "kernel_size": kernel, "stride": 200, "padding": cases.pick(rng, [0, kernel - 1])}
        options |= {"return_indices": True, "nan_policy": cases.pick(rng, ["propagate", "omit"])}
        assert runs("search", function, cases.values(rng, (3, 900), dtype), options, rng)


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("dtype", cases.FIRST_CLASS, ids=str)
@pytest.mark.parametrize("algorithm", ["doubling", "lane doubling", "van Herk lane scan"])
def test_sliding_rows_of_every_width(algorithm, dtype, prefer):
    prefer(algorithm)
    rng, ran = np.random.default_rng(600), 0
    for kernel in [*range(4, 34), 47, 64, 65, 130, 257]:
        x = cases.values(rng, (5, cases.pick(rng, [1, 3, 19, 64, 150, 300]), cases.pick(rng, [1, 1, 1, 2, 3])), dtype)
        before = int(rng.integers(max(kernel - x.shape[1], 0), kernel))
        padding = [(1, 0), (before, int(rng.integers(kernel)))]
        options = {"layout": "HWC", "kernel_size": (2, kernel), "stride": 1, "padding": padding}
        ran += runs(algorithm, cases.pick(rng, COMMON), x, options, rng)
    small_lanes = dtype.itemsize == 1  # wider elements add in 32 bits
    assert ran or (algorithm, cpu.ISA, small_lanes) == ("lane doubling", "avx2", True)  # it has no such permutation


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("dtype", ["float32", "uint8", "float16"])
@pytest.mark.parametrize("function", ["avg_pool", "max_pool"])
@pytest.mark.parametrize("algorithm", ["van Herk", "van Herk scan"])
def test_sliding_columns_in_blocks_of_every_size(algorithm, function, dtype, prefer):
    prefer(algorithm)
    rng, ran = np.random.default_rng(1000), 0
    for kernel, height, width in [(4, 9, 70), (9, 13, 7), (16, 50, 67), (21, 75, 5), (33, 101, 33), (70, 200, 65)]:
        options = {"layout": "HW", "kernel_size": (kernel, 2), "stride": 1, "padding": cases.pick(rng, [0, "same"])}
        ran += runs(algorithm, function, cases.values(rng, (height, width), dtype), options, rng)
    assert ran >= 2


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "int32"])
def test_moving_sums_that_resume_and_outgrow_32_bits(dtype, prefer):
    prefer("moving sum")
    rng = np.random.default_rng(1100)
    for kernel, stride, shape in [((9, 2), 1, (70, 300)), ((31, 3), 1, (40, 9)), ((190, 190), (1, 95), (200, 190))]:
        options = {"layout": "HW", "kernel_size": kernel, "stride": stride, "dtype": cases.pick(rng, [dtype, None])}
        options["padding"] = [(int(rng.integers(9)), int(rng.integers(9))), (0, 1)]
        assert runs("moving sum", "avg_pool", cases.values(rng, shape, dtype), options, rng)


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_long_variances_across_steps_and_spikes(dtype, prefer):
    prefer("van Herk lane scan")
    rng = np.random.default_rng(1200)
    for kernel in (8, 9, 17, 33, 64, 201, 700):
        x = 288 + 0.05 * rng.standard_normal(900) + 1e6 * (np.arange(900) > 500) + 1e9 * (rng.random(900) < 0.003)
        x[rng.integers(900)] = cases.pick(rng, [np.nan, np.inf, 0])
        options = {"layout": "W", "kernel_size": kernel, "stride": 1, "padding": cases.pick(rng, ["same", kernel - 1])}
        options["ddof"], function = int(rng.integers(2)), cases.pick(rng, ["var_pool", "std_pool"])
        assert runs("van Herk lane scan", function, x.astype(dtype), options, rng)


@pytest.mark.parametrize("dtype", cases.FIRST_CLASS, ids=str)
@pytest.mark.parametrize("function", ["avg_pool", "l2_pool", "max_pool"])
def test_long_windows_that_an_edge_makes_short(function, dtype, prefer):
    prefer("direct")
    rng = np.random.default_rng(900)
    options = {"layout": "WC", "kernel_size": 21, "padding": 10}
    options |= {"return_indices": True} if function == "max_pool" else {"divisor": "kernel"}
    assert runs("direct", function, cases.values(rng, (70, 40), dtype), options, rng)


@pytest.mark.usefixtures("tile_sizes")
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
def test_trees_over_windows_with_gaps(dtype, prefer):
    prefer("tree")
    for seed in range(len(cases.seeds(16)) + 4):
        rng = np.random.default_rng([seed, 1300])
        kernel, function = cases.pick(rng, [130, 257, 1000, 4095, 4096]), cases.pick(rng, ["avg_pool", "sum_pool"])
        options = {"layout": "CW", "kernel_size": kernel, "ceil_mode": True}
        x = cases.values(rng, (cases.pick(rng, [1, 5]), 4200), dtype)
        x, options = cases.with_gaps(rng, x, options | cases.options_for(rng, function, x.dtype))
        assert runs("tree", function, x, options, rng, ("dense", "crop"))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
@pytest.mark.parametrize("cells", [15, 16, 255, 256, 4095, 4096])
def test_sums_that_just_hold_their_counts(cells, dtype):
    """Windows full of either end of the range, about zero points at both."""
    rng, (low, high) = np.random.default_rng([cells, 1400]), (np.iinfo(dtype).min, np.iinfo(dtype).max)
    x = np.repeat(np.array([[low, high, 5, low, high]], dtype), cells, 0)
    x[::2, 3:] = 5
    for zero_point in (low, 0, high):
        options = {"layout": "WC", "kernel_size": cells, "quant": pw.Quant(0.5, zero_point)}
        cases.check_pooling("avg_pool", x, options | {"nodata": 5}, rng, ("dense",))
        cases.check_pooling("avg_pool", np.ma.masked_equal(x, 5), options, rng, ("dense",))


@pytest.mark.parametrize("stride", [2, 4, 8, 16, 32])
def test_trees_over_windows_that_overlap(stride, prefer):
    prefer("tree")
    rng = np.random.default_rng(0)
    options = {"layout": "HW", "kernel_size": (1, 2 * stride + 1), "stride": (1, stride), "padding": (0, stride)}
    assert runs("tree", "avg_pool", rng.random((3, 300), np.float32), options, rng)
