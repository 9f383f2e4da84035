"""Sampling without replacement from many pools at once."""

from ..data.arrays import Float64Array, Int32Array, Int64Array
from .jit import kernel


@kernel
def shuffle_pool_heads(
    items: Int32Array, pool_starts: Int64Array, head_sizes: Int64Array, uniforms: Float64Array
) -> None:
    """Move a random sample of each pool of `items` to its start, by a partial Fisher-Yates shuffle.

    `uniforms` holds a random number from [0, 1) for each of the sum of `head_sizes`.
    """
    draw = 0
    for pool in range(len(head_sizes)):
        for index in range(pool_starts[pool], pool_starts[pool] + head_sizes[pool]):
            other = index + int(uniforms[draw] * (pool_starts[pool + 1] - index))
            items[index], items[other] = items[other], items[index]
            draw += 1
