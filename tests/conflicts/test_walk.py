"""`resolve` at a real pseudo-terminal."""

import sys

import pytest

from tests.conflicts.support import built_file, built_files, conflict
from tests.support.landing import squash
from tests.support.processes import forking_tools
from tests.support.repos import numbered
from tests.support.terminal import Terminal

CTRL_C = "\x03"


def walk(world, *options, program=None, **variables):
    program = program or [forking_tools() / "relbranch"]
    return Terminal([*program, "resolve", world.manifest, *options, *world.options()], **variables)


def statuses(world):
    return {each["ref"][-2:]: each["status"] for each in world.json("check", code=None)["entries"]}


@pytest.fixture
def two_files(world):
    conflict(
        world, *({"f": numbered(l1=word), "g": numbered(l1=word)} for word in ("base", "ours", "theirs"))
    )
    return world


def test_one_sitting_accepts_skips_and_takes_prerequisites(world):
    world.start({name: numbered() for name in "fgh"})
    world.on_release("Our own", {"f": numbered(l5="ours \x1b[2J[red]"), "g": numbered(l5="ours")})
    squash(world.repo, 1, {"f": numbered(l5="theirs")})
    squash(world.repo, 2, {"g": numbered(l5="theirs")})
    squash(world.repo, 3, {"h": numbered(l5="groundwork")}, title="Groundwork")
    squash(world.repo, 4, {"h": numbered(l5="built on it")})
    world.write_manifest(1, 2, 4)

    with walk(world) as terminal:
        screen = terminal.press()
        assert "why: the branch changed these lines in" in screen and "(Our own)" in screen
        assert any("-line 5" in row and "-ours \ufffd[2J[red]" in row for row in screen.splitlines())
        assert "\x1b[32m+theirs" in terminal.output and "[p]" not in screen
        assert "Proposal 2 of 2: the branch's side" in terminal.press("n")
        assert "Proposal 1 of 2" in terminal.press("n")
        assert "Recorded acme/lib#1" in terminal.press("a")
        screen = terminal.press("s")
        assert "upstream changed these lines in acme/lib#3" in screen and "(1 file, +1/-1)" in screen
        assert "Still in conflict: acme/lib#2" in terminal.press("p")
        assert terminal.process.returncode == 0

    assert statuses(world) == {"#1": "resolved", "#2": "conflict", "#3": "picked", "#4": "picked"}


def test_ctrl_c_loses_nothing_and_the_next_sitting_carries_on(two_files):
    # The terminal sends its signal only to a process that it has started itself.
    with walk(two_files, program=[sys.executable, "-m", "relbranch"], GIT_EDITOR="echo mine >>") as terminal:
        terminal.press()
        terminal.press("n")
        assert "file 2 of 2" in terminal.press("a")
        assert "Proposal 3 of 3: your own edit" in terminal.press("e")
        assert "interrupted" in terminal.press(CTRL_C)
        assert terminal.process.returncode == 130 and terminal.echoes

    with walk(two_files) as terminal:
        screen = terminal.press()
        assert "file 2 of 2" in screen and "your own edit" in screen
        assert "No conflict is left" in terminal.press("a")

    assert built_files(two_files, "f", "g") == [numbered(l1="ours"), numbered(l1="theirs") + "mine\n"]
    assert "f: the branch's side" in two_files.run("describe").text


def test_markers_are_refused_and_mergetool_starts_from_the_proposal(clash):
    clash.clone.git("config", "merge.tool", "mine")
    clash.clone.git("config", "mergetool.mine.cmd", 'echo merged >> "$MERGED"')
    clash.clone.git("config", "mergetool.mine.trustExitCode", "true")
    with walk(clash, GIT_EDITOR="echo half >>", columns=60) as terminal:
        terminal.press()
        terminal.press("c")
        assert "still has a conflict marker" in terminal.press("a")
        terminal.press("n")
        assert "+merged" in terminal.press("m")
        assert "f.1.orig" in terminal.press("a")
    assert built_file(clash, "f") == numbered(l10="theirs") + "merged\n"


def test_what_fails_the_users_command_is_asked_about_again(clash):
    with walk(clash, "--verify", "echo no good; grep -q ours f") as terminal:
        terminal.press()
        assert "no good" in terminal.press("a") and not clash.manifest.with_suffix(".resolutions").exists()
        terminal.press("n")
        terminal.press("a")
    assert built_file(clash, "f") == numbered(l10="ours")


def test_a_pick_can_be_left_out_and_a_file_taken_from_upstream(world):
    world.start({"f": numbered(), "g": numbered()})
    world.on_release("Our own", {"f": numbered(l5="ours"), "g": numbered(l5="ours", l25="ours too")})
    squash(world.repo, 1, {"f": numbered(l5="theirs")})
    squash(world.repo, 2, {"g": numbered(l5="theirs")})
    world.write_manifest(1, 2)

    with walk(world) as terminal:
        terminal.press()
        assert "Set `skip` on acme/lib#1" in terminal.press("x")
        assert "drops the branch's `ours` and more" in terminal.press("u")
        assert "No conflict is left" in terminal.press("a")

    assert "skip: it conflicts in f" in world.manifest.read_text()
    assert built_files(world, "f", "g") == [numbered(l5="ours"), numbered(l5="theirs")]


def test_the_header_stays_on_the_screen_below_a_long_diff(world):
    conflict(world, {"f": "base\n"}, {"f": "ours\n"}, {"f": numbered(80)})
    with walk(world) as terminal:
        for key, times in (("", 2), ("n", 2)):
            screen = terminal.press(key)
            assert screen.count("file 1 of 1") == times
            assert all(
                each in "\n".join(screen.splitlines()[-15:]) for each in ("acme/lib#1", "f (contents)")
            )


@pytest.mark.parametrize(
    ("key", "expected"),
    [("p", {"#1": "picked", "#2": "picked"}), ("w", {"#2": "picked"}), ("x", {"#2": "skipped"})],
)
def test_an_undefined_name_is_supplied_waived_or_left_out(world, key, expected):
    world.start({"limits.h": "\n", "a.c": '#include "limits.h"\n'})
    squash(world.repo, 1, {"limits.h": "#define MOST 3\n"}, title="Name the limit")
    squash(world.repo, 2, {"a.c": '#include "limits.h"\nint most = MOST;\n'})
    world.write_manifest(2)

    with walk(world) as terminal:
        screen = terminal.press()
        assert "a.c:2 uses MOST" in screen and "it needs acme/lib#1 (Name the limit)" in screen
        assert "Next: relbranch build" in terminal.press(key)

    assert world.json("check")["ok"] and statuses(world) == expected


def test_quitting_halfway_leaves_the_folder_for_continue(two_files):
    with walk(two_files) as terminal:
        terminal.press()
        terminal.press("a")
        assert "--continue" in terminal.press("q")
    assert "g still has a conflict marker" in two_files.run("resolve", "--continue", code=1).text
