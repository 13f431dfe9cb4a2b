"""How time grows with the window, the threads and the input, and what a call and the import cost."""

import dataclasses
import functools
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator

import numpy as np

import planewise as pw
from benchmarks.case import bytes_of, seconds
from benchmarks.cases import CASES, LAYERS

from . import runtimes
from .floor import floor

Figure = tuple[str, str]


def _best(call: Callable[[], object]) -> float:
    return min(seconds(call, 0.05) for _ in range(3))


def wide_windows() -> Iterator[Figure]:
    pw.set_num_threads(1)
    image = np.random.default_rng(0).random((2048, 2048), np.float32)
    for x, wide, narrow in ((image, 31, 3), (image.ravel(), 1001, 5)):
        for function in (pw.max_pool, pw.avg_pool):
            slow, fast = (_best(functools.partial(function, x, kernel, 1, "same")) for kernel in (wide, narrow))
            yield f"{function.__name__}, {x.ndim}-D, stride 1: kernel {wide} over kernel {narrow}", f"{slow / fast:.2f}"


def small_calls() -> Iterator[Figure]:
    case = CASES["tiny max_pool NCHW float32"]
    theirs = _best(runtimes.torch(case, case.prepared()[1], 1))
    for plan in (False, True):
        ours = _best(case.prepared(plan=plan)[0])
        yield (
            f"A tiny call through {'a plan with `out`' if plan else 'the function'}, over PyTorch's",
            f"{ours / theirs:.2f} ({ours * 1e6:.2f} µs)",
        )


def import_time() -> Iterator[Figure]:
    code = "from time import perf_counter as t; a = t(); import numpy; b = t(); import planewise\n"
    code += "print((t() - b) / (b - a))"
    ratios = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(9)]
    yield "`import planewise` over `import numpy`", f"{statistics.median(ratios):.2f}"


def threads() -> Iterator[Figure]:
    gains, long = {}, {}
    for case in LAYERS:
        call, arrays = case.prepared()
        times = []
        for count in (1, 2):
            pw.set_num_threads(count)
            times.append(_best(call))
        gains[case.name] = times[0] / times[1]
        if times[0] >= 80e-6 and bytes_of(arrays) < 16 << 20:
            long[case.name] = gains[case.name]
    for label, own in (("in-cache layers of 80 µs or more", long), ("any layer", gains)):
        worst = min(own, key=own.__getitem__)
        yield f"Least gain from a second thread, {label}", f"{own[worst]:.2f} ({worst})"


def large_inputs() -> Iterator[Figure]:
    pw.set_num_threads(1)
    growth = {}
    for case in (case for case in LAYERS if case.sizes[0] == 1 and case.job != "tiny"):
        ratios = []
        for batch in (1, 10):
            call, arrays = dataclasses.replace(case, sizes=(batch, *case.sizes[1:])).prepared(plan=True)
            result = call()
            ratios.append(_best(call) / _best(floor(bytes_of(arrays), bytes_of(result), 1)))
        growth[case.name] = ratios[1] / ratios[0]
    worst = max(growth, key=growth.__getitem__)
    yield (
        "Growth of time over floor at ten times the batch, geometric mean",
        f"{statistics.geometric_mean(growth.values()):.2f}",
    )
    yield (
        f"The same, worst layer; {sum(g > 1.2 for g in growth.values())} of {len(growth)} are above 1.2",
        f"{growth[worst]:.2f} ({worst})",
    )


def main() -> None:
    print("| Measure | Result |\n| --- | --- |")
    for figures in (wide_windows, import_time, threads, large_inputs, small_calls):
        for label, value in figures():
            print(f"| {label} | {value} |", flush=True)


if __name__ == "__main__":
    main()
