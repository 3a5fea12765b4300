"""All that is used of Numba beyond its documented interface. Look here when a release breaks."""

import pickle
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from llvmlite import ir as llvm
from numba import types
from numba.core import (
    caching,
    cgutils,
    codegen,
    compiler,
    ir,
    ir_utils,
    lowering,
    serialize,
    typed_passes,
)
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler_machinery import register_pass
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.misc.appdirs import AppDirs
from numba.np.arrayobj import populate_array

from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.sources import is_ours

#: Options for a function that only compiled code calls, and for one that allocates nothing.
INLINE = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
UNCOUNTED = {"_nrt": False}

# One vector at a time, so that a loop over whole vectors has no remainder to compile or to run.
# Naming the width as well would make LLVM print a remark wherever it could not comply.
VECTOR = {
    "llvm.loop.unroll.runtime.disable": [],
    "llvm.loop.interleave.count": [llvm.IntType(32)(1)],
}
# Our other loops are over cells, and mostly run once.
SCALAR = {"llvm.loop.vectorize.enable": [llvm.IntType(1)(0)]}


class _Distinct(llvm.MDValue):
    """A metadata node that LLVM will not merge with an equal one."""

    # Nor must llvmlite, or the loops of one function would all name the first one's accesses.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def descr(self, text: list[str]) -> None:
        text.append("distinct ")
        super().descr(text)


class _Lower(lowering.Lower):
    def pre_lower(self) -> None:
        super().pre_lower()
        self.emitted: dict[int, list[Any]] = {}

    def lower_block(self, block: Any) -> None:
        first, count = self.builder.block, len(self.function.blocks)
        super().lower_block(block)
        self.emitted[id(block)] = [first, *self.function.blocks[count:]]

    def post_lower(self) -> None:
        super().post_lower()
        for loop in compute_cfg_from_blocks(self.blocks).loops().values():
            if self._is_over_lanes(loop):
                self._annotate(loop, independent=True)
            elif is_ours(self.func_ir.func_id.func):
                self._annotate(loop, independent=False)

    def _is_over_lanes(self, loop: Any) -> bool:
        for entry in loop.entries:
            for getiter in list(self.blocks[entry].find_exprs("getiter"))[-1:]:
                call = ir_utils.guard(self.func_ir.get_definition, getiter.value)
                if isinstance(call, ir.Expr) and call.op == "call":
                    return getattr(self.typeof(call.func.name), "typing_key", None) is lanes
        return False

    def _annotate(self, loop: Any, *, independent: bool) -> None:
        module = self.module
        # LLVM knows a loop by a node that refers to itself, and its accesses by an empty one.
        group, identity = (_Distinct(module, [], name=str(len(module.metadata))) for _ in range(2))
        hints = {**VECTOR, "llvm.loop.parallel_accesses": [group]} if independent else SCALAR
        nodes = [module.add_metadata([name, *values]) for name, values in hints.items()]
        identity.operands = (identity, *nodes)
        header = self.blkmap[loop.header]
        for label in loop.body:
            for block in self.emitted[id(self.blocks[label])]:
                for instruction in block.instructions:
                    if independent and instruction.opname in ("load", "store", "call"):
                        instruction.set_metadata("llvm.access.group", group)
                if any(target is header for target in block.terminator.operands):
                    block.terminator.set_metadata("llvm.loop", identity)
                    _keep_apart(block)


def _keep_apart(latch: Any) -> None:
    """LLVM would merge the end of a loop into the check after a call, and lose the loop's hints.

    A call to an empty function prevents that, and goes when the other calls are inlined.
    """
    kind = llvm.FunctionType(llvm.VoidType(), [])
    nothing = cgutils.get_or_insert_function(latch.module, kind, "hedgerow_nothing")
    if nothing.is_declaration:
        nothing.linkage = "linkonce_odr"
        nothing.attributes.add("alwaysinline")
        llvm.IRBuilder(nothing.append_basic_block()).ret_void()
    builder = llvm.IRBuilder()
    builder.position_before(latch.terminator)
    builder.call(nothing, [])


class _Piece(codegen.JITCodeLibrary):
    """The code of a function that is only ever inlined.

    Numba would optimise it with all that it calls, and turn it into machine code that never runs.
    """

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "hedgerow_lowering"
    lowering_class = _Lower

    def run_pass(self, state: Any) -> bool:
        # Users' code may print, which needs the Python objects that only a whole library has.
        if state.flags.forceinline and is_ours(state.func_id.func):
            state.library = _Piece(state.targetctx.codegen(), state.func_id.func_qualname)
        return super().run_pass(state)


class Pipeline(compiler.CompilerBase):
    """Numba's own pipeline, with loops over `lanes` marked for LLVM."""

    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.passes = [
            (_Lowering if each is typed_passes.NativeLowering else each, description)
            for each, description in passes.passes
        ]
        passes.finalize()
        return [passes]


def stand_in(function: Callable[..., Any], dispatcher: Any) -> None:
    """Have compiled code call `dispatcher` wherever it names `function`."""
    # The type holds only a weak reference.
    vars(function).update(_numba_type_=types.Dispatcher(dispatcher), dispatcher=dispatcher)


def entry_point(dispatcher: Any, signature: Any) -> Callable[..., Any]:
    """The code without the check of its arguments' types, which takes as long as a small round."""
    return dispatcher.get_overload(signature)


def type_attributes(kind: type, resolve: Callable[[Any, str], Any]) -> None:
    """Have `resolve(type, name)` give the type of any attribute of this kind of type."""
    members = {"key": kind, "generic_resolve": staticmethod(resolve)}
    infer_getattr(type("Attributes", (AttributeTemplate,), members))


def emit_view(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """An array of one or two axes over `data`. It owns nothing, so no reference is counted."""
    array = context.make_array(kind)(context, builder)
    item = context.get_constant(types.intp, 8)
    strides = [builder.mul(length, item) for length in shape[1:]] + [item]
    populate_array(array, data, shape, strides, itemsize=item, meminfo=None)
    return array._getvalue()


def target() -> tuple[str, str, str]:
    """The system, the processor and its features, for which this process compiles."""
    return cpu_target.target_context.codegen().magic_tuple()


def user_cache_folder() -> str:
    return AppDirs(appname="hedgerow", appauthor=False).user_cache_dir


def keep_builds(
    dispatcher: Any, read: Callable[[str], bytes | None], write: Callable[[str, bytes], None]
) -> None:
    """Have the dispatcher `read` a signature's build before compiling it, and `write` it after."""

    class Cache(caching.NullCache):
        def load_overload(self, signature: Any, context: Any) -> Any:
            context.refresh()
            data = read(repr(signature))
            return data and compiler.CompileResult._rebuild(context, *pickle.loads(data))

        def save_overload(self, signature: Any, compiled: Any) -> None:
            if not compiled.library.has_dynamic_globals:  # They are addresses in this process.
                write(repr(signature), serialize.dumps(compiled._reduce()))

    dispatcher._cache = Cache()
