"""`resolve --accept` under kills, races and a full disk: there is one whole record or none."""

import shutil

import pytest

from tests.conflicts.support import built_file
from tests.support.processes import Process, signalled_runs, start
from tests.support.repos import numbered


def records(world):
    folder = world.manifest.with_suffix(".resolutions")
    return list(folder.iterdir()) if folder.exists() else []


@pytest.mark.kills
def test_a_killed_accept_leaves_a_whole_record_or_none(clash):
    for _ in signalled_runs(clash, ["resolve", "--accept"], step=3):
        assert clash.json("resolve", "--accept")["state"] in ("recorded", "clean")
        assert len(records(clash)) == 1 and built_file(clash, "f") == numbered(l10="theirs")
        clash.manifest.with_suffix(".lock").unlink()
        shutil.rmtree(clash.manifest.with_suffix(".resolutions"))


@pytest.mark.parametrize("room", [0, 300])
def test_a_full_disk_is_named_and_records_nothing(clash, room):
    code, output = start(clash, "resolve", "--accept", room=room).finish()

    assert code == 3 and output.startswith("error: ") and not records(clash), output
    assert clash.json("resolve", "--accept")["state"] == "recorded"


def test_of_two_runs_that_choose_differently_one_is_told_that_it_lost(clash):
    """Each waits in its check until the other has got there too, so both have seen the conflict open."""
    meeting = clash.folder / "meeting"
    meeting.mkdir()
    wait = f"touch {meeting}/$$; for _ in $(seq 1200); do [ $(ls {meeting} | wc -l) = 2 ] && break; sleep 0.05; done"
    options = [clash.manifest, *clash.options(), "--accept", "--verify", wait]
    processes = [Process("resolve", *options, choice) for choice in ("f=1", "f=2")]
    codes, outputs = zip(*(process.finish() for process in processes), strict=True)

    assert sorted(codes) == [0, 3] and "another run" in "".join(outputs) and len(records(clash)) == 1
    assert built_file(clash, "f") == numbered(l10=["theirs", "ours"][codes.index(0)])
