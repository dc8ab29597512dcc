from tests.support.landing import squash


def findings(world, *cases):
    """Each case is the files at the branch point, those of a PR that the branch lacks, and those of the pick.

    The cases share one repository, so each has files of its own. Gives the entry and the PR that the branch lacks.
    """
    start, earlier, pick = (
        {path: text for case in cases for path, text in case[step].items()} for step in range(3)
    )
    world.start(start)
    supplier = squash(world.repo, 1, earlier)
    squash(world.repo, 2, pick)
    world.write_manifest(2)
    (entry,) = world.json("check", code=None)["entries"]
    assert entry["status"] == "picked"
    return entry, supplier


def assert_names(world, cases):
    """A case ends with the names that are undefined in it."""
    entry, supplier = findings(world, *cases)
    assert sorted(each["name"] for each in entry["undefined"]) == sorted(
        name for case in cases for name in case[3:]
    )
    assert all(each["supplied_by"] == [supplier] for each in entry["undefined"]), entry["undefined"]
    assert entry["not_checked"] == []


def edited(path, template, first=("", ""), second=("", "")):
    """Gives the three states of a file whose `<1>` is changed by the missing PR, and whose `<2>` by the pick."""
    template = template.replace("<gap>", "\n" * 4)
    states = (first[0], second[0]), (first[1], second[0]), (first[1], second[1])
    return [{path: template.replace("<1>", one).replace("<2>", two)} for one, two in states]


def case(*files, lacks=()):
    return *({path: text for file in files for path, text in file[step].items()} for step in range(3)), *lacks


def added(path, text):
    """A file that the missing PR adds."""
    return [{}, {path: text}, {}]
