"""Threads, forks, and the settings of the process around."""

import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

import planewise as pw
from planewise._kernels import machine
from support.processes import run_python

X = np.random.default_rng(0).random((4, 16, 96, 96), np.float32)
EXPECTED = X.reshape(4, 16, 48, 2, 48, 2).max((3, 5))


def threads_for(wanted):
    return wanted if machine.OPENMP else 1


def test_many_threads_share_one_plan():
    pw.set_num_threads(2)
    plan = pw.plan(pw.max_pool, X, 2)
    forms = [np.array, np.asfortranarray, lambda x: x.astype(">f4")]

    def work(number):
        return all(np.array_equal(plan(forms[(number + turn) % 3](X + number)), EXPECTED + number) for turn in range(6))

    with ThreadPoolExecutor(8) as executor:
        assert all(executor.map(work, range(16)))


@pytest.mark.parametrize("name", ["max_pool", "pad", "max_unpool"])
def test_the_gil_is_released(name):
    """Another thread gets a turn only when this one lets go, and it needs one to end the loop."""
    arguments = {"max_pool": (X, 2), "pad": (X, 1), "max_unpool": (X, np.zeros(X.shape, np.uint32), X.shape)}[name]
    function, go, ran = getattr(pw, name), threading.Lock(), []
    out = function(*arguments)
    function(*arguments, out=out)
    go.acquire()
    other = threading.Thread(target=lambda: ran.append(go.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.release()
        for _ in range(20_000):
            if ran:
                break
            function(*arguments, out=out)
        released = bool(ran)
    finally:
        sys.setswitchinterval(interval)
    other.join()
    assert released


def pool_in_child():
    pw.set_num_threads(2)
    sys.exit(not np.array_equal(pw.max_pool(X, 2), EXPECTED))


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_child_pools_after_the_parent_used_threads(method):
    pw.set_num_threads(2)
    pw.max_pool(X, 2)
    child = multiprocessing.get_context(method).Process(target=pool_in_child, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0
    assert pw.get_num_threads() == threads_for(2)


REPORT = "import planewise; print(planewise.get_num_threads())"


def test_the_default_follows_omp_num_threads():
    assert run_python(REPORT, OMP_NUM_THREADS="1") == "1"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no CPU affinity")
def test_the_default_follows_cpu_affinity():
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
    assert run_python(REPORT, OMP_NUM_THREADS=None) == str(threads_for(len(os.sched_getaffinity(0))))
    assert run_python(pin + REPORT) == "1"
    assert run_python("import planewise;" + pin + REPORT) == "1"


@pytest.mark.parametrize("chosen", [None, 3])
def test_threadpool_limits(chosen):
    with threadpoolctl.threadpool_limits(2):
        pw.set_num_threads(chosen)
        before = pw.get_num_threads()
        with threadpoolctl.threadpool_limits(1):
            assert pw.get_num_threads() == 1
        assert pw.get_num_threads() == before == threads_for(chosen or before)


def test_choosing_threads_leaves_openmp_alone():
    before = threadpoolctl.threadpool_info()
    pw.set_num_threads(5)
    pw.max_pool(X, 2)
    assert threadpoolctl.threadpool_info() == before


def test_the_instruction_set_can_be_forced():
    for name in machine.SUPPORTED:
        assert f"instruction set: {name} " in run_python(
            "import planewise; planewise.show_config()", PLANEWISE_ISA=name
        )
    code = "try: import planewise\nexcept ValueError as error: print(error)"
    assert "PLANEWISE_ISA is 'mmx'" in run_python(code, PLANEWISE_ISA="mmx")


def test_importing_needs_only_numpy():
    code = "import sys, numpy; old = set(sys.modules); import planewise\n"
    code += "print(*{name.split('.')[0] for name in set(sys.modules) - old})"
    added = set(run_python(code).split()) - set(sys.stdlib_module_names)
    assert {name for name in added if "cython" not in name} <= {"planewise", "numpy"}


@pytest.mark.parametrize(
    ("function", "shape", "options"),
    [
        (pw.max_pool, (4096, 4096), {"kernel_size": 2}),
        (pw.avg_pool, (4096, 4096), {"kernel_size": "global"}),
        (pw.avg_pool, (4096, 4096), {"kernel_size": 31, "stride": 1, "padding": 15}),
        (pw.max_pool, (10**7,), {"kernel_size": 5, "stride": 1}),
        (pw.max_pool, (32, 64, 112, 112), {"kernel_size": 3, "stride": 2, "padding": 1}),
        (pw.max_pool, (1, 1080, 1920, 3), {"kernel_size": 2, "layout": "NHWC"}),
        (pw.pad, (4096, 4096), {"pad_width": 2}),
        (pw.zero_upsample, (1, 3, 1024, 1024), {"stride": 2}),
    ],
)
def test_work_splits_evenly_among_64_threads(function, shape, options):
    shares = pw.plan(function, pw.Spec(shape, "float32"), **options)._kernel.job.shares(64)
    assert max(shares) <= 1.25 * np.mean(shares)
