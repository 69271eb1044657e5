"""What a profiler costs, as the kernel counts it."""

import contextlib
import ctypes
import json
import re
import subprocess
from pathlib import Path

PERF_EVENT_PROGRAM = 7
MAPS_OF_MAPS = (12, 13)


def count_bpf_run_time() -> None:
    """Holds for as long as this process lives."""
    if ctypes.CDLL("libbpf.so.1").bpf_enable_stats(0) < 0:
        raise SystemExit("cannot turn on BPF run-time statistics; run as root")


def descriptors(pid: int, key: str) -> dict[int, dict[str, int]]:
    """The numbers in fdinfo of each distinct BPF object that has this kind of id."""
    found = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            fields = {k: int(v) for k, v in re.findall(r"(\w+):\t(\d+)\n", path.read_text())}
            if key in fields and "memlock" in fields:
                found[fields[key]] = fields
    return found


def kernel_seconds(pid: int) -> float:
    return sum(fields["run_time_ns"] for fields in descriptors(pid, "prog_id").values()) / 1e9


def ticks(pid: int) -> tuple[int, float]:
    """How often its timer's programs have run, and for how many seconds."""
    found = [
        p for p in descriptors(pid, "prog_id").values() if p["prog_type"] == PERF_EVENT_PROGRAM
    ]
    return sum(p["run_cnt"] for p in found), sum(p["run_time_ns"] for p in found) / 1e9


def own_seconds(pid: int) -> float:
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    time = (ctypes.c_long * 2)()
    ctypes.CDLL(None).clock_gettime(clock, time)
    return float(time[0] + time[1] / 1e9)


def cgroup_seconds(cgroup: Path) -> float:
    return int((cgroup / "cpu.stat").read_text().split()[1]) / 1e6


def anonymous_bytes(pid: int) -> int:
    match = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(match.group(1)) * 1024 if match else 0


def bpftool(*arguments: object) -> list[dict[str, object]]:
    command = ["bpftool", "--json", *map(str, arguments)]
    rows = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    return rows if isinstance(rows, list) else []


def inner_map_id(entry: dict[str, object]) -> int:
    value = entry.get("value")
    if isinstance(value, list):
        return int.from_bytes(bytes(int(byte, 16) for byte in value), "little")
    return int(str(entry.get("inner_map_id", 0)))


def kernel_bytes(pid: int) -> int:
    """Its BPF maps, those inside maps of maps too, and its perf rings."""
    maps = descriptors(pid, "map_id")
    ids = set(maps)
    for number, fields in maps.items():
        if fields["map_type"] in MAPS_OF_MAPS:
            ids |= {inner_map_id(entry) for entry in bpftool("map", "dump", "id", number)}
    in_maps = sum(int(str(row["bytes_memlock"])) for row in bpftool("map") if row["id"] in ids)
    rings = re.findall(r"(\w+)-(\w+) .*\[perf_event\]", Path(f"/proc/{pid}/maps").read_text())
    return in_maps + sum(int(end, 16) - int(start, 16) for start, end in rings)
