import json
import re
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lstmbench.errors import UsageError
from lstmbench.experiments.load import SHIPPED, load_experiment
from lstmbench.results.records import Shape

SWEEP = "[[sweep]]\nshapes = [[4, 2, 8]]\n"
SIZES = ("seq_len", "batch", "hidden_size")
GRID = "{{seq_len = {0}, batch = {0}, hidden_size = {0}}}".format(list(range(1, 21)))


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
        ("[[sweep]]\nshapes = [[4, 2, 10000000]]", "may be at most 1,000,000"),
        ("[[sweep]]\nshapes = [{seq_len = [], batch = 1, hidden_size = 8}]", "has an empty list"),
        pytest.param(SWEEP * 501, "at most 10,000 cases, and this has 10,020", id="many sweeps"),
        pytest.param(f"[[sweep]]\nshapes = [{GRID}]\n" * 500, "at most 10,000 cases", id="many grids"),
        pytest.param("#" * 2**19, "at most 256 KiB", id="long"),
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


def test_a_byte_order_mark_and_windows_line_ends_make_no_difference(tmp_path):
    assert load(tmp_path, "\ufeff" + SWEEP.replace("\n", "\r\n")) == load(tmp_path, SWEEP)


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


SCALARS = st.integers(-2, 4) | st.integers() | st.floats() | st.booleans() | st.text(max_size=3)
JUNK = st.recursive(SCALARS | st.sampled_from(["cpu", "train", "numba"]), st.lists, max_leaves=4)
PLACES = ["name = @", "seed = @", "precompile = @", "fit_backends = @", "sweep = @", "sweep = [{shapes = @}]"]
PLACES += [f"{SWEEP}{key} = @" for key in ("device", "backends", "modes", "dtypes", "layer_norm")]
PLACES += [f"timing.{key} = @" for key in ("seconds", "turns", "timeout_s")]
PLACES += [f"convergence.{key} = @" for key in ("steps", "rates", "backend", "plain_backend", "devices")]
PLACES += [
    f"sweep = [{{shapes = [{{seq_len = 4, batch = 2, hidden_size = 8, {key} = @}}]}}]"
    for key in Shape._fields
]


@pytest.mark.parametrize("place", PLACES)
@settings(max_examples=25)
@given(JUNK)
def test_any_value_gives_a_run_that_can_be_stored_or_a_message(tmp_path_factory, place, value):
    try:
        experiment = load(tmp_path_factory.getbasetemp(), place.replace("@", toml(value))).resolve("cpu")
    except UsageError:
        return
    assert json.dumps(experiment.to_json(), allow_nan=False)
    assert all(case.flops > 0 for cases in experiment.groups().values() for case in cases)


@given(st.fixed_dictionaries({key: st.lists(st.integers(1, 99), min_size=1, max_size=3) for key in SIZES}))
def test_each_combination_is_one_case(tmp_path_factory, grid):
    text = "sweep = " + toml([{"shapes": [grid], "backends": ["eager"], "modes": ["train"]}] * 2)
    groups = load(tmp_path_factory.getbasetemp(), text).resolve("cpu").groups().values()
    found = [(c.seq_len, c.batch, c.hidden_size, c.layer_norm) for cases in groups for c in cases]
    assert sorted(found) == sorted(set(product(*map(grid.get, SIZES), (True, False))))
