"""Actions, checks and statuses. A test says what each run's jobs do, and when they finish."""

import base64
import io
import zipfile
from dataclasses import dataclass, field, replace

import yaml

from tests.support.github.server import Refusal, Reply, route
from tests.support.github.shapes import identified, links, repository_json, user_json

_TREES = {}
REPO = "/repos/{owner}/{repo}"
RUN = REPO + "/actions/runs/{run}"
WORKFLOW = REPO + "/actions/workflows/{file}"


@dataclass
class Job:
    name: str
    log: str | None = ""
    """None once it has expired."""
    conclusion: str | None = "success"
    steps: dict = field(default_factory=dict)
    id: int = 0
    attempt: int = 1
    started_at: str = ""
    artifacts: dict = field(default_factory=dict)
    """For each name, its files, which may be none; or bytes to serve as they are; or None once it has expired."""
    names_artifacts: bool = True
    """Its log says what it uploaded, as actions/upload-artifact does."""
    overwrites: bool = False
    """Its uploads delete the run's artifacts of the same names."""


@dataclass(eq=False)
class Run:
    actions: object
    id: int
    repo: object
    file: str
    ref: str
    commit: str
    inputs: dict
    actor: str
    event: str
    created_at: str
    attempt: int = 1
    is_finished: bool = False
    conclusion: str | None = None
    jobs: list = field(default_factory=list)
    artifacts: dict = field(default_factory=dict)
    """For each id, its name and its zip file."""

    def add(self, *jobs):
        github = self.repo.github
        for job in jobs:
            job = replace(
                job, id=next(github.ids), attempt=self.attempt, started_at=job.started_at or github.now()
            )
            for name, files in job.artifacts.items():
                job.log += self._upload(job, name, files) * job.names_artifacts
            self.jobs.append(replace(job, artifacts={}))

    def _upload(self, job, name, files):
        """Gives what actions/upload-artifact prints. Enterprise Server has version 3, which gives no id."""
        heading = (
            f"##[group]Run actions/upload-artifact@v4\nwith:\n  name: {name}\n  path: out\n##[endgroup]\n"
        )
        if files == {}:
            warning = "No files were found with the provided path: out. No artifacts will be uploaded."
            return f"{heading}##[warning]{warning}\n"
        if job.overwrites or self.actions.is_enterprise:
            self.delete_artifacts(name)
        self.artifacts[number := next(self.repo.github.ids)] = name, _zipped(files)
        details = "" if self.actions.is_enterprise else f" Final size is 9 bytes. Artifact ID is {number}"
        return f"{heading}Artifact {name} has been successfully uploaded!{details}\n"

    def delete_artifacts(self, name):
        self.artifacts = {number: each for number, each in self.artifacts.items() if each[0] != name}

    def finish(self, *jobs, conclusion=None):
        self.add(*jobs)
        conclusions = {job.conclusion for job in self.jobs if job.attempt == self.attempt}
        worst = next((each for each in ("failure", "cancelled") if each in conclusions), "success")
        self.is_finished, self.conclusion = True, conclusion or worst
        return self

    def rerun_failed(self):
        """GitHub copies the jobs that passed into the new attempt."""
        passed = [job for job in self.jobs if job.attempt == self.attempt and job.conclusion == "success"]
        self.attempt, self.is_finished, self.conclusion = self.attempt + 1, False, None
        self.add(*passed)


def _zipped(files):
    if not isinstance(files, dict):
        return files
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


class Actions:
    def __init__(self, github):
        self.github = github
        self.runs = []
        self.statuses = []
        self.writers = set()
        self.is_enterprise = False
        """Enterprise Server 3.19 refuses `return_run_details`, and takes ten inputs."""
        self.jobs_of = None
        """Gives the jobs of a run that is asked about, which then finishes; or None, and it stays running."""

    def start(self, repo, file, ref, inputs=(), *, actor="colleague", event="workflow_dispatch"):
        github, commit = self.github, repo.rev(f"{ref}^{{commit}}")
        run = Run(self, next(github.ids), repo, file, ref, commit, dict(inputs), actor, event, github.now())
        self.runs.append(run)
        return run

    def set_status(self, repo, ref, context, state):
        self.statuses.append((repo, repo.rev(ref), next(self.github.ids), context, state))


def actions_on(github):
    return vars(github).setdefault("actions", Actions(github))


def _runs(request):
    return [run for run in reversed(actions_on(request.github).runs) if run.repo is request.repo]


def _found(things):
    for thing in things:
        return thing
    raise Refusal(404, "Not Found")


def _run(request, number):
    return _found(run for run in _runs(request) if run.id == int(number))


def _job(request, number):
    return _found((run, job) for run in _runs(request) for job in run.jobs if job.id == int(number))


def _workflow_file(repo, ref, file):
    answer = repo.run("cat-file", "blob", f"{ref}:.github/workflows/{file}")
    return _found([answer.stdout] * (answer.returncode == 0))


@route("GET", "/user")
def signed_in_user(request):
    if request.user is None or request.user.endswith("[bot]"):
        raise Refusal(403 if request.user else 401, "Resource not accessible by integration")
    return {
        **user_json(request.github, request.user),
        **dict.fromkeys(("name", "company", "blog", "location", "email", "hireable", "bio")),
        **dict.fromkeys(("public_repos", "public_gists", "followers", "following"), 0),
        **dict.fromkeys(("created_at", "updated_at"), request.github.now()),
        "user_view_type": "public",
    }


@route("GET", REPO + "/collaborators/{user}/permission")
def permission_of(request, user):
    permission = "write" if user in actions_on(request.github).writers else "read"
    return {"permission": permission, "role_name": permission, "user": None}


@route("GET", REPO + "/git/ref/heads/{branch*}")
def branch_ref(request, branch):
    tip, url = _found(filter(None, [request.repo.tip(branch)])), request.repo.api_url
    target = {"type": "commit", "sha": tip, "url": url}
    return {"ref": f"refs/heads/{branch}", "node_id": "N", "url": url, "object": target}


@route("GET", REPO + "/git/commits/{commit}")
def git_commit(request, commit):
    # The repository may borrow objects that were never pushed to it.
    repo, url = request.repo, request.repo.api_url
    if not any(
        ref.is_file() and ref.read_text().strip() == commit for ref in repo.path.glob("refs/heads/**/*")
    ):
        _found(repo.run("for-each-ref", "--count=1", f"--contains={commit}").stdout.split())
    if commit not in _TREES:
        _TREES[commit] = repo.tree(commit)
    person = {"name": "A", "email": "a@example.com", "date": request.github.now()}
    unsigned = {"verified": False, "reason": "unsigned"} | dict.fromkeys(
        ("signature", "payload", "verified_at")
    )
    return {
        "sha": commit,
        "node_id": "N",
        "url": url,
        "html_url": url,
        "message": "",
        "parents": [],
        "author": person,
        "committer": person,
        "verification": unsigned,
        "tree": {"sha": _TREES[commit], "url": url},
    }


@route("GET", REPO + "/contents/.github/workflows/{file}")
def workflow_contents(request, file):
    text, url = _workflow_file(request.repo, request.query["ref"], file), request.repo.api_url
    return {
        "type": "file",
        "name": file,
        "path": f".github/workflows/{file}",
        "sha": "0" * 40,
        "url": url,
        "encoding": "base64",
        "content": base64.encodebytes(text).decode(),
        "size": len(text),
        **links(url, "git html download"),
        "_links": dict.fromkeys(("git", "html", "self"), url),
    }


@route("POST", WORKFLOW + "/dispatches", permission="actions")
def dispatch(request, file):
    repo, actions, ref = request.repo, actions_on(request.github), request.json["ref"]
    _workflow_file(repo, repo.default_branch, file)
    if actions.is_enterprise and "return_run_details" in request.json:
        raise Refusal(422, 'Invalid request.\n\n"return_run_details" is not a permitted key.')
    if len(request.json.get("inputs", {})) > (most := 10 if actions.is_enterprise else 25):
        raise Refusal(422, f"Invalid request.\n\nNo more than {most} properties are allowed.")
    if not repo.tip(ref):
        raise Refusal(422, f"No ref found for: {ref}")
    triggers = yaml.load(_workflow_file(repo, ref, file), yaml.BaseLoader)["on"]
    declared = ((isinstance(triggers, dict) and triggers["workflow_dispatch"]) or {}).get("inputs", {})
    given = request.json.get("inputs", {})
    if unexpected := sorted(given.keys() - declared.keys()):
        raise Refusal(422, f"Unexpected inputs provided: {unexpected}")
    inputs = {name: given.get(name, each.get("default", "")) for name, each in declared.items()}
    for name, each in declared.items():
        allowed = each.get("options") or (["true", "false"] if each.get("type") == "boolean" else None)
        if (each.get("required") == "true" and not inputs[name]) or (allowed and inputs[name] not in allowed):
            raise Refusal(422, f"Provided value '{inputs[name]}' for input '{name}' is not allowed")
    run = actions.start(repo, file, ref, inputs, actor=request.user)
    if not request.json.get("return_run_details"):
        return Reply(204)
    return {
        "workflow_run_id": run.id,
        "run_url": _run_json(run)["url"],
        "html_url": _run_json(run)["html_url"],
    }


@route("GET", WORKFLOW + "/runs")
@route("GET", REPO + "/actions/runs")
def list_runs(request, file=None):
    event, commit = request.query.get("event"), request.query.get("head_sha")
    runs = (
        _run_json(run)
        for run in _runs(request)
        if file in (None, run.file) and event in (None, run.event) and commit in (None, run.commit)
    )
    return request.page(runs, "workflow_runs")


@route("GET", RUN)
def get_run(request, run):
    found, jobs_of = _run(request, run), actions_on(request.github).jobs_of
    if not found.is_finished and jobs_of and (jobs := jobs_of(found)) is not None:
        found.finish(*jobs)
    return _run_json(found)


@route("POST", RUN + "/rerun-failed-jobs", permission="actions")
def rerun_failed_jobs(request, run):
    if not (found := _run(request, run)).is_finished:
        raise Refusal(403, "This workflow is already running")
    found.rerun_failed()
    return Reply(201, {})


@route("GET", RUN + "/jobs")
def list_jobs(request, run):
    found = _run(request, run)
    return request.page((_job_json(found, job) for job in _attempts(request, found)), "jobs")


@route("GET", REPO + "/actions/jobs/{job}")
def get_job(request, job):
    return _job_json(*_job(request, job))


@route("GET", REPO + "/actions/jobs/{job}/logs")
def log_link(request, job):
    if not request.user:
        raise Refusal(403, "Must have admin rights to Repository.")
    if _job(request, job)[1].log is None:
        raise Refusal(410, "Gone")
    return Reply(302, None, {"Location": f"{request.github.url}/blobs/logs/{job}"})


@route("GET", "/blobs/logs/{number}", api=False)
def log(request, number):
    assert request.token is None, "the token went to the log's host"
    runs = actions_on(request.github).runs
    return Reply(200, _found(job for run in runs for job in run.jobs if job.id == int(number)).log.encode())


@route("GET", RUN + "/artifacts")
def list_artifacts(request, run):
    url, now = request.repo.api_url, request.github.now()
    plain = (
        identified(url)
        | {"archive_download_url": url}
        | dict.fromkeys(("created_at", "updated_at", "expires_at"), now)
    )
    artifacts = (
        plain | {"id": number, "name": name, "size_in_bytes": len(data or b""), "expired": data is None}
        for number, (name, data) in reversed(_run(request, run).artifacts.items())
    )
    return request.page(artifacts, "artifacts")


def _artifact(request, number):
    runs = actions_on(request.github).runs
    return _found(run.artifacts[int(number)][1] for run in runs if int(number) in run.artifacts)


@route("GET", REPO + "/actions/artifacts/{artifact}/zip")
def artifact_link(request, artifact):
    if _artifact(request, artifact) is None:
        raise Refusal(410, "Artifact has expired")
    return Reply(302, None, {"Location": f"{request.github.url}/blobs/artifacts/{artifact}"})


@route("GET", "/blobs/artifacts/{number}", api=False)
def artifact_zip(request, number):
    assert request.token is None, "the token went to the artifact's host"
    return Reply(200, _artifact(request, number))


@route("GET", REPO + "/commits/{commit}/check-runs")
def list_check_runs(request, commit):
    if request.repo.private and request.token.startswith("github_pat_"):
        needed = {"X-Accepted-GitHub-Permissions": "checks=read"}
        raise Refusal(403, "Resource not accessible by personal access token", headers=needed)
    runs = (run for run in _runs(request) if run.commit == commit)
    checks = (_check_json(run, job) for run in runs for job in reversed(_attempts(request, run)))
    return request.page(checks, "check_runs")


@route("GET", REPO + "/commits/{commit}/statuses")
def list_statuses(request, commit):
    url, now = request.repo.api_url, request.github.now()
    plain = {"avatar_url": None, "description": None, "target_url": None, "creator": None}
    return request.page(
        identified(url)
        | plain
        | {"id": number, "context": context, "state": state, "created_at": now, "updated_at": now}
        for repo, at, number, context, state in reversed(actions_on(request.github).statuses)
        if repo is request.repo and at == commit
    )


def _attempts(request, run):
    return [job for job in run.jobs if request.query.get("filter") == "all" or job.attempt == run.attempt]


def _run_json(run):
    repo, url = run.repo, f"{run.repo.api_url}/actions/runs/{run.id}"
    return {
        **identified(url),
        **links(url, "jobs logs check_suite cancel rerun artifacts workflow"),
        **dict.fromkeys(("created_at", "updated_at"), run.created_at),
        **dict.fromkeys(("repository", "head_repository"), repository_json(repo)),
        **dict.fromkeys(("id", "check_suite_id", "run_number", "workflow_id"), run.id),
        "head_branch": run.ref,
        "head_sha": run.commit,
        "head_commit": None,
        "pull_requests": [],
        "status": "completed" if run.is_finished else "in_progress",
        "conclusion": run.conclusion,
        "path": f".github/workflows/{run.file}",
        "display_title": run.file,
        "event": run.event,
        "html_url": f"{repo.web_url}/actions/runs/{run.id}",
        "run_attempt": run.attempt,
        "actor": user_json(repo.github, run.actor),
    }


def _progress_json(run, job):
    url = f"{run.repo.api_url}/actions/jobs/{job.id}"
    return {
        **identified(url),
        "id": job.id,
        "name": job.name,
        "head_sha": run.commit,
        "status": "completed" if job.conclusion else "in_progress",
        "conclusion": job.conclusion,
        "started_at": job.started_at,
        "completed_at": job.conclusion and job.started_at,
        "html_url": f"{run.repo.web_url}/actions/runs/{run.id}/job/{job.id}",
    }


def _job_json(run, job):
    steps = [
        {"name": name, "status": "completed", "conclusion": conclusion, "number": number}
        for number, (name, conclusion) in enumerate(job.steps.items(), 1)
    ]
    return {
        **_progress_json(run, job),
        **links(run.repo.api_url, "run check_run"),
        **dict.fromkeys(
            ("runner_id", "runner_name", "runner_group_id", "runner_group_name", "workflow_name")
        ),
        "run_id": run.id,
        "run_attempt": job.attempt,
        "head_branch": run.ref,
        "created_at": job.started_at,
        "labels": ["self-hosted"],
        "steps": steps,
    }


def _check_json(run, job):
    url, github = run.repo.api_url, run.repo.github
    app = {
        "id": 1,
        "slug": "github-actions",
        "node_id": "N",
        "name": "GitHub Actions",
        "description": None,
        "owner": user_json(github, "github"),
        "permissions": {},
        "events": [],
        **links(url, "external html"),
        **dict.fromkeys(("created_at", "updated_at"), run.created_at),
    }
    output = dict.fromkeys(("title", "summary", "text")) | {"annotations_count": 0, "annotations_url": url}
    extras = {"external_id": None, "details_url": None, "pull_requests": [], "output": output}
    return _progress_json(run, job) | extras | {"app": app, "check_suite": {"id": run.id}}
