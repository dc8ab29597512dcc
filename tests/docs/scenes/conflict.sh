# The release has tuned the line that #21 changes, and lacks #22, which #23 builds on.
git init -q -b main ~/project
land "Start" server.py 'def serve(app):\n    pool = Pool(size=4, timeout=30)\n    return pool.run(app)\n'
land "Add the limits" limits.cfg 'retries = 1\n'
git -C ~/project switch -qc release-1
land "Use a smaller pool" server.py 'def serve(app):\n    pool = Pool(size=2, timeout=30)\n    return pool.run(app)\n'
git -C ~/project switch -q main
land "Wait longer for slow clients (#21)" server.py 'def serve(app):\n    pool = Pool(size=4, timeout=90)\n    return pool.run(app)\n'
land "Retry twice (#22)" limits.cfg 'retries = 2\n'
land "Retry three times (#23)" limits.cfg 'retries = 3\n'
enter_clone
relbranch init release-1.yaml
relbranch add release-1.yaml 21 23
