make_project
enter_clone
mkdir manifests
relbranch init manifests/release-1.yaml
relbranch add manifests/release-1.yaml 11
relbranch build manifests/release-1.yaml
relbranch add manifests/release-1.yaml 12
