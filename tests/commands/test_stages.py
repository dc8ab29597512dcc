"""`status` and `release`."""

import sys

import pytest

from tests.gates.support import verbose_log
from tests.pins.consumers import three_files
from tests.support.github.site import WORK

PINS = "pins/main/lib"


def states(document):
    names = (" ".join(filter(None, [stage["consumer"], stage["name"]])) for stage in document["stages"])
    return dict(zip(names, (stage["state"] for stage in document["stages"]), strict=True))


def gate(script, **keys):
    return {"run": [sys.executable, "-c", script], **keys}


def test_following_status_leads_through_a_release(site, github):
    site.add_consumer()
    site.write(1, gates={"smoke": gate("pass")})
    told = []
    while True:
        github.requests.clear()
        following = site.json("status")["next"]
        assert not github.writes
        if not following:
            break
        told.append((following["consumer"], following["name"], following["state"]))
        assert len(told) < 12, told
        if following["command"]:
            site.cli(*following["command"].split()[1:])
        else:
            (site.app.pulls[1] if following["consumer"] else site.pull).merge("squash")
    assert told == [
        (None, "built", "due"),
        (None, "published", "due"),
        (None, "gated", "due"),
        (None, "published", "due"),  # The test plan has a result now.
        (None, "merged", "waiting"),
        ("app", "pinned", "due"),
        ("app", "published", "due"),
        ("app", "merged", "waiting"),
    ]
    assert "The release is complete." in site.run("status").text


def test_release_does_each_step_once_waits_and_never_merges(site, github, tmp_path):
    site.add_consumer()
    runs = tmp_path / "runs"
    count = f"open({str(runs)!r}, 'a').write"
    site.write(1, 2, gates={"smoke": gate(f"{count}('s')"), "wheels": gate(f"{count}('w')", consumer="app")})

    def twice(code):
        first = site.json("release", code=code)
        github.requests.clear()
        again = site.json("release", code=code)
        assert (again["actions"], github.writes, again["stages"]) == ([], [], first["stages"])
        return first

    assert states(twice(4))["merged"] == "waiting"
    assert (runs.read_text(), site.fork.tip("release"), site.app.pulls) == ("s", site.base, {})
    assert "| `smoke` | passed |" in site.pull.body

    merged = site.pull.merge("squash", delete_branch=True)
    assert "app has no pin of this build" in site.run("publish").text
    github.fail("/archive/", 503, times=3)
    assert "cannot download" in site.run("release", code=3).text
    assert states(twice(4))["app merged"] == "waiting"
    assert merged.encode() in site.app.show(PINS, "MODULE.bazel")
    assert "| `wheels` | passed |" in site.app.pulls[1].body

    site.colleague_pushes("main", hosted=site.app)
    site.colleague_pushes(PINS, files={"fixup": "1\n"}, hosted=site.app)
    assert twice(4)["actions"] == []
    assert (runs.read_text(), site.fork.tip(WORK)) == ("sw", None)
    site.app.pulls[1].merge("squash")
    assert twice(0)["done"]
    assert (len(site.fork.pulls), len(site.app.pulls)) == (1, 1)


def test_release_reports_the_gates_that_had_passed_beside_those_that_it_ran(site):
    site.build(1, gates={"first": {"run": "true"}, "second": {"run": "true"}})
    site.run("gate", "first")
    assert site.json("release", code=4)["stages"][2]["detail"] == "first passed, second passed"


def test_a_failed_gate_blocks_until_a_person_merges_all_the_same(site):
    site.write(1, gates={"smoke": gate("raise SystemExit(1)")})
    result = site.json("release", code=1)
    assert (result["ok"], result["next"]["name"], result["next"]["state"]) == (False, "gated", "blocked")
    assert "**failed**" in site.pull.body
    site.pull.merge("merge")
    assert states(site.json("release"))["gated"] == "passed-over"


@pytest.mark.parametrize("method", ["squash", "merge"])
def test_a_consumers_gate_keeps_its_result_and_baseline_after_the_pin_is_merged(site, method):
    site.add_consumer()
    log = verbose_log(fine="PASSED", old="FAILED")
    site.write(1, gates={"app": gate(f"print({log!r})", consumer="app")})
    site.run("release", code=4)
    site.pull.merge("squash")
    site.run("release", code=4)
    site.app.pulls[1].merge(method)
    for number in range(4):
        later = site.app.git("commit-tree", "-p", "main", "-m", f"Later {number}", "main^{tree}")
        site.app.git("update-ref", "refs/heads/main", later)
    assert states(site.json("release"))["app gated"] == "done"
    assert site.json("gate")["gates"][0]["cells"][0]["counts"] == {"pre-existing": 1, "passed": 1}


def test_a_direct_push_warns_of_a_gate_not_run_and_refuses_after_a_failed_one(site, github):
    site.write(1, gates={"smoke": gate("raise SystemExit(1)")})
    site.run("build")
    assert "smoke has not passed" in site.json("publish", "--direct", "--dry-run")["warnings"][0]
    site.run("gate", code=1)
    assert "the gate smoke failed, so release was not moved" in site.run("publish", "--direct", code=1).text
    assert site.json("status")["stages"][-1]["state"] != "done"


def test_a_conflict_stops_release_and_names_resolve(site, github):
    site.land(4, files={"fix1": "changed\n"})
    site.write(4)
    assert f"next: relbranch resolve {site.manifest}" in site.run("release", code=1).text
    assert not github.writes
    site.run("resolve")
    assert site.json("status")["next"]["command"].endswith(" --continue")


def test_status_says_which_conflict_each_hint_is_for(site):
    site.land(4, files={"fix1": "changed\n"})
    site.land(5, files={"fix2": "changed\n"})
    site.write(4, 5)
    places = [f"{each['file']}:{each['line']}: " for each in site.json("check", code=1)["findings"]]
    hints = site.json("status")["next"]["hints"]
    needs = [hint for hint in hints if "applies cleanly after" in hint]
    assert len(places) == 2
    for place, hint, missing in zip(places, needs, ("#1", "#2"), strict=True):
        assert hint.startswith(place) and hint.endswith(missing)


def test_status_knows_of_a_resolution_that_is_open_on_a_clean_pick(site):
    site.build(1)
    folder = site.json("resolve", "--edit", "1")["worktree"]
    stage = site.json("status")["next"]
    assert (stage["state"], stage["command"].split()[-1]) == ("blocked", "--continue")
    assert folder in stage["detail"]


def test_publish_and_status_go_through_a_folder(site):
    site.build(1)
    folder = site.manifest.parent
    (folder / "broken.yaml").write_text("schema: 1\n")
    broken, published = site.cli("publish", folder, "--json", code=2).json["manifests"]
    assert (broken["ok"], published["pull_request"]["number"]) == (False, site.pull.number)
    status = site.cli("status", folder, "--json", code=2).json["manifests"][1]
    assert (status["manifest"], status["next"]["name"]) == (str(site.manifest), "merged")


def test_release_does_not_reopen_what_a_person_closed(site):
    site.write(1)
    site.run("release", code=4)
    site.pull.close()
    assert "closed unmerged" in site.run("release", code=1).text
    assert site.steps() == ["open"]


@pytest.mark.parametrize("edit", ["release", WORK], ids=["branch-moved", "pull-edited"])
def test_a_merge_with_another_tree_is_pinned_only_on_request(site, edit):
    site.add_consumer()
    site.write(1)
    site.run("release", code=4)
    site.colleague_pushes(edit)
    merged = site.pull.merge("squash")
    assert f"--commit {merged}" in site.run("release", code=1).text
    assert not site.app.pulls
    site.run("pin", "--commit", merged)
    site.run("release", code=4)
    assert merged.encode() in site.app.show(site.app.pulls[1].head, "MODULE.bazel")


def test_a_provisional_pin_is_pushed_only_when_named_and_gets_no_pull_request(site, github):
    site.add_consumer()
    mine = github.create("fork/app", parent=site.app)
    site.options = ["--fork", "fork"]
    for picks in ([1], [1, 2]):
        site.write(*picks)
        site.cli("build", site.manifest)
        assert site.json("publish")["consumers"] == []
        assert "relbranch pin" in site.run("publish", "--consumer", "app", code=1).text
        site.cli("pin", site.manifest)
        site.run("publish", "--consumer", "app")
        assert site.pull.head.encode() in mine.show(f"{PINS}-candidate", "MODULE.bazel")
    assert not site.app.pulls
    site.run("publish", "--consumer", "ap", code=2)


def test_status_offline_says_what_it_cannot_know(far_site, github):
    site = far_site
    site.build(1)
    site.run("publish")
    github.requests.clear()
    assert states(site.json("status", "--offline"))["published"] == "unknown"
    assert not github.requests
    site.pull.merge("squash")
    site.run("build", "--update")
    assert site.json("status", "--offline")["done"]


def test_a_release_that_has_shipped_says_so_without_a_lock_and_after_upstream_has_moved(site):
    site.build(1, base=site.base)
    assert site.json("status")["shipped"] is None
    site.run("publish")
    merged = site.pull.merge("squash")
    site.colleague_pushes("release")
    next(site.manifest.parent.glob("*.lock")).unlink()
    assert (site.json("status")["shipped"], site.json("status")["done"]) == (merged, True)

    site.source.git("revert", "--no-edit", site.landed[1])
    site.upstream.branch("main", site.source.rev("HEAD"))
    said = site.run("status").text
    assert "It has shipped" in said and "blocked" in said


def test_a_pin_that_has_moved_past_the_release_is_not_moved_back(site, github):
    site.add_consumer()
    site.build(1, base=site.base)
    site.run("publish", "--direct")
    next(site.manifest.parent.glob("*.lock")).unlink()
    assert site.json("status")["next"]["name"] == "built"

    later = site.colleague_pushes("release")
    site.colleague_pushes(
        "main", files=three_files(later, slug="fork/lib", server=github.url), hosted=site.app
    )
    result = site.json("release")
    assert result["done"] and later[:10] in result["stages"][-1]["detail"] and not site.app.pulls


def test_a_release_that_was_made_by_hand_has_shipped_once_every_pick_is_there(site):
    site.write(1, 2, base=site.base)
    site.colleague_pushes("release")
    site.colleague_pushes("release", "Fix 1 (#1)", {"fix1": "1\n"})
    assert site.json("status")["shipped"] is None
    last = site.colleague_pushes("release", "Fix 2 (#2)", {"fix2": "2\n"})
    result = site.json("status")
    assert (result["shipped"], result["done"]) == (last, True)
    assert "another tree" in result["stages"][-1]["detail"]
