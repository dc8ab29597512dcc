"""Real Bazel fetches what `pin` wrote, from a server on loopback."""

import pytest

from tests.pins.consumers import GIT, HTTP, OLD_COMMIT, OLD_DIGEST, add_consumer, three_files
from tests.pins.patch_cases import NEW, OLD, diff
from tests.pins.real_bazel import Bazel
from tests.support.repos import numbered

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
    # Bazel fetches an override first. It then stops, as the registry lacks the modules of its own tools.
    bazel = Bazel(tmp_path)
    log = bazel.run(
        app,
        "query",
        "@lib//:f",
        "--noenable_workspace",
        "--lockfile_mode=off",
        f"--registry=file://{tmp_path}",
    ).stderr
    assert (bazel.files_of("lib~") or {}).get("f") == PATCHED, log
