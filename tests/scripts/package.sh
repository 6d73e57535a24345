#!/usr/bin/env bash
# Builds the .deb for this Debian release, from a copy of the working tree, and leaves it in build/.
set -euo pipefail
source tests/scripts/setup.sh

prepare_build
install_packages debhelper git

export PRIVATE_SOURCES=$cache/libraries/src

scratch=$(mktemp --directory)
trap 'rm -rf "$scratch"' EXIT
mkdir -p build "$scratch/coalesced"
sources . | xargs -0 cp --parents --target-directory="$scratch/coalesced"
(cd "$scratch/coalesced" && dpkg-buildpackage --build=binary --no-sign)
rm -f build/coalesced*.deb
mv "$scratch"/coalesced_*.deb build/
ls build/coalesced_*.deb
