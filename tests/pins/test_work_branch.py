"""A pin keeps what the consumer's work branch holds, and the pins of several manifests move in one commit."""

from types import SimpleNamespace

import pytest
import yaml

from relbranch.api import open_release
from relbranch.pins.target import Target
from relbranch.pins.written import written_pin
from tests.pins.consumers import GIT, files_in
from tests.pins.patch_cases import EDIT, NEW, OLD, diff
from tests.support.processes import signalled_runs
from tests.support.repos import Repo, numbered

RULE = (
    'git_repository(\n    name = "{0}",\n    remote = "https://github.com/acme/{0}.git",\n    commit = "{1}",\n'
    '    patches = [{2}],\n    patch_args = ["-p1"],\n)\n'
)


class TwoLibraries:
    """The repositories lib and net, which one file of app pins."""

    def __init__(self, world):
        self.world, self.old, self.new, self.repos = world, {}, {}, {}
        for name in ("lib", "net"):
            repo = self.repos[name] = world.repo if name == "lib" else Repo.init(world.folder / name)
            self.old[name] = repo.commit("Start", {"f": OLD, "name": name})
            self.new[name] = repo.commit("Fix", {"f": NEW})
        self.app = Repo.init(world.folder / "app")
        self.app.commit("Start", {"WORKSPACE": self.workspace()})
        self.clone = self.app.clone(world.folder / "clone")
        world.mirrors = {f"acme/{name}": repo for name, repo in (self.repos | {"app": self.app}).items()}

    def workspace(self, patches="", **commits):
        commits = self.old | commits
        return GIT + RULE.format("lib", commits["lib"], patches) + RULE.format("net", commits["net"], "")

    def manifest(self, name, **keys):
        consumer = {"repo": "acme/app", "branch": "main", "dependency": name} | keys
        document = {"schema": 1, "repo": f"acme/{name}", "branch": "main", "consumers": {"app": consumer}}
        path = self.world.manifest.with_name(f"{name}.yaml")
        path.write_text(yaml.safe_dump(document))
        return path

    def run(self, *arguments, code=0):
        return self.world.cli("pin", *arguments, *self.world.options()[2:], "--json", code=code).json

    def pin(self, name, *options, commit=None, clone=None, code=0):
        manifest = self.manifest(name, **{"work-branch": "bump"})
        where = ["--consumer-repo", clone or self.clone]
        return self.run(manifest, "--commit", commit or self.new[name], *where, *options, code=code)

    def pin_both(self, *options, code=0):
        commits = (word for commit in self.new.values() for word in ("--commit", commit))
        return self.run(*map(self.manifest, self.new), *commits, *options, code=code)

    def written(self, name):
        mirrors = {slug: repo.path for slug, repo in self.world.mirrors.items()}
        with open_release(self.manifest(name), mirrors=mirrors, offline=True) as release:
            pin = written_pin(release.workspace, release.manifest.consumers[0], Target(self.new[name]))
            return SimpleNamespace(commit=pin.commit, branch=pin.branch, title=pin.title)

    def by_hand(self, files, repo=None):
        repo = repo or self.clone
        repo.switch("bump")
        commit = repo.commit("Follow the new interface", files)
        repo.switch("main")
        return commit

    def subjects(self, repo=None):
        log = (repo or self.clone).git("log", "--reverse", "--format=%s", "bump", f"^{self.app.rev('main')}")
        return [subject.partition(" to ")[0] for subject in log.splitlines()]

    def pinned(self, repo=None):
        return (repo or self.clone).show("bump", "WORKSPACE").decode()


@pytest.fixture
def two(world):
    return TwoLibraries(world)


def test_a_second_manifests_pin_goes_on_top_of_the_firsts(two):
    (first,), (second,) = two.pin("lib")["consumers"], two.pin("net")["consumers"]
    assert (two.pinned(), two.subjects()) == (two.workspace(**two.new), ["Pin lib", "Pin net"])
    assert [each["commit"] for each in second["kept"]] == [first["head"]]
    assert [two.pin(name)["consumers"][0]["head"] for name in ("lib", "net")] == [second["head"]] * 2

    later = two.repos["lib"].commit("Later", {"g": "g\n"})
    two.pin("lib", commit=later)
    assert two.pinned() == two.workspace(lib=later, net=two.new["net"])


def test_a_pin_replaces_its_own_earlier_commit_unless_that_loses_a_change(two):
    later = two.repos["lib"].commit("Later", {"g": "g\n"})
    two.pin("lib")
    two.pin("lib", commit=later)
    assert (two.pinned(), two.subjects()) == (two.workspace(lib=later), ["Pin lib"])
    assert "Later" in two.pin("lib", code=1)["consumers"][0]["findings"][0]["message"]


@pytest.mark.parametrize("is_amended", [False, True])
def test_a_persons_work_is_kept(two, is_amended):
    two.pin("lib")
    theirs = two.by_hand({"main.c": "new()\n"})
    if is_amended:
        two.clone.switch("bump")
        two.clone.git("reset", "--soft", "HEAD~")
        two.clone.git("commit", "--amend", "--no-edit")
        theirs = two.clone.rev("HEAD")
        two.clone.switch("main")
    later = two.repos["lib"].commit("Later", {"g": "g\n"})
    two.pin("lib", commit=later)
    assert (two.clone.rev("bump^"), two.pinned()) == (theirs, two.workspace(lib=later))


def test_work_that_only_the_server_has_is_kept_and_its_own_pin_there_is_replaced(two):
    two.pin("lib")
    two.clone.git("push", "-q", "origin", "bump")
    elsewhere, later = two.app.clone(two.world.folder / "ci"), two.repos["lib"].commit("Later", {"g": "g\n"})
    two.pin("lib", commit=later, clone=elsewhere)
    assert two.subjects(elsewhere) == ["Pin lib"]
    two.by_hand({"main.c": "new()\n"}, two.app)
    assert "has diverged" in two.pin("net", clone=elsewhere, code=1)["error"]["message"]
    elsewhere.git("branch", "-D", "bump")
    two.pin("net", clone=elsewhere)
    assert two.subjects(elsewhere) == ["Pin lib", "Follow the new interface", "Pin net"]


def test_work_that_was_squashed_into_the_consumers_branch_is_not_kept_twice(two):
    two.pin("lib")
    two.by_hand({"main.c": "new()\n"})
    two.clone.git("push", "-q", "origin", "bump")
    two.app.commit("Meanwhile", {"x": "x\n"})
    two.app.git("merge", "-q", "--squash", "bump")
    two.app.commit("Bump lib (#3)")
    two.app.commit("Rewrite", {"main.c": "newer()\n"})
    two.pin("net")
    assert (two.subjects(), two.pinned()) == (["Pin net"], two.workspace(**two.new))


def test_work_on_an_outdated_pin_stops_the_run_and_other_commits_of_the_consumer_do_not(two):
    two.pin("net")
    two.app.commit("Meanwhile", {"x": "x\n"})
    head = two.pin("lib")["consumers"][0]["head"]
    two.clone.git("fetch", "-q")
    assert two.subjects() == ["Pin net", "Pin lib"]
    two.app.commit("Patch", {"WORKSPACE": two.workspace('"//:a.patch"'), "a.patch": EDIT})
    assert "rebase bump onto main" in two.pin("lib", code=1)["error"]["hints"][0]
    assert two.clone.rev("bump") == head


def test_a_work_branch_that_is_for_another_branch_of_the_consumer_is_left_alone(two):
    two.app.branch("stable")
    two.app.commit("Only on main", {"x": "x\n"})
    head = two.pin("lib")["consumers"][0]["head"]
    two.clone.git("push", "-q", "origin", "bump")
    stable = two.manifest("lib", branch="stable", **{"work-branch": "bump"})
    for clone in (two.clone, two.app.clone(two.world.folder / "ci")):
        error = two.run(stable, "--commit", two.new["lib"], "--consumer-repo", clone, code=1)["error"]
        assert "bump holds work for main" in error["message"]
    assert two.clone.rev("bump") == head


def test_what_an_option_settled_lasts(two):
    two.app.commit("Patch", {"WORKSPACE": two.workspace('"//:a.patch"'), "a.patch": EDIT})
    two.pin("lib", code=1)
    head = two.pin("lib", "--drop-applied")["consumers"][0]["head"]
    assert two.pin("lib")["consumers"][0]["head"] == head


def test_two_manifests_move_in_one_commit_that_each_finds_again(two, monkeypatch):
    first, second = two.pin_both("--consumer-repo", two.clone)["consumers"]
    assert (first["head"], first["branch"]) == (second["head"], "pins/main/lib")
    assert two.clone.rev("pins/main/lib^") == two.app.rev("main")
    assert two.clone.show(first["head"], "WORKSPACE").decode() == two.workspace(**two.new)
    assert two.pin_both("--consumer-repo", two.clone)["consumers"][0]["head"] == first["head"]
    monkeypatch.chdir(two.clone.path)
    for pin in map(two.written, two.new):
        assert (pin.commit, pin.branch) == (first["head"], "pins/main/lib")
        assert pin.title == f"Pin lib to {two.new['lib'][:10]} and net to {two.new['net'][:10]}"


def test_a_pin_on_the_other_manifests_branch_is_found_though_that_ones_did_not_move(two, monkeypatch):
    two.new["lib"] = two.old["lib"]
    head = two.pin_both("--consumer-repo", two.clone)["consumers"][1]["head"]
    monkeypatch.chdir(two.clone.path)
    assert two.written("net").commit == head


def test_two_manifests_move_together_or_not_at_all(two):
    two.app.write({"WORKSPACE": two.workspace('"//:a.patch"'), "a.patch": diff(OLD, numbered(l15="other"))})
    before = two.app.commit("Patch") and files_in(two.app.path)
    for where in (["--in-place", two.app], ["--consumer-repo", two.clone]):
        results = two.pin_both(*where, code=1)["consumers"]
        assert [(each["ok"], each["files"]) for each in results] == [(False, []), (True, [])]
    assert (files_in(two.app.path), two.clone.git("branch")) == (before, "* main")
    two.app.write({"WORKSPACE": two.workspace()})
    two.pin_both("--in-place", two.app)
    assert files_in(two.app.path)["WORKSPACE"] == two.workspace(**two.new)


def test_manifests_that_cannot_go_together(two):
    lib, net = two.manifest("lib"), two.manifest("net")
    rival = lib.with_name("rival.yaml")
    rival.write_text(lib.read_text())
    later = two.repos["lib"].commit("Later", {"g": "g\n"})
    assert "named twice" in two.run(lib, lib, code=2)["error"]["message"]
    assert "1 value for 2 manifests" in two.run(lib, net, "--commit", later, code=2)["error"]["message"]
    error = two.run(lib, rival, "--commit", two.new["lib"], "--commit", later, code=1)["error"]
    assert "changes the same pin" in error["message"]


@pytest.mark.kills
def test_a_killed_run_moves_both_pins_or_neither(two):
    two.world.manifest = two.manifest("net")
    commits = ["--commit", two.new["lib"], "--commit", two.new["net"]]
    arguments = ["pin", *commits, "--consumer-repo", two.clone, two.manifest("lib")]
    for _ in signalled_runs(two.world, arguments, step=3):
        if "pins" in two.clone.git("branch"):
            assert two.clone.show("pins/main/lib", "WORKSPACE").decode() == two.workspace(**two.new)
        head = two.pin_both("--consumer-repo", two.clone)["consumers"][0]["head"]
        assert two.clone.show(head, "WORKSPACE").decode() == two.workspace(**two.new)
        two.clone.git("branch", "-D", "pins/main/lib")
