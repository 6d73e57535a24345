#!/usr/bin/env bash
# Makes the Debian 13 machine that `./dev package --verify` boots. Runs as root.
#
#     machine.sh FOLDER BUNDLE
#
# In FOLDER/builder an ordinary user clones the git bundle, then runs `./dev demo` and
# `./dev package`. FOLDER/runtime, which has no compiler, gets that package, not yet installed, and
# becomes FOLDER/disk.img. Both trees are kept for the next run; remove FOLDER to start afresh.
set -euo pipefail

bundle=$(realpath "$2")
mkdir -p "$1"
cd "$1"

# inside TREE SCRIPT: its mounts and processes end with the script.
inside() {
    # shellcheck disable=SC2016 # the inner shell expands them
    unshare --mount --pid --fork --kill-child bash -ec '
        mount --bind "$1" "$1" && mount -t proc proc "$1/proc" && mount -t tmpfs shm "$1/dev/shm"
        exec chroot "$1" env -i PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive bash -ec "$2"
    ' - "$@"
}

create_trees() {
    local mirror
    # shellcheck disable=SC2016 # apt expands the field
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    rm -rf builder runtime
    debootstrap --variant=minbase --include=sudo,git trixie builder "$mirror"
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin builder/usr/sbin/policy-rc.d
    cp -a builder runtime

    inside builder 'useradd --create-home dev; echo "dev ALL=NOPASSWD: ALL" >/etc/sudoers.d/dev'
    inside runtime '
        apt-get update
        apt-get install --yes --no-install-recommends linux-image-cloud-amd64 systemd-sysv dbus \
            udev qemu-guest-agent postgresql kcat socat curl libglib2.0-0t64'
    rm runtime/usr/sbin/policy-rc.d
    touch created
}

build_package() {
    install -m 644 "$bundle" builder/tmp/coalesced.bundle
    inside builder 'su - dev -c "
        set -e
        rm -rf coalesced && git clone /tmp/coalesced.bundle coalesced && cd coalesced
        ./dev demo
        ./dev package"
        apt-get install --yes --no-install-recommends lintian
        su - dev -c "lintian --fail-on error coalesced/build/*.deb"'
}

create_disk() {
    local build=builder/home/dev/coalesced/build
    rm -rf runtime/root/build disk.img
    install -D -m 644 -t runtime/root/build "$build"/*.deb
    install "$build/tests/tools/embedded-broker" runtime/usr/local/bin
    # The machine has no network, so what the package depends on is fetched now.
    inside runtime 'apt-get install --yes --download-only /root/build/*.deb'
    mkfs.ext4 -q -d runtime disk.img 3G
}

[[ -e created ]] || create_trees
build_package
create_disk
