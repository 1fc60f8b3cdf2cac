import subprocess
import sys
import warnings

import pytest
import torch

from lstmbench import LSTM
from lstmbench.backends import UnsupportedError


@pytest.mark.parametrize(
    ("backend", "options", "reason"),
    [
        ("native", {"layer_norm": True}, "has no LayerNorm"),
        ("cudnn", {}, "needs CUDA tensors"),
        ("triton", {}, "needs CUDA tensors"),
        ("script-graph", {}, "needs CUDA tensors"),
    ],
)
def test_named_backend_says_why_it_cannot_run(backend, options, reason):
    with pytest.raises(UnsupportedError, match=f"backend '{backend}' {reason}"):
        LSTM(3, 4, backend=backend, **options)(torch.zeros(2, 1, 3))


@pytest.mark.parametrize(
    ("device", "options", "chosen"),
    [
        ("cpu", {"layer_norm": True}, "numba"),
        ("cpu", {"dtype": torch.float64}, "native"),
        ("cpu", {"layer_norm": True, "dtype": torch.float64}, "eager"),
        pytest.param("cuda", {"layer_norm": True}, "eager", marks=pytest.mark.cuda),
        pytest.param("cuda", {"dtype": torch.float64}, "native", marks=pytest.mark.cuda),
    ],
)
def test_auto_takes_the_first_backend_that_accepts(device, options, chosen):
    model = LSTM(3, 4, device=device, **options)
    assert model.explain(model.weight_ih_l0.new_zeros(2, 1, 3))[0] == chosen


def test_script_loads_and_runs_in_silence():
    code = "import torch, lstmbench; lstmbench.LSTM(3, 4, backend='script')(torch.ones(2, 1, 3))"
    result = subprocess.run([sys.executable, "-W", "default", "-c", code], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.cuda
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_cudnn_takes_the_call_without_copying_weights(dtype):
    model = LSTM(8, 16, 2, backend="cudnn").to("cuda", dtype)
    assert len({weight.untyped_storage().data_ptr() for weight in model.parameters()}) == 1
    with warnings.catch_warnings(action="error"):
        assert model.explain(torch.randn(3, 2, 8, device="cuda", dtype=dtype)) == ("cudnn", "cuDNN")


@pytest.mark.cuda
def test_cudnn_insists(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "enabled", False)
    with pytest.raises(UnsupportedError, match="needs cuDNN"):
        LSTM(3, 4, backend="cudnn", device="cuda")(torch.zeros(2, 1, 3, device="cuda"))
