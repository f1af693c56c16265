# shellcheck shell=bash
# What the scripts share: finding or installing tools, and building. Nothing that is already
# present is fetched, so a machine that has it all needs no network.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.deps/venv
missing_packages=()

say() {
    printf '%s\n' "$*" >&2
}

die() {
    say "error: $*"
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

# Prints the comment that opens the running script, if its first argument asks for help.
offer_help() {
    if [[ ${1-} == -h || ${1-} == --help ]]; then
        sed -n '2,/^[^#]/s/^# \?//p' "$0"
        exit 0
    fi
}

# need PACKAGE COMMAND...: notes a Debian package for install_needed unless the command succeeds.
need() {
    "${@:2}" >/dev/null 2>&1 || missing_packages+=("$1")
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif [[ -t 0 ]]; then
        has sudo && sudo "$@"
    else
        has sudo && sudo --non-interactive "$@"
    fi
}

install_needed() {
    ((${#missing_packages[@]})) || return 0
    local packages=${missing_packages[*]}

    has apt-get || die "install what Debian calls: $packages"
    say "Installing $packages"
    # A source that cannot be reached need not be one that we depend on.
    as_root apt-get update -qq >&2 || true
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        "${missing_packages[@]}" >&2 ||
        die "packages are missing. As root, run: apt-get update && apt-get install $packages"
    missing_packages=()
}

# Installs from PyPI into .deps/, leaving the system's Python alone.
pip_install() {
    if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
        need python3-venv python3 -c 'import ensurepip'
        install_needed
        python3 -m venv --clear "$venv"
    fi
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@" >&2 ||
        die "could not fetch Python packages. With a network, run: $venv/bin/pip install $*"
}

has_header() {
    # shellcheck disable=SC2086 # These variables hold several words.
    ${CC:-cc} ${CPPFLAGS-} ${CFLAGS-} -E -x c -include "$1" /dev/null
}

has_meson() {
    has meson || has "$venv/bin/meson"
}

meson_is_recent() {
    [[ $(meson --version 2>/dev/null) == [1-9]* ]]
}

# Some distributions' Meson is older than the 1.0 that we need.
install_meson() {
    meson_is_recent && return
    PATH=$venv/bin:$PATH
    meson_is_recent || pip_install 'meson>=1.0,<2'
}

install_cuda_headers() {
    python3 "$root/scripts/find_cuda_headers.py" >/dev/null 2>&1 && return
    say "No CUDA 13 toolkit found: fetching NVIDIA's headers into .deps/cuda"
    pip_install --upgrade --no-deps --target "$root/.deps/cuda" \
        'nvidia-cuda-runtime==13.0.*' 'nvidia-cuda-crt==13.0.*' 'nvidia-nvtx==13.0.*'
}

# The tests compile kernels, since cgshim reads their code.
install_nvcc() {
    has nvcc || has /usr/local/cuda/bin/nvcc || has "$root/.deps/nvcc/nvidia/cu13/bin/nvcc" || {
        say "No nvcc found: fetching it into .deps/nvcc"
        pip_install --upgrade --target "$root/.deps/nvcc" 'cuda-toolkit[nvcc,cccl]==13.0.*'
    }
}

# Takes the Meson options of the build, since they may say where the headers are.
install_build_tools() {
    need gcc has "${CC:-cc}"
    need libc6-dev has_header stdio.h
    need ninja-build has ninja
    need python3 python3 -c 'import json'
    need meson has_meson
    [[ $* == *-Dwith_uthash=* ]] || need uthash-dev has_header uthash.h
    need liblz4-dev has_header lz4.h
    need libzstd-dev has_header zstd.h
    install_needed
    install_meson
    [[ $* == *-Dwith_cuda=* ]] || install_cuda_headers
}

# shellcheck disable=SC2120 # The options are optional.
install_test_tools() {
    need pkg-config has pkg-config
    need libcriterion-dev pkg-config --exists criterion
    need binutils has readelf
    need g++ has g++
    install_build_tools "$@"
    install_nvcc
}

# With the system's pytest, or else with one in .deps/.
run_pytest() {
    local python=python3

    if ! python3 -c 'import pytest' 2>/dev/null; then
        python=$venv/bin/python
        "$python" -c 'import pytest' 2>/dev/null ||
            pip_install --constraint "$root/.ci/requirements.txt" pytest
    fi
    "$python" -m pytest -q -ra "$@"
}

# configure DIRECTORY [--cross-file=FILE] [MESON OPTION...]
configure() {
    local directory=$1 made_for=$1/made-for cross_option=()
    shift
    if [[ ${1-} == --cross-file=* ]]; then
        cross_option=("$1")
        shift
    fi

    # Meson's files name absolute paths, and only the version that wrote them can read them.
    local here
    here="$root $(command -v meson) $(meson --version)"
    if [[ -f $directory/build.ninja && $(cat "$made_for" 2>/dev/null) == "$here" ]]; then
        (($# == 0)) || meson configure "$directory" "$@"
    else
        rm -rf "$directory/meson-private" "$directory/build.ninja"
        meson setup "${cross_option[@]}" "$@" "$directory" "$root"
        echo "$here" >"$made_for"
    fi
}

# build DIRECTORY [MESON OPTION...]
build() {
    configure "$@"
    ninja -C "$1"
}
