"""What OTLP requests hold."""

import hashlib
import os
import socket
import subprocess
from collections import Counter

import pytest

from support import eventlog, otlp
from support.backends import HttpBackend
from support.cli import HOSTILE_NAMES
from support.eventlog import PERIOD_NS, START_NS, Recording
from support.examples import CONTAINER

CPU = ("samples", "count", "cpu", "nanoseconds")


@pytest.fixture
def convert(cli, tmp_path):
    def convert(*arguments, **options):
        cli.output("convert", *arguments, "-o", tmp_path / "out.otlp.pb", **options)
        return otlp.decode((tmp_path / "out.otlp.pb").read_bytes())

    return convert


def test_every_sample_is_there_with_its_time_names_and_thread(cli, convert, service_log):
    events = convert(service_log)
    assert [
        (e.time_ns, e.resource["process.pid"], e.attributes["thread.id"], e.names) for e in events
    ] == [
        (s["time_ns"], s["pid"], s["tid"], [frame["name"] for frame in s["frames"]])
        for s in cli.samples(service_log)
    ]
    assert {event.kind for event in events} == {(*CPU, PERIOD_NS)}
    assert events[0].attributes["thread.name"] == "reader"
    assert events[-1].resource["container.id"] == CONTAINER
    assert events[-1].resource["service.name"] == "db"


def test_inlined_calls_are_lines_of_one_location(convert, service_log):
    events = convert(service_log)
    inlined, kernel = events[40].locations[0], events[70].locations[0]
    assert inlined["lines"] == [
        {"name": "next_token", "file": "lex.h", "line": 5},
        {"name": "parse", "file": "app.c", "line": 14},
    ]
    assert (inlined["path"], inlined["process.executable.build_id.gnu"]) == ("/usr/bin/app", "b1d0")
    assert (inlined["profile.frame.type"], kernel["profile.frame.type"]) == ("native", "kernel")


def test_hostile_names_stay_text(convert, hostile_log):
    valid = [name.replace("\udcff", "\ufffd") for name in HOSTILE_NAMES]
    events = convert(hostile_log)
    assert [event.names[0] for event in events] == valid
    assert [event.resource["service.name"] for event in events] == valid
    assert [event.attributes["thread.name"] for event in events] == valid


def test_no_function_is_nameless(convert, tmp_path):
    (event,) = convert(Recording().add(["main", ""]).save(tmp_path / "one.eventlog"))
    assert event.names == ["[no name]", "main"]


def test_waits_are_time_and_never_cpu_samples(convert, tmp_path):
    recording = Recording(kind="offcpu", period_ns=0)
    recording.add("main;read", 2, weight=700).add("main;read", weight=5_000_000_000)
    events = convert(recording.save(tmp_path / "waits.eventlog"))
    assert [event.value for event in events] == [700, 700, 5_000_000_000]
    assert {event.kind for event in events} == {("off_cpu", "nanoseconds") * 2 + (0,)}


def test_merged_rates_keep_their_own_periods(convert, tmp_path):
    fast = Recording(period_ns=1_000_000).add("f", 10).save(tmp_path / "fast.eventlog")
    slow = Recording(period_ns=5_000_000).add("f", 3).save(tmp_path / "slow.eventlog")
    assert Counter(e.kind[-1] for e in convert(fast, slow)) == {1_000_000: 10, 5_000_000: 3}


def test_cost_centres_have_a_type_of_their_own(convert, tmp_path):
    path = tmp_path / "ghc.eventlog"
    definitions = [eventlog.cost_centre(1, "main"), eventlog.cost_centre(2, "fib", "Fib.hs:3:1-9")]
    samples = [eventlog.cost_centre_sample(5, 2, 1), eventlog.cost_centre_sample(6)]
    path.write_bytes(eventlog.log(eventlog.wall_clock(), *definitions, *samples))
    first, second = convert(path)
    assert [name.split(":")[1] for name in first.names] == ["fib", "main"]
    assert (first.time_ns, first.kind[0]) == (START_NS + 5, "cost_centre_samples")
    assert first.locations[0]["lines"][0]["line"] == 3
    assert "capability" in first.attributes
    assert second.names == ["MAIN:MAIN"]


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ({"cgroup": "/system.slice/nginx.service"}, "nginx"),
        ({"cgroup": "/system.slice/system-getty.slice/getty@tty1.service"}, "getty"),
        ({"cgroup": "/user.slice/user@1000.service"}, "worker"),
        ({"cgroup": "/system.slice/containerd.service", "container": "c0"}, "worker"),
        ({"exe": "/usr/bin/python3.11", "comm": "backup.py"}, "backup.py"),
        (
            {"exe": "/opt/payments-gateway-server", "comm": "payments-gatewa"},
            "payments-gateway-server",
        ),
        ({"exe": "", "comm": "kworker/3:1"}, "kernel"),
    ],
)
@pytest.mark.parametrize("root", ["none", "thread"])
def test_service_names(convert, tmp_path, keys, name, root):
    recording = Recording().add([eventlog.Frame("schedule", kind="kernel")])
    process = {"pid": 10, "comm": "worker", "exe": "/bin/worker"} | keys
    recording.events.insert(-2, eventlog.carrier(0, "proc", **process))
    (event,) = convert(recording.save(tmp_path / "one.eventlog"), "--root", root)
    assert event.resource["service.name"] == name


def test_the_environment_overrules_our_attributes(cli, convert, service_log):
    attributes = ' "service.name=lost, team = a%2Cb ,,process.pid=7,empty=,team2=x=y" '
    env = {"OTEL_RESOURCE_ATTRIBUTES": attributes, "OTEL_SERVICE_NAME": "shop\r"}
    assert convert(service_log, env=env)[0].resource == {
        "service.name": "shop",
        "team": "a,b",
        "team2": "x=y",
        "process.pid": "7",
        "process.executable.name": "app",
    }
    env = {"OTEL_RESOURCE_ATTRIBUTES": "a=b,c"}
    complaint = cli.error("convert", service_log, "--format", "otlp", env=env)
    assert "OTEL_RESOURCE_ATTRIBUTES: item 2 is not NAME=VALUE" in complaint


def test_batches_follow_one_another_in_time(cli, service_log):
    with HttpBackend() as backend:
        cli.output("export", service_log, "--otlp", backend.url, "--otlp-interval", "250ms")
    requests = [otlp.parse(body).resource_profiles[0] for body in backend.accepted]
    profiles = [request.scope_profiles[0].profiles[0] for request in requests]
    assert [(p.time_unix_nano - START_NS, p.duration_nano) for p in profiles] == [
        (quarter * 250_000_000, 250_000_000) for quarter in range(4)
    ]
    assert [len(otlp.decode(body)) for body in backend.accepted] == [25] * 4


def test_a_large_batch_is_split_below_what_grpc_takes(cli, tmp_path):
    recording = Recording(period_ns=1000)
    names = [f"{number:06000}" for number in range(1000)]
    for name in names:
        recording.add(["main", name])
    with HttpBackend() as backend:
        cli.output("export", recording.save(tmp_path / "big.eventlog"), "--otlp", backend.url)
    assert max(map(len, backend.accepted)) < 4 << 20
    assert [event.names[0] for event in otlp.decode(*backend.accepted)] == names


def test_a_recording_names_its_host_and_files(cli, profiler, program, tmp_path):
    spin = program("spin")
    cli.output("-o", tmp_path / "spin.otlp.pb", "--", spin, 0.2)
    events = otlp.decode((tmp_path / "spin.otlp.pb").read_bytes())
    event = next(event for event in events if event.names[-1:] and "leaf" in event.names)
    main = next(each for each in event.locations if each["lines"][-1]["name"] == "main")
    content = spin.read_bytes()
    ends = content[:4096] + content[-4096:] + len(content).to_bytes(8, "big")
    notes = subprocess.run(["readelf", "-n", spin], capture_output=True, text=True, check=True)
    assert main["process.executable.build_id.htlhash"] == hashlib.sha256(ends).hexdigest()[:32]
    assert f"Build ID: {main['process.executable.build_id.gnu']}\n" in notes.stdout
    assert event.resource["host.name"] == os.uname().nodename
    assert event.resource["process.executable.path"] == str(spin)


def test_ids_may_be_used_again_after_a_log_has_forgotten_them(cli, tmp_path):
    recording = Recording().add("main;old", 2, process="first")
    recording.events.append(eventlog.carrier(recording.time, "forget"))
    recording.ids.clear()
    path = recording.add("new;main", 2, process="second").save(tmp_path / "long.eventlog")
    with HttpBackend() as backend:
        cli.output("export", path, "--otlp", backend.url, "--root", "process", "--ignore", "x^")
    events = otlp.decode(*backend.accepted)
    assert [event.names for event in events] == cli.stacks(path, "--root", "process")
    assert [event.time_ns for event in events] == [START_NS + n * PERIOD_NS for n in range(4)]
    assert [event.resource["service.name"] for event in events] == ["first"] * 2 + ["second"] * 2


def test_each_request_defines_just_what_it_uses(cli, tmp_path):
    """Frames recur in another order and company, and under new ids in the middle of a request."""
    inner = eventlog.Frame("inner", "lib.rs", 3, inline=True)
    outer = eventlog.Frame("outer", "lib.rs", 9, module="/usr/lib/libouter.so")
    kernel = eventlog.Frame("schedule", kind="kernel")
    stacks = [["main", "a"], ["main", outer, inner], [kernel], [outer, "a"], ["a", "main"]]
    recording = Recording()
    for number, stack in enumerate(stacks * 3):
        if number == 7:
            recording.events.append(eventlog.carrier(recording.time, "forget"))
            recording.ids.clear()
        recording.add(stack)
    path = recording.save(tmp_path / "in.eventlog")
    with HttpBackend() as backend:
        cli.output("export", path, "--otlp", backend.url, "--otlp-interval", "30ms")
    events = otlp.decode(*backend.accepted)
    assert len(backend.accepted) == 5
    assert [event.names for event in events] == cli.stacks(path)
    leaves = [event.locations[0] for event in events]
    assert [(leaf["profile.frame.type"], leaf["path"]) for leaf in leaves] == [
        ("native", "/usr/bin/app"),
        ("rust", "/usr/lib/libouter.so"),
        ("kernel", ""),
        ("native", "/usr/bin/app"),
        ("native", "/usr/bin/app"),
    ] * 3


def test_frames_are_defined_again_once_too_many_were_kept(stackprof, tmp_path, monkeypatch):
    """For a socket 4 MB are kept."""
    monkeypatch.chdir(tmp_path)
    recording = Recording()
    names = [f"{number % 110:060000}" for number in range(130)]
    for name in names:
        recording.add(["main", name])
    with HttpBackend() as backend, socket.create_server("in", family=socket.AF_UNIX) as server:
        server.settimeout(60)
        command = [stackprof, "export", "unix:in", "--otlp", backend.url, "--otlp-wait", "2m"]
        with subprocess.Popen(command) as exporter, server.accept()[0] as client:
            client.sendall(recording.to_bytes())
    assert exporter.returncode == 0
    assert [event.names for event in otlp.decode(*backend.accepted)] == [[n, "main"] for n in names]
