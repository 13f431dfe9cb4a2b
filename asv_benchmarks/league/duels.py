"""Time the jobs of benchmarks/duels.py beside their own peers, on one thread."""

import argparse
import functools
import re
import warnings

import cv2
import torch

import planewise as pw
from benchmarks.case import seconds
from benchmarks.duels import DUELS

ROUNDS = 3  # in which the contenders take turns, so that a busy moment on the host favours none


def main() -> None:
    parser = argparse.ArgumentParser("python -m league.duels", description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the names of jobs")
    parser.add_argument("--budget", type=float, default=0.02, help="seconds for each timing")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="rasterio")  # the rasters have no place on a map
    for choose in (pw.set_num_threads, torch.set_num_threads, cv2.setNumThreads):
        choose(1)
    print("| Job | planewise, µs | Each peer's time over ours |\n| --- | --- | --- |")
    for name, duel in DUELS.items():
        if re.search(options.only, name):
            works = [duel.ours, *duel.peers.values()]
            given = duel.make()
            rounds = [
                [seconds(functools.partial(work, given), options.budget) for work in works] for _ in range(ROUNDS)
            ]
            ours, *theirs = map(min, zip(*rounds, strict=True))
            ratios = ", ".join(f"{peer} {time / ours:.2f}" for peer, time in zip(duel.peers, theirs, strict=True))
            print(f"| {name} | {ours * 1e6:.1f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
