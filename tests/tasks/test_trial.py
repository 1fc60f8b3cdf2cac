import json
import time
from dataclasses import replace

import pytest
import torch

from lstmbench.experiments.training import Convergence
from lstmbench.tasks.arm import Arm
from lstmbench.tasks.datamodule import Share, TaskData
from lstmbench.tasks.stopwatch import Stopwatch
from lstmbench.tasks.trial import Trial, make_model, make_trainer

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")
TINY = Convergence(
    steps=10, validations=3, embedding=8, hidden_size=16, batch=16, window=10, learning_rate=0.03
)
HOUR = 3600


def test_it_learns_and_validates_after_the_last_step(corpus):
    record = Trial(corpus, Arm("native", False, replace(TINY, steps=40)), "cpu").run()
    assert (record.status, record.ran) == ("ok", "native")
    assert [turn.step for turn in record.turns] == [14, 28, 40]
    assert record.turns[-1].val_loss < record.data["baseline"]["val_loss"] - 0.5
    # An epoch is 24 windows of 10 steps and one of 7.
    assert sum(turn.tokens for turn in record.turns) == 16 * (39 * 10 + 7)
    assert record.peak_bytes > 16 * 10 * 4 * 16 * 4


def test_measuring_leaves_no_trace_on_the_losses(corpus):
    measured = Trial(corpus, Arm("eager", True, TINY), "cpu").run()
    model = make_model(corpus, Arm("eager", True, TINY))
    trainer = make_trainer("cpu", max_steps=10, val_check_interval=10)
    trainer.fit(model, TaskData(corpus, TINY))
    assert measured.turns[-1].val_loss == pytest.approx(trainer.callback_metrics["val_loss"].item(), rel=1e-6)


def test_each_kind_of_time_lands_in_its_own_column(corpus, monkeypatch):
    """Whole hours are put on the clock at known places, so that real time is lost in the rounding."""
    hours, real_clock, real_window = [0], time.perf_counter, Share.__getitem__
    monkeypatch.setattr(time, "perf_counter", lambda: real_clock() + HOUR * hours[0])

    def spend(amount):
        hours[0] += amount

    monkeypatch.setattr(Share, "__getitem__", lambda *args: spend(1) or real_window(*args))
    trial = Trial(corpus, Arm("eager", True, replace(TINY, steps=12)), "cpu", pause=lambda: spend(1000))
    compiling = iter([500, 500, 500])
    trial.model.lstm.register_forward_pre_hook(lambda *_: spend(10 + next(compiling, 0)))
    record = trial.run()

    assert record.startup_s > 1500 * HOUR
    assert [round(turn.model_seconds / HOUR) for turn in record.turns] == [40, 40, 40]
    assert [round(turn.seconds / HOUR) for turn in record.turns] == [44, 44, 44]
    assert record.overhead == pytest.approx(1 / 11, abs=0.01)


@pytest.mark.parametrize(
    ("factor", "reason"), [(float("nan"), "norm was nan at step 6"), (1e30, "norm was inf at step 6")]
)
def test_an_overflow_is_a_result_and_stores_no_nan(corpus, factor, reason):
    trial = Trial(corpus, Arm("eager", True, TINY), "cpu")
    trial.model.head.weight.register_hook(
        lambda grad: grad * (factor if trial.recorder.steps_done == 5 else 1)
    )
    record = trial.run()
    assert record.status == "diverged"
    assert reason in record.reason
    assert (len(record.losses), len(record.turns), record.tokens_per_s) == (5, 1, None)
    assert "NaN" not in json.dumps(record.to_json())


def test_a_finite_blow_up_is_divergence_too(corpus):
    record = Trial(corpus, Arm("native", False, replace(TINY, learning_rate=1000.0)), "cpu").run()
    assert record.status == "diverged"
    assert "training loss" in record.reason


def test_inside_a_slurm_job_of_two_tasks_it_runs_on_one_device(corpus, monkeypatch):
    for name, value in {
        "NTASKS": "2",
        "JOB_NAME": "study",
        "PROCID": "1",
        "LOCALID": "1",
        "NODEID": "0",
    }.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    trial = Trial(corpus, Arm("native", False, TINY), "cpu")
    assert trial.run().status == "ok"
    assert trial.trainer.world_size == 1


@pytest.mark.cuda
def test_triton_trains_as_eager_does(corpus):
    ours, reference = (Trial(corpus, Arm(name, True, TINY), "cuda").run() for name in ("triton", "eager"))
    assert (ours.status, ours.ran) == ("ok", "triton")
    assert ours.losses == pytest.approx(reference.losses, abs=0.02)
    assert ours.turns[-1].val_loss == pytest.approx(reference.turns[-1].val_loss, abs=0.02)
    assert all(0 < turn.model_seconds <= turn.seconds for turn in ours.turns)
    assert ours.peak_bytes > 0


@pytest.mark.cuda
def test_the_stopwatch_counts_queued_work_without_waiting_for_it():
    stopwatch = Stopwatch(torch.device("cuda"))
    torch.cuda._sleep(1)
    stopwatch.mark()
    torch.cuda._sleep(10**9)  # clock cycles: more than 0.2 s on any GPU
    stopwatch.mark()
    assert not torch.cuda.current_stream().query()
    assert stopwatch.take() > 0.2
