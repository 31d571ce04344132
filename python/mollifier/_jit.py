"""Machine code from LLVM text, by llvmlite."""

import functools
import threading
import warnings
from dataclasses import dataclass
from typing import Any

# The text has constants of the form `splat (...)`.
_OLDEST_LLVM = 18
# LLVM's targets and its list of symbols belong to the process.
_LOCK = threading.Lock()


@dataclass(frozen=True)
class MachineCode:
    """The address of a compiled function, which is valid for as long as this lives."""

    address: int
    engine: Any


@functools.cache
def why_unavailable() -> str | None:
    """Why nothing can be compiled here, or None."""
    try:
        import llvmlite
        from llvmlite import binding
    except (ImportError, OSError) as error:
        return f"llvmlite cannot be imported ({error})"
    if binding.llvm_version_info[0] < _OLDEST_LLVM:
        return f"llvmlite {llvmlite.__version__} is too old; 0.45 or later is needed"
    try:
        binding.check_jit_execution()
    except OSError as error:
        return f"this system lets no program make machine code ({error})"
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return None


def warn_of_size(cause: str) -> None:
    warnings.warn(
        f"a loss under `branchy` is too large to compile: {cause}. It runs on an interpreter, with the same results "
        "but more slowly; keep many numbers in a NumPy array, and let every lap of a long loop do the same",
        RuntimeWarning,
        stacklevel=1,
    )


def machine_code(text: str) -> MachineCode:
    """Compiles the function `run` of a module for this CPU.

    The text is simplified and vectorized already, so only LLVM's code generator runs.
    """
    if reason := why_unavailable():
        raise RuntimeError(reason)
    from llvmlite import binding

    with _LOCK:
        target = binding.Target.from_triple(binding.get_process_triple())
        features = binding.get_host_cpu_features().flatten()
        machine = target.create_target_machine(cpu=binding.get_host_cpu_name(), features=features, opt=2, jit=True)
        context = binding.create_context()
        module = binding.parse_assembly(text, context)
        module.verify()
        engine = binding.create_mcjit_compiler(module, machine)
        engine.finalize_object()
        return MachineCode(engine.get_function_address("run"), engine)
