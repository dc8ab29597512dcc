"""Deciding on the rows of `missing`: dismissing them, taking them with a key, and several branches at once."""

import os
import select
import sys

import pytest

import relbranch
from relbranch.errors import RelbranchError
from relbranch.manifest.defaults import read_defaults
from relbranch.manifest.reader import read_manifest
from tests.support.clones import Project
from tests.support.landing import squash
from tests.support.terminal import Terminal


@pytest.fixture
def project(tmp_path, cli):
    """Ranked, the rows are #3, #2 and #1."""
    project = Project(tmp_path, cli, {"f": "1\n"}, branches=("release-9", "release-10"))
    project.first = squash(project.repo, 1, {"a": "1\n"}, "Bump [bold]zlib")
    squash(project.repo, 2, {"b": "2\n"}, "Tune the lexer")
    squash(project.repo, 3, {"c": "3\n"}, "Fix a crash")
    project.defaults = project.clone.path / ".relbranch.yaml"
    project.manifest = tmp_path / "release.yaml"
    project.manifest.write_text(f"schema: 1\nrepo: {project.repo}\nbranch: release-9\npicks: []\n")
    return project


def refs(document):
    return [row["ref"] for row in document["changes"]]


def listed(project):
    return [str(each.change) for each in read_manifest(project.manifest).entries]


def dismiss(project, ref, reason):
    with relbranch.open_repository(project.clone.path, offline=True) as repository:
        repository.dismiss(ref, reason)
        return [str(row.change.ref) for row in repository.missing("release-9").changes]


def interactive(project, *options):
    command = [sys.executable, "-m", "relbranch", "missing", "--to", "release-9", "--rank", "--interactive"]
    return Terminal([*command, "--offline", *options], cwd=project.clone.path)


def dismissing(terminal, reason):
    """Types the reason once it is asked for. The helper waits for a question of one key, and this is none."""
    os.write(terminal._keyboard, b"d")
    shown = b""
    while b"back)" not in shown:
        assert select.select([terminal._keyboard], [], [], 60)[0], shown
        shown += os.read(terminal._keyboard, 1024)
    return terminal.press(f"{reason}\n")


def test_dismissed_changes_are_counted_and_do_not_use_up_the_limit(project):
    project.defaults.write_text(f"dismiss:\n  '#3': Too risky\n  '{project.first[:12]}': Not shipped\n")

    for options in ([], ["--rank", "--limit", "1"]):
        assert refs(project.json("missing", "--to", "release-9", *options)) == ["#2"]
    assert project.json("missing", "--to", "release-9")["dismissed"] == 2


def test_ranked_rows_are_added_in_the_order_in_which_they_landed(project):
    found = project.json("missing", "--to", "release-9", "--rank", "--limit", "2", "--add", project.manifest)

    assert (refs(found), found["added"], listed(project)) == (["#3", "#2"], ["#2", "#3"], ["#2", "#3"])


def test_a_pattern_gives_a_list_for_each_branch(project):
    project.pick("release-10", "-x", project.first)

    found = project.json("missing", "--to", "release-*")["branches"]

    assert [(name, refs(each)) for name, each in found.items()] == [
        ("release-9", ["#1", "#2", "#3"]),
        ("release-10", ["#2", "#3"]),
    ]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--to", "v*"], "matches 'v*'"),
        (["--to", "release-*", "--add", "release.yaml"], "--add is for one branch"),
        (["--to", "release-9", "--interactive"], "needs a terminal"),
    ],
)
def test_what_cannot_be_done_is_refused(project, options, said):
    assert said in project.json("missing", *options, code=2)["error"]["message"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, "dismiss:\n  NEW\n"),
        ("# Ours\nbranches: [a]", "# Ours\nbranches: [a]\ndismiss:\n  NEW\n"),
        ("dismiss: # Why\nbranches: [a]\n", "dismiss: # Why\n  NEW\nbranches: [a]\n"),
        (
            "dismiss:\r\n    # Old\r\n    '#9': Old\r\n",
            "dismiss:\r\n    NEW\r\n    # Old\r\n    '#9': Old\r\n",
        ),
        ("\ufeffdismiss: {}\n", "\ufeffdismiss: {NEW}\n"),
        ("dismiss: {'#9': Old}\n", "dismiss: {NEW, '#9': Old}\n"),
    ],
)
def test_dismissing_adds_a_line_and_keeps_the_rest(project, before, after):
    if before:
        project.defaults.write_bytes(before.encode())

    assert dismiss(project, 2, "Needs: #7") == ["#1", "#3"]
    assert project.defaults.read_bytes() == after.replace("NEW", '"#2": "Needs: #7"').encode()


@pytest.mark.parametrize(
    ("before", "reason", "said"),
    [
        ("{branches: [a]}\n", "Risky", "cannot be edited"),
        ("", "no", "is no reason"),
        ("", " ", "is no reason"),
    ],
)
def test_a_dismissal_that_would_not_be_read_back_is_refused(project, before, reason, said):
    project.defaults.write_text(before)

    with pytest.raises(RelbranchError, match=said):
        dismiss(project, 2, reason)

    assert project.defaults.read_text() == before


def test_one_key_takes_passes_or_dismisses_a_row(project):
    with interactive(project, "--add", project.manifest) as terminal:
        assert 'its message says "crash"' in terminal.press()
        assert "#2  Tune the lexer" in terminal.press("t")
        assert "#2  Tune the lexer" in dismissing(terminal, "")
        assert "Bump [bold]zlib" in dismissing(terminal, "Too risky")
        assert "Took 2 changes, and dismissed 1." in terminal.press("t")

    assert listed(project) == ["#1", "#3"]
    assert read_defaults(project.clone.path).dismissed == {"#2": "Too risky"}


@pytest.mark.parametrize("key", ["q", "\x03", "\x04"])
def test_stopping_early_keeps_what_was_taken(project, key):
    with interactive(project) as terminal:
        terminal.press()
        terminal.press("p")
        terminal.press("t")

        assert "Next: relbranch backport '#2' --to release-9" in terminal.press(key)
        assert terminal.echoes
