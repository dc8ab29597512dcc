"""The guides that need a GitHub run against the fake one."""

import subprocess

import pytest

from tests.support.guides import GUIDES, SCENES, blocks, run_guide
from tests.support.repos import Repo

# The pages show GitHub's address in place of the fake's.
SCENE = """
cd ~/clone
relbranch() { command relbranch "$@" 2>&1 | sed "s|$GITHUB_SERVER_URL|https://github.com|g"; return ${PIPESTATUS[0]}; }
"""


@pytest.fixture
def lib(github, sealed, monkeypatch):
    """acme/lib, where release-2 has #12 and release-1 does not, and a clone of it as the current folder."""
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(name, "2026-01-01T00:00:00Z")
    branch = "cd ~/project; git switch -qc release-2 release-1; git cherry-pick main~"
    script = f". {SCENES}/common.sh; make_project; {branch}"
    subprocess.run(["bash", "-ec", script], check=True, capture_output=True)
    hosted = github.create("acme/lib", Repo(sealed / "project"))
    for number in (11, 12, 13):
        hosted.merged_pull(number, hosted.rev(f"main~{13 - number}"))
    hosted.git("clone", "-q", hosted.url, sealed / "clone")
    monkeypatch.chdir(sealed / "clone")
    return hosted


def test_a_second_round(lib, cli):
    for command in (["init"], ["add", 11, 12], ["build"], ["publish"]):
        cli(command[0], "release-1.yaml", *command[1:])
    lib.pulls[14].merge("squash", date="2026-01-02T00:00:00Z")
    run_guide(GUIDES / "second-round.md", SCENE)


def test_a_pull_request_for_each_branch(lib):
    run_guide(GUIDES / "backport-pull-requests.md", SCENE)


def test_backport_by_label(lib, github):
    lib.pulls[13].labels = ["backport 1", "backport 2"]
    run_guide(page := GUIDES / "backport-by-label.md", SCENE)
    comments = [each.replace(github.url, "https://github.com") + "\n" for each in lib.pulls[13].comments]
    assert comments == blocks(page, "markdown")
