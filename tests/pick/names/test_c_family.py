import shutil
import subprocess

import pytest

from tests.pick.names.support import added, assert_names, case, edited

pytestmark = pytest.mark.quick


def through_a_header(name, declaration, use, *, old="", suffix="c", lacks=True):
    """The missing PR changes a header that the file includes through another."""
    header = edited(f"include/{name}_inner.h", "<1>\n", (old, declaration))
    outer = edited(f"src/{name}.h", f"#include <{name}_inner.h>\n")
    unit = edited(
        f"src/{name}.{suffix}", f'#include "{name}.h"\nvoid f(void) {{\n  <2>\n}}\n', second=("", use)
    )
    return case(header, outer, unit, lacks=[name] * lacks)


def in_one_file(name, template, first, second, lacks=True):
    return case(edited(f"{name}.c", template, first, second), lacks=[name] * lacks)


BROKEN = [
    through_a_header(
        "YEAR", "/* (c) 2026 */\n// All rights\n#define YEAR 1", "int a = YEAR;", old="/* (c) 2025 */"
    ),
    through_a_header(
        "FREED", "/* (c) */ enum { FREED }; /* */", "int a = FREED;", old="/* (c) enum { FREED }; /* */"
    ),
    through_a_header("MIN_DAYS", "#define MIN_DAYS 1", "int a = MIN_DAYS;", old="/* MIN_DAYS */"),
    through_a_header("copy", "char *copy (const char *s);", 'copy ("a");'),
    through_a_header("FLAG", "enum { A, FLAG = 2 };", "int a = 3; if (a & FLAG) a++;", old="enum { A };"),
    through_a_header("Pool", "typedef struct { int a; } Pool;", "Pool *p;"),
    through_a_header(
        "size", "struct s { int a, size; };", "struct s v; v.size = 1;", old="struct s { int a; };"
    ),
    through_a_header("pair", "void pair(int a, int b);", "pair(1, (2, 3));", old="void pair(int a);"),
    through_a_header(
        "Wait",
        "class E {\n public:\n  void Wait() const {}\n};",
        "E().Wait();",
        old="class E {};",
        suffix="cc",
    ),
    through_a_header(
        "Id", "namespace n {\nusing Id = int;\n}", "n::Id id;", old="namespace n {}", suffix="cc"
    ),
    in_one_file(
        "helper", "<1><gap>void f(void) {\n  <2>\n}\n", ("", "static void helper(void) {}"), ("", "helper();")
    ),
    in_one_file(
        "ret",
        "void g(void) {\n  int ret;\n}\nvoid f(void) {\n  <1><gap>  <2>\n}\n",
        ("", "int ret;"),
        ("", "ret = 1;"),
    ),
    in_one_file("out", "void f(void) {\n  <2><gap><1>\n  return;\n}\n", ("", "out:"), ("", "goto out;")),
    in_one_file(
        "old_size",
        "<2><gap>int f(void) {\n  return <1>;\n}\n",
        ("old_size", "1"),
        ("static int old_size;", ""),
    ),
    in_one_file("flags", "int f(<2>) {<gap>  return <1>;\n}\n", ("flags", "1"), ("int flags", "void")),
    case(added("new.h", "\n"), edited("new.c", "<2>\n", second=("", '#include "new.h"')), lacks=["new.h"]),
    case(
        edited("far.h", "int far(void);\n"),
        edited("far.c", "<1><gap>int f(void) { return <2>; }\n", ("", '#include "far.h"'), ("0", "far()")),
        lacks=["far"],
    ),
    case(
        edited("gone.h", "<2>\n", second=("int gone(void);", "")),
        edited("gone.c", '#include "gone.h"\nint f(void) { return <1>; }\n', ("gone()", "0")),
        lacks=["gone"],
    ),
]
SOUND = [
    through_a_header(
        "a1",
        "#include <stdio.h>\nstatic void g(void) { puts(0); }",
        "puts(0);",
        old="#include <stdio.h>",
        lacks=False,
    ),
    through_a_header("a2", "void g(int count);", "int count = 1; count++;", lacks=False),
    through_a_header("a3", "#define NEW 1", '\n#ifdef NEW\n#endif\n /* NEW */ char *s = "NEW";', lacks=False),
    through_a_header(
        "a4", "int made(void);", "made();", old="#define D(n) int n(void);\nD(made)", lacks=False
    ),
    through_a_header("a5", "void two(int a, int b);", "two(1, 2);", old="void two(int a, ...);", lacks=False),
    through_a_header(
        "a6",
        "#include <errno.h>\n#ifndef EDOM\n#define EDOM 1\n#endif",
        "int a = EDOM;",
        old="#include <errno.h>",
        lacks=False,
    ),
    through_a_header(
        "a7",
        "#include <utility>\nvoid swap(int);",
        "int a, b; std::swap(a, b);",
        old="#include <utility>",
        suffix="cc",
        lacks=False,
    ),
    through_a_header(
        "a8",
        "void t(int a, int b = 1);",
        "t(1, 2);",
        old="void t(int a);\nvoid t(int, long);",
        suffix="cc",
        lacks=False,
    ),
    case(
        added("small/libc/stdlib.h", '#include "calls.h"\nint abs(int);\n'),
        added("small/libc/calls.h", "void exit(int);\n"),
        edited("a10.c", "<2>\n", second=("", "#include <stdlib.h>\nvoid f(void) { exit(abs(1)); }")),
    ),
    case(added("compat/deep/string.h", "\n"), edited("a9.c", "<2>\n", second=("", "#include <string.h>"))),
]


def test_what_the_branch_lacks_is_found_with_its_supplier(world):
    assert_names(world, BROKEN)


def test_what_resolves_on_the_branch_is_left_alone(world):
    assert_names(world, SOUND)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs gcc and g++")
def test_gcc_agrees_with_these_cases(world):
    assert_names(world, BROKEN + SOUND)
    world.repo.switch("release")
    world.repo.git("cherry-pick", "main")
    for *steps, lacks in ([*each[:3], each[3:]] for each in BROKEN + SOUND):
        units = [path for path in steps[0] if path.endswith((".c", ".cc"))]
        options = "-fsyntax-only", "-Iinclude", "-Werror=implicit-function-declaration"
        done = subprocess.run(["gcc", *options, *units], cwd=world.repo.path, capture_output=True)
        assert bool(done.returncode) == bool(lacks), (units, done.stderr)


def test_a_proto_stands_for_its_generated_header(world):
    proto = edited("p/a.proto", "message A {\n  <1>\n}\n", ("", "int32 preset = 1;"))
    unit = edited("a.cu", '#include "p/a.pb.h"\nvoid f(A a) { <2> }\n', second=("", "a.set_preset(1);"))
    other = edited(
        "p/b.proto", "<2>\n", second=("", 'import "p/new.proto";\nimport "google/protobuf/any.proto";')
    )
    types = edited(
        "p/c.proto", "<1><gap>message C {\n  <2>\n}\n", ("", "message Part {}"), ("", "Part part = 1;")
    )
    assert_names(
        world,
        [
            case(
                proto,
                unit,
                other,
                types,
                added("p/new.proto", "\n"),
                lacks=["set_preset", "p/new.proto", "Part"],
            )
        ],
    )


def test_a_macro_of_a_version_that_the_branch_has_not_reached_is_found(world):
    version = edited("meson.build", "project('ui', 'c', version: '<1>')\n", ("4.18.2", "4.19.0"))
    header = edited(
        "ui.h", "<2>\n", second=("", "UI_SINCE_4_20 void a(void);\nUI_SINCE_4_18 void b(int c[TLS_1_3]);")
    )
    assert_names(world, [case(version, header, lacks=["UI_SINCE_4_20"])])
