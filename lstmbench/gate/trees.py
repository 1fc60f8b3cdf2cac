"""Copies of a git revision and of the working tree. The checkout is only ever read."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from lstmbench.errors import UsageError

MAX_BYTES = 2 * 2**30


class Checkout:
    def __init__(self, inside: Path) -> None:
        self.root = inside
        try:
            self.root = Path(self._git("rev-parse", "--show-toplevel").rstrip("\n")).resolve()
        except UsageError as error:
            raise UsageError(f"the gate must run in a git repository ({error})") from None
        listed = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
        paths = (self.root / name for name in dict.fromkeys(listed))
        environment = Path(sys.prefix).resolve()
        ours = environment in (self.root, *self.root.parents)
        # What a commit of everything would hold, without an environment that nobody told git to ignore.
        self.files = [
            path
            for path in paths
            if (path.is_symlink() or path.is_file()) and (ours or not path.is_relative_to(environment))
        ]

    def commit(self, revision: str) -> str:
        try:
            return self._git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").strip()
        except UsageError:
            shallow = self._git("rev-parse", "--is-shallow-repository").strip() == "true"
        if shallow:
            raise UsageError(
                f"this shallow clone does not hold {revision!r}; run `git fetch --unshallow`, "
                "or set `fetch-depth: 0` for actions/checkout"
            )
        raise UsageError(f"unknown revision {revision!r}; check it with `git branch -a`, or `git fetch` it")

    def copy_commit(self, commit: str, to: Path) -> None:
        """Through an index of our own: `git worktree` would leave a record in the repository."""
        to.mkdir()
        index = {"GIT_INDEX_FILE": f"{to}.index"}
        whole = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
        self._git(*whole, "read-tree", commit, **index)
        self._git(*whole, "checkout-index", "--all", f"--prefix={to}/", **index)

    def copy_working_tree(self, to: Path) -> None:
        """A copy, so that an edit during the gate cannot reach it."""
        if sum(file.lstat().st_size for file in self.files) > MAX_BYTES:
            raise UsageError("the gate copies at most 2 GiB of working tree; have git ignore the large files")
        to.mkdir()
        for file in self.files:
            copy = to / file.relative_to(self.root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, copy, follow_symlinks=False)

    def within(self, tree: Path, path: Path) -> Path:
        """Where a copy has `path`. A path outside the checkout stays as it is."""
        path = path.resolve()
        return tree / path.relative_to(self.root) if path.is_relative_to(self.root) else path

    def _git(self, *arguments: str, **variables: str) -> str:
        command = ["git", "--no-optional-locks", *arguments]
        done = subprocess.run(command, cwd=self.root, env=os.environ | variables, capture_output=True)
        if done.returncode:
            raise UsageError(f"git: {done.stderr.decode(errors='replace').strip()}")
        return os.fsdecode(done.stdout)
