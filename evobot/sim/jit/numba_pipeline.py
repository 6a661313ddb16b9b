"""Numba's compiler pipeline without the work that evobot does not need, which takes a third of the compile time.

An entry point is a kernel or a component's function. A helper is a function that only compiled code calls. By default,
Numba wraps, optimises and compiles each helper to machine code, once for each combination of its callers' options.
Here, a helper is lowered once per signature, and becomes machine code only as part of an entry point.
"""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite import binding
from numba.core import typed_passes, types, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, Signature, infer_global
from numba.extending import lower_builtin

from evobot.garbage_collection import pause_garbage_collection
from evobot.sim.jit.numba_resolution import memoize_type_resolution

OPTIONS = {"_nrt": False, "error_model": "numpy"}  # no allocation or reference counts; 1 / 0 is inf
_UNUSED_PASSES = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    typed_passes.IRLegalization,  # inserts the `del` statements that release references
    typed_passes.NopythonRewrites,  # fuses array expressions, which would allocate
)


@functools.cache
def _get_pass_builder() -> binding.PassBuilder:
    return cpu_target.target_context.codegen()._pass_builder()


class _Library(JITCodeLibrary):
    """The LLVM module of one function."""

    _linking_libraries: list[Any]  # those of its callees

    def _optimize_functions(self, module: binding.ModuleRef) -> None:
        """Remove the stack slots and the trivial blocks that make up most of the lowered code."""
        module.data_layout = self._codegen._data_layout
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, _get_pass_builder())


class _HelperLibrary(_Library):
    """Holds a helper without its callees, which only an entry point links."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    def finalize(self) -> None:
        self._finalized = True


@lower_builtin("print_item", types.Number)
@lower_builtin("print_item", types.Boolean)
@lower_builtin("print_item", types.BaseTuple)
def _lower_print(context: Any, builder: Any, signature: Signature, values: Any) -> Any:
    """Print one argument of `print`. Numba's own code requires a function environment, which a helper lacks."""
    python_api = context.get_python_api(builder)
    python_value = python_api.from_native_value(signature.args[0], values[0])
    python_api.print_object(python_value)
    python_api.decref(python_value)
    return context.get_dummy_value()


class _EntryPointLibrary(_Library):
    def _optimize_final_module(self) -> None:
        """Make the callees private, and optimise once. Numba's additional first pass only removes reference counting.

        Symbol names are unique only within the process that compiled them. A public callee could therefore be replaced
        at load time by one of the same name for another struct layout.
        """
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = binding.Linkage.internal
        passes, pass_builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, pass_builder)

    def finalize(self) -> None:
        """Link each direct or indirect callee once, after its first caller, and then generate machine code."""
        libraries = list(dict.fromkeys(self._linking_libraries))
        for library in libraries:
            if isinstance(library, _HelperLibrary):
                libraries += [callee for callee in dict.fromkeys(library._linking_libraries) if callee not in libraries]
        self._linking_libraries = libraries
        super().finalize()


class _Compiler(Compiler):
    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes[:] = [entry for entry in pipeline.passes if entry[0] not in _UNUSED_PASSES]
        pipeline.finalize()
        return [pipeline]


class _HelperCompiler(_Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _HelperLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class EntryPointCompiler(_Compiler):
    """The pipeline of a function that calls helpers and is not itself a helper."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _EntryPointLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        with pause_garbage_collection(), memoize_type_resolution():  # collection takes a tenth of the compile time
            return super().compile_extra(function)


def register_helper[Function: Callable[..., Any]](function: Function, *, force_inline: bool) -> Function:
    """Make `function` callable from compiled code, and return it."""

    @functools.cache
    def get_dispatcher() -> Any:
        options = OPTIONS | {"forceinline": force_inline, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        return numba.njit(**options, pipeline_class=_HelperCompiler)(function)

    class HelperTemplate(AbstractTemplate):
        key = function

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Signature:
            arguments = tuple(map(_widen_integer, arguments))
            return types.Dispatcher(get_dispatcher()).get_call_type(self.context, arguments, keywords)

        def get_impl_key(self, signature: Signature) -> Any:
            return get_dispatcher().get_overload(signature)

    infer_global(function, types.Function(HelperTemplate))
    return function


def _widen_integer(argument_type: types.Type) -> types.Type:
    """Return int64 for any signed integer type, so that a helper is not compiled again for each width."""
    return types.int64 if argument_type in types.signed_domain else argument_type
