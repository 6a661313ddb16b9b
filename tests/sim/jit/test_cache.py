"""The simulator runs with a missing, unwritable or corrupt compilation cache."""

import os
from pathlib import Path

import pytest
from helpers import run_python_process

KERNEL = """
from evobot.sim.jit.cache import compile_listeners
from evobot.sim.jit.decorators import kernel

@kernel
def double(x):
    return 2 * x

compile_listeners.append(lambda: print("compiling", end=" "))
print(double(21))
"""


def run_kernel(**environment):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").resolve())} | environment
    return run_python_process("import doubling", env=environment).split()


@pytest.mark.parametrize(("suffix", "content"), [("nbi", b""), ("nbi", b"\x80\x05junk"), ("nbc", b"")])
def test_corrupt_cache_triggers_one_recompilation(suffix, content):
    Path("doubling.py").write_text(KERNEL)
    assert run_kernel() == ["compiling", "42"]
    next(Path("cache").rglob(f"*.{suffix}")).write_bytes(content)
    assert (run_kernel(), run_kernel()) == (["compiling", "42"], ["42"])


def test_kernel_runs_without_writable_cache_directory():
    Path("doubling.py").write_text(KERNEL)
    Path("__pycache__").touch()  # no directory can be created there, even by root
    nowhere = dict.fromkeys(("NUMBA_CACHE_DIR", "HOME", "XDG_CACHE_HOME"), str(Path("__pycache__/x").resolve()))
    locators = {"NUMBA_CACHE_LOCATOR_CLASSES": "InTreeCacheLocator"} if os.name == "nt" else {}  # it has no HOME
    assert run_kernel(**nowhere, **locators) == run_kernel(**nowhere, **locators) == ["compiling", "42"]


STRUCT_READER = """
from dataclasses import dataclass
import numpy as np
from evobot.sim.jit.decorators import compiled, kernel
from evobot.sim.jit.native_struct import NativeStruct

@dataclass(frozen=True)
class Data(NativeStruct):
    values: np.ndarray

@compiled
def get_first(data):
    for value in data.values[1:]:  # never runs, but makes the function too large to inline
        print(value, value, value, value)
        print(value, value, value, value)
    return data.values[0]

@kernel
def read(data):
    return max(get_first(data), get_first(data))

def print_values(*dtypes):
    print(*(read(Data(np.array([3], dtype))) for dtype in dtypes))
"""


def test_struct_layouts_cached_by_different_processes_keep_their_own_code():
    """Numba numbers its symbols from 1 in each process, and links a repeated name to its first definition."""
    Path("reader.py").write_text(STRUCT_READER)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").resolve())}
    outputs = [
        run_python_process(f"import reader; reader.print_values({dtypes})", env=environment).split()
        for dtypes in ("'f4'", "'f8'", "'f4', 'f8'")
    ]
    assert outputs == [["3.0"], ["3.0"], ["3.0", "3.0"]]
