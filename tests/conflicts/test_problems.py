"""A proposal names its harm, and a bare --accept records none that breaks its file."""

import pytest

from relbranch.conflicts.definitions import defined_twice
from relbranch.pick.regions import ConflictedText
from tests.conflicts.support import RESOLVED, built_file, conflict, proposals, record
from tests.support.landing import squash
from tests.support.repos import lines, numbered


def kinds(proposal):
    return [(each["kind"], each["name"], each["line"]) for each in proposal["problems"]]


@pytest.fixture
def lacks_a_neighbour(world):
    """The pick's line uses a variable from the line above, which the branch has replaced."""

    def source(*body):
        return {"a.cc": lines("void f() {", *(f"  {line}" for line in body), "}")}

    conflict(
        world, source("Handler handler;"), source("Log(0);"), source("Handler handler;", "Check(handler);")
    )
    return world


def test_an_undefined_name_is_said_and_has_to_be_chosen_by_number(lacks_a_neighbour):
    world = lacks_a_neighbour
    first, second, *_ = proposals(world)["a.cc"]
    assert kinds(first) == [("undefined", "handler", 3)] and kinds(second) == [
        ("loses-branch", "Log(0);", None),
        ("loses-branch", "Handler handler;", 2),
    ]

    refusal = world.json("resolve", "--accept", code=1)["error"]

    assert "leaves `handler` undefined on line 3" in refusal["message"]
    assert not world.manifest.with_suffix(".resolutions").exists()
    assert "undefined" in world.json("resolve", "--accept", "a.cc=1")["warnings"][0]
    assert world.json("check", code=1)["entries"][0]["undefined"][0]["name"] == "handler"


def test_a_verify_command_passes_over_a_broken_proposal(lacks_a_neighbour):
    lacks_a_neighbour.run("resolve", "--accept", "--verify", "true")
    assert "Handler handler;" in built_file(lacks_a_neighbour, "a.cc")


@pytest.mark.parametrize("keys", [({"allow-undefined": ["handler"]}, ""), ({}, "check-names: false\n")])
def test_a_waived_name_is_no_problem(lacks_a_neighbour, keys):
    lacks_a_neighbour.write_manifest({"pr": 1, **keys[0]}, extra=keys[1])
    assert kinds(proposals(lacks_a_neighbour)["a.cc"][0]) == []


def test_a_proposal_answers_for_what_another_file_of_the_pick_then_lacks(world):
    world.start({"a.h": "int one(void);\n", "a.c": '#include "a.h"\n'})
    world.on_release("Ours", {"a.h": "int one(void);\nint ours(void);\n"})
    squash(
        world.repo, 1, {"a.h": "int one(void);\nint two(void);\n", "a.c": '#include "a.h"\nint x = two();\n'}
    )
    world.write_manifest(1)

    found = {each["source"]: kinds(each) for each in proposals(world)["a.h"]}

    assert found["both sides' edits, merged by lines"] == []
    assert found["the branch's side of each conflict"][0] == ("undefined", "two", None)


def test_a_function_that_both_sides_add_is_said(world):
    added = ("def size():\n    return 1\n", "def size():\n    limit = read()\n    return limit\n")
    conflict(world, *({"m.py": f"x = 1\n{each}"} for each in ("", *added)))
    assert kinds(proposals(world)["m.py"][0]) == [("doubled", "size", 4)]
    assert "a second time" in world.run("resolve", "--accept", code=1).text


def test_a_resolvers_answer_that_does_not_parse_is_shown_and_not_taken(world):
    conflict(world, *({"m.py": f"size = {size}\n"} for size in (1, 2, 3)))
    options = "--resolver", 'echo "size = (" > "$MERGED"'
    assert kinds(proposals(world, *options)["m.py"][0])[0] == ("syntax", None, None)
    assert "syntax" in world.run("resolve", "--accept", *options, code=1).text


@pytest.mark.parametrize(
    ("path", "head", "ours", "theirs", "name"),
    [
        ("a.c", "void f() {\n", "  int n = 1;\n", "  size_t *n;\n", "n"),
        ("a.cc", "", "TEST(A, Works) {\n  a();\n}\n", "TEST(A, Works) {\n  b();\n}\n", "Works"),
        ("BUILD", "", 'a(\n    name = "x",\n)\n', 'b(\n    name = "x",\n)\n', "x"),
        ("a.yml", "env:\n", "  A: 1\n", "  A: 2\n", "A"),
        ("a.py", "f(\n", "    size=1,\n", "    size=2,\n", "size"),
        ("a.toml", "[a]\n", "x = 1\n", "x = 2\n", "x"),
        ("a.go", "", "func (s *S) Run() {\n}\n", "func (t S) Run(n int) {\n}\n", "S.Run"),
        ("a.go", "func f() {\n", "\tn := 1\n", "\tn := size()\n", "n"),
        ("a.go", "import (\n", '\t"os"\n', '\t"os"\n', "os"),
        ("a.go", "", "func (s *S) Run() {\n}\n", "func (t T) Run() {\n}\n", None),
        ("a.go", "", "func init() {\n}\n", "func init() {\n}\n", None),
        ("a.toml", "[a]\n", "  [[a.b]]\n  x = 1\n", "  [[a.b]]\n  x = 2\n", None),
        ("a.toml", "[a]\n", "x = 1\n", "[b]\nx = 2\n", None),
        ("a.yml", "steps:\n", "  - name: a\n    run: a\n", "  - name: b\n    run: b\n", None),
        ("a.c", "", "void f() {\n  int n;\n}\n", "void g() {\n  int n;\n}\n", None),
        ("a.c", "#if A\n", "#define N 1\n", "#else\n#define N 2\n", None),
        ("a.py", "", "def f(): ...\n", "@overload\ndef f(a): ...\n", None),
    ],
)
def test_a_name_is_doubled_only_within_one_block(path, head, ours, theirs, name):
    text = ConflictedText(None, *((head + side).encode() for side in ("", ours, theirs)))
    found = defined_twice(path, text, (head + ours + theirs).encode())
    assert [each.name for each in found] == [name] * bool(name)


def test_an_item_that_stands_twice_in_a_list_is_said():
    text = ConflictedText(None, b"os: [a]\n", b"os: [a, b]\n", b"os: [b]\n")
    assert [(each.name, each.line) for each in defined_twice("ci", text, b"\nos: [b, b]\n")] == [("b", 2)]


@pytest.mark.parametrize(("side", "found"), [("", [("row 3", 31)]), ("row 4\n", [])], ids=["a set", "no set"])
def test_a_row_is_doubled_only_in_a_file_that_repeats_none(side, found):
    rows = "".join(f"row {number}\n" for number in range(30))
    text = ConflictedText(None, *((rows + each).encode() for each in ("", side, "")))
    assert [
        (each.name, each.line) for each in defined_twice("a.txt", text, f"{rows}row 3\n".encode())
    ] == found


def test_a_go_package_that_the_branch_lacks_is_said(world):
    def source(imports, *body):
        return lines("package main", f"import ({imports}\n)", "func main() {", *body, "}")

    world.start({"go.mod": "module a.org/m\n", "a.go": source("", "\tprint(1)")})
    world.on_release("Ours", {"a.go": source("", "\tprint(2)")})
    log = '\n\t"a.org/m/log"'
    squash(world.repo, 1, {"log/log.go": "package log\nfunc Say() {}\n", "a.go": source(log, "\tlog.Say()")})
    squash(world.repo, 2, {"a.go": source(log, "\tlog.Say()", "\tlog.Say()")})
    world.write_manifest(2)

    assert kinds(proposals(world)["a.go"][0])[0] == ("undefined", "a.org/m/log", 3)


def test_a_bare_accept_does_not_drop_a_stale_records_other_edits(clash):
    record(clash, {"f": RESOLVED, "far": "adapted\n"}, "--path", "far")
    clash.on_release("Drift", {"far": "drift\n"})
    assert "a stale record also edits far" in clash.run("resolve", "--accept", code=1).text
    assert "also edited far" in clash.json("resolve", "--accept", "f=1")["warnings"][-1]


def test_a_file_with_a_merge_driver_is_offered_as_git_merges_its_text(world):
    base = {".gitattributes": "lock merge=keep\n", "lock": numbered()}
    conflict(world, base, {"lock": numbered(l1="ours")}, {"lock": numbered(l30="theirs")})
    world.clone.git("config", "merge.keep.driver", "true")

    first = proposals(world)["lock"][0]

    assert (first["content"], first["problems"]) == (numbered(l1="ours", l30="theirs"), [])
    world.write_manifest({"pr": 1, "resolve": {"lock": "ours"}})
    assert world.json("check")["entries"][0]["status"] == "empty"
