"""Which processes are sampled, wherever they and the profiler run."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.cli import require, wait_until
from support.recording import (
    IN_PID_NAMESPACE,
    SPIN_CHAIN,
    assert_nearly_all,
    build,
    in_cgroup,
    let_run,
    own_cgroup,
    running,
)

CONTAINER = "0123456789abcdef" * 4
NOBODY = 65534


def is_spin(sample):
    return sample.is_whole and sample.has_chain(*SPIN_CHAIN)


def only_child(pid):
    children = f"/proc/{pid}/task/{pid}/children"
    return int(wait_until(lambda: Path(children).read_text()))


def test_one_process_and_no_other(profiler, program, tmp_path):
    require("strace")
    stranger = build(tmp_path, "spin.c", name="stranger")
    trace = tmp_path / "trace"
    with (
        running(program("spin")) as target,
        running(stranger) as other,
        running("sh", "-c", f"while :; do {stranger} 0.001; done"),
    ):
        under = ["strace", "-f", "-e", "trace=%file", "-o", trace]
        environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
        recording = profiler.record("-p", target.pid, "-d", 1, under=under, env=environment)
    assert_nearly_all(recording.samples, lambda s: s["pid"] == target.pid, at_least=5)
    assert "stranger" not in trace.read_text() and f"/proc/{other.pid}/" not in trace.read_text()


def test_several_processes(profiler, program):
    with running(program("spin")) as first, running(program("spin")) as second:
        recording = profiler.watch(first.pid, 0.1, "-p", f"{second.pid},{first.pid}")
    assert {s["pid"] for s in recording.samples} == {first.pid, second.pid}


def test_the_recording_ends_with_its_target(profiler, program):
    with running(program("spin"), 1) as target:
        recording = profiler.record("-p", target.pid, "-F", 999)
    assert_nearly_all(recording.samples, is_spin, 0.95)
    assert abs(recording.samples[-1]["time_ns"] - time.time_ns()) < 60e9


def test_sigterm_ends_a_recording_whole(profiler, program):
    with running(program("spin")) as target:
        with profiler.attached("-p", target.pid, "-F", 999) as recording:
            let_run(target.pid, 0.1)
            recording.process.send_signal(signal.SIGTERM)
            recording.process.wait(60)
        assert target.poll() is None
    assert f"{len(recording.samples)} samples" in recording.stderr


@pytest.mark.parametrize(("script", "status"), [("exit 7", 7), ("kill -SEGV $$", 139)])
def test_a_commands_status_becomes_ours(profiler, script, status):
    assert profiler.record("--", "sh", "-c", script, status=status).status == status


def test_a_command_is_sampled_from_its_exec_and_inherits_nothing(profiler):
    script = "ls /proc/self/fd; grep -E 'SigBlk|SigIgn' /proc/self/status; nice; ulimit -n"
    recording = profiler.record("-F", 20000, "--", "sh", "-c", script)
    assert recording.stdout == subprocess.check_output(["sh", "-c", script], text=True)
    assert recording.samples and not recording.of("stackprof-bpf")


def test_under_sudo_the_command_and_the_file_are_the_users(profiler):
    environment = os.environ | {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    recording = profiler.record("--", "sh", "-c", "id -u; id -G", env=environment)
    assert recording.stdout.split() == [str(NOBODY)] * 2
    status = next(profiler.directory.glob("*.eventlog")).stat()
    assert (status.st_uid, status.st_mode & 0o777) == (NOBODY, 0o600)


def test_all_sees_just_its_own_pid_namespace(profiler, program):
    """The shell becomes the profiler, so the spinners are its neighbours in the namespace."""
    spin = program("spin")
    inside = ["sh", "-c", f'{spin} & (sleep 0.2; {spin}) & exec "$@"', "sh"]
    with running(spin):
        recording = profiler.record("-a", "-d", 1.5, "-F", 499, under=IN_PID_NAMESPACE + inside)
    assert_nearly_all(recording.of("spin"), is_spin, 0.95)
    assert len({s["pid"] for s in recording.of("spin")}) == 2
    assert max(s["pid"] for s in recording.samples) < 100


def test_a_target_in_other_namespaces_with_another_file_at_its_path(profiler, program, tmp_path):
    place = tmp_path / "place"
    place.mkdir()
    build(place, "spin.c", "-DLEAF=impostor")
    script = f"mount -t tmpfs none {place} && cp {program('spin')} {place} && exec {place}/spin"
    with running(*IN_PID_NAMESPACE, "sh", "-c", script) as container:
        pid = only_child(container.pid)
        let_run(pid, 0.05)
        samples = profiler.watch(pid, 0.1).samples
    assert_nearly_all(samples, lambda s: is_spin(s) and s["pid"] == pid)


@pytest.mark.parametrize("copied_up", [False, True])
def test_short_processes_in_a_chroot_on_overlayfs(profiler, tmp_path, copied_up):
    """All of them are gone before the profiler comes to their samples."""
    for name in ("lower", "upper", "work", "root"):
        (tmp_path / name).mkdir()
    build(tmp_path / "lower", "spin.c", "-static")
    script = f"""
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none root
        {"chmod 700 root/spin" if copied_up else ""}
        for i in $(seq 30); do chroot root /spin 0.01; done
        touch done"""
    command = ["--", "unshare", "-m", "sh", "-ec", script]
    with profiler.held_up(*command, cwd=tmp_path) as recording:
        wait_until((tmp_path / "done").exists)
    assert_nearly_all([s for s in recording.of("spin") if not s.in_kernel], is_spin, 0.9)


def test_an_earlier_process_that_exits_while_the_profiler_is_held_up(profiler, program):
    with own_cgroup() as cgroup, running(*in_cgroup(cgroup), program("spin"), 60) as early:
        let_run(early.pid, 0.02)
        with profiler.held_up("--cgroup", cgroup, "-F", 499) as recording:
            let_run(early.pid, 0.2)
            early.kill()
            early.wait()
    assert_nearly_all([s for s in recording.samples if not s.in_kernel], is_spin)


def test_a_cgroup_and_those_below_it(profiler, program):
    spin = program("spin")
    with own_cgroup("below") as below, running(spin), running(*in_cgroup(below), spin) as early:
        let_run(early.pid, 0.02)
        with (
            profiler.attached("--cgroup", below.parent, "-F", 999) as recording,
            running(*in_cgroup(below.parent), spin) as late,
        ):
            let_run(late.pid, 0.1)
    assert {s["pid"] for s in recording.samples} == {early.pid, late.pid}
    assert_nearly_all(recording.of("spin"), is_spin, 0.95)
    assert {s["cgroup"] for s in recording.samples if s["pid"] == early.pid} == {
        f"/{below.parent.name}/below"
    }


@pytest.mark.parametrize(
    ("names", "container"),
    [
        (["docker", CONTAINER], CONTAINER),
        (["system.slice", f"docker-{CONTAINER}.scope"], CONTAINER),
        (["kubepods.slice", f"cri-containerd-{CONTAINER}.scope"], CONTAINER),
        (["kubepods.slice", f"crio-{CONTAINER}.scope"], CONTAINER),
        (["machine.slice", f"libpod-{CONTAINER}.scope", "container"], CONTAINER),
        (["machine.slice", f"libpod-conmon-{CONTAINER}.scope"], None),
    ],
)
def test_container_ids(profiler, program, names, container):
    with own_cgroup(*names) as cgroup:
        samples = profiler.record("--", *in_cgroup(cgroup), program("spin"), 0.05).within("leaf")
    assert_nearly_all(samples, lambda s: (s.get("container") or None) == container)
    assert_nearly_all(samples, lambda s: s["cgroup"].endswith("/".join(names)))


def test_the_profiler_in_a_time_namespace(profiler, program):
    under = ["unshare", "--time", "--fork", "--monotonic", "100000"]
    samples = profiler.record("--", program("spin"), 0.1, under=under).samples
    assert_nearly_all(samples, is_spin, 0.9)
    assert abs(samples[-1]["time_ns"] - time.time_ns()) < 60e9


def test_the_documented_capabilities_are_enough(profiler, program, tmp_path):
    """The target is another user's, and its file is deleted."""
    require("setpriv")
    capabilities = "-all,+bpf,+perfmon,+sys_ptrace,+dac_read_search,+checkpoint_restore"
    under = ["setpriv", f"--bounding-set={capabilities}", "--inh-caps=-all"]
    path = shutil.copy(program("spin"), tmp_path / "spin")
    become = ["setpriv", f"--reuid={NOBODY}", "--ambient-caps=+dac_override"]
    with running(*become, "--inh-caps=+dac_override", path) as target:
        let_run(target.pid, 0.02)
        path.unlink()
        with profiler.attached("-p", target.pid, "-F", 999, under=under) as recording:
            let_run(target.pid, 0.1)
    assert_nearly_all(recording.samples, is_spin)
