"""The package, the systemd unit and the DaemonSet."""

import configparser
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.cli import require
from support.recording import SPIN_CHAIN, Profiler, assert_nearly_all, running

yaml = pytest.importorskip("yaml")
REPOSITORY = Path(__file__).resolve().parent.parent
DEPLOY = REPOSITORY / "scripts/deploy"
UNIT = "stackprof-bpf.service"
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def service():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(DEPLOY / UNIT)
    return unit["Service"]


def container():
    daemon_set = yaml.safe_load((DEPLOY / "daemonset.yaml").read_text())
    return daemon_set["spec"]["template"]["spec"]["containers"][0]


def test_the_unit_is_valid_and_hardened(stackprof, tmp_path):
    require("systemd-analyze", "man")
    text = (DEPLOY / UNIT).read_text().replace("/usr/bin/stackprof-bpf", str(stackprof))
    (tmp_path / UNIT).write_text(text)
    assert not {"dynamicuser", "restrictsuidsgid"} & set(service()), "these block openat2()"
    assert UNIT not in run("systemd-analyze", "verify", "--man=no", tmp_path / UNIT)
    run("systemd-analyze", "security", "--offline=yes", "--threshold=30", tmp_path / UNIT)


@pytest.mark.parametrize("source", ["unit", "daemonset"])
def test_the_capabilities_and_options_suffice(cli, profiler, program, source):
    if source == "unit":
        names = service()["AmbientCapabilities"].replace("CAP_", "").split()
        options = shlex.split(shlex.split(service()["Environment"])[0].partition("=")[2])
        user = ["--reuid=65534", "--regid=65534", "--clear-groups"]
    else:
        names = container()["securityContext"]["capabilities"]["add"]
        options, user = container()["args"][2:], []
    assert "choose one target" in cli.error("record", *options, status=2)
    granted = ",".join(["-all", *(f"+{name.lower()}" for name in names + ["sys_admin"] * PARANOID)])
    limits = [f"--{kind}={granted}" for kind in ("bounding-set", "inh-caps", "ambient-caps")]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        spin = shutil.copy(program("spin"), folder)
        Path(spin).chmod(0o711)
        with running(spin, user=65533) as target:
            under = ["setpriv", "--no-new-privs", *user, *limits]
            confined = Profiler(shutil.copy(profiler.program, folder), Path(folder))
            recording = confined.record("-p", target.pid, "-F", 999, "-d", 1, under=under)
    assert_nearly_all(recording.samples, lambda sample: sample.has_in_order(*SPIN_CHAIN[:2]), 0.9)


def test_the_package_records_outside_the_checkout(profiler, build_directory, program, tmp_path):
    require("dpkg-shlibdeps")
    made = run(
        "make", "-s", "-C", REPOSITORY, f"BUILD={build_directory.relative_to(REPOSITORY)}", "deb"
    )
    package = re.search(r"in '(.*\.deb)'", made).group(1)
    listing = run("dpkg-deb", "--contents", package)
    assert re.search(r"-rw------- root/root .*/etc/default/stackprof-bpf\n", listing)
    assert f"/systemd/system/{UNIT}\n" in listing
    assert "libbpf" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, tmp_path)
    installed = Profiler(tmp_path / "usr/bin/stackprof-bpf", tmp_path)
    assert installed.record("--", program("spin"), 0.2, cwd=tmp_path).within("leaf")
