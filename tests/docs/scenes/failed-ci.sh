export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
git init -q -b main ~/project
land "Start" test_limits.py 'def test_size():\n    assert "size = 1" in open("limits").read()\ndef test_threads():\n    assert "threads = 1" in open("limits").read(), "too many threads"\ndef test_fp8():\n    raise NotImplementedError("no FP8")\n'
land "Set limits" limits 'size = 1\nthreads = 1\n'
git -C ~/project branch release-1
land "Fix a crash (#11)" crash 'fixed\n'
land "Use more threads (#12)" limits 'size = 1\nthreads = 8\n'
enter_clone
relbranch init release-1.yaml
relbranch add release-1.yaml 11 12
relbranch build release-1.yaml
