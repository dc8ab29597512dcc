import pytest

from relbranch.errors import UsageError
from relbranch.forge.forges import Forges
from relbranch.git.remotes.project import Access
from relbranch.names import parse_repo
from tests.support.github.description import assert_conforms
from tests.support.github.state import Issue
from tests.support.repos import Repo


@pytest.fixture
def find(github, tmp_path):
    source = Repo.init(tmp_path / "lib")
    source.commit("Start", {"a": "1"})
    commit = source.commit("Fix", {"a": "2"})
    lib = github.create("acme/lib", source)
    lib.merged_pull(1, commit, labels=["Bug"], milestone="1.2")
    lib.merged_pull(2, commit, labels=["Bug", "gpu, amd"], milestone="1.3")
    lib.merged_pull(3, commit, labels=["gpu, amd"], milestone="1.2")
    lib.issues.append(Issue(4, ["Bug"], "1.2"))
    api = Forges(Access())

    def pulls_with(*labels, milestone=None, repo="acme/lib"):
        return api.of(parse_repo(repo, tmp_path)).pulls_with(labels, milestone)

    yield pulls_with
    api.close()


def test_pulls_have_every_label_and_the_milestone_and_issues_are_left_out(github, find):
    github.largest_page = 1
    assert find("bug") == {1, 2}
    assert find("Bug", "gpu, amd") == {2}
    assert find(milestone="1.2") == {1, 3}
    assert find("gpu, amd", milestone="1.2") == {3}


def test_no_request_is_made_for_a_single_pull(github, find):
    find("bug", milestone="1.2")
    assert len(github.requests) == 3


@pytest.mark.parametrize(
    ("labels", "options", "words"),
    [
        (["bugs"], {}, "no label 'bugs' did you mean 'Bug'?"),
        ([], {"milestone": "next"}, "no milestone 'next' it has '1.2' and '1.3'"),
        (["bug"], {"repo": "./lib"}, "not on GitHub"),
    ],
)
def test_an_unknown_name_is_an_error_and_not_an_empty_list(find, labels, options, words):
    with pytest.raises(UsageError) as caught:
        find(*labels, **options)
    assert words in " ".join([caught.value.message, *caught.value.hints])


@pytest.mark.github_spec
def test_the_exchanges_fit_githubs_description(github, find):
    find("bug", milestone="1.2")
    assert len(assert_conforms(github)) == 3
