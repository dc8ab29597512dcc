"""Records hold where git draws a conflict differently, and where the file has a line that they add."""

from dataclasses import replace
from pathlib import Path

import pytest

from relbranch.conflicts.records import FileRecord, Record, parse_record, save_record
from tests.conflicts.support import built_file, built_files, conflict, opened, record
from tests.support.repos import lines, numbered

pytestmark = pytest.mark.quick

DATA = Path(__file__).parents[1] / "data/records-1"
RULER = "=" * 78 + "*/"


def with_header(**replaced):
    return {"f": lines("/* A licence", RULER) + numbered(**replaced)}


def test_a_long_row_of_a_markers_sign_is_a_line_like_any_other(world):
    rows = {f"f{number}": sign * 70 for number, sign in enumerate("=<|>")}

    def files(side):
        return {path: numbered(l1=row, l10=row + side) for path, row in rows.items()}

    conflict(world, files(""), files(" ours"), files(" theirs"))
    folder = opened(world).path
    assert [(folder / path).read_text().count(row) for path, row in rows.items()] == [4] * 4
    world.write_manifest({"pr": 1, "resolve": dict.fromkeys(rows, "theirs")})
    assert built_files(world, *rows) == list(files(" theirs").values())


@pytest.mark.parametrize("name", ["puts-the-row-back", "lacks-the-row"])
def test_a_record_of_the_release_that_lost_such_a_row_gives_the_whole_file(world, name):
    """The files are as relbranch 0.1.0 wrote them, but for the source's id."""
    conflict(world, with_header(), with_header(l10="ours"), with_header(l10="theirs"))
    old = parse_record((DATA / f"{name}.resolution").read_text(), DATA)
    save_record(world.manifest.with_suffix(".resolutions"), replace(old, source=world.source))
    assert built_file(world, "f") == with_header(l10="both")["f"]


def test_a_line_that_the_branch_has_gained_since_is_not_added_again(clash):
    record(clash, {"f": numbered(l3="line 3\ninclude", l5="five", l20="x", l10="both")})
    clash.on_release("The same line", {"f": numbered(l3="line 3\ninclude", l10="ours")})
    assert built_file(clash, "f") == numbered(l3="line 3\ninclude", l5="five", l20="x", l10="both")
    clash.on_release("Another line", {"f": numbered(l3="line 3\nother", l10="ours")})
    assert "is stale" in clash.run("build", "--update", code=1).text


def test_a_new_record_may_add_such_a_row(world):
    conflict(world, with_header(), with_header(l10="ours"), with_header(l10="theirs"))
    record(world, with_header(l10=RULER))
    assert built_file(world, "f") == with_header(l10=RULER)["f"]


def marked(ours, base, theirs):
    markers = "<<<<<<< branch, conflict 1", "||||||| before the pick", "=======", ">>>>>>> pick, conflict 1"
    return [markers[0], *ours, markers[1], *base, markers[2], *theirs, markers[3]]


# How git 2.39 and git 2.56 draw one conflict. Whichever runs the test, one of them is not its own.
DRAWINGS = {
    "2.39": (marked(["y3", "}", "return;", "}", "x3"], ["y3", "}", "}", "x3"], ["}"]), ["}", "both"]),
    "2.56": (marked(["return;", "}", "x3"], ["}", "x3"], []), ["both"]),
}


@pytest.mark.parametrize("version", DRAWINGS)
def test_a_record_holds_under_a_git_that_draws_the_conflict_differently(world, version):
    sides = (
        "y40|}|}|}|x12||y3|}|}|x3|}|}|}|}|",
        "y40|}|}|}|x12||y3|}|return;|}|x3|}|}|",
        "y40|}|}|}|}||}|}|}|}|}|",
    )
    conflict(world, *({"f": side.replace("|", "\n")} for side in sides))
    region, resolution = DRAWINGS[version]
    hunk = [
        (sign, f"{line}\n".encode()) for sign, part in (("-", region), ("+", resolution)) for line in part
    ]
    made_there = Record(
        world.source, "acme/lib#1", "", (FileRecord("f", ("contents",), hunks=(tuple(hunk),)),)
    )
    save_record(world.manifest.with_suffix(".resolutions"), made_there)

    assert built_file(world, "f") == "y40|}|}|}|}||}|both|}|}|".replace("|", "\n")


def test_a_record_holds_when_the_branch_repeats_a_line_at_the_conflicts_border(world):
    def files(word, count=1):
        return {
            path: lines("a", word, *[repeated] * count, "b") for path, repeated in (("f", ""), ("g", "}"))
        }

    conflict(world, files("base"), files("ours"), files("theirs"))
    record(world, files("both"))
    world.on_release("One more", files("ours", 2))

    assert built_files(world, "f", "g") == list(files("both", 2).values())
    record(world, files("changed", 2), "--edit", "1")
    assert built_files(world, "f", "g") == list(files("changed", 2).values())


def test_a_record_is_not_moved_to_the_same_lines_elsewhere(world):
    def text(first, second):
        return {"f": lines("{", first, "}") + numbered() + lines("{", second, "}")}

    conflict(world, text("base", "other"), text("ours", "other"), text("theirs", "other"))
    record(world, text("both", "other"))
    world.on_release("The same lines, further down", text("changed", "ours"))
    assert "is stale" in world.run("check", code=1).text
