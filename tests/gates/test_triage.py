"""Statuses and verdicts from saved logs."""

from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import relbranch
from relbranch.gates.device import device_patterns
from relbranch.gates.parsers import scanner
from relbranch.gates.parsers.scanner import parse_pieces
from relbranch.gates.store import Attempt
from relbranch.gates.verdict.evaluation import evaluate
from relbranch.gates.verdict.policy import Policy
from relbranch.manifest.gate_model import Device
from tests.gates.support import as_actions, statuses, verbose_log

LOGS = Path(__file__).parents[1] / "data/logs"
BAZEL = """\
INFO: Analyzed 8 targets (0 packages loaded, 0 targets configured).
FAIL: //gpu:dot_test (see /tmp/test.log)
==================== Test output for //gpu:dot_test (shard 1 of 2):
[==========] Running 2 tests from 1 test suite.
[ RUN      ] Dot.F16
dot_test.cc:7: Failure
Mismatch of 0.08
[  FAILED  ] Dot.F16 (3 ms)
[ RUN      ] Dot.F32
noise[       OK ] Dot.F32 (3 ms)
[==========] 2 tests from 1 test suite ran. (6 ms total)
[  PASSED  ] 1 test.
[  FAILED  ] 1 test, listed below:
[  FAILED  ] Dot.F16
================================================================================
INFO: Found 7 test targets...
//gpu:a_test                                                    (cached) PASSED in 1.2s
@lib//gpu:a_label_so_long_that_it_is_followed_by_one_space_only_test (2/5 cached) PASSED in 1.2s
  Stats over 5 runs: max = 1.2s, min = 1.0s, avg = 1.1s, dev = 0.1s
//gpu:conv_test                                                           FLAKY, failed in 3 out of 8 in 9.0s
//gpu:dot_test                                                           FAILED in 1 out of 2 in 4.1s
//gpu:slow_test                                                         TIMEOUT in 300.0s
//gpu:typo_test                                                 FAILED TO BUILD
//gpu:tpu_test                                                          SKIPPED

Executed 4 out of 7 tests: 3 tests pass, 1 fails to build, 2 fail locally, and 1 was skipped.
"""
BAZEL_PASS = "//gpu:dot_test      PASSED in 1.0s\n\nExecuted 1 out of 1 test: 1 test passes.\n"
ABSL = """\
Running tests under Python 3.12.3: /usr/bin/python3
[ RUN      ] LaxTest.testDot0 (dtype=float32)
[       OK ] LaxTest.testDot0 (dtype=float32)
[ RUN      ] LaxTest.testTpu
[  SKIPPED ] LaxTest.testTpu - needs a TPU
[ RUN      ] LaxTest.testConv
[  FAILED  ] LaxTest.testConv
----------------------------------------------------------------------
Ran 3 tests in 0.1s

FAILED (failures=1, skipped=1)
"""
DOCTEST = """\
[doctest] doctest version is "2.4.9"
TEST CASE:  conv
d.cc:4: ERROR: CHECK( 0.08 <= 0.0005 ) is NOT correct!
[doctest] test cases: 3 | 2 passed | 1 failed | 0 skipped
"""
CTEST = """\
Test project /build
    Start 1: unit
1: [ RUN      ] A.B
1/1 Test #1: unit ......Subprocess aborted***Exception:   0.00 sec
0% tests passed, 1 tests failed out of 1
"""
JUNIT = (
    '<?xml version="1.0"?>\n<testsuites><testsuite name="s"><testcase classname="a.B" name="ok"/>'
    '<testcase classname="a.B" name="sometimes"><flakyFailure message="off by 1"/></testcase>'
    '<testcase classname="a.B" name="bad"><error>Boom</error></testcase></testsuite></testsuites>'
)


def test_every_status_against_the_base(triage):
    base = verbose_log(a="PASSED", new="PASSED", old="FAILED", mended="FAILED", gone="PASSED", off="PASSED")
    head = verbose_log(a="PASSED", new="FAILED", old="FAILED", mended="PASSED", off="SKIPPED", tpu="SKIPPED")
    found = triage(head, base=[base])
    assert found["verdict"] == "failed"
    assert {name[6:]: status for name, status in statuses(found, leave_out=()).items()} == {
        "a": "passed",
        "new": "failed",
        "old": "pre-existing",
        "mended": "fixed",
        "gone": "missing",
        "off": "missing",
        "tpu": "skipped",
    }


def test_an_old_failure_passes_and_a_change_in_its_message_is_noted(triage):
    base = verbose_log(a="PASSED", old="FAILED error 0.5", other="FAILED error 0.5")
    found = triage(verbose_log(a="PASSED", old="FAILED error 0.7", other="FAILED ImportError"), base=[base])
    assert found["verdict"] == "passed"
    assert found["notes"] == ["t.py::other failed on the base too, but with another message"]


def test_old_failures_alone_prove_nothing(triage):
    log = verbose_log(a="FAILED no GPU", b="FAILED no GPU")
    assert triage(log, base=[log])["reasons"] == ["no test passed"]


def test_three_failures_in_eight_are_flaky_even_if_the_base_has_them(triage):
    logs = [verbose_log(a="PASSED", conv="FAILED" if run % 3 == 0 else "PASSED") for run in range(8)]
    found = triage(*logs, base=logs)
    assert (found["verdict"], statuses(found)) == ("failed", {"t.py::conv": "flaky"})
    assert "t.py::conv  (failed 3 of 8)" in triage.text(*logs)
    assert statuses(triage(logs[0], logs[0], base=logs)) == {"t.py::conv": "failed"}


def test_one_cut_log_among_the_repeats_is_no_pass(triage):
    log = verbose_log(a="PASSED", b="PASSED")
    found = triage(log, log[: log.index("t.py::b")], log)
    assert found["verdict"] == "inconclusive"
    assert "1.log: pytest never printed its summary" in found["reasons"][0]


def test_what_is_missing_from_a_cut_log_is_not_yet_a_failure(triage):
    log = verbose_log(a="PASSED", b="PASSED")
    found = triage(log[: log.index("t.py::b")], base=[log])
    assert (found["verdict"], statuses(found)) == ("inconclusive", {"t.py::b": "missing"})


def test_a_step_that_failed_after_its_tests_passed_is_a_failure(triage):
    log = as_actions(verbose_log(a="PASSED") + "##[error]Process completed with exit code 139.\n")
    assert "exit code 139" in triage(log)["reasons"][0]


def test_bazel_and_the_tests_inside_its_targets(triage):
    found = triage(BAZEL)
    assert statuses(found) == {
        **dict.fromkeys(("Dot.F16", "//gpu:dot_test", "//gpu:slow_test", "//gpu:typo_test"), "failed"),
        "//gpu:conv_test": "flaky",
        "//gpu:tpu_test": "skipped",
    }
    assert (found["counts"]["passed"], len(found["reasons"])) == (3, 2)
    assert "Dot.F16  (in //gpu:dot_test)" in triage.text(BAZEL)


def test_the_output_of_real_bazel(triage):
    found = triage((LOGS / "bazel-7.7.1.txt").read_bytes())
    targets = {test["id"]: test["status"] for test in found["tests"] if not test["within"]}
    assert targets == {"//:ok": "passed", "//:slow": "failed", "//:g": "failed", "//:flaky": "flaky"}
    assert found["reasons"] == ["5 tests failed", "1 test failed in only some runs"]


def test_a_bazel_target_without_a_status_is_no_pass(triage):
    assert triage(BAZEL_PASS)["verdict"] == "passed"
    assert triage("//gpu:late_test      NO STATUS\n" + BAZEL_PASS)["verdict"] == "inconclusive"


def test_a_test_that_pytest_itself_ran_again_is_no_pass(triage):
    summary = "=== 1 passed, 1 rerun in 0.1s ===\n"
    verbose = triage(f"t.py::conv RERUN  [100%]\nt.py::conv PASSED  [100%]\n{summary}")
    assert statuses(verbose) == {"t.py::conv": "flaky"}
    assert triage(f"R.  [100%]\n{summary}")["verdict"] == "failed"


def test_absltest_and_unittest(triage):
    found = triage(ABSL)
    assert statuses(found) == {"LaxTest.testConv": "failed", "LaxTest.testTpu": "skipped"}
    assert found["reasons"] == ["1 test failed"]
    assert triage("\nRan 3 tests in 0.1s\n\nOK (skipped=1)\n")["counts"] == {"passed": 2}
    assert triage("\nRan 0 tests in 0.0s\n\nOK\n")["reasons"] == ["no tests ran"]


def test_a_junit_report_of_another_runner(triage):
    found = triage(JUNIT)
    assert statuses(found) == {"a.B.sometimes": "flaky", "a.B.bad": "failed"}
    assert found["groups"][0]["message"] == "Boom"
    assert triage('<testsuite errors="1"><testcase name="a"/></testsuite>')["verdict"] == "failed"


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("", "is not recognised"),
        ("<html>Sign in</html>", "is not recognised"),
        (b"PK\x03\x04", "zip archive"),
        (b"\x1f\x8b\x08\x00", "cannot read"),
        ('<!DOCTYPE testsuite [<!ENTITY a SYSTEM "b.xml">]><testsuite>&a;</testsuite>', "an entity"),
    ],
)
def test_a_log_that_cannot_be_read_is_inconclusive_on_either_side(triage, log, cause):
    assert triage(log)["verdict"] == "inconclusive"
    assert cause in triage(log)["reasons"][0]
    with_base = triage(verbose_log(a="PASSED"), base=[log])
    assert with_base["verdict"] == "inconclusive"
    assert cause in with_base["reasons"][0]


def test_a_missing_file_is_named(cli):
    assert "cannot read absent.log: No such file" in cli("triage", "absent.log", code=1).text


def test_text_from_a_log_stays_text(triage):
    text = triage.text(verbose_log(**{"t[[red]x]": "FAILED [bold]\x07\u202eboom"}))
    assert "t.py::t[[red]x]" in text
    assert "[bold]\ufffd\ufffdboom" in text


@pytest.mark.parametrize(
    ("platform", "line", "verdict"),
    [
        ("rocm", "[RocmDevice(id=0), RocmDevice(id=1)]", "passed"),
        ("gpu", "[rocm(id=0)]", "passed"),
        ("rocm", "I0000 service.cc:148] XLA service 0x55 initialized for platform ROCM (this does", "passed"),
        ("rocm", "+ export JAX_PLATFORMS=rocm", "passed"),
        ("rocm", "  JAX_PLATFORMS: rocm\nINFO: Unable to initialize backend 'tpu': no libtpu", "passed"),
        ("rocm", "  JAX_PLATFORMS: rocm\nINFO: No ROCm wheel installation found", "passed"),
        ("rocm", "[RocmDevice(id=0)]\ncpu devices: [CpuDevice(id=0)]", "passed"),
        ("cuda", "[CudaDevice(id=0)]\nINFO: Unable to initialize backend 'rocm': absent", "passed"),
        ("rocm", "[CudaDevice(id=0)]", "inconclusive"),
        ("rocm", "  JAX_PLATFORMS: rocm,cpu", "inconclusive"),
        ("rocm", "hint: set JAX_PLATFORMS=rocm", "inconclusive"),
        ("rocm", "##[group]Run x\n\x1b[36;1mgrep 'RocmDevice(id=0)' devices\x1b[0m", "inconclusive"),
        ("rocm", "[RocmDevice(id=0)]\nRuntimeError: No AMD GPUs were found", "failed"),
        ("rocm", "Jax plugin configuration error: Exception when calling jax_plugins.xla_rocm7", "failed"),
        ("rocm", "  JAX_PLATFORMS: cpu", "failed"),
        ("rocm", "    assert str(device) == RocmDevice(id=0)", "inconclusive"),
        ("rocm", "expected '[RocmDevice(id=0)]'", "inconclusive"),
        ("rocm", "+ export JAX_PLATFORMS=rocm\n+ unset JAX_PLATFORMS", "inconclusive"),
        ("rocm", "  JAX_PLATFORMS: rocm\n+ export JAX_PLATFORMS=rocm,cpu", "inconclusive"),
        ("rocm", "  JAX_PLATFORMS: rocm\n+ env A=1 JAX_PLATFORMS=cpu pytest", "failed"),
        ("rocm", "  JAX_PLATFORMS: rocm\nJAX default backend: cpu", "failed"),
        ("rocm", "  JAX_PLATFORMS: rocm\njax.devices (1 total, 1 local): [CpuDevice(id=0)]", "failed"),
        ("rocm", "JAX_PLATFORM_NAME=cpu", "failed"),
        ("rocm", "Devices: [CpuDevice(id=0)]", "failed"),
        ("rocm", "RuntimeError: Unable to initialize backend 'rocm': absent", "failed"),
        ("rocm", "plugin version 0.9 is not compatible with the installed jaxlib version 0.10", "failed"),
        ("gpu", "WARNING: No GPU/TPU found, falling back to CPU.", "failed"),
        ("cuda", "WARNING: CUDA backend failed to initialize: no device", "failed"),
        ("cuda", "An NVIDIA GPU may be present on this machine, but ... Falling back to cpu.", "failed"),
    ],
)
def test_evidence_of_the_device_and_signs_of_the_cpu(triage, platform, line, verdict):
    log = as_actions(verbose_log(before=line, a="PASSED"))
    assert triage(log, options=["--device", platform])["verdict"] == verdict


def test_a_device_counts_after_the_id_of_a_test_and_not_inside_it(triage):
    printed = verbose_log(a="PASSED").replace("t.py::a ", "t.py::a devices: [RocmDevice(id=0)]\n")
    named = verbose_log(**{"repr[RocmDevice(id=0)]": "PASSED"})
    verdicts = [triage(log, options=["--device=rocm"])["verdict"] for log in (printed, named)]
    assert verdicts == ["passed", "inconclusive"]


def test_the_logs_of_real_jax_on_a_gpu_and_with_it_hidden(triage):
    on_gpu, hidden = ((LOGS / f"jax-{name}.txt").read_bytes() for name in ("on-h200", "with-the-gpu-hidden"))
    assert triage(on_gpu, options=["--device=cuda"])["verdict"] == "passed"
    assert triage(on_gpu, options=["--device=rocm"])["verdict"] == "inconclusive"
    assert triage(hidden, options=["--device=cuda"])["verdict"] == "failed"


@pytest.mark.parametrize(
    "line",
    [
        "./ci.sh: line 3:  6284 Killed                  pytest -q",
        "Segmentation fault (core dumped)",
        ".....Killed",
        "SUMMARY: AddressSanitizer: 400 byte(s) leaked in 1 allocation(s).",
        "..++++++++++ Timeout ++++++++++",
    ],
)
def test_a_crash_counts_once_tests_have_begun(triage, line):
    log = verbose_log(a="PASSED")
    assert triage(f"{log}{line}\n")["reasons"][0].startswith("a process died: ")
    assert triage(f"{line}\n{log}")["verdict"] == ("inconclusive" if line.startswith("..") else "passed")


def test_a_helper_that_a_script_kills_and_a_child_of_a_passing_test_are_no_crashes(triage):
    helper = verbose_log(a="PASSED") + "./ci.sh: line 3:  6284 Killed                  sleep 100\n"
    child = "[ RUN      ] A.B\nAborted\n[       OK ] A.B (1 ms)\n[  PASSED  ] 1 test.\n"
    assert (triage(helper)["verdict"], triage(child)["verdict"]) == ("passed", "passed")


def test_a_test_that_fails_each_retry_of_the_flaky_plugin_may_be_old(triage):
    retry = "test_a failed (1 runs remaining out of 2).\n=== short"
    log = verbose_log(test_a="FAILED", b="PASSED").replace("=== short", retry)
    assert triage(log, base=[log])["verdict"] == "passed"


@pytest.mark.parametrize("line", ["t.py::a RETRY [ 50%]", "test_a failed (1 runs remaining out of 2)."])
def test_a_retry_by_another_plugin_is_no_pass(triage, line):
    assert triage(f"{line}\nt.py::a PASSED [100%]\n1 passed in 0.1s\n")["verdict"] == "failed"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("FAILED in 1 out of 2", "FAILED in 2 out of 2"),
        ("FAILED in 1 out of 2", "TIMEOUT in 1 out of 2"),
        ("FAILED in 1 out of 2 in 4.1s", "FAILED TO BUILD"),
        ("[  FAILED  ] 1 test, listed below:", "SUMMARY: AddressSanitizer: 4 byte(s) leaked"),
    ],
)
def test_a_target_that_fails_in_a_new_way_is_not_excused(triage, old, new):
    assert statuses(triage(BAZEL, base=[BAZEL]))["//gpu:dot_test"] == "pre-existing"
    assert statuses(triage(BAZEL.replace(old, new), base=[BAZEL]))["//gpu:dot_test"] == "failed"


def test_a_ctest_test_that_now_times_out_is_not_excused(triage):
    base, head = (
        CTEST.replace("Subprocess aborted***Exception:", word).replace("1: [ RUN      ] A.B\n", "")
        for word in ("***Failed", "***Timeout")
    )
    assert statuses(triage(head, base=[base])) == {"unit": "failed"}


def test_the_tests_of_a_shard_that_was_not_printed_are_not_missing(triage):
    other = BAZEL.replace("Dot.F32", "Dot.F64")
    assert "Dot.F32" not in statuses(triage(other, base=[BAZEL]))
    skipping = other.replace("noise[       OK ]", "[  SKIPPED ]").replace("] 1 test.", "] 0 tests.")
    assert statuses(triage(skipping, base=[BAZEL]))["Dot.F64"] == "skipped"
    unsharded = (log.replace(" (shard 1 of 2)", "") for log in (other, BAZEL))
    assert statuses(triage(next(unsharded), base=[*unsharded]))["Dot.F32"] == "missing"


@pytest.mark.parametrize("place", ["__main__.LaxTest", "__main__.LaxTest.testConv"])
def test_absltest_names_a_failed_subtest_only_at_the_end(triage, place):
    def log(label):
        return ABSL.replace("[  FAILED  ] LaxTest.testConv", f"======\nFAIL: testConv ({place}) {label}")

    assert statuses(triage(log("[f32]"), base=[log("[f32]")]))["LaxTest.testConv"] == "pre-existing"
    assert triage(log("[f16]"), base=[log("[f32]")])["counts"] == {"failed": 1, "passed": 1, "skipped": 1}


SAMPLES = [BAZEL, ABSL, DOCTEST, CTEST, verbose_log(before="[RocmDevice(id=0)]", a="PASSED", b="FAILED")]
LINES = st.sampled_from(
    [line.encode() for text in (*SAMPLES, JUNIT) for line in text.splitlines(keepends=True)]
)
PATTERNS = device_patterns(Device("rocm")) | {"output": "^(Ran .*)", "anything": "(x*)"}


@settings(max_examples=150)
@given(
    st.lists(LINES | st.binary(max_size=8) | st.builds(lambda line, n: line[:n], LINES, st.integers(0, 60)))
)
def test_no_mixture_of_lines_breaks_the_parsers(lines):
    attempt = Attempt(parse_pieces(lines, PATTERNS))
    evaluation = evaluate({"": [attempt]}, {"": [attempt]}, Policy())
    assert evaluation.verdict != "passed" or not attempt.parsed.gaps


@settings(max_examples=30)
@given(st.integers(1, 3000))
def test_the_size_of_the_pieces_changes_nothing(size):
    log = as_actions("".join(SAMPLES) * 2).encode()
    pieces = (log[start : start + size] for start in range(0, len(log), size))
    with mock.patch.object(scanner, "HEAD_BYTES", 4):
        assert parse_pieces(pieces, PATTERNS) == parse_pieces([log], PATTERNS)


def test_python_gives_the_document_of_the_command(triage, tmp_path):
    document = triage(verbose_log(a="PASSED", b="FAILED"), base=[verbose_log(a="PASSED", b="FAILED")])
    assert relbranch.triage(tmp_path / "0.log", baseline=tmp_path / "1.log").to_json() == document
    with pytest.raises(relbranch.UsageError, match="no log"):
        relbranch.triage([])
