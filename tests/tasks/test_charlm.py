import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from lightning import Callback
from torch.nn import functional

from lstmbench.tasks.charlm import CharModel
from lstmbench.tasks.corpus import Corpus
from lstmbench.tasks.settings import Fit
from lstmbench.tasks.streams import Streams, Windows
from lstmbench.tasks.trial import make_trainer

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")
TINY = Fit(embedding=4, hidden_size=8, batch=2, window=10)


class Frozen(CharModel):
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0)


class Witness(Callback):
    def __init__(self):
        self.lengths, self.losses, self.validations = [], [], []

    def on_train_batch_end(self, trainer, model, outputs, batch, index):
        assert not any(state.requires_grad for state in model.train_state)
        self.lengths.append(len(batch[0]))
        self.losses.append(outputs["loss"].item())

    def on_validation_end(self, trainer, model):
        self.validations.append(trainer.callback_metrics["val_loss"].item())


@torch.no_grad()
def one_pass(model, tokens):
    """The loss at each of 25 steps, with no windows."""
    inputs, targets = (torch.from_numpy(part).long().view(2, 25).T for part in (tokens[:-1], tokens[1:]))
    return functional.cross_entropy(model(inputs)[0].transpose(1, 2), targets, reduction="none").mean(1)


@pytest.mark.parametrize("layer_norm", [False, True])
def test_windows_with_carried_state_equal_one_pass_despite_validation_between_them(layer_norm):
    train, validation = np.random.default_rng(0).integers(5, size=(2, 51), dtype=np.uint8)
    model, seen = Frozen(5, TINY, layer_norm, "eager"), Witness()
    trainer = make_trainer("cpu", max_epochs=2, val_check_interval=1, callbacks=[seen])
    trainer.fit(model, Streams(Corpus("", "", "abcde", train, validation), 2, 10))

    assert seen.lengths == [10, 10, 5] * 2
    expected = [window.mean().item() for window in one_pass(model, train).split(10)]
    assert seen.losses == pytest.approx(expected * 2, rel=1e-6)
    assert seen.validations == pytest.approx([one_pass(model, validation).mean().item()] * 6, rel=1e-6)


def test_each_target_is_the_next_token_and_streams_are_disjoint():
    inputs, targets = (torch.cat(part) for part in zip(*Windows(torch.arange(78), 3, 10), strict=True))
    assert inputs.T.flatten().tolist() == list(range(75))
    assert torch.equal(targets, inputs + 1)


def test_one_seed_gives_both_models_the_same_weights():
    weights = []
    for layer_norm in (False, True):
        torch.manual_seed(3)
        weights.append(CharModel(5, TINY, layer_norm).state_dict())
    plain, normed = weights
    assert plain.keys() < normed.keys()
    assert all(torch.equal(tensor, normed[name]) for name, tensor in plain.items())


RANK = """
import json, numpy as np
from lightning import Callback
from lstmbench.tasks.charlm import CharModel
from lstmbench.tasks.corpus import Corpus
from lstmbench.tasks.settings import Fit
from lstmbench.tasks.streams import Streams
from lstmbench.tasks.trial import make_trainer

seen = []
class Witness(Callback):
    def on_train_batch_start(self, trainer, model, batch, index):
        seen.extend(batch[0].tolist())

tokens = np.arange(101, dtype=np.uint8)
trainer = make_trainer("cpu", devices=2, strategy="ddp", max_epochs=1, callbacks=[Witness()])
model = CharModel(101, Fit(embedding=4, hidden_size=8), True, "eager")
trainer.fit(model, Streams(Corpus("", "", "", tokens, tokens), 2, 10))
print(json.dumps(np.array(seen).T.tolist()))
"""


def test_under_ddp_the_streams_stay_contiguous_and_disjoint():
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    meeting |= {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1), "OMP_NUM_THREADS": "1"}
    ranks = [
        subprocess.Popen(
            [sys.executable, "-c", RANK],
            env=os.environ | meeting | {"LOCAL_RANK": rank},
            stdout=subprocess.PIPE,
        )
        for rank in "01"
    ]
    try:
        outputs = [rank.communicate(timeout=120)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    streams = [stream for output in outputs for stream in json.loads(output.splitlines()[-1])]
    assert streams == [list(range(start, start + 25)) for start in (0, 25, 50, 75)]
