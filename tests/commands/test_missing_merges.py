"""`missing` and `where --tags` on merges, old dates and citations."""

import pytest

from tests.support.clones import Project
from tests.support.landing import merge, open_pull, squash
from tests.support.repos import numbered

CHANGE_ID = "I" + "3c" * 20


@pytest.fixture
def project(tmp_path, cli):
    return Project(tmp_path, cli, {name: numbered() for name in "abc"})


def rows(project, *options, to="release"):
    return project.json("missing", "--to", to, *options)["changes"]


def sources(project, *options, to="release"):
    return [oid for row in rows(project, *options, to=to) for oid in row["sources"]]


def commit_on(repo, day, message, files):
    repo.write(files)
    repo.git("add", "-A")
    date = f"{day}T12:00:00Z"
    repo.git("commit", "-q", "-m", message, GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date)
    return repo.rev("HEAD")


def test_filters_see_the_commits_of_a_merge(project):
    repo = project.repo
    squash(repo, 1, {"b": numbered(l2="tidy")}, "Tidy")
    open_pull(repo, 2, ("Unlock\n\nCloses-Bug: 7", {"a": numbered(l4="unlock")}), ("Bump", {"v": "2\n"}))
    landed = merge(repo, 2, 'Merge "Unlock"')

    assert sources(project, "--grep", "^Closes-Bug") == [landed]
    assert sources(project, "--grep", "^Closes-Bug", "--path", "v") == [landed]
    assert sources(project, "--grep", "^Tidy", "--path", "v") == []


def test_each_filter_may_be_met_by_another_commit_of_the_pull_request(project):
    url = "\n\nPull-Request: https://github.com/acme/lib/pull/3"
    made = [project.repo.commit(f"Fix{url}", {"a": "1\n"}), project.repo.commit(f"Test{url}", {"t": "1\n"})]
    assert sources(project, "--grep", "^Fix", "--path", "t") == made


@pytest.mark.parametrize(
    ("days", "first"),
    [
        (["2024-02-01", "2024-06-10", "2024-03-01", "2024-06-20"], 1),
        (["2024-02-01", "2024-06-10", "2024-03-01", "2024-03-02"], 1),
        (["2024-02-01", "2024-03-01", "2024-06-10"], 2),
    ],
)
def test_since_goes_by_the_time_of_landing(project, days, first):
    made = [commit_on(project.repo, day, "Fix", {f"new{day}": day}) for day in days]
    assert sources(project, "--since", "2024-06-01") == made[first:]


def test_what_landed_after_a_new_branch_point_is_new_whatever_its_date(project):
    project.repo.branch("release", commit_on(project.repo, "2024-06-10", "Cut", {"cut": "1\n"}))
    late = commit_on(project.repo, "2024-03-01", "Pushed late", {"late": "1\n"})
    assert sources(project, "--since", "2024-06-01") == [late]


def test_a_date_in_the_future_does_not_make_all_later_commits_new(project):
    made = [commit_on(project.repo, day, "Fix", {day: day}) for day in ("2099-01-01", "2024-03-01")]
    assert made[1] not in sources(project, "--since", "2024-06-01")


@pytest.mark.parametrize("source", ["release", "v1..release"])
@pytest.mark.parametrize(("how", "lost"), [("--strategy=ours", [0, 1]), ("-Xours", [0]), ("-Xtheirs", [])])
def test_a_fix_that_a_merge_left_out_is_missing(project, source, how, lost):
    repo = project.repo
    project.clone.git("tag", "v1", project.base)
    repo.commit("Next version", {"a": numbered(l4="the next version")})
    fixes = [project.on("release", "Fix", {name: numbered(l4="empty input is handled")}) for name in "ab"]
    repo.git("merge", "-q", how, "-m", "Merge branch 'release'", "release")
    project.clone.git("fetch", "-q")
    project.clone.git("branch", "release", "origin/release")

    found = rows(project, "--from", source, to="main")

    assert [row["sources"] for row in found] == [[fixes[number]] for number in lost]
    assert all(repo.rev("main")[:10] in row["evidence"] for row in found)


def test_a_sync_with_upstream_that_took_nothing_hides_nothing(project):
    repo = project.repo
    lost, again = (squash(repo, n, {name: numbered(l4=f"fix {n}")}) for n, name in ((1, "a"), (2, "b")))
    repo.switch("sync", "release")
    repo.git("merge", "-q", "--no-ff", "-s", "ours", "-m", "Sync", "main")
    repo.switch("release")
    repo.git("merge", "-q", "--no-ff", "-m", "Merge the sync", "sync")
    project.pick("release", again)
    later = squash(repo, 3, {"c": "3\n"})
    assert sources(project) == [lost, later]


@pytest.mark.parametrize("message", [None, "Revert the sync (#8)\n\nReverts #7"])
def test_what_a_reverted_merge_brought_is_missing(project, message):
    repo = project.repo
    made = [squash(repo, n, {name: numbered(l4=f"fix {n}")}) for n, name in ((1, "a"), (2, "b"))]
    repo.switch("release")
    repo.git("merge", "-q", "--no-ff", "-m", "Merge pull request #7 from someone/sync", "main")
    repo.git("revert", "--no-edit", "-m1", "HEAD")
    if message:
        repo.git("commit", "-q", "--amend", "-m", message)
    repo.switch("main")
    assert sources(project) == made


def test_a_limit_stops_the_list_and_splits_no_pull_request(project, monkeypatch):
    monkeypatch.setattr("relbranch.commands.missing._FIRST_BATCH", 1)
    url = "\n\nPull-Request: https://github.com/acme/lib/pull/3"
    made = [project.repo.commit(f"Part{url * (n < 2)}", {f"new{n}": "1\n"}) for n in range(4)]

    found = [project.json("missing", "--to", "release", "--limit", limit) for limit in (2, 3)]

    assert [row["sources"] for row in found[0]["changes"]] == [made[:2], made[2:3]]
    assert [each["truncated"] for each in found] == [True, False]
    assert "give 1 or more" in project.run("missing", "--to", "release", "--limit", "0", code=2).text


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        (["--exclude-path", "docs"], [1, 2]),
        (["--path", "docs", "--exclude-path", "*.md"], []),
        (["--exclude-grep", "^Bump"], [0, 1]),
        (["--exclude-author", "Robot"], [0, 1]),
    ],
)
def test_an_exclusion_drops_only_what_it_covers_whole(project, options, kept):
    repo, robot = project.repo, "Robot <robot@example.com>"
    made = [repo.commit("Explain", {"docs/a.md": "1\n"})]
    repo.switch("topic", "main")
    repo.commit("Fix", {"a": "fixed\n", "docs/a.md": "2\n"})
    repo.commit("Bump the version", {"v": "2\n"}, author=robot)
    repo.switch("main")
    repo.git("merge", "-q", "--no-ff", "topic")
    made += [repo.rev("main"), repo.commit("Bump again", {"v": "3\n"}, author=robot)]
    assert sources(project, *options) == [made[number] for number in kept]


def test_a_trial_names_what_the_change_uses_and_the_branch_lacks(project):
    repo = project.repo
    repo.branch("release", repo.commit("Start", {"m.py": numbered().replace(" ", " = ")}))
    text = numbered().replace(" ", " = ")
    supplier = repo.commit("Define it", {"m.py": f"limit = 3\n{text}"})
    repo.commit("Use it", {"m.py": f"limit = 3\n{text}print(limit)\n"})
    row = rows(project, "--try")[1]
    assert row["applies"]
    assert [(each["name"], each["supplied_by"]) for each in row["undefined"]] == [("limit", [supplier])]


def test_input_past_a_limit_is_refused(project, monkeypatch):
    project.repo.commit("Grow", {"a": numbered(90)})
    project.repo.commit("More", {"b": "1\n"})
    project.on("release", "Own", {"a": numbered(l3="own")})
    monkeypatch.setattr("relbranch.history.limits.MOST_LINES", 50)
    assert "has 90 lines, and the limit is 50" in project.run("missing", "--to", "release", code=2).text
    monkeypatch.setattr("relbranch.history.limits.MOST_COMMITS", 1)
    assert "holds 2 commits, and the limit is 1" in project.run("missing", "--to", "release", code=2).text


def test_a_merge_is_not_blamed_for_what_others_took_out(project):
    repo = project.repo
    repo.commit("Next version", {"a": numbered(l25="next"), "b": numbered(l25="next")})
    project.on("release", "Try", {"a": numbered(l4="an attempt")})
    project.on("release", "Give up", {"a": numbered()})
    project.on("release", "Fix", {"b": numbered(l4="a fix")})
    repo.git("merge", "-q", "-m", "Merge branch 'release'", "release")
    repo.commit("Rewrite", {"b": "all new\n"})
    assert sources(project, "--from", "release", to="main") == []


@pytest.mark.parametrize(
    ("words", "is_cited"),
    [
        ('Fixes: {commit} ("Cache")', True),
        ("This was introduced\nby #1.", True),
        (f"A follow-up to {CHANGE_ID}.", True),
        ("It looks like #1.", False),
        ("Fixes other/project#1.", False),
        ("Fixes: {unshipped}", False),
    ],
)
@pytest.mark.parametrize("is_backport", [False, True])
def test_a_fix_says_which_commit_of_the_branch_it_cites(project, words, is_cited, is_backport):
    repo = project.repo
    shipped = repo.commit(f"Cache (#1)\n\nChange-Id: {CHANGE_ID}", {"a": numbered(l4="cached")})
    project.pick("release", "-x", shipped) if is_backport else repo.branch("release")
    unshipped = squash(repo, 2, {"b": numbered(l4="cached")})
    open_pull(repo, 3, (f"Mend\n\n{words.format(commit=shipped[:12], unshipped=unshipped)}", {"c": "1\n"}))
    merge(repo, 3)
    cited = [each["commits"] for each in rows(project)[-1]["advice"] if each["kind"] == "cites"]
    assert len(cited) == is_cited and all(each in ([shipped], [repo.rev("release")]) for each in cited)


@pytest.mark.parametrize("cited", [CHANGE_ID, CHANGE_ID[:10], "{commit}"])
def test_a_follow_up_may_cite_a_commit_of_the_merge_or_its_change_id(project, cited):
    repo = project.repo
    (own,) = open_pull(repo, 1, (f"Retry\n\nChange-Id: {CHANGE_ID}", {"a": numbered(l4="retry")}))
    merge(repo, 1, 'Merge "Retry"')
    later = repo.commit(f"Bound the retries\n\nAfter {cited.format(commit=own)}.", {"b": "3\n"})
    assert [(each["kind"], each["commits"]) for each in rows(project)[0]["advice"]] == [
        ("follow-up", [later])
    ]


@pytest.mark.parametrize("names_it", [True, False])
def test_the_first_tag_may_be_years_older_than_upstreams_commit(project, names_it):
    repo, fix = project.repo, {"a": numbered(l4="the data is kept")}
    repo.git("tag", "v1.0")
    repo.switch("release")
    hotfix = commit_on(repo, "2024-02-01", "Stop losing data", fix)
    repo.git("tag", "v1.0.1")
    repo.switch("main")
    ported = commit_on(
        repo, "2026-02-01", "Keep it" + f"\n\n(cherry picked from commit {hotfix})" * names_it, fix
    )
    repo.git("tag", "v2.0")
    found = project.json("where", ported, "--tags", "v*")["changes"][0]
    assert (found["tag"], found["doubtful_tags"]) == ("v1.0.1", [])
