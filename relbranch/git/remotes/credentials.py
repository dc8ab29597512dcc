"""The GitHub token: where it comes from, and how git gets it without its being shown or stored."""

import re
import shutil
import subprocess
from urllib.parse import urlsplit

from relbranch.environment import server_url, token_in
from relbranch.errors import EnvironmentFault
from relbranch.git.process import Config

HOW_TO_SIGN_IN = "set GH_TOKEN or GITHUB_TOKEN, or run `gh auth login`"

_GH_SECONDS = 30
# The token is read from git's config, which lives in the environment. `echo` is built into the shell.
_HELPER = (
    '!f() { test "$1" = get && echo username=x-access-token && '
    'echo "password=$(git config relbranch.token)"; }; f'
)


def find_token() -> str | None:
    for name in ("GH_TOKEN", "GITHUB_TOKEN"):
        if token := token_in(name):
            return _checked(token, name)
    if gh := shutil.which("gh"):
        command = [gh, "auth", "token", "--hostname", urlsplit(server_url()).netloc]
        try:
            answer = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_GH_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired):
            return None
        if not answer.returncode and (token := answer.stdout.decode(errors="replace").strip()):
            return _checked(token, "the output of `gh auth token`")
    return None


def _checked(token: str, origin: str) -> str:
    # An HTTP library would refuse such a header with a message that quotes it.
    if not re.fullmatch(r"[!-~]+", token):
        raise EnvironmentFault(f"{origin} is not a token: it holds a space or a special character")
    return token


def with_token(transport: Config, token: str | None) -> Config:
    """Gives the user's transport config, changed so that git signs in to GitHub with the token."""
    if not token:
        return transport
    # actions/checkout saves the workflow's token as a header, which git prefers to any password.
    header = re.compile(rf"http\.{re.escape(server_url())}(/.*)?\.extraheader authorization:", re.IGNORECASE)
    kept = [(key, value) for key, value in transport if not header.match(f"{key} {value}")]
    # The helper answers this server alone. The empty value drops the user's helpers, which would save the token.
    helper = f"credential.{server_url()}.helper"
    return (*kept, (helper, ""), (helper, _HELPER), ("relbranch.token", token))
