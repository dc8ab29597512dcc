make_project
git -C ~/project branch release-2 main~2
git -C ~/project branch release-3 main~1
enter_clone
# #14 lands as a merge commit that edits the pull request's line.
git -C ~/project switch -qc topic
land "Release the lock" lock 'release(lock)\n'
git -C ~/project switch -q main
git -C ~/project merge -q --no-ff --no-commit topic
land "Merge pull request #14 from someone/topic" lock 'unlock(lock)\n'
git -C ~/clone fetch -q
