"""A SIMD vector of `LANES` float64 values, as a type that kernels can compute with.

It supports `+`, `-`, `*` and `/`, and `<`, `>` and `!=`, which give a vector of booleans. Any
one operand may be a float.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from .jit import define_intrinsic
from .simd import (
    LANES,
    broadcast_scalar,
    get_vector_pointer,
    load_vector,
    reduce_lanes,
    to_bit_mask,
)

type Vector = Any  # It exists only inside kernels.


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, element_type: Any) -> None:
        self.llvm_type = ir.VectorType(element_type, LANES)
        super().__init__(f"Vector({element_type})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        super().__init__(manager, vector_type, vector_type.llvm_type)


_FLOATS = _VectorType(ir.DoubleType())
_BOOLEANS = _VectorType(ir.IntType(1))


def _to_vector(builder: Any, value: Any) -> Any:
    return value if isinstance(value.type, ir.VectorType) else broadcast_scalar(builder, value)


def _define_operator(function: Any, result_type: Any, emit: Callable[..., Any]) -> None:
    operand_types = [(_FLOATS, _FLOATS), (_FLOATS, types.float64), (types.float64, _FLOATS)]

    def infer_type(left: Any, right: Any) -> Any:
        return result_type if (left, right) in operand_types else None

    def generate_code(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return emit(builder, *(_to_vector(builder, operand) for operand in operands))

    type_callable(function)(lambda context: infer_type)
    for left_type, right_type in operand_types:
        lower_builtin(function, left_type, right_type)(generate_code)


_define_operator(operator.add, _FLOATS, ir.IRBuilder.fadd)
_define_operator(operator.sub, _FLOATS, ir.IRBuilder.fsub)
_define_operator(operator.mul, _FLOATS, ir.IRBuilder.fmul)
_define_operator(operator.truediv, _FLOATS, ir.IRBuilder.fdiv)
_define_operator(operator.lt, _BOOLEANS, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_define_operator(operator.gt, _BOOLEANS, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_define_operator(operator.ne, _BOOLEANS, lambda builder, a, b: builder.fcmp_ordered("!=", a, b))


def _emit_extremum(builder: Any, comparison: str, a: Any, b: Any) -> Any:
    a = _to_vector(builder, a)
    b = _to_vector(builder, b)
    return builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


@define_intrinsic(_FLOATS)
def fill_lanes(builder: Any, value: Any) -> Any:
    """Create a vector that has the float `value` in every lane."""
    return broadcast_scalar(builder, value)


@define_intrinsic(_FLOATS)
def load_lanes(builder: Any, values: Any, offset: Any) -> Any:
    """Load the vector at the flat index `offset` of `values`."""
    return load_vector(builder, values, offset)


@define_intrinsic(types.int64)
def store_lanes(builder: Any, values: Any, offset: Any, vector: Any) -> Any:
    """Store `vector` at the flat index `offset` of `values`."""
    builder.store(vector, get_vector_pointer(builder, values, offset), align=8)
    return offset


@define_intrinsic(_FLOATS)
def select_lanes(builder: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Select each lane from `if_true` or from `if_false`, like `np.where`."""
    return builder.select(condition, _to_vector(builder, if_true), _to_vector(builder, if_false))


@define_intrinsic(_FLOATS)
def select_minima(builder: Any, a: Any, b: Any) -> Any:
    """Select the lesser value of each lane, or that of `b` if one is NaN."""
    return _emit_extremum(builder, "<", a, b)


@define_intrinsic(_FLOATS)
def select_maxima(builder: Any, a: Any, b: Any) -> Any:
    """Select the greater value of each lane, or that of `b` if one is NaN."""
    return _emit_extremum(builder, ">", a, b)


@define_intrinsic(types.float64)
def find_lane_minimum(builder: Any, vector: Any) -> Any:
    """Find the least value among the lanes of `vector`."""
    return reduce_lanes(builder, vector, lambda a, b: _emit_extremum(builder, "<", a, b))


@define_intrinsic(types.int64)
def pack_lanes(builder: Any, condition: Any) -> Any:
    """Pack a vector of booleans into an integer that has a bit for each lane."""
    return to_bit_mask(builder, condition)
