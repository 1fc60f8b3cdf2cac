import pytest
import torch


@pytest.fixture(autouse=True)
def _restore_the_switches_that_a_workload_sets():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # a new thread would keep flushing denormals for good
    yield
    torch.set_num_threads(threads)
    torch.set_flush_denormal(False)
    torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32 = False, True
