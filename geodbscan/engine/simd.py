"""Eight-lane SIMD intrinsics, for loops too short and irregular for auto-vectorization.

LLVM lowers them to the instructions that the processor has. Each load reads `LANES` values, so
arrays need that much padding at their end.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from .jit import allocate_variable, define_intrinsic, emit_range_loop

LANES = 8

_INT64 = ir.IntType(64)
_INT32 = ir.IntType(32)
_FLOAT32 = ir.FloatType()


def broadcast_scalar(builder: Any, value: Any) -> Any:
    """Emit a vector that has `value` in every lane."""
    zeros = ir.Constant(ir.VectorType(value.type, LANES), None)
    vector = builder.insert_element(zeros, value, _INT32(0))
    return builder.shuffle_vector(vector, zeros, ir.Constant(ir.VectorType(_INT32, LANES), None))


def get_vector_pointer(builder: Any, array: Any, offset: Any, row: int = 0) -> Any:
    """Emit a pointer to the vector at `array[row, offset]`, or at the flat index `offset`."""
    if row:
        column_count = builder.extract_value(array.shape, 1)
        offset = builder.add(offset, builder.mul(column_count, _INT64(row)))
    vector_type = ir.VectorType(array.data.type.pointee, LANES)
    return builder.bitcast(builder.gep(array.data, [offset]), vector_type.as_pointer())


def load_vector(builder: Any, array: Any, offset: Any, row: int = 0) -> Any:
    return builder.load(get_vector_pointer(builder, array, offset, row), align=4)


def _truncate_mask(builder: Any, mask: Any, offset: Any, stop: Any) -> Any:
    """Keep only the bits of the elements `offset:stop`. `stop` must be at least `offset`."""
    remaining_count = builder.sub(stop, offset)
    is_partial = builder.icmp_signed("<", remaining_count, _INT64(LANES))
    lane_count = builder.select(is_partial, remaining_count, _INT64(LANES))
    return builder.and_(mask, builder.sub(builder.shl(_INT64(1), lane_count), _INT64(1)))


def to_bit_mask(builder: Any, flags: Any) -> Any:
    """Emit the conversion of a vector of booleans to an integer with a bit for each lane."""
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), _INT64)


@define_intrinsic(types.int64)
def compute_neighbor_mask(
    builder: Any, coords: Any, offset: Any, stop: Any, query: Any, search_bounds: Any
) -> Any:
    """Compute a bit mask of the eight points from `offset` within `search_bounds` of `query`.

    Points at or after `stop` are excluded.
    """

    def subtract_query(axis: int) -> Any:
        values = load_vector(builder, coords, offset, axis)
        return builder.fsub(values, broadcast_scalar(builder, query[axis]))

    x, y, z = (builder.fmul(delta, delta) for delta in map(subtract_query, range(3)))
    squared_distances = builder.fadd(builder.fadd(x, y), z)
    squared_radius = broadcast_scalar(builder, search_bounds[0])
    is_within_radius = builder.fcmp_ordered("<=", squared_distances, squared_radius)
    spatial_mask = _truncate_mask(builder, to_bit_mask(builder, is_within_radius), offset, stop)
    mask_pointer = allocate_variable(builder, spatial_mask)
    has_time_axis = builder.icmp_signed(">", builder.extract_value(coords.shape, 0), _INT64(3))
    with builder.if_then(has_time_axis):
        time_deltas = subtract_query(3)
        time_eps = broadcast_scalar(builder, search_bounds[1])
        is_below_max = builder.fcmp_ordered("<=", time_deltas, time_eps)
        is_above_min = builder.fcmp_ordered("<=", builder.fneg(time_deltas), time_eps)
        time_mask = to_bit_mask(builder, builder.and_(is_below_max, is_above_min))
        builder.store(builder.and_(builder.load(mask_pointer), time_mask), mask_pointer)
    return builder.load(mask_pointer)


@define_intrinsic(types.int64)
def count_keys_before(builder: Any, keys: Any, offset: Any, row: Any, column: Any) -> Any:
    """Count how many of the eight keys from `offset` sort before (`row`, `column`)."""
    rows = load_vector(builder, keys, offset)
    row_vector = broadcast_scalar(builder, row)
    columns = load_vector(builder, keys, offset, 1)
    is_lower_column = builder.icmp_signed("<", columns, broadcast_scalar(builder, column))
    is_earlier_in_row = builder.and_(builder.icmp_signed("==", rows, row_vector), is_lower_column)
    is_lower_row = builder.icmp_signed("<", rows, row_vector)
    return builder.ctpop(to_bit_mask(builder, builder.or_(is_lower_row, is_earlier_in_row)))


@define_intrinsic(types.int64)
def count_columns_before(builder: Any, keys: Any, offset: Any, stop: Any, column: Any) -> Any:
    """Count how many of the eight keys from `offset` have a column below `column`.

    Keys at or after `stop` are excluded, and the others must be in one row.
    """
    columns = load_vector(builder, keys, offset, 1)
    is_lower_column = builder.icmp_signed("<", columns, broadcast_scalar(builder, column))
    mask = to_bit_mask(builder, is_lower_column)
    return builder.ctpop(_truncate_mask(builder, mask, offset, stop))


@define_intrinsic(types.int64)
def compute_non_negative_mask(builder: Any, values: Any, offset: Any) -> Any:
    """Compute a bit mask of the non-negative integers among the eight from `offset`."""
    vector = load_vector(builder, values, offset)
    return to_bit_mask(builder, builder.icmp_signed(">=", vector, ir.Constant(vector.type, None)))


@define_intrinsic(types.int64)
def copy_as_float32(
    builder: Any, output: Any, output_offset: Any, coords: Any, offset: Any, origin: Any, scale: Any
) -> Any:
    """Copy eight points from `coords` into the float32 array `output` (4, n).

    Rows 0 to 2 receive `(point - origin) * scale`, and row 3 the squared norm of that.
    """
    squares = []
    for axis in range(3):
        values = load_vector(builder, coords, offset, axis)
        deltas = builder.fsub(values, broadcast_scalar(builder, origin[axis]))
        scaled_deltas = builder.fmul(deltas, broadcast_scalar(builder, scale))
        vector = builder.fptrunc(scaled_deltas, ir.VectorType(_FLOAT32, LANES))
        builder.store(vector, get_vector_pointer(builder, output, output_offset, axis), align=4)
        squares.append(builder.fmul(vector, vector))
    squared_norms = builder.fadd(builder.fadd(squares[0], squares[1]), squares[2])
    builder.store(squared_norms, get_vector_pointer(builder, output, output_offset, 3), align=4)
    return output_offset


@define_intrinsic(types.int64)
def count_within_radii(
    builder: Any, candidates: Any, candidate_count: Any, query: Any, squared_radii: Any
) -> Any:
    """Count the float32 `candidates` (4, n) within each of two `squared_radii` of `query`.

    The two counts are packed into the low and the high 32 bits of the result. Eight points take
    three multiplications. Whole vectors are read, so `candidates` must be padded.
    """

    def to_float32_vector(value: Any) -> Any:
        return broadcast_scalar(builder, builder.fptrunc(value, _FLOAT32))

    squares = [builder.fmul(query[axis], query[axis]) for axis in range(3)]
    squared_norm = builder.fadd(builder.fadd(squares[0], squares[1]), squares[2])
    factors = [
        to_float32_vector(builder.fmul(query[axis], query[axis].type(-2))) for axis in range(3)
    ]
    thresholds = [to_float32_vector(builder.fsub(radius, squared_norm)) for radius in squared_radii]
    zeros = ir.Constant(ir.VectorType(_INT32, LANES), None)
    counters = [allocate_variable(builder, zeros) for _ in thresholds]
    with emit_range_loop(builder, _INT64(0), candidate_count, _INT64(LANES)) as offset:
        # |candidate|² - 2 candidate · query. The term |query|² is part of the thresholds.
        partial_sums = load_vector(builder, candidates, offset, 3)
        for axis, factor in enumerate(factors):
            values = load_vector(builder, candidates, offset, axis)
            product = builder.fmul(values, factor, flags=["contract"])
            partial_sums = builder.fadd(partial_sums, product, flags=["contract"])
        for counter, threshold in zip(counters, thresholds, strict=True):
            is_within = builder.fcmp_ordered("<=", partial_sums, threshold)
            negated_counts = builder.sext(is_within, zeros.type)
            builder.store(builder.sub(builder.load(counter), negated_counts), counter)
    low_count, high_count = (
        builder.zext(reduce_lanes(builder, builder.load(counter), builder.add), _INT64)
        for counter in counters
    )
    return builder.or_(low_count, builder.shl(high_count, _INT64(32)))


def reduce_lanes(builder: Any, vector: Any, emit_operation: Callable[[Any, Any], Any]) -> Any:
    """Emit the reduction of `vector` to a scalar by a commutative operation."""
    for stride in (4, 2, 1):
        indices = [lane ^ stride for lane in range(LANES)]
        permutation = ir.Constant(ir.VectorType(_INT32, LANES), indices)
        vector = emit_operation(vector, builder.shuffle_vector(vector, vector, permutation))
    return builder.extract_element(vector, _INT32(0))


@define_intrinsic(types.float64)
def sum_masked_lanes(builder: Any, values: Any, offset: Any, mask: Any) -> Any:
    """Sum those of the eight values from `offset` whose bit is set in `mask`."""
    vector = load_vector(builder, values, offset)
    is_selected = builder.bitcast(
        builder.trunc(mask, ir.IntType(LANES)), ir.VectorType(ir.IntType(1), LANES)
    )
    masked_vector = builder.select(is_selected, vector, ir.Constant(vector.type, None))
    return reduce_lanes(builder, masked_vector, builder.fadd)


@define_intrinsic(types.int64)
def count_bits(builder: Any, mask: Any) -> Any:
    """Count the set bits of `mask`."""
    return builder.ctpop(mask)


@define_intrinsic(types.int64)
def find_lowest_bit(builder: Any, mask: Any) -> Any:
    """Find the index of the lowest set bit of `mask`."""
    return builder.cttz(mask, ir.IntType(1)(0))


@define_intrinsic(types.int64)
def hash_int64(builder: Any, value: Any) -> Any:
    """Compute a hash whose low bits depend on all bits of `value`.

    It is an intrinsic because Numba's signed multiplication must not overflow.
    """
    value = builder.xor(value, builder.lshr(value, _INT64(32)))
    value = builder.mul(value, _INT64(0x2545F4914F6CDD1D))
    return builder.xor(value, builder.lshr(value, _INT64(32)))


@define_intrinsic(types.boolean)
def compare_and_swap(builder: Any, array: Any, index: Any, expected: Any, new_value: Any) -> Any:
    """Atomically set the int32 `array[index]` if it equals `expected`; return whether it did."""
    expected = builder.trunc(expected, _INT32)
    new_value = builder.trunc(new_value, _INT32)
    result = builder.cmpxchg(builder.gep(array.data, [index]), expected, new_value, "monotonic")
    return builder.extract_value(result, 1)


@define_intrinsic(types.float64)
def read_double(builder: Any, data: Any, offset: Any) -> Any:
    """Read the float64 at the byte `offset` of `data`, which need not be aligned."""
    address = builder.bitcast(builder.gep(data.data, [offset]), ir.DoubleType().as_pointer())
    return builder.load(address, align=1)
