import sys

import pytest

from lstmbench.cli import main
from lstmbench.gate.trees import Checkout
from tests.gate.repository import commit, contents, git


def test_the_copies_hold_the_commit_and_the_uncommitted_work(tmp_path):
    root = tmp_path / "my repo"
    commit(
        root,
        {"a.py": "old", "sub/gone.py": "", ".gitignore": "*.log", ".gitattributes": "a.py export-ignore"},
    )
    (root / "a.py").write_text("staged")
    git(root, "add", "a.py")
    for name in ("a.py", "sub/né w.py", "big.log"):
        (root / name).write_text("new")
    (root / "sub/gone.py").unlink()
    before, checkout = contents(root), Checkout(root / "sub")
    checkout.copy_commit(checkout.commit("HEAD"), tmp_path / "base")
    checkout.copy_working_tree(tmp_path / "head")

    def seen(tree):
        return {file.name: text for file, text in contents(tmp_path / tree).items() if file.suffix}

    assert seen("base") == {"a.py": b"old", "gone.py": b""}
    assert seen("head") == {"a.py": b"new", "né w.py": b"new"}
    assert contents(root) == before


@pytest.mark.parametrize(
    ("folder", "arguments", "code", "message"),
    [
        ("nowhere", "--base HEAD", 2, "must run in a git repository"),
        ("whole", "--base mian", 2, "unknown revision 'mian'"),
        ("whole", "--base=--help", 2, "unknown revision '--help'"),
        ("shallow", "--base HEAD~1", 2, "git fetch --unshallow"),
        ("whole", "--base HEAD~1", 3, "HEAD~1 does not have the gate"),
        ("users", "--base HEAD", 2, "--backend FILE.py:Class"),
        ("users", "--base HEAD --backend new.py:New", 3, "HEAD does not have new.py:New"),
        ("whole", "--base HEAD --shape 1x1x1,threads=2", 2, "--threads"),
        ("whole", "--base HEAD --out .", 2, "is not empty"),
    ],
)
def test_what_cannot_be_compared_is_refused_before_any_timing(
    tmp_path, monkeypatch, capsys, folder, arguments, code, message
):
    for name in ("whole", "users"):
        commit(tmp_path / name, {"README": ""})
    commit(tmp_path / "whole", {"lstmbench/gate/side.py": ""})
    git(tmp_path, "clone", "-q", "--depth=1", (tmp_path / "whole").as_uri(), "shallow")
    (tmp_path / "users/new.py").touch()
    (tmp_path / "nowhere").mkdir()
    monkeypatch.chdir(tmp_path / folder)
    monkeypatch.setattr("lstmbench.runtime.worker.Worker.__init__", None)
    monkeypatch.setattr(sys, "argv", ["lstmbench", "gate", *arguments.split()])
    with pytest.raises(SystemExit, match=str(code)):
        main()
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
