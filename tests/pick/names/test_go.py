import pytest

from tests.pick.names.support import added, assert_names, case, edited

MODULE = [{"go.mod": "module a.org/m\n\nrequire b.org/out v1.0.0\n"}, {}, {}]
LIBRARY = edited(
    "lib/lib.go",
    "package lib\n\ntype Pool struct {\n\tSize int\n}\n\nfunc Old() {}\n<1>\n",
    ("", "const (\n\tLimit = 1\n)\n\nfunc (p *Pool) Drain() {}"),
)


def user(folder, body, imports=("", ""), first=("", "")):
    """The missing PR changes the imports or the function's first line, and the pick adds the body."""
    head = f'package {folder}\n\nimport (\n\t"a.org/m/lib"\n%s\n)\n\nfunc run(p *lib.Pool) {{\n%s'
    starts = tuple(head % each for each in zip(imports, first, strict=True))
    return edited(f"{folder}/a.go", "<1><gap><2>\n}\n", starts, ("", body))


def test_names_that_the_branch_lacks_are_found(world):
    helpers = added("b/more.go", "package b\n\nvar x, spare = 1, 2\n\nfunc helper() {}\n")
    assert_names(
        world,
        [
            case(MODULE, LIBRARY),
            case(user("a", "\tprint(lib.Limit)\n\tp.\n\t\tDrain()"), lacks=["lib.Limit", "Drain"]),
            case(user("b", "\thelper(spare)"), helpers, lacks=["helper", "spare"]),
            case(user("c", "\tos.Exit(v.A)", ("", '\t"os"\n\tv "b.org/out"')), lacks=["os", "v"]),
            case(user("d", "\tprint(n, err)", first=("", "\tn, err := read()")), lacks=["n", "err"]),
        ],
    )


@pytest.mark.parametrize(
    "layout",
    [{"go.mod": "module a.org/o/m\n"}, {"vendor/b.org/o/out/a.go": "package out\n"}],
    ids=["a module", "no go.mod"],
)
def test_a_package_that_the_branch_lacks_is_found(world, layout):
    uses = edited("a/a.go", "package a\n<2>\n", second=("", 'import "a.org/o/m/log"\n\nvar _ = log.L'))
    log = added("log/log.go", "package log\n\nvar L int\n")
    assert_names(world, [case([layout, {}, {}], uses, log, lacks=["a.org/o/m/log"])])


def test_a_name_that_is_removed_and_still_used_is_found(world):
    library = edited("lib/lib.go", "package lib\n\n<2>\n", second=("func Gone() {}", ""))
    assert_names(
        world, [case(MODULE, library, user("a", "", first=("\tlib.Gone()", "")), lacks=["lib.Gone"])]
    )


def test_what_the_branch_has_in_another_way_is_left_alone(world):
    names = "package a\n\nvar k, n, key, word, run2 int\n\nfunc (t T) String() {}\n"
    body = (
        "\tfor k := range lib.Old() {\n\t\tvar n int\n\t\tf(k, n, T{key: p.Size}, `word`) // word\n\t}\n"
        "\tnow().String()\n\tclientv3.New()\n}\n\nfunc (t *T) run2() {"
    )
    imports = '\t"b.org/out/client/v3"', '\tclientv3 "b.org/out/client/v3"'
    other = [{"b/b.go": "package b\n\nvar s = t.String()\n"}, {}, {}]
    assert_names(world, [case(MODULE, LIBRARY, other, added("a/more.go", names), user("a", body, imports))])
