import random
import re

from relbranch.pick.checks.names.trees import Words
from tests.pick.names.support import assert_names, case, edited
from tests.support.landing import squash
from tests.support.repos import numbered

USE = '#include "a.h"\nint most = MOST;\n'


def undefined(world):
    return [
        (each["name"], each["path"], each["line"], each["supplied_by"])
        for entry in world.json("check", code=None)["entries"]
        for each in entry["undefined"]
    ]


def test_the_supplier_is_the_commit_that_declares_and_a_later_entry_serves(world):
    world.start({"a.h": "\n", "b.h": "\n", "a.c": '#include "a.h"\n'})
    squash(world.repo, 1, {"b.h": "// MOST is to come.\n"})
    supplier = squash(world.repo, 2, {"a.h": "#define MOST 3\n"})
    squash(world.repo, 3, {"a.h": "#define MOST 4\n#define TWICE (MOST * 2)\n"})
    squash(world.repo, 4, {"a.c": USE})

    world.write_manifest(4)
    assert undefined(world) == [("MOST", "a.c", 2, [supplier])]
    world.write_manifest(4, 2)
    assert undefined(world) == []


def test_the_supplier_is_followed_through_a_move(world):
    world.start({"a.h": '#include "b.h"\n', "b.h": "\n", "a.c": '#include "a.h"\n'})
    supplier = squash(world.repo, 1, {"b.h": "#define MOST 3\n"})
    squash(world.repo, 2, {"b.h": "\n", "a.h": '#include "b.h"\n#define MOST 3\n'})
    squash(world.repo, 3, {"a.c": USE})
    world.write_manifest(3)
    assert undefined(world) == [("MOST", "a.c", 2, [supplier])]


def test_a_file_that_the_branch_has_under_another_name_is_checked(world):
    body = "".join(f"# {line}\r\n" for line in numbered().splitlines())
    world.start({"new.py": body})
    world.on_release("Rename", {"new.py": None, "old.py": body})
    supplier = squash(world.repo, 1, {"new.py": f"\ufeffimport os\r\n{body}"})
    squash(world.repo, 2, {"new.py": f"\ufeffimport os\r\n{body}os.sep\r\n"})
    world.write_manifest(2)
    assert undefined(world) == [("os", "old.py", 31, [supplier])]


def test_a_deleted_file_that_only_the_branch_uses_has_no_supplier(world):
    world.start({"a.h": "#define MOST 3\n", "pkg/__init__.py": "", "pkg/util.py": "x = 1\n"})
    world.on_release("Our own", {"own.c": USE, "own.py": "import pkg.util\n"})
    squash(world.repo, 1, {"a.h": None, "pkg/util.py": None})
    world.write_manifest(1)
    assert undefined(world) == [("a.h", "own.c", 1, []), ("pkg.util", "own.py", 1, [])]


def test_a_removed_definition_is_missed_where_only_upstream_has_a_second(world):
    python = edited(
        "a.py", "<1><gap>def f():\n  <2><gap>  return os\n", ("", "import os"), ("import os", "pass")
    )
    c = edited("a.c", "<1><gap>int f(void) {\n  <2><gap>  return n;\n}\n", ("", "int n;"), ("int n = 1;", ""))
    assert_names(world, [case(python, c, lacks=["n", "os"])])


def test_sources_in_utf_16_are_listed_as_not_checked(world):
    world.start({"a.h": "\n"})
    squash(world.repo, 1, {"a.h": "#define MOST 3\n"})
    squash(world.repo, 2, {"a.c": USE.encode("utf-16"), "a.py": "x = 1\n".encode("utf-16")})
    world.write_manifest(2)
    (entry,) = world.json("check", code=None)["entries"]
    assert (entry["undefined"], entry["not_checked"]) == ([], ["a.c", "a.py"])


def test_a_header_that_only_upstream_has_is_seen_whatever_the_order_of_the_series(world):
    world.start({"a.c": "\n", "b.c": "\n", "notes": "\n"})
    squash(world.repo, 1, {"b.c": '#include "a.h"\n'})
    supplier = squash(world.repo, 2, {"a.h": "#define MOST 3\n"})
    squash(world.repo, 3, {"notes": "more\n"})
    squash(world.repo, 4, {"a.c": USE})
    for order in ((1, 3, 4), (4, 3, 1)):
        world.write_manifest(*order)
        assert undefined(world) == [("a.h", "a.c", 1, [supplier]), ("MOST", "a.c", 2, [supplier])]


def test_words_stand_where_a_pattern_finds_them():
    rng = random.Random(1)
    for _ in range(500):
        text = bytes(rng.choices(b"aab_ .\n", k=rng.randrange(12)))
        word, (start, end) = rng.choice([b"a", b"aa", b"ab"]), sorted(rng.choices(range(13), k=2))
        found = [each.span() for each in re.finditer(rb"\b%s\b" % word, text)]
        assert (word in Words(text)) == bool(found)
        within = [first for first, last in found if start <= first and last <= end]
        assert list(Words(text).positions(word, start, end)) == within
