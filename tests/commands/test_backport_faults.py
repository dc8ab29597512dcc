"""`backport` under kills, a full disk and races: nothing is half written, and the next run just works."""

import shutil
from types import SimpleNamespace

import pytest

from tests.support.clones import Project
from tests.support.landing import squash
from tests.support.processes import signalled_runs, start
from tests.support.repos import numbered

COMMAND = ["backport", "--to", "release/*"]


@pytest.fixture
def project(tmp_path, cli):
    project = Project(tmp_path, cli, {"f": numbered()}, ("release/1", "release/2"))
    project.on("release/2", "Its own", {"g": "1\n"})
    squash(project.repo, 5, {"f": numbered(l5="fixed")})
    # `start` puts a manifest after the command, which is where `backport` takes its PR.
    options = ["--repo", project.clone.path, "--offline"]
    project.as_process = SimpleNamespace(folder=tmp_path, manifest="5", options=lambda: options)
    return project


def work_branches(project):
    return set(project.clone.git("for-each-ref", "refs/heads/backport").splitlines())


def finish(project):
    project.run(*COMMAND, "5")
    assert len(work_branches(project)) == 2
    return work_branches(project)


@pytest.mark.kills
def test_after_a_kill_each_work_branch_is_whole_or_absent(project, sealed):
    expected = finish(project)

    def start_over():
        project.clone.git("branch", "-D", "backport/5-to-release/1", "backport/5-to-release/2")
        shutil.rmtree(sealed / "state")

    start_over()
    for _ in signalled_runs(project.as_process, COMMAND, step=2):
        assert work_branches(project) <= expected == finish(project)
        start_over()


@pytest.mark.parametrize("room", [0, 150, 400])
def test_a_full_disk_is_named_and_moves_no_branch(project, room):
    code, output = start(project.as_process, *COMMAND, room=room).finish()

    assert code == 3 and "error: " in output and "Traceback" not in output, output
    assert not work_branches(project)
    finish(project)


def test_several_runs_at_once_agree(project):
    processes = [start(project.as_process, *COMMAND) for _ in range(3)]
    codes, outputs = zip(*(process.finish() for process in processes), strict=True)
    assert codes == (0,) * 3, outputs
    assert work_branches(project) == finish(project)
