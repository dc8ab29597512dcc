"""A `patch` entry is as safe as a `commit` entry."""

import re

import pytest

from tests.history.asking import FIX, cut_release
from tests.support.landing import copybara, open_pull, revert, squash
from tests.support.repos import Executable, Link, lines, numbered


@pytest.fixture
def lib(world):
    world.start({"f": numbered(), "g": numbered()})
    return world


def write_patch(world, *commits, options=(), repo=None):
    mails = [
        (repo or world.repo).run("format-patch", "-1", "--stdout", *options, each).stdout for each in commits
    ]
    path = world.manifest.with_name("p.patch")
    path.write_bytes(b"\n".join(mails))
    world.write_manifest({"patch": path.name})
    return path


def block(name, guard=""):
    return f"def {name}(x):\n    open(x)\n    lock(x)\n    log(x)\n{guard}    use(x)\n    unlock(x)\n    close(x)\n\n"


ZEROED = pytest.mark.parametrize("options", [(), ("--zero-commit",)], ids=["with its id", "zeroed"])


@ZEROED
def test_a_patch_that_upstream_imported_a_few_lines_lower_is_not_applied_again(lib, options):
    """The twin of ROCm/xla's cacdfbaed6, which doubled `linkopts`."""

    def rule(above="", below=""):
        rest = lines("    prefix = 1,", "    includes = [", "        2,", "    ],")
        return {"BUILD": f"library(\n    name = 0,\n    data = 0,\n{above}{rest}{below}    deps = 3,\n)\n"}

    lib.repo.commit("Add a rule", rule())
    (own,) = open_pull(lib.repo, 7, ("Link MIOpen", rule(above="    linkopts = MIOpen,\n")))
    landed = copybara(lib.repo, 7, rule(below="    linkopts = MIOpen,\n"), listed=[(own, "Link MIOpen")])
    cut_release(lib)
    write_patch(lib, own, options=options)

    (entry,) = lib.json("check")["entries"]

    assert entry["status"] == "present"
    assert [(each["kind"], each["commits"]) for each in entry["advice"]] == [("landed", [landed])]
    lib.write_manifest(own)
    assert lib.json("check")["entries"][0]["status"] == "present"


@ZEROED
def test_a_patch_that_the_branch_has_rewritten_since_is_present(lib, options):
    (own,) = open_pull(lib.repo, 7, ("A fix", {"f": FIX}))
    lib.on_release("Port", {"f": FIX})
    lib.on_release("Reword", {"f": FIX.replace("the lock", "both locks")})
    write_patch(lib, own, options=options)
    assert lib.json("check")["entries"][0]["status"] == "present"


@ZEROED
def test_a_patch_goes_to_the_block_that_it_was_written_for(lib, options):
    """conan-io/python-patch-ng#21: a like block now stands at the hunk's line numbers."""
    top = block("write") + numbered(8)
    lib.repo.commit("Add a file", {"io.py": top + block("read")})
    cut_release(lib)
    (own,) = open_pull(lib.repo, 7, ("Check bounds", {"io.py": top + block("read", "    check(x)\n")}))
    lib.on_release("Add a licence", {"io.py": numbered(16).upper() + top + block("read")})
    write_patch(lib, own, options=options)

    lib.run("build")

    assert lib.clone.show("picks/release", "io.py").decode().endswith(top + block("read", "    check(x)\n"))


def test_a_patch_that_fits_two_places_is_a_warning_without_its_original_files(lib):
    lib.on_release("Add a file", {"io.py": block("write") + block("read")})
    private = lib.repo.clone(lib.folder / "private")
    private.commit("Unshared", {"io.py": "# top\n" + block("write") + block("read")})
    own = private.commit("Check", {"io.py": "# top\n" + block("write") + block("read", "    check(x)\n")})
    write_patch(lib, own, repo=private)
    assert "fits more than one place" in lib.json("check")["entries"][0]["warnings"][0]


@pytest.mark.parametrize("options", [(), ("--no-stat",)])
def test_a_diff_that_the_message_quotes_does_not_ship_in_silence(lib, options):
    """i3/i3#6564"""
    lib.repo.write({"g": numbered(l6="sleep(1)")})
    quoted = lib.repo.git("diff")
    lib.repo.git("checkout", "--", "g")
    message = f"Fix a race\n\nTo reproduce it, apply:\n\n{quoted}\n\nand restart.\n"
    write_patch(lib, *open_pull(lib.repo, 7, (message, {"f": FIX})), options=options)

    (entry,) = lib.json("build")["entries"]

    if options:
        assert "its message quotes" in entry["warnings"][0]
    else:
        assert lib.clone.show("picks/release", "g").decode() == numbered()
        assert lib.clone.git("log", "-1", "--format=%B", "picks/release").endswith("and restart.\n")


@pytest.mark.parametrize(
    "sender",
    [
        "mboxrd@z Thu Jan  1 00:00:00 1970",
        "git@z Thu Jan  1 00:00:00 1970",
        "a@b Mon Mar 3 10:00:00 +0100 2025",
    ],
)
def test_each_mail_of_any_mbox_is_a_commit(lib, sender):
    own = open_pull(lib.repo, 7, ("One\n\nFrom now on it works.", {"a": "a\n"}), ("Two", {"b": "b\n"}))
    path = write_patch(lib)
    series = lib.repo.git("format-patch", "--stdout", "--cover-letter", f"main..{own[-1]}")
    series = series.replace("\nFrom now", "\n>From now") if sender.startswith("mboxrd") else series
    path.write_text(re.sub(r"(?m)^From [0-9a-f]{40} .*", f"From {sender}", series) + "\n")

    assert len(lib.json("build")["entries"][0]["commits"]) == 2
    assert lib.clone.git("log", "-1", "--format=%B", "picks/release~") == "One\n\nFrom now on it works.\n"


def test_a_patch_of_an_upstream_commit_has_landed_until_that_is_reverted(lib):
    write_patch(lib, landed := squash(lib.repo, 9, {"f": FIX}))
    (advice,) = lib.json("check")["entries"][0]["advice"]
    assert (advice["kind"], advice["commits"]) == ("landed", [landed])
    revert(lib.repo, landed)
    assert "landed" not in [each["kind"] for each in lib.json("check", code=None)["entries"][0]["advice"]]


SAVED_SERIES = {
    "with an interdiff in its cover letter": lambda make: make("--cover-letter", "--interdiff=main"),
    "numbered from 0": lambda make: make("--start-number=0", "-n"),
    "after a few words": lambda make: b"Hello,\n\nhere are the two fixes.\n\n" + make(),
    "with CRLF and a last LF": lambda make: make().replace(b"\n", b"\r\n").rstrip() + b"\n",
    "with CRLF in one mail": lambda make: make().replace(
        b"\n", b"\r\n", make().partition(b"\nFrom ")[0].count(b"\n")
    ),
    "as UTF-16": lambda make: make().decode().replace("\n", "\r\n").encode("utf-16"),
}


def test_a_series_gives_the_same_commits_however_it_was_saved(lib):
    own = open_pull(lib.repo, 7, ("One", {"f": FIX}), ("Two", {"g": FIX}))
    path = write_patch(lib, *own)
    head = lib.json("check")["head"]

    def make(*options):
        return lib.repo.run("format-patch", "--stdout", "--no-signature", *options, f"main..{own[-1]}").stdout

    for how, save in SAVED_SERIES.items():
        path.write_bytes(save(make))
        assert lib.json("check")["head"] == head, how

    cover = make("--cover-letter").partition(b"\nFrom ")[0] + b"\n"
    for data in (cover, cover.replace(b"[PATCH 0/2] ", b"") + make()):
        path.write_bytes(data)
        assert "cover letter" in lib.run("check", code=2).text


def test_a_patch_makes_every_kind_of_change_as_git_am_does(lib):
    lib.on_release("More", {"dir/x": "x\n", "file": "y\n", "é name": numbered().upper(), "data": b"\0a"})
    private = lib.repo.clone(lib.folder / "private", "--branch=release")
    edits = {"dir/x": None, "dir": "now a file\n", "file": None, "file/y": Link("../f"), "data": b"\0b"}
    edits |= {"é name": None, "new/é": numbered(l2="z").upper(), "f": Executable(numbered()), "copy": FIX}
    own = private.commit("Everything", edits)
    write_patch(lib, own, options=("-C", "--find-copies-harder"), repo=private)
    assert lib.json("check")["tree"] == private.tree(own)

    private.git("reset", "-q", "--hard", "release~")
    write_patch(lib, private.commit("In the way", {"g/h": "new\n", "g": None}), repo=private)
    lib.on_release("Drift", {"g": numbered(l3="kept")})
    assert lib.json("check", code=1)["entries"][0]["status"] == "conflict"


@ZEROED
def test_a_patch_needs_no_blob_of_a_file_that_it_does_not_touch(lib, options):
    """The twin of ROCm/xla's c096311e95, in a copy that lacks large files. The branch has renamed the patch's."""
    lib.repo.commit("Add a large file", {"data/large": numbered().upper()})
    cut_release(lib)
    (own,) = open_pull(lib.repo, 7, ("A fix", {"f": FIX, "new/file": "new\n"}))
    lib.on_release("Rename", {"f": None, "moved/f": numbered(l8="drift")})
    write_patch(lib, own, options=options)
    blob = lib.repo.rev("main:data/large")
    (lib.repo.path / ".git/objects" / blob[:2] / blob[2:]).unlink()

    tree = lib.json("check")["tree"]

    lib.write_manifest(own)
    assert lib.json("check")["tree"] == tree is not None


@pytest.mark.parametrize("kind", ["patch", "commit"])
def test_advice_names_the_pull_request_as_which_it_has_landed(lib, kind):
    (own,) = open_pull(lib.repo, 7, ("A fix of our own", {"f": FIX}))
    write_patch(lib, own) if kind == "patch" else lib.write_manifest(own)
    assert lib.json("check")["entries"][0]["advice"] == []

    landed = squash(lib.repo, 9, {"f": FIX, "g": numbered(l1="more")}, "Under another title")

    (advice,) = lib.json("check")["entries"][0]["advice"]
    assert (advice["kind"], advice["commits"]) == ("landed", [landed]) and "acme/lib#9" in advice["message"]
    assert "Release-only" not in lib.json("describe")["body"]
