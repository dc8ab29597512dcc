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
    # TheRock puts this name in a Docker tag, where a slash is not allowed.
    work-branch: xla-pin-v0.10.2

gates:
  xla-ci:
    checks: [XLA Linux x86 AMD Instinct GPU]  # Its JAX twin is skipped unless the PR is for main.

  # TheRock's test workflows install prebuilt wheels, and no input of theirs names an XLA commit. So the chain is:
  # this XLA, the JAX commit that pins it, wheels built from that, and tests of those wheels.
  jax-build:
    workflow: ROCm/TheRock/multi_arch_build_linux_jax_wheels.yml
    consumer: jax
    inputs:
      jax_repository: ${{ pin.repo }}
      jax_ref: ${{ pin.branch }}  # The workflow also wants a branch of this name in ROCm/rocm-jax.
      python_version: "3.12"
      rocm_version: &rocm 7.14.0.dev0
      gfx_arch: device-all
      release_type: dev
      test_amdgpu_family: ""  # The next gate tests them, on more than one family.
    tests: false
    outputs:
      index: ^OUTPUT package_index_url=(\S+)
      jax: ^OUTPUT jax_version=(\S+)
      plugin: ^OUTPUT jax_plugin_version=(\S+)
      pjrt: ^OUTPUT jax_pjrt_version=(\S+)

  jax-wheels:
    # test_linux_jax_wheels.yml takes the same versions, but looks in an index for each family, which that build
    # does not write.
    workflow: ROCm/TheRock/test_multi_arch_linux_jax_wheels.yml
    consumer: jax
    needs: jax-build
    matrix:
      - {test_amdgpu_family: gfx94X-dcgpu, runner: linux-gfx942-1gpu-ccs-csp-ossci-rocm}
      - {test_amdgpu_family: gfx950-dcgpu, runner: linux-gfx950-1gpu-ccs-ossci-rocm}
    inputs:
      test_runs_on: ${{ matrix.runner }}
      package_index_url: ${{ needs.jax-build.index }}
      jax_version: ${{ needs.jax-build.jax }}
      jax_plugin_version: ${{ needs.jax-build.plugin }}
      jax_pjrt_version: ${{ needs.jax-build.pjrt }}
      jax_ref: rocm-jaxlib-v0.10.2  # The tests, which the pin does not change.
      python_version: "3.12"
      rocm_version: *rocm
    device: rocm
