"""`add` puts entries where they apply, and loses none. A manifest keeps its own lock and records."""

from pathlib import Path

import pytest

from relbranch.manifest.reader import read_manifest
from tests.support.landing import squash
from tests.support.processes import Process
from tests.support.repos import numbered

HEADER = "schema: 1\nrepo: fork/lib\nupstream: acme/lib\nupstream-branch: main\nbranch: release\n"


@pytest.fixture
def chain(world):
    """#3 needs #2, which needs #1. #4 needs nothing."""
    world.start({"f": numbered()})
    for number in (1, 2, 3):
        squash(world.repo, number, {"f": numbered(l5=f"version {number}")})
    squash(world.repo, 4, {"g": "4\n"})
    return world


def numbers(world):
    return [entry.change.number for entry in read_manifest(world.manifest).entries]


@pytest.mark.parametrize(
    "picks",
    [
        "picks:\n- pr: 4\n# Why\n- pr: 3\n",
        "picks:\r\n  - pr: 4\r\n  - group: G\r\n    picks:\r\n      - {pr: 3}",
        "picks: [{pr: 4}, {pr: 3}]\n",
    ],
)
def test_before_puts_them_above_an_entry(chain, picks):
    chain.manifest.write_bytes((HEADER + picks).encode())
    chain.run("add", "1", "2", "--before", "3")
    assert numbers(chain) == [4, 1, 2, 3]
    assert "# Why" not in picks or "# Why\n- pr: 3" in chain.manifest.read_text()


@pytest.mark.parametrize("listed", [[4], [3, 4], [3, 1, 4], [3, 2, 1]])
def test_prerequisites_go_above_what_needs_them_whatever_is_listed(chain, listed):
    chain.write_manifest(*listed)
    chain.run("add", "3", "--with-prerequisites")
    assert [each for each in numbers(chain) if each != 4] == [1, 2, 3]
    assert {each["status"] for each in chain.json("check")["entries"]} == {"picked"}


def test_before_an_entry_that_is_not_listed_changes_nothing(chain):
    chain.write_manifest(4)
    assert "is not listed" in chain.run("add", "1", "--before", "3", code=2).text
    assert numbers(chain) == [4]


def test_adds_at_the_same_time_lose_no_entry(chain):
    chain.write_manifest(*range(100, 200))
    runs = [Process("add", chain.manifest, number, *chain.options()) for number in (1, 2, 3)]
    assert [run.finish()[0] for run in runs] == [0, 0, 0]
    assert sorted(numbers(chain))[:3] == [1, 2, 3]


def test_only_entries_that_touch_an_open_conflicts_files_are_provisional(chain):
    later = chain.repo.commit("The same file", {"f": numbered(l5="version 3", l25="later")})
    chain.write_manifest(3, 4, later)
    assert [each["provisional"] for each in chain.json("check", code=1)["entries"]] == [False, False, True]


def test_manifests_whose_names_differ_after_a_dot_have_locks_of_their_own(chain):
    for name, number in (("r-1.2", 1), ("r-1.3", 4)):
        chain.manifest = chain.manifest.with_name(name)
        chain.write_manifest(number, pull_request={"branch": name})
        chain.run("build")
    assert sorted(each.name for each in chain.manifest.parent.glob("*.lock")) == ["r-1.2.lock", "r-1.3.lock"]


def test_a_lock_under_its_former_name_stays_with_its_manifest(chain):
    chain.manifest = chain.manifest.with_name("r-1.2")
    chain.write_manifest(1)
    chain.run("build")
    chain.manifest.with_name("r-1.2.lock").rename(chain.manifest.with_name("r-1.lock"))
    chain.run("check", "--locked")
    chain.manifest = chain.manifest.with_name("r-1.3")
    chain.write_manifest(1, base=chain.base)
    assert read_manifest(chain.manifest).lock_path.name == "r-1.3.lock"


def test_a_renamed_manifest_is_told_of_the_records_that_it_left(chain):
    chain.write_manifest(4)
    (Path(chain.json("resolve", "--edit", "4")["worktree"]) / "g").write_text("adapted\n")
    chain.run("resolve", "--continue")
    chain.manifest = chain.manifest.rename(chain.manifest.with_name("renamed.yaml"))
    assert "rename that to renamed.resolutions" in chain.json("check")["warnings"][0]


def test_build_takes_a_folder(chain, cli):
    for name, number in (("a", 3), ("b", 4)):
        chain.manifest = chain.manifest.with_name(f"{name}.yaml")
        chain.write_manifest(number, pull_request={"branch": name})
    built = cli("build", chain.manifest.parent, *chain.options(), "--json", code=1).json
    assert [each["changed"] for each in built["manifests"]] == [False, True]


def test_a_range_of_names_is_written_as_ids(chain):
    chain.write_manifest()
    assert chain.json("add", "release..main")["added"] == [f"{chain.base}..{chain.repo.rev('main')}"]
