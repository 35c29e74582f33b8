"""Drives WebKitGTK through its WebDriver server, on a virtual screen. Playwright needs a build of its own."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from http.client import HTTPConnection

# The commands have Marionette's names, so that one test serves Firefox too.
PATHS = {
    "Navigate": "url",
    "FindElement": "element",
    "ElementSendKeys": "element/{id}/value",
    "ExecuteScript": "execute/sync",
}


def _post(port, path, body):
    link = HTTPConnection("127.0.0.1", port, timeout=90)
    try:
        link.request("POST", path, json.dumps(body))
        response = link.getresponse()
        value = json.load(response)["value"]
    finally:
        link.close()
    assert response.status == 200, value
    return value


def _session(process, port):
    for _ in range(900):
        assert process.poll() is None, "WebKit did not start"
        try:
            return _post(port, "/session", {"capabilities": {"alwaysMatch": {"timeouts": {"implicit": 30_000}}}})
        except ConnectionRefusedError:
            time.sleep(0.1)
    raise TimeoutError("WebKit did not start")


@contextmanager
def webkit(xvfb_run, driver, home):
    """Gives a function that sends a WebDriver command, and returns its value."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | {"HOME": str(home), "TMPDIR": str(home), "WEBKIT_DISABLE_COMPOSITING_MODE": "1"}
    process = subprocess.Popen([xvfb_run, "-a", driver, f"--port={port}"], env=environment, start_new_session=True)
    try:
        session = _session(process, port)["sessionId"]

        def send(command, **parameters):
            return _post(port, f"/session/{session}/{PATHS[command].format(**parameters)}", parameters)

        yield send
    finally:
        os.killpg(process.pid, signal.SIGTERM)  # with the screen and the browser
        process.wait()
