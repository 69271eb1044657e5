"""The shape of the source tree."""

import graphlib
import re
from collections import defaultdict
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent


def test_includes_between_folders_form_no_cycle():
    uses = defaultdict(set)
    for top in ("bpf", "symbolize", "user", "tests", "scripts", "examples"):
        for source in (REPOSITORY / top).rglob("*.[ch]"):
            folder = source.parent.relative_to(REPOSITORY)
            headers = re.findall(r'^\s*#\s*include "(.*/.*)"', source.read_text(), re.MULTILINE)
            uses[folder] |= {Path(header).parent for header in headers} - {folder}
    assert Path("user/base") in uses[Path("user/cli")]
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" is included by ".join(map(str, error.args[1])))
