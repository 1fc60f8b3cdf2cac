"""Whole modules as contestants, and every form of a call."""

from pathlib import Path

import pytest

from lstmbench.backends import UnsupportedError
from lstmbench.errors import UsageError
from lstmbench.experiments import custom
from lstmbench.experiments.settings import Experiment, Sweep
from lstmbench.results.records import Case, Group, Shape
from lstmbench.speed import modules, parity
from lstmbench.speed.workload import workload_for

pytestmark = pytest.mark.filterwarnings("ignore:LSTM with projections")
EXAMPLE = (Path(__file__).parents[2] / "examples" / "my_lstm.py").read_text()


def problem(backend, mode="train", layer_norm=False, **form):
    case = Case.of(backend, layer_norm, Group(Shape(10, 3, 5, 8, **form), mode, "float32"))
    workload = workload_for(case, "cpu", 0)
    workload.run()
    return parity.judge(workload.results(), parity.reference(case, "cpu", 0)).problem


@pytest.fixture
def written(tmp_path, monkeypatch):
    def write(text):
        (tmp_path / "mine.py").write_text(text)
        monkeypatch.setattr(modules, "FILES", custom.files([f"{tmp_path}/mine.py:MyLSTM"]))
        return "mine.py:MyLSTM"

    return write


@pytest.mark.parametrize("mode", ["train", "infer", "stream"])
def test_the_example_is_right(written, mode):
    assert problem(written(EXAMPLE), mode) is None


@pytest.mark.parametrize(
    ("old", "new", "blamed"),
    [
        ("i, f, g, o =", "o, f, g, i =", "is off by"),
        ("self.bias_hh_l0)", "self.bias_hh_l0.detach())", "gradient of bias_hh_l0"),
        ("f.sigmoid() * c", "f.sigmoid() * c.detach()", "gradient of"),
    ],
)
def test_a_subtle_fault_is_a_mismatch(written, old, new, blamed):
    assert blamed in problem(written(EXAMPLE.replace(old, new)))


def test_an_argument_that_it_lacks_is_unsupported(written):
    with pytest.raises(UnsupportedError, match="layer_norm"):
        problem(written(EXAMPLE), layer_norm=True)


def test_other_parameter_names_are_listed(written):
    with pytest.raises(TypeError, match=r"expected the parameters weight_ih_l0.* has w,"):
        problem(written(EXAMPLE.replace("weight_ih_l0", "w")))


def test_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "their_lstm.py").write_text(EXAMPLE)
    (info := tmp_path / "theirs-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[lstmbench.backends]\ntheirs = their_lstm:MyLSTM\n")
    monkeypatch.syspath_prepend(tmp_path)
    custom.check_name("theirs")
    assert problem("theirs") is None
    with pytest.raises(UsageError, match="did you mean 'theirs'"):
        custom.check_name("their")


def test_a_run_stores_the_files_checksum_and_no_directory(tmp_path):
    def settings(text):
        (tmp_path / "mine.py").write_text(text)
        sweep = Sweep(shapes=(Shape(1, 1, 1, 1),), backends=(f"{tmp_path}/mine.py:MyLSTM",))
        return Experiment(name="mine", sweep=(sweep,)).resolve("cpu").to_json()

    assert settings("one") == settings("one") != settings("two")
    assert str(tmp_path) not in str(settings("one"))


@pytest.mark.parametrize(("name", "cause"), [("absent.py:A", "no file"), (__file__, "must name a class")])
def test_a_bad_name_is_refused_before_any_work(name, cause):
    with pytest.raises(UsageError, match=cause):
        custom.check_name(name)


@pytest.mark.parametrize("backend", ["nn.LSTM", "numba"])
@pytest.mark.parametrize(
    ("mode", "form"),
    [
        ("train", {"layers": 2, "bidirectional": True, "packed": True, "batch_first": True}),
        ("train", {"layers": 2, "dropout": 0.5, "bias": False, "proj_size": 3}),
        ("stream", {"layers": 2, "batch_first": True}),
    ],
)
def test_every_form_passes_parity(backend, mode, form):
    assert problem(backend, mode, **form) is None


def test_the_cell_streams_and_does_nothing_else():
    assert problem("nn.LSTMCell", "stream") is None
    for mode, layers in (("infer", 1), ("stream", 2)):
        with pytest.raises(UnsupportedError):
            problem("nn.LSTMCell", mode, layers=layers)


def test_tokens_and_operations_count_no_padding():
    shape = Shape(100, 5, 7, 9, layers=2, bidirectional=True, proj_size=4, packed=True)
    case = Case.of("eager", False, Group(shape, "infer", "float32"))
    workload = workload_for(case, "cpu", 0)
    assert shape.lengths() == [100, 80, 60, 40, 20]
    assert case.tokens == len(workload.x.data) == 300
    assert case.flops == 2 * 300 * sum(w.numel() for w in workload.model.parameters() if w.dim() == 2)
