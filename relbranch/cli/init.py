from typing import Annotated

import typer

from relbranch.cli.options import ManifestPath, Shared


def init(
    manifest: ManifestPath,
    picks: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="RANGE|PR", help="Read hand-made picks back: BASE..TIP, or a PR of the repo."
        ),
    ] = None,
    branch: Annotated[
        str | None,
        typer.Option("--branch", metavar="NAME", help="The release branch. Default: the manifest's name."),
    ] = None,
    repository: Annotated[
        str | None, typer.Option("--repository", metavar="OWNER/NAME", help="Default: the clone's origin.")
    ] = None,
    upstream: Annotated[
        str | None,
        typer.Option("--upstream", metavar="OWNER/NAME", help="Default: the clone's remote `upstream`."),
    ] = None,
    upstream_branch: Annotated[
        str | None, typer.Option("--upstream-branch", metavar="NAME", help="Where upstream's PRs land.")
    ] = None,
    *,
    shared: Shared,
) -> int:
    """Write a new manifest: a commented starter, or one that rebuilds hand-made picks."""
    from relbranch.release.init import Settings, start
    from relbranch.render.terminal import print_json, say
    from relbranch.wording import counted, short

    settings = Settings(repository, upstream, upstream_branch, branch)
    started = start(manifest, settings, picks, shared.access, shared.repo)
    if shared.as_json:
        entries, files = [str(entry.change) for entry in started.entries], list(map(str, started.files))
        print_json(
            {"ok": True, "manifest": str(manifest), "entries": entries, "files": files, "tree": started.tree}
        )
    elif started.tree:
        entries_text = counted(len(started.entries), "entry", "entries")
        say("", "", f"Wrote {manifest}: {entries_text}, giving tree {short(started.tree)}.")
        for file in started.files:
            say("", "", f"Wrote {file}")
    else:
        say(
            "",
            "",
            f"Wrote {manifest}. Check its `repo` and `branch`, then list changes with `relbranch add`.",
        )
    return 0
