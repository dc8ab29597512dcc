"""From a PR's number to its commits."""

import pytest

from tests.support.landing import copybara, import_message, merge, open_pull, revert, squash
from tests.support.repos import numbered

pytestmark = pytest.mark.quick


@pytest.fixture
def lib(world):
    world.start({"f": numbered(), "g": numbered()})
    return world


def entry_for(world, pick, code=0):
    world.write_manifest(pick)
    return world.json("check", code=code)["entries"][0]


def three_commits(repo, number=7):
    return open_pull(repo, number, *((f"Part {part}", {f"part{part}": f"{part}\n"}) for part in range(3)))


def test_a_squash_is_one_commit(lib):
    three_commits(lib.repo)
    squash(lib.repo, 70, {"x": "x\n"}, "Follows (#7) and is another")
    lib.repo.commit("Unrelated", {"y": "y\n"})
    landed = squash(lib.repo, 7, {f"part{part}": f"{part}\n" for part in range(3)})
    assert entry_for(lib, 7)["sources"] == [landed]


@pytest.mark.parametrize(
    "message",
    [
        None,
        "Merge #7",
        "merge #7 into owner/lib:main",
        "A title, as a merge queue writes it (#7)",
        "Merge branch 'topic'",
    ],
)
def test_a_merge_commit_is_picked_against_its_first_parent(lib, message):
    three_commits(lib.repo)
    lib.repo.commit("Unrelated", {"y": "y\n"})
    landed = merge(lib.repo, 7, message)

    assert entry_for(lib, 7)["sources"] == [landed]
    lib.repo.switch("oracle", "release")
    assert lib.json("check")["tree"] == lib.repo.tree(lib.repo.pick("-m1", landed))


def test_the_head_of_a_merged_pull_request_gives_its_own_commits(lib):
    own = three_commits(lib.repo)
    merge(lib.repo, 7)
    assert entry_for(lib, {"pr": 7, "head": own[1]})["sources"] == own[:2]


@pytest.mark.parametrize("dropped", [False, True])
def test_a_rebase_merge_is_exactly_the_landed_commits(lib, dropped):
    own = three_commits(lib.repo)
    lib.repo.commit("Unrelated", {"part1": "1\n"} if dropped else {"y": "y\n"})
    landed = [lib.repo.pick(commit) for commit in own if not (dropped and commit == own[1])]
    lib.repo.commit("Later", {"z": "z\n"})
    assert entry_for(lib, 7)["sources"] == landed


def test_a_rebase_merge_that_lacks_a_commit_is_refused(lib):
    own = three_commits(lib.repo)
    lib.repo.commit("Unrelated", {"y": "y\n"})
    lib.repo.pick(own[0], own[2])
    lib.write_manifest(7)
    assert f"without its commit {own[1][:10]}" in lib.run("check", code=1).text


def test_a_fast_forward_is_refused_offline(lib):
    lib.repo.git("merge", "-q", "--ff-only", three_commits(lib.repo)[-1])
    lib.write_manifest(7)
    assert "does not show where it began" in lib.run("check", code=1).text


@pytest.mark.parametrize("count", [31, 101, 251])
def test_all_commits_of_a_long_pull_request_are_picked(lib, count):
    stream = f"reset refs/pull/7/head\nfrom {lib.base}\n" + "".join(
        f"commit refs/pull/7/head\ncommitter A <a@b> {n} +0000\ndata 5\nPart\nM 100644 inline part{n}\ndata 0\n"
        for n in range(count)
    )
    lib.repo.git("fast-import", "--quiet", stdin=stream.encode())
    entry = entry_for(lib, 7)
    assert (len(entry["commits"]), entry["landing"]) == (count, "open")


def test_an_edit_made_in_a_merge_from_main_is_not_lost(lib):
    repo = lib.repo
    (first,) = open_pull(repo, 7, ("The work", {"f": numbered(l3="work")}))
    repo.commit("Main moves on", {"g": numbered(l3="main")})
    repo.switch("topic", first)
    repo.git("merge", "-q", "--no-commit", "main")
    head = repo.commit("Merge main", {"f": numbered(l3="work", l20="made in the merge")})
    repo.git("update-ref", "refs/pull/7/head", head)
    lib.write_manifest(7)

    lib.run("build")
    lib.run("check", "--locked")

    assert lib.clone.show("picks/release", "f").decode() == numbered(l3="work", l20="made in the merge")
    assert lib.clone.show("picks/release", "g").decode() == numbered()
    assert lib.clone.git("log", "-1", "--format=%s", "picks/release") == "The work"


def test_a_forks_own_pull_request_is_found_on_its_release_branches(lib):
    squash(lib.repo, 939, {"upstream": "u\n"})
    lib.repo.switch("older-release", lib.base)
    landed = squash(lib.repo, 939, {"fork": "f\n"})
    lib.repo.switch("newer-release", "main")
    lib.repo.pick("-x", landed)
    assert entry_for(lib, {"pr": "fork/lib#939"})["sources"] == [landed]


def test_two_squashes_with_one_number_are_refused(lib):
    squash(lib.repo, 7, {"a": "a\n"})
    squash(lib.repo, 7, {"b": "b\n"})
    lib.write_manifest(7)
    assert "acme/lib#7 is claimed by" in lib.run("check", code=1).text


DECOYS = {
    "another project's number": import_message(7, project="tensorflow/tensorflow"),
    "a second number in the subject": import_message(8, title="Unblock CI after PR #7"),
    "a body line that starts with the number": import_message(8, body="PR #7: introduced a cast"),
    "a nested import": import_message(8, body=import_message(7), review=7),
    "a longer number": import_message(70),
    "a future trailer": "Internal\n\nFUTURE_COPYBARA_INTEGRATE_REVIEW=https://github.com/acme/lib/pull/7\n",
    "a title that ends in a number": import_message(8, title="Port a fix (#7)"),
    "a quoted revert of its own commit": import_message(
        8, listed=[("cd" * 20, "x")], body=f"This reverts commit {'cd' * 20}."
    ),
    "a revert in name only": import_message(8, body="We may have to revert PR #7 later."),
}


@pytest.mark.parametrize("decoy", DECOYS)
def test_misleading_imports_are_not_the_pull_request(lib, decoy):
    lib.repo.commit(DECOYS[decoy], {"before": "b\n"})
    lib.write_manifest(7)
    assert "cannot find acme/lib#7" in lib.run("check", code=2).text

    landed = copybara(lib.repo, 7, {"fix": "fix\n"}, title="A title that is cut sho…")
    lib.repo.commit(DECOYS[decoy], {"after": "a\n"})
    assert entry_for(lib, 7)["sources"] == [landed]


def test_an_import_without_its_subject_is_found_by_its_trailer(lib):
    landed = lib.repo.commit(
        "Fix the build\n\n" + import_message(7).partition("Merging")[2], {"fix": "fix\n"}
    )
    assert entry_for(lib, 7)["sources"] == [landed]


def test_an_import_split_over_several_commits_is_all_of_them(lib):
    parts = [copybara(lib.repo, 7, {f"part{part}": f"{part}\n"}) for part in range(3)]
    assert entry_for(lib, 7)["sources"] == parts


REVERTS = {
    "git's own": None,
    "Copybara's": "Reverts {commit}\n\nPiperOrigin-RevId: 5\n",
    "only in the body": "Enable something else\n\nReverts {commit}\n\nPiperOrigin-RevId: 5\n",
    "by changelist": "Reverts changelist {changelist}\n\nPiperOrigin-RevId: 5\n",
    "in prose": import_message(8, body="That was a workaround.\n\nThis reverts PR #7."),
    "by subject": 'Revert "PR #7: A fix" (#9)\n',
    "as one of several": "Back\n\nThis reverts commits 0123456789 and\n{commit}.\n",
    "by URL": "Revert https://github.com/acme/lib/pull/7 due to segfaults\n",
    "keeping the subject": import_message(7).partition("COPYBARA")[0]
    + "Reverts {commit}\n\nPiperOrigin-RevId: 5\n",
}


def land_and_revert(repo, wording):
    landed = copybara(repo, 7, {"f": numbered(l5="the fix")})
    changelist = repo.git("log", "-1", "--format=%B").split()[-1]
    return landed, revert(
        repo, landed, REVERTS[wording] and REVERTS[wording].format(commit=landed, changelist=changelist)
    )


@pytest.mark.parametrize("wording", REVERTS)
def test_a_reverted_pull_request_is_a_finding_unless_forced(lib, wording):
    landed, reverted = land_and_revert(lib.repo, wording)

    entry = entry_for(lib, 7, code=1)

    assert entry["sources"] == [landed]
    assert [(each["kind"], each["commits"]) for each in entry["advice"]] == [("reverted", [reverted])]
    lib.run("build", code=1)
    assert lib.clone.refs() == ""
    assert entry_for(lib, {"pr": 7, "force": "We need it."})["status"] == "picked"


@pytest.mark.parametrize("how", ["git", "Copybara", "a second import"])
def test_the_reland_is_chosen(lib, how):
    _, reverted = land_and_revert(lib.repo, "Copybara's")
    if how == "a second import":
        reland = copybara(lib.repo, 7, {"f": numbered(l5="the fix", l20="and its repair")})
    else:
        reland = revert(lib.repo, reverted, f"Reverts {reverted}\n" if how == "Copybara" else None)

    entry = entry_for(lib, 7)

    assert (entry["sources"], entry["advice"]) == ([reland], [])
    revert(lib.repo, reland)
    assert entry_for(lib, 7, code=1)["advice"][0]["kind"] == "reverted"


def test_a_revert_that_reads_like_the_import_of_a_merged_pull_request_is_not_it(lib):
    open_pull(lib.repo, 7, ("The fix", {"f": numbered(l5="the fix")}))
    landed = merge(lib.repo, 7)
    lib.repo.commit(REVERTS["keeping the subject"].format(commit=landed), {"f": numbered()})

    entry = entry_for(lib, 7, code=1)

    assert (entry["sources"], entry["advice"][0]["kind"]) == ([landed], "reverted")


def test_a_revert_of_a_merged_pull_requests_first_commit_is_seen(lib):
    own = open_pull(
        lib.repo, 7, ("The fix", {"f": numbered(l5="the fix")}), ("A note", {"g": numbered() + "n"})
    )
    merge(lib.repo, 7)
    revert(lib.repo, own[0])
    assert entry_for(lib, 7, code=1)["advice"][0]["kind"] == "reverted"


def test_parallel_commits_that_revert_each_other_end(lib):
    lib.repo.switch("side", lib.base)
    squash(lib.repo, 8, {"a": "x\n", "f": numbered(l1="y"), "g": None}, "Revert #7")
    lib.repo.switch("main")
    lib.repo.commit("Before", {"a": "x\n", "f": numbered(l1="y"), "g": None})
    landed = squash(lib.repo, 7, {"a": None, "f": numbered(), "g": numbered()}, "Revert #8")
    lib.repo.git("merge", "-q", "-s", "ours", "side")
    assert entry_for(lib, 7, code=None)["sources"] == [landed]


def test_a_forks_merge_on_a_side_branch_is_not_upstreams_pull_request(lib):
    open_pull(lib.repo, 7, ("The fork's seventh", {"theirs": "t\n"}))
    lib.repo.switch("fork", "main")
    merge(lib.repo, 7)
    lib.repo.git("update-ref", "refs/pull/8/head", "fork")
    own = open_pull(lib.repo, 7, ("Upstream's seventh", {"ours": "o\n"}))
    merge(lib.repo, 8)
    assert entry_for(lib, 7)["sources"] == own


def test_an_upstream_given_by_path_is_the_project_that_most_imports_name(lib):
    landed = [copybara(lib.repo, number, {f"own{number}": "o\n"}) for number in (5, 6, 7)]
    for number in (7, 8):
        copybara(lib.repo, number, {f"other{number}": "o\n"}, project="another/project")

    lib.write_manifest(7, upstream=str(lib.repo))
    assert lib.json("check")["entries"][0]["sources"] == landed[-1:]
    lib.write_manifest(8, upstream=str(lib.repo))
    assert "is a PR of another/project" in lib.run("check", code=2).text


def test_an_import_from_before_a_rename_is_known_by_its_head(lib):
    (own,) = open_pull(lib.repo, 7, ("The fix", {"fix": "fix\n"}))
    landed = copybara(lib.repo, 7, {"fix": "fix\n"}, listed=[(own, "The fix")], project="old/name")
    assert entry_for(lib, 7)["sources"] == [landed]


def test_a_number_is_not_believed_against_the_pull_requests_head(lib):
    """lerna/lerna#3498: imported history keeps the numbers of its old repository."""
    own = open_pull(lib.repo, 7, ("Check the length", {"f": numbered(l5="checked")}))
    imported = squash(lib.repo, 7, {"viewer/colours": "red\ngreen\n"}, "Add a colour table")
    lib.write_manifest(7)
    message = lib.json("check", code=1)["error"]["message"]
    assert imported[:10] in message and own[0][:10] in message

    assert entry_for(lib, {"pr": 7, "head": own[0]})["sources"] == own
    landed = squash(lib.repo, 7, {"f": numbered(l5="checked")}, "Check the length")
    assert entry_for(lib, 7)["sources"] == [landed]


def test_a_rebase_is_not_taken_for_a_squash_of_its_last_commit(lib):
    """kiegroup/git-backporting#213"""
    own = open_pull(
        lib.repo, 7, ("Reader", {"a": "a\n"}), ("Writer", {"b": "b\n"}), ("News (#7)", {"NEWS": "n\n"})
    )
    lib.repo.commit("Unrelated", {"y": "y\n"})
    landed = [lib.repo.pick(commit) for commit in own]
    assert entry_for(lib, 7)["sources"] == landed


@pytest.mark.parametrize("has_head", [False, True])
def test_commits_that_share_a_pull_requests_url_are_all_of_it(lib, has_head):
    """nodejs/Release#313"""
    if has_head:
        three_commits(lib.repo)
    message = "Part {}\n\nPR-URL: https://github.com/acme/lib/pull/7\nReviewed-By: A <a@b>\n"
    landed = [lib.repo.commit(message.format(part), {f"part{part}": f"{part}\n"}) for part in range(3)]
    assert entry_for(lib, 7)["sources"] == landed
    assert lib.json("where", 7)["changes"][0]["branches"]["release"]["status"] == "absent"


def test_a_trailer_that_a_message_quotes_is_no_trailer(lib):
    lib.repo.commit(
        "Other\n\nPR-URL: https://github.com/acme/lib/pull/7\n\nis what broke it.\n", {"x": "x\n"}
    )
    lib.write_manifest(7)
    assert "cannot find acme/lib#7" in lib.run("check", code=2).text


def test_an_open_pull_request_stacked_on_a_squashed_one_is_its_own_commits(lib):
    """korthout/backport-action#700"""
    lower = open_pull(
        lib.repo, 1, ("Add a limit", {"f": numbered(l4="10")}), ("Raise it", {"f": numbered(l4="20")})
    )
    upper = open_pull(lib.repo, 2, ("Enforce it", {"f": numbered(l4="20", l5="enforced")}), start=lower[-1])

    def squash_with_first_authorship(commits, subject, files):
        lib.repo.write(files)
        author, date = lib.repo.git("log", "-1", "--format=%an <%ae>%n%aD", commits[0]).split("\n")
        lib.repo.git("commit", "-qam", subject, f"--author={author}", f"--date={date}")
        return lib.repo.rev("HEAD")

    squash_with_first_authorship(lower, "Add a limit (#1)", {"f": numbered(l4="20")})
    lib.write_manifest(1, 2)

    assert lib.json("build")["entries"][1]["sources"] == upper
    assert lib.clone.show("picks/release", "f").decode() == numbered(l4="20", l5="enforced")

    # Two of its head's commits now have namesakes on main, which is still no rebase.
    landed = squash_with_first_authorship(upper, "Enforce it (#2)", {"f": numbered(l4="20", l5="enforced")})
    assert lib.json("build", "--update")["entries"][1]["sources"] == [landed]


@pytest.mark.parametrize(
    "body, title", [("Guard the lock", "Guard the lock"), ("PiperOrigin-RevId: 5", "Part 0")]
)
def test_a_merged_pull_request_is_shown_under_its_own_title(lib, body, title):
    three_commits(lib.repo)
    merge(lib.repo, 7, f"Merge pull request #7 from someone/topic\n\n{body}")
    lib.write_manifest()
    lib.run("add", 7)

    assert lib.json("where", 7)["changes"][0]["subject"] == title
    for text in (lib.manifest.read_text(), lib.run("check").text, lib.json("describe")["body"]):
        assert title in text and "Merge pull request" not in text


@pytest.mark.parametrize("name", ["20250101", "deadbeef"])
def test_a_ref_wins_over_an_id_that_it_looks_like(lib, name):
    lib.repo.git("tag", name)
    squash(lib.repo, 7, {"x": "x\n"})
    lib.write_manifest(7, base=name)
    assert lib.json("build")["base"] == lib.base

    lib.repo.git("tag", "-f", name, "main")
    assert lib.json("check", "--locked")["base"] == lib.base


def test_a_commits_url_is_looked_up_in_the_repository_that_it_names(lib):
    third = lib.repo.clone(lib.folder / "third")
    commit = third.commit("Theirs alone", {"x": "x\n"})
    url = f"https://github.com/third/lib/commit/{commit}"
    lib.write_manifest(url)
    assert "third/lib" in lib.run("check", code=3).text

    lib.mirrors["third/lib"] = third
    assert entry_for(lib, url)["sources"] == [commit]


def test_follow_ups_are_named_until_the_branch_has_them(lib):
    lib.repo.commit("An older mention of #7", {"older": "o\n"})
    landed = squash(lib.repo, 7, {"fix": "fix\n"})
    by_id = squash(lib.repo, 8, {"a": "a\n"}, f"Repair\n\nFixes: {landed[:12]} (A fix)\n")
    by_number = squash(lib.repo, 9, {"b": "b\n"}, "Follow-up to #7")
    lib.repo.commit("About other/project#7 and #70", {"c": "c\n"})

    assert [each["commits"] for each in entry_for(lib, 7)["advice"]] == [[by_id], [by_number]]
    lib.write_manifest(7, by_id, {"pr": 9, "skip": "Not needed."})
    assert lib.json("check")["entries"][0]["advice"] == []
