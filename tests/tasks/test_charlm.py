import numpy as np
import pytest
import torch
from lightning import Callback
from torch.nn import functional

from lstmbench.data.corpus import Corpus
from lstmbench.experiments.training import Fit
from lstmbench.tasks.charlm import CharModel
from lstmbench.tasks.datamodule import Share, TaskData
from lstmbench.tasks.trial import make_trainer

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")
TINY = Fit(batch=2, window=10)


class Frozen(CharModel):
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0)


class Witness(Callback):
    def __init__(self):
        self.lengths, self.losses, self.validations = [], [], []

    def on_train_batch_end(self, trainer, model, outputs, batch, index):
        assert not any(state.requires_grad for state in model.states["train"])
        self.lengths.append(len(batch[0]))
        self.losses.append(outputs["loss"].item())

    def on_validation_end(self, trainer, model):
        self.validations.append([trainer.callback_metrics[f"{p}_loss"].item() for p in ("val", "test")])


@torch.no_grad()
def one_pass(model, tokens):
    """The loss at each of 25 steps, with no windows."""
    inputs, targets = (torch.from_numpy(part).long().view(2, 25).T for part in (tokens[:-1], tokens[1:]))
    return functional.cross_entropy(model(inputs)[0].transpose(1, 2), targets, reduction="none").mean(1)


@pytest.mark.parametrize("layer_norm", [False, True])
def test_windows_with_carried_state_equal_one_pass_despite_validation_between_them(layer_norm):
    train, *unseen = np.random.default_rng(0).integers(5, size=(3, 51), dtype=np.uint8)
    model, seen = (
        Frozen("abcde", 4, hidden_size=8, layers=2, layer_norm=layer_norm, backend="eager"),
        Witness(),
    )
    trainer = make_trainer("cpu", max_epochs=2, val_check_interval=1, callbacks=[seen])
    trainer.fit(model, TaskData(Corpus("", "", "abcde", train, *unseen), TINY))

    assert seen.lengths == [10, 10, 5] * 2
    expected = [window.mean().item() for window in one_pass(model, train).split(10)]
    assert seen.losses == pytest.approx(expected * 2, rel=1e-6)
    assert (
        seen.validations
        == [pytest.approx([one_pass(model, part).mean().item() for part in unseen], rel=1e-6)] * 6
    )


def test_each_target_is_the_next_token_and_each_rank_has_whole_streams_of_its_own():
    batches = Corpus("", "", "", *[np.arange(103)] * 3).batches("train", Fit(batch=4, window=10))
    for rank in (0, 1):
        inputs, targets = (torch.cat(part) for part in zip(*Share(batches, rank, 2), strict=True))
        assert inputs.T.flatten().tolist() == list(range(50 * rank, 50 * rank + 50))
        assert torch.equal(targets, inputs + 1)
