"""Compiles the kernels into one object file, with a C entry point for each. `library` runs this."""

import gc
import sys
from pathlib import Path
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils

from lstmbench.kernels.cpu.code.backward import backward
from lstmbench.kernels.cpu.code.ceiling import ceiling
from lstmbench.kernels.cpu.code.forward import forward
from lstmbench.kernels.cpu.code.gradients import gradients
from lstmbench.kernels.cpu.code.machine import denormals_flushed
from lstmbench.kernels.cpu.code.settings import TARGET
from lstmbench.kernels.cpu.code.structs import StructType
from lstmbench.kernels.cpu.code.vector import INT64
from lstmbench.kernels.cpu.jobs import KERNELS, Launch, words_in


def _with_entry_point(kernel: Any) -> binding.ModuleRef:
    """The kernel's code, and `void lstm_<name>(words)`, where the words are a `Launch` and then the job."""
    launch = StructType(Launch)
    arguments = (launch, StructType(KERNELS[kernel.__name__]))
    kernel.compile(arguments)
    compiled = kernel.overloads[arguments]
    context, returned = compiled.target_context, compiled.signature.return_type

    module = ir.Module()
    entry = ir.Function(
        module, ir.FunctionType(ir.VoidType(), [INT64.as_pointer()]), f"lstm_{kernel.__name__}"
    )
    builder = ir.IRBuilder(entry.append_basic_block())
    body = cgutils.get_or_insert_function(
        module, context.call_conv.get_function_type(returned, arguments), compiled.fndesc.mangled_name
    )
    values = (entry.args[0], builder.gep(entry.args[0], [INT64(words_in(Launch))]))
    with denormals_flushed(builder):
        # Not inlined, or LLVM could move arithmetic across the change of mode.
        context.call_conv.call_function(builder, body, returned, arguments, values, attrs=("noinline",))
    builder.ret_void()

    code = binding.parse_assembly(compiled.library.get_llvm_str())
    code.link_in(binding.parse_assembly(str(module)))
    return code


def build() -> bytes:
    module, *others = map(_with_entry_point, (forward, backward, gradients, ceiling))
    for other in others:
        module.link_in(other)
    machine = TARGET.machine()
    module.triple, module.data_layout = TARGET.triple, str(machine.target_data)
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and not value.name.startswith(("lstm_", "llvm.")):
            value.linkage = "internal"
    options = binding.create_pipeline_tuning_options(speed_level=3)
    # The loops that matter are vectorised and unrolled already.
    options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return machine.emit_object(module)


if __name__ == "__main__":
    gc.disable()  # the process is short, and the compiler makes millions of objects
    Path(sys.argv[1]).write_bytes(build())
