"""Why a gate has its verdict. A reason is a kind with facts, and its text is made last, for one reader or another."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, unique

UNRECOGNISED = "no output of pytest, googletest, ctest, doctest or Bazel, and no JUnit report, was found"


@unique
class ReasonKind(Enum):
    """Each value is the kind's text, with a place for each fact."""

    RECORDED = "{}"
    """A runner or a parser said it, in a sentence that is stored with the result."""
    NEED_UNMET = "not run: it needs {}, whose verdict is {}"
    NO_OUTPUT = "its log has no output {}"
    UNTIED = (
        "nothing ties this gate to the built code: give an input ${{{{ commit }}}}, ${{{{ pin.commit }}}}, "
        "or an output of a gate that builds it"
    )
    UNTIED_ON_PURPOSE = "it is not tied to the built code: {}"

    TESTS_CRASHED = "{} crashed"
    TESTS_FAILED = "{} failed"
    TESTS_FLAKY = "{} failed in only some runs"
    TESTS_MISSING = "{} ran on the base and not here"
    TESTS_WAIVED = "{} waived"
    OTHER_MESSAGE = "{} failed on the base too, but with another message"
    NO_RUNNER = UNRECOGNISED + "; a gate that runs no tests says `tests: false`"
    NONE_PASSED = "no test passed"
    NONE_RAN = "no tests ran"
    NONE_RAN_IN = "no tests ran in {}"
    UNREAD_FAILURE = "something failed besides the tests that are read"
    ODD_REPORT = "the JUnit report may hide a failure"
    HOW_TO_WAIVE = (
        "a gate can waive a line or a sign that is quoted here: give its text as the waiver's `test`"
    )

    JOB_UNREAD = "{} ended with {}"
    JOB_SKIPPED = "the job {} was skipped"
    JOB_FAILS_ON_BASE = "{} fails on the base too, perhaps for another cause"
    FAILED_IN_SETUP = "an earlier attempt of {} ended with {} before any test"
    LATER_STEPS = (
        "it ended with {}, so the steps after its failing tests are unproved; make each a gate of its own"
    )
    EXIT_EXCUSED = "{} ended with {}, which is put down to {}; any step after them is unproved"

    CPU_FALLBACK = "a sign of CPU fallback"
    NO_DEVICE = "nothing shows that the device was used; print the device list"

    NO_BASELINE = "there is no baseline: {}"
    BASE_UNREAD = "the baseline is of no use: {}"
    BASE_ON_CPU = "the baseline is of no use: {}a sign of CPU fallback"
    BASE_NOT_WHOLE = "the base's results are not whole: {}"
    BASE_IN_DOUBT = "the base's results are not whole"
    BASE_WITHOUT_DEVICE = "the base's failures excuse none here: nothing shows that it used the device"
    HOW_TO_DROP_BASELINE = "renew the base's results, or do without them: `baseline: false`"

    def of(self, *facts: str, job: str = "", quote: str = "", hint: str = "") -> GateReason:
        return GateReason(self, facts, job, quote, hint)


@dataclass(frozen=True)
class GateReason:
    kind: ReasonKind
    facts: tuple[str, ...] = ()
    job: str = ""
    """The job that it is about, where there are several."""
    quote: str = ""
    """Text from a log, which may hold a command line or a secret."""
    hint: str = ""
    """The next step, whose command line may hold local paths."""

    @property
    def posted_text(self) -> str:
        return f"{self.job}: " * bool(self.job) + self.kind.value.format(*self.facts)

    @property
    def text(self) -> str:
        return ": ".join(filter(None, (self.posted_text, self.quote, self.hint)))
