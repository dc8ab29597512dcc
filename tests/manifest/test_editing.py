from pathlib import Path

import pytest
import yaml

from relbranch.errors import Place
from relbranch.manifest.editor import edit_manifest, with_entries, with_entry_key
from relbranch.manifest.reader import parse_manifest
from relbranch.manifest.writer import NewEntry, scalar
from relbranch.names import CommitRef
from relbranch.pick.series import Entry

HEAD = "schema: 1\nrepo: a/b\nbranch: r\n"
NEW = [NewEntry(Entry(CommitRef("0123456"), Place(Path())), "A title\nover two lines")]
LINE = '- commit: "0123456"  # A titleover two lines'
FLOW = '{commit: "0123456"}'


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "picks:\n  - pr: 1  # why\n\n# Next\ngates:\n",
            f"picks:\n  - pr: 1  # why\n  {LINE}\n\n# Next\ngates:\n",
        ),
        ("picks:\n-   pr: 1", f"picks:\n-   pr: 1\n{LINE}"),
        (
            "picks:\n- pr: 1\n  note: |\n    # text\n\ngates:\n",
            f"picks:\n- pr: 1\n  note: |\n    # text\n{LINE}\n\ngates:\n",
        ),
        (
            "picks:\n- {pr: 1, note: &n x}\n- pr: 2\n  note: *n\n",
            f"picks:\n- {{pr: 1, note: &n x}}\n- pr: 2\n  note: *n\n{LINE}\n",
        ),
        (
            "picks:\n  - group: G\n    picks:\n      - pr: 1\n",
            f"picks:\n  - group: G\n    picks:\n      - pr: 1\n  {LINE}\n",
        ),
        ("picks: []  # none yet\n", f"picks:  # none yet\n  {LINE}\n"),
        ("picks:\n# Next\n", f"picks:\n  {LINE}\n# Next\n"),
        ("picks: [{pr: 1},]\n", f"picks: [{{pr: 1}}, {FLOW},]\n"),
        ("# The end\n", f"picks:\n  {LINE}\n# The end\n"),
    ],
)
def test_only_the_entry_is_added(before, after):
    assert with_entries(HEAD + before, Path("m.yaml"), NEW) == HEAD + after


def test_any_text_is_written_so_that_it_reads_back():
    texts = [
        "2024-13-45",
        "0x_",
        "... and more",
        "1.10",
        "no",
        "a: #1",
        "\U0001f469\u200d\U0001f4bb",
        "é\n\x85\U0001f680",
    ]
    for text in texts:
        assert yaml.safe_load(f"a: {scalar(text)}\nb: [{scalar(text)}]") == {"a": text, "b": [text]}


def test_a_manifest_in_flow_style():
    text = "{schema: 1, repo: a/b, branch: r}"
    assert with_entries(text, Path("m.yaml"), NEW) == f"{text[:-1]}, picks: [{FLOW}]}}"


def test_a_group_is_extended_or_made():
    text = HEAD + "picks:\n- group: G\n  picks:\n  - pr: 1\n- pr: 2\n"
    assert with_entries(text, Path("m.yaml"), NEW, "G") == text.replace("- pr: 2", f"  {LINE}\n- pr: 2")
    assert (
        with_entries(text, Path("m.yaml"), NEW, "From #9")
        == f'{text}- group: "From #9"\n  picks:\n    {LINE}\n'
    )


def test_encoding_and_line_endings_stay(tmp_path):
    text = (HEAD + "# é\npicks:\n- pr: 1\n").replace("\n", "\r\n")
    (tmp_path / "m.yaml").write_bytes(text.encode("utf-16"))
    edit_manifest(tmp_path / "m.yaml", lambda text: with_entries(text, tmp_path / "m.yaml", NEW))
    assert (tmp_path / "m.yaml").read_bytes() == f"{text}{LINE}\r\n".encode("utf-16")


@pytest.mark.parametrize(
    "picks",
    [
        "picks:\n  - pr: 1  # first\n  - pr: 2  # second\n    note: |\n      Two\n      lines.\n  - pr: 3\n",
        "picks: [{pr: 1}, {pr: 2, note: x}, {pr: 3}]  # second\n",
        "picks:\r\n- pr: 1\r\n- group: G\r\n  picks:\r\n"
        "  - resolve:\r\n      f: ours\r\n    pr: 2  # second\r\n- pr: 3",
    ],
)
def test_a_key_of_an_entry_is_set_changed_and_removed_in_place(tmp_path, picks):
    path, text = tmp_path / "r.yaml", f"schema: 1\nrepo: a/b\nbranch: r\n{picks}"

    skipped = with_entry_key(text, path, 1, "skip", "Not: here #1")
    changed = with_entry_key(skipped, path, 1, "skip", "Later")

    assert [each.skip for each in parse_manifest(skipped, path).entries] == [None, "Not: here #1", None]
    assert parse_manifest(changed, path).entries[1].skip == "Later" and "# second" in changed
    assert with_entry_key(changed, path, 1, "skip", None) == text
