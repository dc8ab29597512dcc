"""Each input would take far longer, were any pattern quadratic in it."""

import pytest

from relbranch.errors import ManifestError
from relbranch.git.messages import picked_message
from relbranch.git.process import git_failure
from relbranch.history.index.batches import Batch, hash_of_key
from relbranch.history.index.references import read_references
from relbranch.manifest.nodes import Document

RUNS = ["a", "0", " ", "\n", "a/", "a.", "(#", "id: ", ">: ", "revert ", "missing a object "]


def test_a_long_run_in_a_message_hides_no_reference():
    for run in RUNS:
        filler = run * (100_000 // len(run))
        message = f"{filler} (#7)\n\n{filler}\n\n{'f' * 40} by A <{filler}\n\nChange-Id: I1\n"
        assert read_references(message).change_ids == ("Change-Id I1",)
        assert list(Batch.parse([f"c\n1 {message}".encode()], "c").commits_with(hash_of_key("lands #7"))) == [
            "c"
        ]
        assert picked_message(message, "abc").endswith("I1\n(cherry picked from commit abc)\n")
        assert "git fetch failed" in git_failure("fetch", filler).message


def test_a_long_run_in_yaml_is_refused_with_its_line(tmp_path):
    for run in ("a", " ", "-", "1:"):
        with pytest.raises(ManifestError) as caught:
            Document(tmp_path, f"a: b\nc: d{run * 50_000}e: f\n").root()
        assert caught.value.place.line == 2
