"""A project and a plain clone of it, for the commands that take no manifest."""

from tests.support.repos import Repo


class Project:
    """`repo` is the server, with `main` and the release branches. Commands run in `clone`."""

    def __init__(self, folder, cli, files, branches=("release",)):
        self.folder, self.cli = folder, cli
        self.repo = Repo.init(folder / "project")
        self.base = self.repo.commit("Start", files)
        for branch in branches:
            self.repo.branch(branch)
        self.clone = self.repo.clone(folder / "clone")

    def on(self, branch, message, files):
        self.repo.switch(branch)
        commit = self.repo.commit(message, files)
        self.repo.switch("main")
        return commit

    def pick(self, branch, *arguments):
        self.repo.switch(branch)
        commit = self.repo.pick(*arguments)
        self.repo.switch("main")
        return commit

    def run(self, *arguments, code=0):
        return self.cli(*arguments, "--repo", self.clone, "--offline", code=code)

    def json(self, *arguments, code=0):
        return self.run(*arguments, "--json", code=code).json
