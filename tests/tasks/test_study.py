import csv
from dataclasses import asdict, replace

import psutil
import pytest

from lstmbench.results.folder import RunFolder
from lstmbench.results.training import TrainingRecord, add_training
from lstmbench.tasks import study
from lstmbench.tasks.settings import Convergence, Fit

TINY = Fit(steps=12, embedding=8, hidden_size=16, layers=1, batch=4, window=5)


def start(path, device="cpu"):
    return RunFolder.start(path, {}, {"machine": {"device": device, "threads": 1}})


def test_each_fault_gets_a_row_and_saved_fits_are_not_run_again(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(study, "SESSION", "tests.tasks.planted")
    expected = {
        "crowded": "ok",
        "crashes": "error",
        "hangs": "timeout",
        "cudnn": "unsupported",
        "eager": "ok",
    }
    others, progress = set(psutil.Process().children()), []
    with start(tmp_path) as folder:
        earlier = [TrainingRecord(name, True, asdict(TINY), {}, "error", "earlier") for name in expected]
        add_training(folder, "fit", *earlier)
        settings = replace(TINY, timeout_s=5.0)
        records = study.run_fits(
            folder, corpus, settings, list(expected), lambda *told: progress.append(told)
        )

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


@pytest.mark.cuda
def test_workers_train_on_the_gpu_through_cuda_graphs_and_cudnn(corpus, tmp_path):
    with start(tmp_path, "cuda") as folder:
        records = study.run_fits(folder, corpus, TINY, ["script-graph", "native"])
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
