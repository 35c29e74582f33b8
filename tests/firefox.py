"""Drives an ordinary Firefox through its own protocol, Marionette. Playwright needs a build of its own."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager

PREFERENCES = 'user_pref("marionette.port", 0);\nuser_pref("network.dns.disabled", true);\n'


def _receive(stream):
    length = b"".join(iter(lambda: stream.read(1) or b":", b":"))
    return json.loads(stream.read(int(length)))


def _port(process, profile):
    note = profile / "MarionetteActivePort"
    for _ in range(900):
        assert process.poll() is None, "Firefox did not start"
        if note.exists() and note.read_text().strip():
            return int(note.read_text())
        time.sleep(0.1)
    raise TimeoutError("Firefox did not start")


@contextmanager
def firefox(program, profile):
    """Gives a function that sends a WebDriver command, and returns its value."""
    (profile / "user.js").write_text(PREFERENCES)
    process = subprocess.Popen([program, "--headless", "--marionette", "--no-remote", "--profile", profile])
    try:
        with (
            socket.create_connection(("127.0.0.1", _port(process, profile)), 90) as link,
            link.makefile("rb") as stream,
        ):

            def send(command, **parameters):
                message = json.dumps([0, 1, f"WebDriver:{command}", parameters])
                link.sendall(f"{len(message)}:{message}".encode())
                *_, error, result = _receive(stream)
                assert error is None, error
                return result.get("value")

            _receive(stream)  # its greeting
            send("NewSession", timeouts={"implicit": 30_000})
            yield send
    finally:
        process.terminate()
        process.wait()
