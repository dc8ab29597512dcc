"""History as GitLab, Gerrit and Gitea write it, and numbers that are no PR of the repository."""

from contextlib import ExitStack

import pytest

from relbranch.git.remotes.project import Access
from relbranch.history.changes import Change
from relbranch.history.index.references import read_references
from relbranch.history.pulls.ranges import authors_of, plain_title
from relbranch.history.repository import Upstream
from relbranch.names import parse_repo
from relbranch.workspace import Connections
from tests.support.clones import Project
from tests.support.landing import gitlab_message, merge_topic, open_pull, topic
from tests.support.repos import numbered

TITLE = "Stop the crash on an empty key"


@pytest.fixture
def lib(tmp_path, cli):
    project = Project(tmp_path, cli, {"f": numbered(), "VERSION": "1.0\n"})
    project.clone = project.repo
    return project


@pytest.fixture
def opened(lib):
    with ExitStack() as resources:

        def open_repository():
            connections, name = (
                Connections(Access(offline=True), resources),
                parse_repo(str(lib.repo), lib.folder),
            )
            return connections.repository(connections.project([name], None), Upstream(name, "main"), ())

        yield open_repository


def land(repo, message, name, into="main"):
    return merge_topic(repo, topic(repo, into, (f"Add {name}", {name: "x\n"}))[0], message, into)


def sources(lib, ref):
    return lib.json("where", ref, "--branches", "release")["changes"][0]["sources"]


@pytest.mark.parametrize(
    ("message", "name"),
    [
        (gitlab_message(7, TITLE), "!7"),
        (gitlab_message(7, f"{TITLE}\n\nSee merge request acme/lib!3", "a/b/c/lib"), "!7"),
        (gitlab_message(7, TITLE, ""), "!7"),
        (f"{TITLE}\n\nSee merge request https://git.example/acme/lib/-/merge_requests/7", "!7"),
        (f"Merge pull request '{TITLE}' (#7) from topic into main", "#7"),
        (f'Merge "{TITLE}"', "None"),
        (f'Merge "{TITLE}" into stable/2026.1', "None"),
    ],
)
def test_a_merge_has_the_title_and_number_of_what_it_merged(lib, opened, message, name):
    own = topic(lib.repo, "main", ("Prepare", {"a": "a\n"}), ("Fix", {"b": "b\n"}))
    landed = merge_topic(lib.repo, own[-1], message)

    repository = opened()
    assert (plain_title(repository, landed), str(repository.pull_of(landed))) == (TITLE, name)
    assert {each.name for each in authors_of(repository, landed)} == {"Upstream Author"}


@pytest.mark.parametrize("ref", ["7", "!7"])
def test_the_number_of_an_issue_is_no_merge_request(lib, opened, ref):
    landed = land(lib.repo, gitlab_message(7, TITLE), "a")
    pushed = [lib.repo.commit(f"Change the colour (#{number})", {"b": f"{number}\n"}) for number in (7, 8, 9)]

    assert sources(lib, ref) == [landed]
    assert "cannot find !8" in lib.run("where", 8, "--branches", "release", code=None).text
    assert [opened().pull_of(each) for each in pushed] == [None] * 3
    assert plain_title(opened(), pushed[0]) == "Change the colour (#7)"


def test_after_a_move_from_gitlab_a_number_is_the_new_forges(lib):
    for number in range(1, 5):
        land(lib.repo, gitlab_message(number, TITLE), f"old{number}")
    landed = [land(lib.repo, f"Merge pull request #{number} from a/b", f"new{number}") for number in (1, 2)]
    assert sources(lib, 1) == landed[:1]


def test_in_a_mirror_on_github_a_number_can_be_of_either_kind(lib):
    def where(ref, code=0):
        options = ("--branches", "release", "--repository", "acme/lib", f"--mirror=acme/lib={lib.repo}")
        return lib.json("where", ref, *options, code=code)

    landed = [land(lib.repo, gitlab_message(number, TITLE), f"f{number}") for number in (7, 8)]
    for number in (8, 9):
        [head] = open_pull(lib.repo, number, ("Propose it on the mirror", {"new": "n\n"}))
    assert [where(ref)["changes"][0]["sources"] for ref in (7, "!8", 9)] == [landed[:1], landed[1:], [head]]
    assert "write !8" in where(8, code=1)["error"]["hints"][0]


@pytest.mark.parametrize(
    "message", [lambda number: gitlab_message(number, TITLE), "Merge pull request #{} from a/b".format]
)
def test_a_request_that_went_into_a_release_branch_does_not_bring_that_branch(lib, message):
    land(lib.repo, message(1), "a")
    lib.on("release", "Release 1.0.1", {"VERSION": "1.0.1\n"})
    landed = land(lib.repo, message(7), "b", into="release")
    lib.repo.set_ref(f"refs/{'merge-requests' if '!' in message(7) else 'pull'}/7/head", f"{landed}^2")
    assert sources(lib, 7) == [landed]


def test_refs_show_gitlab_where_no_message_does(lib):
    own = lib.repo.commit("Check the length", {"a": "a\n"})
    lib.repo.set_ref("refs/merge-requests/7/head", topic(lib.repo, own, ("Mend it", {"a": "b\n"}))[0])
    lib.repo.commit("Change the colour (#7)", {"b": "b\n"})
    assert sources(lib, 7) == [lib.repo.rev("refs/merge-requests/7/head")]


def test_commits_that_are_part_of_one_merge_request_are_taken_together(lib):
    trailer = "Part-of: <https://git.example/acme/lib/-/merge_requests/7>"
    landed = [lib.repo.commit(f"Step {step}\n\n{trailer}", {"a": f"{step}\n"}) for step in range(2)]
    assert sources(lib, 7) == landed


def test_under_gerrit_a_number_is_no_pull_request(lib, opened):
    land(lib.repo, 'Merge "Add a"', "a")
    pushed = lib.repo.commit("Change the colour (#7)", {"b": "b\n"})
    assert opened().pull_of(pushed) is None


@pytest.mark.parametrize(
    "message",
    [lambda number, project: gitlab_message(number, TITLE, project), "Merge pull request #{} from {}".format],
)
def test_numbers_of_a_history_that_was_merged_in_do_not_count(lib, opened, message):
    land(lib.repo, message(1, "acme/lib"), "a")
    lib.repo.git("checkout", "-q", "--orphan", "other")
    lib.repo.commit("Another project", {"other": "o\n"})
    foreign = land(lib.repo, message(7, "acme/other"), "b", into="other")
    lib.repo.git("merge", "-q", "--allow-unrelated-histories", "-m", "Take the other project in", "other")

    assert opened().pull_of(foreign) is None
    assert "cannot find" in lib.run("where", 7, "--branches", "release", code=None).text


def test_the_main_line_has_the_better_claim_to_a_number(lib, opened):
    [forks] = topic(lib.repo, "main", ("Tune the fork (#7)", {"a": "a\n"}))
    own = lib.repo.commit("Mend the reader (#7)", {"b": "b\n"})
    merge_topic(lib.repo, forks, "Merge a fork")
    assert [str(opened().pull_of(each)) for each in (own, forks)] == ["#7", "None"]


@pytest.mark.parametrize("options", [["-x"], []])
def test_a_release_branch_lands_its_own_requests_and_a_pick_lands_none(lib, opened, options):
    squash = lib.repo.commit(f"{TITLE}\n\nSee merge request acme/lib!7", {"a": "a\n"})
    landed = land(lib.repo, gitlab_message(8, "Prepare a release"), "b", into="release")
    copy = lib.pick("release", *options, squash)

    found = [opened().landed_pull(each) for each in (squash, landed, copy)]
    assert [each and each.short for each in found] == ["!7", "!8", None]


@pytest.mark.parametrize(
    ("message", "strategy"),
    [(gitlab_message(8, TITLE), "ort"), (gitlab_message(8, TITLE), "ours"), ("Merge branch 'fix'", "ours")],
)
def test_a_topic_does_not_own_the_branch_that_it_was_forked_from(lib, opened, message, strategy):
    lib.repo.commit("Begin 2.0", {"NEWS": "2.0\n"})
    released = lib.on("release", "Release 1.0.1", {"VERSION": "1.0.1\n"})
    own = topic(lib.repo, "release", ("Fix", {"a": "a\n"}), ("Test", {"b": "b\n"}))
    merge_topic(lib.repo, own[-1], message, "release")
    lib.repo.git("merge", "-q", "--no-ff", "--no-commit", own[-1])
    lib.repo.git("checkout", "HEAD" if strategy == "ours" else own[-1], "--", "VERSION")
    lib.repo.git("commit", "-q", "-m", gitlab_message(7, TITLE))
    assert opened().own_commits(Change(lib.repo.rev("main"))) == own

    lib.repo.git("reset", "-q", "--hard", "HEAD~")
    forward = merge_topic(lib.repo, "release", "Merge branch 'release'")
    assert opened().own_commits(Change(forward)) == [released, *own]


def test_a_topic_keeps_the_commits_that_another_is_stacked_on(lib, opened):
    own = topic(lib.repo, "main", ("Fix", {"a": "a\n"}), ("Test", {"b": "b\n"}))
    lib.repo.branch("stacked", topic(lib.repo, own[0], ("Go on", {"c": "c\n"}))[0])
    merge_topic(lib.repo, own[1], "Merge branch 'topic' into stacked", "stacked")
    landed = merge_topic(lib.repo, own[1], gitlab_message(7, TITLE))
    assert opened().own_commits(Change(landed)) == own


def test_what_a_message_cites():
    own, other = "I" + "4d" * 20, "I" + "3c" * 20
    said = read_references(
        f"Undo it\n\nThis reverts merge request !7.\n\nSee a/b/c!8, #9 and {other}. Wow!10\n\nChange-Id: {own}"
    )
    assert list(map(str, said.reverted_pulls)) == ["!7"]
    assert [f"{each.project}{each}" for each in said.cited_pulls] == ["#9", "!7", "a/b/c!8"]
    assert said.cited_changes == (other,)
