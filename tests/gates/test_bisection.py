"""`gate --bisect`."""

from tests.gates.support import verbose_log


class TestBisect:
    def start(self, release, logs, script="cat log; ! grep -q FAILED log", entries=4):
        changes = [{f"file{n}": "1", **({"log": logs[n]} if n in logs else {})} for n in range(entries)]
        release.start({"log": verbose_log(a="PASSED", b="PASSED")}, *changes, smoke=release.shell(script))

    def bisect(self, release, *arguments):
        found = release.world.json("gate", "--bisect", *arguments, code=1)["bisect"]
        places = {each["test"]: list(map(release.picks.index, each["entries"])) for each in found["culprits"]}
        return places, found

    def test_sixteen_entries_take_four_more_builds_and_then_none(self, release):
        self.start(release, {10: verbose_log(a="FAILED", b="FAILED")}, entries=16)
        places, found = self.bisect(release)
        assert (places, found["builds"], release.runs) == ({"t.py::a": [10], "t.py::b": [10]}, 4, 6)
        assert f"{release.picks[10]} (" in release.world.run("gate", "--test", "*::a", code=1).text
        assert release.runs == 6

    def test_each_test_gets_its_own_entry(self, release):
        self.start(release, {0: verbose_log(a="FAILED", b="PASSED"), 3: verbose_log(a="FAILED", c="PASSED")})
        assert self.bisect(release)[0] == {"t.py::a": [0], "t.py::b": [3]}

    def test_entries_that_do_not_build_leave_a_range(self, release):
        self.start(release, {1: "FAILED to compile\n", 3: verbose_log(a="FAILED", b="PASSED")}, entries=5)
        assert self.bisect(release)[0] == {"t.py::a": [1, 2, 3]}

    def test_a_plain_command_is_bisected_by_its_exit_code(self, release):
        self.start(release, {}, script="test ! -f file2")
        assert self.bisect(release)[0] == {"smoke": [2]}

    def test_no_entry_is_blamed_for_what_fails_on_the_base(self, release):
        self.start(release, {}, script="false")
        assert self.bisect(release)[1]["culprits"][0]["refusal"] == "it fails on the base too"

    def test_what_a_crash_kept_from_running_costs_no_build(self, release):
        self.start(release, {1: "t.py::a Fatal Python error: Aborted\n"})
        places, found = self.bisect(release)
        assert (places, found["builds"]) == ({"t.py::a": [1]}, 2)

    def test_tests_that_no_log_names_cost_no_build(self, release):
        release.start(
            {"log": "3 passed in 1s\n"},
            {"log": "2 passed in 1s\n"},
            {"x": "1"},
            smoke=release.shell("cat log"),
        )
        found = self.bisect(release)[1]
        assert (found["builds"], "verbose" in found["culprits"][0]["refusal"]) == (0, True)

    def test_forgetting_reaches_the_steps(self, release):
        (fault := release.world.folder / "fault").touch()
        self.start(release, {}, script=f"test ! -f file2 && ! test -f file0 -a -f '{fault}'")
        assert self.bisect(release)[0] == {"smoke": [0]}
        fault.unlink()
        release.gate("--forget", code=1)
        assert self.bisect(release)[0] == {"smoke": [2]}
        assert self.bisect(release)[1]["builds"] == 0

    def test_an_old_failure_of_a_needed_gate_stops_no_step(self, release):
        files = {"unit": verbose_log(old="FAILED", fine="PASSED"), "log": verbose_log(a="PASSED")}
        changes = {"x": "1"}, {"log": verbose_log(a="FAILED")}, {"y": "1"}
        release.start(
            files, *changes, unit=release.shell("cat unit"), gpu=release.shell("cat log", needs="unit")
        )
        assert self.bisect(release)[0] == {"t.py::a": [1]}
