import csv
from contextlib import closing
from dataclasses import asdict, replace

import psutil
import pytest
import torch

from lstmbench.experiments.training import Convergence, Fit
from lstmbench.results.folder import RunFolder
from lstmbench.results.training import TrainingRecord, add_training
from lstmbench.study import turns
from lstmbench.study.run import run_convergence, run_fits
from lstmbench.tasks.arm import Arm
from lstmbench.tasks.trial import Trial

TINY = Fit(steps=12, embedding=8, hidden_size=16, layers=1, batch=4, window=5)


def start(path, device="cpu"):
    return RunFolder.start(path, {}, {"machine": {"device": device, "threads": 1}})


@pytest.mark.end_to_end
def test_each_fault_gets_a_row_and_saved_fits_are_not_run_again(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(turns, "SESSION", "tests.study.planted")
    expected = {
        "crowded": "ok",
        "crashes": "error",
        "hangs": "timeout",
        "cudnn": "unsupported",
        "eager": "ok",
    }
    others, progress = set(psutil.Process().children()), []
    with start(tmp_path) as folder, closing(turns.Turns(corpus, "cpu", 1)) as site:
        earlier = [TrainingRecord(name, True, asdict(TINY), {}, "error", "earlier") for name in expected]
        add_training(folder, "fit", *earlier)
        settings = replace(TINY, timeout_s=5.0)
        records = run_fits(folder, site, settings, list(expected), lambda *told: progress.append(told))

    assert records[:5] == earlier
    fits = {record.backend: record for record in records[5:]}
    assert {name: record.status for name, record in fits.items()} == expected
    assert "Segmentation fault" in fits["crashes"].reason
    assert fits["crowded"].losses == fits["eager"].losses
    assert not fits["crowded"].interleaved
    assert (progress[0][1:], progress[-1][1:]) == ((60, 120), (120, 120))
    assert set(psutil.Process().children()) <= others
    rows = list(csv.DictReader((tmp_path / "fit.csv").read_text().splitlines()))
    assert len(rows) == 10
    assert all(bool(row["tokens_per_s"]) == (row["status"] == "ok") for row in rows)


@pytest.mark.end_to_end
@pytest.mark.filterwarnings("ignore:::lightning")
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_a_study_over_several_devices_gives_the_losses_of_one(corpus, tmp_path, device):
    settings = Convergence(**asdict(TINY), validations=2, seeds=2)
    devices = 2 if device == "cpu" else min(2, torch.cuda.device_count())
    with start(tmp_path, device) as folder, closing(turns.Turns(corpus, device, 2)) as site:
        *_, last = run_convergence(folder, site, replace(settings, devices=devices))
    alone = Trial(corpus, Arm("eager", True, replace(settings, seed=1)), "cpu").run()
    assert last.losses == pytest.approx(alone.losses, rel=1e-3), last.reason


@pytest.mark.cuda
def test_workers_train_on_the_gpu_through_cuda_graphs_and_cudnn(corpus, tmp_path):
    with start(tmp_path, "cuda") as folder, closing(turns.Turns(corpus, "cuda", 1)) as site:
        records = run_fits(folder, site, TINY, ["script-graph", "native"])
    fits = {(record.backend, record.layer_norm): record for record in records}
    assert fits.pop(("native", True)).status == "unsupported"
    assert [(record.status, record.reason) for record in fits.values()] == [("ok", "")] * 3
    assert fits["native", False].kernel == "cuDNN"
    assert fits["script-graph", False].losses == pytest.approx(fits["native", False].losses, abs=1e-3)


@pytest.mark.parametrize(
    "bad", [{"steps": 0}, {"learning_rate": float("nan")}, {"seed": -1}, {"backend": "x"}]
)
def test_a_bad_setting_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Convergence(**bad)
