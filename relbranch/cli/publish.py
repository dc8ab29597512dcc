from typing import Annotated

import typer

from relbranch.cli.manifests import ManifestPaths, for_each_release
from relbranch.cli.options import Shared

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
DraftRelease = Annotated[
    bool, typer.Option("--draft-release", help="With the manifest's `tag`, draft the forge's release.")
]


def publish(
    paths: ManifestPaths,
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
    draft_release: DraftRelease = False,
    *,
    shared: Shared,
) -> int:
    """Push the build, and open or update its PR. After the merge, push its tag and publish the consumers' pins."""
    from relbranch.render.publish import print_publish

    return for_each_release(
        paths,
        shared,
        lambda release: release.publish(
            direct=direct,
            dry_run=dry_run,
            consumers=consumer or (),
            fork=fork,
            force=force,
            close_superseded=close_superseded,
            draft_release=draft_release,
        ),
        print_publish,
    )
