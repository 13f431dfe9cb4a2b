"""Pool an odd-sized uint8 photograph three times, then put each value back where it came from."""

import numpy as np
from matplotlib import cbook, image

import planewise as pw

photo = image.imread(str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))[:599, :511]

x, levels = photo, []
for _ in range(3):
    shape = x.shape
    x, indices = pw.max_pool(x, 2, layout="HWC", ceil_mode=True, return_indices=True)
    levels.append((indices, shape))
    print(f"pooled {shape} to {x.shape}")

for indices, shape in reversed(levels):
    x = pw.max_unpool(x, indices, shape, layout="HWC")

kept = x > 0
print(f"back at {x.shape}; every kept value is in its place: {np.array_equal(x[kept], photo[kept])}")
