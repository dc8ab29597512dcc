import pytest

from tests.pick.names.support import added, assert_names, case, edited, findings

pytestmark = pytest.mark.quick

PACKAGE = case(edited("src/pkg/__init__.py", "\n"))


def in_a_module(name, old, new, use, lacks=True):
    """The missing PR changes the module, which `M` stands for in the use."""
    module = edited(f"src/pkg/m_{name}.py", "<1>\n", (old, new))
    user = edited(
        f"tests/t_{name}.py", "<2>\n", second=("", f"from pkg import M\n{use}".replace("M", f"m_{name}"))
    )
    return case(module, user, lacks=[name] * lacks)


def in_one_file(name, template, first, second, lacks=True):
    return case(edited(f"{name}_file.py", template, first, second), lacks=[name] * lacks)


def test_what_the_branch_lacks_is_found_with_its_supplier(world):
    cases = [
        in_one_file("os", "<1><gap><2>\ndef f(): ...\n", ("", "import os"), ("", "@mark(os.name)")),
        in_one_file(
            "total",
            "def g(total): ...\ndef f():\n    <1><gap>    <2>\n",
            ("pass", "total = 1"),
            ("pass", "print(total)"),
        ),
        in_one_file(
            "_size",
            "class A:\n  def a(self):\n    <1><gap>  def b(self):\n    <2>\n",
            ("pass", "self._size = 1"),
            ("pass", "print(self._size)"),
        ),
        in_one_file("json", "<2><gap>x = <1>\n", ("json.loads(a)", "1"), ("import json", "")),
        in_a_module("helper", "", "def helper(): ...", "M.helper()"),
        in_a_module("Report", "", "class Report: ...", "from pkg.M import Report"),
        in_a_module("strict", "def f(a): ...", "def f(a, strict=0): ...", "M.f(1, strict=True)"),
        in_a_module(
            "read_all", "class A: ...", "class A:\n  def read_all(self): ...", "for a in b: a.read_all()"
        ),
        in_a_module("two", "def two(a): ...", "def two(a, b): ...", "M.two(1, 2)"),
        in_a_module(
            "flush",
            "class A: ...\nclass B(A): ...",
            "class A:\n  def flush(self): ...\nclass B(A): ...",
            "def f(b: M.B): b.flush()",
        ),
        in_a_module(
            "depth",
            "@dataclass\nclass A:\n  a: int",
            "@dataclass\nclass A:\n  a: int\n  depth: int",
            "M.A(a=1, depth=2)",
        ),
        case(
            added("src/pkg/fresh.py", "\n"),
            edited("src/pkg/a.py", "<2>\n", second=("", "from . import fresh")),
            lacks=["fresh"],
        ),
        case(
            edited("src/pkg/b.py", "<2>\n", second=("def gone(): ...", "")),
            edited("src/pkg/c.py", "<1>\n", ("from .b import gone", "")),
            lacks=["gone"],
        ),
    ]
    assert_names(world, [PACKAGE, *cases])


def test_what_resolves_on_the_branch_is_left_alone(world):
    cases = [
        in_a_module("a", "from outside import *", "def a(): ...", "M.a()", lacks=False),
        in_a_module("b", "def __getattr__(name): ...", "b = 1", "M.b", lacks=False),
        in_a_module("c", "def f(**options): ...", "def f(c=0): ...", "M.f(c=1)", lacks=False),
        in_a_module(
            "d", "", "d = 1", "try:\n  from pkg.M import d\nexcept ImportError:\n  d = 0", lacks=False
        ),
        in_a_module(
            "e", "class A(dict): ...", "class A(dict):\n  def keys(self): ...", "M.A().keys()", lacks=False
        ),
        in_a_module(
            "f",
            "class A(Base): ...",
            "class A(Base):\n  def shut_down(self): super().shut_down()",
            "M.A().shut_down()",
            lacks=False,
        ),
        in_a_module(
            "g", "class A: ...", "class A:\n  set_by_others: int", "M.A().set_by_others", lacks=False
        ),
        in_a_module("k", "", "k = 1", "if hasattr(M, 'k'):\n  M.k", lacks=False),
        in_one_file(
            "_", "<1><gap>_('a')<gap><2>\n", ("", "from gettext import _"), ("", "_('b')"), lacks=False
        ),
        case(added("src/pkg/fast.pyi", "\n"), edited("l.py", "<2>\n", second=("", "import pkg.fast"))),
        in_a_module(
            "m", "class A: ...", "class A:\n  def say_it(self): ...", "for a in b: a.say_it()", lacks=False
        ),
        case(edited("elsewhere.py", "class B:\n  def say_it(self): ...\n")),
        in_a_module("h", "", "h = 1", "import numpy\nnumpy.h", lacks=False),
        in_one_file(
            "i",
            "<1><gap><2>\n",
            ("", "from io import open\nx = y = 1"),
            ("", "[open(x) for x in a if (y := x) or y]"),
            lacks=False,
        ),
        in_one_file(
            "j", "def f():\n  global j\n  j = 1\n<1><gap><2>\n", ("", "j = 0"), ("", "print(j)"), lacks=False
        ),
    ]
    assert_names(world, [PACKAGE, *cases])


def test_what_cannot_be_judged_is_listed(world):
    files = [
        edited(path, "<2>\n", second=("", "print 'a'"))
        for path in ("old.py", "a.rs", "vendor/b.go", "README.md")
    ]
    entry, _ = findings(world, case(*files, added("other", "\n")))
    assert (entry["undefined"], entry["not_checked"]) == ([], ["a.rs", "old.py", "vendor/b.go"])
