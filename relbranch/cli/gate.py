from __future__ import annotations

from typing import Annotated

import typer

from relbranch.cli.options import ManifestPath, Shared


def gate(
    manifest: ManifestPath,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Gates to run, with those they need. Default: all."),
    ] = None,
    wait: Annotated[bool, typer.Option(help="Wait for runs in CI, or exit 4 while they last.")] = True,
    poll: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="The pause between looks at CI.")
    ] = 20,
    again: Annotated[
        bool, typer.Option("--again", help="Run the gates once more. Earlier failures still count.")
    ] = False,
    forget: Annotated[
        bool,
        typer.Option(
            "--forget",
            help="Discard the gates' results for this tree, the base and bisections, and start over.",
        ),
    ] = False,
    adopt: Annotated[
        list[int] | None,
        typer.Option(
            metavar="RUN_ID", help="Say which run is ours, where GitHub left it in doubt. Repeatable."
        ),
    ] = None,
    bisect: Annotated[
        bool, typer.Option("--bisect", help="Name the first entry that breaks each test.")
    ] = False,
    test: Annotated[
        str | None,
        typer.Option(metavar="PATTERN", help="Bisect only the tests that match. Implies --bisect."),
    ] = None,
    jobs: Annotated[
        int,
        typer.Option(
            "--jobs", "-j", metavar="N", min=1, help="Run up to N commands at a time, under their locks."
        ),
    ] = 1,
    prune: Annotated[
        float | None,
        typer.Option(
            metavar="DAYS",
            min=0,
            help="Run nothing, and delete other trees' results that are older than this.",
        ),
    ] = None,
    *,
    shared: Shared,
) -> int:
    """Run or read the gates of the built tree, and triage their tests against the base."""
    from relbranch.render.gates import live_board, print_pruned, print_report

    if prune is not None:
        with shared.release(manifest) as release:
            shared.show(release.prune_gates(prune), print_pruned)
        return 0
    with shared.release(manifest) as release, live_board() as observer:
        report = release.gate(
            names or (),
            wait=wait,
            poll=poll,
            again=again,
            forget=forget,
            adopt=adopt or (),
            bisect=test or ("*" if bisect else None),
            jobs=jobs,
            observer=observer,
        )
    shared.show(report, print_report)
    return report.exit_code
