# Copy into .gitlab-ci.yml. One job tries the release manifests. The other sends a merged merge request with the label
# `backport 1.2` to the branch `release-1.2`.
.relbranch:
  image: python:3.12
  variables:
    XDG_CACHE_HOME: $CI_PROJECT_DIR/.cache
  cache:
    key: relbranch
    paths: [.cache/relbranch]
  before_script:
    # Name the repository that you take relbranch from, and a tag or commit of it.
    - pip install --quiet "git+https://github.com/OWNER/relbranch@main"

# The job's own token is enough for this one.
check-manifests:
  extends: .relbranch
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      changes: [manifests/**/*]
    # Upstream moves too: a listed change can be reverted after it was locked.
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - relbranch check --locked manifests

# The job's own token cannot open a merge request. Make an access token with the Developer role and the scopes `api` and
# `write_repository`, and store it as the masked, protected variable GITLAB_TOKEN.
# For a label added after the merge, run a pipeline of the default branch with MERGE_REQUEST set to its number.
backport:
  extends: .relbranch
  resource_group: backport
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && ($CI_PIPELINE_SOURCE == "push" || $MERGE_REQUEST)
  variables:
    GIT_COMMITTER_NAME: $GITLAB_USER_NAME
    GIT_COMMITTER_EMAIL: $GITLAB_USER_EMAIL
  script:
    - |
      numbers=${MERGE_REQUEST:-$(
        curl -fsS -H "PRIVATE-TOKEN: $GITLAB_TOKEN" \
          "$CI_API_V4_URL/projects/$CI_PROJECT_ID/repository/commits/$CI_COMMIT_SHA/merge_requests" |
          python3 -c 'import json, sys; print(*(mr["iid"] for mr in json.load(sys.stdin) if mr["state"] == "merged"))'
      )}
      for number in $numbers; do
        relbranch backport "$number" --label-prefix 'backport ' --to 'release-{label}' --publish --comment
      done
