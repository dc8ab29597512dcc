"""acme/lib on the fake, with three release branches, a merged PR #5, and a clone of it."""

from tests.support.processes import Process
from tests.support.repos import Repo, numbered

BRANCHES = ("release-1.1", "release-1.2", "release-1.3")


class BackportSite:
    def __init__(self, github, folder, cli):
        self.github, self.folder, self.cli = github, folder, cli
        self.source = Repo.init(folder / "source")
        self.source.commit("Start", {"f": numbered()})
        for branch in BRANCHES:
            self.source.branch(branch)
        self.fix = self.source.commit("Fix a crash (#5)", {"f": numbered(l5="fixed")})
        self.lib = github.create("acme/lib", self.source)
        self.source_pull = self.lib.merged_pull(5, self.fix)
        self.options = [f"--mirror=acme/lib={self.lib}"]
        self.new_clone()

    def new_clone(self, hosted=None):
        hosted = hosted or self.lib
        self.clone = hosted.clone(self.folder / f"clone{next(self.github.ids)}")
        self.clone.git("remote", "set-url", "origin", hosted.url)

    def push(self, branch, files, message="Someone's commit"):
        self.source.git("fetch", "-q", self.lib, branch)
        self.source.git("checkout", "-q", "--detach", "FETCH_HEAD")
        commit = self.source.commit(message, files, author="Colleague <colleague@example.com>")
        self.lib.take(self.source, commit, branch)
        return commit

    def command(self, *arguments):
        return ["backport", "5", *arguments, "--repo", str(self.clone), *self.options]

    def publish(self, *arguments, to="release-*", code=0):
        """Gives the document's branches."""
        command = self.command("--to", to, "--publish", "--json", *arguments)
        return self.cli(*command, code=code).json["branches"]

    def start(self, *arguments):
        return Process(*self.command(*arguments))

    @property
    def opened(self):
        """Every PR but the source, oldest first."""
        return [pull for pull in self.lib.pulls.values() if pull is not self.source_pull]

    def url(self, pull):
        return f"{self.lib.web_url}/pull/{pull.number}"

    def assert_three_linked_pulls(self):
        assert sorted(pull.base for pull in self.opened) == list(BRANCHES)
        for pull in self.opened:
            others = [each for each in self.lib.pulls.values() if each is not pull]
            assert all(f"({self.url(each)})" in pull.body for each in others), pull.body
            assert (pull.title, len(pull.commits)) == (f"[{pull.base}] Fix a crash", 1)
            assert self.lib.show(pull.head, "f").decode() == numbered(l5="fixed")
