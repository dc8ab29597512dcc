import pytest

from relbranch.forge.github.client import GitHub
from relbranch.forge.github.forge import GitHubForge
from relbranch.git.remotes.project import Access
from relbranch.names import parse_repo
from tests.support.github.server import Reply
from tests.support.github.shapes import pull_json
from tests.support.repos import Repo


@pytest.fixture
def source(tmp_path):
    repo = Repo.init(tmp_path / "lib")
    repo.commit("Start", {"a": "1"})
    repo.switch("fix", "main")
    for name in "wxyz":
        repo.commit(f"Add {name}", {name: name})
    repo.switch("main")
    repo.commit("Unrelated", {"b": "1"})
    repo.commit("Add x ahead of the PR", {"x": "x"})
    return repo


@pytest.fixture
def pull(github, source):
    return github.create("acme/lib", source).open_pull("fix")


@pytest.fixture
def facts(pull, tmp_path):
    api = GitHub(Access())
    yield lambda number=1: GitHubForge(api, parse_repo("acme/lib", tmp_path)).facts(number)
    api.close()


def test_an_open_pull_has_no_merge_commit(facts, source):
    found = facts()
    assert (found.state, found.merged, found.merge_commit, found.landed) == ("open", False, None, None)
    assert (found.head, found.base_branch) == (source.rev("fix"), "main")
    assert facts(2) is None


@pytest.mark.parametrize(("method", "count"), [("merge", 1), ("squash", 1), ("rebase", 3)])
def test_the_landed_commits_are_told_for_every_method_and_asked_for_once(github, facts, pull, method, count):
    before = pull.repo.tip("main")
    after = pull.merge(method)
    landed = pull.repo.git("rev-list", "--reverse", "--first-parent", f"{before}..{after}").split()
    first = facts()
    assert (first.merged, first.merge_commit, first.landed) == (True, after, tuple(landed))
    assert len(landed) == count
    github.requests.clear()
    assert facts() == first
    assert not github.requests


def test_landed_commits_that_github_does_not_tie_to_the_pull_are_unknown(github, facts, pull):
    pull.merge("rebase")
    github.fail("/commits/.*/pulls", Reply(200, []), times=9)
    assert facts().landed is None


def test_without_its_field_the_merge_commit_comes_from_the_event(github, facts, pull):
    merged = pull.merge("squash")
    github.fail(
        "/pulls/1$", Reply(200, {k: v for k, v in pull_json(pull).items() if k != "merge_commit_sha"})
    )
    assert facts().merge_commit == merged


@pytest.mark.parametrize(
    ("reviews", "approved"),
    [
        ([], False),
        ([("ann", "APPROVED"), ("ann", "COMMENTED")], True),
        ([("ann", "APPROVED"), ("ann", "DISMISSED")], False),
        ([("ann", "APPROVED"), ("bob", "CHANGES_REQUESTED")], False),
        ([("ann", "CHANGES_REQUESTED"), ("ann", "APPROVED")], True),
        ([("passer-by", "APPROVED", "NONE")], False),
        ([(None, "APPROVED")], False),
    ],
)
def test_approval_is_each_reviewers_last_word(facts, pull, reviews, approved):
    for review in reviews:
        pull.review(*review)
    assert facts().approved is approved


@pytest.mark.parametrize("start", ["fix", "fix~1"], ids=["appended", "forced"])
def test_an_approval_of_an_earlier_head_does_not_count(facts, pull, source, start):
    pull.review("ann")
    source.switch("fix", start)
    pull.repo.take(source, source.commit("Slip this in", {"q": "q"}), "fix")
    assert facts().approved is False
    pull.review("ann")
    assert facts().approved is True
