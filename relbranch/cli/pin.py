from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from relbranch.cli.options import ManifestPath, Shared
from relbranch.errors import ManifestError, Place, UsageError

if TYPE_CHECKING:
    from relbranch.manifest.consumers import Consumer
    from relbranch.manifest.model import Manifest


def pin(
    manifest: ManifestPath,
    commit: Annotated[
        str | None,
        typer.Option(metavar="SHA", help="Pin this commit, with no build. With --check: expect it."),
    ] = None,
    sha256: Annotated[
        list[str] | None,
        typer.Option("--sha256", metavar="HEX", help="The archive's digest, taken on trust. One for each."),
    ] = None,
    in_place: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Use the files of this checkout of the consumer, and make no commit."
        ),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing: check the copies, digest and patches of the pin.")
    ] = False,
    drop_applied: Annotated[
        bool, typer.Option("--drop-applied", help="Take patches that are already applied off the list.")
    ] = False,
    consumer: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this consumer. Repeatable.")
    ] = None,
    consumer_repo: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The consumer's clone, to get the branch. Default: as for --repo."),
    ] = None,
    *,
    shared: Shared,
) -> int:
    """Move the consumers' pins to the release, and verify their patches."""
    from relbranch.pins.audit import audit_pin
    from relbranch.pins.files import FolderFiles
    from relbranch.pins.finding import branch_files
    from relbranch.pins.pinning import PinOptions, pin_consumers, pin_in_place
    from relbranch.pins.target import named_target, release_target
    from relbranch.release.build import built
    from relbranch.render.pins import pins_json, print_audits, print_pins
    from relbranch.render.terminal import print_error, print_json

    if check and drop_applied:
        raise UsageError("--check writes nothing, so it cannot drop a patch", "leave one of the two out")
    if in_place and consumer_repo:
        raise UsageError(
            "--in-place makes no commit, so --consumer-repo has no use", "leave one of the two out"
        )
    options = PinOptions(tuple(map(_digest, sha256 or ())), drop_applied, consumer_repo)
    with shared.workspace(manifest) as workspace:
        consumers = _chosen(workspace.manifest, consumer or [], only_one=bool(in_place or consumer_repo))
        named = None if commit is None else named_target(workspace, commit)
        if check:
            results = []
            for each in consumers:
                files = FolderFiles(in_place) if in_place else branch_files(workspace, each, consumer_repo)
                results.append(
                    audit_pin(workspace, each, files, named.commit if named else None, options.sha256)
                )
        else:
            target = named or release_target(workspace, built(workspace))
            if in_place:
                results = [pin_in_place(workspace, consumers[0], target, in_place, options)]
            else:
                results = list(pin_consumers(workspace, consumers, target, options))
    errors = [error for result in results for error in result.errors]
    if shared.as_json:
        print_json(pins_json(results))
    else:
        (print_audits if check else print_pins)(results)
        for error in errors:
            print_error(error)
    return max((error.exit_code for error in errors), default=0)


def _digest(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", text.strip()):
        raise UsageError(f"--sha256 is {text!r}", "give 64 hexadecimal digits, as sha256sum prints them")
    return text.strip().lower()


def _chosen(manifest: Manifest, names: list[str], *, only_one: bool) -> list[Consumer]:
    from relbranch.manifest.nodes import nearest_hint

    known = {consumer.name: consumer for consumer in manifest.consumers}
    if not known:
        hint = "add `consumers:`, each with its repo, branch and dependency"
        raise ManifestError("the manifest has no consumers to pin", hint, place=Place(manifest.path))
    for name in names:
        if name not in known:
            raise UsageError(f"the manifest has no consumer {name}", nearest_hint(name, known))
    chosen = [consumer for name, consumer in known.items() if name in names or not names]
    if only_one and len(chosen) > 1:
        raise UsageError("a folder holds one consumer", f"say which with --consumer: {', '.join(known)}")
    return chosen
