"""What the new manifest has beside its entries: the old one's lasting sections, and what the options give."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import yaml

from relbranch.errors import UsageError
from relbranch.files import decode_text, read_input
from relbranch.manifest.consumers import released_name
from relbranch.manifest.model import Manifest
from relbranch.manifest.nodes import Document
from relbranch.manifest.writer import NewManifest, spelling
from relbranch.names import BadName, parse_repo

# The others name the old release.
_LASTING_PULL_REQUEST_KEYS = ("labels", "reviewers", "draft", "markdown", "test-plan")
_Members = dict[str, yaml.Node | None]


@dataclass(frozen=True)
class NextRelease:
    """The settings that differ from one release to the next."""

    branch: str | None = None
    tag: str | None = None
    consumer: str | None = None
    """A repository to list as a consumer, in place of the old manifest's."""
    consumer_branch: str | None = None
    dependency: str | None = None
    file: str | None = None

    def require_whole(self, old: Manifest | None) -> None:
        if self.consumer and not (self.consumer_branch and (self.dependency or self.file)):
            raise UsageError(
                "--consumer needs the branch to pin on, and the pin's place",
                "add --consumer-branch, and --dependency or --file",
            )
        is_listed = old and old.consumers
        if not self.consumer and (self.dependency or self.file or (self.consumer_branch and not is_listed)):
            raise UsageError("no consumer is named", "give its repository with --consumer")


def sections(path: Path, old: Manifest | None, new: NextRelease) -> str:
    """Gives YAML. The old manifest's values stay as they were typed."""
    members = _lasting(old, new.consumer_branch) if old else {}
    if new.consumer:
        try:
            repo = parse_repo(new.consumer, Path())
        except BadName as error:
            raise UsageError(f"--consumer: {error.message}", error.hint) from None
        settings = {
            "repo": spelling(repo, path),
            "branch": new.consumer_branch,
            "dependency": new.dependency,
            "files": new.file,
        }
        consumer = _mapping({key: _scalar(value) for key, value in settings.items()})
        members["consumers"] = _mapping({released_name(repo): consumer})
    node = _mapping(members | {"tag": _scalar(new.tag)})
    return str(yaml.serialize(node, allow_unicode=True, width=120)) if node else ""


def _lasting(old: Manifest, consumer_branch: str | None) -> _Members:
    top = Document(old.path, decode_text(read_input(old.path, "manifest"), old.path)).root().pairs()
    request = top["pull-request"].pairs() if "pull-request" in top else {}
    members: _Members = {
        "pull-request": _mapping(
            {key: each.node for key, each in request.items() if key in _LASTING_PULL_REQUEST_KEYS}
        ),
        **{key: each.node for key, each in top.items() if key not in (*NewManifest.KEYS, "pull-request")},
    }
    if consumer_branch and old.consumers:
        moved: _Members = {"branch": _scalar(consumer_branch)}
        members["consumers"] = _mapping(
            {
                name: _mapping({key: each.node for key, each in consumer.pairs().items()} | moved)
                for name, consumer in top["consumers"].pairs().items()
            }
        )
    return members


def _scalar(text: str | None) -> yaml.Node | None:
    return yaml.ScalarNode("tag:yaml.org,2002:str", text) if text else None


def _mapping(members: _Members) -> yaml.MappingNode | None:
    pairs = [(_scalar(key), node) for key, node in members.items() if node]
    return yaml.MappingNode("tag:yaml.org,2002:map", pairs) if pairs else None
