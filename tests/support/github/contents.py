"""A repository's contents: git over smart HTTP, and archives."""

import subprocess

from tests.support.github.server import Refusal, Reply, route
from tests.support.github.shapes import identified, links, repository_json


@route("GET", "/repos/{owner}/{repo}")
def repository(request):
    return repository_json(request.repo)


@route("GET", "/repos/{owner}/{repo}/commits")
def list_commits(request):
    repo = request.repo
    history = repo.git("rev-list", "--parents", "--max-count=1000", request.query["sha"])
    return request.page(_commit_json(repo, *row.split()) for row in history.split("\n"))


def _commit_json(repo, commit, *parents):
    url = f"{repo.api_url}/commits/{commit}"
    nobody = {"author": None, "committer": None}
    details = nobody | {"url": url, "message": "", "comment_count": 0, "tree": {"sha": commit, "url": url}}
    own = {"sha": commit, "commit": details, "parents": [{"sha": each, "url": url} for each in parents]}
    return identified(url) | links(url, "html comments") | nobody | own


@route("GET", "/{owner}/{repo}/info/refs", api=False)
@route("POST", "/{owner}/{repo}/git-upload-pack", api=False)
@route("POST", "/{owner}/{repo}/git-receive-pack", api=False, permission="contents")
def git_over_http(request):
    """Does what `git http-backend` does, with one process fewer."""
    repo, protocol = request.repo, request.headers.get("Git-Protocol", "")
    is_greeting = request.method == "GET"
    service = request.query["service"] if is_greeting else request.path.rpartition("/")[2]
    options = ["--stateless-rpc", *(["--advertise-refs"] if is_greeting else [])]

    def answer():
        return repo.run(
            service.removeprefix("git-"), *options, ".", stdin=request.body, GIT_PROTOCOL=protocol
        ).stdout

    if not is_greeting:
        body = answer()
        if service == "git-receive-pack":
            repo.github_notices()
    elif service == "git-upload-pack" and "version=2" in protocol:
        # Half of all requests ask for the server's capabilities, which never change.
        body = repo.greeting = repo.greeting or answer()
    else:
        body = f"{len(service) + 15:04x}# service={service}\n0000".encode() + answer()
    kind = "advertisement" if is_greeting else "result"
    return Reply(200, body, {"Content-Type": f"application/x-{service}-{kind}"})


@route("GET", "/{owner}/{repo}/archive/{revision*}.tar.gz", api=False)
def archive_link(request, revision):
    return _redirect(request, f"tar.gz/{revision}")


@route("GET", "/repos/{owner}/{repo}/tarball/{revision*}")
def tarball_link(request, revision):
    return _redirect(request, f"legacy.tar.gz/{revision}")


def _redirect(request, tail):
    return Reply(302, None, {"Location": f"{request.github.url}/codeload/{request.repo.id}/{tail}"})


@route("GET", "/codeload/{number}/{form}/{revision*}", api=False)
def archive(request, number, form, revision):
    repo = next(repo for repo in request.github.repos.values() if repo.id == int(number))
    commit = repo.run("rev-parse", "-q", "--verify", f"{revision}^{{commit}}").stdout.decode().strip()
    if not commit:
        raise Refusal(404, "Not Found")
    name = repo.slug.partition("/")[2]
    if form == "legacy.tar.gz":
        prefix = f"{repo.owner}-{name}-{commit[:7]}"
    else:
        prefix = f"{name}-{revision.removeprefix('refs/tags/').removeprefix('v').replace('/', '-')}"
    tar = repo.run("archive", "--format=tar", f"--prefix={prefix}/", commit)
    if tar.returncode:
        raise Refusal(500, "Server Error")
    packed = subprocess.run(["gzip", "-cn"], input=tar.stdout, capture_output=True, check=True).stdout
    return Reply(200, packed, {"Content-Type": "application/x-gzip"})
