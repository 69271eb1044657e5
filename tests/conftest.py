"""Fixtures that every test module may use."""

import functools
import os
import re
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from support import examples
from support.cli import Cli, require
from support.names import Symbolizer
from support.recording import Profiler, build
from support.terminal import Terminal

REPOSITORY = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def build_directory():
    return REPOSITORY / os.environ.get("STACKPROF_BUILD", "build")


@pytest.fixture(scope="session")
def stackprof(build_directory):
    """The path of the program under test."""
    program = build_directory / "stackprof-bpf"
    if not program.exists():
        pytest.fail(f"{program} is missing: run make, or scripts/test")
    return program


@pytest.fixture
def symbolizer(build_directory):
    return Symbolizer(build_directory)


@pytest.fixture(scope="session")
def shared():
    """An optional folder of further inputs, or None."""
    folder = Path(os.environ.get("STACKPROF_SHARED", REPOSITORY.parent / "shared"))
    return folder if folder.is_dir() else None


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """In CI every tool is installed, so a skipped test means that something is broken."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"


def migrated_pages():
    return re.findall(r"pgmigrate_\w+ \d+", Path("/proc/vmstat").read_text())


def pytest_runtest_protocol(item, nextitem):
    """
    BPF cannot read a page of a stack while the kernel moves it, as in the rare bursts that compact
    memory. So a test that samples, and fails during one, is run once more.
    """
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    before = migrated_pages()
    reports = runtestprotocol(item, log=False, nextitem=nextitem)
    has_failed = any(report.failed for report in reports)
    if has_failed and "profiler" in item.fixturenames and migrated_pages() != before:
        print(f"\n{item.nodeid} failed while the kernel moved pages, and is run again")
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


@pytest.fixture(scope="session")
def cli(stackprof):
    return Cli(stackprof)


@pytest.fixture
def service_log(tmp_path):
    return examples.service().save(tmp_path / "service.eventlog")


@pytest.fixture
def hostile_log(tmp_path):
    return examples.hostile().save(tmp_path / "hostile.eventlog")


@pytest.fixture
def terminal(tmp_path):
    require("tmux")
    terminal = Terminal(tmp_path)
    yield terminal
    terminal.tmux("kill-server")


@pytest.fixture
def profiler(stackprof, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("sampling needs root")
    return Profiler(stackprof, tmp_path)


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """Gives one of tests/programs by name, built once in the usual way."""
    directory = tmp_path_factory.mktemp("programs")
    return functools.cache(lambda name: build(directory, f"{name}.c"))
