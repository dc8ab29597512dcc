"""What a test does on any host."""

import yaml

from tests.support.landing import topic
from tests.support.repos import Repo


def propose(host, *names, title="Fix a crash"):
    """A PR with a commit for each file."""
    own = topic(host.source, "release", *((f"Add {name}", {name: f"{name}\n"}) for name in names))
    host.push(own[-1], f"topic-{names[0]}")
    return host.propose(f"topic-{names[0]}", title)


def land(host, *names, style="squash", **fields):
    host.merge(number := propose(host, *names, **fields), style)
    return number


def plain_clone(host, folder):
    host.source.git("clone", "-q", "--template=", host.git_url, folder)
    Repo(folder).git("remote", "set-url", "origin", host.url)
    return Repo(folder)


def files_on(host, branch):
    host.source.git("fetch", "-q", host.git_url, branch)
    return host.source.git("ls-tree", "--name-only", "FETCH_HEAD").split()


class Release:
    def __init__(self, host, cli, folder):
        self.cli, self.path = cli, folder / "release.yaml"
        self.keys = {"schema": 1, "repo": host.url, "branch": "release"}

    def build(self, *numbers, **keys):
        self.keys |= {key.replace("_", "-"): value for key, value in keys.items()}
        self.path.write_text(yaml.safe_dump(self.keys | {"picks": [{"pr": each} for each in numbers]}))
        return self("build", "--update")

    def __call__(self, command, *arguments, code=0):
        return self.cli(command, self.path, *arguments, "--json", code=code).json

    def steps(self, *arguments):
        return [step["kind"] for step in self("publish", *arguments)["steps"]]
