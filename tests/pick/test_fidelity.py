"""How a pick compares with its source, and where its lines went."""

import pytest

from tests.support.landing import squash
from tests.support.repos import numbered


def test_half_a_pick_is_partial_although_the_sizes_agree(world):
    world.start({"f": numbered(l3="limit = 1")})
    squash(world.repo, 1, {"f": numbered(l3="limit = 2")})
    squash(world.repo, 2, {"f": numbered(l3="limit = 1", l15="line 51")})
    world.write_manifest(2)
    assert world.json("check")["entries"][0]["fidelity"] == "partial"


@pytest.mark.parametrize("history", ["removed and added", "renamed upstream", "renamed on the branch"])
def test_a_pick_into_a_file_that_only_looks_alike_is_a_finding(world, history):
    """perfact/zodbsync#111"""
    world.start({"payroll/meta": numbered(l2="Payroll")})
    path = "payroll/meta" if history == "renamed on the branch" else "menu/meta"
    if history == "removed and added":
        squash(world.repo, 3, {"payroll/meta": None, "NEWS": "Payroll is gone.\n"})
    if history == "renamed on the branch":
        world.on_release("Rename", {"payroll/meta": None, "wages/meta": numbered(l2="Payroll")})
    else:
        squash(world.repo, 4, {"payroll/meta": None, path: numbered(l2="Payroll")})
    squash(world.repo, 5, {path: numbered(l2="Payroll", l10="anyone")})
    world.write_manifest(5)

    is_false = history == "removed and added"

    (entry,) = world.json("check", code=int(is_false))["entries"]

    found = [(each["kind"], each["path"], each["name"]) for each in entry["problems"]]
    assert found == [("false-rename", "payroll/meta", "menu/meta")] * is_false
    assert (entry["status"], entry["warnings"]) == ("picked", [])
