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
    wait: Annotated[bool, typer.Option(help="Wait for runs on GitHub, or exit 4 while they last.")] = True,
    poll: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="The pause between looks at GitHub.")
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
    *,
    shared: Shared,
) -> int:
    """Run or read the gates of the built tree, and triage their tests against the base."""
    from relbranch.gates import bisection
    from relbranch.gates.results import exit_code
    from relbranch.gates.session import Options, run_gates
    from relbranch.release.build import built
    from relbranch.render.gates import bisection_json, gate_json, live_board, print_bisection, print_gates
    from relbranch.render.terminal import print_json

    with shared.workspace(manifest) as workspace:
        assembly = built(workspace)
        with live_board() as observer:
            options = Options(again, forget, adopt or (), observer)
            results = run_gates(
                workspace, assembly, names or (), wait=wait, poll_seconds=poll, options=options
            )
            found = (
                bisection.bisect(workspace, assembly, results, test or "*", observer)
                if bisect or test
                else None
            )
    code = exit_code(results)
    if shared.as_json:
        document = {"ok": not code, "head": assembly.head, "tree": assembly.tree}
        print_json(
            document | {"gates": list(map(gate_json, results)), "bisect": found and bisection_json(found)}
        )
    else:
        print_gates(results)
        if found:
            print_bisection(found)
    return code
