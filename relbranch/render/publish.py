"""What `publish`, `status` and `release` print."""

from __future__ import annotations

from typing import TYPE_CHECKING

from relbranch.render.terminal import console, new_table, plain, remark, say
from relbranch.wording import short

if TYPE_CHECKING:
    from relbranch.commands.publish.model import Publication
    from relbranch.commands.publish.publish import PublishResult
    from relbranch.commands.status import ReleaseStatus

_STYLES = {
    "done": "green",
    "due": "bold cyan",
    "waiting": "yellow",
    "blocked": "bold red",
    "unknown": "yellow",
}


def print_publish(result: PublishResult) -> None:
    for publication in result.publications:
        print_publication(publication, dry_run=result.dry_run)


def print_publication(publication: Publication, *, dry_run: bool) -> None:
    request, pull = publication.request, publication.pull
    for step in publication.steps:
        remark("would" if dry_run else "done", step.text)
    for warning in publication.warnings:
        remark("warning", warning)
    target, head = f"{request.branch} of {request.project.name}", short(publication.head or "")
    if publication.state == "empty":
        say(f"Nothing to publish: {target} has {'the pin' if request.consumer else 'everything'}.")
    elif publication.state == "merged":
        say(f"Already merged, as {head} on {target}" + (f": {pull.url}" if pull else ""))
    elif not (dry_run and publication.steps):
        where = pull.url if pull else f"{publication.branch} of {publication.repo}"
        say(f"{'Published' if publication.steps else 'Up to date'}: {where} at {head}")
    if publication.tag and not (dry_run and publication.steps):
        say(f"Tagged: {publication.tag.name} at {short(publication.tag.commit)}")


def print_status(status: ReleaseStatus) -> None:
    for action in status.actions:
        remark("done", action)
    table = new_table("Stage", "State", "Detail")
    for stage in status.stages:
        name = f"{stage.consumer}: {stage.name}" if stage.consumer else stage.name
        table.add_row(plain(name), plain(stage.state, _STYLES.get(stage.state, "dim")), plain(stage.detail))
    if status.actions:
        console().print()
    console().print(table)
    console().print()
    for warning in status.warnings:
        remark("warning", warning)
    if status.shipped:
        say(f"It has shipped: the release branch has had all its picks since {short(status.shipped)}.")
    if not (stage_due := status.next):
        say("The release is complete.")
        return
    for hint in stage_due.hints:
        remark("hint", hint)
    if stage_due.command:
        remark("next", stage_due.command)
    elif stage_due.state == "waiting":
        remark("waiting", stage_due.detail)
