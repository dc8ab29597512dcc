make_project
git -C ~/project tag v1.0 release-1
git -C ~/project checkout -q release-1
git -C ~/project cherry-pick -x main~2
land "Use our own mirror" mirror 'ours\n'
land "Work around the driver" driver 'workaround\n'
git -C ~/project revert --no-edit HEAD
git -C ~/project checkout -q main
git -C ~/project branch release-2
enter_clone
