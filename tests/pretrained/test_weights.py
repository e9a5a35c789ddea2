"""Downloading, from a stand-in for the Hub on this computer, and folders of weights."""

import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import tifffile

from pixelsieve import InputError
from pixelsieve.pretrained import weights


@pytest.fixture
def hub(networks):
    """Serves the real files. Weights stop halfway while `is_cut`, and all fails while `is_down`."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            if server.is_down:
                return b""
            network = next(one for one in networks if self.path.startswith(f"/{one.name}/"))
            content = (networks[network] / self.path.rpartition("/")[2]).read_bytes()
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(content) - start))
            self.send_header("ETag", f'"{len(content)}"')
            self.send_header("X-Repo-Commit", network.revision)
            self.end_headers()
            return content[start:]

        def do_GET(self):
            content = self.do_HEAD()
            server.is_down |= server.is_cut and len(content) > 1e6
            self.wfile.write(content[: len(content) // 2] if server.is_down else content)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.is_cut = server.is_down = False
        server.handle_error = lambda *arguments: None  # a client that cancels hangs up
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def python(hub, tmp_path, painted):
    """Runs a script with an empty cache, beside x.tif and its labels, and never waits to retry."""
    tifffile.imwrite(tmp_path / "x.tif", painted[0])
    tifffile.imwrite(tmp_path / "labels.tif", painted[1])
    env = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "PIXELSIEVE_WEIGHTS"))}
    env |= {"HF_HOME": str(tmp_path / "hf"), "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
    env |= {"HF_HUB_DISABLE_TELEMETRY": "1", "NO_PROXY": "127.0.0.1"}

    def run(script, *arguments, answer=""):
        command = [sys.executable, "-c", f"import time; time.sleep = bool\n{script}", *arguments]
        options = {"capture_output": True, "text": True, "timeout": 300}
        return subprocess.run(command, env=env, cwd=tmp_path, input=answer, **options)

    return run


COMMAND = "from pixelsieve.cli import app; app()"
TRAIN = "train", "x.tif", "--labels", "labels.tif", "-o", "m.sieve", "--method", "pretrained"
WEIGHTS = "from pixelsieve.pretrained.weights import *\n"


@pytest.mark.parametrize("fault", ["is_down", "is_cut"])
def test_a_failed_download_gives_one_message_and_can_be_tried_again(python, hub, tmp_path, fault):
    (tmp_path / "m.sieve").write_text("an older model")
    setattr(hub, fault, True)
    run = python(COMMAND, *TRAIN, "--overwrite")
    _, message = run.stderr.splitlines()
    assert run.returncode == 1
    assert message.startswith("Error: Could not download facebook/dinov2")
    assert (tmp_path / "m.sieve").read_text() == "an older model"
    hub.is_cut = hub.is_down = False
    run = python(WEIGHTS + "print(len(missing_downloads())); list(map(checked_folder, NETWORKS))")
    assert (run.stdout, run.stderr, run.returncode) == ("2\n", "", 0)


def test_a_download_reports_its_progress_and_is_cancelled_by_raising(python):
    run = python(
        WEIGHTS
        + """
def progress(done, step):
    if done > 0.2:
        raise KeyError(step)
try:
    download(progress)
except KeyError as cancel:
    print(cancel.args[0], len(missing_downloads()))
"""
    )
    assert run.stdout == f"Downloading {weights.DINO.name} 2\n"


def test_a_person_at_the_terminal_is_asked_first(python, tmp_path):
    run = python("import sys; sys.stdin.isatty = lambda: True\n" + COMMAND, *TRAIN, answer="n\n")
    assert "135 MB" in run.stderr
    assert run.returncode == 1
    assert not list(tmp_path.glob("hf/**/*.safetensors"))


@pytest.fixture
def folder(networks, tmp_path):
    for network, own in networks.items():
        shutil.copytree(own, tmp_path / "weights" / network.name.split("/")[1])
    return tmp_path / "weights"


def test_a_folder_serves_offline_and_its_code_is_not_run(python, hub, folder, tmp_path):
    hub.is_down, config = True, folder / "resnet-18" / "config.json"
    hook = '{"auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"},'
    config.write_text(config.read_text().replace("{", hook, 1))
    config.with_name("own.py").write_text("raise SystemExit(7)")
    run = python(COMMAND, *TRAIN, "--weights", "weights")
    assert (run.stderr, run.returncode) == ("", 0)
    assert "with the networks" in run.stdout


def test_other_weights_and_missing_ones_are_refused(folder, monkeypatch):
    monkeypatch.setenv(weights.FOLDER_VARIABLE, "")
    path = folder / "resnet-18" / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-4] + b"1234")
    with pytest.raises(InputError, match="not those of microsoft/resnet-18"):
        weights.use_folder(folder)
    path.unlink()
    with pytest.raises(InputError, match="hf download microsoft/resnet-18"):
        weights.use_folder(folder)
    assert not os.environ[weights.FOLDER_VARIABLE]
