schema: 1
repo: fork/lib
upstream: acme/lib
upstream-branch: main
branch: release
pull-request: {title: Fixes, supersedes: [7], motivation: Why., notes: [A note.], test-plan: [A step.], labels: [release]}
picks:
  - group: Upstream
    picks:
      - pr: 1
      - pr: 2
      - pr: 3
      - {pr: 4, skip: Not needed.}
  - {patch: local.patch, temporary: Until the next release.}
consumers:
  app: {repo: fork/app, branch: main, dependency: lib}
gates:
  smoke: {run: ["true"]}
