import re
import shutil
import subprocess

from support.cli import require
from support.recording import PROGRAMS, build, let_run, running


def test_a_fit_machine(profiler, cli):
    text = cli.output("doctor")
    assert re.search(r"ok +kernel BTF\n", text) and re.search(r"ok +BPF programs", text)
    assert text.endswith("can be profiled.\n")


def test_without_privilege(profiler, stackprof):
    command = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", stackprof, "doctor"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1 and re.search(r"FAILED +privileges: .*sudo", result.stdout)


def entry_of(text, name):
    return re.search(rf"^  \S*{name}\n(    .*\n)+", text, re.MULTILINE).group(0)


def test_the_files_of_a_process(profiler, cli, tmp_path):
    path = build(tmp_path, "spin.c")
    bare = build(
        tmp_path, "shapes.c", "-g0", "-s", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"
    )
    with running(path) as first, running(bare, "recursion") as second:
        let_run(first.pid, 0.01)
        let_run(second.pid, 0.01)
        text = cli.output("doctor", "-p", f"{first.pid},{second.pid}")
    assert re.search(r"unwind: +\.eh_frame.*\n +names: +DWARF", entry_of(text, "/spin"))
    assert "-fasynchronous-unwind-tables" in entry_of(text, "/shapes")
    assert "debug package" in entry_of(text, "/shapes")
    assert ".eh_frame" in entry_of(text, r"/libc\.so\.6")


def test_a_jit_runtime_gets_its_flag(profiler, cli):
    require("node")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(shutil.which("node"), PROGRAMS / "hot.js", **pipes) as target:
        let_run(target.pid, 0.3)
        assert "--perf-basic-prof" in cli.output("doctor", "-p", target.pid)


def test_no_such_process(cli):
    assert "process 4194303" in cli.error("doctor", "-p", 4194303)
