"""`.relbranch.yaml`: a project's defaults for the commands that take no manifest. A build never reads it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from relbranch.errors import Place
from relbranch.files import decode_text, read_input, require_inside
from relbranch.names import BadName, RepoName, parse_branch, parse_change

if TYPE_CHECKING:
    from relbranch.manifest.nodes import Value

FILE_NAME = ".relbranch.yaml"
_KEYS = ("schema", "upstream-branch", "branches", "ignore", "message", "check-names", "dismiss")


@dataclass(frozen=True)
class Defaults:
    upstream_branch: str | None = None
    branches: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    message: str | None = None
    checks_names: bool = True
    dismissed: Mapping[str, str] = field(default_factory=dict)
    """The reason to say no more of a change, by its name as it was typed."""


def read_defaults(folder: Path) -> Defaults:
    path = folder / FILE_NAME
    if not path.exists():
        return Defaults()
    # Most clones have no such file, and `where` then needs none of these.
    from relbranch.manifest.nodes import Document
    from relbranch.manifest.reader import MAX_MANIFEST_BYTES, read_globs, require_known_schema
    from relbranch.pick.messages import parse_template

    require_inside(path, folder, "file of defaults", Place(path))
    text = decode_text(read_input(path, "file of defaults", MAX_MANIFEST_BYTES), path)
    if all(line.lstrip()[:1] in ("", "#") for line in text.splitlines()):
        return Defaults()
    document = Document(path, text)
    fields = document.root().fields(_KEYS)
    require_known_schema(fields["schema"], "file")
    defaults = Defaults(
        fields["upstream-branch"].parsed(parse_branch),
        fields["branches"].texts(),
        read_globs(fields["ignore"]),
        fields["message"].parsed(parse_template),
        fields["check-names"].boolean() is not False,
        {ref: reason for ref, value in fields["dismiss"].pairs().items() if (reason := _reason(ref, value))},
    )
    document.raise_faults()
    return defaults


def _reason(ref: str, value: Value) -> str | None:
    try:
        parse_change(ref, RepoName("", "", ""))
    except BadName as error:
        value.fault(error.message, error.hint)
    return value.reason()
