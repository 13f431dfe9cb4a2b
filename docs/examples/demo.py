"""Take a photograph through pad, pool, unpool and upsample, in float and quantized form.

usage: demo.py [PICTURE.png]
"""

import sys
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import cbook, image
from matplotlib.figure import Figure

import planewise as pw

CODES = pw.Quant(scale=1 / 255, zero_point=0)


def stages(photo: Any, quant: pw.Quant | None) -> dict[str, tuple[Any, float]]:
    """Each stage's result, and the gigabytes a second that it read and wrote."""
    done = {"photograph": (photo, 0.0)}

    def run(label: str, function: Any, *arrays: Any, **options: Any) -> Any:
        call = partial(function, *arrays, quant=quant, **options)
        result = call()
        results = result if isinstance(result, tuple) else (result,)
        seconds = min(timeit.repeat(call, number=10, repeat=10)) / 10
        done[label] = results[0], sum(array.nbytes for array in (*arrays, *results)) / seconds / 1e9
        return result

    padded = run("pad, reflect 64", pw.pad, photo, pad_width=((64, 64), (64, 64), (0, 0)), mode="reflect")
    small, indices = run(
        "max_pool 2x2, with indices", pw.max_pool, padded, kernel_size=2, layout="HWC", return_indices=True
    )
    run("max_unpool", pw.max_unpool, small, indices, shape=padded.shape, layout="HWC")
    run("zero_upsample 2x2", pw.zero_upsample, small, stride=2, layout="HWC")
    return done


def main(path: Path) -> None:
    # Grace Hopper, by the U.S. Navy: a public-domain photograph that Matplotlib ships.
    codes = np.array(image.imread(str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))))
    pw.show_config()
    figure = Figure(figsize=(15, 7.6), layout="constrained")
    forms = {"float32": stages(codes / np.float32(255), None), "quantized uint8": stages(codes, CODES)}
    for row, (form, done) in zip(figure.subplots(2, 5), forms.items(), strict=True):
        for axes, (label, (result, speed)) in zip(row, done.items(), strict=True):
            axes.imshow(result)
            axes.set_title(f"{label}\n{form}, {result.shape[0]} x {result.shape[1]}")
            axes.set_axis_off()
            if speed:
                print(f"{form:16} {label:27} {speed:6.1f} GB/s")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
    print(f"saved {path}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "demo.png"))
