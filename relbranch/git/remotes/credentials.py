"""A forge's token: where it comes from, and how git gets it without its being shown or stored."""

import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field

from relbranch.environment import own_workflow_run, token_in
from relbranch.errors import EnvironmentFault
from relbranch.git.process import Config, decode
from relbranch.servers import GITHUB, Server

_GH_SECONDS = 30
_OF_GITHUB_COM = ("GH_TOKEN", "GITHUB_TOKEN")
# The token is read from git's config, which lives in the environment. `echo` is built into the shell.
_HELPER = '!f() {{ test "$1" = get && echo username={user} && echo "password=$(git config {key})"; }}; f'


@dataclass(frozen=True)
class Token:
    secret: str = field(repr=False)
    origin: str

    def __post_init__(self) -> None:
        # An HTTP library would refuse such a header with a message that quotes it.
        if not re.fullmatch(r"[!-~]+", self.secret):
            raise EnvironmentFault(f"{self.origin} is not a token: it holds a space or a special character")

    @property
    def is_a_jobs(self) -> bool:
        """GitLab gives each CI job a token that may do little but read."""
        return self.origin == "CI_JOB_TOKEN"


def find_token(server: Server) -> Token | None:
    found = next((Token(token_in(name), name) for name in server.token_variables if token_in(name)), None)
    if server.kind != GITHUB:
        return found
    is_enterprise = server.token_variables != _OF_GITHUB_COM
    # Outside a workflow, such a variable is as likely to be meant for github.com.
    if not found or (is_enterprise and found.origin in _OF_GITHUB_COM and not own_workflow_run()):
        return _token_of_gh(server) or found
    return found


def _token_of_gh(server: Server) -> Token | None:
    if not (gh := shutil.which("gh")):
        return None
    command = [gh, "auth", "token", "--hostname", server.host]
    try:
        answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_GH_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return None
    secret = "" if answer.returncode else decode(answer.stdout).strip()
    return Token(secret, "the output of `gh auth token`") if secret else None


def with_tokens(transport: Config, tokens: Mapping[Server, Token]) -> Config:
    """Gives the user's transport config, changed so that git signs in to each server with its token."""
    config = list(transport)
    for number, (server, token) in enumerate(tokens.items()):
        # actions/checkout saves the workflow's token as a header, which git prefers to any password.
        header = re.compile(
            rf"http\.{re.escape(server.url)}(/.*)?\.extraheader authorization:", re.IGNORECASE
        )
        config = [(key, value) for key, value in config if not header.match(f"{key} {value}")]
        # The helper answers this server alone. The empty value drops the user's helpers, which would save the token.
        helper, key = f"credential.{server.url}.helper", f"relbranch.token{number}"
        user = "gitlab-ci-token" if token.is_a_jobs else "x-access-token"
        config += [(helper, ""), (helper, _HELPER.format(user=user, key=key)), (key, token.secret)]
    return config
