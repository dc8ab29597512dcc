# The clone ~/lib of acme/lib, and beside it ~/app, which pins the first commit and patches it.
make_consumer() {
    git init -q -b main ~/project
    land "Start" limits 'size = 1\nretries = 3\nthreads = 1\nlog = off\n'
    old=$(git -C ~/project rev-parse HEAD)
    git -C ~/project switch -qc release-1
    git init -q -b main ~/app
    cat > ~/app/WORKSPACE <<END
http_archive(
    name = "lib",
    url = "https://github.com/acme/lib/archive/$old.tar.gz",
    strip_prefix = "lib-$old",
    sha256 = "$(printf '%064d' 0)",
    patches = ["//:log.patch"],
    patch_args = ["-p1"],
)
END
    sed -i.bak 's/off/on/' ~/project/limits
    { echo 'We need the log.'; git -C ~/project diff | grep -v '^index'; } > ~/app/log.patch
    mv ~/project/limits.bak ~/project/limits
}

enter_lib() {
    git -C ~/app add -A
    git -C ~/app commit -qm "Start"
    git clone -q ~/project ~/lib
    cd ~/lib
    git remote set-url origin https://github.com/acme/lib
    printf 'schema: 1\nrepo: acme/lib\nbranch: release-1\nconsumers:\n  app:\n    repo: ../app\n    branch: main\n    dependency: lib\n' > release-1.yaml
}

# A second project, ~/net, whose first commit app pins in a text file.
make_second_project() {
    git init -q -b main ~/net
    git -C ~/net commit -q --allow-empty -m "Start net"
    git -C ~/net rev-parse HEAD > ~/app/net-version.txt
    git -C ~/net commit -q --allow-empty -m "Follow lib"
    printf 'schema: 1\nrepo: ./net\nbranch: main\nconsumers:\n  app: {repo: ./app, branch: main, files: net-version.txt}\n' > ~/net.yaml
}
