"""Jobs that have peers of their own: new shapes, large windows, rasters and gradients."""

import functools
import importlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .case import Array


class _Library:
    """Imported at its first use, as asv has none of the peers and must fork before planewise loads."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, getattr(importlib.import_module(self._name), name))
        return getattr(self, name)


pw, cv2, ndimage, bottleneck, tinybrain, torch, rasterio, da = map(
    _Library, ["planewise", "cv2", "scipy.ndimage", "bottleneck", "tinybrain", "torch", "rasterio", "dask.array"]
)
Work = Callable[[Any], object]


class Duel(NamedTuple):
    group: str
    name: str
    make: Callable[[], Any]  # what each contender is given
    ours: Work
    peers: dict[str, Work]


def noise(shape: Any, dtype: str = "float32") -> Array:
    return np.asarray(np.random.default_rng(0).random(shape, np.float32) * 250).astype(dtype)


def made(shape: Any, dtype: str = "float32") -> Callable[[], Array]:
    return functools.partial(noise, shape, dtype)


def sliding(function: str, kernel: Any, **options: Any) -> Work:
    return lambda x: getattr(pw, function)(x, kernel, 1, "same", **options)


def _crops() -> Iterator[Array]:
    whole, rng = noise((1, 100, 100, 64)).transpose(0, 3, 1, 2), np.random.default_rng(0)
    corners = (sorted(rng.integers(0, 93, 2)) + sorted(rng.integers(0, 93, 2)) for _ in range(20_000))
    return itertools.cycle([whole[:, :, top : bottom + 8, left : right + 8] for top, bottom, left, right in corners])


def _prefixes(shapes: list[tuple[int, ...]]) -> Iterator[Array]:
    """In a random order, and too many for any cache of plans."""
    cells = noise(max(map(np.prod, shapes)))
    order = np.random.default_rng(0).permutation(len(shapes))
    return itertools.cycle([cells[: np.prod(shapes[i])].reshape(shapes[i]) for i in order])


def new_shapes() -> Iterator[Duel]:
    """Each call takes the next array, so that planning counts."""
    for function in ("adaptive_avg_pool", "adaptive_max_pool"):
        yield Duel(
            "new shapes",
            f"{function} of channels-last crops",
            _crops,
            functools.partial(lambda name, xs: getattr(pw, name)(next(xs), 7), function),
            {
                "PyTorch": functools.partial(
                    lambda name, xs: getattr(torch.nn.functional, name + "2d")(torch.from_numpy(next(xs)), 7), function
                )
            },
        )
    yield Duel(
        "new shapes",
        "global means of token sequences",
        lambda: _prefixes([(1, length, width) for length in range(1, 513) for width in range(64, 513, 32)]),
        lambda xs: pw.avg_pool(next(xs), "global", layout="NWC"),
        {"PyTorch": lambda xs: torch.from_numpy(next(xs)).mean(1, keepdim=True)},
    )
    yield Duel(
        "new shapes",
        "3x3 means of small images",
        lambda: _prefixes([(1, 3, height, width) for height in range(8, 96) for width in range(8, 96)]),
        lambda xs: pw.avg_pool(next(xs), 3, 1, 1),
        {"PyTorch": lambda xs: torch.nn.functional.avg_pool2d(torch.from_numpy(next(xs)), 3, 1, 1)},
    )


def _filters(kernel: int, rank: int) -> Iterator[tuple[str, dict[str, Work]]]:
    largest: dict[str, Work] = {"SciPy": lambda x: ndimage.maximum_filter(x, kernel)}
    mean: dict[str, Work] = {"SciPy": lambda x: ndimage.uniform_filter(x, kernel)}
    if rank == 1:
        largest["bottleneck"] = lambda x: bottleneck.move_max(x, kernel)
    if rank == 2:
        mean["OpenCV"] = lambda x: cv2.blur(x, (kernel, kernel))
    if rank == 2 and kernel < 200:  # its time grows with the window
        largest["OpenCV"] = lambda x: cv2.dilate(x, np.ones((kernel, kernel), np.uint8))
    yield from (("max_pool", largest), ("avg_pool", mean))


def large_windows() -> Iterator[Duel]:
    for shape, kernels, dtypes in [
        ((4_000_000,), (31, 1001, 10**6), ("float32",)),
        ((2048, 2048), (31, 101, 501, 2047), ("uint16", "float32")),
        ((160, 160, 160), (31, 101), ("float32",)),
    ]:
        for dtype, kernel in itertools.product(dtypes, kernels):
            for function, peers in _filters(kernel, len(shape)):
                options = {"axis": tuple(range(len(shape)))} | ({"dtype": dtype} if function == "avg_pool" else {})
                name = f"{function} {len(shape)}-D {dtype} {kernel}"
                yield Duel("large windows", name, made(shape, dtype), sliding(function, kernel, **options), peers)


def cliffs() -> Iterator[Duel]:
    duel = functools.partial(Duel, "cliffs")
    yield duel(
        "maximum of two cells a million apart",
        made(10**7),
        lambda x: pw.max_pool(x, 2, 1, dilation=10**6),
        {"NumPy": lambda x: np.maximum(x[: -(10**6)], x[10**6 :])},
    )
    yield duel(
        "global mean in Fortran order",
        lambda: np.asfortranarray(noise((64, 256, 28, 28))),
        lambda x: pw.avg_pool(x, "global"),
        {"NumPy": lambda x: x.mean((2, 3))},
    )
    yield duel(
        "adaptive (2, 1000000) to (3001, 1)",
        made((2, 10**6)),
        lambda x: pw.adaptive_avg_pool(x, (3001, 1)),
        {"two calls": lambda x: pw.adaptive_avg_pool(pw.adaptive_avg_pool(x, (2, 1)), (3001, 1))},
    )
    yield duel(
        "global 3-norm",
        made((1, 2048, 7, 7)),
        lambda x: pw.lp_pool(x, "global", p=3),
        {"PyTorch": lambda x: torch.nn.functional.lp_pool2d(torch.from_numpy(x), 3, 7)},
    )
    yield duel(
        "global maximum with indices",
        made((17, 17, 64, 48)),
        lambda x: pw.max_pool(x, "global", return_indices=True),
        {"NumPy": lambda x: x.reshape(17, 17, -1).argmax(-1)},
    )
    yield duel(
        "wrap 3 cells by ten million",
        made(3),
        lambda x: pw.pad(x, 10**7, "wrap"),
        {"NumPy": lambda x: np.pad(x, 10**7, "wrap")},
    )
    yield duel(
        "global mean on dask",
        lambda: da.ones((8192, 8192), chunks=1024) + 1,
        lambda x: pw.avg_pool(x, "global").compute(scheduler="sync"),
        {"dask": lambda x: x.mean().compute(scheduler="sync")},
    )
    yield duel(
        "graph of a 31-step mean over 14,600 chunks",
        lambda: da.ones((14_600, 4, 4), chunks=(1, 4, 4)),
        sliding("avg_pool", 31, axis=0),
        {},
    )


def any_axes() -> Iterator[Duel]:
    for side in (8, 512):
        peers: dict[str, Work] = {"layout=": lambda x: pw.avg_pool(x, 2, layout="NHWC")}
        yield Duel(
            "any axes", f"mean {side}", made((1, side, side, 4)), lambda x: pw.avg_pool(x, 2, axis=(1, 2)), peers
        )


def _with_gaps(side: int, dtype: str) -> Any:
    x = noise((side, side), dtype)
    x[x < 25] = 0
    file = rasterio.MemoryFile().open(driver="MEM", height=side, width=side, count=1, dtype=dtype, nodata=0)
    file.write(x, 1)
    return x, np.ma.masked_equal(x, 0), file


def _overviews(side: int, dtype: str, kernel: int) -> Iterator[Duel]:
    peers: dict[str, Work] = {
        "GDAL": lambda xs: xs[2].read(1, out_shape=(side // kernel,) * 2, resampling=rasterio.enums.Resampling.average),
        "no gaps": lambda xs: pw.avg_pool(xs[0], kernel, dtype=dtype),
    }
    ways: dict[str, Work] = {
        "nodata": lambda xs: pw.avg_pool(xs[0], kernel, nodata=0, dtype=dtype),
        "mask": lambda xs: pw.avg_pool(xs[1], kernel, dtype=dtype),
    }
    for way, ours in ways.items():
        name = f"{way} {kernel}x{kernel} {dtype} {side}"
        yield Duel("missing cells", name, functools.partial(_with_gaps, side, dtype), ours, peers)


def missing_cells() -> Iterator[Duel]:
    for side, dtype, kernel in itertools.product((256, 2048), ("uint8", "int16", "float32"), (2, 3, 4)):
        yield from _overviews(side, dtype, kernel)


def _median(side: int, dtype: str, kernel: int) -> Duel:
    peers: dict[str, Work] = {"SciPy": lambda x: ndimage.median_filter(x, kernel)}
    if kernel <= 5:
        peers = {"OpenCV": lambda x: cv2.medianBlur(x, kernel)}
    ours = sliding("median_pool", kernel, dtype=dtype)
    return Duel("statistics", f"median {kernel}x{kernel} {dtype} {side}", made((side, side), dtype), ours, peers)


def _mode(shape: tuple[int, ...], dtype: str) -> Duel:
    factor = (2, 2, 2 if shape[2] > 1 else 1)
    return Duel(
        "statistics",
        f"mode {'x'.join('2' * factor.count(2))} {dtype} {shape[0]}",
        lambda: np.asfortranarray(noise(shape, dtype) // 50),
        lambda x: pw.mode_pool(x, factor),
        {"tinybrain": lambda x: tinybrain.downsample_segmentation(x, factor, num_mips=1)},
    )


def _moving(statistic: str, length: int, kernel: int) -> Duel:
    """Short series take turns, or the CPU would learn the branches that one of them takes."""
    peers: dict[str, Work] = {"bottleneck": lambda xs: getattr(bottleneck, f"move_{statistic}")(next(xs), kernel)}
    ours = sliding(f"{statistic}_pool", kernel)
    return Duel(
        "statistics",
        f"moving {statistic} {kernel} of {length}",
        lambda: itertools.cycle(noise((max(2**18 // length, 1), length), "float64")),
        lambda xs: ours(next(xs)),
        peers,
    )


def statistics() -> Iterator[Duel]:
    yield from itertools.starmap(_median, itertools.product((128, 1024), ("uint8", "uint16", "float32"), (3, 5)))
    yield from (_median(256, "float32", kernel) for kernel in (7, 15))
    yield from (_moving("median", length, kernel) for length in (128**2, 10**6) for kernel in (5, 21, 29, 201))
    yield from (_moving("std", length, kernel) for length in (128**2, 10**6) for kernel in (5, 21, 201))
    shapes = ((256, 256, 1), (40,) * 3, (2048, 2048, 1), (160,) * 3)
    yield from itertools.starmap(_mode, itertools.product(shapes, ("uint8", "uint16", "uint32", "uint64")))


def _backward(name: str, function: str, shape: tuple[int, ...], window: tuple[int, ...], last: bool) -> Duel:
    def make() -> Any:
        x = np.moveaxis(noise((shape[0], *shape[2:], shape[1])), -1, 1) if last else noise(shape)
        return x, *pw.max_pool(x, *window, return_indices=True, index_space="plane")

    def ours(arrays: Any) -> object:
        if function == "avg_pool":
            return pw.avg_unpool(arrays[1], shape, *window)
        return pw.max_unpool(*arrays[1:], shape, index_space="plane", duplicates="sum")

    def theirs(arrays: Any) -> object:
        (x, dy, indices), sizes = map(torch.from_numpy, arrays), [[size] * 2 for size in window]
        if function == "avg_pool":
            return torch.ops.aten.avg_pool2d_backward(dy, x, *sizes, False, False, None)
        return torch.ops.aten.max_pool2d_with_indices_backward(dy, x, *sizes, [1, 1], False, indices)

    return Duel("gradients", f"{name} {function} {'NHWC' if last else 'NCHW'}", make, ours, {"PyTorch": theirs})


def gradients() -> Iterator[Duel]:
    for last in (False, True):
        yield _backward("resnet-stem", "max_pool", (1, 64, 112, 112), (3, 2, 1), last)
        yield _backward("vgg-first", "max_pool", (1, 64, 224, 224), (2, 2, 0), last)
        yield _backward("yolo-sppf", "max_pool", (1, 256, 20, 20), (5, 1, 2), last)
        yield _backward("inception", "avg_pool", (1, 256, 35, 35), (3, 1, 1), last)
        yield _backward("densenet", "avg_pool", (1, 128, 56, 56), (2, 2, 0), last)
        yield _backward("resnet-head", "avg_pool", (1, 2048, 7, 7), (7, 1, 0), last)


_GROUPS = (new_shapes, large_windows, cliffs, any_axes, missing_cells, statistics, gradients)
DUELS = {f"{duel.group}: {duel.name}": duel for group in _GROUPS for duel in group()}
