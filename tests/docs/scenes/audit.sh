make_project
git -C ~/project branch release-2 main~1
land "Give each thread its own buffer (#14)" buffers 'one for each thread\n'
land "Bound the threads (#15)

The overflow was introduced by #12." limits 'size = 2\nthreads = min(8, cores)\n'
git -C ~/project checkout -q release-1
git -C ~/project cherry-pick -x main~1
land "Use our own mirror" mirror 'ours\n'
git -C ~/project checkout -q main
enter_clone
