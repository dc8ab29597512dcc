"""The index reads history in part, and must answer as if it had read it all."""

import functools
import random
import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relbranch.git.remotes.project import Access, RelatedRepositories
from relbranch.git.store.objects import FILE, Signature, TreeEntry, format_commit
from relbranch.git.store.trees import edit_tree
from relbranch.history.index import reader
from relbranch.history.index.batches import Batch, hash_of_key
from relbranch.history.index.commits import Index
from relbranch.history.index.references import authored_key, read_references
from relbranch.names import parse_repo
from tests.support.repos import Repo


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "SMALLEST_BATCH", 3)
    repo = Repo.init(tmp_path / "lib.git", "--bare")
    with closing(
        RelatedRepositories([parse_repo(str(repo), tmp_path)], None, Access(offline=True))
    ) as project:
        yield project


@contextmanager
def index_of(project, main):
    index = Index(project, main, lambda oid: read_references(project.store.commit(oid).message))
    with closing(index.cache):
        yield index


class Graph:
    """Branches that fork, and merge one another in any direction, with every answer worked out from the whole."""

    def __init__(self, store, rng, clock):
        self.parents, self.ancestors, self.numbers, self.heads = {}, {}, {}, [None, None]
        for count in range(70):
            which = rng.choice([0, 0, rng.randrange(len(self.heads))])
            parents = [self.heads[which], *(rng.choices(self.heads, k=2) if rng.random() < 0.2 else ())]
            parents = list(dict.fromkeys(filter(None, parents)))
            tree = edit_tree(
                store, store.empty_tree, {"f": TreeEntry(FILE, store.write("blob", b"%d" % count))}
            )
            who, number = Signature("A <a@example.com>", clock(count)), rng.randrange(3)
            self.heads[which] = commit = store.write_commit(tree, parents, who, who, f"Follows #{number}\n")
            self.parents[commit], self.numbers[commit] = parents, number
            self.ancestors[commit] = {commit}.union(*map(self.ancestors.get, parents))
            if rng.random() < 0.1:
                self.heads.append(rng.choice(list(self.parents)))

    def line(self, tip):
        return [*(self.line(self.parents[tip][0]) if self.parents[tip] else ()), tip]

    def is_oldest_first(self, commits):
        return all(
            self.ancestors[each].isdisjoint(commits[place + 1 :]) for place, each in enumerate(commits)
        )

    def check(self, index, rng, main):
        tip, other = rng.choices(list(self.parents), k=2)
        line, ancestors = self.line(tip), self.ancestors[tip]
        since, ancestor = rng.choice(line), rng.choice(sorted(ancestors))
        kind = rng.randrange(11)
        if kind == 0:
            assert index.contains(tip, other) == (other in ancestors)
            assert index.contains(tip, ancestor, first_parent=True) == (ancestor in line)
        elif kind == 1:
            shared = [each for each in line if each in self.line(other)]
            assert index.fork_point(other, tip) == (shared[-1] if shared else None)
        elif kind == 2:
            assert index.merge_of(ancestor, tip) == next(
                each for each in line if ancestor in self.ancestors[each]
            )
        elif kind == 3:
            assert [commit for commit, _ in index.log(["f"], tip, since)] == line[line.index(since) + 1 :]
        elif kind == 4:
            found = [commit for commit, _ in index.log(["f"], tip, since, merged=True)]
            assert set(found) == ancestors - self.ancestors[since] - set(line) and self.is_oldest_first(found)
        elif kind == 7:
            shared = [each for each in line if each in self.ancestors[other]]
            assert index.last_shared(tip, other) == (shared[-1] if shared else None)
        elif kind == 8:
            assert list(index.newest_first_parents(tip)) == line[::-1]
        elif kind == 9 and main:
            found = index.off_main_line(tip)
            assert set(found) == ancestors - self.ancestors[main] and self.is_oldest_first(found)
        else:
            tips = [tip, *rng.choices(list(self.parents), k=rng.randrange(3))]
            reached = set().union(*map(self.ancestors.get, tips))
            citing = {each for each in reached if self.numbers[each] == 1}
            found = index.find(["cites #1"], *tips, after=other if kind <= 6 else None)
            assert citing - (self.ancestors[other] if kind <= 6 else set()) <= set(found) <= citing
            assert self.is_oldest_first(found)


@pytest.mark.parametrize("clock", ["right", "stopped", "backwards", "random"])
@pytest.mark.parametrize("seed", range(3))
def test_answers_are_those_of_the_whole_graph_whatever_its_dates(project, seed, clock):
    rng = random.Random(f"{seed} {clock}")
    clocks = {
        "right": lambda count: 1000 + count,
        "stopped": lambda _: 1000,
        "backwards": lambda count: 1000 - count,
        "random": lambda _: rng.randrange(1000),
    }
    graph = Graph(project.store, rng, clocks[clock])
    # Main moves on, is rewound, or is not at hand, and the cache stays.
    for main in [*rng.choices(graph.line(graph.heads[0])[-15:], k=10), *graph.heads[1:3], None, None]:
        with index_of(project, main) as index:
            index.add(rng.choices(list(graph.parents), k=2))
            for _ in range(rng.choice([1, 3, 30])):
                graph.check(index, rng, main)


def line_of(store, subjects):
    commits = []
    for time, subject in enumerate(subjects):
        who = Signature("A <a@example.com>", time)
        commits.append(store.write_commit(store.empty_tree, commits[-1:], who, who, subject))
    return commits


@pytest.mark.parametrize("other_series", [0, 60_000])
def test_the_search_for_a_pull_request_passes_a_late_landing_and_spares_older_history(project, other_series):
    subjects = [f"A change (#{number + other_series * (number % 7 == 0)})" for number in range(1, 1300)]
    commits = line_of(project.store, [*subjects, "The rest of it (#1000)"])
    with index_of(project, commits[-1]) as index:
        assert index.find(["lands #1000"], commits[-1], after=index.before_pull(1000)) == [
            commits[999],
            commits[-1],
        ]
        assert commits[0] not in [
            each for name in index.cache.batch_names() for each in index.cache.batch(name).commits
        ]
        assert index.before_pull(5000) is index.before_pull(20) is None


def test_another_projects_lower_numbers_do_not_end_the_search_for_a_pull_request(project):
    commits = line_of(project.store, [f"A change (#{number})" for number in (9000, *range(1, 80), 9000)])
    with index_of(project, commits[-1]) as index:
        found = index.find(["lands #9000"], commits[-1], after=index.before_pull(9000))
        assert found == [commits[0], commits[-1]]


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE batches SET data = x'00'",
        "UPDATE batches SET data = 'text'",
        "UPDATE diffs SET paths = x'00'",
        "UPDATE diffs SET commits = 'text'",
        "DROP TABLE diffs",
        "DROP TABLE batches",
    ],
)
def test_a_search_that_meets_damage_still_finds_its_commits(project, damage):
    graph = Graph(project.store, random.Random(1), functools.partial(max, 0))
    main = graph.heads[0]
    with index_of(project, main) as index:
        expected = index.find(["cites #1"], main), index.log(["f"], main, None)
    with index_of(project, main) as index:
        index.log(["f"], main, graph.parents[main][0])
        with closing(sqlite3.connect(index.cache.path)) as database:
            database.executescript(damage)
        assert (index.find(["cites #1"], main), index.log(["f"], main, None)) == expected

        # A fault of the caller's is no damage, and must not cost the cache.
        with pytest.raises(TypeError):
            index.log(None, main, None)
        assert index.cache.path.exists()


PIECES = st.sampled_from(
    [
        *(
            "\n",
            "\n\n",
            " ",
            ": ",
            ")",
            "é",
            "x",
            "0",
            "7",
            "123456789",
            "a1b2c3d",
            "ABCDEF12",
            "f" * 40,
            " by A <a@b>:\n",
        ),
        *("#", "(#", "PR ", "PR #", "Merge pull request #", "https://host/a/b/pull/", "PR-URL: ", "Revert "),
        *(
            "cl/",
            "Changelist ",
            "Change-Id: ",
            "Change-Id:I",
            "PiperOrigin-RevId: ",
            "(cherry picked from commit ",
        ),
    ]
)


@given(st.lists(st.lists(PIECES, max_size=8).map("".join), min_size=20, max_size=20))
def test_a_batch_misses_no_reference(messages):
    batch = Batch.parse(
        f"{number}\n{5**number} {message}".encode() for number, message in enumerate(messages)
    )
    for number, message in enumerate(messages):
        for key in (authored_key(5**number), *read_references(message).index_keys()):
            assert str(number) in batch.commits_with(hash_of_key(key)), key


def test_commits_that_are_read_together_are_those_that_git_has(project):
    store, who = project.store, Signature("A <a@example.com>", 1)
    messages = ["One\n", "", "Three\n\n0000 commit 4\n"]
    commits = [
        store.write("commit", format_commit(store.empty_tree, [], who, who, each)) for each in messages
    ]
    absent = "1" * len(commits[0])
    store.read_commits([commits[0], absent, store.write("blob", b"a\nb"), *commits[1:]])
    shutil.rmtree(store.git_dir / "own")
    assert [store.commit(each).message for each in commits] == messages
    assert not store.has(absent)
