"""A `patch` entry is as safe as a `commit` entry."""

import codecs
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


def save(world, text):
    world.manifest.with_name("fix-it.patch").write_bytes(text.encode() if isinstance(text, str) else text)
    world.write_manifest({"patch": "fix-it.patch"})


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


@pytest.mark.parametrize(
    ("header", "is_clear"),
    [
        ("-10,6 +10,7 @@", True),
        ("-11,6 +11,7 @@ def read(x):", True),
        ("-11,6 +11,7 @@", False),
        ("-2,6 +2,7 @@ def read(x):", False),
    ],
)
def test_a_hunk_that_fits_two_places_needs_its_line_or_its_function(lib, header, is_clear):
    lib.on_release("Add a file", {"io.py": block("write") + block("read")})
    hunk = "".join(
        f"{'+' if 'check' in line else ' '}{line}\n" for line in block("", "    check(x)\n").split("\n")[1:8]
    )
    save(lib, f"--- a/io.py\n+++ b/io.py\n@@ {header}\n{hunk}")

    (entry,) = lib.json("build", code=int(not is_clear))["entries"]

    assert ("fits more than one place" in str(entry)) != is_clear
    if is_clear:
        assert lib.clone.show("picks/release", "io.py").decode() == block("write") + block(
            "read", "    check(x)\n"
        )


@pytest.mark.parametrize("options", [(), ("--no-stat",)])
def test_a_diff_that_the_message_quotes_does_not_ship_in_silence(lib, options):
    """i3/i3#6564"""
    lib.repo.write({"g": numbered(l6="sleep(1)")})
    quoted = lib.repo.git("diff")
    lib.repo.git("checkout", "--", "g")
    message = f"Fix a race\n\nTo reproduce it, apply:\n\n{quoted}\n\nand restart.\n"
    write_patch(lib, *open_pull(lib.repo, 7, (message, {"f": FIX})), options=options)

    (entry,) = lib.json("build", code=len(options))["entries"]

    if options:
        assert "its message quotes" in entry["problems"][0]["message"]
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


def mails_of(mbox):
    return re.split(rb"(?m)^(?=From [0-9a-f]{40} )", mbox)[1:]


SAVED_SERIES = {
    "with an interdiff in its cover letter": lambda make: make("--cover-letter", "--interdiff=main"),
    "numbered from 0": lambda make: make("--start-number=0", "-n"),
    "after a few words": lambda make: b"Hello,\n\nhere are the two fixes.\n\n" + make(),
    "with CRLF and a last LF": lambda make: make().replace(b"\n", b"\r\n").rstrip() + b"\n",
    "with CRLF in one mail": lambda make: make().replace(
        b"\n", b"\r\n", make().partition(b"\nFrom ")[0].count(b"\n")
    ),
    "as UTF-16": lambda make: make().decode().replace("\n", "\r\n").encode("utf-16"),
    "with a BOM and CRLF": lambda make: codecs.BOM_UTF8 + make().replace(b"\n", b"\r\n"),
    "in the order of arrival": lambda make: b"".join(reversed(mails_of(make("--cover-letter")))),
    "with a mail that came twice": lambda make: make() + mails_of(make())[0],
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


HUNK = "@@ -2,7 +2,7 @@\n line 2\n line 3\n line 4\n-line 5\n+fixed\n line 6\n line 7\n line 8\n"
DIFF = f"--- a/f\n+++ b/f\n{HUNK}"
ADA = "Ada Writer <ada@example.com>"
HEADERS = {
    "DEP-3": (
        f"Description: Check it\n It overran.\n .\n Twice.\nAuthor: {ADA}\nOrigin: vendor\n"
        "Last-Update: 2026-01-05\n---\nThis patch header follows DEP-3\n",
        (
            ADA,
            "2026-01-05T00:00",
            "Check it\n\nIt overran.\n\nTwice.\n\nOrigin: vendor\nLast-Update: 2026-01-05",
        ),
    ),
    "a mail with no date": (
        "From: =?UTF-8?q?Ad=C3=A0?= <ada@example.com>\nSubject: [PATCH] Check\n it\nBug-Debian: 7\n\nIt overran.\n",
        ("Adà <ada@example.com>", None, "Check it\n\nIt overran.\n\nBug-Debian: 7"),
    ),
    "Yocto's and Buildroot's": (
        f"Upstream-Status: Pending\n\nlib: check it\n\nSigned-off-by: {ADA}\n\n",
        (ADA, None, f"lib: check it\n\nUpstream-Status: Pending\nSigned-off-by: {ADA}"),
    ),
    "comments": ("# DP: Check it\n# Author: ada@example.com (Ada Writer)\n\n", (ADA, None, "Check it")),
    "git show": (
        f"commit {'1' * 40}\nAuthor: {ADA}\nDate:   Mon Jan 5 10:30:00 2026 +0100\n\n    Check it\n    \n    Why.\n\n",
        (ADA, "2026-01-05T10:30", "Check it\n\nWhy."),
    ),
    "hg export": (
        f"# HG changeset patch\n# User {ADA}\n# Date 1767605400 -3600\n# Node ID 12\nCheck it\nWhy.\n\n",
        (ADA, "2026-01-05T10:30", "Check it\n\nWhy."),
    ),
    "none": ("", (None, None, "fix-it")),
}


@pytest.mark.parametrize("kind", HEADERS)
def test_a_patch_that_is_no_mail_is_read_with_its_header(lib, kind):
    header, (author, date, message) = HEADERS[kind]
    save(lib, header + DIFF)

    head = lib.json("build")["head"]

    made = lib.clone.git("log", "-1", "--format=%an <%ae>%n%aI%n%B", head).split("\n", 2)
    assert made[0] == author or not author
    assert made[1].startswith(
        date or lib.repo.git("log", "-1", "--format=%cd", "--date=format-local:%FT%T", TZ="UTC")
    )
    assert made[2] == f"{message}\n"
    assert lib.clone.show(head, "f").decode() == numbered(l5="fixed")
    save(lib, codecs.BOM_UTF8 + (header + DIFF).replace("\n", "\r\n").rstrip().encode())
    assert lib.json("check", clone=lib.fresh_clone("other.git"))["head"] == head


NEW = "@@ -0,0 +1 @@\n+fixed\n"
NAMES = {
    "quilt": (f"Index: lib/src/a\n{'=' * 67}\n--- lib.orig/src/a\n+++ lib/src/a\n{HUNK}", "src/a"),
    "Fedora": (
        f"diff -up l-1/src/a.fix l-1/src/a\n--- l-1/src/a.fix\t2026-01-05 10:00:00 +0100\n+++ l-1/src/a\n{HUNK}",
        "src/a",
    ),
    "-p0": (f"--- src/a\n+++ src/a\n{HUNK}", "src/a"),
    "-p0 at the root": (f"--- f.orig\n+++ f\n{HUNK}", "f"),
    "git without prefixes": (f"diff --git src/f src/f\n--- src/f\n+++ src/f\n{HUNK}", "src/f"),
    "git without prefixes, at the root": (f"diff --git f f\n--- f\n+++ f\n{HUNK}", "f"),
    "a new file, -p0": (f"--- /dev/null\n+++ src/BUILD\n{NEW}", "src/BUILD"),
    "a new file at the root": (f"--- /dev/null\n+++ BUILD\n{NEW}", "BUILD"),
    "a new file of quilt's": (f"Index: lib/n\n{'=' * 67}\n--- /dev/null\n+++ lib/n\n{NEW}", "n"),
    "a new file of diff -N": (f"--- old/d/n\t1970-01-01 00:00:00 +0000\n+++ new/d/n\n{NEW}", "d/n"),
}


def test_a_patch_finds_its_file_with_any_prefix(lib):
    lib.on_release("More", {"src/a": numbered(), "src/f": numbered()})
    for kind, (patch, path) in NAMES.items():
        save(lib, patch)
        head = lib.json("build")["head"]
        assert lib.clone.git("diff", "--name-only", f"{head}~", head) == path, kind
        assert b"fixed" in lib.clone.show(head, path), kind


def test_a_patch_that_git_would_misread_is_refused(lib):
    lib.on_release("More", {"src/f": numbered()})
    refusals = {
        f"--- src/f\n+++ src/f\n{HUNK}": "may be for src/f or for f",
        f"--- /dev/null\n+++ tools/BUILD\n{NEW}": "may be for tools/BUILD or for BUILD",
        "--- a/f\n+++ b/f\n@@ -5,0 +6 @@\n+fixed\n": "has no context",
        f"--- /dev/null\n+++ b/n\n{NEW}+and more\n": "more lines than",
        f"{DIFF}*** a/g\n--- b/g\n{'*' * 15}\n*** 1 ****\n! line 1\n--- 1 ----\n! one\n": "context diff",
        f"{DIFF}Binary files a/logo and b/logo differ\n": "binary file b/logo",
        f"Description: A\0B\n{DIFF}": "holds a NUL",
        "Description: Nothing\n": "holds no diff",
        "": "holds no diff",
    }
    for patch, cause in refusals.items():
        save(lib, patch)
        assert cause in lib.run("check", code=2).text


def test_a_patch_survives_an_editor_that_trims_its_end_or_changes_its_line_ends(lib):
    lib.on_release("More", {"w": "a\r\nb\r\n", "z": "a\nb\n\n"})
    patch = "--- a/w\n+++ b/w\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n--- a/z\n+++ b/z\n@@ -1,3 +1,3 @@\n a\n-b\n+c\n"
    save(lib, patch.replace("\n", "\r\n"))
    head = lib.json("build")["head"]
    assert [lib.clone.show(head, name) for name in "wz"] == [b"a\r\nc\r\n", b"a\nc\n\n"]


def test_a_patch_with_no_ids_is_merged_from_the_version_that_it_fits(lib):
    lib.on_release("Drift", {"f": numbered(l2="drift")})
    save(lib, DIFF)
    assert lib.clone.show(lib.json("build")["head"], "f").decode() == numbered(l2="drift", l5="fixed")


def test_a_patch_is_merged_from_the_files_that_it_led_to(lib):
    private = lib.repo.clone(lib.folder / "private")
    private.commit("Unshared", {"f": numbered(l8="ours")})
    write_patch(lib, private.commit("Fix", {"f": numbered(l5="fixed", l8="ours")}), repo=private)
    lib.repo.commit("The result", {"copy": numbered(l5="fixed", l8="ours")})
    assert lib.clone.show(lib.json("build")["head"], "f").decode() == numbered(l5="fixed")


def mbox(*subjects):
    """Each mail adds the file that its title's last word names."""
    return "".join(
        f"From git@z Thu Jan  1 00:00:00 1970\nFrom: {ADA}\nDate: Mon, 5 Jan 2026 10:00:00 +0000\n"
        f"Subject: {subject}\n\n"
        + ("" if " 0/" in subject else f"---\n--- /dev/null\n+++ b/{subject.split()[-1]}\n{NEW}")
        for subject in subjects
    )


@pytest.mark.parametrize(
    ("subjects", "order", "gap"),
    [
        (["[PATCH 3/3] c", "[PATCH net\n 1/3] a", "[PATCH v2 2/3] b"], "abc", None),
        (["[PATCH 1/2] a", "[PATCH 2/2] b", "[PATCH v3 1/2] c", "[PATCH v3 2/2] d"], "abcd", None),
        (["[PATCH 3/7] b", "[PATCH 1/2] a", "[PATCH] c"], "bac", None),
        (["[PATCH 1/3] a", "[PATCH 3/3] c"], "ac", "2/3"),
        (["[PATCH 01/04] a", "[PATCH 02/04] b"], "ab", "3/4 and 4/4"),
        (["[PATCH 0/2] cover", "[PATCH 2/2] b"], "b", "1/2"),
    ],
)
def test_a_series_is_applied_in_its_order_and_a_gap_is_said(lib, subjects, order, gap):
    save(lib, mbox(*subjects))
    answer = lib.json("build")
    assert (
        "".join(lib.clone.git("log", "--reverse", "--format=%s", f"{lib.base}..{answer['head']}").split())
        == order
    )
    assert answer["entries"][0]["warnings"] == ([f"the file lacks {gap} of its series"] if gap else [])


def test_a_file_whose_series_is_in_doubt_is_refused(lib):
    refusals = {
        ("[PATCH 3/3] c", "[PATCH 1/3] a"): "comes after 3/3",
        ("[PATCH 1/2] a", "[PATCH 2/2] b", "[PATCH 2/2] d", "[PATCH 1/2] c"): "comes after 2/2",
        ("[PATCH 1/2] a", "[PATCH 2/2] b", "[PATCH v2 2/2] b"): "two versions",
        ("[PATCH] Add a", "[PATCHv2] Make a"): "two versions",
        ("[PATCH] a", "[PATCH RESEND] a"): "two versions",
        ("[PATCH] a", "Re: [PATCH] b"): "is a reply",
    }
    for subjects, cause in refusals.items():
        save(lib, mbox(*subjects))
        assert cause in lib.run("check", code=2).text, subjects


@pytest.mark.parametrize("later", ["reworded", "imported lower"])
def test_a_patch_is_found_upstream_whatever_its_date(lib, later):
    fix = "take the lock before the table is read"
    hunk = HUNK.replace("+2,7", "+2,8").replace("-line 5\n+fixed", f" line 5\n+{fix}")
    if later == "reworded":
        lib.repo.commit("Take the lock", {"f": numbered(l5=f"line 5\n{fix}")})
        lib.repo.commit("Reword", {"f": numbered(l5=f"line 5\n{fix.replace('the lock', 'both locks')}")})
    else:
        copybara(lib.repo, 7, {"f": numbered(l8=f"line 8\n{fix}")}, listed=[("1" * 40, "Take the lock")])
    cut_release(lib)
    for date in ("Last-Update: 2001-01-01\n", "Last-Update: 2040-01-01\n", ""):
        save(lib, f"Description: Take the lock\n{date}--- a/f\n+++ b/f\n{hunk}")
        answer = lib.json("check", code=None)
        assert answer["entries"][0]["status"] == "present", date


def test_a_patch_with_no_ids_does_not_double_a_line_of_the_branchs_own(lib):
    steps, free = [f"    step_{number}(it);\n" for number in range(12)], "    release(it->buffer);\n"

    def function(at=None):
        return {
            "a.c": "void f(void)\n{\n"
            + "".join(free * (n == at) + each for n, each in enumerate(steps))
            + "}\n"
        }

    lib.repo.commit("Add a function", function())
    cut_release(lib)
    lib.on_release("Plug a leak", function(10))
    (own,) = open_pull(lib.repo, 7, ("Release it", function(3)))
    save(lib, re.sub(r"(?m)^index .*\n", "", lib.repo.git("diff", f"{own}~", own)))
    assert [each["kind"] for each in lib.json("check", code=1)["entries"][0]["problems"]] == ["doubled"]


def test_a_change_of_mode_is_picked_until_the_branch_has_it(lib):
    save(lib, "diff --git a/f b/f\nold mode 100644\nnew mode 100755\n")
    assert lib.json("check")["entries"][0]["status"] == "picked"
    lib.on_release("Make it run", {"f": Executable(numbered())})
    assert lib.json("check")["entries"][0]["status"] == "present"
