"""How fast `relbranch triage` reads a large log, and in how much memory: python benchmarks/logs.py [MEGABYTES]"""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

STAMP = "2026-06-24T14:26:02.1234567Z "
NOISE = (
    "I0000 00:00:1782311162.{n} {n} gpu_compiler.cc:1207] Compiled module jit_dot_general.{n} in 12 ms",
    "  %fusion.{n} = f32[128,{n}]{{1,0}} fusion(f32[128,64]{{1,0}} %p0, f32[64]{{0}} %p1), kind=kLoop",
    "\x1b[32m[{n} / 41,203]\x1b[0m Compiling xla/service/gpu/autotuning/gemm_{n}.cc; 14s remote-cache, local",
    "\x1b[32mINFO    \x1b[0m jax._src.dispatch:dispatch.py:198 Finished tracing + transforming in 0.{n} sec",
    "xla/stream_executor/rocm/rocm_blas.cc:{n}:9: warning: unused variable 'xla::gpu::kLimit' [-Wunused]",
)


def pytest_run(number, noise):
    ids = [f"tests/lax_{number}_test.py::LaxTest::testConv{case}[float32-{case}]" for case in range(1000)]
    yield "\x1b[1m============================= test session starts ==============================\x1b[0m"
    for case, test in enumerate(ids):
        yield from (f"{test} ", *noise(), f"\x1b[32mPASSED\x1b[0m\x1b[32m{' ' * 60}[{case // 10:3}%]\x1b[0m")
    yield "============================= 1000 passed in 93.21s (0:01:33) ============================="


def googletest_run(number, noise):
    yield "[==========] Running 1000 tests from 1 test suite."
    for case in range(1000):
        test = f"Gemm{number}/TritonTest.MatchesReference/{case}"
        yield from (f"[ RUN      ] {test}", *noise(), f"[       OK ] {test} (14 ms)")
    yield from ("[==========] 1000 tests from 1 test suite ran. (14000 ms total)", "[  PASSED  ] 1000 tests.")


def write_log(path, size, lines_per_test, distinct_runs):
    """An Actions log of pytest and googletest runs. The only sign of the device is on its last line."""
    choices = random.Random(0)
    pool = [choices.choice(NOISE).format(n=choices.randrange(10**6)) for _ in range(10_000)]
    with path.open("w") as file:
        number = 0
        while file.tell() < size:
            run = (pytest_run, googletest_run)[number % 2]
            lines = run(number % distinct_runs, lambda: choices.choices(pool, k=lines_per_test))
            file.write("".join(f"{STAMP}{line}\n" for line in lines))
            number += 1
        file.write(f"{STAMP}[RocmDevice(id=0)]\n")


def measure(title, path, *options):
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [sys.executable, "-m", "relbranch", "triage", path, *options], stdout=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = usage.ru_utime + usage.ru_stime
        output.seek(0)
        counts = output.read().decode().splitlines()[-2]
    if status:
        sys.exit(f"triage did not pass the log: {counts}")
    megabytes = path.stat().st_size / 1e6
    memory = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    print(
        f"{title:44} {megabytes:5.0f} MB {megabytes / seconds:5.0f} MB/s {memory:4.0f} MB of memory  {counts}"
    )


def main():
    size = float(sys.argv[1]) * 1e6 if len(sys.argv) > 1 else 1e9
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "job.log"
        write_log(path, size, lines_per_test=40, distinct_runs=10**6)
        measure("40 lines of output a test", path)
        measure("the same, with --device rocm", path, "--device", "rocm")
        write_log(path, size / 10, lines_per_test=0, distinct_runs=200)
        measure("nothing but results", path)


if __name__ == "__main__":
    main()
