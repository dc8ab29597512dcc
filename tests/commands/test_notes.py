"""`notes` lists the parts of squashes and merges, and only what the range's end holds."""

import pytest

from tests.support.clones import Project
from tests.support.landing import gitlab_message, merge_topic, revert, squash, topic
from tests.support.repos import numbered

pytestmark = pytest.mark.quick

FIXES = {"a": "Bound the read", "b": "Validate the cookie", "c": "Widen the length"}


@pytest.fixture
def project(tmp_path, cli):
    return Project(tmp_path, cli, {name: numbered() for name in "abcd"})


def github_message(number, title):
    return f"Merge pull request #{number} from someone/topic\n\n{title}"


def noted(project, tip, key="section", since=None):
    changes = project.json("notes", f"{since or project.base}..{project.repo.rev(tip)}")["changes"]
    return {each["ref"]: each[key] for each in changes}


def landed_fixes(repo, message):
    own = []
    for number, (name, title) in enumerate(FIXES.items(), 51):
        own += topic(repo, "main", (title, {name: numbered(l4=title)}))
        merge_topic(repo, own[-1], message(number, title))
    return own


@pytest.mark.parametrize("options", [["-x"], []])
@pytest.mark.parametrize(("message", "sign"), [(github_message, "#"), (gitlab_message, "!")])
def test_a_merged_bundle_has_a_line_for_each_backport_and_one_for_the_rest(project, message, sign, options):
    """The twin of GNOME/glib 2.88.1, where two merges bring nine security fixes."""
    repo = project.repo
    own = landed_fixes(repo, message)
    repo.switch("bundle", "release")
    repo.pick(*options, *own)
    repo.commit("Mention them", {"NEWS": "three fixes\n"})
    merge_topic(repo, "bundle", message(60, "Backport security fixes"), into="release")

    titles = [*FIXES.values(), "Backport security fixes"]
    assert noted(project, "release", "title") == {
        f"{sign}{number}": title for number, title in zip((51, 52, 53, 60), titles, strict=True)
    }


@pytest.mark.parametrize("listing", ["* %B", "* %s", "Fixes"])
def test_a_squashed_bundle_has_the_same_lines(project, listing):
    repo = project.repo
    own = [
        squash(repo, at, {name: numbered(l4=title)}, title)
        for at, (name, title) in enumerate(FIXES.items(), 1)
    ]
    repo.switch("bundle", "release")
    repo.pick("-x", *own)
    repo.commit("Our own", {"a": numbered(l4=FIXES["a"], l5="ours")})
    items = repo.git("log", "--reverse", f"--format=format:{listing}", "release..bundle")
    repo.switch("release")
    repo.git("merge", "-q", "--squash", "bundle")
    repo.git("commit", "-qm", f"For the release (#9)\n\n{items}")
    repo.switch("main")

    assert noted(project, "release") == dict.fromkeys(["#1", "#2", "#3", "#9"], "new")


def test_a_pull_requests_own_commits_have_one_line(project):
    commits = [(f"Step {name}", {name: numbered(l2="changed")}) for name in "abc"]
    merge_topic(project.repo, topic(project.repo, "main", *commits)[-1], gitlab_message(7, "Stop the crash"))
    assert noted(project, "main", "title") == {"!7": "Stop the crash"}


def test_a_merged_branch_is_listed_as_what_it_brings(project):
    repo = project.repo
    squash(repo, 3, {"c": numbered(l4="router")})
    repo.switch("develop", project.base)
    squash(repo, 5, {"a": numbered(l4="reader")})
    pushed = repo.commit("Pushed straight", {"d": numbered(l4="pushed")})
    (fix,) = topic(repo, "develop", ("Escape it", {"b": numbered(l4="writer")}))
    merge_topic(repo, fix, github_message(6, "Escape it"), into="develop")
    merge_topic(repo, "develop", "Merge branch 'develop'")

    assert noted(project, "main") == dict.fromkeys(["#3", "#5", pushed, "#6"], "new")


def test_what_main_reverted_before_it_was_merged_is_no_news(project):
    repo = project.repo
    for number, name in ((1, "a"), (2, "b")):
        commits = [("Add it", {name: numbered(l4="draft")}), ("Mend it", {name: numbered(l4="added")})]
        merged = merge_topic(repo, topic(repo, "main", *commits)[-1], github_message(number, "Add it"))
    undone = revert(repo, merged)
    merge_topic(repo, "main", "Merge branch 'main' into release", into="release")

    assert noted(project, "release") == {"#1": "new", "#2": "reverted", undone: "reverted"}


def test_a_change_that_was_reverted_and_restored_ships(project):
    repo = project.repo
    feature = squash(repo, 1, {"a": numbered(l4="dark")}, "A dark theme")
    undone = revert(repo, feature, f'Revert "A dark theme (#1)" (#2)\n\nThis reverts commit {feature}.')
    assert noted(project, "main") == {"#1": "reverted", "#2": "reverted"}
    assert noted(project, "main", since=feature) == {"#2": "new"}
    revert(repo, undone, f'Reapply "A dark theme (#1)" (#3)\n\nThis reverts commit {undone}.')
    assert noted(project, "main") == {"#1": "new", "#2": "reverted", "#3": "new"}


def test_what_a_merge_dropped_is_no_news(project):
    repo = project.repo
    squash(repo, 1, {"b": numbered(l4="next")})
    project.on("release", "Stop a crash (#2)", {"a": numbered(l4="handled")})
    repo.git("merge", "-q", "-s", "ours", "-m", "Merge branch 'release'", "release")
    assert noted(project, "main") == {"#1": "new", "#2": "reverted"}


def test_code_that_only_moved_to_another_file_still_ships(project):
    squash(project.repo, 1, {"helper": "int check(void);\nint other(void);\n"})
    squash(project.repo, 2, {"helper": None, "a": numbered() + "int check(void);\nint other(void);\n"})
    assert noted(project, "main") == {"#1": "new", "#2": "new"}


def test_a_topic_that_was_merged_into_both_branches_has_its_own_title_and_author(project):
    repo = project.repo
    repo.commit("Begin 2.0", {"d": numbered(l1="2.0")})
    released = project.on("release", "Release 1.0.1", {"c": numbered(l1="1.0.1")})
    repo.switch("fix", "release")
    repo.commit("Release the lock", {"a": numbered(l4="released")}, author="Ada Writer <ada@example.com>")
    for number, branch in ((8, "release"), (7, "main")):
        merge_topic(repo, "fix", github_message(number, "Release the lock"), into=branch)

    assert noted(project, "release", "author", since=released) == {"#8": "Ada Writer"}


def test_security_fixes_come_first_with_both_pull_requests_and_every_author(project):
    repo = project.repo
    squash(repo, 1, {"a": numbered(l4="faster")}, "perf: Cache it")
    fix = repo.commit(
        "Bound it (#2)\n\nCVE-2026-12345\n\nCo-authored-by: Ben Second <b@example.com>", {"b": "bound\n"}
    )
    project.on("release", "Prepare it (#30)", {"d": "1.1\n"})
    project.on("release", f"Bound it (#2) (#31)\n\n(cherry picked from commit {fix})", {"b": "bound\n"})

    assert project.json("notes", f"{project.base}..release")["markdown"].split("\n")[2:] == [
        "### Security fixes",
        "",
        "- Bound it (`#2` as `#31`, Upstream Author and Ben Second)",
        "",
        "### Other changes",
        "",
        "- Prepare it (`#30`, Upstream Author)",
        "",
    ]


@pytest.mark.parametrize(
    ("options", "groups"),
    [
        (["--group"], {"#1": "perf", "#2": "bugfix", "#3": None}),
        (["--group", "prefix"], {"#1": "perf", "#2": "ROCm", "#3": None}),
        (["--group", "fragment"], {"#1": None, "#2": "bugfix", "#3": None}),
        (["--path", "b", "--path", "c"], {"#2": None, "#3": None}),
        (["--exclude-author", "bot@"], {"#1": None, "#2": None}),
    ],
)
def test_groups_and_filters(project, options, groups):
    repo = project.repo
    squash(repo, 1, {"a": "1\n"}, "perf(core): Cache it")
    squash(repo, 2, {"b": "2\n", "changes/2.bugfix.rst": "Mended.\n"}, "[ROCm] Mend it")
    tip = repo.commit("Bump it (#3)", {"c": "3\n"}, author="A Bot <bot@example.com>")

    changes = project.json("notes", *options, f"{project.base}..{tip}")["changes"]

    assert {each["ref"]: each["group"] for each in changes} == groups


@pytest.mark.parametrize(("group", "words"), [("colour", "no way to group"), ("label", "")])
def test_a_grouping_that_cannot_be_had_is_refused(project, group, words):
    tip = squash(project.repo, 1, {"a": "1\n"})
    refused = project.run("notes", f"{project.base}..{tip}", "--group", group, code=None)
    assert refused.code in (2, 3) and words in refused.text
