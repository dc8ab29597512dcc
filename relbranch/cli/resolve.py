from typing import Annotated

import typer

from relbranch.cli.options import ManifestPath, Shared, changes_from
from relbranch.errors import UsageError


def resolve(
    manifest: ManifestPath,
    finish: Annotated[bool, typer.Option("--continue", help="Record the open resolution.")] = False,
    abort: Annotated[bool, typer.Option("--abort", help="Discard the open resolution.")] = False,
    backport: Annotated[
        str | None,
        typer.Option("--from", metavar="COMMIT", help="Learn it from an earlier backport of the change."),
    ] = None,
    edit: Annotated[
        str | None,
        typer.Option("--edit", metavar="REF", help="Adapt this entry's pick, even if it is clean."),
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Check out every file, for compiling.")] = False,
    paths: Annotated[
        list[str] | None, typer.Option("--path", metavar="PATH", help="Check out this file too. Repeatable.")
    ] = None,
    update: Annotated[bool, typer.Option("--update", help="Take the conflict of `build --update`.")] = False,
    *,
    shared: Shared,
) -> int:
    """Resolve the first open conflict once, and record it beside the manifest."""
    from relbranch.git.revisions import typed_revision
    from relbranch.manifest.reading import read_manifest
    from relbranch.pick.series import PatchRef
    from relbranch.release.resolve import resolving
    from relbranch.release.resolve.importing import import_resolution
    from relbranch.render.resolving import report_aborted, report_opened, report_recorded
    from relbranch.workspace import open_workspace

    if finish + abort + bool(backport) > 1 or ((finish or abort) and (edit or full or paths)):
        raise UsageError(
            "--continue and --abort each stand alone", "give one of --continue, --abort and --from"
        )
    release = read_manifest(manifest)
    if abort:
        report_aborted(resolving.abort(release), as_json=shared.as_json)
        return 0
    is_patch = any(entry.change == PatchRef(edit or "") for entry in release.entries)
    target = changes_from([edit], release)[0] if edit and not is_patch else edit
    with open_workspace(release, shared.access, shared.repo) as workspace:
        if finish:
            report_recorded(release, resolving.finish(workspace), as_json=shared.as_json)
        elif backport:
            commit = typed_revision(workspace.project, backport)
            report_recorded(
                release, import_resolution(workspace, commit, target, update=update), as_json=shared.as_json
            )
        else:
            report_opened(
                release,
                resolving.open_conflict(workspace, target, full=full, update=update, extra=paths or []),
                as_json=shared.as_json,
            )
    return 0
