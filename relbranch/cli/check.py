from pathlib import Path
from typing import Annotated, Any

import typer

from relbranch.cli.options import Json, Locked, Mirrors, Offline, Repo, Verbose, workspace_from
from relbranch.errors import EXIT_FINDING


def check(
    manifests: Annotated[list[Path], typer.Argument(metavar="MANIFEST...", help="The manifests to try.")],
    locked: Locked = False,
    verbose: Verbose = False,
    repo: Repo = None,
    mirror: Mirrors = None,
    offline: Offline = False,
    as_json: Json = False,
) -> int:
    """The dry run: picks, conflicts, advice and the consumers' patches. Writes only its cache."""
    from relbranch.assemble.assembler import assemble
    from relbranch.report.assembly import assembly_json, print_assembly
    from relbranch.report.terminal import print_error, print_json

    documents: list[dict[str, Any]] = []
    for manifest in manifests:
        with workspace_from(manifest, repo, mirror, offline) as workspace:
            assembly = assemble(workspace, locked=locked)
            documents.append(assembly_json(assembly))
            if not as_json:
                print_assembly(assembly, workspace.store, verbose=verbose)
                for finding in assembly.findings:
                    print_error(finding)
    ok = all(document["ok"] for document in documents)
    if as_json:
        print_json(documents[0] if len(documents) == 1 else {"ok": ok, "manifests": documents})
    return 0 if ok else EXIT_FINDING
