make_project
git -C ~/project tag v1.0 release-1
git -C ~/project checkout -q release-1
git -C ~/project cherry-pick -x main~2
land "Use our own mirror" mirror 'ours\n'
git -C ~/project checkout -q main
git -C ~/project branch release-2
git init -q -b main ~/app
git -C ~/project rev-parse release-1 > ~/app/project.commit
git -C ~/app add -A
git -C ~/app commit -qm "Start"
enter_clone
