"""Delivery to a backend: settings, TLS, faults and secrets."""

import base64
import email.utils
import signal
import socket
import ssl
import subprocess
import time
from pathlib import Path

import pytest

from support import eventlog, otlp
from support.backends import RESET, SILENCE, GrpcBackend, HttpBackend, Reply, make_certificate
from support.cli import wait_until
from support.recording import let_run, running

grpc = pytest.importorskip("grpc")
PREFIX = "OTEL_EXPORTER_OTLP_"
SECRET = "hunter2-s3cret"


def variables(**values):
    return {PREFIX + name: str(value) for name, value in values.items()}


def nested(number, payload):
    return bytes([number << 3 | 2, len(payload)]) + payload


def retry_info(seconds):
    detail = nested(1, b"type.googleapis.com/google.rpc.RetryInfo")
    detail += nested(2, nested(1, bytes([8, seconds])))
    return {"grpc-status-details-bin": bytes([8, 8]) + nested(3, detail)}


@pytest.fixture
def export(cli, service_log):
    def export(*arguments, status=0, **env):
        done = cli.run("export", service_log, *arguments, env=variables(**env))
        assert done.returncode == status, done.stderr
        return done.stderr

    return export


@pytest.mark.parametrize("compression", ["gzip", "none"])
@pytest.mark.parametrize("kind", [HttpBackend, GrpcBackend])
def test_several_requests_arrive_whole(export, kind, compression):
    with kind() as backend:
        told = export("--otlp", backend.url, "--otlp-interval", "0.3", COMPRESSION=compression)
    assert "100 samples accepted" in told
    assert (len(backend.calls), len(otlp.decode(*backend.accepted))) == (4, 100)
    assert backend.calls[0].headers["user-agent"].startswith("stackprof-bpf/")


@pytest.mark.parametrize(
    ("variable", "url", "path"),
    [
        ("ENDPOINT", "http://{}", "/v1development/profiles"),
        ("ENDPOINT", " 'HTTP://{}/'\n", "/v1development/profiles"),
        ("ENDPOINT", "{}", "/v1development/profiles"),
        ("ENDPOINT", "http://{}/otlp/?a=b", "/otlp/v1development/profiles?a=b"),
        ("ENDPOINT", "http://{}/v1development/profiles", "/v1development/profiles"),
        ("PROFILES_ENDPOINT", "http://{}/exact", "/exact"),
    ],
)
def test_urls_as_people_type_them(export, variable, url, path):
    with HttpBackend() as backend:
        export(**{variable: url.format(backend.address)})
    assert backend.calls[0].path == path


def test_the_protocol_and_headers_come_from_the_environment(export):
    headers = "Authorization=Bearer%20a+b==, X-Org = one ,x-rate=5%,x-kept=yes,"
    with GrpcBackend() as backend:
        url = f"http://{backend.address}"
        export("--otlp-header", "x-org: two", ENDPOINT=url, PROTOCOL=" GRPC", HEADERS=headers)
    wanted = {"authorization": "Bearer a+b==", "x-org": "two", "x-rate": "5%", "x-kept": "yes"}
    assert wanted.items() <= backend.calls[0].headers.items()


@pytest.mark.parametrize(
    ("env", "complaint"),
    [
        ({"ENDPOINT": ""}, "say where to send"),
        ({"ENDPOINT": f"ftp://a:{SECRET}@localhost"}, "must start with http://"),
        ({"ENDPOINT": f"http://a:{SECRET}/x@localhost"}, "is not a URL"),
        ({"ENDPOINT": "http://localhost:99999"}, "is not a URL"),
        ({"ENDPOINT": "4318"}, "has no host"),
        ({"HEADERS": f"Authorization: Bearer {SECRET}"}, "HEADERS: item 1 is not NAME=VALUE"),
        ({"HEADERS": f"Authorization: Basic {SECRET}=="}, "a header's name is"),
        ({"HEADERS": f"a={SECRET}%0D%0Ab: c"}, "line break"),
        ({"PROTOCOL": "http/json"}, "not one of grpc, http/protobuf"),
        ({"COMPRESSION": "zstd"}, "not one of gzip, none"),
        ({"TIMEOUT": "soon"}, "TIMEOUT: 'soon' is not a duration"),
        ({"CLIENT_KEY": f"-----BEGIN {SECRET}"}, "CLIENT_KEY: it must name a PEM file"),
    ],
)
def test_a_bad_setting_is_named_and_nothing_is_sent(export, env, complaint):
    with HttpBackend() as backend:
        told = export(status=2, **({"ENDPOINT": backend.url} | env))
    assert complaint in told
    assert SECRET not in told
    assert not backend.calls


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        *((HttpBackend, Reply(status)) for status in (429, 502, 503, 504)),
        (HttpBackend, RESET),
        (HttpBackend, SILENCE),
        (GrpcBackend, Reply(14)),
    ],
)
def test_a_passing_fault_is_retried(export, kind, fault):
    with kind(fault) as backend:
        told = export("--otlp", backend.url, TIMEOUT=2000 if fault == SILENCE else 60000)
    assert "will retry" in told
    assert backend.calls[0].body == backend.calls[1].body
    assert len(otlp.decode(backend.accepted[-1])) == 100


@pytest.mark.parametrize("form", ["seconds", "date", "grpc"])
def test_the_delay_that_a_server_asks_for_is_kept(export, form):
    date = email.utils.formatdate(time.time() + 3, usegmt=True)
    fault = Reply(429, headers={"Retry-After": date if form == "date" else 1})
    with GrpcBackend(Reply(8, b"", retry_info(1))) if form == "grpc" else HttpBackend(fault) as to:
        export("--otlp", to.url)
    first, second = to.calls
    earliest = email.utils.parsedate_to_datetime(date).timestamp() - 1
    assert second.time >= (earliest if form == "date" else first.time + 1)


@pytest.mark.parametrize(
    ("kind", "fault", "complaint"),
    [
        (HttpBackend, Reply(400, nested(2, b"too old")), "HTTP 400: too old"),
        (HttpBackend, Reply(500, b"oh\x1b[0m", {"Content-Type": "text/plain"}), "500: oh?[0m"),
        (HttpBackend, Reply(404), "has profiles turned on"),
        (HttpBackend, Reply(307, headers={"Location": "/other"}), "redirects are not followed"),
        (HttpBackend, Reply(200, b"<p>", {"Content-Type": "text/html"}), "is a web page"),
        (HttpBackend, Reply(200, b"\xff\xff"), "is not OTLP"),
        (HttpBackend, Reply(200, bytes(5 << 20)), "over 4 MiB"),
        (HttpBackend, Reply(200, otlp.partial_success(1, "bad")), "25 rejected: bad"),
        (GrpcBackend, Reply(3, "caf\u00e9 100%".encode()), "gRPC status 3: caf\u00e9 100%"),
        (GrpcBackend, Reply(8), "gRPC status 8"),
        (GrpcBackend, Reply(0, otlp.partial_success(1, "bad")), "25 rejected: bad"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_rejection_is_counted_and_not_retried(export, kind, fault, complaint):
    with kind(fault) as backend:
        told = export("--otlp", backend.url, "--otlp-interval", "250ms", status=1)
    assert "75 samples accepted, 25 rejected" in told
    assert complaint in told
    assert len(backend.calls) == 4


def test_partial_success_fails_and_a_warning_does_not(export):
    with HttpBackend(Reply(200, otlp.partial_success(1, "no db"))) as backend:
        assert "100 in requests of which 1 profiles" in export("--otlp", backend.url, status=1)
    with HttpBackend(Reply(200, otlp.partial_success(0, "old version"))) as backend:
        assert "accepted with a warning: old version" in export("--otlp", backend.url)


def test_a_backend_that_is_down_fails_the_export(export):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"127.0.0.1:{closed.getsockname()[1]}"
        assert "100 dropped unsent" in export("--otlp", url, "--otlp-wait", "0.5", status=1)


def test_secrets_are_sent_and_never_shown(export):
    basic = base64.b64encode(f"me:pw-{SECRET}".encode()).decode()
    echo = f"no: pw-{SECRET} key-{SECRET} token-{SECRET} path-{SECRET} {basic}".encode()
    with HttpBackend(Reply(401, echo, {"Content-Type": "text/plain"})) as backend:
        url = f"http://me:pw-{SECRET}@{backend.address}/path-{SECRET}?key=key-{SECRET}"
        told = export("--otlp", url, HEADERS=f"x-auth=Bearer token-{SECRET}", status=1)
    assert backend.calls[0].headers["authorization"] == f"Basic {basic}"
    assert "check the credentials" in told
    assert SECRET not in told
    assert basic not in told


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_tls_is_verified_both_ways(export, tmp_path, protocol):
    server, client = (make_certificate(tmp_path, name) for name in ("server", "client"))
    if protocol == "http":
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=client[0])
        context.load_cert_chain(*server)
        context.verify_mode = ssl.CERT_REQUIRED
        backend = HttpBackend(tls=context)
    else:
        pairs = [(server[1].read_bytes(), server[0].read_bytes())]
        credentials = grpc.ssl_server_credentials(pairs, client[0].read_bytes(), True)
        backend = GrpcBackend(credentials=credentials)
    ours = {"CLIENT_CERTIFICATE": client[0], "CLIENT_KEY": client[1]}
    with backend:
        assert PREFIX + "CERTIFICATE" in export("--otlp", backend.url, status=1, **ours)
        misnamed = backend.url.replace("127.0.0.1", "localhost")
        export("--otlp", misnamed, status=1, CERTIFICATE=server[0], **ours)
        export("--otlp", backend.url, "--otlp-wait", "0.3", status=1, CERTIFICATE=server[0])
        assert not backend.calls
        export("--otlp", backend.url, "--otlp-interval", "0.3", CERTIFICATE=server[0], **ours)
    assert len(otlp.decode(*backend.accepted)) == 100


def test_a_ghc_programs_socket_is_exported_as_it_runs(stackprof, tmp_path):
    events = [eventlog.wall_clock(), eventlog.ipe(7, "fib", "Fib.hs:3:1")]
    events += [eventlog.chunk(time, [eventlog.entry(1, 7)], thread=5) for time in (1, 2, 3)]
    with socket.socket(socket.AF_UNIX) as server, HttpBackend() as backend:
        server.bind(str(tmp_path / "ghc.sock"))
        server.listen()
        command = ["export", f"unix:{tmp_path}/ghc.sock", "--otlp", backend.url]
        command += ["--otlp-interval", "0.1", "--dialect", "b"]
        with running(stackprof, *command) as exporter, server.accept()[0] as connection:
            connection.sendall(eventlog.header() + b"".join(events))
            wait_until(lambda: backend.accepted)
            exporter.terminate()
            assert exporter.wait(60) == 0
    events = otlp.decode(*backend.accepted)
    assert [(e.names[0].split(":")[1], e.attributes["thread"]) for e in events] == [("fib", 5)] * 3


def test_a_full_queue_drops_the_oldest_and_counts_them(stackprof, tmp_path):
    recording = eventlog.Recording()
    for number in range(500):
        recording.add([f"{number:060000}"])
    with socket.socket(socket.AF_UNIX) as server, HttpBackend() as backend:
        backend.usual = Reply(503)
        server.bind(str(tmp_path / "live.sock"))
        server.listen()
        command = ["export", f"unix:{tmp_path}/live.sock", "--otlp", backend.url, "--otlp-wait", 90]
        options = {"env": variables(COMPRESSION="none"), "stderr": subprocess.PIPE, "text": True}
        with running(stackprof, *command, **options) as exporter, server.accept()[0] as connection:
            connection.sendall(recording.to_bytes())
            backend.usual = backend.success
            connection.close()
            told = exporter.communicate(timeout=120)[1]
    numbers = [int(event.names[0][-3:]) for event in otlp.decode(*backend.accepted)]
    assert numbers[-100:] == list(range(400, 500))
    assert f"{len(numbers)} samples accepted, {500 - len(numbers)} dropped unsent" in told
    assert exporter.returncode == 1


def test_an_outage_stalls_nothing_and_sigterm_flushes(profiler, program):
    with running(program("spin")) as spin, HttpBackend() as backend:
        backend.usual = Reply(503)
        url = f"http://me:{SECRET}@{backend.address}"
        options = ["-p", spin.pid, "--otlp", url, "--otlp-interval", "0.2", "--otlp-wait", 60]
        with profiler.attached(*options) as recording:
            wait_until(lambda: len(backend.calls) >= 2)
            size = recording.path.stat().st_size
            wait_until(lambda: recording.path.stat().st_size > size)
            backend.usual = backend.success
            recording.process.terminate()
            recording.process.wait(90)
    sent = [event.time_ns for event in otlp.decode(*backend.accepted)]
    assert sent == [sample["time_ns"] for sample in recording.samples]
    assert f"sent {len(sent)} samples" in recording.stderr
    assert SECRET.encode() not in recording.path.read_bytes() + recording.stderr.encode()


def test_a_silent_backend_fails_a_recording_that_writes_no_file(profiler, program, tmp_path):
    with running(program("spin")) as spin, HttpBackend(SILENCE) as backend:
        options = ["--otlp", backend.url, "--otlp-interval", "0.1", "--otlp-wait", "0.2"]
        command = [profiler.program, "-p", spin.pid, *options]
        with running(*command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as recorder:
            wait_until(lambda: backend.calls)
            recorder.send_signal(signal.SIGTERM)
            told = recorder.communicate(timeout=60)[1]
    count = told.split(" Hz: ")[1].split()[0]
    assert f"0 samples accepted, {count} dropped unsent" in told
    assert recorder.returncode == 1
    assert not list(tmp_path.iterdir())


def test_a_plain_recording_does_not_load_libcurl(profiler, program):
    with running(program("spin")) as spin, profiler.attached("-p", spin.pid) as recording:
        let_run(spin.pid, 0.1)
        assert "libcurl" not in Path(f"/proc/{recording.process.pid}/maps").read_text()
