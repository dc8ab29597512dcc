import json
from dataclasses import dataclass

from relbranch.cli.main import run


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def text(self):
        """Both streams, with the wrapping undone."""
        return " ".join((self.out + self.err).split())


class Cli:
    """Runs relbranch in this process, and checks its exit code unless `code` is None."""

    def __init__(self, capture):
        self.capture = capture

    def __call__(self, *arguments, code=0):
        self.capture.readouterr()
        outcome = Outcome(run([str(argument) for argument in arguments]), *self.capture.readouterr())
        assert code in (None, outcome.code), f"exit {outcome.code}\n{outcome.out}\n{outcome.err}"
        return outcome
