"""Whole-host recordings on other kernels and processors; scenarios.sh makes them."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from support.recording import kernel_walk_counts

HERE = Path(__file__).resolve().parent
MACHINES = {
    "amd64-6.1": "-O2 -g",
    "amd64-6.12": "-O2 -g",
    "arm64-6.1": "-O2 -g -mbranch-protection=pac-ret",
}


def run_guest(machine, script, folder, **variables):
    command = [HERE.parent.parent / "scripts/guest", "-o", folder, machine]
    environment = {**os.environ, "GUEST_CFLAGS": MACHINES[machine], **variables}
    subprocess.run([*command, HERE / script, HERE / "busy.c"], env=environment, check=True)
    return folder


@pytest.fixture(scope="module", params=MACHINES)
def results(request, tmp_path_factory):
    return run_guest(request.param, "scenarios.sh", tmp_path_factory.mktemp(request.param))


def log_of(results, scenario):
    log = (results / f"{scenario}.log").read_text()
    assert (results / f"{scenario}.status").read_text() == "0\n", log
    return log


def samples_of(results, scenario, comm):
    log = log_of(results, scenario)
    samples = map(json.loads, (results / f"{scenario}.jsonl").read_text().splitlines())
    chosen = [sample for sample in samples if sample["comm"] == comm]
    assert len(chosen) >= 20, log
    return chosen


def assert_share(samples, pattern, least):
    """`pattern` is matched against each stack, root first, with ";" between frames."""
    stacks = [";".join(f["name"] for f in reversed(sample["frames"])) for sample in samples]
    others = [stack for stack in stacks if not re.fullmatch(pattern, stack)]
    assert len(others) <= (1 - least) * len(stacks), "\n".join(sorted(set(others))[:10])


WHOLE = r"_start;[^;]+;[^;]+;main;outer;middle"


@pytest.mark.parametrize(
    ("comm", "leaf"),
    [
        ("sort", r";qsort.*;compare(;.*)?"),
        ("clock", r";clock_gettime;.+"),
        ("read", r";read;.*;vfs_read;.+"),
        ("signal", r";raise;.*;on_signal(;.*)?"),
        ("bpf", r";run_program;syscall;.*;bpf_prog_\w*counting(;.*)?"),
    ],
)
def test_stacks_are_whole_and_named(results, comm, leaf):
    samples = samples_of(results, "host", comm)
    assert_share(samples, WHOLE + "(;.*)?", 0.95)
    # Where an emulator takes its interrupts says little about where the time goes.
    assert_share(samples, WHOLE + leaf, 0.02)


@pytest.mark.parametrize(
    ("comm", "cpu"), [("plugged-in", 1), ("unplugged", 0), ("plugged-again", 1)]
)
def test_cpus_come_and_go(results, comm, cpu):
    samples = samples_of(results, "hotplug", comm)
    assert {sample["cpu"] for sample in samples} == {cpu}
    assert_share(samples, WHOLE + "(;.*)?", 0.9)


@pytest.mark.parametrize("comm", ["read", "bpf"])
def test_hidden_kernel_addresses(results, comm):
    samples = samples_of(results, "hidden", comm)
    assert_share(samples, WHOLE + "(;.*)?", 0.95)
    assert_share(samples, WHOLE + r";.*;(vfs_read|bpf_prog_\w*counting)(;.*)?", 0.02)
    assert not re.search("ffff[0-9a-f]{12}", json.dumps(samples))


def test_kernel_stacks_are_those_of_the_kernels_own_unwinder(results):
    same, different, _ = kernel_walk_counts(log_of(results, "host"))
    assert different == 0 and (same > 100 or "arm64" in results.name)


def test_doctor_finds_the_machine_fit(results):
    assert "BTF" in log_of(results, "doctor")


def test_the_wall_clock_is_set_back(results):
    before = samples_of(results, "clock", "before-the-chan")
    after = samples_of(results, "clock", "after-the-chang")
    times = [sample["time_ns"] for sample in before + after]
    assert times == sorted(times)
    assert_share(after, WHOLE + "(;.*)?", 0.9)


def test_setting_the_clock_back_costs_no_samples(results, request, tmp_path):
    def is_accounted(folder):
        expected = int((folder / "used-ns").read_text()) * 99e-9
        count = len(samples_of(folder, "clock", "after-the-chang"))
        return count == pytest.approx(expected, rel=0.02)

    # An emulated CPU that is held up misses ticks.
    machine = request.node.callspec.params["results"]
    again = (run_guest(machine, "scenarios.sh", tmp_path) for _ in range(2))
    assert is_accounted(results) or any(map(is_accounted, again))


def test_off_cpu(results):
    log_of(results, "off-cpu")
    samples = map(json.loads, (results / "off-cpu.jsonl").read_text().splitlines())
    asleep = [s for s in samples if any("nanosleep" in frame["name"] for frame in s["frames"])]
    assert 0.99e9 <= sum(sample["weight_ns"] for sample in asleep) <= 2e9


def test_64_cpus(tmp_path):
    run_guest("amd64-6.12", "many_cpus.sh", tmp_path, GUEST_CPUS="64")
    for cpu in (0, 31, 32, 63):
        samples = samples_of(tmp_path, "many", f"cpu-{cpu}")
        assert {sample["cpu"] for sample in samples} == {cpu}
        assert_share(samples, WHOLE + "(;.*)?", 0.9)
