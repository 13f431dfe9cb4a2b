"""Build the overview levels of a Zarr raster with NaN gaps, on two workers with little memory.

usage: pyramid.py [SIDE]    The raster takes 4 * SIDE**2 bytes; each worker may use 500 MB.
"""

import sys
import tempfile

import dask.array as da
import numpy as np
from dask.distributed import Client, progress

import planewise as pw


def main(side: int, folder: str) -> None:
    heights = da.random.default_rng(0).random((side, side), np.float32, chunks=2048)
    da.where(heights < 0.1, np.nan, heights).to_zarr(f"{folder}/0.zarr")
    for level in (1, 2, 3):
        finer = da.from_zarr(f"{folder}/{level - 1}.zarr")
        coarser = pw.avg_pool(finer, 2, ceil_mode=True, nan_policy="omit")
        stored = coarser.rechunk(2048).to_zarr(f"{folder}/{level}.zarr", compute=False).persist()
        progress(stored)
        stored.compute()
        result = da.from_zarr(f"{folder}/{level}.zarr")
        print(f"\nlevel {level}: {result.shape}, mean {da.nanmean(result).compute():.3f}")


if __name__ == "__main__":
    cluster = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "500MB", "dashboard_address": None}
    with tempfile.TemporaryDirectory() as scratch, Client(host="127.0.0.1", **cluster):
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_001, scratch)
