import re
from pathlib import Path

import pytest

from lstmbench.errors import UsageError
from lstmbench.experiments.load import SHIPPED, load_experiment
from lstmbench.results.records import Shape

SWEEP = "[[sweep]]\nshapes = [[4, 2, 8]]\n"


def load(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text)
    return load_experiment(str(tmp_path / "mine.toml"))


def cases(name, device, **only):
    return [
        case for group in load_experiment(name).resolve(device, **only).groups().values() for case in group
    ]


@pytest.mark.parametrize("name", SHIPPED)
def test_every_shipped_experiment_has_cases_for_a_gpu(name):
    backends = {case.backend for case in cases(name, "cuda")}
    assert "triton" in backends
    assert backends & {"native", "nn.LSTM"}


def test_quick_on_a_cpu_has_the_standard_shapes_and_no_gpu_backend():
    found = cases("quick", "cpu")
    assert {case.backend for case in found} == {"eager", "script", "compile", "native", "numba"}
    shapes = {(case.seq_len, case.batch, case.hidden_size) for case in found}
    assert shapes == {(100, 1, 128), (100, 16, 64), (100, 32, 256), (100, 64, 512)}
    assert len(found) == 5 * 4 * 2 * 2


def test_sweeps_of_one_shape_share_a_group():
    groups = load_experiment("gpu").resolve("cuda").groups()
    assert [len(group) for group in groups.values()] == [8] * 20
    with pytest.raises(UsageError, match="nothing to run on cpu"):
        cases("gpu", "cpu")


def test_flags_narrow_a_run_and_may_name_what_it_lacks():
    assert {(c.backend, c.layer_norm) for c in cases("gpu", "cuda", backends=["native"])} == {
        ("native", False)
    }
    shape = Shape(5, 6, 7, 7)
    found = cases("quick", "cpu", backends=["triton"], shapes=[shape], modes=["infer"])
    assert [(case.backend, case.shape, case.mode) for case in found] == [("triton", shape, "infer")] * 2


def test_the_example_in_the_docs_loads(tmp_path):
    page = (Path(__file__).parents[2] / "docs/experiments.md").read_text()
    experiment = load(tmp_path, re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert Shape(50, 50, 64, 128, 2) in experiment.sweep[0].shapes
    assert experiment.resolve("cuda").precompile
    assert not experiment.resolve("cpu").precompile


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("precompil = true", "unknown key 'precompil'; did you mean 'precompile'?"),
        (SWEEP + "mode = ['train']", "unknown key in sweep[0]: 'mode'; did you mean 'modes'?"),
        (SWEEP + "backends = ['numbaa']", "unknown backend 'numbaa'; did you mean 'numba'?"),
        (SWEEP + "dtypes = ['bf16']", "sweep[0].dtypes[0]: 'bf16'"),
        (SWEEP + "layer_norm = true", "sweep[0].layer_norm must be a list"),
        (SWEEP + "modes = []", "sweep[0].modes must be a list of one or more"),
        ("[[sweep]]", "sweep[0] needs the key 'shapes'"),
        ("[[sweep]]\nshapes = [[4, 2]]", "must be [T, B, H] or a table"),
        ("[[sweep]]\nshapes = [[4, 0, 8]]", "must be at least 1"),
        ("[[sweep]]\nshapes = [[4, true, 8]]", "shapes[0].batch must be a whole number"),
        ("[timing]\nturns = 2", "timing: turns must be from 6"),
        ("[timing]\nseconds = nan", "timing: seconds must be above 0"),
        ("[fit]\nstep = 3", "did you mean 'steps'?"),
        ("[convergence]\nsteps = -1", "convergence: steps must be a number above 0"),
        ("fit = 3", "fit must be a table"),
        ("name = '../up'", "name must be"),
        ("seed = ", "mine.toml: Invalid value"),
    ],
)
def test_a_mistake_names_its_key(tmp_path, text, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        load(tmp_path, text)


def test_lists_in_a_shape_make_a_grid(tmp_path):
    text = "[[sweep]]\nshapes = [{seq_len = 4, batch = [1, 2], hidden_size = 8, packed = [false, true]}]"
    shapes = load(tmp_path, text).sweep[0].shapes
    assert list(map(str, shapes)) == [f"T=4 B={b} H=8{packed}" for b in (1, 2) for packed in ("", " packed")]
