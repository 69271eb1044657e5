"""top, in tmux."""

import re
import shlex
import socket
import subprocess

import pytest

from support import eventlog as e
from support.cli import require, wait_until


class Terminal:
    def __init__(self, folder):
        self.folder = folder

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", "tmux", *arguments]
        return subprocess.check_output(command, cwd=self.folder, text=True)

    def start(self, *command):
        """The shell then says whether the terminal was left as it was found."""
        script = (
            f"before=$(stty -g); echo shell text; {shlex.join(map(str, command))}; status=$?; "
            '[ "$before" = "$(stty -g)" ] && echo "restored, status $status"; read line'
        )
        self.tmux("new-session", "-d", "-x", "100", "-y", "24", "sh", "-c", script)

    def screen(self):
        return re.sub(" +", " ", self.tmux("capture-pane", "-p"))

    def expect(self, pattern, absent=None):
        def is_there():
            text = self.screen()
            return re.search(pattern, text) and not (absent and absent in text)

        wait_until(is_there, self.screen)

    def press(self, *keys):
        self.tmux("send-keys", *keys)


@pytest.fixture
def terminal(tmp_path):
    require("tmux")
    terminal = Terminal(tmp_path)
    yield terminal
    terminal.tmux("kill-server")


@pytest.fixture
def stream(terminal, stackprof, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.create_server("stream", family=socket.AF_UNIX) as server:
        server.settimeout(60)
        terminal.start(stackprof, "top", "unix:stream", "--window", "3")
        with server.accept()[0] as client:
            client.sendall(e.header())
            yield client


def test_group_sort_filter_and_callers(terminal, stackprof, service_log):
    terminal.start(stackprof, "top", service_log)
    terminal.expect("Module\n 40.00% 70.00% 40 parse app")
    terminal.press("Down", "Enter")
    terminal.expect(r"callers of next_token[\s\S]*30 parse", absent="walk")
    terminal.press("Enter")
    terminal.expect(r"next_token < parse[\s\S]*30 main")
    terminal.press("Left", "Left", "s")
    terminal.expect("Module\n 0.00% 80.00% 0 main")
    terminal.press("/", "w", "r", "Enter")
    terminal.expect("ksys_write", absent="parse")
    terminal.press("2")
    terminal.expect("40 app.c:12 parse")
    terminal.press("7")
    terminal.expect(r"80 \[host\]\n.* 20 0123456789abcdef")
    terminal.press("6", "Down", "Enter")
    terminal.expect(r"in db \[20\][\s\S]*20 walk", absent="parse")


@pytest.mark.parametrize("key", ["q", "C-c"])
def test_it_survives_resizing_and_restores_the_terminal(terminal, stackprof, hostile_log, key):
    terminal.start(stackprof, "top", hostile_log)
    terminal.expect(r"\\x1b\]0;title", absent="shell text")
    for width, height in ((2, 2), (33, 5)):
        terminal.tmux("resize-window", "-x", str(width), "-y", str(height))
        terminal.press("End", "PageUp")
    terminal.tmux("resize-window", "-x", "150", "-y", "40")
    terminal.expect("bad\ufffdbyte[^?]*\n{20}q quit")
    terminal.press(key)
    terminal.expect("restored, status 0", absent="Samples")
    assert terminal.tmux("display", "-p", "#{cursor_flag}#{alternate_on}") == "10\n"


def test_a_stream_is_followed_paused_and_aged(terminal, stream):
    recording = e.Recording()

    def send_until(stack, pattern, absent="\0"):
        def is_shown():
            stream.sendall(recording.add(stack).take())
            return pattern in (text := terminal.screen()) and absent not in text

        wait_until(is_shown, terminal.screen)

    send_until("main;early", "early")
    terminal.press("p")
    send_until("main;early", "[paused]")
    stream.sendall(recording.add("main;late").take())
    terminal.press("s")
    terminal.expect("sorted by total", absent="late")
    terminal.press("p")
    send_until("main;late", "last 3 s", absent="early")
    terminal.press("q")
    terminal.expect("restored, status 0")


def test_a_ghc_stream_is_shown_before_it_ends(terminal, stream):
    stream.sendall(e.chunk(5, [e.entry(3, 1, 1)]) + e.string(1, 1, "Main.go"))
    stream.sendall(e.location(2, 1, 3, 4, 1))
    terminal.expect("100.00% 100.00% 1 Main.go")


def test_a_bad_file_fails_on_an_untouched_terminal(terminal, stackprof):
    terminal.start(stackprof, "top", "missing.eventlog")
    terminal.expect("shell text\n.*No such file.*\nrestored, status 1")


def test_without_a_terminal_it_points_to_report(cli, service_log):
    assert "'report'" in cli.error("top", service_log)
