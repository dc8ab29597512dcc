import re
import sys
from typing import Annotated

import typer

from relbranch.cli.options import ManifestPath, Shared
from relbranch.errors import UsageError


def resolve(
    manifest: ManifestPath,
    choices: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATH=N]...", help="With --accept: the proposal to take for that file."),
    ] = None,
    show: Annotated[bool, typer.Option("--list", help="Show the proposals, and write nothing.")] = False,
    accept: Annotated[
        bool, typer.Option("--accept", help="Record the chosen proposals. Default: each file's first.")
    ] = False,
    by_hand: Annotated[
        bool,
        typer.Option(
            "--open", help="Open the conflict in a folder. With --accept or --from, start from their result."
        ),
    ] = False,
    finish: Annotated[bool, typer.Option("--continue", help="Record the open resolution.")] = False,
    abort: Annotated[bool, typer.Option("--abort", help="Discard the open resolution.")] = False,
    backport: Annotated[
        str | None,
        typer.Option("--from", metavar="COMMIT", help="Take it from an earlier backport of an entry."),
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
    verify: Annotated[
        str | None,
        typer.Option(
            "--verify",
            metavar="COMMAND",
            help="Record only what this command passes on. Default: git's config `relbranch.verify`.",
        ),
    ] = None,
    resolver: Annotated[
        str | None,
        typer.Option(
            "--resolver",
            metavar="COMMAND",
            help="Ask this merge tool for a proposal too. Default: git's config `relbranch.resolver`.",
        ),
    ] = None,
    *,
    shared: Shared,
) -> int:
    """Resolve conflicts once, and record that beside the manifest.

    At a terminal it proposes a resolution for each open conflict. Otherwise it opens the first in a folder.
    """
    from relbranch.commands.resolve.modes import abort as discard
    from relbranch.commands.resolve.walk import walk
    from relbranch.render.resolve import ResolveResult, print_result

    modes = {"--list": show, "--accept": accept, "--continue": finish, "--abort": abort, "--from": backport}
    opening = {"--open": by_hand, "--full": full, "--path": paths, "--edit": edit}
    _refuse_mixtures([name for name, is_given in (modes | opening).items() if is_given], choices)
    chosen = _numbers(choices or []) if accept else None
    with shared.release(manifest) as release:
        result: ResolveResult
        resolving = None if abort else release.resolve(update=update, verify=verify, resolver=resolver)
        if not resolving:
            result = discard(release.manifest)
        elif show:
            result = resolving.proposals()
        elif accept and not by_hand:
            result = resolving.accept(chosen)
        elif finish:
            result = resolving.finish()
        elif backport and (by_hand or full or paths):
            result = resolving.open_backport(backport, edit=edit, full=full, paths=paths or ())
        elif backport:
            result = resolving.from_backport(backport, edit=edit)
        elif any(opening.values()) or shared.as_json or not (sys.stdin.isatty() and sys.stdout.isatty()):
            result = resolving.open(edit, full=full, paths=paths or (), choices=chosen)
        else:
            from relbranch.render.walk import TerminalPrompter, print_walked

            print_walked(release.manifest, walk(resolving, TerminalPrompter()))
            return 0
    shared.show(result, lambda each: print_result(release.manifest, each))
    return 0


def _numbers(choices: list[str]) -> dict[str, int]:
    numbers: dict[str, int] = {}
    for choice in choices:
        if not (match := re.fullmatch(r"(?s)(?:\./)?(.+)=([0-9]{1,9})", choice)):
            raise UsageError(f"{choice!r} is not PATH=N", "--list shows the files and their proposals")
        if match[1] in numbers:
            raise UsageError(f"{match[1]} is chosen twice", "give one PATH=N for each file")
        numbers[match[1]] = int(match[2])
    return numbers


def _refuse_mixtures(given: list[str], choices: list[str] | None) -> None:
    opening = {"--open", "--full", "--path", "--edit"}
    allowed = [opening | {"--from"}, opening | {"--accept"}] if "--open" in given else [opening | {"--from"}]
    if len(given) > 1 and not any(each.issuperset(given) for each in allowed):
        raise UsageError(f"{' and '.join(given)} cannot be given together", "see `relbranch resolve --help`")
    if choices and "--accept" not in given:
        raise UsageError(
            f"{choices[0]!r} was not expected", "PATH=N goes with --accept; an entry, with --edit"
        )
