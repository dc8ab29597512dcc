import pytest

from tests.pins.consumers import add_consumer
from tests.pins.patch_cases import EDIT, NEW, OLD, diff, mail
from tests.support.repos import numbered

MODULES = """\
[submodule "tools"]
\tpath = base/tools
\turl = https://github.com/acme/tools.git
[submodule "lib"]
\t# Follows the release.
\tpath = base/the-lib
\turl = {url}
"""
PATCHES = {"patches/ours/lib/0001-a.patch": mail(diff(OLD, numbered(l3="a"))), "patches/ours/lib/README": ""}


@pytest.fixture
def fix(world):
    world.start({"f": OLD})
    return world.repo.commit("Fix", {"f": NEW})


def with_submodule(world, files, url="https://github.com/acme/lib.git", **keys):
    app = add_consumer(world, {".gitmodules": MODULES.format(url=url), **files}, **keys)
    (app.path / "base/the-lib").mkdir(parents=True)
    app.git("update-index", "--add", "--cacheinfo", "160000", world.base, "base/the-lib")
    app.git("commit", "-qm", "Add lib")
    return app


@pytest.mark.parametrize("url", ["https://github.com/acme/lib.git", "../lib.git"])
def test_the_gitlink_and_the_url_move(world, fix, url):
    app = with_submodule(world, PATCHES, url, dependency="base/the-lib")
    (result,) = world.json("pin", "--commit", fix, "--consumer-repo", app)["consumers"]
    assert [(each["status"], each["patcher"]) for each in result["patches"]] == [("applies", "git-am")]
    assert (result["files"], result["sha256"]) == ([".gitmodules", "base/the-lib"], None)
    assert app.rev(f"{result['branch']}:base/the-lib") == fix
    moved = MODULES.format(url="https://github.com/fork/lib.git")
    assert app.show(result["branch"], ".gitmodules").decode() == moved


def test_in_place_stages_the_gitlink_and_drops_an_applied_patch(world, fix):
    app = with_submodule(world, PATCHES | {"patches/ours/lib/0002-b.patch": mail(EDIT)}, "../../fork/lib")
    assert (
        "0002-b.patch is already applied" in world.run("pin", "--commit", fix, "--in-place", app, code=1).text
    )
    world.run("pin", "--commit", fix, "--in-place", app, "--drop-applied")
    assert app.git("status", "--porcelain") == "M  base/the-lib\n D patches/ours/lib/0002-b.patch"
    world.run("pin", "--check", "--commit", fix, "--in-place", app)


def test_two_folders_of_patches_are_not_guessed_between(world, fix):
    with_submodule(world, PATCHES | {"patches/theirs/lib/0001-b.patch": mail(EDIT)})
    assert "patches/ours/lib and patches/theirs/lib" in world.run("pin", "--commit", fix, code=2).text
    consumer = {"repo": "acme/app", "branch": "main", "dependency": "lib", "patches": "patches/ours/lib/"}
    world.write_manifest(consumers={"app": consumer})
    world.run("pin", "--commit", fix)
    world.write_manifest(consumers={"app": consumer | {"patches": "patches/our"}})
    assert "no folder patches/our" in world.run("pin", "--commit", fix, code=2).text


@pytest.mark.parametrize(("branch", "after"), [("stable-old", "release"), (".", "."), ("main", "main")])
def test_a_branch_that_would_move_the_submodule_back_becomes_the_release_branch(world, fix, branch, after):
    world.repo.git("branch", "stable-old", world.base)
    world.repo.git("branch", "-f", "release", fix)
    app = with_submodule(world, {}, f"https://github.com/fork/lib.git\n\tbranch = {branch}")
    world.run("pin", "--commit", fix, "--in-place", app)
    assert app.git("config", "-f", ".gitmodules", "--get-regexp", "branch").split()[1:] == [after]


def test_a_branch_that_no_other_can_replace_is_named(world, fix):
    world.repo.git("branch", "stable-old", world.base)
    app = with_submodule(world, {}, "https://github.com/fork/lib.git\n\tbranch = stable-old")
    assert "`branch` is still stable-old" in world.run("pin", "--commit", fix, "--in-place", app).text


def test_mails_are_refreshed_for_git_am(world, fix):
    near, both, creation = (
        numbered(l17="near"),
        numbered(l15="changed", l17="near"),
        mail(diff(None, "a\nb", "new")),
    )
    patches = {
        "patches/lib/0.patch": mail(diff(OLD, near)),
        "patches/lib/1.patch": mail(diff(near, both)) + creation,
    }
    app = with_submodule(world, patches, "../../fork/lib")
    world.run("pin", "--commit", fix, "--in-place", app, "--refresh-patches")
    assert (app.path / "patches/lib/0.patch").read_text() == mail(diff(NEW, both))
    assert (app.path / "patches/lib/1.patch").read_text() == creation
    world.repo.git("am", *sorted((app.path / "patches/lib").iterdir()))
    assert world.repo.show("HEAD", "new") == b"a\nb"
