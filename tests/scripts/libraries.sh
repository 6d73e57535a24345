#!/usr/bin/env bash
# Builds Debian 13's librdkafka and yyjson as static libraries, with librdkafka's crashes fixed,
# unless this very script has already done that.
#
#     libraries.sh PREFIX [CFLAG...]
#
# Afterwards PKG_CONFIG_PATH=PREFIX/lib/pkgconfig finds them, and their sources are in PREFIX/src.
# The system's apt sources are left alone. Concurrent callers wait for one build.
set -euo pipefail

prefix=$1
cflags=(-O2 -g -fPIC "${@:2}")
recipe=$(sha256sum <"$0")

fetch_sources() {
    local mirror
    # shellcheck disable=SC2016 # apt expands the field
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
        'Release: '"$(. /etc/os-release && echo "$VERSION_CODENAME")" 'Component: main' | sed -n 1p)
    mkdir -p apt/lists/partial
    echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" \
        >apt/sources.list
    local private=(-o Dir::Etc::SourceList="$PWD/apt/sources.list" -o Dir::Etc::SourceParts=-
        -o Dir::State::Lists="$PWD/apt/lists" -o Dir::Cache="$PWD/apt")
    apt-get "${private[@]}" --error-on=any update
    apt-get "${private[@]}" source librdkafka yyjson
    rm -r apt
}

# describe NAME SOURCE_FOLDER [LINKER_FLAG...]
describe() {
    cat >"$prefix/lib/pkgconfig/$1.pc" <<END
Name: $1
Description: static build of $1
Version: $(grep -oP -- '-\K[0-9.]+' <<<"$2")
Cflags: -isystem $prefix/include
Libs: $prefix/lib/lib$1.a ${*:3}
END
}

# fix FILE SED_SCRIPT: fails if that changes nothing, as when the source has moved on.
fix() {
    sed --in-place=.orig "$2" "$1"
    ! cmp --silent "$1.orig" "$1"
}

build_rdkafka() (
    cd librdkafka-*/
    # When a topic's id changes, 2.8 frees its cached metadata but leaves that in the index by id.
    fix src/rdkafka_metadata_cache.c \
        's/} else if (old && \(!RD_KAFKA_UUID_IS_ZERO\)/} if (old \&\& old != old_by_id \&\& \1/'
    # Metadata with an error for the topic can list partitions that the client does not know.
    fix src/rdkafka_topic.c 's/else if (\(leader_epoch < rktp->\)/else if (rktp \&\& \1/'
    # ThreadSanitizer cannot follow C11 threads, so librdkafka is told to use POSIX threads.
    ./configure --no-download --disable-c11threads --CFLAGS="${cflags[*]}" \
        --enable-ssl --enable-gssapi --enable-curl --enable-zstd --enable-lz4-ext --enable-zlib
    make -C src -j"$(nproc)" librdkafka.a
    install -D -m 644 -t "$prefix/include/librdkafka" src/rdkafka.h src/rdkafka_mock.h
    install -m 644 src/librdkafka.a "$prefix/lib"
    describe rdkafka "${PWD##*/}" -lssl -lcrypto -lsasl2 -lcurl -lzstd -llz4 -lz -lm -pthread
    echo crashes_fixed=true >>"$prefix/lib/pkgconfig/rdkafka.pc" # meson.build asks
)

build_yyjson() (
    cd yyjson-*/
    cc "${cflags[@]}" -O3 -c src/yyjson.c
    ar rcs "$prefix/lib/libyyjson.a" yyjson.o
    install -m 644 src/yyjson.h "$prefix/include"
    describe yyjson "${PWD##*/}"
)

mkdir -p "$prefix"
exec {lock}>"$prefix.lock"
flock "$lock"
cmp --silent "$prefix/built" - <<<"$recipe" && exit

echo "Building librdkafka and yyjson, once, in $prefix"
rm -rf "$prefix"
mkdir -p "$prefix/src" "$prefix/lib/pkgconfig"
cd "$prefix/src"
exec {terminal}>&2 &>"$prefix/build.log"
trap '[[ -e $prefix/built ]] || tail -n 30 "$prefix/build.log" >&"$terminal"' EXIT
fetch_sources
build_rdkafka
build_yyjson
echo "$recipe" >"$prefix/built"
