"""Throwaway git repositories."""

import subprocess


def git(root, *arguments):
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    return subprocess.check_output(["git", *author, *map(str, arguments)], cwd=root, text=True)


def commit(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    for command in ("init -q", "add .", "commit -qm change"):
        git(root, *command.split())


def contents(root):
    """Of every file, git's own included."""
    return {file: file.read_bytes() for file in root.rglob("*") if file.is_file()}
