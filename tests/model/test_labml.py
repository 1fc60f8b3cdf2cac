import pytest
import torch
from torch import nn
from torch.testing import assert_close

from lstmbench import LSTM


def checkpointed_model(layer_norm, sizes=(3, 5), hidden=5):
    """Modules under the names that a labml checkpoint uses, with every value random."""
    cells = []
    for size in sizes:
        parts = {
            "input_lin": nn.Linear(size, 4 * hidden, bias=False),
            "hidden_lin": nn.Linear(hidden, 4 * hidden),
        }
        norm = nn.LayerNorm if layer_norm else nn.Identity
        parts |= {"layer_norm": nn.ModuleList(norm(hidden) for _ in range(4)), "layer_norm_c": norm(hidden)}
        cells.append(nn.ModuleDict(parts))
    model = nn.ModuleDict({"cells": nn.ModuleList(cells)})
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=0.5)
    return model.double()


def run(model, x):
    for cell in model.cells:
        h = c = x.new_zeros(x.shape[1], 5)
        outputs = []
        for now in x:
            z = (cell.input_lin(now) + cell.hidden_lin(h)).chunk(4, -1)
            i, f, g, o = (norm(gate) for norm, gate in zip(cell.layer_norm, z, strict=True))
            c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            h = o.sigmoid() * cell.layer_norm_c(c).tanh()
            outputs.append(h)
        x = torch.stack(outputs)
    return x


@pytest.mark.parametrize("layer_norm", [False, True])
def test_import_computes_what_the_checkpoint_does(layer_norm):
    original, x = checkpointed_model(layer_norm), torch.randn(4, 2, 3, dtype=torch.float64)
    model = LSTM.from_labml(original.state_dict(), backend="eager")
    assert (model.layer_norm, model.num_layers, model.backend) == (layer_norm, 2, "eager")
    assert_close(model(x)[0], run(original, x))


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("cells.1.layer_norm_c.bias", None, "'cells.1.layer_norm_c.bias' is missing"),
        ("cells.0.input_lin.weight", None, "'cells.0.input_lin.weight' is missing"),
        ("head.weight", torch.zeros(1), "unexpected key 'head.weight'"),
        ("cells.1.hidden_lin.weight", torch.zeros(20, 4), r"shape \(20, 4\), expected \(20, 5\)"),
    ],
)
def test_damaged_checkpoint_names_the_key(key, value, message):
    state = checkpointed_model(layer_norm=True).state_dict() | {key: value}
    with pytest.raises(ValueError, match=message):
        LSTM.from_labml({k: v for k, v in state.items() if v is not None})
