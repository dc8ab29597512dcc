"""Waiting for GitHub, on a clock that only sleeping moves."""

import time

import pytest

from relbranch.gates import poller
from tests.gates.hosted import DISPATCH, WORK_BRANCH, job_of, wheels
from tests.gates.support import statuses
from tests.support.github.actions import Job
from tests.support.github.server import Reply

HOUR = 3600


class Clock:
    def __init__(self):
        self.now, self.pauses, self.on_sleep = 0.0, [], lambda: None

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        self.pauses.append(seconds)
        self.on_sleep()


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(poller, "time", clock := Clock())
    return clock


@pytest.mark.parametrize("cost", [1, 4, 30, 100])
def test_no_hour_of_a_long_wait_has_a_thousand_requests(clock, cost):
    class Counting:
        requests_sent = 0

    def look():
        Counting.requests_sent += cost
        times.append(clock.now)

    times = []
    poller.poll(look, lambda _: clock.now > 3 * HOUR, 20, Counting, None)
    assert cost * max(sum(start <= each <= start + HOUR for each in times) for start in times) < 1000
    assert (max(clock.pauses) == 20) == (cost == 1)


def test_cells_that_wait_for_one_commits_checks_share_their_requests(hosted, clock):
    hosted.actions.jobs_of = None
    hosted.set_gates(ci={"checks": "${{ matrix.gpu }}", "matrix": {"gpu": ["a", "b", "c"]}})
    run, sent = hosted.actions.start(hosted.fork, "own.yml", WORK_BRANCH, event="push"), []

    def on_sleep():
        sent.append(len(hosted.github.requests))
        if len(sent) == 3:
            run.finish(*map(Job, "abc"))

    clock.on_sleep = on_sleep
    assert hosted.gate()["verdict"] == "passed"
    assert sent[2] - sent[1] == 4


@pytest.mark.parametrize("request_", ["/contents/", DISPATCH, r"/runs/\d+$", "/logs$", "rerun-failed-jobs"])
def test_a_rate_limit_is_slept_through_and_nothing_is_sent_twice(hosted, clock, request_):
    hosted.actions.jobs_of = lambda run: [job_of(run, conv="FAILED" if run.attempt == 1 else "PASSED")]
    hosted.set_gates(wheels=wheels(repeat=2))
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": int(time.time()) + 1800}
    hosted.github.fail(request_, Reply(403, {"message": "API rate limit exceeded"}, headers))
    assert statuses(hosted.gate("--forget", code=1)) == {"t.py::conv": "flaky"}
    assert 1700 < max(clock.pauses) < 1810
    assert [run.attempt for run in hosted.actions.runs] == [2]


def test_with_no_wait_a_rate_limit_ends_the_command(hosted, clock):
    hosted.set_gates(wheels=wheels())
    hosted.github.calls_left = 0
    assert "rate limit" in hosted.run("--no-wait", code=3).text
    assert not clock.pauses
