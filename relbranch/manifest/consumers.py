"""Reads the `consumers` section, which lists the repositories that pin this one."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from relbranch.errors import Place
from relbranch.manifest import keys
from relbranch.manifest.keys import TEXT, TEXTS, Keys, key
from relbranch.manifest.nodes import Value
from relbranch.names import BadName, RepoName, parse_branch, parse_commit_id, parse_repo

PLACEHOLDER = re.compile(r"\{(commit|sha256|digest|branch)\}")

_MAX_PATTERN_LENGTH = 1000
_FILE_KEYS: Keys = {
    "path": TEXT,
    "pattern": key(TEXT, "The text around the pin, with {commit}, {digest} or {branch} in its place."),
    "ignore-digests": key(keys.BOOLEAN, "No digest in this file is the pin's, unless a pattern finds it."),
}
_FILE = keys.section(_FILE_KEYS, ["path"])
CONSUMER_KEYS: Keys = {
    "repo": TEXT,
    "branch": TEXT,
    "dependency": key(TEXT, "A Bazel repository's name, or a submodule's."),
    "files": key(
        keys.either(TEXT, _FILE, keys.list_of(keys.either(TEXT, _FILE))), "Text files that hold the pin."
    ),
    "work-branch": key(TEXT, "Default: pins/BRANCH/DEPENDENCY."),
    "folder": key(TEXT, "Look for the pin only below this folder."),
    "patches": key(TEXT, "The folder of a submodule's patches, or of a quilt series."),
    "tolerate": key(TEXTS, "Patches that may misapply."),
    "allow-lost": key(TEXTS, "Commits of the old pin that a bump may lose."),
}
_REQUIRED_KEYS = ("repo", "branch")
CONSUMER = keys.section(CONSUMER_KEYS, _REQUIRED_KEYS) | keys.either(
    {"required": ["dependency"]}, {"required": ["files"]}
)


@dataclass(frozen=True)
class PinFile:
    path: str
    place: Place
    pattern: str | None = None
    ignore_digests: bool = False


@dataclass(frozen=True)
class Consumer:
    name: str
    repo: RepoName
    branch: str
    dependency: str | None
    """The name of a Bazel repository, or the name or path of a submodule."""
    work_branch: str
    place: Place
    folder: str = ""
    """Only Bazel files below this are read."""
    patches: str | None = None
    """The folder of a submodule's patches, or of a quilt series."""
    tolerate: tuple[str, ...] = ()
    """Patches that may misapply without stopping the pin."""
    files: tuple[PinFile, ...] = ()
    released: str = ""
    """The last part of the released repository's name."""
    allow_lost: tuple[str, ...] = ()

    @property
    def pinned_name(self) -> str:
        """Gives what messages call the pinned repository."""
        return self.dependency or self.released

    @property
    def candidate_branch(self) -> str:
        """Holds the candidate pin of a release that is not merged yet."""
        return f"{self.work_branch}-candidate"


def released_name(released: RepoName) -> str:
    last_part = re.split("[/:]", released.identity)[-1].removesuffix(".git")
    return "-".join(re.findall(r"\w+", last_part)) or "release"


def read_consumers(section: Value, released: RepoName) -> tuple[Consumer, ...]:
    consumers: dict[tuple[RepoName, str], Consumer] = {}
    for name, value in section.pairs().items():
        if consumer := _consumer(name, value, released_name(released)):
            first = consumers.setdefault((consumer.repo, consumer.work_branch), consumer)
            if first is not consumer:
                value.fault(
                    f"the consumers {first.name} and {name} would both write {consumer.work_branch}",
                    "give one of them another `work-branch`",
                )
    return tuple(consumers.values())


def _consumer(name: str, value: Value, released: str) -> Consumer | None:
    fields = value.fields(CONSUMER_KEYS, _REQUIRED_KEYS)
    repo = fields["repo"].parsed(lambda text: parse_repo(text, value.document.path.parent))
    branch = fields["branch"].parsed(parse_branch)
    dependency = fields["dependency"].parsed(parse_dependency)
    work_branch = fields["work-branch"].parsed(parse_branch)
    if work_branch and work_branch == branch:
        fields["work-branch"].fault("the work branch is the consumer's branch itself", "name another")
    folder, patches = fields["folder"].parsed(parse_path), fields["patches"].parsed(parse_path)
    tolerate = tuple(map(posixpath.normpath, fields["tolerate"].texts()))
    allow_lost = tuple(
        filter(None, (item.parsed(parse_commit_id) for item in _one_or_more(fields["allow-lost"])))
    )
    items = _one_or_more(fields["files"])
    files = tuple(filter(None, map(_pin_file, items)))
    if value.is_mapping and not (fields["dependency"] or items or fields.misspelt):
        value.fault(
            f"{value.name} lacks `dependency`",
            "add `dependency:` for a Bazel repository or a submodule, or `files:` for a pin in a text file",
        )
    if not (repo and branch and (dependency or files)):
        return None
    work_branch = work_branch or f"pins/{branch}/{dependency or released}"
    return Consumer(
        name,
        repo,
        branch,
        dependency,
        work_branch,
        value.place,
        folder or "",
        patches,
        tolerate,
        files,
        released,
        allow_lost,
    )


def _one_or_more(value: Value) -> Sequence[Value]:
    return value.items() if value.is_list else [value] if value else []


def _pin_file(item: Value) -> PinFile | None:
    if item.is_mapping:
        fields = item.fields(_FILE_KEYS, ["path"])
        path, pattern = fields["path"].parsed(parse_path), fields["pattern"].parsed(_parse_pattern)
        ignore_digests = bool(fields["ignore-digests"].boolean())
    else:
        path, pattern, ignore_digests = item.parsed(parse_path), None, False
    return None if path is None else PinFile(path, item.place, pattern, ignore_digests)


def _parse_pattern(text: str) -> str:
    if len(text) > _MAX_PATTERN_LENGTH:
        raise BadName(f"it is longer than {_MAX_PATTERN_LENGTH} characters", "a line or two are enough")
    if not PLACEHOLDER.search(text):
        raise BadName(
            f"{text!r} does not say where the pin stands",
            "put {commit}, {digest} or {branch} in its place; the rest is plain text, not a regular expression",
        )
    return text


def parse_dependency(text: str) -> str:
    try:
        return parse_branch(text.lstrip("@").rstrip("/"))
    except BadName:
        raise BadName(
            f"{text!r} is not the name of a dependency", "write a Bazel repository's name or a submodule's"
        ) from None


def parse_path(text: str) -> str:
    path = posixpath.normpath(text)
    if path.split("/")[0] in ("", ".."):
        raise BadName(f"{text!r} lies outside the consumer", "write a path from the top of its repository")
    return "" if path == "." else path
