"""Build floor.pyx for this very CPU, and aim it at a case."""

import functools
import importlib
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.case import Array


@functools.cache
def _stream() -> Any:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(__file__).with_suffix(".pyx")
        subprocess.run(
            [sys.executable, "-m", "cython", "--module-name=streaming", source, "-o", f"{folder}/floor.c"], check=True
        )
        flags = [
            "-O3",
            "-march=native",
            "-funroll-loops",
            "-fopenmp",
            "-shared",
            "-fPIC",
            f"-I{sysconfig.get_path('include')}",
        ]
        subprocess.run(["cc", *flags, f"{folder}/floor.c", "-o", f"{folder}/streaming.so"], check=True)
        sys.path.insert(0, folder)
        return importlib.import_module("streaming").stream


def _lines(size: int) -> Array:
    words = np.ones(size // 8 + 16, np.uint64)
    return words[-words.ctypes.data % 64 // 8 :][: size // 8 + 8]


def floor(read: int, written: int, threads: int) -> Callable[[], object]:
    return functools.partial(_stream(), _lines(read), _lines(written), threads if read + written > 1 << 18 else 1)
