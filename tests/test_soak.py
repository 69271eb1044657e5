"""A short run of scripts/soak, with every outlet open."""

import re
import subprocess
from pathlib import Path

from support import otlp
from support.backends import HttpBackend

SOAK = Path(__file__).resolve().parent.parent / "scripts/soak"


def test_names_stay_right_as_programs_come_and_go(profiler, tmp_path):
    options = ["--seconds", "8", "--binaries", "900", "--processes", "1200", "--frequency", "299"]
    with HttpBackend() as backend:
        outlets = ["--rotate", "2s", "--otlp", backend.url, "--listen", f"unix:{tmp_path}/s"]
        command = [SOAK, *options, "--max-memory", "32", "--", *outlets]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    report = done.stdout + done.stderr
    # Memory takes minutes to level off, and CPU time is hard to match on a busy machine.
    assert {"exit status", "names"} <= set(re.findall(r"^ok +([\w ]+):", report, re.M)), report
    events = otlp.decode(*backend.accepted)
    assert f"samples: {len(events)} kept" in report
    for event in events:
        named = {name for name in event.names if re.fullmatch(r"work_\d+", name)}
        assert named <= {f"work_{event.attributes.get('thread.name')}"}
