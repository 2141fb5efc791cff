"""How functions are compiled: the one place that sets numba's options.

Kernels check no bounds, and compile anew for each array layout. Give them only writable,
C-ordered float64 or complex128 arrays, as `minortrack.samples.as_samples` returns.
"""

import contextlib
import hashlib
import inspect
import pickle
import threading
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding as llvm
from numba.core import caching, codegen, compiler, event, registry, serialize, sigutils
from numba.core.types.misc import unliteral
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

# `fastmath=True` would delete NaN checks, also in callees. Fusing a*b + c is always safe.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


def kernel(function: Function) -> Function:
    """Compile an entry point that Python calls. It releases the GIL and is cached on disk."""
    return _compile_entry(function, allocates=True)


def lean_kernel(function: Function) -> Function:
    """Compile a kernel that, like a step, counts no references and so cannot allocate."""
    return _compile_entry(function, allocates=False)


def routine(function: Function) -> Function:
    """Compile a larger piece that only kernels call. It may allocate."""
    return _compile_inner(function, inlined=False, allocates=True)


def step(function: Function) -> Function:
    """Compile a small piece of an inner loop: inlined, and free of reference counting.

    A step cannot allocate or return an array.
    """
    return _compile_inner(function, inlined=True, allocates=False)


def large_step(function: Function) -> Function:
    """Compile a step that is too large to copy into each of its callers."""
    return _compile_inner(function, inlined=False, allocates=False)


def entry_point(compiled: Function, *example: Any) -> Function:
    """A kernel's code for arguments typed exactly like `example`, which it no longer checks.

    Typing a tuple of arrays anew would be a third of the cost of a one-row update.
    """
    return cast(Function, cast(Any, compiled).compile(tuple(map(numba.typeof, example))))


def runs_without_compiling(work: Callable[[], object]) -> bool:
    """Do some work, or give it up at the first kernel that is neither loaded nor cached."""
    try:
        with event.install_listener("numba:compile", _RefuseCompiling()):
            work()
    except _NotCachedError:
        return False
    return True


def has_disk_cache() -> bool:
    """Whether there is a folder in which compiled kernels can be kept."""
    return isinstance(cast(Any, kernel(lambda: None))._cache, _CheckedCache)


class _NotCachedError(Exception):
    pass


class _RefuseCompiling(event.Listener):  # type: ignore[misc]
    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def on_start(self, _: Any) -> None:
        if threading.get_ident() == self._thread:
            raise _NotCachedError

    def on_end(self, _: Any) -> None:
        pass


class _CheckedCode(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Stores machine code with a checksum, since running damaged code would end the process."""

    def reduce(self, compiled: Any) -> tuple[bytes, int]:
        data = serialize.dumps(super().reduce(compiled))
        return data, zlib.crc32(data)

    def rebuild(self, context: Any, payload: tuple[bytes, int]) -> Any:
        data, checksum = payload
        return (
            super().rebuild(context, pickle.loads(data)) if zlib.crc32(data) == checksum else None
        )


class _CheckedCache(caching.FunctionCache):  # type: ignore[misc]
    """A disk cache that compiles again when a file is damaged, as a power cut can leave it."""

    _impl_class = _CheckedCode

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(Exception):  # unpickling damaged bytes can raise nearly anything
            found = super().load_overload(signature, context)
            # Two processes that save at once can give one file's name to two signatures.
            if found is None or found.signature.args == sigutils.normalize_signature(signature)[0]:
                return found
        self.flush()
        return None


class _KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A kernel's LLVM code, optimised once and without unrolling.

    Its hot loops are vectorised by hand, so numba's two rounds would only swell the cold ones.
    """

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal  # so that unused arguments can go
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_unrolling = tuning.loop_interleaving = tuning.slp_vectorization = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)


class _InnerLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """LLVM code that is only ever linked into a kernel, and optimised and assembled there.

    numba would do both for each function, and again with its callees at each level above it.
    """

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Flags(compiler.Flags):  # type: ignore[misc]
    """numba compares its flags for each operator that it types, and would copy them each time."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Flags) and self._values == other._values

    def __hash__(self) -> int:
        return len(self._values)


class _KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.flags = _Flags(self.state.flags)
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _InnerCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        context, self.state.flags = self.state.targetctx, _Flags(self.state.flags)
        self.state.library = _InnerLibrary(context.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        compiled = super().compile_extra(function)
        if not self.state.flags.forceinline:
            name = compiled.fndesc.llvm_func_name
            compiled.library.get_function(name).add_function_attribute("noinline")
        # Callers look the code up by its entry point, which must be a built-in of its own.
        key = compiled.library.__sizeof__
        context.insert_user_function(key, compiled.fndesc, [compiled.library])
        return compiled._replace(entry_point=key)


class _InnerFunction(registry.CPUDispatcher):  # type: ignore[misc]
    """Compiled once for all integer arguments, and not again for each constant that is passed."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template(tuple(map(unliteral, args)), kws)


def _compile_entry(function: Function, *, allocates: bool) -> Function:
    # numba watches only the function's own file, so an edit to a callee would leave stale code.
    function.__qualname__ += "_" + _source_digest(function.__module__)
    options = _OPTIONS | {"no_cfunc_wrapper": True, "_nrt": allocates}
    compiled = numba.njit(**options, pipeline_class=_KernelCompiler)(function)
    with contextlib.suppress(RuntimeError):  # no writable folder: compile in each process
        compiled._cache = _CheckedCache(function)
    return cast(Function, compiled)


def _compile_inner(function: Function, *, inlined: bool, allocates: bool) -> Function:
    no_wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    options = _OPTIONS | no_wrappers | {"nopython": True, "forceinline": inlined, "_nrt": allocates}
    return cast(Function, _InnerFunction(function, {}, options, pipeline_class=_InnerCompiler))


@cache
def _source_digest(module_name: str) -> str:
    """A digest of a module's source and of the compiled code and records that it imports."""
    module = __import__(module_name, fromlist=["__file__"])
    digest = hashlib.sha256(Path(inspect.getfile(module)).read_bytes())
    for name in sorted(_compiled_imports(module) | {__name__}):
        if name != module_name:
            digest.update(_source_digest(name).encode())
    return digest.hexdigest()[:8]


def _compiled_imports(module: ModuleType) -> set[str]:
    names = set()
    for value in vars(module).values():
        name = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", "")
        is_record = isinstance(value, type) and issubclass(value, tuple)
        if is_jitted(value) or is_record or str(name).startswith(__package__):
            names.add(name)
    return names
