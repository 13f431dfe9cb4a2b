"""The arguments of `max_unpool`, checked, and the making of its kernel."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from planewise._kernels.call import Kernel
from planewise._kernels.unpool import UnpoolJob
from planewise._planning.arguments import complaint
from planewise._planning.indices import IndexSpace, index_space
from planewise._planning.layout import Layout, Memory, is_dense, kernel_order, parse_layout
from planewise._planning.operation import lay_out
from planewise._planning.padding import element
from planewise._planning.quant import coding, encode
from planewise._planning.spec import Spec, as_shape, check_movable, integer_range

_PIECE = 1024  # values, whose targets should stay in the first cache between fill and scatter


class Unpooling(NamedTuple):
    name: str
    inputs: tuple[Spec, ...]
    outputs: tuple[Spec, ...]
    layout: Layout
    space: IndexSpace
    zero: bytes
    codes: bytes  # the result for each byte of x, or empty if they are the same

    def kernel(self, inputs: Sequence[Memory], outputs: Sequence[Memory]) -> Kernel:
        (x, indices), (result,) = self.inputs, self.outputs
        order = kernel_order(self.layout, x.shape, inputs[0].strides, keep_spatial=True)
        (strides,), forms = lay_out(self.outputs, outputs, order)
        arrays = zip((x, indices, result), (*inputs, Memory(strides)), strict=True)
        plain = all(is_dense(spec, memory.strides, order) and not memory.swapped for spec, memory in arrays)
        if not plain or indices.dtype.itemsize < 4 or 0 in x.shape or 0 in result.shape:
            return Kernel(None, *forms)
        return Kernel(self._job(order), *forms)

    def _job(self, order: list[int]) -> UnpoolJob | None:
        (x, indices), (result,), layout, space = self.inputs, self.outputs, self.layout, self.space
        channels = math.prod(x.shape[axis] for axis in layout.channel)
        interleaved = channels > 1 and order[-1] in layout.channel
        reordered = channels > 1 and order != sorted(order)
        if space.name == "plane":
            outside, per_index = layout.batch + (() if interleaved else layout.channel), channels if interleaved else 1
        elif not reordered:
            outside, per_index = layout.batch if space.name == "item" else (), 1
        elif interleaved:  # indices count channel by channel; the job refuses one that changes channel
            outside, per_index = layout.batch, channels
        else:
            return None
        segments = math.prod(x.shape[axis] for axis in outside)
        target_size = math.prod(result.shape) // segments
        if space.size - 1 > integer_range(indices.dtype)[1]:
            return None
        plan = {
            "segments": segments,
            "segment_size": math.prod(x.shape) // segments,
            "target_size": target_size,
            "segment_step": space.steps[outside[0]] if outside else 0,
            "channel_step": space.steps[layout.channel[0]] if per_index > 1 else 0,
            "channels": per_index,
            "piece": max(_PIECE // per_index, 1) * per_index,
            "largest_index": target_size // per_index - 1,
            "item_size": x.dtype.itemsize,
            "index_size": indices.dtype.itemsize,
        }
        name = f"{'NHWC' if interleaved else 'NCHW'} {8 * x.dtype.itemsize}-bit scatter"
        return UnpoolJob(name=name, plan=plan, zero=self.zero * (64 // len(self.zero)), codes=self.codes)


def plan_unpool(
    x: Spec,
    indices: Spec,
    shape: object,
    layout: object,
    space: object,
    quant: object,
    out_quant: object,
    rounding: object,
) -> Unpooling:
    check_movable(x.dtype)
    parsed = parse_layout(layout, x.shape)
    if indices.dtype.kind not in "iu":
        raise TypeError(f"indices must have an integer dtype, not {indices.dtype}")
    if indices.shape != x.shape:
        raise ValueError(f"indices must have the shape of x, {x.shape}, not {indices.shape}")
    sizes = as_shape("shape", shape)
    if len(sizes) != len(x.shape) or any(sizes[axis] != x.shape[axis] for axis in parsed.batch + parsed.channel):
        accepted = f"that of the array that was pooled: {parsed.name}, with the N and C of x {x.shape}"
        raise ValueError(complaint("shape", shape, accepted))
    result = Spec(sizes, x.dtype)
    codes = coding(x.dtype, quant, out_quant, rounding)
    table = b""
    if codes.changes:
        steps = np.arange(256, dtype=np.uint8).view(x.dtype).astype(float) - codes.source_zero
        table = encode(steps * min(codes.ratio, 512), codes.result_zero, x.dtype, codes.rounding).tobytes()
    zero = element(0, x.dtype, codes.result)
    return Unpooling("max_unpool", (x, indices), (result,), parsed, index_space(space, parsed, sizes), zero, table)
