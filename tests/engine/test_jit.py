"""One test for each use of Numba's private API, so that an upgrade fails by name."""

import importlib.util
import itertools
import os
import platform
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import caching
from numba.core.errors import NumbaError
from numba.core.registry import cpu_target

from geodbscan.engine import dependency_hash, jit, kernel_cache, vectors
from geodbscan.engine.dependency_hash import hash_dependencies
from geodbscan.runtime.compilation import COMPILATION_MESSAGE

ROOT = Path(__file__).parents[2]
IMPORTS = """
import numpy as np
from numba import types
from geodbscan.engine.jit import *
"""
INCREMENT_SOURCE = """
    @kernel
    def increment(value):
        return value + 1
"""
INDEXING_SOURCE = """
    @inline_kernel
    def get_element(array, index):
        return array[index]

    @kernel
    def read_element(array, index):
        return get_element(array, index)

    @kernel
    def write_element(array, index):
        array[index] = 99
"""
MODULE_NUMBERS = itertools.count()

skip_with_bounds_check = pytest.mark.skipif(
    bool(numba.config.BOUNDSCHECK), reason="NUMBA_BOUNDSCHECK rejects negative indices"
)


@pytest.fixture
def import_source(tmp_path, monkeypatch):
    """Write source code to a module in `tmp_path` and import it, with an empty kernel cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def import_module(source):
        name = f"jit_test_module_{next(MODULE_NUMBERS)}"
        path = tmp_path / f"{name}.py"
        path.write_text(IMPORTS + textwrap.dedent(source))
        spec = importlib.util.spec_from_file_location(name, path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, name, module)
        spec.loader.exec_module(module)
        return module

    return import_module


def test_only_three_modules_use_private_numba_api():
    pattern = re.compile(r"numba\.(core|np)\b|from numba import .*\b(core|np)\b|\b_defn\b|\b_nrt\b")
    paths = [*(ROOT / "geodbscan").rglob("*.py"), *(ROOT / "gui").rglob("*.py")]
    matching_paths = [path for path in paths if pattern.search(path.read_text("utf-8"))]
    assert sorted(path.name for path in matching_paths) == [
        "compiler.py",
        "jit.py",
        "kernel_cache.py",
    ]


@skip_with_bounds_check
@pytest.mark.parametrize(("shape", "index"), [((8,), -1), ((2, 4), (0, -1))])
def test_variable_index_does_not_wrap_around(import_source, shape, index):
    module = import_source(INDEXING_SOURCE)
    buffer = np.arange(12)
    view = buffer[4:].reshape(shape)  # Index -1 is buffer[3], which is valid memory.
    assert module.read_element(view, index) == 3
    module.write_element(view, index)
    assert np.flatnonzero(buffer == 99).tolist() == [3]


def test_constant_index_and_slice_wrap_around(import_source):
    module = import_source("""
        @kernel
        def read_end(array, start):
            return array[-1], len(array[start:])
    """)
    assert module.read_end(np.arange(8), -3) == (7, 3)


def test_bounds_check_rejects_negative_and_too_large_indices(tmp_path):
    checks = """
    import pytest

    buffer = np.arange(40)
    vector = buffer[16:24]
    matrix = vector.reshape(2, 4)
    assert read_element(vector, 7) == read_element(matrix, (1, 3)) == 23
    for array, indices in (
        (vector, [-1, 8, np.int32(-1)]),
        (matrix, [(-1, 0), (1, -1), (2, 0), (0, 4)]),
    ):
        for index in indices:
            for function in (read_element, write_element):
                with pytest.raises(IndexError):
                    function(array, index)
    assert 99 not in buffer
    """
    script = tmp_path / "check_bounds.py"
    script.write_text(IMPORTS + textwrap.dedent(INDEXING_SOURCE + checks))
    environment = os.environ | {
        "NUMBA_BOUNDSCHECK": "1",
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
    }
    process = subprocess.run(
        [sys.executable, script], env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr


def test_kernel_cannot_allocate(import_source):
    module = import_source("""
        @kernel
        def allocate_array(size):
            return len(np.empty(size))
    """)
    with pytest.raises(NumbaError, match="Only accept returning of array"):
        module.allocate_array(3)


def test_unused_wrappers_are_omitted_and_helper_is_inlined(import_source):
    module = import_source(INDEXING_SOURCE)
    module.read_element(np.arange(3), 1)
    (kernel_ir,) = module.read_element.inspect_llvm().values()
    (helper_ir,) = module.get_element.inspect_llvm().values()
    assert "cpython" in kernel_ir
    assert "cfunc." not in kernel_ir
    assert not re.search(r"call .*get_element", kernel_ir)
    assert "cpython" not in helper_ir


def test_compiled_kernel_is_found_in_disk_cache(import_source):
    function = import_source(INCREMENT_SOURCE).increment
    assert jit.has_cache(function)
    assert not jit.is_cached(function)
    assert function(1) == 2
    assert jit.is_cached(jit.kernel(function.py_func))


def test_cache_hit_skips_context_refresh(import_source, monkeypatch):
    function = import_source(INCREMENT_SOURCE).increment
    function(1)
    reloaded_function = jit.kernel(function.py_func)
    monkeypatch.setattr(cpu_target.target_context, "refresh", lambda: pytest.fail("Refreshed"))
    assert reloaded_function(1) == 2
    assert reloaded_function.stats.cache_hits.total() == 1


def test_cache_key_includes_dependency_hash(import_source, monkeypatch):
    function = import_source(INCREMENT_SOURCE).increment
    function(1)
    monkeypatch.setattr(kernel_cache, "hash_dependencies", lambda module_name: "changed")
    reloaded_function = jit.kernel(function.py_func)
    assert not jit.is_cached(reloaded_function)
    assert reloaded_function(1) == 2
    assert reloaded_function.stats.cache_misses.total() == 1
    assert len(list(Path(function.stats.cache_path).iterdir())) == 1  # The stale file is removed.


def test_truncated_cache_file_is_compiled_again(import_source):
    function = import_source(INCREMENT_SOURCE).increment
    function(1)
    (path,) = Path(function.stats.cache_path).iterdir()
    path.write_bytes(path.read_bytes()[:100])
    assert jit.kernel(function.py_func)(1) == 2


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="Only x86-64 is shipped")
def test_portable_code_beside_the_source_spares_compiling(tmp_path):
    script = tmp_path / "increment.py"
    script.write_text(f"{IMPORTS}{textwrap.dedent(INCREMENT_SOURCE)}print(increment(1))")
    environment = {key: value for key, value in os.environ.items() if "NUMBA" not in key}

    def is_compiled(**variables):
        process = subprocess.run(
            [sys.executable, script], env=environment | variables, capture_output=True, text=True
        )
        assert process.stdout == "2\n", process.stderr
        return COMPILATION_MESSAGE in process.stderr

    features = kernel_cache.PORTABLE_FEATURES
    assert is_compiled(NUMBA_CPU_NAME="x86-64-v2", NUMBA_CPU_FEATURES=features)
    assert not is_compiled()
    assert not is_compiled(NUMBA_CACHE_DIR=str(tmp_path / "empty"))
    assert is_compiled(NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES=features)
    assert is_compiled(NUMBA_BOUNDSCHECK="1")


def test_cache_beside_the_source_loads_if_no_directory_is_writable(import_source, monkeypatch):
    def refuse_writing(locator):
        raise PermissionError

    module = import_source(INCREMENT_SOURCE)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    jit.kernel(module.increment.py_func)(1)
    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse_writing)
    function = jit.kernel(module.increment.py_func)
    assert not jit.has_cache(function)
    assert function(1) == 2
    assert function.stats.cache_hits.total() == 1


def test_dependencies_of_vectors_include_their_code_emitters():
    assert "geodbscan.engine.simd" in dependency_hash._list_direct_dependencies(vectors)


def test_processor_without_avx2_takes_only_baseline_code(monkeypatch):
    features = dict.fromkeys(kernel_cache.PORTABLE_PROCESSORS["x86-64-v2"], True) | {"avx": True}
    monkeypatch.setattr(numba.config, "CPU_NAME", None)
    monkeypatch.setattr(kernel_cache.binding, "get_host_cpu_features", lambda: features)
    _, *portable_targets = kernel_cache._list_targets.__wrapped__()
    assert [processor for _, processor, _ in portable_targets] == ["x86-64-v2"]


def test_kernel_without_cache_location_compiles_in_memory():
    namespace = {"__name__": __name__}
    exec("def increment(value): return value + 1", namespace)  # It has no source file.
    function = jit.kernel(namespace["increment"])
    assert not jit.has_cache(function)
    assert not jit.is_cached(function)
    assert function(1) == 2
    assert jit.is_cached(function)


@pytest.mark.parametrize("decorator", ["kernel", "inline_kernel", "define_intrinsic(types.int64)"])
def test_dependency_hash_covers_module_of_imported_function(import_source, decorator):
    dependency = import_source(f"@{decorator}\ndef get_value(builder): pass")
    module = import_source(f"from {dependency.__name__} import get_value")
    hash_before = hash_dependencies(module.__name__)
    Path(dependency.__file__).write_text("# Edited.")
    # File hashes are memoized by module object.
    sys.modules[dependency.__name__] = importlib.util.module_from_spec(dependency.__spec__)
    hash_dependencies.cache_clear()
    assert hash_dependencies(module.__name__) != hash_before


def test_intrinsic_converts_array_tuple_and_integer_arguments(import_source):
    module = import_source("""
        @define_intrinsic(types.int64)
        def add_arguments(builder, array, pair, integer):
            array_sum = builder.add(builder.load(array.data), builder.extract_value(array.shape, 0))
            return builder.add(builder.add(array_sum, pair[1]), integer)

        @kernel
        def call_intrinsic(array, pair, integer):
            return add_arguments(array, pair, integer)
    """)
    assert module.call_intrinsic(np.array([1000, 0], np.int64), (0, 300), np.int32(-40)) == 1262


def test_range_loop_accumulates_in_stack_variable(import_source):
    module = import_source("""
        @define_intrinsic(types.int64)
        def sum_range(builder, start, stop, step):
            sum_pointer = allocate_variable(builder, start.type(100))
            with emit_range_loop(builder, start, stop, step) as index:
                builder.store(builder.add(builder.load(sum_pointer), index), sum_pointer)
            return builder.load(sum_pointer)

        @kernel
        def call_intrinsic(start, stop, step):
            return sum_range(start, stop, step)
    """)
    assert module.call_intrinsic(2, 11, 3) == 100 + 2 + 5 + 8
    assert module.call_intrinsic(2, 2, 3) == 100
