import onnx
import onnxruntime
import pytest
import torch
from torch.testing import assert_close

from tests.oracle import make_model

pytestmark = pytest.mark.filterwarnings("ignore")


class Tagger(torch.nn.Module):
    def __init__(self, **options):
        super().__init__()
        self.lstm = make_model(5, 12, backend="numba", **options)

    def forward(self, x):
        y, (h, c) = self.lstm(x)
        return y.sin(), h, c


@pytest.mark.parametrize(
    ("options", "loop", "dynamo"),
    [
        ({"num_layers": 2, "bidirectional": True, "batch_first": True}, "LSTM", True),
        ({"num_layers": 2, "bidirectional": True}, "LSTM", False),
        ({"layer_norm": True, "proj_size": 7, "bidirectional": True}, "Scan", True),
    ],
)
def test_onnx_runtime_matches_at_other_sizes(tmp_path, options, loop, dynamo):
    model, path = Tagger(**options).eval(), tmp_path / "model.onnx"
    sizes = {0: "first", 1: "second"}
    dynamic = {"dynamic_shapes": [sizes]} if dynamo else {"dynamic_axes": {"x": sizes}}
    torch.onnx.export(model, (torch.randn(4, 3, 5),), path, input_names=["x"], dynamo=dynamo, **dynamic)
    nodes = onnx.load(path).graph.node
    assert {node.domain for node in nodes} == {""}
    assert loop in {node.op_type for node in nodes}
    session = onnxruntime.InferenceSession(path)
    for x in (torch.randn(9, 2, 5), torch.randn(1, 1, 5)):
        got = tuple(map(torch.from_numpy, session.run(None, {"x": x.numpy()})))
        assert_close(got, model(x), atol=1e-4, rtol=1e-4)


def test_the_old_exporter_refuses_what_it_would_unroll(tmp_path):
    with pytest.raises(RuntimeError, match="needs dynamo=True"):
        torch.onnx.export(
            Tagger(layer_norm=True), (torch.randn(4, 3, 5),), tmp_path / "model.onnx", dynamo=False
        )
