# shellcheck shell=bash
# Cross-building for aarch64 on Debian or Ubuntu. Source common.sh first.
#
# The target's packages are unpacked under .deps/, so the machine gains no second architecture.

cross=${root:?}/.deps/aarch64
sysroot=$cross/sysroot
cross_cuda=$cross/cuda/nvidia/cu13/include
cross_file=$cross/meson.ini

fetch_sysroot() {
    local state=$cross/apt package
    local options=(
        -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
        -o Dir::State="$state" -o Dir::State::status=/dev/null -o Dir::Cache="$state"
        -o Debug::NoLocking=true
    )

    say "Fetching aarch64 packages into .deps/aarch64"
    rm -rf "$state"
    mkdir -p "$state/lists/partial" "$state/archives/partial"
    # A source that has nothing for arm64 need not be one that we depend on.
    apt-get "${options[@]}" update >&2 || true
    apt-get "${options[@]}" install --download-only --no-install-recommends \
        libc6-dev uthash-dev liblz4-dev libzstd-dev libcriterion-dev >&2 ||
        die "apt's sources have no packages for arm64. On Ubuntu, add its ports archive."
    for package in "$state"/archives/*.deb; do
        dpkg-deb --extract "$package" "$state/unpacked"
    done
    mv "$state/unpacked" "$sysroot"
    rm -r "$state"
}

fetch_cross_cuda() {
    say "Fetching NVIDIA's aarch64 headers into .deps/aarch64"
    pip_install --upgrade --no-deps --target "$cross/cuda" --only-binary=:all: \
        --platform manylinux2014_aarch64 \
        'nvidia-cuda-runtime==13.0.*' 'nvidia-cuda-crt==13.0.*' 'nvidia-nvtx==13.0.*'
}

write_cross_file() {
    cat >"$cross_file" <<END
[binaries]
c = ['aarch64-linux-gnu-gcc', '--sysroot=$sysroot']
ar = 'aarch64-linux-gnu-gcc-ar'
strip = 'aarch64-linux-gnu-strip'
pkgconfig = 'pkg-config'

[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'

[properties]
sys_root = '$sysroot'
pkg_config_libdir = '$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig'

[project options]
with_cuda = '$cross_cuda'
END
}

# Afterwards, `meson setup --cross-file "$cross_file"` builds for aarch64.
install_cross_tools() {
    need gcc-aarch64-linux-gnu has aarch64-linux-gnu-gcc
    need libc6-dev-arm64-cross test -f /usr/aarch64-linux-gnu/include/stdio.h
    need pkg-config has pkg-config
    need python3 has python3
    install_needed
    [[ -d $sysroot ]] || fetch_sysroot
    [[ -f $cross_cuda/cuda.h ]] || fetch_cross_cuda
    write_cross_file
}
