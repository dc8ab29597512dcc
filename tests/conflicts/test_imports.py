"""A merge's imports follow from the names that it uses."""

import pytest

from tests.conflicts.support import first_text, text_of

GAP = "1|2|3|"


def go(imports, body):
    lines = (f'\t"{each}"|' for each in imports.split(","))
    return f"package p||import (|{''.join(lines)})||{GAP}{body}|"


CASES = {
    "Python: the branch still uses what the pick no longer imports": (
        f"import os|{GAP}os.a()|",
        f"import os|{GAP}os.a()|own(os.b)|",
        f"{GAP}a()|",
        f"import os|{GAP}a()|own(os.b)|",
    ),
    "Python: its only use is left out": (
        f"from m import a|{GAP}a()|def f():|  new(1)|",
        f"from m import a|{GAP}a()|",
        f"from m import a, b|{GAP}a()|def f():|  new(b)|",
        f"from m import a|{GAP}a()|",
    ),
    "Python: a name that is imported for others stays": (
        f"from m import a|{GAP}x = 1|",
        f"from m import a|{GAP}x = 2|",
        f"from m import a, b|{GAP}x = 3|",
        f"from m import a, b|{GAP}x = 3|",
    ),
    "Python: in brackets": (
        f"from m import (|  a,|  b,|  c,|)|{GAP}f(a, c)|b()|",
        f"from m import (|  a,|  c,|)|{GAP}f(a, c)|",
        f"from m import (|  a,|  b,|  c,|)|{GAP}f(a, b, c)|b()|",
        f"from m import (|  a,|  b,|  c,|)|{GAP}f(a, b, c)|",
    ),
    "Python: both import it, in different places": (
        f"x = 1|{GAP}y = 1|",
        f"import os|x = 1|{GAP}y = os.a|",
        f"x = 1|import os|{GAP}y = os.b|",
        f"import os|x = 1|{GAP}y = os.b|",
    ),
    "Python: two modules of one package": (
        f"x = 1|{GAP}y = 1|",
        f"import a.b|x = 1|{GAP}y = a.b|",
        f"x = 1|import a.c|{GAP}y = a.c|",
        f"import a.b|x = 1|import a.c|{GAP}y = a.c|",
    ),
    "Python: a line for each name": (
        "from k import x|from k import y|",
        "from k import x|from k import y|from m import b|",
        "from k import x|from k import y|from m import a|",
        "from k import x|from k import y|from m import a|from m import b|",
    ),
    "Go: the pick's line needs it": (
        go("fmt,os,a.org/log", "fmt.A(os.B)|log.C()"),
        go("fmt,a.org/log", "fmt.A()|log.C()"),
        go("fmt,os,a.org/log", "fmt.A(os.B)|log.C(os.D)"),
        go("fmt,os,a.org/log", "fmt.A()|log.C(os.D)"),
    ),
    "Go: the file has no imports": (
        go("os", "a(os.B)|c()"),
        f"package p||{GAP}a()|c()|",
        go("os", "a(os.B)|c(os.D)"),
        f'package p||import "os"||{GAP}a()|c(os.D)|',
    ),
    "Go: the pick ends the branch's last use": (
        go("fmt,a.org/new", "fmt.A(new.C)|a(new.B, 1)"),
        go("fmt,a.org/new,a.org/old", "fmt.A(new.C)|a(old.B, 1)"),
        go("fmt,a.org/new", "fmt.A(new.D)"),
        go("fmt,a.org/new", "fmt.A(new.D)"),
    ),
    "Go: a block is a set, and a package keeps the branch's path": (
        go("a.org/core/b,a.org/d", "b.A(d.A)"),
        go("a.org/b,a.org/own", "b.A(own.A)"),
        go("a.org/core/b,a.org/core/c,a.org/d", "b.A(d.A)|c.A()"),
        go("a.org/b,a.org/core/c,a.org/own", "b.A(own.A)|c.A()"),
    ),
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("name", CASES)
def test_the_imports_of_the_first_resolution(merger, name, ending):
    *sides, expected = CASES[name]
    assert first_text(text_of(merger, *sides, ending=ending)) == expected.replace("|", f"{ending[:-1]}|")
