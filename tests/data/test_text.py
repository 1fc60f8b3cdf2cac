import hashlib
import math
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from lstmbench.data import corpus, text
from lstmbench.data.corpus import load_corpus
from lstmbench.errors import UsageError
from lstmbench.experiments.training import Convergence, Fit

PLAY = b"To be, or not to be: that is the question.\n" * 10


def load(tmp_path, content, *uses):
    (tmp_path / "text.txt").write_bytes(content)
    return load_corpus(str(tmp_path / "text.txt"), *uses)


@pytest.mark.parametrize("sample", ["Grüße, Faust! 😀\n" * 20, "".join(map(chr, range(0x4E00, 0x5000)))])
def test_any_script_survives_and_the_last_tenth_is_held_out(tmp_path, sample):
    loaded = load(tmp_path, sample.encode())
    cut = len(sample) - len(sample) // 10
    assert "".join(loaded.symbols[token] for token in loaded.train) == sample[:cut]
    assert "".join(loaded.symbols[token] for token in [*loaded.val, *loaded.test]) == sample[cut:]


def test_passages_of_the_last_tenth_go_to_validation_or_are_held_out_but_never_both(tmp_path):
    loaded = load(tmp_path, b"." * 36_000 + b"".join(bytes([letter]) * 1000 for letter in b"abcd"))
    assert [set(part) for part in (loaded.train, loaded.val, loaded.test)] == [{0}, {1, 3}, {2, 4}]


def test_a_windows_file_is_the_same_text(tmp_path):
    windows = load(tmp_path, b"\xef\xbb\xbf" + PLAY.replace(b"\n", b"\r\n")).describe()
    assert windows == load(tmp_path, PLAY).describe()
    assert (windows["name"], windows["sha256"]) == ("text.txt", hashlib.sha256(PLAY).hexdigest())


def test_the_baseline_guesses_by_frequency(tmp_path):
    entropy = -(0.75 * math.log(0.75) + 0.25 * math.log(0.25))
    assert load(tmp_path, b"aaab" * 1000).describe()["baseline"] == pytest.approx(
        {"val_loss": entropy, "test_loss": entropy}, abs=1e-3
    )


def test_a_large_text_holds_out_a_bounded_part(tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "MAX_UNSEEN", 7)
    loaded = load(tmp_path, PLAY)
    assert (len(loaded.train), len(loaded.val), len(loaded.test)) == (len(PLAY) - 7, 4, 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\x89PNG\r\n\x1a\n", "not UTF-8"),
        (b"abc\0def", "binary"),
        (PLAY, "too short: it has 430 characters.* need 25,010"),
        (b"a" * 30_000, "different characters, not 1"),
        (b"ab" * 30_000, "too large: the limit is 50,000"),
    ],
    ids=["empty", "image", "nul", "short", "monotone", "large"],
)
def test_unusable_text_gets_one_line(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(text, "MAX_CHARACTERS", 50_000)
    with pytest.raises(UsageError, match=message) as refusal:
        load(tmp_path, content, Convergence())
    assert "\n" not in str(refusal.value)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(UsageError, match=r"does not exist.*tinyshakespeare"):
        load_corpus(str(tmp_path / "none"))
    with pytest.raises(UsageError, match="cannot read"):
        load_corpus(str(tmp_path))


def test_the_default_text_suits_the_defaults_and_repeats_no_paragraph():
    _, content = text.read_text("pydoc")
    assert load_corpus("pydoc", Fit(), Convergence()).sha256 == hashlib.sha256(content.encode()).hexdigest()
    paragraphs = [paragraph for paragraph in content.split("\n\n") if len(paragraph) > 100]
    assert len(set(paragraphs)) == len(paragraphs) > 500


@pytest.fixture
def server(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests += 1
            self.send_response(self.server.status)
            self.end_headers()
            self.wfile.write(self.server.content)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.content = 0, 200, PLAY
        download = text.Download(f"http://127.0.0.1:{server.server_port}/", hashlib.sha256(PLAY).hexdigest())
        monkeypatch.setitem(text.DOWNLOADS, "tinyshakespeare", download)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_corpus_is_downloaded_once_and_again_if_its_copy_is_damaged(server, tmp_path):
    for _ in range(2):
        assert text.read_text("tinyshakespeare") == ("tinyshakespeare", PLAY.decode())
    assert server.requests == 1
    (tmp_path / "lstmbench" / "tinyshakespeare.txt").write_bytes(PLAY[:50])
    assert text.read_text("tinyshakespeare")[1] == PLAY.decode()
    assert server.requests == 2


@pytest.mark.parametrize(("status", "message"), [(200, "checksum"), (404, "cannot download.*404")])
def test_a_bad_download_is_refused_and_not_kept(server, tmp_path, status, message):
    server.status, server.content = status, b"<html>Please log in</html>"
    with pytest.raises(UsageError, match=message):
        text.read_text("tinyshakespeare")
    assert not list(tmp_path.rglob("*.txt"))
