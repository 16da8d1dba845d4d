"""The command as a real process, on a real terminal or in a pipe."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from classifyd.cli.terminal import say_table
from tests.harness import ENDLESS, PENGUINS, ok

COMMAND = [sys.executable, "-m", "classifyd"]


@contextmanager
def on_terminal(*arguments):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    # A shell's background job ignores Ctrl-C, and so would the command under it.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(
        [*COMMAND, *arguments], env=os.environ | {"TERM": "xterm"}, **streams
    )
    signal.signal(signal.SIGINT, before)
    os.close(theirs)
    with os.fdopen(ours, "r+b", buffering=0) as terminal:
        try:
            yield process, terminal
        finally:
            process.kill()
            process.wait()


def read(terminal, until=None):
    shown = b""
    with suppress(OSError):  # how Linux tells that the other side has closed
        while not (until and until in shown) and (more := terminal.read(4096)):
            shown += more
    return shown


def test_training_shows_a_bar_and_ctrl_c_cancels_it(service, name):
    settings = [f"--set={key}={value}" for key, value in ENDLESS.items()]
    arguments = ("train", "penguins.csv", "--label=species", f"--name={name}", *settings)
    with on_terminal(*arguments) as (process, terminal):
        assert b"Training" in read(terminal, until=b"epoch ")
        process.send_signal(signal.SIGINT)
        rest = read(terminal)
        assert process.wait() == 130
    assert b"\x1b[?25h" in rest, "the cursor is shown again"
    assert b"Traceback" not in rest
    (job,) = ok(service.get(f"/v1/networks/{name}/jobs"))["items"]
    assert job["state"] == "cancelled"


def test_data_cannot_steer_the_terminal(name):
    labels = ["[red]a[/red]:smile:", "b\x1b]0;title\x07\x9b2J\u202e"]
    rows = "".join(f"{n},{labels[n % 2]}\n" for n in range(60))
    Path("odd.csv").write_text(f"x\x1b[2J,label\n{rows}", encoding="utf-8")
    train = ("train", "odd.csv", f"--name={name}", "--set=epochs=1")
    for arguments in (train, ("predict", name, "odd.csv")):
        with on_terminal(*arguments) as (_, terminal):
            shown = read(terminal).decode()
        assert labels[0] in shown and r"b\x1b]0;title\x07\x9b2J\u202e" in shown
        assert not any(active in shown for active in ("\x1b]", "\x1b[2J", "\x9b", "\u202e"))


def test_a_long_last_cell_wraps_below_itself(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    say_table(("Trial", "Settings"), [(1, "dropout=0.25 epochs=100 bins=8")], "><")
    lines = capsys.readouterr().out.splitlines()
    assert lines[1:] == ["    1  dropout=0.25 epochs=100", "       bins=8"]


def test_delete_asks_first(service, name):
    network = service.penguins(name=name)
    for reply, exit_code, status in [(b"\n", 1, 200), (b"y\n", 0, 404)]:
        with on_terminal("delete", name) as (process, terminal):
            assert b"344 rows" in read(terminal, until=b"[y/N]")
            terminal.write(reply)
            read(terminal)
            assert process.wait() == exit_code
        assert service.get(network).status_code == status


def test_a_reader_that_stops_early_is_no_error_to_report(trained):
    header, rows = PENGUINS.read_bytes().split(b"\n", 1)
    Path("many.csv").write_bytes(header + b"\n" + rows * 20)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "predict", trained, "many.csv"], **pipes) as process:
        assert b"predicted_label" in process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
