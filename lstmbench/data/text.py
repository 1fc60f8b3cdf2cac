"""Finds the text to train on: Python's own help topics, a corpus to download, or the user's file."""

import hashlib
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from lstmbench.errors import UsageError
from lstmbench.runtime import caches

MAX_CHARACTERS = 200_000_000


class Download(NamedTuple):
    url: str
    sha256: str


DOWNLOADS = {
    "tinyshakespeare": Download(
        "https://raw.githubusercontent.com/karpathy/char-rnn/master/data/tinyshakespeare/input.txt",
        "86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed",
    )
}


def read_text(source: str | None) -> tuple[str, str]:
    """The name to show, which is never a whole path, and the text."""
    if source is None or source == "pydoc":
        return "pydoc_data.topics", _help_topics()
    if source in DOWNLOADS:
        return source, read_file(_fetch(source))
    return Path(source).name, read_file(Path(source))


def _help_topics() -> str:
    from pydoc_data.topics import topics

    # Topics quote one another whole, which would put validation text into the training part.
    paragraphs = (part.strip("\n") for name in sorted(topics) for part in topics[name].split("\n\n"))
    return "\n\n".join(dict.fromkeys(paragraphs))


def read_file(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except FileNotFoundError:
        names = " or ".join(["pydoc", *DOWNLOADS])
        raise UsageError(f"{str(path)!r} does not exist; give a file or, for text, {names}") from None
    except OSError as error:
        raise UsageError(f"cannot read {str(path)!r}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{str(path)!r} is not UTF-8 text; if it is text, save it as UTF-8") from None
    if "\0" in text:
        raise UsageError(f"{str(path)!r} is binary, not UTF-8 text: it holds NUL bytes")
    if not text or text.isspace():
        raise UsageError(f"{str(path)!r} is empty")
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"{str(path)!r} is too large: the limit is {MAX_CHARACTERS:,} characters")
    return text


def _fetch(name: str) -> Path:
    from http.client import HTTPException
    from urllib.request import urlopen

    url, sha256 = DOWNLOADS[name]
    path = caches.root() / f"{name}.txt"
    by_hand = "fetch it yourself and pass the file to --data"
    try:
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == sha256:
            return path
        with urlopen(url, timeout=30) as response:
            content = response.read(MAX_CHARACTERS)
        if hashlib.sha256(content).hexdigest() != sha256:
            raise UsageError(f"{url} does not have the expected checksum, {sha256}; {by_hand}")
        path.parent.mkdir(parents=True, exist_ok=True)
        # Another run may be reading the cache, so the file appears whole or not at all.
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as partial:
            partial.write(content)
        os.replace(partial.name, path)
    except (OSError, HTTPException) as error:
        raise UsageError(f"cannot download {url} ({error}); {by_hand}") from None
    return path
