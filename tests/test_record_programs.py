"""Programs that others wrote and built, and the runtimes of other languages."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.cli import require, wait_until
from support.recording import (
    IN_PID_NAMESPACE,
    PROGRAMS,
    assert_nearly_all,
    assert_whole,
    in_cgroup,
    let_run,
    own_cgroup,
    running,
)

QUIET = {"stdout": subprocess.DEVNULL}
WORKLOADS = {
    "xz": ["xz", "-9", "--stdout", "/dev/urandom"],
    "python3": ["/usr/bin/python3", "-c", "import json\nwhile 1: json.loads(json.dumps([1] * 99))"],
    "perl": ["perl", "-e", "while (1) { %h = map { $_ => qq(x$_) } 1 .. 500; @k = sort keys %h }"],
}


@pytest.mark.parametrize("name", WORKLOADS)
def test_the_distributions_programs(profiler, name):
    require(name)
    with running(*WORKLOADS[name], **QUIET) as target:
        let_run(target.pid, 0.1)
        assert_whole(profiler.watch(target.pid, 0.5, "-F", 4000).samples, 0.999, 1000)


def test_redis_under_load(profiler, tmp_path):
    require("redis-server", "redis-benchmark")
    socket = tmp_path / "s"
    with running(
        "redis-server", "--port", 0, "--unixsocket", socket, "--save", "", **QUIET
    ) as server:
        wait_until(socket.exists)
        with running("redis-benchmark", "-s", socket, "-l", "-t", "set,lpush,lrange_100", **QUIET):
            recording = profiler.watch(server.pid, 0.5, "-F", 4000)
    assert_whole(recording.samples, 0.999, 1000)
    assert_nearly_all(recording.samples, lambda s: s.has_in_order("main", "aeMain"), 0.9)


def test_clang_is_whole_from_the_first_sample(profiler, tmp_path):
    require("clang")
    source = tmp_path / "big.c"
    source.write_text("".join(f"int f{i}(int n) {{ int s = 0; while (n--) s += n * n / {i + 1}; "
                              "return s; }\n" for i in range(20000)))  # fmt: skip
    with running("clang", "-O2", "-c", source, "-o", os.devnull) as target:
        let_run(target.pid, 0.1)
        samples = profiler.watch(target.pid, 0.5).samples
    assert_whole(samples, 0.995)
    assert all(sample.is_whole for sample in samples[:10])


GO_BUILDS = {"plain": [], "stripped": ["-ldflags=-s -w"], "pie": ["-buildmode=pie"]}
# The one on the PATH, and the distribution's: Go before 1.21 switches stacks in another way.
GO_COMMANDS = sorted(
    {
        os.path.realpath(go)
        for go in [shutil.which("go") or "go", *map(str, Path("/usr/lib").glob("go-*/bin/go"))]
    }
)


def build_go(directory, go, *flags):
    require(go)
    path = directory / "switches"
    environment = {key: value for key, value in os.environ.items() if key != "GOROOT"}
    command = [go, "build", "-buildvcs=false", *flags, "-o", path]
    subprocess.run(command, cwd=PROGRAMS / "switches", env=environment, check=True)
    return path


@pytest.mark.parametrize("flags", GO_BUILDS)
@pytest.mark.parametrize("go", GO_COMMANDS)
def test_go_across_its_stack_switches(profiler, tmp_path, go, flags):
    path = build_go(tmp_path, go, *GO_BUILDS[flags])
    for kind, marker, chain in [
        ("go", "main.leaf", ("main.main", "main.inGo", "main.leaf")),
        (
            "system",
            "runtime.callers.func1",
            ("main.onSystemStack", "runtime.Callers", "runtime.callers"),
        ),
        ("c", "runtime.asmcgocall", ("main.inC", "main._Cfunc_c_spinner", "runtime.cgocall")),
    ]:
        with running(path, kind) as target:
            let_run(target.pid, 0.03)
            recording = profiler.watch(target.pid, 0.2)
        assert_nearly_all(recording.within(marker), lambda s, c=chain: s.has_chain(*c), 0.97)
        assert_whole(recording.samples, 0.97)


def test_go_on_the_system_stack_before_its_table_is_there(profiler, tmp_path):
    path = build_go(tmp_path, "go")
    if re.search(rb" go1\.(1\d|20)\b", subprocess.check_output(["go", "version"])):
        pytest.skip("before 1.21, Go has no frame pointer there")
    with own_cgroup() as cgroup, running(*in_cgroup(cgroup), path, "system") as target:
        let_run(target.pid, 0.03)
        with profiler.held_up("--cgroup", cgroup, "-F", 499) as recording:
            let_run(target.pid, 0.2)
    samples = [s for s in recording.samples if "runtime.tracebackPCs" in s.names[:-1]]
    assert_nearly_all(samples, lambda s: s.is_whole and "main.onSystemStack" in s.names, 0.97)


def mentions(sample, word):
    return any(word in frame["name"] and frame["kind"] == "jit" for frame in sample.frames)


def test_node_in_a_container_with_a_map_that_grows(profiler, tmp_path):
    require("node")
    script = """exec 3<"$0"; mount -t tmpfs none /tmp; cd /tmp; cat <&3 >hot.js
        exec "$1" --perf-basic-prof hot.js"""
    command = [*IN_PID_NAMESPACE, "sh", "-c", script, PROGRAMS / "hot.js", shutil.which("node")]
    with running(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as container:
        container.stdout.readline()
        pid = int(Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text())
        with profiler.attached("-p", pid, "-F", 999) as recording:
            let_run(pid, 0.8)
            container.stdin.write(b"\n")
            container.stdin.flush()
            let_run(pid, 0.4)
    assert_whole(recording.samples, 0.99)
    for name in ("early", "late"):
        samples = [sample for sample in recording.samples if mentions(sample, name)]
        assert_nearly_all(samples, lambda s: "uv_run" in s.names, 0.99, 100)


def test_node_without_a_map_gets_a_hint(profiler):
    require("node")
    recording = profiler.record(
        "--", "node", "-e", "let s = 0; for (let i = 0; i < 3e8; i++) s += i"
    )
    assert "--perf-basic-prof" in recording.stderr
    assert_whole(recording.samples, 0.98)


def test_the_jvm(profiler, tmp_path):
    require("java", "javac", "jcmd")
    subprocess.run(["javac", "-d", tmp_path, PROGRAMS / "Hot.java"], check=True)
    command = ["java", "-XX:+PreserveFramePointer", "-cp", tmp_path, "Hot"]
    with running(*command, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        assert "Compiler.perfmap" in profiler.watch(target.pid, 0.1).stderr
        subprocess.run(["jcmd", str(target.pid), "Compiler.perfmap"], check=True, **QUIET)
        recording = profiler.watch(target.pid)
        os.unlink(f"/tmp/perf-{target.pid}.map")
    samples = [sample for sample in recording.samples if mentions(sample, "Hot.fibonacci")]
    assert_nearly_all(
        samples, lambda s: s.is_whole and s.user_frames[-1]["kind"] == "native", 0.98, 100
    )


def test_a_jvm_that_writes_its_map_as_it_exits(profiler, tmp_path):
    require("java", "javac")
    subprocess.run(["javac", "-d", tmp_path, PROGRAMS / "Hot.java"], check=True)
    flags = ["+PreserveFramePointer", "+UnlockDiagnosticVMOptions", "+DumpPerfMapAtExit"]
    command = ["java", *(f"-XX:{flag}" for flag in flags), "-cp", tmp_path, "Hot", "briefly"]
    samples = profiler.record("--", *command).samples
    os.unlink(f"/tmp/perf-{samples[-1]['pid']}.map")
    assert sum(mentions(sample, "Hot.fibonacci") for sample in samples) > len(samples) / 3
