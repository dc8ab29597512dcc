"""The processes of `run` gates: time limits, locks, signals and running side by side."""

import os
import signal
import subprocess
import sys

import pytest

from relbranch.gates.runners import processes
from tests.gates.local import is_alive, wait_until
from tests.gates.support import statuses, verbose_log


def test_the_time_limit_ends_the_whole_process_group(release, monkeypatch):
    monkeypatch.setattr(processes, "GRACE_SECONDS", 0.1)
    pid = release.world.folder / "pid"
    release.start({}, hang=release.shell(f"trap '' TERM; sleep 300 & echo $! > '{pid}'; wait", timeout="1s"))
    assert "a time-out after 1 s" in release.gate(code=1)["reasons"][0]
    wait_until(lambda: not is_alive(pid.read_text().strip()))


def test_the_time_limit_holds_after_relbranch_is_killed(release):
    pid = release.world.folder / "pid"
    release.start({}, hang=release.shell(f"sleep 300 & echo $! > '{pid}'; wait", timeout="2s"))
    assert release.stop_gate(pid, signal.SIGKILL) == -signal.SIGKILL
    wait_until(lambda: not is_alive(pid.read_text().strip()))


def test_a_signal_to_the_supervisor_is_not_stored_as_a_time_out(release):
    release.start(
        {}, build=release.shell(f"test $(wc -l < '{release.diary}') = 2 || {{ kill $PPID; sleep 300; }}")
    )
    assert release.gate(code=1)["reasons"] == ["its command was stopped from outside"]
    assert release.gate()["verdict"] == "passed"


def test_commands_run_side_by_side_unless_they_share_a_lock_or_need_each_other(release):
    folder = release.world.folder
    # Each cell holds its GPU until the cell of its step on the other GPU has started.
    script = (
        f"cd '{folder}'; mkdir busy$GPU && touch $GPU$STEP && "
        "until test -e 0$STEP -a -e 1$STEP; do sleep 0.02; done; rmdir busy$GPU"
    )
    env = {"GPU": "${{ matrix.gpu }}", "STEP": "${{ matrix.step }}"}
    matrix = {"gpu": [0, 1], "step": ["a", "b"]}
    release.start(
        {},
        gpu=release.shell(script, matrix=matrix, env=env, lock="gpu${{ matrix.gpu }}", timeout="60s"),
        last=release.shell(f"cd '{folder}'; test -e 0b -a -e 1b -a ! -e busy0 -a ! -e busy1", needs="gpu"),
    )
    assert release.gate("--jobs=3")["verdict"] == "passed"
    assert release.runs == 5


def test_by_default_one_command_runs_at_a_time(release):
    script = f"cd '{release.world.folder}'; mkdir busy && sleep 0.2 && rmdir busy"
    release.start({}, build=release.shell(script, matrix={"n": [1, 2]}))
    assert release.gate()["verdict"] == "passed"


def test_an_interrupt_ends_every_command_that_is_running(release):
    pids, started = release.world.folder / "pids", release.world.folder / "started"
    script = f"echo $$ >> '{pids}'; test $(wc -l < '{pids}') = 1 || echo > '{started}'; exec sleep 300"
    release.start({}, slow=release.shell(script, matrix={"n": [1, 2, 3]}))
    assert release.stop_gate(started, signal.SIGTERM, "--jobs=2") == 130
    assert [is_alive(pid) for pid in pids.read_text().split()] == [False, False]


def test_a_lock_is_held_for_as_long_as_the_command_lives(release):
    world, pid = release.world, release.world.folder / "pid"
    release.start(
        {},
        first={"run": ["sh", "-c", f"echo $$ > '{pid}'; exec sleep 300"], "lock": "gpu0"},
        second=release.shell("true", lock="gpu0"),
    )

    def start(name):
        command = [sys.executable, "-m", "relbranch", "gate", world.manifest, name, *world.options()]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    with start("first") as first:
        wait_until(lambda: pid.exists() and pid.read_text())
        first.kill()
    with start("second") as second:
        try:
            assert "waiting for the lock gpu0" in second.stderr.readline()
            assert release.runs == 0
        finally:
            os.kill(int(pid.read_text()), signal.SIGKILL)
        assert second.wait() == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_gate_ends_its_command_and_stores_nothing(release, number):
    pid = release.world.folder / "pid"
    release.start({}, slow=release.shell(f"test -s '{pid}' || {{ echo $$ > '{pid}'; exec sleep 300; }}"))
    handler = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The suite may be run under nohup.
    try:
        assert release.stop_gate(pid, number) == 130
    finally:
        signal.signal(signal.SIGHUP, handler)
    assert not is_alive(pid.read_text().strip())
    assert release.gate()["verdict"] == "passed"


def test_interrupted_reruns_are_not_taken_for_finished(release):
    pid = release.world.folder / "pid"
    rerun = f"test -s '{pid}' || {{ echo $$ > '{pid}'; exec sleep 300; }}; cat passing"
    files = {"log": verbose_log(a="FAILED", b="PASSED"), "passing": verbose_log(a="PASSED")}
    release.start(files, smoke={"run": ["cat", "log"], "rerun": ["sh", "-c", rerun], "repeat": 2})
    release.stop_gate(pid, signal.SIGTERM)
    assert "| `smoke` | pending |" in release.world.run("describe").out
    assert statuses(release.gate(code=1)) == {"t.py::a": "flaky"}


def test_a_build_that_was_interrupted_when_run_again_makes_its_files_anew(release):
    pid = release.world.folder / "pid"
    hang = f"test $(wc -l < '{release.diary}') != 2 || {{ echo $$ > '{pid}'; exec sleep 300; }}"
    release.start(
        {},
        build=release.shell(hang + '; touch "${{ artifacts }}/wheel"'),
        smoke={"needs": "build", "run": ["cat", "${{ needs.build.artifacts }}/wheel"]},
    )
    release.gate("build")
    release.stop_gate(pid, signal.SIGTERM, "build", "--again")
    assert release.gate()["verdict"] == "passed"


def test_an_interrupted_second_run_does_not_hide_the_failure_of_the_first(release):
    pid = release.world.folder / "pid"
    hang = f"test $(wc -l < '{release.diary}') != 2 || {{ echo $$ > '{pid}'; exec sleep 300; }}"
    release.start({}, build=release.shell(f"{hang}; false"))
    release.gate(code=1)
    release.stop_gate(pid, signal.SIGTERM, "--again")
    assert "| `build` | **failed**" in release.world.run("describe").out
