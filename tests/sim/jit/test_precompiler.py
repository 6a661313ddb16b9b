"""Compilation in several processes."""

import os
from pathlib import Path

import pytest
from helpers import run_python_process

KERNELS = """
from evobot.sim.jit import precompiler
from evobot.sim.jit.cache import compile_listeners
from evobot.sim.jit.decorators import kernel

@kernel
def double(x):
    return 2 * x

@kernel
def triple(x):
    return 3 * x

def run():
    precompiler._BYTECODE_BYTES_PER_PROCESS = 1
    precompiler.resolve_thread_count = lambda threads: 2
    compile_listeners.append(lambda: print("compiling", end=" "))
    precompiler.precompile_calls([precompiler.Call(double, (1,)), precompiler.Call(triple, (1,))])
    print(double(21), triple(3))
"""
EARLY_START = """
import subprocess
import scaling
from evobot.sim.jit import subprocesses

processes = []
original_popen = subprocess.Popen
subprocess.Popen = lambda *args, **options: processes.append(original_popen(*args, **options)) or processes[-1]
subprocesses.resolve_thread_count = lambda threads: 2
scaling.double(1.5)
print([process.poll() is None for process in processes])
scaling.precompiler.precompile_calls([])
scaling.triple(1.5)
print([process.poll() is None for process in processes])
"""


def test_first_cache_miss_starts_one_subprocess_that_is_stopped_if_unused():
    Path("scaling.py").write_text(KERNELS)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").resolve())}
    assert run_python_process(EARLY_START, env=environment).split() == ["[True]", "[False]"]


@pytest.mark.parametrize(("is_importable", "expected_count"), [(True, 1), (False, 2)])
def test_subprocess_compiles_a_job_and_its_failure_is_harmless(is_importable, expected_count):
    Path("scaling.py").write_text(KERNELS)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").resolve())}
    if is_importable:
        environment["PYTHONPATH"] = os.pathsep.join([str(Path.cwd()), *filter(None, [os.environ.get("PYTHONPATH")])])
    outputs = [run_python_process("import scaling; scaling.run()", env=environment).split() for _ in range(2)]
    assert outputs == [["compiling"] * expected_count + ["42", "9"], ["42", "9"]]
