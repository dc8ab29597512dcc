# What the guides' scenes share.

# land SUBJECT FILE TEXT: a commit on the project's current branch.
land() {
    mkdir -p "$(dirname ~/project/"$2")"
    printf "$3" > ~/project/"$2"
    git -C ~/project add -A
    git -C ~/project commit -qm "$1"
}

# A project whose main has three squash-merged pull requests that release-1 lacks. #13 needs #12.
make_project() {
    git init -q -b main ~/project
    land "Start" limits 'size = 1\nthreads = 1\n'
    git -C ~/project branch release-1
    land "Fix a crash (#11)" crash 'fixed\n'
    land "Use more threads (#12)" limits 'size = 1\nthreads = 8\n'
    land "Raise the size (#13)" limits 'size = 2\nthreads = 8\n'
}

enter_clone() {
    git clone -q ~/project ~/clone
    cd ~/clone
}
