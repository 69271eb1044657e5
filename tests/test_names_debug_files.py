"""Separate debug files: where they are sought, and which are refused."""

import shutil
import socket
import subprocess
import time
import urllib.request

import pytest

from support.names import (
    INLINED_CHAIN,
    addresses_of,
    build,
    build_id_path,
    detach_debug_file,
    run,
)


@pytest.mark.parametrize(
    "place", ["app/work.dbg", "app/.debug/work.dbg", "usr/lib/debug/app/work.dbg"]
)
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debuglink_inside_the_target_s_root(symbolizer, tmp_path, place, build_id):
    program = build(tmp_path / "app/work", "-g", f"-Wl,--build-id={build_id}")
    leaf = addresses_of(program, "^leaf")
    detach_debug_file(program, tmp_path / place)
    assert INLINED_CHAIN in symbolizer.chains("/app/work", leaf, "-r", tmp_path)
    assert symbolizer.ask("-s", "-r", tmp_path, "/app/work") == [f"DWARF in /{place}", ""]


def test_build_id_inside_the_target_s_root(symbolizer, tmp_path):
    program = build(tmp_path / "work", "-g")
    leaf = addresses_of(program, "^leaf")
    detach_debug_file(program, tmp_path / "store/real", link=False)
    link = tmp_path / "usr/lib/debug" / build_id_path(program)
    link.parent.mkdir(parents=True)
    link.symlink_to("/store/real")
    assert INLINED_CHAIN in symbolizer.chains("/work", leaf, "-r", tmp_path)


def test_a_container_s_library_uses_the_host_s_debug_file(symbolizer, tmp_path):
    shutil.copy(run("gcc", "-print-file-name=libc.so.6").stdout.strip(), tmp_path)
    source, _ = symbolizer.ask("-s", "-r", tmp_path, "/libc.so.6")
    assert source == f"DWARF in /usr/lib/debug/{build_id_path(tmp_path / 'libc.so.6')}"


@pytest.mark.parametrize("name", [None, "work.debug", "work"])
def test_debug_dir(symbolizer, tmp_path, name, monkeypatch):
    program = build(tmp_path / "app/work", "-g")
    leaf = addresses_of(program, "^leaf")
    detach_debug_file(program, tmp_path / "debug" / (name or build_id_path(program)), link=False)
    monkeypatch.chdir(tmp_path)
    assert symbolizer.chains(program, leaf) == {()}
    assert INLINED_CHAIN in symbolizer.chains(program, leaf, "-d", "debug")


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_another_build_s_debug_file_is_refused(symbolizer, tmp_path, build_id):
    flags = ["-g", f"-Wl,--build-id={build_id}"]
    program = build(tmp_path / "work", *flags)
    leaf = addresses_of(program, "^leaf")
    detach_debug_file(program, tmp_path / "work.dbg")
    detach_debug_file(build(tmp_path / "new", *flags, "-Dleaf=wrong"), tmp_path / "work.dbg")
    assert symbolizer.chains(program, leaf) == {()}
    assert "work.dbg is not used: it belongs to another build" in symbolizer.notes


@pytest.fixture
def stripped(symbolizer, tmp_path):
    """A program whose debug file is in served/, and the addresses of one of its functions."""
    program = build(tmp_path / "work", "-g")
    leaf = addresses_of(program, "^leaf")
    detach_debug_file(program, tmp_path / "served/work.debug", link=False)
    symbolizer.environment.update(DEBUGINFOD_CACHE_PATH=str(tmp_path / "cache"), no_proxy="*")
    return program, leaf


def wait_until_served(url, server):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(1200):
        assert server.poll() is None
        try:
            return opener.open(url, timeout=10).close()
        except OSError:
            time.sleep(0.05)
    pytest.fail("debuginfod never served the file")


def test_debuginfod(symbolizer, tmp_path, stripped):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    build_id = build_id_path(stripped[0]).removeprefix(".build-id/").replace("/", "")[:-6]
    command = ["debuginfod", "-d", ":memory:", "-p", str(port), "-F", tmp_path / "served"]
    with subprocess.Popen(command, env=symbolizer.environment, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until_served(f"{url}/buildid/{build_id}/debuginfo", server)
            assert symbolizer.chains(*stripped) == {()}
            symbolizer.environment["DEBUGINFOD_URLS"] = url
            assert INLINED_CHAIN in symbolizer.chains(*stripped)
        finally:
            server.kill()


def test_a_silent_debuginfod_is_given_up(symbolizer, stripped):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        symbolizer.environment.update(
            DEBUGINFOD_URLS=f"http://127.0.0.1:{silent.getsockname()[1]}",
            DEBUGINFOD_TIMEOUT="1",
            DEBUGINFOD_RETRY_LIMIT="0",
        )
        assert symbolizer.chains(*stripped) == {()}
    assert "debuginfod did not answer in time" in symbolizer.notes
