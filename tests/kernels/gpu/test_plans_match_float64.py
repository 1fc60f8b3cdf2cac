import pytest
import torch

from lstmbench.kernels.gpu import launch
from lstmbench.kernels.gpu.plan import Gpu, Layer, teams
from lstmbench.runtime.device import set_tf32
from tests.kernels.gpu.device import INTERPRETED, needs_a_device, triton_model
from tests.oracle import assert_matches_oracle

pytestmark = needs_a_device

# Tolerances: TF32 has float16's significand.
PRECISIONS = {
    "float32": (torch.float32, None),
    "tf32": (torch.float32, 6e-3),
    "float16": (torch.float16, None),
} | ({} if INTERPRETED else {"bfloat16": (torch.bfloat16, None)})
# (H, B): solo, team and stepwise, none of them a whole number of tiles.
SIZES = [(20, 3), (130, 2)] if INTERPRETED else [(50, 7), (650, 37), (1100, 5)]


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(("hidden", "batch"), SIZES)
def test_each_precision(hidden, batch, precision):
    dtype, tolerance = PRECISIONS[precision]
    set_tf32(precision == "tf32")
    assert_matches_oracle(triton_model(9, hidden, dtype=dtype), 3, batch, tolerance=tolerance)


@pytest.mark.parametrize("layer_norm", [False, True])
@pytest.mark.parametrize(("hidden", "batch"), SIZES)
def test_packed_stack_in_both_directions(hidden, batch, layer_norm):
    model = triton_model(9, hidden, 2, bias=layer_norm, bidirectional=True, layer_norm=layer_norm)
    assert_matches_oracle(model, 3, batch, [1 + 2 * row % 3 for row in range(batch)])


@pytest.mark.parametrize(("layer_norm", "lengths"), [(True, None), (False, [1, 3, 2])])
def test_a_projection(layer_norm, lengths):
    assert_matches_oracle(triton_model(9, 20, 2, proj_size=7, layer_norm=layer_norm), 3, 3, lengths)


@pytest.mark.parametrize(
    ("hidden", "batch"), [(1, 1)] if INTERPRETED else [(1, 1), (100, 999), (300, 301), (5000, 2)]
)
def test_one_step_at_extreme_sizes(hidden, batch):
    assert_matches_oracle(triton_model(2, hidden, layer_norm=hidden > 1), 1, batch)


if INTERPRETED:

    def test_a_team_with_its_programs_in_threads(monkeypatch):
        from tests.kernels.gpu.threads import run_programs_in_threads

        run_programs_in_threads(monkeypatch)
        plan = teams(Layer(40, True, True), Gpu(8, 0), warps=1, team_rows=2, outputs=64, chunk=32, chunks=1)
        monkeypatch.setattr(launch, "choose", lambda *_: plan)
        assert_matches_oracle(triton_model(5, 40), 3, 3, [2, 3, 1])
