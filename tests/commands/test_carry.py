"""`carry`: every change gets one fate. Nothing vanishes, and nothing is doubled."""

from pathlib import Path

import pytest

from relbranch.manifest.reader import read_manifest
from tests.support.clones import Project
from tests.support.landing import copybara, revert, squash
from tests.support.repos import lines, numbered

pytestmark = pytest.mark.quick


@pytest.fixture
def project(tmp_path, cli):
    project = Project(tmp_path, cli, {name: numbered() for name in "abcdefg"})
    project.new, project.old = tmp_path / "next.yaml", tmp_path / "release.yaml"
    return project


def carry(project, onto="main", source=None, code=0):
    source = source or f"{project.base}..release"
    return project.json("carry", project.new, "--from", source, "--onto", onto, code=code)["entries"]


def fates(entries):
    return [(each["fate"], each["by"]) for each in entries]


def write_old(project, picks, rest=""):
    project.old.write_text(f"schema: 1\nrepo: ./project\nbranch: release\npicks: {picks}\n{rest}")


def test_each_commit_of_a_range_gets_its_fate(project):
    """The twin of carrying ROCm's branch for JAX 0.9.1 to the base of 0.9.2."""
    repo = project.repo
    taken = squash(repo, 1, {"a": numbered(l5="fix")})
    project.pick("release", "-x", taken)
    project.on("release", "Ours, then upstream's", {"b": numbered(l5="same")})
    squash(repo, 2, {"b": numbered(l5="same")}, "Under another title")
    project.on("release", "An early version", {"c": numbered(l5="one", l6="two", l7="early")})
    copybara(repo, 3, {"c": numbered(l5="one", l6="two", l7="reviewed")}, title="An early version")
    workaround = project.on("release", "A workaround", {"d": numbered(l5="workaround")})
    own = project.on("release", "Release only", {"e": numbered(l5="ours")})
    repo.switch("release")
    undone = revert(repo, workaround)
    repo.switch("main")
    clashing = project.on("release", "In upstream's way", {"f": numbered(l5="ours")})
    onto = repo.commit("Something else", {"f": numbered(l5="theirs")})
    project.pick("release", "-x", squash(repo, 4, {"g": numbered(l5="later")}, "After the base"))

    entries = carry(project, onto, code=1)

    assert fates(entries) == [
        ("upstreamed", "#1"),
        ("upstreamed", "#2"),
        ("replaced", "#3"),
        ("cancelled", undone),
        ("carried", None),
        ("cancelled", workaround),
        ("conflict", None),
        ("carried", None),
    ]
    assert [each["sources"][0] for each in entries] == repo.git(
        "rev-list", "--reverse", f"{project.base}..release"
    ).split()
    assert entries[6]["evidence"].endswith(f"where the new base has {onto[:10]}")
    checked = project.json("check", project.new, code=1)
    assert [(each["ref"], each["status"]) for each in checked["entries"]] == [
        ("#4", "picked"),
        (own, "picked"),
        (clashing, "conflict"),
    ]
    assert checked["base"] == onto and "- pr: 4  # After the base" in project.new.read_text()


def test_a_version_that_landed_after_the_new_base_takes_its_place(project):
    onto = project.repo.commit("The next base", {"g": "new\n"})
    project.on("release", "Fix it", {"a": numbered(l5="one", l6="two", l7="early")})
    squash(project.repo, 3, {"a": numbered(l5="one", l6="two", l7="reviewed")}, "Fix it")

    assert fates(carry(project, onto)) == [("replaced", "#3")]
    assert [entry.ref for entry in read_manifest(project.new).entries] == ["#3"]


def test_a_pick_that_did_more_than_its_source_does_not_vanish(project):
    fix = squash(project.repo, 1, {"a": numbered(l5="fix")})
    project.on(
        "release",
        f"A fix (#1)\n\n(cherry picked from commit {fix})",
        {"a": numbered(l5="fix"), "b": numbered(l5="more")},
    )

    assert fates(carry(project)) == [("upstreamed", "#1"), ("carried", None)]
    assert project.clone.show(project.json("build", project.new)["head"], "b").decode() == numbered(l5="more")


def test_a_squash_is_not_replaced_by_a_version_of_only_one_of_its_changes(project):
    big = {f"l{number}": f"the large change, line {number}" for number in range(1, 20)}
    project.on("release", "Two fixes", {"a": numbered(**big), "b": numbered(l5="the small change")})
    squash(project.repo, 1, {"a": numbered(**big | {"l7": "as reviewed"})}, "The large one")

    entries = carry(project, code=1)

    assert fates(entries) == [("replaced", "#1"), ("doubtful", None)]
    assert "#1 lacks these edits to b" in entries[1]["evidence"]
    assert "small" in project.clone.show(project.json("build", project.new)["head"], "b").decode()


def test_what_only_looks_needless_below_a_conflict_is_kept(project):
    project.on("release", "Adds", {"a": numbered(l5="ours", l20="temporary")})
    project.on("release", "Takes a part out", {"a": numbered(l5="ours")})
    project.repo.commit("In the way", {"a": numbered(l5="theirs")})

    assert [each["entry"] is not None for each in carry(project, code=1)] == [True, True]


def test_a_fix_of_code_that_an_entry_in_conflict_brings_is_not_called_upstreamed(project):
    """The twin of ROCm/xla 28cd41e6c7, whose source is in both bases, and whose file the release brings back."""
    repo = project.repo
    repo.commit("The old tracer", {"tracer": numbered(l5="loud")})
    source = repo.commit("Lower the level\n\nPiperOrigin-RevId: 7", {"tracer": numbered(l5="quiet")})
    project.base = repo.commit("A new tracer", {"tracer": None})
    repo.git("branch", "-f", "release")
    project.on(
        "release", "Bring the old one back", {"tracer_v1": numbered(l5="loud"), "a": numbered(l5="ours")}
    )
    project.on(
        "release",
        f"Lower the level\n\n(cherry picked from commit {source})",
        {"tracer_v1": numbered(l5="quiet")},
    )
    repo.commit("In the way", {"a": numbered(l5="theirs")})

    assert [each["entry"] for each in carry(project, code=1)] == repo.git(
        "rev-list", "--reverse", "main..release"
    ).split()


def test_a_revert_of_upstreams_change_becomes_a_revert_entry(project):
    repo = project.repo
    project.base = broken = squash(repo, 1, {"a": numbered(l5="broken")})
    repo.switch("release", "main")
    revert(repo, broken)
    repo.switch("main")
    onto = repo.commit("Later", {"b": "new\n"})
    revert(repo, broken)

    assert [(each["fate"], each["entry"]) for each in carry(project, onto)] == [("carried", "revert #1")]
    assert project.clone.show(project.json("build", project.new)["head"], "a").decode() == numbered()
    project.new = project.folder / "later.yaml"
    assert fates(carry(project)) == [("upstreamed", None)]


def test_a_fork_that_rebases_by_merging_upstreams_tree_carries_only_its_latest_commits(project):
    """The twin of openshift/kubernetes-nmstate, whose rebase is a PR with a merge that takes upstream's tree."""
    repo = project.repo
    old = [
        project.on("release", "Carry: config", {"a": numbered(l5="old")}),
        project.on("release", "Drop: vendor", {"b": "x\n"}),
    ]
    squash(repo, 1, {"c": numbered(l5="upstream")})
    repo.switch("rebase", "main")
    repo.git("merge", "-q", "-s", "ours", "-m", "Merge the fork", "release")
    new = repo.commit("Carry: config", {"a": numbered(l5="new")})
    repo.switch("release")
    repo.git("merge", "-q", "--no-ff", "-m", "Merge pull request #506 from someone/rebase", "rebase")
    later = repo.commit("Carry: later", {"d": numbered(l5="later")})
    repo.switch("main")
    squash(repo, 2, {"e": numbered(l5="upstream")})

    entries = {each["ref"]: each["fate"] for each in carry(project)}

    assert [entries[each] for each in old] == ["cancelled"] * 2
    assert [entry.ref for entry in read_manifest(project.new).entries] == [new, later]


@pytest.mark.parametrize(("edits", "fate"), [({}, "upstreamed"), ({"d": "by hand\n"}, "doubtful")])
def test_a_true_merge_of_upstream_is_not_carried_and_edits_in_it_are_named(project, edits, fate):
    repo = project.repo
    project.on("release", "Ours", {"a": numbered(l5="ours")})
    squash(repo, 1, {"c": numbered(l5="upstream")})
    repo.switch("release")
    repo.git("merge", "-q", "--no-commit", "main")
    repo.commit("Merge upstream", edits)
    repo.switch("main")

    assert [each["fate"] for each in carry(project, code=int(bool(edits)))] == ["carried", fate]


def test_a_manifests_entries_keep_their_keys_records_and_patches(project):
    repo = project.repo
    squash(repo, 1, {"a": numbered(l5="taken")})
    onto = repo.commit("The next base", {"g": "new\n"})
    repo.commit("Not wanted", {"b": numbered(l5="first")})
    squash(repo, 2, {"b": numbered(l5="second")})
    squash(repo, 3, {"c": numbered(l5="temporary")})
    squash(repo, 4, {"d": numbered(l5="skipped")})
    repo.switch("local", project.base)
    repo.commit("A local patch", {"e": numbered(l5="local")})
    (project.folder / "local.patch").write_text(repo.git("format-patch", "-1", "--stdout") + "\n")
    repo.switch("main")
    picks = "[{pr: 1}, {group: G, picks: [{pr: 2, note: 'Why: #2'}, {pr: 3, temporary: Until May}]}, "
    picks += "{pr: 4, skip: Risky}, {patch: local.patch}]"
    write_old(
        project,
        picks,
        lines("gates: {smoke: {run: [echo, 1.10]}}", "pull-request: {supersedes: [7], labels: [release]}"),
    )
    folder = Path(project.json("resolve", project.old)["worktree"])
    (folder / "b").write_text(numbered(l5="by hand"))
    project.run("resolve", project.old, "--continue")
    project.new = project.folder / "elsewhere/next.yaml"

    entries = carry(project, onto, project.old, code=1)

    assert [each["fate"] for each in entries] == ["upstreamed", "carried", "doubtful", "carried", "carried"]
    assert "Until May" in entries[2]["evidence"]
    new, built = read_manifest(project.new), project.json("build", project.new)
    assert [each["status"] for each in built["entries"]] == ["resolved", "picked", "skipped", "picked"]
    assert (new.entries[0].group, new.entries[0].note, new.branch) == ("G", "Why: #2", "next")
    assert (new.pull_request.labels, new.pull_request.supersedes) == (("release",), ())
    assert [gate.name for gate in new.gates] == ["smoke"] and "[echo, 1.10]" in project.new.read_text()


def test_a_forced_entry_is_not_doubled_on_a_base_that_has_it(project):
    squash(project.repo, 1, {"a": numbered() + "appended\n"})
    write_old(project, "[{pr: 1, force: Needed}]")
    assert fates(carry(project, source=project.old)) == [("upstreamed", "#1")]


@pytest.mark.parametrize(
    ("source", "onto", "words"),
    [
        ("release..release", "main", "holds no commit"),
        ("old.yaml", "main", "no manifest old.yaml"),
        ("main..release", "mian", "the nearest is main"),
    ],
)
def test_bad_input_writes_nothing(project, source, onto, words):
    project.on("release", "Ours", {"a": "1\n"})
    assert words in project.run("carry", project.new, "--from", source, "--onto", onto, code=2).text
    assert sorted(each.name for each in project.folder.iterdir()) == ["clone", "project"]


def test_a_records_own_edits_do_not_vanish_with_an_entry_that_upstream_took(project):
    fix = squash(project.repo, 1, {"a": numbered(l5="fix")})
    tip = project.on(
        "release",
        f"A fix (#1)\n\n(cherry picked from commit {fix})",
        {"a": numbered(l5="fix"), "b": "ours\n"},
    )
    project.run("init", project.old, "--from", f"{project.base}..{tip}")

    entries = carry(project, source=project.old, code=1)

    assert fates(entries) == [("upstreamed", "#1"), ("doubtful", None)]
    assert "has these edits to b, and no other entry accounts for them" in entries[1]["evidence"]
    assert project.clone.show(project.json("build", project.new)["head"], "b") == b"ours\n"


def test_a_like_edit_of_upstreams_in_another_place_does_not_replace_ours(project):
    onto = project.repo.commit("The next base", {"g": "new\n"})
    ours, theirs = (
        numbered().replace(f"line {at}\n", f"line {at}\nset_timeout(seconds=5)\n") for at in (20, 10)
    )
    own = project.on("release", "In write", {"a": ours})
    squash(project.repo, 4, {"a": theirs}, "In read")
    assert [each["entry"] for each in carry(project, onto)] == [own]


def test_a_manifests_commit_and_its_revert_cancel_out(project):
    first = project.on("release", "A workaround", {"a": numbered(l5="workaround")})
    second = project.on("release", "Drop it", {"a": numbered()})
    write_old(project, f"[{{commit: '{first}'}}, {{commit: '{second}'}}]")
    assert fates(carry(project, source=project.old)) == [("cancelled", second), ("cancelled", first)]


def test_options_give_the_next_release_its_tag_and_consumer(project):
    project.on("release", "Ours", {"a": numbered(l5="ours")})
    options = ["--consumer", "acme/app", "--consumer-branch", "1.0", "--dependency", "lib", "--tag", "1.10"]
    project.run("carry", project.old, "--from", f"{project.base}..release", "--onto", project.base, *options)
    project.run("carry", project.new, "--from", project.old, "--onto", "main", "--consumer-branch", "2.0")

    old, new = map(read_manifest, (project.old, project.new))

    assert (old.tag, new.tag) == ("1.10", None)
    assert [(each.name, each.branch, each.dependency) for each in (*old.consumers, *new.consumers)] == [
        ("app", "1.0", "lib"),
        ("app", "2.0", "lib"),
    ]


@pytest.mark.parametrize("options", [["--consumer", "acme/app"], ["--dependency", "lib"]])
def test_half_a_consumer_is_refused(project, options):
    project.run(
        "carry", project.new, "--from", f"{project.base}..release", "--onto", "main", *options, code=2
    )
