"""top, in tmux."""

import os
import socket
import subprocess

import pytest

from support import eventlog as e
from support.cli import wait_until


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
    terminal.start("env", "LINES=24", "COLUMNS=80", stackprof, "top", hostile_log)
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


def test_rows_outlast_the_ids_that_a_log_forgets(terminal, stackprof, tmp_path):
    recording = e.Recording().add("main;old", 3)
    recording.events.append(e.carrier(recording.time, "forget"))
    recording.ids.clear()
    terminal.start(stackprof, "top", recording.add("new;main").save(tmp_path / "in.eventlog"))
    terminal.expect("75.00% 75.00% 3 old app\n 25.00% 100.00% 1 main app\n 0.00% 25.00% 0 new")


def test_a_ghc_stream_is_shown_before_it_ends(terminal, stream):
    stream.sendall(e.chunk(5, [e.entry(3, 1, 1)]) + e.string(1, 1, "Main.go"))
    stream.sendall(e.location(2, 1, 3, 4, 1))
    terminal.expect("100.00% 100.00% 1 Main.go")


def test_a_bad_file_fails_on_an_untouched_terminal(terminal, stackprof):
    terminal.start(stackprof, "top", "missing.eventlog")
    terminal.expect("shell text\n.*No such file.*\nrestored, status 1")


def test_without_a_terminal_it_points_to_report(cli, service_log):
    assert "'report'" in cli.error("top", service_log)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
@pytest.mark.parametrize("key", ["q", "C-c"])
def test_a_live_process_is_shown_until_the_user_quits(terminal, stackprof, key):
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as busy:
        try:
            terminal.start(stackprof, "top", "-p", busy.pid, "--by", "process")
            terminal.expect(rf"\[live\][\s\S]*100.00% \d+ sh \[{busy.pid}\]")
            terminal.press(key)
            terminal.expect(rf"sh \[{busy.pid}\][\s\S]*restored, status 0")
        finally:
            busy.kill()
