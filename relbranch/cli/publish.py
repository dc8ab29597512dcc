from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from relbranch.cli.options import ManifestPath, Shared

if TYPE_CHECKING:
    from relbranch.release.publish.publishing import Publication

Fork = Annotated[
    str | None,
    typer.Option(
        "--fork",
        metavar="OWNER[/NAME]",
        envvar="RELBRANCH_FORK",
        help="Keep the work branches in that owner's forks. Also RELBRANCH_FORK.",
    ),
]
Force = Annotated[
    bool,
    typer.Option(
        "--force", help="Allow a work branch to be rewritten. Other people's commits still stop it."
    ),
]
CloseSuperseded = Annotated[
    bool, typer.Option("--close-superseded", help="Close the PRs under `supersedes`, with a link.")
]


def publish(
    manifest: ManifestPath,
    direct: Annotated[
        bool, typer.Option("--direct", help="Fast-forward the release branch itself, with no PR.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the steps, and do none.")] = False,
    consumer: Annotated[
        list[str] | None,
        typer.Option("--consumer", metavar="NAME", help="Publish only that consumer's pin. Repeatable."),
    ] = None,
    fork: Fork = None,
    force: Force = False,
    close_superseded: CloseSuperseded = False,
    *,
    shared: Shared,
) -> int:
    """Push the build, and open or update its PR. After the merge, do the same for the consumers' pins."""
    from relbranch.release.publish.publishing import Options
    from relbranch.release.publish.scope import publish_all
    from relbranch.render.terminal import print_json

    options = Options(force, close_superseded, dry_run)
    document: dict[str, Any] = {"ok": True, "dry_run": dry_run, "consumers": []}
    with shared.workspace(manifest) as workspace:
        for publication in publish_all(workspace, options, fork, consumer or (), direct=direct):
            if name := publication.request.consumer:
                document["consumers"].append({"name": name, **_json(publication)})
            else:
                document |= _json(publication)
            if not shared.as_json:
                _print(publication, dry_run)
    if shared.as_json:
        print_json(document)
    return 0


def _json(publication: Publication) -> dict[str, Any]:
    pull = publication.pull
    return {
        "state": publication.state,
        "repo": str(publication.repo),
        "branch": publication.branch,
        "head": publication.head,
        "pull_request": pull and {"number": pull.number, "url": pull.url},
        "steps": [{"kind": step.kind, "text": step.text} for step in publication.steps],
        "warnings": publication.warnings,
    }


def _print(publication: Publication, dry_run: bool) -> None:
    from relbranch.render.terminal import say
    from relbranch.wording import short

    request, pull = publication.request, publication.pull
    for step in publication.steps:
        say("would" if dry_run else "done", "bold cyan" if dry_run else "bold green", step.text)
    for warning in publication.warnings:
        say("warning", "bold yellow", warning)
    target, head = f"{request.branch} of {request.project.name}", short(publication.head or "")
    if publication.state == "empty":
        say("", "", f"Nothing to publish: {target} has {'the pin' if request.consumer else 'everything'}.")
    elif publication.state == "merged":
        say("", "", f"Already merged, as {head} on {target}" + (f": {pull.url}" if pull else ""))
    elif not (dry_run and publication.steps):
        verb = "Published" if publication.steps else "Up to date"
        say(
            "", "", f"{verb}: {pull.url if pull else f'{publication.branch} of {publication.repo}'} at {head}"
        )
