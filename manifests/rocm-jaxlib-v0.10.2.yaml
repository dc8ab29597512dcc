# The XLA release branch for JAX 0.10.2 on ROCm, as ROCm/xla#993 assembled it by hand.
schema: 1
repo: ROCm/xla
upstream: openxla/xla
upstream-branch: main
branch: rocm-jaxlib-v0.10.2
base: 5a9e73cbd92530cac2ac36f4736a774b2412afe2

pull-request:
  title: "[ROCm] Release fixes for rocm-jaxlib-v0.10.2 (combined cherry-picks)"
  branch: combined-cherrypicks-v0.10.2
  supersedes: [985, 987, 988, 989]
  motivation: Brings the ROCm fixes that JAX 0.10.2 needs onto its XLA branch, in one pull request.
  notes:
    - "openxla/xla#44047 needs no pick: the base has it, as 94e0cffc01."
  test-plan:
    - The ROCm CI of this branch, on AMD Instinct GPUs.
    - JAX's own tests, on wheels built with this XLA.

picks:
  - group: "Backport of #983"
    picks:
      - pr: 40385
      - pr: 41591
      - commit: 9fb3e7d9b7e7d69d8e50d0b2cc8423798375516e  # runfiles globs
      - commit: 8ef3bb4953b489196d0188cbabf8c1abfcbc4633  # formatting fix

  - group: "Additional fixes requested in #985 review"
    picks:
      - pr: 44428
      - commit: 13dc711ab5557f9b38c3ef892782421725ccf727  # ROCm/xla#939
      - pr: 44389
        head: 9b7baa6dd51df751cc3f9b347d636d975c8b3611
        resolve: {xla/stream_executor/rocm/BUILD: own-hunks}
      - pr: 41116

  - group: CI fixes
    picks:
      - commit: 3195a353869b6979bfb7b17cb95398ac0c3ed3af  # an alias for a label that the CI image excludes
        temporary: Revert once the CI image is corrected.
      - pr: 44567
        head: 8e36d6253d5195d5cfe733a17d003e414fcbd958
        resolve: {third_party/gpus/rocm/BUILD.tpl: own-hunks}
      - commit: ccf269280439941aecbc1b71d92ffe04c5e8906c  # excluded tests

consumers:
  jax:
    repo: jax-ml/jax
    branch: release/0.10.2
    dependency: xla
