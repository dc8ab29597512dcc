"""A clean pick that uses what the branch lacks stops the build, and the hints mend it."""

import re
import shlex

import pytest

from tests.support.landing import squash
from tests.support.repos import numbered

UTIL = "import os\n\n\ndef old():\n    return os.sep\n"
APP = "import util\n\n\ndef main():\n    return util.{}\n"


@pytest.fixture
def lib(world):
    """#3 uses what #2 defines, which uses what #1 defines."""
    world.start({"util.py": UTIL, "base.py": "ONE = 1\n", "app.py": APP.format("old()"), "f": numbered()})
    world.first = squash(world.repo, 1, {"base.py": "ONE = 1\nDAYS = 7\n"})
    world.supplier = squash(world.repo, 2, {"util.py": f"{UTIL}\n\nfrom base import DAYS\nLIMIT = DAYS\n"})
    squash(world.repo, 3, {"app.py": APP.format("LIMIT"), "tool.rs": "fn main() {}\n"})
    world.write_manifest(3)
    return world


def refs(document):
    return [each["ref"].removeprefix("acme/lib") for each in document["entries"]]


def test_it_is_a_finding_with_its_supplier_and_force_does_not_settle_it(lib, monkeypatch):
    lib.write_manifest({"pr": 3, "force": "No help."})

    built = lib.json("build", code=1)

    (entry,) = built["entries"]
    (name,) = entry["undefined"]
    assert name["name"].endswith("LIMIT") and (name["path"], name["line"]) == ("app.py", 5)
    assert (name["supplied_by"], entry["not_checked"], built["changed"]) == (
        [lib.supplier],
        ["tool.rs"],
        False,
    )
    assert "**Undefined:** app.py:5 uses" in lib.json("describe")["body"]
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    (annotation,) = re.findall("::error .*", lib.run("check", code=1).out)
    assert "app.py:5 uses" in annotation and "--mirror" not in annotation


def test_the_hint_adds_the_supplier_and_what_that_needs(lib):
    (hint,) = [each for each in lib.json("check", code=1)["findings"][0]["hints"] if "relbranch add" in each]
    lib.cli(*shlex.split(hint.partition("relbranch ")[2]))
    assert refs(lib.json("build")) == ["#1", "#2", "#3"]


def test_add_takes_suppliers_and_what_clears_their_conflicts(lib):
    squash(lib.repo, 4, {"f": numbered(l5="first")})
    squash(lib.repo, 5, {"f": numbered(l5="second"), "base.py": "ONE = 1\nDAYS = 7\n", "extra.py": "X = 1\n"})
    squash(lib.repo, 6, {"new.py": "from util import LIMIT\n"})
    squash(
        lib.repo,
        7,
        {
            "util.py": lib.repo.show("main", "util.py").replace(b"import os", b"import os\nY = 2"),
            "f": numbered(l5="third"),
        },
    )
    squash(lib.repo, 8, {"other.py": "from util import LIMIT, Y\n"})
    lib.write_manifest()

    lib.run("add", 8, "--with-prerequisites")

    assert refs(lib.json("build")) == ["#1", "#2", "#4", "#5", "#7", "#8"]


def test_add_takes_no_supplier_that_does_not_mend_it(lib):
    lib.on_release("In the way", {"base.py": "ONE = 1\nWEEKS = 1\n"})
    assert lib.json("add", 3, "--with-prerequisites")["added"] == []


def test_a_later_entry_supplies_a_name_and_one_in_conflict_may(lib):
    lib.write_manifest(3, 2, 1)
    lib.run("check")

    lib.on_release("In the way", {"util.py": f"{UTIL}\n\nOURS = 1\n"})

    checked = lib.json("check", code=1)
    assert (checked["entries"][0]["not_checked"], len(checked["findings"])) == (["app.py", "tool.rs"], 1)


def test_a_skipped_supplier_is_named_and_not_offered(lib):
    lib.write_manifest({"pr": 2, "skip": "Too large."}, 3)
    hints = " ".join(lib.json("check", code=1)["findings"][0]["hints"])
    assert "whose entry is skipped" in hints and "relbranch add" not in hints


def test_a_name_can_be_allowed_and_the_check_turned_off(lib):
    name = lib.json("check", code=1)["entries"][0]["undefined"][0]["name"]

    lib.write_manifest({"pr": 3, "allow-undefined": [name]})
    assert lib.json("build")["entries"][0]["undefined"] == []
    assert "**Undefined, and allowed:**" in lib.json("describe")["body"]

    lib.write_manifest(3, check_names=False)
    lib.run("check", "--locked")
