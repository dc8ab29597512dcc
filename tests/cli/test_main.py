import os
import socket
import subprocess
import sys

import pytest

from relbranch import UsageError, open_release, open_repository
from relbranch.cli.main import COMMANDS
from tests.support.landing import squash
from tests.support.repos import Repo


def relbranch(*arguments, **variables):
    command = [sys.executable, "-m", "relbranch", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.mark.parametrize(
    "arguments", [["nonsense"], ["build"], ["build", "m.yaml", "--nonsense"], ["build", "none.yaml"]]
)
def test_errors_are_one_json_document(cli, arguments):
    outcome = cli(*arguments, "--json", code=2)
    assert outcome.json["ok"] is False and outcome.err == ""
    assert outcome.json["error"]["kind"] in ("usage", "manifest") and outcome.json["error"]["hints"]


def test_a_bug_is_exit_70_without_a_traceback(cli, monkeypatch):
    monkeypatch.delenv("RELBRANCH_TRACEBACK")
    monkeypatch.setattr("relbranch.manifest.reader.read_manifest", lambda path: 1 / 0)
    outcome = cli("build", "m.yaml", code=70)
    assert "ZeroDivisionError" in outcome.err and "Traceback" not in outcome.err


def test_help_lists_every_command_and_loads_nothing_slow():
    answer = relbranch("--help", PYTHONPROFILEIMPORTTIME="1")
    assert all(f"\n  {name} " in answer.stdout for name in COMMANDS)
    loaded = {line.rpartition("|")[2].strip() for line in answer.stderr.splitlines()}
    assert "typer" in loaded and not loaded & {"git", "github", "yaml", "requests"}


@pytest.mark.parametrize(
    ("command", "spared"),
    [
        (["check", "release.yaml"], ["relbranch.pins"]),
        (["backport", "1", "--to=release"], ["relbranch.pins"]),
        (["where", "1", "--branches=release"], ["relbranch.pins", "relbranch.conflicts", "yaml"]),
    ],
)
def test_a_command_loads_only_what_it_needs(world, command, spared, monkeypatch):
    world.start({"f": "1\n"})
    squash(world.repo, 1, {"f": "2\n"})
    world.write_manifest(1)
    monkeypatch.chdir(world.manifest.parent)
    answer = relbranch(*command, *world.options(), "--json", PYTHONPROFILEIMPORTTIME="1")
    loaded = {line.rpartition("|")[2].strip() for line in answer.stderr.splitlines()}
    assert answer.returncode == 0 and not loaded & {"git", "github", "rich", "relbranch.gates", *spared}


def test_shell_completion():
    answer = relbranch(_RELBRANCH_COMPLETE="complete_bash", COMP_WORDS="relbranch build --up", COMP_CWORD="2")
    assert answer.stdout.split() == ["--update"]


def test_mirrors_come_from_the_environment_and_a_c_locale_works(world):
    world.start({"é": "1\n"})
    world.write_manifest(world.repo.commit("Café ☕", {"é": "2\n"}))
    mirrors = f"fork/lib={world.repo},acme/lib={world.repo}"
    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    answer = relbranch(
        "build", world.manifest, "--offline", "--repo", world.clone, RELBRANCH_MIRRORS=mirrors, **locale
    )
    assert answer.returncode == 0, answer.stderr
    assert world.clone.show("picks/release", "é") == b"2\n"


def test_offline_with_no_copy_says_what_is_out_of_reach(world, cli):
    world.write_manifest(1)
    assert (
        "give a local copy with --mirror fork/lib=PATH"
        in cli("build", world.manifest, "--offline", code=3).text
    )


def test_the_suite_refuses_connections_beyond_loopback(loopback_only):
    with pytest.raises(OSError, match="tests may not connect"):
        socket.create_connection(("127.0.0.1", 9))
    assert loopback_only.pop() == ("127.0.0.1", 9)


def test_the_demo_runs_the_real_commands_and_leaves_a_conflict_to_try(cli, tmp_path, sealed, monkeypatch):
    folder = tmp_path / "the demo"
    out = cli("demo", folder).out

    commands = [line.split()[2] for line in out.splitlines() if line.startswith("$ relbranch")]
    assert commands == [
        "missing",
        "backport",
        "check",
        "resolve",
        "resolve",
        "add",
        "check",
        "add",
        "build",
        "gate",
        "describe",
        "pin",
        "notes",
        "carry",
    ]
    for shown in (
        "is an ancestor",
        "**Unmerged:**",
        "as recorded",
        "own-hunks",
        "| `smoke` | passed |",
        "applies",
        "pinned:",
        "backport/103-to-release-1.0",
        "- Double the block size (",
        "its resolution still holds",
    ):
        assert shown in out
    assert b"softmax" in Repo(folder / "clone.git").show("picks/release-1.0", "BUILD")
    assert sorted(path.name for path in sealed.iterdir()) == [".gitconfig"]
    assert "not an empty folder" in cli("demo", folder, code=2).text

    script = f". ./env.sh && {sys.executable} -m relbranch resolve try.yaml --offline"
    answer = subprocess.run(["sh", "-c", script], cwd=folder, capture_output=True, text=True)
    assert "conflict (contents): README" in answer.stdout


@pytest.mark.parametrize(
    "arguments", [["check", "a\0b"], ["where", "1", "--branches", "x\0"], ["notes", "a\0..b"]]
)
def test_a_nul_in_an_argument_is_a_usage_error(cli, arguments):
    assert "holds a NUL" in cli(*arguments, code=2).text


def test_a_nul_is_a_usage_error_in_python_too(world):
    world.start({"f": "1\n"})
    with pytest.raises(UsageError, match="NUL"), open_release("a\0.yaml"):
        pass
    with open_repository(world.repo.path, offline=True) as repository:
        for call in (lambda: repository.notes("a\0..b"), lambda: repository.where([1], branches=["x\0"])):
            with pytest.raises(UsageError, match="NUL"):
                call()
