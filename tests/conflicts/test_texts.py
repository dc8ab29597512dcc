"""The mechanical merges. Each case is a small twin of a real conflict."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from relbranch.conflicts.likeness import bare, words
from relbranch.conflicts.losses import brought_in, losses
from relbranch.conflicts.pieces import Piece, pieces_of
from relbranch.conflicts.syntax import syntax_check
from relbranch.git.store.diffs import split_lines
from relbranch.git.store.merges import Sides
from relbranch.git.store.objects import FILE, TreeEntry
from relbranch.pick.drafts import Conflict
from relbranch.pick.regions import ConflictedText, Region
from tests.conflicts.support import first_text, resolutions, text_of


def lost(text, resolved):
    store = text.merger.store
    conflict = Conflict("f", ("contents",), Sides(), text)
    entry = TreeEntry(FILE, store.write("blob", resolved))
    return [each.message for each in (*losses(store, conflict, entry), *brought_in(store, conflict, entry))]


CASES = {
    "neighbours": ("a|b|", "A|b|", "a|B|", "A|B|", []),
    "after a line that the branch lacks": ("a|new|", "a|", "a|new|fix|", "a|fix|", []),
    "words": ("f(a, b)|", "g(a, b)|", "f(a, b, c)|", "g(a, b, c)|", []),
    "wrapped": ("f(a,|  b)|", "f(a, x,|  b)|", "f(a, b, y)|", "f(a, x, b, y)|", []),
    "items with commas": ("f(a)|", "f(a, b)|", "f(a, c)|", "f(a, b, c)|", []),
    "a sorted list": ("[|]|", '[|"a",|"c",|]|', '[|"b",|"c",|]|', '[|"a",|"b",|"c",|]|', []),
    "statements keep their order": ("{|}|", "{|open(x);|}|", "{|close(y);|}|", "{|open(x);|close(y);|}|", []),
    "one setting twice": (
        "a|",
        "a|size = 1|",
        "a|size = 2|",
        "a|size = 2|",
        ["drops the branch's `size = 1`"],
    ),
    "indented on the branch": ("x = 1|z|", "if a:|  x = 1|  z|", "x = 2|z|", "if a:|  x = 2|  z|", []),
    "a block that the branch lacks": (
        "a|b = 1|c|d|",
        "a|d|",
        "a|b = 2|c|d|",
        "a|d|",
        ["leaves out the change's `b = 2`"],
    ),
    "moved on the branch": (
        "one()|two()|a|b|c|",
        "a|b|c|one()|two()|",
        "one(1)|two()|a|b|c|",
        "a|b|c|one(1)|two()|",
        [],
    ),
    "no newline at the end": ("a|", "a|x = ours()", "a|y = theirs()", "a|x = ours()|y = theirs()", []),
    "a version is one word": (
        "v 1.2.3|",
        "v 1.2.1|",
        "v 1.3.3|",
        "v 1.3.3|",
        ["drops the branch's `v 1.2.1`"],
    ),
    "a step within a series that the branch is not on": (
        "linux = 6.15.2|",
        "linux = 6.12.33|",
        "linux = 6.15.3|",
        "linux = 6.12.33|",
        ["leaves out the change's `linux = 6.15.3`"],
    ),
    "a bump that the branch has gone past": (
        "x/sys v0.9.0|",
        "x/sys v0.18.0|",
        "x/sys v0.17.0|",
        "x/sys v0.18.0|",
        ["leaves out the change's `x/sys v0.17.0`"],
    ),
    "a step back that the pick means": (
        "x/sys v0.17.0|",
        "x/sys v0.18.0|",
        "x/sys v0.16.0|",
        "x/sys v0.16.0|",
        ["drops the branch's `x/sys v0.18.0`"],
    ),
    "the pick closes a block where the branch adds a line": (
        "a();|z();|",
        "a();|own();|z();|",
        "a();|#endif|z();|",
        "a();|#endif|own();|z();|",
        [],
    ),
    "a new line of a macro that the branch lacks": (
        "x|  a(); \\|  c();|",
        "x|",
        "x|  a(); \\|  b(); \\|  c();|",
        "x|",
        ["leaves out the change's `b(); \\`"],
    ),
    "one line of a block that the branch rewrote": (
        "x(one, 1)|y(two, 1)|z(three, 1)|",
        "x(one, 5)|y(two, 5)|z(three, 5)|",
        "x(one, 1)|y(two, 2)|z(three, 1)|",
        "x(one, 5)|y(two, 2)|z(three, 5)|",
        ["drops the branch's `y(two, 5)`"],
    ),
    "the pick's word, and the branch's others": (
        "copy(size, size, from, to)|",
        "copy(n, n, src, dst)|",
        "copy(size, size, of(x), to)|",
        "copy(n, n, of(x), dst)|",
        ["drops the branch's `copy(n, n, src, dst)`"],
    ),
    "a touch to a block that the branch replaced": (
        "uses: wheel@v1|env: A|name: up|",
        "run: make|",
        "uses: wheel@v2|env: A|name: up|",
        "run: make|",
        ["leaves out the change's `uses: wheel@v2`"],
    ),
    "requirements by name": (
        "a>=3|b>=2|",
        "b>=1,<2|a>=1|",
        "a>=3|b>=2|c>=1|",
        "b>=1,<2|a>=1|c>=1|",
        [],
    ),
    "requirements with a comment": (
        "a==2|types-b==2|c==2|",
        "a==1|types-own==1|types-b==1|# why|c==1|",
        "a==2|c==2|",
        "a==1|types-own==1|# why|c==1|",
        ["drops the branch's `types-b==1`"],
    ),
    "a described version is one word": (
        "V = 2.4-1-gab|",
        "V = 2.1-1-gab|",
        "V = 2.4-2-gcd|",
        "V = 2.1-1-gab|",
        ["leaves out the change's `V = 2.4-2-gcd`"],
    ),
    "a dependency among those that the branch lacks": (
        '[|"//a",|"//c",|]|',
        "[|]|",
        '[|"//a",|"//b",|"//c",|]|',
        '[|"//b",|]|',
        [],
    ),
    "an include among those that the branch lacks": (
        "#include <a>|#include <c>|f();|",
        "#include <z>|f();|",
        "#include <a>|#include <b>|#include <c>|f();|",
        "#include <b>|#include <z>|f();|",
        [],
    ),
    "the names of one import": (
        "from m import b|",
        "from m import a, b, d|",
        "from m import b, c, d|",
        "from m import a, b, c, d|",
        [],
    ),
    "an import that both add": (
        "x|",
        "from m import a|x|",
        "from m import b|x|",
        "from m import a, b|x|",
        [],
    ),
    "an import that the pick's lines need": (
        "import os|import re|x|",
        "x|",
        "import os|import re|import sys|x|os.exit(sys.a)|",
        "import os|import sys|x|os.exit(sys.a)|",
        ["brings in `import os` from outside the change"],
    ),
    "a needed import far from the conflict": (
        "from m import a, b|1|2|3|x = 1|",
        "from m import a|1|2|3|y = 1|",
        "from m import a, b|1|2|3|@b|x = 1|",
        "from m import a, b|1|2|3|@b|y = 1|",
        ["brings in `from m import a, b` from outside the change"],
    ),
    "a new function among those that the branch lacks": (
        "x|def a():|  one()|  end()|def c():|  three()|",
        "x|",
        "x|def a():|  one()|  end()|def b():|  two()|  end()|def c():|  three()|",
        "x|def b():|  two()|  end()|",
        [],
    ),
    "a new line inside a function that the branch lacks": (
        "x|def a():|  one()|  end()|",
        "x|",
        "x|def a():|  one()|  two()|  end()|",
        "x|",
        ["leaves out the change's `two()`"],
    ),
    "a decorator of a function that the branch lacks": (
        "x|y = 1|def a():|  one()|",
        "x|",
        "x|y = 1|@slow|def a():|  one()|",
        "x|",
        ["leaves out the change's `@slow`"],
    ),
    "a setting of a section that the branch lacks": (
        "x|[run]|a = 1|c = 3|",
        "x|",
        "x|[run]|a = 1|b = 2|c = 3|",
        "x|",
        ["leaves out the change's `b = 2`"],
    ),
    "a new line in a block that the branch replaced": (
        "load(one)|load(three)|",
        "import all|",
        "load(one)|load(two)|load(three)|",
        "import all|load(two)|",
        [],
    ),
    "the branch's line among those that the pick deletes": (
        "x|use(a)|use(c)|",
        "x|use(a)|keep(b)|use(c)|",
        "x|",
        "x|keep(b)|",
        [],
    ),
    "the branch's lines in place of those that the pick deletes": (
        "x|check deps|check files|",
        "x|show log|",
        "x|",
        "x|show log|",
        ["keeps `show log`, which the change removes"],
    ),
    "the branch opens a block where the pick adds a line": (
        "a()|b()|",
        "a()|if new:|b()|",
        "a()|fix()|b()|",
        "a()|fix()|if new:|b()|",
        [],
    ),
    "a last item, where the branch has no last comma": (
        '(|"a",|"b",|"c",|)|',
        '("a", "c")|',
        '(|"a",|"b",|"c",|"d",|)|',
        '("a", "c",|"d")|',
        [],
    ),
    "a comparison is one word": (
        "if a > b|",
        "if a >= b|",
        "if a < b|",
        "if a < b|",
        ["drops the branch's `if a >= b`"],
    ),
    "words that the branch lacks": (
        "def walk(cls, top, depth: int):|",
        "def walk(cls, top, depth):|",
        "def walk(cls, top, depth: Size):|",
        "def walk(cls, top, depth):|",
        ["leaves out the change's `def walk(cls, top, depth: Size):`"],
    ),
    "moved lines that are known by their neighbours": (
        "opt(one,|on=0)|opt(two,|on=0)|a|b|c|d|e|",
        "a|b|c|d|e|opt(one,|on=0)|opt(two,|on=0)|",
        "opt(one,|on=0)|opt(two,|on=1)|a|b|c|d|e|",
        "a|b|c|d|e|opt(one,|on=0)|opt(two,|on=1)|",
        [],
    ),
    "an item that the branch has": (
        "os: [old, mac]|",
        "os: [old, new, mac]|",
        "os: [new, mac]|",
        "os: [new, mac]|",
        [],
    ),
    "an item that both add in different places": (
        'x = ["a", "b"]|',
        'x = ["c", "a", "b"]|',
        'x = ["a", "b", "c"]|',
        'x = ["c", "a", "b"]|',
        [],
    ),
    "numbers may repeat": ("at: [1, 2]|", "at: [3, 2]|", "at: [1, 3]|", "at: [3, 3]|", []),
    "one of two versions that the branch has gone past": (
        "go: [1.20.3, 1.19.8]|",
        "go: [1.20.3, 1.19.12]|",
        "go: [1.20.4, 1.19.9]|",
        "go: [1.20.4, 1.19.12]|",
        ["drops the branch's `go: [1.20.3, 1.19.12]`"],
    ),
    "an argument whose successor the branch lacks": (
        "f(|  size=n,|  size_hint=n,|)|",
        "f(|  size=n,|)|",
        "f(|  size_hint=n,|)|",
        "f(|  size_hint=n,|)|",
        ["brings in `size_hint=n,` from outside the change"],
    ),
    "a setting whose successor the branch lacks": (
        "a|net_port: 80|port: 80|",
        "a|port: 80|",
        "a|net_port: 80|",
        "a|net_port: 80|",
        ["brings in `net_port: 80` from outside the change"],
    ),
    "a neighbour is no successor": ("f(|  a=1,|  b=1,|)|", "f(|  a=1,|)|", "f(|  b=1,|)|", "f(|)|", []),
    "the branch's decorator stays on its function": (
        "x|def a(): ...|",
        "x|@slow|def a(): ...|",
        "x|def b(): ...|def a(): ...|",
        "x|def b(): ...|@slow|def a(): ...|",
        [],
    ),
    "the branch's comment stays on its line": (
        "x|all: a|",
        "x|# Why.|all: a|",
        "x|CC = cc|all: a|",
        "x|CC = cc|# Why.|all: a|",
        [],
    ),
    "the branch's name in the pick's new line": (
        "a(priv->frame, 1)|b(priv->frame, 2)|",
        "a(win->frame, 1)|b(win->frame, 2)|",
        "a(priv->frame, 1)|c(priv->frame)|b(priv->frame, 2)|",
        "a(win->frame, 1)|c(win->frame)|b(win->frame, 2)|",
        [],
    ),
    "the branch's name far from the conflict": (
        "a(cliCtx.One, 1)|b(cliCtx.Two, 2)|1|2|3|",
        "a(ctx.One, 1)|b(ctx.Two, 2)|1|2|3|",
        "a(cliCtx.One, 1)|b(cliCtx.Two, 5)|1|2|3|c(cliCtx.New)|",
        "a(ctx.One, 1)|b(ctx.Two, 5)|1|2|3|c(ctx.New)|",
        [],
    ),
    "one other call is no renaming": (
        "a = new_zeroed(T, 1)|",
        "a = new_raw(T, 1)|",
        "a = new_zeroed(T, 1)|b = new_zeroed(U, 2)|",
        "a = new_raw(T, 1)|b = new_zeroed(U, 2)|",
        [],
    ),
    "moved and indented": (
        "run(x)|a|b|c|",
        "a|b|c|if on:|  run(x)|",
        "run(y)|a|b|c|",
        "a|b|c|if on:|  run(y)|",
        [],
    ),
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("name", CASES)
def test_the_first_resolution(merger, name, ending):
    *sides, expected, warnings = CASES[name]
    text = text_of(merger, *sides, ending=ending)
    assert any(isinstance(part, Region) for part in text.parts)

    _, first = next(resolutions(text))

    assert first.decode() == expected.replace("|", ending)
    assert lost(text, first) == warnings


def test_an_edit_follows_a_line_that_the_branch_moved_and_changed(merger):
    base, theirs = (f"copy(from, to, size, {mode})|a|b|c|" for mode in ("slow", "fast"))
    text = text_of(merger, base, "a|b|c|copy(from, to, size, slow);|", theirs)
    assert first_text(text) == "a|b|c|copy(from, to, size, fast);|"


@pytest.mark.parametrize(
    ("block", "own"),
    [
        ("open(a)|tune(a, fast)|shut(a)|", "open(a)|shut(a)|"),
        ("case one:|  add(one)|case two:|  add(two)|", "add(cg)|"),
    ],
    ids=["a line that the branch lacks", "a block that is shorter there"],
)
def test_what_the_pick_moves_stays_as_the_branch_has_it(merger, block, own):
    rest = "".join(f"step({number})|" for number in range(8))
    text = text_of(merger, block + rest, own + rest, rest + block)
    assert first_text(text) == rest + own


def test_a_conflict_whose_merge_does_not_parse_does_not_bring_in_a_long_block(merger):
    block = "".join(f"  check({number});|" for number in range(9))
    text = text_of(
        merger, f"a();|new();|{block}z();|", "a();|z();|", f"a();|new();|if (x) {{|{block}}}|z();|"
    )
    assert "check" not in first_text(text, "a.c")


def test_an_edit_is_not_moved_without_the_new_lines_that_it_may_need(merger):
    base, theirs = "open(a)|shut(a)|use(a)|1|2|3|", "open(a)|b = a|shut(a)|use(b)|1|2|3|"
    text = text_of(merger, f"if x:|{base}", "1|2|3|use(a)|", f"if x:|{theirs}".replace("|b =", "|  b ="))
    assert "use(b)" not in first_text(text)


def test_a_rewrite_in_a_long_block_that_the_branch_lacks_does_not_bring_the_block(merger):
    notes = "".join(f"  note {number}|" for number in range(200))
    text = text_of(merger, f"2.0|  to do|{notes}", "old series|", f"2.0|  fixes a leak|  and a crash|{notes}")
    assert first_text(text) == "old series|"


def test_only_the_conflict_whose_merge_does_not_parse_falls_back_to_one_side(merger):
    def side(pair, item):
        return f'{{"a": {pair},|"b": 1,|"c": 2,|"d": 3,|"e": 4,|"f": [|{item}]}}|'

    text = text_of(merger, side("[1, 1]", ""), side("[2, 1]", '"x"|'), side("[1, 2]", '"y"|'))
    assert first_text(text, "a.json") == side("[2, 2]", '"y"|')


@pytest.mark.parametrize(
    ("sides", "expected"),
    [
        (("f(new, a)|", "f(old, a)|", "f(new, b)|"), "f(new, b)|"),
        (("# new|a|", "a|", "# new|b|"), "# new|b|"),
        (("new()|a|", "a|", "new()|b|"), "b|"),
        (("a|", "a|ours()|", "a|theirs()|"), "a|ours()|theirs()|"),
        (("V = 3.20.0|", "V = 3.19.2|", "V = 3.20.1|"), "V = 3.20.1|"),
        (("V = 3.20.0|", "V = 3.17.0|", "V = 3.20.1|"), "V = 3.17.0|"),
        (("a|new(1)|", "a|", "a|new(2)|"), "a|"),
        (("v: [3.12, a]|", "v: [3.11, a]|", "v: [3.12, b]|"), "v: [3.11, b]|"),
    ],
    ids=[
        "the pick edits it",
        "a comment",
        "a neighbour",
        "both add",
        "the next series",
        "a far series",
        "a whole line",
        "a version beside it",
    ],
)
def test_a_small_missing_edit_is_taken_along_unless_it_is_separate_code(merger, sides, expected):
    assert first_text(text_of(merger, *sides), prefer_theirs=True) == expected


def test_a_statement_stays_out_of_another_function_that_only_starts_alike(merger):
    end = "    }|    else|    {|        fail();|    }|}|"
    start = "void done()|{|    if (ok) {|        log();|        id = buf.Id;|        type = buf.Cmd;|"
    base, theirs = start + end, f"{start}        peer = buf.Peer;|{end}"
    ours = "char *version()|{|    if (bad) { stop(); }|        log();|    return text(out);|}|"
    assert first_text(text_of(merger, base, ours, theirs), "a.c") == ours


def test_where_both_sides_delete_lines_none_of_upstreams_comes_in(merger):
    sides = "+ant|+bee|+cat|+dog|+eel|", "+bee|", "+eel|"
    text = text_of(merger, *(f"top|{names}end|".replace("+", "F: package/py-") for names in sides))
    assert first_text(text) == "top|end|"


BOM = "\ufeff"
BYTES = {
    "the branch adds a BOM": ("a|b|", BOM + "a|b|", "new|a|b|", BOM + "new|a|b|"),
    "the pick adds a BOM": ("a|b|", "new|a|b|", BOM + "a|b|", BOM + "new|a|b|"),
    "both add lines after a BOM": (BOM + "a|", BOM + "x()|a|", BOM + "y()|a|", BOM + "x()|y()|a|"),
    "the branch turns to CRLF": ("a|b|", "a\r|B\r|", "A|new|b|", "A\r|new\r|B\r|"),
    "the pick turns to LF": ("a\r|b\r|", "a\r|B\r|new\r|", "A|b|", "A|B|new|"),
    "mixed line ends stay": ("a|b|c\r|", "A|b|c\r|", "a|B|c\r|", "A|B|c\r|"),
    "a last CR": ("a|b|end\r", "A|b|end\r", "a|B|end\r", "A|B|end\r"),
    "the pick removes a space": ("rm -r $A /b|", "rm -rf $A /b|", "rm -r $A/b|", "rm -rf $A/b|"),
    "the branch adds a space": ("[-f a]|", "[ -f a ]|", "[-f b]|", "[ -f b ]|"),
    "the pick indents with a tab": ("x:|  cc a|", "x:|  env cc a|", "x:|\tcc a|", "x:|\tenv cc a|"),
    "the pick dedents one line": (
        "if a:|  b|  f(1)|",
        "if a:|  b|  f(2)|",
        "if a:|  b|f(1)|",
        "if a:|  b|f(2)|",
    ),
    "the pick trims a line": ("a = 1 \\ |b|", "a = 2 \\ |b|", "a = 1 \\|b|", "a = 2 \\|b|"),
}


@pytest.mark.parametrize("name", BYTES)
def test_a_resolution_keeps_both_sides_bytes(merger, name):
    *sides, expected = BYTES[name]
    text = text_of(merger, *sides)
    found = [each.decode() for _, each in resolutions(text)]

    assert found[0] == expected.replace("|", "\n")
    assert not any(BOM in each[1:] for each in found)
    if "mixed" not in name:
        assert all(each.count("\r\n") in (0, each.count("\n")) for each in found)


@pytest.mark.parametrize(
    ("sides", "resolved", "warning"),
    [
        (("a|b|", "A|b|", "a|"), "A|b|", "keeps `b`, which the change removes"),
        (("a|b|", "a|B|", "a|"), "a|B|", "keeps `B`, which the change removes"),
        (("a|new|", "a|", "a|new|fix|"), "a|new|fix|", "brings in `new` from outside the change"),
        (("a|b|", "a|B|", "  a|b|"), "a|B|", "leaves out the change's new spacing or order of lines"),
    ],
)
def test_a_loss_is_named(merger, sides, resolved, warning):
    assert lost(text_of(merger, *sides), resolved.replace("|", "\n").encode()) == [warning]


LINES = st.lists(st.sampled_from(["a", "b c", " a", "}", "", "f(x, y)", "f(x)", "\r"]), max_size=6).map(
    lambda lines: "\n".join(lines).encode()
)


@settings(max_examples=150)
@given(LINES, LINES, LINES)
def test_pieces_add_up_to_their_sides(ours, base, theirs):
    for cut in (split_lines, words):
        pieces = Piece(ours, base, theirs).split(cut)
        assert [b"".join(getattr(each, side) for each in pieces) for side in ("ours", "base", "theirs")] == [
            ours,
            base,
            theirs,
        ]


@settings(max_examples=150)
@given(LINES, LINES, LINES)
def test_finer_pieces_lose_no_line_of_any_side(ours, base, theirs):
    region = Region(*(b"own\n" + side + b"\n" for side in (ours, base, theirs)))
    pieces = pieces_of(region)
    for name, side in zip(("ours", "base", "theirs"), region.sides, strict=True):
        assert bare(b"".join(getattr(each, name) for each in pieces)) == bare(side)


@settings(max_examples=40)
@given(base=LINES, ours=LINES, theirs=LINES)
def test_a_new_line_of_either_side_is_kept_or_its_loss_is_named(merger, base, ours, theirs):
    text = ConflictedText(merger, base, b"ourword\n" + ours, b"theirword\n" + theirs)
    assume(any(isinstance(part, Region) for part in text.parts))
    for _, resolved in resolutions(text):
        said = " ".join(lost(text, resolved))
        assert b"ourword" in bare(resolved) or "drops" in said
        assert b"theirword" in bare(resolved) or "leaves out" in said


@pytest.mark.parametrize(
    ("path", "side", "broken"),
    [
        ("a.py", b"if a:\n    b\n", b"if a:\nb\n"),
        ("pkg/BUILD", b"f(a, b)\n", b"f(a b)\n"),
        ("a.yml", b"a: [1]\n", b"a: [1\n"),
        ("a.cc", b"#if A\nvoid f() {}\n#endif\n", b"#if A\nvoid f() {}\n"),
        ("a.go", b"func f() {}\n", b"func f() {\n"),
    ],
)
def test_a_text_is_held_to_the_grammar_that_its_sides_meet(path, side, broken):
    parses = syntax_check(path, side, side, side)
    assert parses(side) and not parses(broken)
    assert syntax_check(path, side, broken, side)(broken)
