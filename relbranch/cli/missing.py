import functools
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from relbranch.cli.options import Remotes, Shared
from relbranch.errors import UsageError


def missing(
    to: Annotated[
        str, typer.Option("--to", metavar="BRANCH|GLOB", help="The branch that may lack something.")
    ],
    source: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="BRANCH|RANGE", help="Where the changes are. Default: upstream's branch."
        ),
    ] = None,
    paths: Annotated[
        list[str] | None,
        typer.Option("--path", metavar="GLOB", help="Only changes to these files or folders. Repeatable."),
    ] = None,
    authors: Annotated[
        list[str] | None,
        typer.Option("--author", metavar="REGEX", help="Only by this name or address. Repeatable."),
    ] = None,
    patterns: Annotated[
        list[str] | None,
        typer.Option("--grep", metavar="REGEX", help="Only with this in a message. Repeatable."),
    ] = None,
    exclude_paths: Annotated[
        list[str] | None,
        typer.Option("--exclude-path", metavar="GLOB", help="Not changes to these alone. Repeatable."),
    ] = None,
    exclude_authors: Annotated[
        list[str] | None,
        typer.Option("--exclude-author", metavar="REGEX", help="Not by these authors alone. Repeatable."),
    ] = None,
    exclude_patterns: Annotated[
        list[str] | None,
        typer.Option("--exclude-grep", metavar="REGEX", help="Not with this in the message. Repeatable."),
    ] = None,
    since: Annotated[
        str | None, typer.Option("--since", metavar="DATE", help="Only what landed since then.")
    ] = None,
    labels: Annotated[
        list[str] | None,
        typer.Option("--label", metavar="NAME", help="Only PRs with this label. Repeatable: with all."),
    ] = None,
    milestone: Annotated[
        str | None, typer.Option("--milestone", metavar="TITLE", help="Only PRs of this milestone.")
    ] = None,
    rank: Annotated[
        bool, typer.Option("--rank", help="Put first what is most likely wanted, and say why.")
    ] = False,
    limit: Annotated[int | None, typer.Option("--limit", metavar="N", help="Stop after N rows.")] = None,
    trying: Annotated[
        bool, typer.Option("--try", help="Say which would apply cleanly, each on its own.")
    ] = False,
    add_to: Annotated[
        Path | None,
        typer.Option("--add", metavar="MANIFEST", help="Append them, except those that were reverted."),
    ] = None,
    interactive: Annotated[
        bool, typer.Option("--interactive", help="Take, pass or dismiss each row with one key.")
    ] = False,
    *,
    remotes: Remotes,
    shared: Shared,
) -> int:
    """List what upstream, or an earlier release, has that a branch lacks. Needs no manifest."""
    from relbranch.commands.missing import MissingByBranch, check_manifest
    from relbranch.render.missing import print_by_branch, print_missing

    # No branch's name has one of these signs. A revision has them only in a search, such as `:/fix*`.
    is_glob = bool(re.search(r"[*?\[]", to)) and not re.search(r"[:{]", to)
    if is_glob and (add_to or interactive):
        option = "--interactive" if interactive else "--add"
        raise UsageError(f"{option} is for one branch, and {to!r} is a pattern", "name the branch with --to")
    if interactive and (shared.as_json or not (sys.stdin.isatty() and sys.stdout.isatty())):
        raise UsageError("--interactive needs a terminal, and prints no JSON", "drop it, to get the list")
    with shared.repository(remotes) as repository:
        find = functools.partial(
            repository.missing,
            source=source,
            paths=paths or (),
            authors=authors or (),
            grep=patterns or (),
            exclude_paths=exclude_paths or (),
            exclude_authors=exclude_authors or (),
            exclude_grep=exclude_patterns or (),
            limit=limit,
            since=since,
            labels=labels or (),
            milestone=milestone,
            trying=trying,
            rank=rank,
        )
        if is_glob:
            shared.show(MissingByBranch(tuple(map(find, repository.branches(to)))), print_by_branch)
        elif interactive:
            from relbranch.commands.shortlist.review import review
            from relbranch.render.shortlist import TerminalReviewer, print_review

            check_manifest(repository.working_copy, add_to, to)
            if (found := find(to)).changes:
                print_review(review(repository.working_copy, found, TerminalReviewer(), add_to))
            else:
                print_missing(found)
        else:
            shared.show(find(to, add_to=add_to), print_missing)
    return 0
