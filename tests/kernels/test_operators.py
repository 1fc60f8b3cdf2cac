"""Both fused backends as operators inside torch.compile."""

import pytest
import torch
from torch.testing import assert_close

from lstmbench import backends
from tests.oracle import make_model

pytestmark = pytest.mark.parametrize(
    ("backend", "device"), [("numba", "cpu"), pytest.param("triton", "cuda", marks=pytest.mark.cuda)]
)


@pytest.mark.parametrize(("layer_norm", "training"), [(True, True), (False, True), (True, False)])
def test_opcheck(backend, device, layer_norm, training):
    backends.load(backend)
    (weights,) = (
        make_model(5, 24, layer_norm=layer_norm, device=device).requires_grad_(training).layer_weights()
    )
    x, h, c = (
        torch.randn(s, device=device, requires_grad=training) for s in ((4, 3, 5), (1, 3, 24), (1, 3, 24))
    )
    operator = getattr(torch.ops.lstmbench, backend).default
    outcomes = torch.library.opcheck(operator, (training, None, x, h, c, *weights))
    assert set(outcomes.values()) == {"SUCCESS"}


def test_a_model_compiles_whole_and_gives_the_same_bits_as_its_sizes_change(backend, device):
    torch.compiler.reset()
    model = make_model(
        5, 24, 2, layer_norm=True, backend="auto" if device == "cpu" else backend, device=device
    )

    def loss(x):
        y, (_, c) = model(x)
        return y.sin().sum() + c.sum()

    compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
    for steps in (3, 4, 6):
        leaves = [torch.randn(steps, steps - 1, 5, device=device, requires_grad=True), *model.parameters()]
        got, expected = (torch.autograd.grad(f(leaves[0]), leaves) for f in (compiled, loss))
        assert_close(got, expected, rtol=0, atol=0)
