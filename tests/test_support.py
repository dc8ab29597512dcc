import pytest

from tests.support.repos import Executable, Link, Repo


@pytest.mark.parametrize("options", [(), ("--object-format=sha256",)])
def test_a_commit_made_without_git_is_the_one_that_git_makes(tmp_path, options):
    repo = Repo.init(tmp_path / "repo", *options)
    repo.commit("Start", {"a/b": "1", "a.b": Executable("2"), "a0": Link("a"), "é/ x/y": b"\xff", "gone": ""})
    commit = repo.commit("Second\n\n# Kept \n", {"gone": None, "a/b": "3"})
    assert not (repo.git_dir / "logs").exists()
    assert repo.git("status", "--porcelain") == repo.git("fsck", "--strict") == ""

    date = repo.git("log", "-1", "--format=%cI")
    repo.git("read-tree", "--empty")
    repo.git("add", "-A")
    repo.git("commit", "--amend", "--no-edit", "--cleanup=verbatim", GIT_COMMITTER_DATE=date)
    assert repo.rev("HEAD") == commit
