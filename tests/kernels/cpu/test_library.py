"""Compiling, caching and loading the machine code."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from lstmbench.kernels.cpu import library
from lstmbench.kernels.cpu.target import Target

HOST = Target.host()


@pytest.fixture
def compilations(monkeypatch, tmp_path):
    """An empty cache, and a stand-in for the compiler that lists its calls."""
    calls = []
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(library, "_compile", lambda target: calls.append(target) or b"code %d" % len(calls))
    return calls


def test_an_edit_to_any_source_compiles_again(compilations, monkeypatch, tmp_path):
    sources = shutil.copytree(library._SOURCES, tmp_path / "sources")
    monkeypatch.setattr(library, "_SOURCES", sources)
    assert library.object_code(HOST) == library.object_code(HOST) == b"code 1"
    for count, source in enumerate(sources.rglob("*.py"), 2):
        source.write_bytes(source.read_bytes() + b"\n")
        assert library.object_code(HOST) == b"code %d" % count
    assert len(compilations) > 10


def test_another_processor_or_a_damaged_file_compiles_again(compilations):
    library.object_code(HOST)
    assert library.object_code(HOST._replace(cpu="other")) == b"code 2"
    path = library.cache_path(HOST)
    path.write_bytes(path.read_bytes()[:-1])
    assert library.object_code(HOST) == library.object_code(HOST) == b"code 3"


def test_with_nowhere_to_write(compilations, tmp_path):
    (tmp_path / "cache").write_text("a file, where the folder should be")
    assert library.object_code(HOST) == b"code 1"


def test_nothing_is_cached_in_the_install():
    assert not library.cache_path(HOST).is_relative_to(library._SOURCES.parents[1])


def test_two_compilations_at_once(compilations, monkeypatch):
    both = Barrier(2)
    monkeypatch.setattr(library, "_compile", lambda target: (both.wait(30), b"code" * 100_000)[1])
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(library.object_code, [HOST, HOST])
    assert first == second == library.object_code(HOST)
    assert list(library.cache_path(HOST).parent.iterdir()) == [library.cache_path(HOST)]


def test_a_warm_start_needs_no_compiler():
    library.object_code(HOST)
    script = (
        "import subprocess, sys, torch, lstmbench; subprocess.run = None;"
        "lstmbench.LSTM(2, 3, backend='numba')(torch.ones(4, 1, 2))[0].sum().backward();"
        "print({'numba', 'torch._dynamo'} & set(sys.modules))"
    )
    environment = os.environ | {"PYTHONPATH": str(library._SOURCES.parents[2])}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "set()\n"


@pytest.mark.parametrize(
    ("target", "elf_machine"),
    [
        (Target("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon", "neon"), 183),
        (Target("x86_64-unknown-linux-gnu", "cooperlake", "+avx512f,+avx512bf16", "avx512"), 62),
    ],
    ids=["neon", "avx512"],
)
def test_compiles_for_other_processors(target, elf_machine):
    code = library.object_code(HOST if HOST.multiplies_pairs and target.multiplies_pairs else target)
    assert code.startswith(b"\x7fELF")
    assert int.from_bytes(code[18:20], "little") == elf_machine
    assert b"numba_" not in code  # it would not load without Numba's runtime


@pytest.mark.skipif(not HOST.triple.startswith("x86_64"), reason="names x86 features")
@pytest.mark.parametrize(
    ("features", "tile"), [("+avx2,+fma,-avx512f", "avx2"), ("+avx2,+avx512f", "avx512")]
)
def test_numbas_target_settings_choose_the_tile(features, tile, monkeypatch):
    monkeypatch.delenv("LSTMBENCH_CPU_TILE", raising=False)
    monkeypatch.setenv("NUMBA_CPU_FEATURES", features)
    assert Target.host().tile == tile
