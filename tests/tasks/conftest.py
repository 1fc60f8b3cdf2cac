import pytest
import torch

from lstmbench.tasks.corpus import load_corpus


@pytest.fixture(scope="package")
def corpus(tmp_path_factory):
    """4,400 characters that a tiny model learns in a few steps."""
    path = tmp_path_factory.mktemp("text") / "fox.txt"
    path.write_text("the quick brown fox jumps over the lazy dog\n" * 100)
    return load_corpus(str(path))


@pytest.fixture(autouse=True)
def _one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
