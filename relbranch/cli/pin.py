from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from relbranch.cli.options import Shared


def pin(
    manifests: Annotated[
        list[Path],
        typer.Argument(metavar="MANIFEST...", help="The pins of several manifests move in one commit."),
    ],
    commit: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SHA",
            help="Pin this commit, with no build. With --check: expect it. One for each manifest.",
        ),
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
    as_patches: Annotated[
        bool,
        typer.Option(
            "--as-patches", help="Leave the pin, and write each built commit as a patch of the consumer."
        ),
    ] = False,
    drop_applied: Annotated[
        bool, typer.Option("--drop-applied", help="Take patches that are already applied off the list.")
    ] = False,
    refresh_patches: Annotated[
        bool,
        typer.Option(
            "--refresh-patches", help="Rebase the patches from the old pin, and remove any left empty."
        ),
    ] = False,
    trust_patches: Annotated[
        bool,
        typer.Option("--trust-patches", help="Go on if the sources to try the patches on are not available."),
    ] = False,
    allow_lost: Annotated[
        bool, typer.Option("--allow-lost", help="Go on if the new commit lacks changes that the old pin has.")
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
    from relbranch.render.pins import print_report

    with ExitStack() as opened:
        release, *others = (opened.enter_context(shared.release(manifest)) for manifest in manifests)
        report = release.pin(
            together_with=others,
            commit=commit,
            allow_lost=allow_lost,
            sha256=sha256 or (),
            in_place=in_place,
            check=check,
            as_patches=as_patches,
            drop_applied=drop_applied,
            refresh_patches=refresh_patches,
            trust_patches=trust_patches,
            consumers=consumer or (),
            consumer_repo=consumer_repo,
        )
    shared.show(report, lambda result: print_report(result, is_check=check))
    return report.exit_code
