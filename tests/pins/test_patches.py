import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relbranch.pins.model import Patcher
from tests.pins.patch_cases import (
    CASES,
    EDIT,
    GNU,
    LATER_BAZEL_CASES,
    NEW,
    OLD,
    diff,
    generated,
    mail,
    verdicts_on,
)
from tests.support.repos import numbered

BAZEL, AM = Patcher("bazel"), Patcher("git-am")


@pytest.mark.parametrize("name", CASES | LATER_BAZEL_CASES)
def test_verdict(store, name):
    case = (CASES | LATER_BAZEL_CASES)[name]
    (result,) = verdicts_on(store, case.files, [case.patch], case.patcher)
    assert result.status == case.status, result.detail
    assert case.says in (result.detail or "")


@pytest.mark.parametrize("patcher", [BAZEL, GNU, AM], ids=str)
def test_each_patch_is_tried_on_the_result_of_those_before(store, patcher):
    first, second = mail(EDIT), mail(diff(NEW, numbered(l15="again")))
    in_order = verdicts_on(store, {"f": OLD}, [first, second], patcher)
    assert [result.status for result in in_order] == ["applies", "applies"]
    assert [each.status for each in verdicts_on(store, {"f": OLD}, [second, first], patcher)] == [
        "fails",
        "applies",
    ]
    assert [each.status for each in verdicts_on(store, {"f": NEW}, [first, second], patcher)] == [
        "already-applied",
        "applies",
    ]


def test_git_am_names_the_hunk_and_wants_a_mail(store):
    (drifted,) = verdicts_on(store, {"f": numbered(l12="other")}, [mail(EDIT)], AM)
    assert (drifted.status, drifted.file, drifted.hunk) == ("fails", "f", "@@ -12,7 +12,7 @@")
    (bare,) = verdicts_on(store, {"f": OLD}, [EDIT], AM)
    assert (bare.status, bare.reason) == ("fails", "Patch format detection failed.")


def test_a_patch_of_a_file_that_matches_its_index_line_is_not_taken_for_doubled(store):
    alike = "x\n" * 10
    patch = "diff --git a/f b/f\nindex {}..1234567\n--- a/f\n+++ b/f\n@@ -1,3 +1,4 @@\n+x\n x\n x\n x\n"
    own = store.write("blob", alike.encode())[:7]
    assert verdicts_on(store, {"f": alike}, [patch.format(own)], BAZEL)[0].status == "applies"
    assert verdicts_on(store, {"f": alike}, [patch.format("7654321")], BAZEL)[0].status == "misapplies"


def test_gnu_patch_in_batch_mode_takes_out_a_change_that_is_there(store):
    (result,) = verdicts_on(store, {"f": NEW}, [EDIT], Patcher.gnu("-p1", "--batch"))
    assert (result.status, result.is_redundant) == ("misapplies", True) and "takes it out" in result.reason


def test_an_argument_that_names_another_file_is_not_passed_to_gnu_patch(store, tmp_path):
    patcher = Patcher.gnu("-p1", f"--output={tmp_path}/out")
    (result,) = verdicts_on(store, {"f": OLD}, [EDIT], patcher)
    assert result.status == "not-checked"
    assert not (tmp_path / "out").exists()


def test_generated_patches_reach_every_verdict(store):
    cases = map(generated, range(150))
    found = {verdicts_on(store, case.files, [case.patch], BAZEL)[0].status for case in cases}
    assert found == {"applies", "fails", "already-applied", "misapplies"}


ROWS = sorted({row for case in CASES.values() for row in case.patch.splitlines(True) if type(row) is str})
ROW = st.sampled_from(ROWS) | st.text(max_size=9)


@settings(max_examples=150)
@given(st.data())
def test_a_mangled_patch_gets_a_verdict(store, data):
    case = CASES[data.draw(st.sampled_from(sorted(CASES)))]
    patch = case.patch.splitlines(True) if isinstance(case.patch, str) else []
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(patch)))
        patch[at : at + data.draw(st.integers(0, 2))] = [data.draw(ROW)]
    (result,) = verdicts_on(store, case.files, ["".join(patch)], BAZEL)
    assert result.status == "applies" or result.detail or result.is_redundant
