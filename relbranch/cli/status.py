from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

from relbranch.cli.options import ManifestPath, Shared
from relbranch.cli.publish import Fork

if TYPE_CHECKING:
    from relbranch.release.status import Release

_STYLES = {
    "done": "green",
    "due": "bold cyan",
    "waiting": "yellow",
    "blocked": "bold red",
    "unknown": "yellow",
}


def status(
    manifest: ManifestPath,
    fork: Fork = None,
    *,
    shared: Shared,
) -> int:
    """Where the release stands, and the next command. Writes only its cache."""
    from relbranch.release.status import Walk

    with shared.workspace(manifest) as workspace:
        show_release(Walk(workspace, fork).run(), as_json=shared.as_json)
    return 0


def show_release(release: Release, *, as_json: bool) -> None:
    from relbranch.errors import EXIT_FINDING
    from relbranch.render.terminal import console, new_table, plain, print_json, say

    following = release.next
    if as_json:
        state = {"ok": release.exit_code != EXIT_FINDING, "done": not following}
        print_json(state | {"next": following and asdict(following)} | asdict(release))
        return
    for action in release.actions:
        say("done", "bold green", action)
    table = new_table("Stage", "State", "Detail")
    for stage in release.stages:
        name = f"{stage.consumer}: {stage.name}" if stage.consumer else stage.name
        table.add_row(plain(name), plain(stage.state, _STYLES.get(stage.state, "dim")), plain(stage.detail))
    if release.actions:
        console().print()
    console().print(table)
    console().print()
    for warning in release.warnings:
        say("warning", "bold yellow", warning)
    for hint in following.hints if following else ():
        say("hint", "bold cyan", hint)
    if not following:
        say("", "", "The release is complete.")
    elif following.command:
        say("next", "bold", following.command)
    elif following.state == "waiting":
        say("waiting", "bold", following.detail)
