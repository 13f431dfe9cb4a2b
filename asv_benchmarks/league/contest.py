"""Time every contender on some cases, each in a process of its own, as their thread pools spin."""

import multiprocessing
import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

import planewise as pw
from benchmarks.case import Array, Case, bytes_of, seconds

from . import libraries, runtimes
from .floor import floor

PEERS: dict[str, Callable[[Case, list[Array], int], Callable[[], Any]]] = {
    "PyTorch": runtimes.torch,
    "ONNX Runtime": runtimes.onnxruntime,
    "OpenVINO": runtimes.openvino,
    "LiteRT": runtimes.litert,
    "OpenCV": libraries.opencv,
    "NumPy": libraries.numpy,
    "SciPy": libraries.scipy,
    "scikit-image": libraries.skimage,
}
Times = dict[str, dict[str, float]]  # by case, then by contender


def agrees(theirs: Array, ours: Array) -> bool:
    """Loosely, as peers round and accumulate in their own ways. The tests prove our side."""
    if theirs.size != ours.size:
        return False
    last = ours[-1].astype(np.float64)
    tolerance = (
        1.01
        if ours.dtype.kind in "iu"
        else (0.02 if ours.itemsize == 2 else 1e-4) * max(np.nanmax(np.abs(last), initial=0), 1)
    )
    return bool(
        np.allclose(theirs.reshape(ours.shape)[-1].astype(np.float64), last, rtol=0, atol=tolerance, equal_nan=True)
    )


def _time_contender(name: str, cases: Sequence[Case], threads: int, budget: float) -> dict[str, float]:
    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # the runtimes log each job that they refuse
    pw.set_num_threads(threads if name == "planewise" else 1)
    times = {}
    for case in cases:
        call, arrays = case.prepared()
        ours = call()
        if name == "floor":
            call = floor(bytes_of(arrays), bytes_of(ours), threads)
        elif name in PEERS:
            try:
                call = PEERS[name](case, arrays, threads)
                if not agrees(call(), ours[0] if isinstance(ours, tuple) else ours):
                    continue
            except ImportError:
                raise  # a missing peer would flatter the result
            except Exception:
                continue
        del ours
        times[case.name] = seconds(call, budget)
    return times


def contest(cases: Sequence[Case], threads: int, rounds: int, budget: float) -> Times:
    """The best of some rounds. A peer has no time where it cannot do the job, or its result differs."""
    times: Times = {case.name: {} for case in cases}
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as executor:
        for name in ["planewise", *PEERS, "floor"] * rounds:
            for case, time in executor.submit(_time_contender, name, cases, threads, budget).result().items():
                times[case][name] = min(time, times[case].get(name, time))
    return times
