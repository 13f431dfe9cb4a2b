"""Fast, exact pooling, max-unpooling, padding and zero-insertion upsampling for NumPy arrays."""

from planewise._config import get_num_threads, set_num_threads, show_config
from planewise._moving import max_unpool, pad, zero_upsample
from planewise._plan import Plan, plan
from planewise._planning.quant import Quant
from planewise._planning.spec import Spec
from planewise._pooling import (
    adaptive_avg_pool,
    adaptive_max_pool,
    avg_pool,
    l2_pool,
    lp_pool,
    max_pool,
    min_pool,
    sum_pool,
)
from planewise._version import __version__

__all__ = [
    "Plan",
    "Quant",
    "Spec",
    "__version__",
    "adaptive_avg_pool",
    "adaptive_max_pool",
    "avg_pool",
    "get_num_threads",
    "l2_pool",
    "lp_pool",
    "max_pool",
    "max_unpool",
    "min_pool",
    "pad",
    "plan",
    "set_num_threads",
    "show_config",
    "sum_pool",
    "zero_upsample",
]
