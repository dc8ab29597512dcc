"""Small real repositories."""

import itertools
import os
import re
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.support.committing import commit_all

_clock = itertools.count(1_700_000_000, 60)
_new_repositories = {}
_object_formats = {}
"""For the text of each config that `git init` wrote."""
COMMITTER = "Release Engineer <release@example.com>"


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class Executable:
    content: str


def lines(*words):
    return "".join(f"{word}\n" for word in words)


def numbered(count=30, **replaced):
    """`line 1` to `line 30`; `numbered(l5="x")` replaces the fifth."""
    return lines(*(replaced.get(f"l{number}", f"line {number}") for number in range(1, count + 1)))


class Repo:
    def __init__(self, path):
        self.path = Path(path)

    def __str__(self):
        return str(self.path)

    @property
    def git_dir(self):
        return self.path / ".git" if (self.path / ".git").exists() else self.path

    @property
    def _plain_format(self):
        """The object format, if the repository has just the config that it was made with."""
        config = self.git_dir / "config"
        return _object_formats.get(config.read_bytes()) if config.is_file() else None

    @classmethod
    def init(cls, path, *options):
        """Git makes the first of each kind, and the others are copies of it, which saves a process."""
        Path(path).mkdir(parents=True)
        repo = cls(path)
        if options not in _new_repositories:
            repo.git("init", "-q", "--template=", "--initial-branch=main", *options)
            _new_repositories[options] = {
                each.relative_to(path): each.read_bytes() if each.is_file() else None
                for each in sorted(repo.path.rglob("*"))
            }
            object_format = "sha256" if "--object-format=sha256" in options else "sha1"
            _object_formats[(repo.git_dir / "config").read_bytes()] = object_format
            return repo
        for name, data in _new_repositories[options].items():
            (repo.path / name).mkdir() if data is None else (repo.path / name).write_bytes(data)
        return repo

    def clone(self, path, *options):
        self.git("clone", "-q", "--template=", *options, self.path.as_uri(), path)
        return Repo(path)

    def run(self, *arguments, stdin=None, **environment):
        date = f"{next(_clock)} +0100"
        dated = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date, "GIT_EDITOR": "true", **environment}
        variables = os.environb.copy()
        variables.update({name.encode(): os.fsencode(value) for name, value in dated.items()})
        command = ["git", *map(str, arguments)]
        return subprocess.run(command, cwd=self.path, env=variables, input=stdin, capture_output=True)

    def git(self, *arguments, stdin=None, **environment):
        answer = self.run(*arguments, stdin=stdin, **environment)
        assert answer.returncode == 0, answer.stderr + answer.stdout
        return answer.stdout.decode("utf-8", "surrogateescape").removesuffix("\n")

    def write(self, files):
        """Sets each path to text, bytes, a Link or an Executable. None deletes it."""
        for name, content in sorted(files.items(), key=lambda pair: pair[1] is not None):
            path = self.path / name
            if path.is_symlink() or path.is_file():
                path.unlink()
            if content is None:
                while (path := path.parent) != self.path and path.is_dir() and not any(path.iterdir()):
                    path.rmdir()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Link):
                path.symlink_to(content.target)
            elif isinstance(content, Executable):
                path.write_text(content.content)
                path.chmod(0o755)
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, message, files=None, author="Upstream Author <author@example.com>"):
        self.write(files or {})
        # Git would mend an odd name, or a message that is not UTF-8.
        is_plain = isinstance(message, str) and re.fullmatch(r"\w[\w ]*\w <[\w@.]+\w>", author)
        if is_plain and (object_format := self._plain_format):
            date = f"{next(_clock)} +0100"
            signatures = (f"{author} {date}", f"{COMMITTER} {date}")
            if commit := commit_all(self.path, object_format, *signatures, message.encode()):
                return commit
        self.git("add", "-A")
        raw = message if isinstance(message, bytes) else message.encode()
        options = ("--allow-empty", "--allow-empty-message", "--cleanup=verbatim", f"--author={author}")
        self.git("commit", "-q", *options, "-F-", stdin=raw)
        return self.rev("HEAD")

    def switch(self, branch, start=None):
        """Checks a branch out. With `start`, makes or resets it there first."""
        self.git("checkout", "-q", *(["-B", branch, start] if start else [branch]))

    def pick(self, *arguments):
        self.git("cherry-pick", *arguments)
        return self.rev("HEAD")

    def branch(self, name, start="HEAD"):
        """Makes a branch, or moves one that is not checked out."""
        self.set_ref(f"refs/heads/{name}", start)

    def set_ref(self, name, revision):
        file = self.git_dir / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{self.rev(revision)}\n")

    def rev(self, name):
        """Reads a loose ref by itself, which saves a process."""
        if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", name):
            return name
        file = self.git_dir / (name if name == "HEAD" or name.startswith("refs/") else f"refs/heads/{name}")
        if file.is_file():
            return self.rev(file.read_text().strip().removeprefix("ref: "))
        return self.git("rev-parse", "--verify", name)

    def tree(self, name):
        return self.rev(f"{name}^{{tree}}")

    def show(self, revision, path):
        answer = self.run("cat-file", "blob", f"{revision}:{path}")
        assert answer.returncode == 0, answer.stderr
        return answer.stdout

    def refs(self):
        return self.git("for-each-ref")


class World:
    """One repository that mirrors both acme/lib (upstream, branch main) and fork/lib (branch release).

    Commands work in `clone`, a bare repository that borrows the mirror's objects.
    """

    def __init__(self, folder, cli, *init_options):
        self.folder, self.cli = folder, cli
        self.repo = Repo.init(folder / "lib", *init_options)
        self.clone = self.fresh_clone("clone.git", *init_options)
        self.manifest = folder / "manifests" / "release.yaml"
        self.manifest.parent.mkdir()
        self.mirrors = {"acme/lib": self.repo, "fork/lib": self.repo}

    def fresh_clone(self, name, *init_options):
        clone = Repo.init(self.folder / name, "--bare", *init_options)
        (clone.path / "objects/info/alternates").write_text(f"{self.repo}/.git/objects\n")
        return clone

    def start(self, files):
        """The first commit, where `release` leaves `main`."""
        self.base = self.repo.commit("Start", files)
        self.repo.branch("release")
        return self.base

    def on_release(self, message, files):
        self.repo.switch("release")
        commit = self.repo.commit(message, files)
        self.repo.switch("main")
        return commit

    def write_manifest(self, *picks, extra="", **keys):
        """A pick is a mapping, a PR number or a commit id. `extra` is YAML text to append."""
        entries = [
            pick if isinstance(pick, dict) else {"pr" if isinstance(pick, int) else "commit": pick}
            for pick in picks
        ]
        document = {"schema": 1, "repo": "fork/lib", "upstream": "acme/lib", "upstream-branch": "main"}
        document |= {"branch": "release", **{key.replace("_", "-"): value for key, value in keys.items()}}
        self.manifest.write_text(
            yaml.safe_dump(document | {"picks": entries}, sort_keys=False) + textwrap.dedent(extra)
        )

    def options(self, clone=None):
        mirrors = [f"--mirror={name}={repo}" for name, repo in self.mirrors.items()]
        return ["--repo", str(clone or self.clone), "--offline", *mirrors]

    def run(self, command, *arguments, code=0, clone=None):
        return self.cli(command, self.manifest, *arguments, *self.options(clone), code=code)

    def json(self, command, *arguments, code=0, clone=None):
        return self.run(command, *arguments, "--json", code=code, clone=clone).json
