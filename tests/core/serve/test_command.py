import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

import toy
from padless.cli.classifier import add_verbs
from padless.cli.command import new_app, run_app

COMMAND = """
from padless.cli.classifier import add_verbs
from padless.cli.command import new_app
from padless.cli.command import run_app
from toy import Toy
app = new_app("toy", "")
add_verbs(app, Toy)
run_app(app)
"""


def refusal(capsys, *arguments):
    app = new_app("toy", "")
    add_verbs(app, toy.Toy)
    with pytest.raises(SystemExit) as ended:
        run_app(app, ["serve", *map(str, arguments)])
    assert ended.value.code == 2
    return capsys.readouterr().err


def test_a_busy_port_is_named_before_the_model_loads(capsys, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in refusal(capsys, tmp_path, "--port", port)


def test_a_wrong_port_host_or_folder_is_explained(capsys, model, tmp_path):
    assert "is not a port" in refusal(capsys, model.run, "--port", 70000)
    assert "is not an address" in refusal(capsys, model.run, "--host", "a..b", "--port", 0)
    assert "neither a run nor a model" in refusal(capsys, tmp_path, "--port", 0)


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Windows has no such signals")
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 0)])
def test_the_command_serves_on_loopback_until_a_signal(model, number, status):
    command = [sys.executable, "-c", COMMAND, "serve", model.run, "--port", "0", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=Path(toy.__file__).parent, **pipes) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            assert url.startswith("http://127.0.0.1:")
            health = httpx.get(f"{url}/health", trust_env=False, timeout=60).json()
            assert health["labels"] == list(model.labels)
            server.send_signal(number)
            assert server.wait(60) == status
            assert "Traceback" not in server.stderr.read()
        finally:
            server.kill()
