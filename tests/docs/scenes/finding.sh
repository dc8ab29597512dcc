make_project
git -C ~/project tag v1.0 release-1
git -C ~/project checkout -q release-1
git -C ~/project cherry-pick -x main~2
git -C ~/project tag v1.1
git -C ~/project checkout -q main
enter_clone
