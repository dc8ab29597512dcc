import functools
import sys
from typing import Annotated, Literal

import typer

from relbranch.cli.options import Refs, Remotes, Shared
from relbranch.cli.publish import Force, Fork


def backport(
    refs: Refs,
    to: Annotated[
        list[str] | None,
        typer.Option(
            "--to", metavar="GLOB...", help="The release branches. Default: `branches` in .relbranch.yaml."
        ),
    ] = None,
    message: Annotated[
        str | None,
        typer.Option(
            "--message", metavar="TEMPLATE", help="The picks' subject, such as '[{branch}] {subject}'."
        ),
    ] = None,
    force_pick: Annotated[
        str | None,
        typer.Option(
            "--force-pick",
            metavar="REASON",
            help="Pick it where upstream reverted it or it may double something, or else where it looks present.",
        ),
    ] = None,
    merge_as: Annotated[
        Literal["commits", "merge"] | None,
        typer.Option("--as", help="Pick a merge as its own commits, or as one commit with its whole change."),
    ] = None,
    allow_undefined: Annotated[
        list[str] | None,
        typer.Option(
            "--allow-undefined",
            metavar="NAME",
            help="A name that the picks may use although the branch seems to lack it. Repeatable.",
        ),
    ] = None,
    signoff: Annotated[
        bool, typer.Option("--signoff", help="Add your Signed-off-by trailer to each pick.")
    ] = False,
    publish: Annotated[
        bool, typer.Option("--publish", help="Push each work branch, and open its PR.")
    ] = False,
    fork: Fork = None,
    force: Force = False,
    label_prefix: Annotated[
        str | None,
        typer.Option(
            "--label-prefix",
            metavar="TEXT",
            help="Take the branches from the merged PR's labels that start so. In --to, {label} is the label's rest.",
        ),
    ] = None,
    comment: Annotated[
        bool, typer.Option("--comment", help="With --publish, tell the source PR the outcome.")
    ] = False,
    copy_labels: Annotated[
        bool, typer.Option("--copy-labels", help="With --publish, give each PR the source PR's labels.")
    ] = False,
    ask_author: Annotated[
        bool, typer.Option("--ask-author", help="With --publish, ask the source PR's author to review.")
    ] = False,
    auto_merge: Annotated[
        bool, typer.Option("--auto-merge", help="With --publish, turn on auto-merge for each clean pick.")
    ] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show what lies behind the advice.")
    ] = False,
    *,
    remotes: Remotes,
    shared: Shared,
) -> int:
    """Put PRs or commits on several release branches, with a work branch for each. Needs no manifest."""
    from relbranch.hints import keeping_options
    from relbranch.render.actions import reporting_to_actions
    from relbranch.render.backport import print_backport

    switches = {"--publish": publish, "--auto-merge": auto_merge}
    publishing = [name for name, is_on in switches.items() if is_on] + (["--fork", fork] if fork else [])
    with (
        keeping_options(without_manifest=publishing),
        reporting_to_actions(sys.stderr if shared.as_json else sys.stdout),
        shared.repository(remotes) as repository,
    ):
        result = repository.backport(
            refs,
            to=to or (),
            message=message,
            force=force_pick,
            merge_as=merge_as,
            allow_undefined=allow_undefined or (),
            signoff=signoff,
            publish=publish,
            fork=fork,
            force_push=force,
            label_prefix=label_prefix,
            comment=comment,
            copy_labels=copy_labels,
            ask_author=ask_author,
            auto_merge=auto_merge,
        )
        shared.show(result, functools.partial(print_backport, verbose=verbose))
    return result.exit_code
