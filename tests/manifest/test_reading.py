import codecs
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relbranch.errors import RelbranchError
from relbranch.manifest.defaults import read_defaults
from relbranch.manifest.reader import parse_manifest, read_manifest
from relbranch.names import parse_repo

pytestmark = pytest.mark.quick

HEAD = "schema: 1\nrepo: fork/lib\nupstream: acme/lib\nbranch: release\n"
CLEAN = HEAD + "picks:\n  - pr: 12\n    note: Café\n  - commit: abc1234\n    note: Café\n"


def essence(manifest):
    return [replace(entry, place=None) for entry in manifest.entries], manifest.repo, manifest.branch


def faults(text):
    with pytest.raises(RelbranchError) as raised:
        parse_manifest(text, Path("m.yaml"))
    assert raised.value.exit_code == 2
    return [f"{fault.place.line}: {fault.message} | {' '.join(fault.hints)}" for fault in raised.value.faults]


def test_values_are_read_as_typed():
    text = "schema: 1\nrepo: a/b\nbranch: 1.10\nbase: 1234e56\npicks:\n- commit: 0123456\n- {pr: 9, head: 0000123}\n"
    manifest = parse_manifest(text, Path("m.yaml"))
    assert (manifest.branch, manifest.base, manifest.work_branch) == ("1.10", "1234e56", "picks/1.10")
    assert [(entry.ref, entry.head) for entry in manifest.entries] == [
        ("0123456", None),
        ("a/b#9", "0000123"),
    ]


def test_a_number_lost_to_a_comment_is_refused_with_the_cure():
    assert faults(HEAD + "pull-request:\n  title: Fixes from #985 review\npicks:\n  - pr: #44389\n") == [
        "6: `title` loses '#985 review', because # starts a comment | put it in quotes: \"Fixes from #985 review\"",
        '8: `pr` is empty, because # starts a comment | write 44389 or "#44389"',
    ]


def test_every_fault_is_reported_at_once_with_its_line_and_cure():
    text = """\
schema: 1
repo: fork/lib
brnach: release
repo: other/lib
picks:
  - pr: twelve
  - comit: abc1234
  - {pr: 1, commit: abc1234}
  - commit: main
  - {commit: abcd, head: abcd}
  - {pr: 2, resolve: {BUILD: own-hunk}}
  - 44389
  - pr: 2
  - patch: ../outside.patch
  - patch: missing.patch
  - {pr: 3, skip: A, force: B}
"""
    expected = [
        "3: unknown key 'brnach' in the file | did you mean `branch`?",
        "4: `repo` is given twice, first on line 2",
        "6: `pr`: 'twelve' is not a pull request",
        "7: unknown key 'comit' in an item of `picks` | did you mean `commit`?",
        "8: the entry has both `pr` and `commit`",
        "9: `commit`: 'main' is not a commit id",
        "10: `head` names a revision of a pull request",
        "11: `BUILD` cannot be 'own-hunk' | did you mean `own-hunks`?",
        "12: an item of `picks` must be an entry or a group",
        "13: fork/lib#2 is listed twice, first on line 11",
        "14: the patch ../outside.patch lies outside the manifest's folder",
        "15: there is no patch file",
        "16: the entry has both `skip` and `force`",
    ]
    assert [fault[: len(start)] for fault, start in zip(faults(text), expected, strict=True)] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "the file is empty"),
        ("- a\n", "must be a mapping"),
        ("repo: a/b\nbranch: c\n", "lacks `schema`"),
        (HEAD.replace("1", "2"), "upgrade relbranch"),
        (HEAD + "picks:\n\t- pr: 1\n", "does not allow a tab"),
        (HEAD + "pull-request: {supersedes: [#985, #987]}\n", "# starts a comment"),
        (HEAD + "<<<<<<< HEAD\npicks: []\n=======\n", "merge conflict markers"),
        (HEAD + "pull-request: {branch: release}\n", "the release branch itself"),
        (HEAD.replace("release", "--upload-pack=x"), "not a valid name"),
        (HEAD.replace("fork/lib", "'ext::sh -c x'"), "is not a repository"),
        (HEAD.replace("fork/lib", "https://me:token@example.com/a/b"), "holds a credential"),
        (HEAD + "picks: " + "[" * 5000 + "]" * 5000, "nested deeper than 50"),
        (HEAD + "picks: &a [*a]\n", "expands to over"),
        (
            HEAD + "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)),
            "expands to over",
        ),
    ],
    ids=lambda value: value[-24:],
)
def test_bad_manifests_name_the_cause(text, cause):
    assert cause in faults(text)[0]


SAVED = {
    "BOM": codecs.BOM_UTF8 + CLEAN.encode(),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "no indentation": CLEAN.replace("\n  ", "\n").encode(),
    "document markers": f"---\n{CLEAN}...\n".encode(),
    "flow style": (HEAD + "picks: [{pr: '#12', note: Café}, {commit: ABC1234, note: Café},]").encode(),
    "anchors": (HEAD + "picks:\n- {<<: &why {note: Café}, pr: 12}\n- {<<: *why, commit: abc1234}\n").encode(),
    "pasted URLs": CLEAN.replace("pr: 12", "pr: https://github.com/ACME/lib/pull/12/files#diff-1")
    .replace("abc1234", "https://github.com/acme/lib/commit/abc1234")
    .replace("fork/lib", "https://github.com/fork/lib.git")
    .encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_manifest_as_people_save_it(tmp_path, form):
    (tmp_path / "m.yaml").write_bytes(SAVED[form])
    assert essence(read_manifest(tmp_path / "m.yaml")) == essence(parse_manifest(CLEAN, Path("m.yaml")))


@pytest.mark.parametrize(
    ("data", "cause"),
    [(CLEAN.encode("latin-1"), "m.yaml:7"), (b"#" * 3 * 2**20, "limit of 2 MiB")],
    ids=["latin-1", "huge"],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, cli, data, cause):
    (tmp_path / "m.yaml").write_bytes(data)
    assert cause in cli("build", tmp_path / "m.yaml", "--offline", code=2).text


def test_false_switches_a_reason_off():
    (entry,) = parse_manifest(HEAD + "picks: [{pr: 1, skip: false, force: true}]", Path("m.yaml")).entries
    assert (entry.skip, entry.force) == (None, "No reason given.")


def test_spellings_of_one_repository_are_equal(monkeypatch):
    spellings = [
        "ROCm/xla",
        "https://github.com/rocm/xla.git",
        "git@github.com:ROCm/xla",
        "ssh://git@github.com/ROCm/xla/",
    ]
    assert len({parse_repo(text, Path()) for text in spellings}) == 1
    assert parse_repo("https://git.example.com/ROCm/xla", Path()).slug is None
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://git.example.com")
    assert parse_repo("https://git.example.com/ROCm/xla", Path()).slug == "ROCm/xla"


def test_no_mangled_manifest_gives_a_traceback():
    (model,) = (Path(__file__).parents[2] / "manifests").glob("*.yaml")
    text = model.read_text()
    pieces = st.sampled_from(
        [*"-:#[]{}&*!|>'\"%@\t\n\0 ", "<<: ", "- ", "? ", "*a", "&a ", "!!binary ", "\\U0011ffff", "~", "1"]
    )

    @settings(max_examples=100)
    @given(st.lists(st.tuples(st.integers(0, len(text)), st.integers(0, 30), pieces), min_size=1, max_size=3))
    def check(edits):
        mangled = text
        for start, length, piece in edits:
            mangled = mangled[:start] + piece + mangled[start + length :]
        try:
            assert parse_manifest(mangled, model).branch
        except RelbranchError as error:
            assert all(fault.place for fault in error.faults)

    check()


@pytest.mark.parametrize("last", ["picks:\xa0[]", "\xa0\xa0picks: []", "picks:\xa0[]\nbase: main"])
def test_a_no_break_space_is_named(cli, tmp_path, last):
    manifest = tmp_path / "m.yaml"
    manifest.write_text(f"schema: 1\nrepo: a/b\nbranch: r\n{last}\n", encoding="utf-8")
    assert f"(U+00A0) where YAML needs a plain one --> {manifest}:4" in cli("check", manifest, code=2).text


def test_a_manifest_past_the_limit_of_entries_is_refused(world, monkeypatch):
    monkeypatch.setattr("relbranch.manifest.reader.MAX_ENTRIES", 2)
    world.write_manifest(1, 2, 3)
    assert "has 3 entries, and the limit is 2" in world.run("check", code=2).text


def test_a_dismissed_change_needs_its_name_and_a_reason(tmp_path):
    file = tmp_path / ".relbranch.yaml"
    file.write_text('dismiss:\n  12: Too risky.\n  "!13": Docs only.\n')
    assert read_defaults(tmp_path).dismissed == {"12": "Too risky.", "!13": "Docs only."}
    for text, fault in (("12:", "has no value"), ("main: Why.", "neither a pull request nor a commit")):
        file.write_text(f"dismiss:\n  {text}\n")
        with pytest.raises(RelbranchError, match=fault):
            read_defaults(tmp_path)


def test_a_tag_is_named_without_its_prefix(world):
    world.write_manifest(tag="v1.10")
    assert read_manifest(world.manifest).tag == "v1.10"
    world.write_manifest(tag="refs/tags/v1.10")
    assert "leave out refs/tags/" in world.run("check", code=2).text
