"""Real Bazel fetches what `pin` wrote, from a server on loopback."""

import os

import pytest

from tests.pins.consumers import GIT, HTTP, OLD_COMMIT, OLD_DIGEST, add_consumer, files_in, three_files
from tests.pins.patch_cases import NEW, OLD, diff
from tests.pins.real_bazel import Bazel
from tests.support.repos import Executable, numbered

pytestmark = pytest.mark.bazel

PATCH = {"third_party/lib/a.patch": diff(OLD, numbered(l3="patched"))}
PATCHED = numbered(l3="patched", l15="changed").encode()
PATCHES = 'patches = ["//third_party/lib:a.patch"]'
OTHER_FORMS = f"""{HTTP}{GIT}
COMMIT = "{OLD_COMMIT}"
http_archive(
    name = "api", sha256 = "{OLD_DIGEST}", type = "tar.gz", strip_prefix = "acme-lib-" + COMMIT[:7],
    url = "https://api.github.com/repos/acme/lib/tarball/" + COMMIT, {PATCHES}, patch_args = ["-p1"],
)
git_repository(
    name = "cloned", remote = "https://github.com/acme/lib.git", commit = "{OLD_COMMIT}",
    {PATCHES}, patch_tool = "patch", patch_args = ["-p1"],
)
"""


@pytest.fixture
def pinned(world, github):
    """Pins the named dependencies in a consumer that has these files, and gives its folder."""
    world.start({"f": OLD, "BUILD": 'exports_files(["f"])\n', "MODULE.bazel": 'module(name = "lib")\n'})
    commit = world.repo.commit("Fix", {"f": NEW})
    github.create("fork/lib", world.repo)

    def pin(files, *names, options=()):
        app = add_consumer(world, files)
        online = [option for option in world.options() if option != "--offline"]
        for name in names:
            world.write_manifest(
                consumers={"app": {"repo": "acme/app", "branch": "main", "dependency": name}}
            )
            world.cli("pin", world.manifest, "--commit", commit, "--in-place", app, *online, *options)
        return app.path

    return pin


def test_bazel_fetches_the_workspace_forms(pinned, tmp_path):
    files = three_files(patches=["a.patch"]) | PATCH
    names = ("lib", "api", "cloned")
    app = pinned(files | {"WORKSPACE": files["WORKSPACE"] + OTHER_FORMS}, *names)
    bazel = Bazel(tmp_path)
    log = bazel.fetch(app, *names).stderr
    assert [(bazel.files_of(name) or {}).get("f") for name in names] == [PATCHED] * 3, log


def test_bazel_takes_a_refreshed_patch(world, pinned, tmp_path):
    stale = {
        "third_party/lib/a.patch": diff(OLD, numbered(l13="patched")),
        "third_party/lib/b.patch": diff(numbered(l13="patched"), numbered(l13="patched", l15="changed")),
    }
    app = pinned(
        three_files(world.base, patches=["a.patch", "b.patch"]) | stale, "lib", options=["--refresh-patches"]
    )
    bazel = Bazel(tmp_path)
    log = bazel.fetch(app, "lib").stderr
    assert (bazel.files_of("lib") or {}).get("f") == numbered(l13="patched", l15="changed").encode(), log


def test_bazel_fetches_an_archive_override(pinned, tmp_path):
    files = three_files() | PATCH
    module = files["MODULE.bazel"].replace('"lib",\n', f'"lib", {PATCHES}, patch_strip = 1,\n')
    module = 'module(name = "app")\n' + module[module.index("bazel_dep") :]
    app = pinned(files | {"MODULE.bazel": module}, "lib")
    bazel = Bazel(tmp_path)
    log = bazel.fetch_override(app, "@lib//:f").stderr
    assert (bazel.files_of("lib~") or {}).get("f") == PATCHED, log


def test_bazel_builds_the_picked_sources_from_the_patches(world, pinned, tmp_path):
    """The consumer has a macro with a list, a stock rule with none, and an override with none."""
    files = three_files(patches=["a.patch"]) | PATCH
    module = 'module(name = "app")\n' + files["MODULE.bazel"][files["MODULE.bazel"].index("bazel_dep") :]
    plain = f'git_repository(name = "cloned", remote = "https://github.com/acme/lib.git", commit = "{OLD_COMMIT}")\n'
    files |= {"WORKSPACE": GIT + files["WORKSPACE"] + plain, "MODULE.bazel": module}
    app, base = pinned(files, "cloned", "lib"), world.repo.rev("HEAD")
    changes = {"BUILD": Executable('exports_files(["f"])\n'), "new file": "1\n", "sub/run": Executable("1\n")}
    picks = [
        world.repo.commit(
            "Fix é\n\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n", {"f": numbered(l5="picked", l15="changed")} | changes
        ),
        world.repo.commit("Rename", {"new file": None, "renamed": "1\n", "sub/run": Executable("2\n")}),
    ]
    world.write_manifest(
        *picks, base=base, consumers={"app": {"repo": "acme/app", "branch": "main", "dependency": "lib"}}
    )
    world.run("build")
    world.run("pin", "--as-patches", "--in-place", app)

    bazel = Bazel(tmp_path)
    log = bazel.fetch(app, "lib", "cloned").stderr
    fetched = {name: bazel.files_of(name) for name in ("lib", "cloned")}
    assert all(os.access(bazel.external / "lib" / path, os.X_OK) for path in ("BUILD", "sub/run")), log
    log += bazel.fetch_override(app, "@lib//:f").stderr
    built = {path: text.encode() for path, text in files_in(world.repo.path).items()}
    with_own = built | {"f": numbered(l3="patched", l5="picked", l15="changed").encode()}
    for found, expected in (
        (fetched["lib"], with_own),
        (fetched["cloned"], built),
        (bazel.files_of("lib~"), built),
    ):
        assert {
            path: data for path, data in (found or {}).items() if path not in ("WORKSPACE", "REPO.bazel")
        } == expected, log
