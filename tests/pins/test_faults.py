"""`pin --refresh-patches` under kills, a race and a full disk: it writes all or nothing, or the next run finishes."""

from pathlib import Path

import pytest

from relbranch.pins.files import FolderFiles
from tests.pins.consumers import OLD_DIGEST, add_consumer, files_in, three_files, with_patches
from tests.pins.patch_cases import EDIT, NEW, OLD, diff, mail
from tests.support.processes import signalled_runs, start
from tests.support.repos import numbered

DRIFTED, BOTH = numbered(l13="drift"), numbered(l13="drift", l15="changed")
HEADER = "Why this patch is needed. " * 4000 + "\n"


@pytest.fixture
def lib(world):
    """One patch needs a rewrite, and one has landed."""
    world.start({"f": OLD, "g": OLD})
    world.new = world.on_release("Drift", {"f": DRIFTED, "g": NEW})
    world.before = with_patches(world.base, a=HEADER + EDIT, b=diff(OLD, NEW, "g"))
    rewritten = {"third_party/lib/a.patch": HEADER + diff(DRIFTED, BOTH)}
    world.after = three_files(world.new, slug="fork/lib", patches=["a.patch"]) | rewritten
    world.app = add_consumer(world, world.before)
    world.refresh = ["pin", "--refresh-patches", "--sha256", OLD_DIGEST, "--commit", world.new]
    world.in_place = [*world.refresh, "--in-place", str(world.app)]
    return world


@pytest.mark.kills
def test_a_killed_refresh_writes_all_or_nothing(lib):
    for _ in signalled_runs(lib, lib.in_place, step=3):
        assert files_in(lib.app.path) in (lib.before, lib.after)
        lib.run(*lib.in_place)
        assert files_in(lib.app.path) == lib.after
        lib.app.git("checkout", "-q", ".")


@pytest.mark.parametrize("done", [1, 2, 3, 4, 5])
def test_a_refresh_that_dies_between_two_files_is_finished_by_the_next(lib, done, monkeypatch):
    real_replace, replaced = Path.replace, []

    def replace_or_die(staged, target):
        if len(replaced) == done:
            raise KeyboardInterrupt
        replaced.append(real_replace(staged, target))
        if len(replaced) == done == 5:
            raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(Path, "replace", replace_or_die)
        lib.run(*lib.in_place, code=130)
    assert files_in(lib.app.path) not in (lib.before, lib.after)
    lib.run(*lib.in_place)
    assert files_in(lib.app.path) == lib.after


def test_a_full_disk_is_named_and_changes_nothing(lib):
    code, output = start(lib, *lib.in_place, room=len(HEADER) // 2).finish()
    assert code == 3 and output.startswith("error: "), output
    assert files_in(lib.app.path) == lib.before


@pytest.mark.parametrize("is_same_commit", [False, True])
def test_the_loser_of_two_runs_names_the_race(lib, is_same_commit, monkeypatch):
    theirs = lib.new if is_same_commit else lib.on_release("Later", {"h": "h\n"})
    real_write, won = FolderFiles.write, {}

    def write_after_the_other_run(files, *arguments, **options):
        other = start(lib, *(theirs if word == lib.new else word for word in lib.in_place))
        assert other.finish()[0] == 0
        won.update(files_in(lib.app.path))
        real_write(files, *arguments, **options)

    monkeypatch.setattr(FolderFiles, "write", write_after_the_other_run)
    document = lib.json(*lib.in_place, code=0 if is_same_commit else 3)
    assert is_same_commit or "another run" in document["error"]["message"]
    assert files_in(lib.app.path) == won and theirs in won["MODULE.bazel"]


def test_a_locked_index_leaves_a_submodules_patches_alone(lib):
    modules = '[submodule "lib"]\n\tpath = lib\n\turl = https://github.com/fork/lib\n'
    lib.app.commit(
        "Submodule", dict.fromkeys(lib.before) | {".gitmodules": modules, "patches/lib/a.patch": mail(EDIT)}
    )
    (lib.app.path / "lib").mkdir()
    lib.app.git("update-index", "--add", "--cacheinfo", "160000", lib.base, "lib")
    (lib.app.path / ".git/index.lock").touch()
    assert "index.lock" in lib.json(*lib.in_place, code=3)["error"]["message"]
    assert files_in(lib.app.path)["patches/lib/a.patch"] == mail(EDIT)
