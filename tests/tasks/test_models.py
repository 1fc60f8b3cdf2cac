import csv
from dataclasses import replace

import numpy as np
import pytest
import torch

from lstmbench.data.series import Hints, load_series
from lstmbench.data.synthetic import Adding, Copy
from lstmbench.experiments.training import Convergence
from lstmbench.tasks.arm import Arm
from lstmbench.tasks.trial import Trial, make_model

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")
TINY = Convergence(steps=6, validations=3, embedding=8, hidden_size=16, layers=1, batch=16, window=6)


@pytest.fixture
def datasets(corpus, tmp_path):
    (tmp_path / "wave.csv").write_text("level\n" + "\n".join(map(str, 1e9 + 50 * np.sin(np.arange(300) / 2))))
    series = load_series(tmp_path / "wave.csv", "level", TINY.window, Hints())
    return {"text": corpus, "adding": Adding(6), "copy": Copy(6), "forecast": series}


every_task = pytest.mark.parametrize("task", ["text", "adding", "copy", "forecast"])


@every_task
def test_one_seed_gives_both_models_the_same_start(datasets, task):
    plain, normed = (
        make_model(datasets[task], Arm("eager", norm, TINY)).state_dict() for norm in (False, True)
    )
    assert plain.keys() < normed.keys()
    normed["lstm.bias_ih_l0"] += normed["lstm.gate_shift_l0"]  # each has its forget bias where it counts
    assert all(torch.equal(tensor, normed[name]) for name, tensor in plain.items())


@every_task
def test_the_checkpoint_loads_safely_and_gives_the_reported_loss(datasets, task, tmp_path):
    data, settings = datasets[task], replace(TINY, window=100) if task == "text" else TINY
    trial = Trial(data, Arm("eager", True, settings), "cpu", tmp_path / "fit")
    record = trial.run()
    model = type(trial.model).load_from_checkpoint(tmp_path / "fit/best.ckpt", weights_only=True)
    batch = tuple(map(torch.from_numpy, data.batches("test", settings).make(0)))
    assert model.in_units(model.loss(batch).item()) == pytest.approx(record.best.test_loss, rel=1e-5)
    logged = list(csv.DictReader((tmp_path / "fit/metrics.csv").read_text().splitlines()))
    assert [(int(row["step"]), float(row["val_loss"])) for row in logged] == [
        (turn.step, turn.val_loss) for turn in record.turns
    ]
    assert not any(str(tmp_path).encode() in file.read_bytes() for file in (tmp_path / "fit").iterdir())


@pytest.mark.parametrize("task", ["adding", "forecast"])
def test_it_learns_far_past_the_baseline(datasets, task):
    settings = replace(TINY, steps=150, learning_rate=0.03)
    record = Trial(datasets[task], Arm("native", False, settings), "cpu").run()
    assert record.best.test_loss < 0.3 * record.data["baseline"]["test_loss"]
    if task == "forecast":
        errors = np.subtract(record.sample["forecast"], record.sample["actual"])
        assert np.sqrt(np.mean(errors**2)) == pytest.approx(record.best.test_loss, rel=1e-3)


def test_mixed_precision_really_runs(corpus):
    full, mixed = (
        Trial(corpus, Arm("numba", True, replace(TINY, precision=precision)), "cpu").run().losses
        for precision in ("32-true", "bf16-mixed")
    )
    assert full != mixed
    assert mixed == pytest.approx(full, rel=0.02)
