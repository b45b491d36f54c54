"""Compiling a function that only compiled code calls, in less time.

Numba fully optimizes each function, and then again in every caller that links it. Only the
outermost caller's machine code runs, so a callee just needs to be made small.
"""

from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _CalleeLibrary(JITCodeLibrary):
    """If numba renames these methods, its own run again, which only takes longer."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = str(self.codegen.target_data)

    def _optimize_final_module(self) -> None:
        passes = binding.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_global_dead_code_eliminate_pass()
        machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine()
        builder = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options())
        passes.run(self._final_module, builder)


class CalleeCompiler(Compiler):
    """A `pipeline_class` for `numba.jit`."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _CalleeLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


CALLEE_OPTIONS: dict[str, Any] = {
    "pipeline_class": CalleeCompiler,
    # A wrapper that unboxes tuples of arrays is slow to compile.
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
