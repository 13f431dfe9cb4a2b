"""`avg_unpool` is the transpose of the reference's `avg_pool`."""

import numpy as np
import pytest

import planewise as pw
from support import cases, memory, reference


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", cases.BFLOAT16], ids=str)
def test_each_value_is_shared_among_the_cells_of_its_window(dtype):
    for seed in cases.seeds(60):
        rng = np.random.default_rng([seed, 1])
        x, options = cases.pooling_case(rng, "avg_pool", np.dtype(float), budget=1500, extreme=seed % 4 == 3)
        options = {name: value for name, value in options.items() if name not in ("nan_policy", "rounding", "dtype")}
        windows = reference.windows_by_axis(x.shape, options["layout"], None, options)
        places, real = reference.gather(np.arange(x.size).reshape(x.shape), windows)
        dy = rng.uniform(1, 2, real.shape[:-1]).astype(dtype)
        shares = dy.astype(float) / reference.divisors(real, windows, options["divisor"])
        expected = np.bincount(places[real], np.broadcast_to(shares[..., None], real.shape)[real], x.size)
        info = np.finfo(np.result_type(dtype, np.float32))
        slack = 18 * info.eps + (cases.ml_dtypes.finfo(dtype).eps if dy.itemsize == 2 else 0)
        for result in cases.run_fenced(pw.avg_unpool, [dy], {"shape": x.shape, **options}, rng, memory.FORMS):
            assert (result.dtype, result.shape) == (dy.dtype, x.shape)
            np.testing.assert_allclose(
                result.astype(float).ravel(),
                expected,
                float(slack),
                2**-24 * (dtype == "float16"),
                err_msg=str(options),
            )


def test_cells_after_a_lone_window_get_zeros_while_another_axis_overlaps():
    result = pw.avg_unpool(np.full((2, 1), 4.0), (3, 4), 2, (1, 3))
    assert result.tolist() == [[1, 1, 0, 0], [2, 2, 0, 0], [1, 1, 0, 0]]


@pytest.mark.parametrize(
    ("error", "message", "x", "shape"),
    [
        (TypeError, "float", [1, 2], 4),
        (ValueError, "shape of the pool", [1.0, 2.0], 6),
        (ValueError, "shape", [1.0], (2, 2)),
    ],
)
def test_bad_calls(error, message, x, shape):
    with pytest.raises(error, match=message):
        pw.avg_unpool(x, shape, 2)
