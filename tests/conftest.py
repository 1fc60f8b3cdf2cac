import gc
import os

import pytest
import torch
from hypothesis import settings

from lstmbench.data.corpus import load_corpus
from lstmbench.runtime import caches
from lstmbench.runtime.device import set_tf32

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
os.environ |= caches.environment()  # what the tests compile serves their workers too


def pytest_collection_finish():
    gc.freeze()  # or each collection would walk through all of torch


def pytest_sessionfinish():
    gc.unfreeze()  # or Triton reports its frozen objects as leaks


def pytest_addoption(parser):
    parser.addoption("--require-cuda", action="store_true", help="fail the CUDA tests if there is no GPU")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        (pytest.fail if item.config.getoption("--require-cuda") else pytest.skip)("needs an NVIDIA GPU")


@pytest.fixture(autouse=True, scope="session")
def _no_xdist_in_child_processes():
    os.environ.pop("PYTEST_XDIST_WORKER", None)  # pytest-benchmark would switch itself off there


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def _no_tf32():
    set_tf32(False)  # cuDNN's default is to use it, and tests may turn it on


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """4,400 characters that a tiny model learns in a few steps."""
    path = tmp_path_factory.mktemp("text") / "fox.txt"
    path.write_text("the quick brown fox jumps over the lazy dog\n" * 100)
    return load_corpus(str(path))
