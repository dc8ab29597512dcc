"""Patches with known verdicts, and generated ones. Real Bazel is asked about all of them."""

import difflib
import random
from dataclasses import dataclass, field
from pathlib import Path

from relbranch.errors import Place
from relbranch.git.store.objects import FILE, SYMLINK, Signature, TreeEntry
from relbranch.git.store.trees import edit_tree
from relbranch.pins.files import ConsumerFiles
from relbranch.pins.model import Patcher, PatchFile, PatchList
from relbranch.pins.patches.verdicts import try_patches
from tests.support.repos import Link, lines, numbered


@dataclass
class Case:
    files: dict
    patch: str | bytes
    status: str | None = None
    says: str = ""
    patcher: Patcher = field(default_factory=lambda: Patcher("bazel"))


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


class GivenFiles(ConsumerFiles):
    """A consumer's files with no repository behind them."""

    def __init__(self, files):
        self._files = {path: as_bytes(content) for path, content in files.items()}

    @property
    def paths(self):
        return self._files

    def read(self, path):
        return self._files.get(path)

    def gitlink(self, path):
        return None


def commit_of(store, files):
    items = {
        path: TreeEntry(SYMLINK, store.write("blob", content.target.encode()))
        if isinstance(content, Link)
        else TreeEntry(FILE, store.write("blob", as_bytes(content)))
        for path, content in files.items()
    }
    nobody = Signature("Test <test@example.com>", 1_700_000_000)
    return store.write_commit(edit_tree(store, store.empty_tree, items), [], nobody, nobody, "Files\n")


def listing(patches, patcher):
    """Gives a list of the patches, and a consumer that holds them."""
    files = {f"{number}.patch": text for number, text in enumerate(patches)}
    listed = tuple(PatchFile(path, Place(Path("list"))) for path in files)
    return PatchList(listed, patcher, from_archive=True), GivenFiles(files)


def verdicts_on(store, files, patches, patcher):
    return try_patches(store, commit_of(store, files), *listing(patches, patcher))


def diff(old, new, name="f", context=3, git=True):
    """None stands for a file that is not there."""
    names = ("/dev/null" if old is None else f"a/{name}", "/dev/null" if new is None else f"b/{name}")
    body = difflib.unified_diff((old or "").splitlines(True), (new or "").splitlines(True), *names, n=context)
    mode = "new file mode 100644\n" if old is None else "deleted file mode 100644\n" if new is None else ""
    marked = (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in body)
    return f"diff --git a/{name} b/{name}\n{mode}" * git + "".join(marked)


def mail(patch):
    return (
        f"From {'0' * 40} Mon Sep 17 00:00:00 2001\nFrom: Test <test@example.com>\n"
        f"Date: Tue, 14 Nov 2023 22:13:20 +0000\nSubject: [PATCH] Change it\n\n- a list\n---\n f | 2 +-\n\n"
        f"{patch}-- \n2.39.5\n\n"
    )


OLD, NEW = numbered(), numbered(l15="changed")
EDIT = diff(OLD, NEW)
TWO_HUNKS = diff(OLD, numbered(l5="five", l25="twenty-five"))
APPEND, PREPEND = diff(OLD, OLD + "end\n"), diff(OLD, "top\n" + OLD)
RENAME = "diff --git a/f b/g\nsimilarity index 90%\nrename from f\nrename to g\n"
EDIT_AS_G = diff(OLD, NEW, git=False).replace("b/f", "b/g")
BLOCK = lines("{", "a", "b", "old", "c", "d", "}")
GAP = lines(*(f"gap {number}" for number in range(8)))
BINARY = (
    "diff --git a/f b/f\nindex f76dd238ade08917e6712764a16a22005a50573d..6b2aaa7640726588bcd3d57e1de4e1315b7f315e"
    " 100644\nGIT binary patch\nliteral 1\nIcmZPo000620ssI2\n\nliteral 1\nIcmZPo000310RR91\n\n"
)


def on(content, patch, status, says="", **more):
    return Case({"f": content, **more}, patch, status, says)


CASES = {
    "clean": on(OLD, EDIT, "applies"),
    "shifted down": on(GAP + OLD, EDIT, "applies"),
    "shifted up": on(OLD.partition("line 5\n")[2], EDIT, "applies"),
    "rename": on(OLD, RENAME, "applies"),
    "rename with an edit": on(OLD, RENAME + EDIT_AS_G, "applies"),
    "mode change": on(OLD, "diff --git a/f b/f\nold mode 100644\nnew mode 100755\n", "applies"),
    "edit landed, mode did not": on(
        NEW, EDIT.replace("b/f\n", "b/f\nold mode 100644\nnew mode 100755\n", 1), "fails"
    ),
    "add": on(OLD, diff(None, NEW, "d/new"), "applies"),
    "delete": on(OLD, diff(OLD, None), "applies"),
    "mail": on(OLD, mail(EDIT), "applies"),
    "two mails on one file": on(OLD, mail(EDIT) + mail(diff(NEW, numbered(l15="again"))), "applies"),
    "blank context line without its space": on(numbered(l14=""), EDIT.replace(" line 14\n", "\n"), "applies"),
    "dates after the names": on(
        OLD, diff(OLD, NEW, git=False).replace("/f\n", "/f\t2024-01-01\n"), "applies"
    ),
    "space in the name": Case({"a b": OLD}, diff(OLD, NEW, "a b"), "applies"),
    "accents in the content": on(numbered(l14="é"), diff(numbered(l14="é"), numbered(l14="è")), "applies"),
    "accents in the name": Case({"é": OLD}, diff(OLD, NEW, "é"), "fails", "not ASCII"),
    "creates a file with accents": on(OLD, diff(None, NEW, "é") + diff(None, NEW, "中"), "misapplies"),
    "inner context changed": on(numbered(l14="other"), EDIT, "fails", "f, hunk @@ -12,7 +12,7 @@"),
    "whitespace of the context changed": on(numbered(l14="line  14"), EDIT, "fails"),
    "outermost context changed": on(numbered(l12="other"), EDIT, "fails"),
    "replacement already applied": on(NEW, EDIT, "already-applied"),
    "already applied and shifted": on(GAP + NEW, mail(EDIT), "already-applied"),
    "two mails already applied": on(
        numbered(l15="again"), mail(EDIT) + mail(diff(NEW, numbered(l15="again"))), "already-applied"
    ),
    "half applied": on(numbered(l5="five"), TWO_HUNKS, "fails", "already have 1"),
    "deletion already applied": Case({"g": OLD}, diff(OLD, None), "already-applied"),
    "rename already applied": Case({"g": NEW}, RENAME + EDIT_AS_G, "already-applied"),
    "last lines changed, not removed": on(numbered(l30="other"), diff(OLD, numbered(29)), "fails"),
    "last line already removed": on(numbered(29), diff(OLD, numbered(29)), "already-applied"),
    "target missing": Case({"g": OLD}, EDIT, "fails", "no such file"),
    "rename onto a file": on(OLD, RENAME, "fails", "taken", g=NEW),
    "marker inside a hunk": on("a\nb", diff("a\nb", "a\nc"), "fails", "No newline"),
    "marker after the hunk": on("a\nb\nc", diff("a\nb\nc", "x\nb\nc"), "applies"),
    "creates an empty file": on(
        OLD, "diff --git a/e b/e\nnew file mode 100644\nindex 0000000..e69de29\n", "fails", "empty"
    ),
    "deletes an empty file": on(
        "", "diff --git a/f b/f\ndeleted file mode 100644\nindex e69de29..0000000\n", "misapplies", "empty"
    ),
    "files with nothing between": on(
        OLD, diff(OLD, NEW, git=False) + diff(OLD, NEW, "g", git=False), "fails", "between two files", g=OLD
    ),
    "quoted name": Case(
        {"é": OLD}, EDIT.replace("a/f", '"a/\\303\\251"').replace("b/f", '"b/\\303\\251"'), "fails", "quoted"
    ),
    "line number far past the end": on(OLD, EDIT.replace("-12,7 +12,7", "-900,7 +900,7"), "applies"),
    "all but the last line match at the end": on(
        OLD + numbered(17).partition("line 11\n")[2], EDIT.replace("-12,7 +12,7", "-900,7 +900,7"), "fails"
    ),
    "hunks in the opposite order": on(OLD.partition("line 15\n")[2] + numbered(15), TWO_HUNKS, "applies"),
    "count too large": on(OLD, EDIT.replace("-12,7 +12,7", "-12,8 +12,8"), "fails", "fewer lines"),
    "count too small": on(OLD, EDIT.replace("-12,7 +12,7", "-12,3 +12,3"), "misapplies", "beyond the count"),
    "counts that disagree": on(OLD, EDIT.replace("-12,7 +12,7", "-12,7 +12,5"), "fails", "number of lines"),
    "blank line between hunks": on(OLD, TWO_HUNKS.replace("@@ -22", "\n@@ -22"), "fails"),
    "header given twice": on(OLD, EDIT.replace("+++ b/f\n", "+++ b/f\n" * 2), "fails", "second"),
    "top has grown": on(GAP + OLD, PREPEND, "applies"),
    "end has grown": on(OLD + GAP, APPEND, "applies"),
    "uneven context": on(
        OLD, EDIT.replace("-12,7 +12,7", "-12,5 +12,5").replace(" line 17\n line 18\n", ""), "applies"
    ),
    "append already applied": on(OLD + "end\n", APPEND, "misapplies", "again"),
    "prepend already applied": on("top\n" + OLD, PREPEND, "misapplies", "again"),
    "applied, and a like block follows": on(
        BLOCK.replace("old", "new") + GAP + BLOCK,
        diff(BLOCK + GAP + BLOCK, BLOCK.replace("old", "new") + GAP + BLOCK),
        "misapplies",
        "again at line 16",
    ),
    "new file exists": on(OLD, diff(None, OLD), "misapplies", "exists"),
    "new file where a folder is": Case({"f/g": OLD}, diff(None, OLD), "fails", "in the way"),
    "deletes a file that has grown": on(OLD + GAP, diff(OLD, None), "misapplies", "grown"),
    "CRLF file": on(OLD.replace("\n", "\r\n"), EDIT, "applies"),
    "CRLF patch": on(OLD, EDIT.replace("\n", "\r\n"), "applies"),
    "no context": on(OLD, diff(OLD, NEW, context=0), "applies"),
    "insertion with no context": on(
        OLD, diff(OLD, numbered(l15="line 15\nmore"), context=0), "misapplies", "too early"
    ),
    "patch lacks its last newline": on(OLD, EDIT.rstrip("\n"), "applies"),
    "empty patch": on(OLD, "", "applies", "empty"),
    "a note in place of a patch": on(
        OLD, "Generated. Do not delete it, even if empty.\n", "applies", "empty"
    ),
    "other prose": on(OLD, "../elsewhere/a.patch", "misapplies", "no diff"),
    "not a diff": on(OLD, "version https://git-lfs.example.com/spec/v1\n", "misapplies", "no diff"),
    "UTF-16": on(OLD, EDIT.encode("utf-16"), "misapplies", "no diff"),
    "byte order mark": on(OLD, EDIT.encode("utf-8-sig"), "applies"),
    "binary": on(b"\0", BINARY, "misapplies", "binary"),
    "copy with an edit": on(OLD, RENAME.replace("rename", "copy") + EDIT_AS_G, "misapplies", "no copy"),
    "creates a link": on(OLD, diff(None, "f", "link").replace("100644", "120000"), "misapplies", "link"),
    "edits through a link": Case({"real": OLD, "f": Link("real")}, EDIT, "applies"),
    "edits through a linked folder": Case(
        {"real/f": OLD, "d": Link("real")}, diff(OLD, NEW, "d/f"), "applies"
    ),
    "file is not UTF-8": on(OLD.encode() + b"\xe9\n", EDIT, "misapplies", "UTF-8"),
    "leaves the repository": on(OLD, diff(None, NEW, "../out"), "fails", "outside"),
    "file is left out of the archive": Case(
        {"f": OLD, "g": OLD, ".gitattributes": "/f export-ignore\n"}, EDIT, "fails", "no such file"
    ),
    "strips too little": Case({"f": OLD}, EDIT, "fails", "no such file", Patcher("bazel", 0)),
    "strips too much": Case({"f": OLD}, EDIT, "fails", "-p2", Patcher("bazel", 2)),
}

GNU = Patcher.gnu("-p1")
CASES |= {
    f"GNU patch: {name}": Case(CASES[name].files, CASES[name].patch, status, says, GNU)
    for name, status, says in [
        ("clean", "applies", ""),
        ("add", "applies", ""),
        ("delete", "applies", ""),
        ("rename with an edit", "applies", ""),
        ("space in the name", "fails", ""),
        ("quoted name", "applies", ""),
        ("marker inside a hunk", "applies", ""),
        ("files with nothing between", "applies", ""),
        ("outermost context changed", "applies", ""),
        ("inner context changed", "fails", "f, hunk #1"),
        ("replacement already applied", "already-applied", ""),
        ("new file exists", "already-applied", ""),
        ("hunks in the opposite order", "fails", ""),
        ("target missing", "fails", "no such file"),
        ("CRLF file", "fails", ""),
        ("not a diff", "fails", "garbage"),
        ("empty patch", "applies", "empty"),
        ("edits through a link", "fails", ""),
    ]
}

FUZZY, NEWEST = Patcher("bazel", fuzz=2), Patcher("bazel", fuzz=2, reads_markers=True)
LATER_BAZEL_CASES = {
    "fuzz of one": Case({"f": numbered(l12="other")}, EDIT, "applies", "", FUZZY),
    "fuzz of two": Case({"f": GAP + numbered(l13="other", l17="other")}, EDIT, "applies", "", FUZZY),
    "fuzz of three": Case({"f": numbered(l14="other")}, EDIT, "fails", "not in the file", FUZZY),
    "fuzz before the top": Case({"f": OLD.partition("line 13\n")[2]}, EDIT, "fails", "", FUZZY),
    "fuzz, already applied": Case({"f": NEW}, EDIT, "already-applied", "", FUZZY),
    "fuzz eats an append": Case({"f": numbered(l28="other")}, APPEND, "misapplies", "leaves out", FUZZY),
    "marker in 9.1": Case({"f": "a\nb"}, diff("a\nb", "a\nc"), "fails", "before 9.3", FUZZY),
    "marker in 9.3": Case({"f": "a\nb"}, diff("a\nb", "a\nc"), "applies", "", NEWEST),
}


def generated(seed):
    """A patch of files with many like lines, tried on those files after a drift. It may be damaged."""
    chance = random.Random(seed)
    words = ["", "}", "x", "-- y", "++ z", "é", *map(str, range(chance.choice([0, 3, 40])))]

    def changed(text, most):
        rows = (text or "").splitlines()
        for _ in range(chance.randint(0, most)):
            start = chance.randint(0, len(rows))
            rows[start : start + chance.randint(0, 2)] = chance.choices(words, k=chance.randint(0, 3))
        return lines(*rows)

    files, patch = {"other": "kept\n"}, ""
    for name in chance.sample(["f", "g", "d/h"], chance.randint(1, 2)):
        old = lines(*chance.choices(words, k=chance.randint(1, 25))) if chance.random() < 0.9 else None
        new = changed(old, 4) if not old or chance.random() < 0.9 else None
        new = new.removesuffix("\n") if new and chance.random() < 0.05 else new
        patch += diff(old, new, name, chance.choice([0, 1, 3, 3]), git=chance.random() < 0.85)
        found = chance.choice([old, old, new, changed(old, 2), changed(old, 2)])
        if found is not None:
            files[name] = found.replace("\n", "\r\n") if chance.random() < 0.05 else found
    rows = patch.splitlines(True)
    if rows and chance.random() < 0.25:
        at = chance.randrange(len(rows))
        rows[at : at + 1] = chance.choice(
            [[], [rows[at]] * 2, ["\n", rows[at]], [rows[at].replace("-", "-1")]]
        )
    return Case(files, "".join(rows))
