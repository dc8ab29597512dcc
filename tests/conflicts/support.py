from pathlib import Path

from relbranch.conflicts.proposals.texts import TextMerge
from relbranch.conflicts.syntax import syntax_check
from relbranch.pick.regions import ConflictedText
from tests.support.landing import squash
from tests.support.repos import Repo, numbered

RESOLVED = numbered(l10="ours and theirs")


def conflict(world, base, ours, theirs):
    """Lists PR 1, which makes `theirs` of `base`, for a release that made `ours` of it."""
    world.start(base)
    world.on_release("Ours", ours)
    world.source = squash(world.repo, 1, theirs)
    world.write_manifest(1)


def submodule_conflict(world):
    """The submodule `sub` goes from 111... to 222... on the release, and to 333... in the listed commit."""

    def point(at):
        world.repo.git("update-index", "--add", "--cacheinfo", f"160000,{at * 40},sub")
        world.repo.git("commit", "-qm", f"Point at {at}")

    point("1")
    world.repo.switch("release", "main")
    point("2")
    world.repo.switch("main")
    point("3")
    world.write_manifest(world.repo.rev("HEAD"))


def proposals(world, *options):
    return {file["path"]: file["proposals"] for file in world.json("resolve", "--list", *options)["files"]}


def opened(world, *options):
    return Repo(world.json("resolve", *options)["worktree"])


def record(world, files, *options):
    opened(world, *options).write(files)
    return Path(world.json("resolve", "--continue")["record"])


def built_files(world, *paths, options=()):
    """Builds in a clone that has seen no resolution."""
    clone = world.fresh_clone(f"fresh-{len(list(world.folder.iterdir()))}.git")
    world.run("build", *options, clone=clone)
    return [clone.show("picks/release", path).decode() for path in paths]


def built_file(world, path, *options):
    return built_files(world, path, options=options)[0]


def text_of(merger, *texts, ending="\n"):
    """In these texts, `|` ends a line."""
    return ConflictedText(merger, *(text.replace("|", ending).encode() for text in texts))


def resolutions(text, path="f", *, prefer_theirs=False):
    parses = syntax_check(path, text.base, text.ours, text.theirs)
    found = TextMerge(text).resolutions(prefer_theirs=prefer_theirs, parses=parses)
    return (each for each in found if parses(each[1]))


def first_text(text, *options, **keys):
    return next(resolutions(text, *options, **keys))[1].decode().replace("\n", "|")
