"""A release's repositories on the fake: upstream acme/lib, its fork fork/lib, and the consumer acme/app."""

import os

import yaml

from tests.pins.consumers import three_files
from tests.support.repos import Repo, numbered

WORK = "picks/release"


class Site:
    def __init__(self, github, folder, cli):
        self.github, self.folder, self.cli = github, folder, cli
        self.source = Repo.init(folder / "source")
        self.base = self.source.commit("Start", {"core": numbered()})
        self.source.branch("release")
        self.upstream = github.create("acme/lib", self.source)
        self.fork = github.create("fork/lib", parent=self.upstream)
        self.manifest = folder / "manifests/release.yaml"
        self.manifest.parent.mkdir()
        self.options = []
        self.keys = {"schema": 1, "repo": "fork/lib", "upstream": "acme/lib", "branch": "release"}

    def land(self, number, title=None, files=None, **details):
        """An upstream PR, squashed."""
        message = f"{title or f'Fix {number}'} (#{number})"
        commit = self.source.commit(message, files or {f"fix{number}": f"{number}\n"}, **details)
        self.upstream.branch("main", commit)
        return commit

    def add_consumer(self):
        source = Repo.init(self.folder / "app")
        source.commit("Start", three_files(server=self.github.url))
        self.app = self.github.create("acme/app", source)
        if "RELBRANCH_MIRRORS" in os.environ:
            os.environ["RELBRANCH_MIRRORS"] += f" acme/app={self.app}"
        self.keys["consumers"] = {"app": {"repo": "acme/app", "branch": "main", "dependency": "lib"}}

    def write(self, *picks, **keys):
        """A pick is a PR's number or a mapping. The keys stay for later calls."""
        self.keys |= {key.replace("_", "-"): value for key, value in keys.items()}
        entries = [pick if isinstance(pick, dict) else {"pr": pick} for pick in picks]
        self.manifest.write_text(yaml.safe_dump(self.keys | {"picks": entries}, sort_keys=False))

    def build(self, *picks, **keys):
        self.write(*picks, **keys)
        return self.json("build")

    def clone(self, *options):
        """A clone of the fork, which later commands work in."""
        path = self.folder / "clone"
        self.source.git("clone", "-q", "--template=", *options, self.fork.url, path)
        self.options = ["--repo", path]
        return Repo(path)

    def colleague_pushes(self, branch, message="A colleague's fix", files=None, *, hosted=None, amend=False):
        hosted = hosted or self.fork
        theirs = hosted.clone(self.folder / f"colleague{next(self.github.ids)}", "-b", branch)
        theirs.commit(message, files or {"theirs": "1\n"}, author="Colleague <colleague@example.com>")
        if amend:
            theirs.git("reset", "-q", "--soft", "HEAD~")
            theirs.git("commit", "-q", "--amend", "--no-edit")
        hosted.take(theirs, "HEAD", branch)
        return theirs.rev("HEAD")

    def run(self, command, *arguments, code=0):
        return self.cli(command, self.manifest, *arguments, *self.options, code=code)

    def json(self, command, *arguments, code=0):
        return self.run(command, *arguments, "--json", code=code).json

    def steps(self, *arguments):
        """Publishes, and gives the kinds of its steps."""
        return [step["kind"] for step in self.json("publish", *arguments)["steps"]]

    def subjects(self, branch=WORK):
        return self.fork.git("log", "--reverse", "--format=%s", f"{self.base}..{branch}").splitlines()

    @property
    def pull(self):
        """The fork's one open PR."""
        (pull,) = (each for each in self.fork.pulls.values() if each.state == "open")
        return pull

    def picture(self):
        """All that is on the server, apart from times."""
        fields = ("branch", "base", "state", "head", "title", "body", "labels", "reviewers", "comments")
        return {
            slug: (repo.refs(), [[getattr(pull, name) for name in fields] for pull in repo.pulls.values()])
            for slug, repo in self.github.repos.items()
        }
