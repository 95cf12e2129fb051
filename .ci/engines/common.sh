# shellcheck shell=bash
# What the engines' tests share. Each is run as root, on Debian, with the path of a built ductus.

set -euo pipefail

ductus=$(realpath "${1:?usage: $0 PATH-OF-DUCTUS}")
repository=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
tools=${DUCTUS_CI_TOOLS:-/var/tmp/ductus-ci-tools}

say() { echo "[$(basename "$0") ${SECONDS}s] $*"; }
fail() { say "FAILED: $*" >&2; exit 1; }

# debian COMMAND PACKAGE...: installs the packages unless the command is there. No daemon starts.
debian() {
    command -v "$1" >/dev/null && return
    shift
    apt-get update -qq
    # Packages start their daemons through invoke-rc.d, which this installation alone sees as `true`.
    # shellcheck disable=SC2016
    DEBIAN_FRONTEND=noninteractive unshare --mount sh -c \
        'mount --bind /bin/true /usr/sbin/invoke-rc.d; apt-get install -qq --no-install-recommends "$@"' \
        install "$@" >/dev/null
}

# conda NAME PACKAGE...: installs the packages from conda-forge, once, and puts them on the path.
conda() {
    [[ -d $tools/$1/bin ]] || micromamba create -q -y -p "$tools/$1" -c conda-forge "${@:2}" >/dev/null
    PATH=$PATH:$tools/$1/bin
}

# Starts the script again with its own processes, mounts, host name and network, which has only
# loopback. Nothing in there reaches another machine, and all of it ends when the script does.
isolate() {
    if [[ $$ != 1 ]]; then
        exec unshare --pid --fork --kill-child --mount-proc --net --uts "$0" "$ductus"
    fi
    hostname localhost
    ip link set lo up
    # With no address but 127.0.0.1, the C library resolves no name at all.
    ip address add 127.0.0.2/8 dev lo
}

# Makes the folder $work and enters it. On failure its logs are shown.
enter_scratch() {
    work=$(mktemp -d)
    chmod 755 "$work"
    cd "$work"
    trap leave_scratch EXIT
}

leave_scratch() {
    local status=$?
    set +e
    [[ $(type -t clean_up) ]] && clean_up
    if ((status)); then tail -n 30 "$work"/*.log >&2; else say passed; fi
    rm -rf "$work"
    exit "$status"
}

# await SECONDS WHAT COMMAND...: tries the command until it succeeds.
await() {
    local end=$((SECONDS + $1))
    until "${@:3}" >/dev/null 2>&1; do
        ((SECONDS < end)) || fail "gave up waiting for $2"
        sleep 0.2
    done
}

# prepare_job BOXES: fills ./scans with that many copies of the demo's pages, which must be enough
# to outlast the faults, and runs the job into ./undisturbed.
prepare_job() {
    "$ductus" demo --out demo &>demo.log
    mkdir scans
    for box in $(seq "$1"); do cp -r demo/scans "scans/box-$box"; done
    echo "not a scan" >scans/damaged.png
    "$ductus" run scans --out undisturbed &>undisturbed.log
    say "the undisturbed run is done"
}

# status_is FILTER ARGUMENT...: whether a jq filter holds for what `ductus status` prints.
status_is() {
    local status
    status=$("$ductus" status --json "${@:2}") && jq --exit-status "$1" <<<"$status"
}

# expect_undisturbed DIR: the archive has the undisturbed run's bytes.
expect_undisturbed() {
    for part in model.safetensors shards skipped.csv; do
        diff --recursive --brief "undisturbed/$part" "$1/$part" || fail "$1/$part differs"
    done
    say "$1 has the undisturbed run's bytes"
}

# expect_same_answers ARCHIVE: a scan scores against every page as it does in the undisturbed run.
expect_same_answers() {
    scores() {
        "$ductus" search "$1" demo/scans/w001_1.png --top 10000 --json 2>>search.log |
            jq --exit-status '.[0].matches | map([.id, .score]) | sort | select(length > 0)'
    }
    scores undisturbed >expected.json
    scores "$1" >found.json
    cmp expected.json found.json || fail "a search in $1 gives other answers"
}

# build_image TAG: the last stage of the shipped Dockerfile, around the given binary.
build_image() {
    mkdir context
    "$repository/deploy/image-root" "$ductus" context/image
    sed -n '/^FROM scratch/,$ { s/--from=build //; p }' "$repository/deploy/Dockerfile" >context/Dockerfile
    DOCKER_BUILDKIT=0 docker build --tag "$1" context &>image.log
}

debian jq jq
debian ip iproute2
