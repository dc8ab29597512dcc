import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from relbranch.errors import EXIT_FINDING, EXIT_INTERRUPTED, RelbranchError

_MANIFEST = "release.yaml"
_NAMES = ("--repository=example-fork/kernels", "--upstream=example-upstream/kernels")
_CLONE = "--repo=clone.git"


def demo(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="A new or empty folder. Default: a temporary one.")
    ] = None,
) -> int:
    """Run the whole flow, offline, on small repositories that it makes."""
    from relbranch.demo import repositories
    from relbranch.git.process import require_recent_git
    from relbranch.render.terminal import say

    require_recent_git()
    folder = (folder or Path(tempfile.mkdtemp(prefix="relbranch-demo-"))).absolute()
    repositories.require_empty(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with _inside(folder, repositories.mirror_list(folder)):
        repositories.make(folder)
        _narrate(
            f"An upstream, a fork and a consumer are in {folder}. What does the fork's release 1.0 lack?"
        )
        _relbranch("missing", "--to", "release-1.0", "--try", _CLONE)
        _narrate("One fix goes to every release branch, with no manifest.")
        _relbranch("backport", "103", "--to", "release-*", _CLONE)
        _narrate("A whole release is a manifest, release.yaml:")
        say(Path(_MANIFEST).read_text().rstrip())
        _narrate("The dry run: one PR is in the base already, one conflicts, and one is not merged yet.")
        _relbranch("check", _MANIFEST, expected=EXIT_FINDING)
        _narrate("Resolve the conflict once. The record lies beside the manifest, and replays in any clone.")
        _relbranch("resolve", _MANIFEST, "--list")
        _narrate("The first proposal has the new block size, with the release's four streams.")
        _relbranch("resolve", _MANIFEST, "--accept", "limits.cfg=1")
        _narrate("One more fix is wanted. It applies cleanly, but it would not compile.")
        _relbranch("add", _MANIFEST, "110")
        _relbranch("check", _MANIFEST, expected=EXIT_FINDING)
        _narrate("Take the pull request that defines the name too.")
        _relbranch("add", _MANIFEST, "110", "--with-prerequisites")
        _narrate("Build the branch, run its gate, and write the pull request's text.")
        _relbranch("build", _MANIFEST, _CLONE)
        _relbranch("gate", _MANIFEST)
        _relbranch("describe", _MANIFEST)
        repositories.squash_merge(folder, "picks/release-1.0")
        _narrate("(A person squash-merges it.) Move the consumer's pin to that commit, and verify its patch.")
        _relbranch("pin", _MANIFEST)
        _narrate(
            "The release's notes, and the manifest of the next one, whose base has some of this already."
        )
        _relbranch("notes", "release-0.9..release-1.0", *_NAMES)
        _relbranch("carry", "release-1.1.yaml", "--from", _MANIFEST, "--onto", "release-1.1", _CLONE)
    _narrate("One conflict is left for you to try:")
    steps = (f"cd {shlex.quote(str(folder))} && . ./env.sh", "relbranch resolve try.yaml --offline")
    say("\n".join(f"  {step}" for step in steps))
    return 0


@contextmanager
def _inside(folder: Path, mirrors: str) -> Iterator[None]:
    """Keeps all that the demo writes in its folder."""
    outside, variables = Path.cwd(), dict(os.environ)
    os.environ.update(
        XDG_CACHE_HOME=str(folder / "cache"), XDG_STATE_HOME=str(folder / "state"), RELBRANCH_MIRRORS=mirrors
    )
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(outside)
        os.environ.clear()
        os.environ.update(variables)


def _narrate(text: str) -> None:
    from relbranch.render.terminal import console, plain

    console().print(plain(f"\n# {text}", "bold magenta"), soft_wrap=True)


def _relbranch(command: str, *options: str, expected: int = 0) -> None:
    from relbranch.cli.main import run
    from relbranch.render.terminal import console, plain

    arguments = [command, *options, "--offline"]
    console().print(plain(f"\n$ relbranch {shlex.join(arguments)}", "bold"), soft_wrap=True)
    code = run(arguments)
    if code == EXIT_INTERRUPTED:
        raise KeyboardInterrupt
    if code != expected:
        raise RelbranchError(f"the demo's `{command}` ended with exit code {code}", "its message is above")
