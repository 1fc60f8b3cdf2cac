import re
import shlex
import tomllib
from pathlib import Path

import pytest
import typer

from lstmbench.cli import app
from lstmbench.experiments.training import Convergence
from lstmbench.results.accept import read_acceptances
from lstmbench.tasks.arm import Arm
from lstmbench.tasks.trial import Trial

ROOT = Path(__file__).parents[1]
PAGES = {page.relative_to(ROOT).as_posix(): page.read_text() for page in ROOT.glob("docs/*.md")}
PAGES["README.md"] = (ROOT / "README.md").read_text()


def blocks(language):
    pattern = re.compile(rf"```{language}\n(.*?)```", re.DOTALL)
    return {name: found for name in sorted(PAGES) if (found := pattern.findall(PAGES[name]))}


def run_examples(page):
    names = {}
    for block in blocks("python")[page]:
        exec(block, names)
    return names


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_no_python_example_goes_untested():
    assert list(blocks("python")) == ["README.md", "docs/experiments.md", "docs/model.md", "docs/training.md"]


def test_the_readmes_model():
    assert run_examples("README.md")["output"].shape == (100, 32, 128)


def test_swapping_a_model():
    assert type(run_examples("docs/model.md")["model"][1]).__module__.startswith("lstmbench")


@pytest.mark.end_to_end
def test_a_run_from_python():
    assert {record.status for record in run_examples("docs/experiments.md")["folder"].speed()} == {
        "ok",
        "unsupported",
    }


@pytest.mark.filterwarnings("ignore:::lightning")
def test_loading_a_checkpoint(corpus, capsys):
    arm = Arm("eager", True, Convergence(steps=2, validations=1, hidden_size=8, layers=1, batch=4, window=8))
    Trial(corpus, arm, "cpu", Path("DIR/trials", arm.name)).run()
    model = run_examples("docs/training.md")["model"]
    assert len(capsys.readouterr().out) > 200
    with pytest.raises(ValueError, match="the prompt has 'T'"):
        model.write("The ", 5)


def test_the_files_to_copy():
    Path("accept.toml").write_text(*blocks("toml")["docs/gate.md"])
    assert len(read_acceptances(Path("accept.toml"))) == 1
    assert (
        "lstmbench.backends" in tomllib.loads(*blocks("toml")["docs/choosing.md"])["project"]["entry-points"]
    )


@pytest.mark.parametrize("line", re.findall(r"^    lstmbench (.*)", "".join(sorted(PAGES.values())), re.M))
def test_a_command_is_understood(line):
    name, *arguments = shlex.split(re.sub(r"[][]", "", line), comments=True)
    context = typer.main.get_command(app).commands[name].make_context(name, arguments)
    assert not context.args


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        file = (ROOT / page).parent / target if target else ROOT / page
        assert file.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in titles]
