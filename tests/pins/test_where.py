"""`where --consumer` judges a consumer's branches and tags by their pins."""

import pytest

from tests.pins.consumers import GIT, OLD_COMMIT, add_consumer, three_files
from tests.pins.patch_cases import EDIT, NEW, OLD, diff, mail

MODULES = '[submodule "lib"]\n\tpath = lib\n\turl = https://github.com/acme/lib\n'


@pytest.fixture
def lib(world):
    world.start({"f": OLD, "g": OLD})
    world.fix = world.repo.commit("Fix (#1)", {"f": NEW})
    world.app = add_consumer(world, {"README": "\n"})
    return world


def rule(commit, **patches):
    labels = ", ".join(f'"//:{name}.patch"' for name in patches)
    call = f'name = "lib", remote = "r", commit = "{commit}", patches = [{labels}], patch_args = ["-p1"]'
    return {"WORKSPACE": f"{GIT}git_repository({call})\n"} | {
        f"{name}.patch": text for name, text in patches.items()
    }


def branches(lib, **contents):
    for name, files in contents.items():
        lib.app.switch(name, "main")
        lib.app.commit(name, files)


def where(lib, *options, code=0):
    document = lib.cli(
        "where", "1", "--consumer", "acme/app", *options, *lib.options(), "--json", code=code
    ).json
    return document["error"] if code else document["changes"][0]


def statuses(row):
    return {name: cell["status"] for name, cell in row["branches"].items()}


def test_each_branch_is_judged_by_its_pin_and_its_patches(lib):
    listed_once = three_files(lib.base, patches=["a.patch"]) | {"third_party/lib/a.patch": EDIT}
    branches(
        lib,
        old=rule(lib.base),
        bumped=rule(lib.fix),
        patched=rule(lib.base, a=EDIT),
        undone=rule(lib.fix, a=diff(NEW, OLD)),
        broken=rule(lib.base, a=diff(NEW, "other\n")),
        elsewhere=rule(lib.base, a=diff(NEW, "other\n", "g")),
        split=listed_once,
        missing=rule(OLD_COMMIT),
    )
    row = where(lib, "--dependency", "lib", "--branches", "*")
    assert statuses(row) == {
        "old": "absent",
        "elsewhere": "absent",
        "bumped": "present",
        "patched": "present",
        "undone": "reverted",
    } | dict.fromkeys(("broken", "split", "missing", "main"), "unknown")
    patched = row["branches"]["patched"]
    assert patched["pinned"] == lib.base and "the patch a.patch" in patched["evidence"]


def test_the_first_tag_is_the_consumers(lib):
    for name, commit in (("v1", lib.base), ("v2", lib.fix), ("v10", lib.fix)):
        lib.app.git("tag", name, lib.app.commit(name, {"deps": f"{commit}\n"}))
    row = where(lib, "--file", "deps", "--tags", "v*", "--branches", lib.app.rev("v1")[:9])
    assert (row["tag"], row["tag_pinned"], list(statuses(row).values())) == ("v2", lib.fix, ["absent"])


def test_a_submodule_and_a_manifests_consumer(lib):
    lib.app.commit("Patch", {".gitmodules": MODULES, "patches/lib/1.patch": mail(EDIT)})
    lib.app.git("update-index", "--add", "--cacheinfo", "160000", lib.base, "lib")
    lib.app.git("commit", "-qm", "Add lib")
    assert statuses(lib.json("where", "1", "--consumer", "app")["changes"][0]) == {"main": "present"}


def test_a_starlark_file_brings_its_rules_patches(lib):
    branches(lib, patched=rule(lib.base, a=EDIT))
    assert statuses(where(lib, "--file", "WORKSPACE", "--branches", "patched")) == {"patched": "present"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--branches", "*"], "nothing says where"),
        (["--dependency", "lib"], "where to look"),
        (["--dependency", "lob", "--branches", "*"], "no archive, git repository or submodule named lob"),
        (["--dependency", "lib", "--tags", "v*"], "no tag of acme/app"),
        (["--file", "../x", "--branches", "*"], "outside the consumer"),
    ],
)
def test_bad_input(lib, options, words):
    branches(lib, old=rule(lib.base))
    assert words in where(lib, *options, code=2)["message"]
