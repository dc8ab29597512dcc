git init -q -b main ~/project
land "Start" limits 'size = 1\nthreads = 1\n'
git -C ~/project branch release-1
git -C ~/project branch release-2
land "Close the log on exit (#11)" log 'closed\n'
land "Fix a crash on an empty file (#12)" limits 'size = 1\nthreads = 1\nempty = skip\n'
land "Add a dark theme (#13)" theme 'dark\n'
land "Bump zlib to 1.3 (#14)" requirements 'zlib 1.3\n'
git -C ~/project checkout -q release-1
git -C ~/project cherry-pick -x main~3
git -C ~/project checkout -q main
enter_clone
