"""Looks for logs that are slow to parse: python benchmarks/fuzzing.py [TRIES]

It repeats a piece of a real line until the line is long, and prints those that cost the most for their size.
"""

import random
import sys
import time

from relbranch.gates.device import device_patterns
from relbranch.gates.parsers.scanner import parse_pieces
from relbranch.manifest.gate_model import Device

LINES = r"""
t.py::C::test_a[x - y] <- u.py SUBFAILED(i=1) [0.1s] (why)   [ 25%]
t.py::test_a[x] PASSED (why) 1.0ms
[gw0] [ 50%] SUBFAILED[i] t.py::test_a[x] <- u.py
[gw0] node down: Not properly terminated
SUBFAILED(i=1) t.py::test_a[x - y] - Error: some - text
worker 'gw0' crashed while running 't.py::test_a[x]'
collected 9 items / 2 deselected / 7 selected
==== 1 failed, 2 passed, 3 subtests passed in 1.00s (0:00:01) ====
==== 3/4 tests collected (1 deselected) in 0.1s ====
____ ERROR at setup of test_a ____
E   AssertionError: no
!!!! Interrupted: 1 error !!!!
..F.s   [100%]
test_a[x] failed (1 runs remaining out of 2).
ERROR: not found: t.py::test_a
Fatal Python error: Aborted\n  File "t.py", line 1 in test_a
[ RUN      ] A.B\na.cc:1: Failure\n[  FAILED  ] A.B, where GetParam() = 1 (0 ms)
[  FAILED  ] 2 tests, listed below:
FAIL: test_a (a.b.C.test_a) [x]
Ran 3 tests in 0.1s\n\nFAILED (failures=1, expected failures=1)
TEST CASE:  a\n  b\nd.cc:4: FATAL ERROR: CHECK( a ) is NOT correct!
[doctest] test cases: 3 | 1 passed | 2 failed | 1 skipped
    Start 1: a\n1: [       OK ] A.B (1 ms)
 1/2 Test #1: a b .......Subprocess aborted***Exception: SegFault  0.00 sec
50% tests passed, 1 tests failed out of 2
@a//b:c (k8-opt)   (2/5 cached) FLAKY, failed in 9998 out of 9999 in 9.0s
//b:c   FAILED in 9999 out of 9999 in 4.1s
==================== Test output for //a:b (shard 1 of 2):
Executed 4 out of 7 tests: 3 tests pass, 1 fails to build.
INFO: Found 1 target and 2 test targets...
./ci.sh: line 3:  6284 Killed   pytest
....++++++ Timeout ++++++
SUMMARY: AddressSanitizer: 4 byte(s) leaked
##[group]Run a\n\x1b[36;1mA=1 /bin/python3.11 -m pytest a\x1b[0m\n##[error]Process completed with exit code 1.
job\tstep\t2026-06-24T14:26:02.1234567Z \x1b[8mha:AAAA\x1b[0m\x1b[1;32m[2026-06-24T14:26:02.123+01:00] a\r
t.py::a Devices: [CpuDevice(id=0), RocmDevice(id=0)]
 + env A=1 export JAX_PLATFORMS=rocm
Jax plugin configuration error: cuda
<!DOCTYPE a [<!ENTITY b "c">]><!-- a --><testsuite name="/a/1 b"><testcase classname="a.B" name="t&b;"/></testsuite>
<testsuite name="pytest"><testcase classname="a.B" name="t"><failure message="a:1"/><flakyError/></testcase></testsuite>
<testsuite><testsuite name="a" failures="1"><error/></testsuite></testsuite>
"""
SAMPLES = [line.encode().decode("unicode_escape").encode() for line in LINES.strip().splitlines()]
CONTEXTS = (b"", b"=== test session starts ===\nt.py::a \n", b"t.py::a \n=== short test summary info ===\n")
PATTERNS = device_patterns(Device("rocm"))
# The parsers see at most 2,000 bytes of a line, and the patterns that select lines see all of it.
LENGTHS = (1800, 1800, 60_000)
SIZE = 60_000


def long_line(choices):
    line = choices.choice(SAMPLES)
    start = choices.randrange(len(line))
    piece = line[start : start + choices.choice((1, 1, 2, 3, 5, 8, 13, 21, 34, 55))]
    ending = choices.choice((line[start:], line[start:] + b" !", b"!", line[start:-1]))
    length = choices.choice(LENGTHS)
    return line[:start], piece, length // len(piece), ending


def seconds_a_megabyte(context, start, piece, times, ending, size):
    line = start + piece * times + ending + b"\n"
    log = context + line * max(size // len(line), 1)
    started = time.process_time()
    parse_pieces([log], PATTERNS)
    return (time.process_time() - started) / len(log) * 1e6


def main():
    choices, slowest = random.Random(0), {}
    cases = [(b"", line, b"", 0, b"") for line in SAMPLES]
    cases += [
        (choices.choice(CONTEXTS), *long_line(choices))
        for _ in range(int(sys.argv[1]) if sys.argv[1:] else 20_000)
    ]
    for case in cases:
        # A first try on a small log picks out the few that are worth a measurement.
        if seconds_a_megabyte(*case, 1800) > 0.5:
            key = (case[1] + case[2] + case[4])[:12]
            slowest[key] = max(
                slowest.get(key, (0,)), (seconds_a_megabyte(*case, SIZE if case[3] < 2 else 8000), case)
            )
    for seconds, (_, start, piece, times, ending) in sorted(slowest.values(), reverse=True)[:15]:
        print(f"{seconds:8.1f} s/MB  {start!r} + {piece!r} * {times} + {ending!r}")


if __name__ == "__main__":
    main()
