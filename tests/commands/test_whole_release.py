"""Two rounds of one release from end to end, and then the same with the server failing."""

import copy
import shutil

import pytest

from tests.pins.consumers import packed, sha256
from tests.support.github.site import WORK

PINS = "pins/main/lib"
WORDS = "A reviewer's own words."


def two_rounds(site, run):
    """`run(command, *arguments)` runs relbranch until it succeeds."""
    site.add_consumer()
    site.source.switch("unmerged", site.base)
    site.upstream.take(site.source, site.source.commit("Not merged yet", {"new": "1\n"}), "unmerged")
    site.upstream.open_pull("unmerged", number=4).review("ann")
    site.fork.take(site.source, site.landed[1], "by-hand")
    by_hand = site.fork.open_pull("by-hand", "release")
    site.write(1, 4, pull_request={"labels": ["rocm"], "reviewers": ["ann"], "supersedes": [1]})

    run("build")
    run("publish", "--close-superseded")
    pull = site.pull
    assert (by_hand.state, len(by_hand.comments), pull.labels, pull.reviewers) == (
        "closed",
        1,
        ["rocm"],
        ["ann"],
    )
    pull.review("ann", "CHANGES_REQUESTED")
    pull.body = f"{WORDS}\n\n{pull.body}"
    run("add", "2")
    run("build")
    run("publish")
    assert site.subjects() == ["Fix 1 (#1)", "Not merged yet", "Fix 2 (#2)"]
    assert (site.pull, pull.reviewers) == (pull, [])
    assert pull.body.startswith(WORDS)
    assert "acme/lib#2" in pull.body
    first = merge_and_pin(site, run)

    run("add", "3")
    run("build", "--update")
    run("publish")
    assert [site.fork.rev(f"{commit}^") for commit in site.pull.commits] == [first]
    merge_and_pin(site, run)
    assert site.fork.git("ls-tree", "--name-only", "release").split() == [
        "core",
        "fix1",
        "fix2",
        "fix3",
        "new",
    ]
    assert [each.branch for each in site.fork.pulls.values()] == ["by-hand", WORK, WORK]
    assert [each.branch for each in site.app.pulls.values()] == [PINS, PINS]
    assert site.json("status")["done"]


def merge_and_pin(site, run):
    merged = site.pull.merge("squash")
    run("pin")
    run("publish")
    (pull,) = (each for each in site.app.pulls.values() if each.state == "open")
    pull.merge("squash")
    pin = site.app.show("main", "third_party/lib/revision.bzl").decode()
    assert f'"{merged}"' in pin
    assert f'"{sha256(packed(site.fork, merged))}"' in pin
    return merged


def test_two_rounds_of_a_release(far_site):
    two_rounds(far_site, far_site.run)


class Checkpoint:
    """Everything on disk and on the server, to go back to."""

    def __init__(self, site, folders, store):
        self.repos = list(site.github.repos.values())
        self.pulls = [[(pull, _fields(pull)) for pull in repo.pulls.values()] for repo in self.repos]
        self.copies = {folder: store / str(index) for index, folder in enumerate(folders)}
        for folder, kept in self.copies.items():
            _replace(kept, folder)

    def restore(self):
        for folder, kept in self.copies.items():
            _replace(folder, kept)
        for repo, pulls in zip(self.repos, self.pulls, strict=True):
            repo.pulls = {pull.number: pull for pull, _ in pulls}
            for pull, fields in pulls:
                vars(pull).update(
                    {name: copy.copy(v) if isinstance(v, list) else v for name, v in fields.items()}
                )


def _fields(pull):
    return {name: list(value) if isinstance(value, list) else value for name, value in vars(pull).items()}


def _replace(folder, source):
    shutil.rmtree(folder, ignore_errors=True)
    if source.exists():
        shutil.copytree(source, folder, symlinks=True)


class Trials:
    """Runs a command once for each failure, from the same start, and once more after it.

    Each pair must end just as the undisturbed command does. So the rest of the scenario follows from any of them.
    """

    def __init__(self, site, home, store, failures):
        self.site, self.store, self.failures, self.count = site, store, failures, 0
        self.folders = [site.github.folder, site.manifest.parent, home / "cache", home / "state"]

    def __call__(self, *command):
        site, github = self.site, self.site.github
        start, seen = Checkpoint(site, self.folders, self.store), len(github.requests)
        site.run(*command)
        expected, requests = self._outcome(), github.requests[seen:]
        for index, request in enumerate(requests):
            for how, after, times in self.failures(index, request):
                start.restore()
                github.calls_left, due = 5000, len(github.requests) + index
                github.fail(lambda _, due=due: len(github.requests) > due, how, after=after, times=times)
                failed = site.run(*command, code=None)
                github.faults.clear()
                where = f"{command} at request {index}, {request}: {how}\n{failed.text}"
                assert failed.code in (0, 3), where
                if failed.code:
                    site.run(*command)
                assert self._outcome() == expected, where
                self.count += 1

    def _outcome(self):
        files = {path.name: path.read_bytes() for path in self.site.manifest.parent.iterdir()}
        return self.site.picture(), files


def is_write(request):
    return request.method != "GET" and not request.path.endswith("git-upload-pack")


def test_a_write_whose_answer_is_lost_is_not_repeated(site, sealed, tmp_path_factory):
    def failures(index, request):
        return [(502, True, 1)] if is_write(request) else []

    site.fork.take(site.source, site.landed[1], "by-hand")
    site.fork.open_pull("by-hand", "release")
    site.build(1, pull_request={"labels": ["rocm"], "reviewers": ["ann"], "supersedes": [1]})
    trials = Trials(site, sealed, tmp_path_factory.mktemp("checkpoint"), failures)
    trials("publish", "--close-superseded")
    assert trials.count == 6


@pytest.mark.github_spec
def test_two_rounds_complete_with_a_failure_at_each_request_in_turn(
    far_site, sealed, tmp_path_factory, record_property
):
    def failures(index, request):
        # The server stays down, so that trying again within the run cannot hide the failure.
        yield (502, "drop", 429)[index % 3], False, 999
        if is_write(request):
            yield from [("drop", True, 1), (502, True, 999)]

    trials = Trials(far_site, sealed, tmp_path_factory.mktemp("checkpoint"), failures)
    two_rounds(far_site, trials)
    record_property("failures", trials.count)
    assert trials.count > 200
