make_project
git -C ~/project branch release-2 main~2
git -C ~/project branch release-3 main~1
enter_clone
