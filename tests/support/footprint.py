"""What a running profiler holds, in the kernel and outside it."""

import contextlib
import re
from pathlib import Path

RING_TYPE = 27
MAPPABLE = 0x400


def descriptors(pid):
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


def descriptor_facts(pid):
    for entry in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            yield dict(re.findall(r"^(\w+):\s+(\w+)$", entry.read_text(), re.M))


def anonymous_bytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+)", status).group(1)) << 10


def unmapped_map_bytes(pid):
    maps = {facts["map_id"]: facts for facts in descriptor_facts(pid) if "map_id" in facts}
    return sum(
        int(facts["memlock"])
        for facts in maps.values()
        if int(facts["map_type"]) != RING_TYPE and not int(facts["map_flags"], 16) & MAPPABLE
    )


def mapped_kernel_bytes(pid):
    """Tables and rings, which may have no descriptor. A BPF ring is mapped twice, read-only."""
    total = 0
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        if line.endswith(("anon_inode:bpf-map", "anon_inode:[perf_event]")):
            span, permissions = line.split()[:2]
            start, end = (int(address, 16) for address in span.split("-"))
            total += (end - start) // (1 if "w" in permissions else 2)
    return total


def memory_bytes(pid):
    """Anonymous memory, BPF maps and perf rings."""
    return anonymous_bytes(pid) + unmapped_map_bytes(pid) + mapped_kernel_bytes(pid)
