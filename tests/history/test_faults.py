"""A message blames a commit, reverts it, or only names it. Each wording is modelled on a real one."""

import time

import pytest

from relbranch.history.faults import reads_as_a_reland, reverts_a_fault, roles_in
from relbranch.history.index.references import PullMention, read_references

ID = "49bfa7b9cf"


@pytest.mark.parametrize(
    ("message", "role"),
    [
        (f'Fixes: {ID} ("Cache the size")', "blamed"),
        (f"See: https://example.com/report\nFixes: {ID}", "blamed"),
        ("It is read before it is set.\n\nIntroduced in #12", "blamed"),
        (f"The link is dead\nIntroduced by:\n- https://example.com/acme/lib/commit/{ID}", "blamed"),
        ("This is a rare failure of a feature introduced in PR 12.", "blamed"),
        ("This regressed in the rework of the parser (https://example.com/acme/lib/pull/12).", "blamed"),
        (f"The check was wrongly removed in commit {ID}.", "blamed"),
        ("The test fails on some devices since !12.", "blamed"),
        (f'Commit {ID} ("Cache the size") introduced a subtle bug.', "blamed"),
        ("The overflow was introduced by #12.", "blamed"),
        ("#12 broke the build on Windows.", "blamed"),
        (f"This reverts commit {ID}.", "reverted"),
        ("It travels in the extension that was introduced in #12.", "mentioned"),
        ("Follow-up to #12.", "mentioned"),
        (f"The new call breaks the order in {ID}.", "mentioned"),
        (f"This was fixed in {ID}. Add a test.", None),
        ("It was hidden by a bug that was fixed in #12.", None),
        ("This fix is like #12.", None),
        (f"Fix a leak that was shown, but not introduced, by {ID}.", None),
        ("A second attempt, since the first was reverted due to a crash: #12", None),
        (f"This reverts commit 0123456789, reversing\nchanges made to {ID}.", None),
        (f"Fix the typo in https://example.com/acme/lib/blob/{ID}/README", None),
        ("Fix the leak from\n  #0 malloc\n  #12 main", None),
        ("Fix the error in line 12", None),
        ("Fix the build. It builds on #12.", None),
    ],
)
def test_the_role_of_a_name(message, role):
    assert roles_in(message, ID) | roles_in(message, "12") == ({role} if role else set())


@pytest.mark.parametrize(
    ("reason", "title", "is_prompt", "is_a_fix"),
    [
        ("", "Cache the size", True, True),
        ("", "Cache the size", False, False),
        ("", "Fix a crash", False, False),
        ("It crashes on a resize.", "Cache the size", False, True),
        ("It is no longer needed.", "Cache the size", True, False),
        ("The leak has been fixed.", "Mark a test", False, False),
        ("It no longer fails.\n\nRelated-Bug: #7", "Retry the call", False, False),
        ("We were working around a crash.", "Build without it", False, False),
        ("", "Skip a test for now", True, False),
        ("The workaround breaks Windows.", "Work around a slow disk", True, True),
    ],
)
def test_a_revert_mends_a_fault_or_drops_what_has_served(reason, title, is_prompt, is_a_fix):
    message = f'Revert "{title}"\n\nThis reverts commit {ID}.\n\n{reason}'
    assert reverts_a_fault(message, title, is_prompt=is_prompt, is_of_tests=False) == is_a_fix


def test_the_rollback_of_a_reland_is_no_reland():
    assert reads_as_a_reland("Roll forward with a fix")
    assert not reads_as_a_reland("Rollback of the rollforward")


def test_a_message_with_thousands_of_names_is_read_once():
    message, started = "".join(f"* Fix a thing (#{each})\n" for each in range(5000)), time.process_time()
    assert all(roles_in(message, str(each)) for each in range(5000))
    assert time.process_time() - started < 20


@pytest.mark.parametrize(
    ("text", "project"),
    [
        ('Fix a crash <a\nhref="https://redirect.example.com/Other/dep/issues/12">#12</a>', "other/dep"),
        ("Fix a crash ([#12](https://example.com/other/dep/issues/12))", "other/dep"),
        ("Fixes #12, as [#7](https://example.com/other/dep/issues/7) did", ""),
        ('Fixes <a href="https://example.com/other/dep/issues/7">#12</a>', ""),
    ],
)
def test_a_number_that_is_the_text_of_a_link_is_of_the_project_that_it_leads_to(text, project):
    assert read_references(f"Bump dep\n\n{text}").cited_pulls[0] == PullMention(project, 12)
