# shellcheck shell=bash
# Source this to get a private Docker engine and faultbox's image in it, with no registry. See services.sh.
# The work is done by a shell of its own, so the caller's options and folder stay as they are.

if [ "${BASH_SOURCE[0]}" != "$0" ]; then
    export DOCKER_HOST=unix:///run/faultbox-docker/docker.sock
    export FAULTBOX_BASE_IMAGE=faultbox-slim:latest
    export FAULTBOX_IMAGE=faultbox:latest
    bash "${BASH_SOURCE[0]}" >&2
    return
fi

set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin
self=$(realpath "$0")
containers=$(cd "$(dirname "$0")/../containers" && pwd)
state=$(dirname "${DOCKER_HOST#unix://}")
data=/var/lib/faultbox-docker

install_packages() {
    hash dockerd docker docker-init mmdebstrap ip 2>/dev/null && return
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends docker.io iproute2 mmdebstrap >/dev/null
}

engine_runs() {
    [ -s "$state/docker.pid" ] && grep -qsF "$DOCKER_HOST" "/proc/$(cat "$state/docker.pid")/cmdline"
}

# In a network namespace of its own, the engine leaves the machine's firewall and routes alone.
start_engine() {
    engine_runs && return
    echo "Starting a Docker engine at $DOCKER_HOST"
    rm -f "$state/docker.pid" "$state/exec/containerd/containerd.pid" # A killed engine's pids may be others' by now.
    echo '{}' >"$state/daemon.json"
    env --ignore-environment --chdir=/ PATH="$PATH" \
        setsid --fork unshare --net sh -c 'ip link set lo up && exec "$@"' sh \
        dockerd --host "$DOCKER_HOST" --config-file "$state/daemon.json" --pidfile "$state/docker.pid" \
        --data-root "$data" --exec-root "$state/exec" </dev/null >"$state/docker.log" 2>&1 9>&-
}

await_engine() {
    for _ in $(seq 300); do
        timeout 10 docker version >/dev/null 2>&1 && return
        sleep 0.2
    done
    tail "$state/docker.log"
    return 1
}

# The engine has no network, so the base carries the packages of a compiler as a repository of its own.
add_repository() { # ROOT
    local package
    chroot "$1" apt-get install -qq --download-only --no-install-recommends gcc libc6-dev
    mkdir "$1/srv/packages" && cd "$1/srv/packages" && mv "$1"/var/cache/apt/archives/*.deb .
    for package in *.deb; do
        dpkg-deb --field "$package"
        printf 'Filename: ./%s\nSize: %s\nSHA256: %.64s\n\n' "$package" "$(stat -c %s "$package")" "$(sha256sum "$package")"
    done >Packages
    echo 'deb [trusted=yes] file:/srv/packages ./' >"$1/etc/apt/sources.list"
}

# This machine's own release of Debian, from wherever apt gets it. Like python:X.Y-slim, it has apt and no compiler.
make_base_image() {
    docker image inspect "$FAULTBOX_BASE_IMAGE" >/dev/null 2>&1 && return
    echo "Making $FAULTBOX_BASE_IMAGE"
    local release mirror
    release=$(. /etc/os-release && echo "$VERSION_CODENAME")
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $release" 'Component: main' | sed -n 1p)
    mmdebstrap --quiet --variant=apt --include=python3,libgomp1,libstdc++6 \
        --customize-hook="bash ${self@Q} repository \"\$1\"" \
        "$release" "$data/base.tar" "deb $mirror $release main"
    docker import --change 'ENV PATH=/usr/local/bin:/usr/bin:/bin' "$data/base.tar" "$FAULTBOX_BASE_IMAGE" >/dev/null
    rm "$data/base.tar"
}

build_image() {
    DOCKER_BUILDKIT=0 docker build --quiet --network none --build-arg "BASE_IMAGE=$FAULTBOX_BASE_IMAGE" \
        --tag "$FAULTBOX_IMAGE" "$containers" >/dev/null 2>"$state/build.log" || { cat "$state/build.log"; return 1; }
}

if [ "${1-}" = repository ]; then
    add_repository "$2"
    exit
fi
mkdir -p "$state" "$data"
exec 9>"$state/lock"
flock 9
install_packages
start_engine
await_engine
make_base_image
build_image
