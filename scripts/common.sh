# Sourced by the other scripts: where things are, and how to stop with a message.
# shellcheck shell=bash disable=SC2034
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}
venv=$cache/weir/venv
conda_rdkafka=$cache/weir/librdkafka-2.14
jobs=${WEIR_JOBS:-$(nproc)}

die() {
    echo "$(basename "$0"): $*" >&2
    exit 1
}

# Prints the comment at the top of the running script.
usage() {
    sed -n '2,/^[^#]/s/^# \?//p' "$0"
}

bad_usage() {
    usage >&2
    exit 2
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        command -v sudo >/dev/null || die "this needs root, and there is no sudo: $*"
        sudo "$@"
    fi
}

# configure PRESET
configure() {
    local options=()
    command -v ccache >/dev/null && options+=(-DCMAKE_{C,CXX}_COMPILER_LAUNCHER=ccache)
    [[ $1 == conda || $1 == tsan ]] && options+=(-DWEIR_RDKAFKA_PREFIX="$conda_rdkafka")
    cmake -S "$root" --preset "$1" "${options[@]}" >/dev/null
}

# build PRESET [TARGET...]
build() {
    configure "$1"
    cmake --build "$root/build/$1" --parallel "$jobs" --target "${2:-all}" "${@:3}" >&2
}
