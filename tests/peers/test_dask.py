"""Lazy results agree with those in memory, for any chunking."""

import dask
import dask.array as da
import numpy as np
import pytest
from dask.distributed import Client, LocalCluster

import planewise as pw
from planewise import _dask
from support import cases, reference


def chunked(rng, x):
    cuts = [np.unique([0, size, *rng.integers(0, size + 1, rng.integers(0, 4))]) for size in x.shape]
    return da.from_array(x, [tuple(np.diff(edges).tolist()) for edges in cuts])


def computed(lazy):
    lazy = cases.as_tuple(lazy)
    assert all(isinstance(array, da.Array) for array in lazy)
    results = dask.compute(*lazy, scheduler="sync")
    assert [(a.shape, a.dtype) for a in lazy] == [(a.shape, a.dtype) for a in results]
    return results if len(results) > 1 else results[0]


@pytest.mark.parametrize("function", cases.POOLS)
def test_pooling(function):
    for seed in cases.seeds(25):
        rng = np.random.default_rng([seed, cases.POOLS.index(function)])
        x, options = cases.pooling_case(rng, function, budget=3000)
        cases.assert_right(
            computed(getattr(pw, function)(chunked(rng, x), **options)), reference.pool(function, x, **options)
        )


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_pad(mode):
    for seed in cases.seeds(30):
        rng = np.random.default_rng(seed)
        x = rng.random(rng.integers(5, 15, 2))
        widths = rng.choice([-2, 0, 0, 1, 3, 30], (2, 2)).tolist()
        options = {"constant_values": [[1, 2], [3, 4]]} if mode == "constant" else {}
        np.testing.assert_array_equal(
            computed(pw.pad(chunked(rng, x), widths, mode, **options)), reference.pad(x, widths, mode, **options)
        )


def test_zero_upsample():
    for seed in cases.seeds(30):
        rng = np.random.default_rng(seed)
        x, layout = rng.random(rng.integers(1, 9, 3), np.float32), cases.pick(rng, ["HWC", "CHW"])
        stride, padding = rng.integers(1, 5, 2).tolist(), rng.integers(0, 7, (2, 2)).tolist()
        result = computed(pw.zero_upsample(chunked(rng, x), stride, padding, layout=layout))
        np.testing.assert_array_equal(result, reference.upsample(x, stride, padding, layout))


@pytest.mark.parametrize("space", ["item", "plane", "tensor"])
def test_unpool(space):
    rng = np.random.default_rng(0)
    x = rng.random((4, 3, 9, 7))
    y, indices = pw.max_pool(da.from_array(x, (1, 2, 4, 3)), 2, return_indices=True, index_space=space)
    expected = reference.unpool(y.compute(), indices.compute(), x.shape, "NCHW", space)
    np.testing.assert_array_equal(computed(pw.max_unpool(y, indices, x.shape, index_space=space)), expected)


def test_nothing_is_computed_early_and_names_differ():
    x = da.ones((8, 8), chunks=3).map_blocks(lambda block: 1 / 0, meta=np.empty((0, 0)))
    plan = pw.plan(pw.max_pool, x, 2)
    lazy = [
        plan(x),
        pw.min_pool(x, 2),
        pw.max_pool(x, 2, nan_policy="omit"),
        pw.pad(x, 1),
        pw.pad(x, 1, constant_values=1),
    ]
    assert len({array.name for array in lazy}) == len(lazy)
    with pytest.raises(TypeError, match="out must be None"):
        plan(x, out=np.empty((4, 4)))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        pw.max_pool(x[x > 0], 2)
    with pytest.raises(TypeError, match="nan_policy"):
        pw.max_pool(da.ma.masked_less(da.ones(4), 0), 2)


def test_blocks_take_one_thread_each(monkeypatch):
    seen, plan = [], _dask.Plan
    monkeypatch.setattr(_dask, "Plan", lambda operation: seen.append(pw.get_num_threads()) or plan(operation))
    pw.set_num_threads(4)
    pw.max_pool(da.ones((8, 8), chunks=4), 2).compute()
    assert seen == [1] * 4


def test_on_a_cluster_of_two_processes():
    x = np.random.default_rng(0).random((2, 3, 301, 203), np.float32)
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as cluster, Client(cluster):
        lazy = da.from_array(x, (1, 2, 77, 90))
        results = dask.compute(*pw.max_pool(lazy, 3, 2, 1, return_indices=True), pw.pad(lazy, 2, "wrap"))
    np.testing.assert_equal(results, (*pw.max_pool(x, 3, 2, 1, return_indices=True), np.pad(x, 2, "wrap")))
