"""Numba's compiler, with unsigned array indices and without the work that kernels do not need."""

from types import SimpleNamespace
from typing import Any

from numba import types
from numba.core import codegen, compiler, compiler_machinery, ir, typed_passes, untyped_passes

from ..runtime.compilation import announce_compilation

# They serve language features that kernels do not use, or only annotate.
_UNUSED_PASSES = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.RewriteSemanticConstants,
    untyped_passes.DeadBranchPrune,
    untyped_passes.RewriteDynamicRaises,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.NopythonRewrites,
    typed_passes.AnnotateTypes,
)


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _UnsignedIndexPass(compiler_machinery.FunctionPass):  # type: ignore[misc]
    """A pass that retypes array indices as unsigned, for which Numba emits no wraparound."""

    _name = "geodbscan_unsigned_indices"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for node, signature in list(state.calltypes.items()):
            is_subscript = isinstance(node, ir.SetItem) or getattr(node, "op", "") == "getitem"
            if not (is_subscript and isinstance(signature.args[0], types.Array)):
                continue
            array_type, index_type, *value_types = signature.args
            is_tuple = isinstance(index_type, types.BaseTuple)
            axis_types = index_type if is_tuple else [index_type]
            if all(isinstance(axis_type, types.Integer) for axis_type in axis_types):
                unsigned_type = (
                    types.UniTuple(types.uintp, len(axis_types)) if is_tuple else types.uintp
                )
                del state.calltypes[node]  # The mapping rejects reassignment of a key.
                state.calltypes[node] = signature.replace(
                    args=(array_type, unsigned_type, *value_types)
                )
        return True


class _KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The LLVM code of a kernel. It is optimized once, as a whole."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _InlineKernelLibrary(_KernelLibrary):
    """The LLVM code of an inline kernel. Only its callers optimize it and generate machine code."""

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class KernelCompiler(compiler.CompilerBase):  # type: ignore[misc]
    """The compiler of a function that Python calls."""

    _library_class: type[_KernelLibrary] = _KernelLibrary

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.library = self._library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        state.type_annotation = None
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        manager.add_pass_after(_UnsignedIndexPass, typed_passes.NopythonTypeInference)
        manager.passes = [entry for entry in manager.passes if entry[0] not in _UNUSED_PASSES]
        manager.finalize()
        return [manager]

    def compile_extra(self, function: Any) -> Any:
        with announce_compilation():
            return super().compile_extra(function)


class InlineKernelCompiler(KernelCompiler):
    """The compiler of a function that only kernels call."""

    _library_class = _InlineKernelLibrary
