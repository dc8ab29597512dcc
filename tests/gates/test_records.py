"""Stored results stay readable, and stay where they were."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from relbranch.errors import EnvironmentFault
from relbranch.gates.findings import Demands
from relbranch.gates.judging import judge
from relbranch.gates.records import load_record, save_record
from relbranch.gates.task import Task
from tests.gates.test_manifest import gates_of

DATA = Path(__file__).parents[1] / "data"


@pytest.mark.parametrize(
    ("sample", "ways"), [("gate-result-1.json", {"(i=1)"}), ("gate-result-1-minimal.json", set())]
)
def test_a_result_of_format_1_opens(tmp_path, sample, ways):
    record = load_record(DATA / sample)
    judgement = judge(record.jobs, {}, Demands(device=True))
    assert (judgement.counts, judgement.device) == ({"failed": 1, "passed": 1}, "[RocmDevice(id=0)]")
    assert record.dispatch.run == 1002
    assert record.jobs["test"][0].reading.tests["", "t.py::b"].ways == ways
    save_record(tmp_path / "again.json", record)
    assert load_record(tmp_path / "again.json") == record


@pytest.mark.parametrize(
    ("text", "hint"),
    [('{"format": 2}', "upgrade"), ('{"format": 1, "jo', "delete the file"), ("[]", "delete the file")],
)
def test_a_newer_or_damaged_result_is_named(tmp_path, text, hint):
    (path := tmp_path / "result.json").write_text(text)
    with pytest.raises(EnvironmentFault) as caught:
        load_record(path)
    assert (caught.value.place.file, hint in caught.value.hints[0]) == (path, True)


def test_the_key_of_a_result_does_not_change_between_versions():
    gate = gates_of("g: {workflow: a/b/c.yml, inputs: {k: v}, matrix: {gpu: x}, device: rocm}")["g"]
    subject = SimpleNamespace(tree="0" * 40)
    assert (
        Task(gate, gate.cells[0], subject, subject, {}, Path(), False, print).key
        == "f656fc7e95d4a7588bac8edf"
    )
