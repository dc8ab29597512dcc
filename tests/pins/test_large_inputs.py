"""Inputs on which a quadratic parser would run for many minutes. Each gets its answer."""

import pytest

from relbranch.errors import Finding
from relbranch.pins.files import CommitFiles
from relbranch.pins.formats.bazel.pin import BazelPin
from relbranch.pins.formats.bazel.starlark import reader
from relbranch.pins.formats.submodule import submodules_of
from relbranch.pins.formats.text.layout import digests_beside
from relbranch.pins.formats.text.patterns import Word, matches_of
from relbranch.pins.model import Patcher
from tests.pins.consumers import HTTP, OLD_COMMIT, OLD_DIGEST
from tests.pins.patch_cases import EDIT, OLD, commit_of, verdicts_on

RULE = f'{HTTP}http_archive(name = "lib", url = "https://github.com/acme/lib/archive/{OLD_COMMIT}.zip")\n'
STARLARK = {
    "one long line": "X = [" + '"é", ' * 15_000 + "]\n",
    "loads that never close": 'X = """\n' + "load(\n" * 100_000 + '"""\n',
    "a string of many parts": 'X = "' + "{0}" * 10_000 + '".format("a").replace("a", "b")\n',
}


@pytest.mark.parametrize("name", STARLARK)
def test_starlark(store, name):
    files = CommitFiles(store, commit_of(store, {"WORKSPACE": STARLARK[name] + RULE}))
    assert [copy.revision for copy in BazelPin(files, "lib").copies] == [OLD_COMMIT]


def test_starlark_with_many_names_and_conditions_is_refused(store, monkeypatch):
    monkeypatch.setattr(reader, "MAX_STEPS", 50_000)
    text = "".join(f"n{number} = 1\n" for number in range(5000)) + "if native.x():\n  pass\n" * 5000
    with pytest.raises(Finding, match="too long"):
        BazelPin(CommitFiles(store, commit_of(store, {"WORKSPACE": text + RULE})), "lib")


def test_gitmodules(store):
    files = CommitFiles(store, commit_of(store, {".gitmodules": '[submodule "a"]\nurl =' + " " * 500_000}))
    assert list(submodules_of(files)) == []


def test_patches(store):
    header, rows = "--- a/f\n+++ b/f\n", range(0, 20_000, 4)
    shifted = header + "".join(f"@@ -{row + 9},2 +{row + 9},2 @@\n {row}\n-{row + 1}\n+x\n" for row in rows)
    alike = header + "@@ -1,50000 +1,100000 @@\n" + " x\n+x\n" * 50_000
    for content, patch, status in (
        ("".join(f"{row}\n" for row in range(100_000)), shifted, "applies"),
        ("x\n" * 200_000, alike, "misapplies"),
        (OLD, EDIT.replace("/f", "/a" * 2000), "fails"),
        (OLD, EDIT.replace("/f", "/a" * 200_000), "fails"),
    ):
        assert verdicts_on(store, {"f": content}, [patch], Patcher("bazel"))[0].status == status


@pytest.mark.parametrize("filler", ["a", " ", "http://a/{{", f"{OLD_DIGEST[::-1]} "])
def test_text_files(filler):
    text = f"{OLD_COMMIT} {OLD_DIGEST}\n\n" + filler * (300_000 // len(filler))
    assert digests_beside(text, [Word(0, OLD_COMMIT)], "lib") == ([Word(41, OLD_DIGEST)], True)
    assert matches_of("{branch} {commit} !", text) == []
