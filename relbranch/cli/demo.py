import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from relbranch.errors import EXIT_FINDING, EXIT_INTERRUPTED, RelbranchError


def demo(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="A new or empty folder. Default: a temporary one.")
    ] = None,
) -> int:
    """Run the whole flow, offline, on small repositories that it makes."""
    from relbranch.demo import repositories
    from relbranch.git.process import require_recent_git
    from relbranch.manifest.reading import read_manifest
    from relbranch.release.resolve.resolving import work_tree_of
    from relbranch.render.terminal import say

    require_recent_git()
    folder = (folder or Path(tempfile.mkdtemp(prefix="relbranch-demo-"))).absolute()
    repositories.require_empty(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with _inside(folder, repositories.mirror_list(folder)):
        repositories.make(folder)
        _narrate(f"An upstream, a fork and a consumer are in {folder}. The manifest, release.yaml:")
        say("", "", Path("release.yaml").read_text().rstrip())
        _narrate("The dry run: one PR is in the base already, one conflicts, and one is not merged yet.")
        _relbranch("check", expected=EXIT_FINDING)
        _narrate("Resolve the conflict once. The record lies beside the manifest, and replays in any clone.")
        _relbranch("resolve")
        (work_tree_of(read_manifest(Path("release.yaml"))).folder / "limits.cfg").write_text(
            repositories.RESOLVED_LIMITS
        )
        _narrate("(We edit limits.cfg there: the new block size, with the release's four streams.)")
        _relbranch("resolve", "--continue")
        _narrate("Build the branch, run its gate, and write the pull request's text.")
        _relbranch("build", "--repo=clone.git")
        _relbranch("gate")
        _relbranch("describe")
        repositories.squash_merge(folder, "picks/release-1.0")
        _narrate("(A person squash-merges it.) Move the consumer's pin to that commit, and verify its patch.")
        _relbranch("pin")
    _narrate("One conflict is left for you to try:")
    steps = (f"cd {shlex.quote(str(folder))} && . ./env.sh", "relbranch resolve try.yaml --offline")
    say("", "", "\n".join(f"  {step}" for step in steps))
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

    arguments = [command, "release.yaml", *options, "--offline"]
    console().print(plain(f"\n$ relbranch {shlex.join(arguments)}", "bold"), soft_wrap=True)
    code = run(arguments)
    if code == EXIT_INTERRUPTED:
        raise KeyboardInterrupt
    if code != expected:
        raise RelbranchError(f"the demo's `{command}` ended with exit code {code}", "its message is above")
