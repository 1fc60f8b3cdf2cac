import csv
import json
import subprocess
import sys
import time

import pytest

from lstmbench.cli import main
from lstmbench.data.corpus import load_corpus
from lstmbench.experiments.training import Convergence
from lstmbench.results.folder import RunFolder
from lstmbench.results.training import read_training
from lstmbench.tasks.arm import Arm
from lstmbench.tasks.trial import Trial

TEXT = "the quick brown fox jumps over the lazy dog\n" * 20


@pytest.mark.end_to_end
@pytest.mark.filterwarnings("ignore:::lightning")
def test_a_killed_study_resumes_to_the_same_losses_and_a_verdict(tmp_path):
    (tmp_path / "fox.txt").write_text(TEXT)
    out = tmp_path / "out"
    options = "--backend eager --device cpu --threads 1 --steps 4 --seeds 2 --rate 0.03 --rate 1e4"
    options += " --hidden-size 16 --layers 1 --batch 4 --window 5 --data fox.txt --out out"
    command = [sys.executable, "-m", "lstmbench", "train", *options.split()]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as first:
        while first.poll() is None and not (out / "trials/plain-rate0.03-seed0/best.ckpt").exists():
            time.sleep(0.005)
        first.kill()
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert "2 paired seeds at each model's best of 2 learning rates" in done.stdout
    ours = ("Training on fox.txt", "Running", "Saving", "The study has", "learning curves")
    assert all(line.startswith(ours) for line in done.stderr.splitlines())
    assert "fits of 4 steps to run: about" in done.stderr
    records = read_training(RunFolder(out), "convergence")
    outcomes = [(r.tuning, r.settings["seed"], r.settings["learning_rate"], r.status) for r in records[::2]]
    assert outcomes == [
        (True, 1000, 0.03, "ok"),
        (True, 1000, 1e4, "diverged"),
        (False, 0, 0.03, "ok"),
        (False, 1, 0.03, "ok"),
    ]
    for record in records[4:6]:
        arm = Arm("eager", record.layer_norm, Convergence(**record.settings))
        whole = Trial(load_corpus(str(tmp_path / "fox.txt")), arm, "cpu").run()
        assert [turn.test_loss for turn in record.turns] == pytest.approx([t.test_loss for t in whole.turns])
        assert len((out / "trials" / arm.name / "metrics.csv").read_text().splitlines()) == 5
    rows = [row for row in csv.DictReader((out / "convergence.csv").open()) if row["seed"] == "1"]
    assert [row["step"] for row in rows] == list("12341234")
    assert 0 < float(rows[0]["seconds"]) < float(rows[1]["seconds"]) < float(rows[2]["seconds"])
    assert json.loads((out / "run.json").read_text())["settings"]["data"]["name"] == "fox.txt"
    assert not any(str(tmp_path).encode() in file.read_bytes() for file in out.rglob("*") if file.is_file())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --data short.txt", "too short"),
        ("train --data short.txt --target speed", "unknown column 'speed'"),
        ("train --task adding --data short.txt", "makes its own data"),
        ("train --task ading", "did you mean 'adding'"),
        ("train --backend numbo", "did you mean 'numba'"),
        ("train --backend native", "--plain-backend native"),
        ("train --steps 0", "--steps"),
        ("train --seeds 5000", "at most 1,000"),
        ("train --rate -1", "rates must be"),
        ("train --precision 16", "unknown precision"),
        ("train --devices 3", "cannot be shared evenly"),
        ("train --sbatch time=5", "needs --slurm"),
        ("fit --task copy --out .", "not empty"),
        ("report .", "holds no run"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(tmp_path, monkeypatch, capsys, arguments, message):
    (tmp_path / "short.txt").write_text(TEXT[:100])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["lstmbench", *arguments.split()])
    with pytest.raises(SystemExit, match="2"):
        main()
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "runs").exists()
