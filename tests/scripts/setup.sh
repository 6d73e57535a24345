# shellcheck shell=bash disable=SC2034 # ./dev sources this file and uses its variables
# What the commands of ./dev need: Debian packages, private libraries, linters and build folders.

build_packages=(
    build-essential meson pkgconf scdoc check libglib2.0-dev libpq-dev libconfig-dev libgmp-dev
    libxxhash-dev libmimalloc-dev libsystemd-dev libmicrohttpd-dev
)
private_library_packages=(
    debian-archive-keyring libssl-dev libsasl2-dev libcurl4-openssl-dev libzstd-dev liblz4-dev
    zlib1g-dev
)
harness_packages=(postgresql python3-psycopg python3-confluent-kafka)
kafka_packages=(default-jdk-headless maven)
bench_packages=("${harness_packages[@]}" "${kafka_packages[@]}" openssl python3-matplotlib)
test_packages=(
    "${harness_packages[@]}" "${kafka_packages[@]}"
    python3-pytest python3-pytest-timeout python3-pytest-xdist kcat pgbouncer
    man-db openssl prometheus systemd
)

cache=${XDG_CACHE_HOME:-$HOME/.cache}/coalesced
python=/usr/bin/python3 # the one that sees Debian's modules
export PYTHONPATH=$PWD/tests

export ASAN_OPTIONS=handle_abort=1:detect_stack_use_after_return=1
export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
export TSAN_OPTIONS="second_deadlock_stack=1:suppressions='$PWD/tests/scripts/tsan.supp'"
export G_SLICE=always-malloc # or GLib's own allocator hides blocks from the sanitizers

# Installs those of the named packages that are missing.
install_packages() {
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q)
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>&1) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    echo "Installing ${missing[*]}"
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    "${apt[@]}" update
    "${apt[@]}" -o DPkg::Lock::Timeout=300 install --yes --no-install-recommends "${missing[@]}"
}

# use_private_libraries NAME [CFLAG...]: lets meson find our own builds of librdkafka and yyjson.
# The first call decides, since later ones go behind it in the search path.
use_private_libraries() {
    install_packages "${build_packages[@]}" "${private_library_packages[@]}"
    tests/scripts/libraries.sh "$cache/$1" "${@:2}"
    export PKG_CONFIG_PATH=${PKG_CONFIG_PATH:+$PKG_CONFIG_PATH:}$cache/$1/lib/pkgconfig
}

# Debian 12 has no yyjson and too old a librdkafka, and Debian 13's librdkafka has known crashes.
prepare_build() {
    use_private_libraries libraries
}

# configure FOLDER [MESON_OPTION...]: also corrects a folder that was set up with other options.
configure() {
    prepare_build
    cmp --silent "$1/dev-options" - <<<"$*" && return
    if [[ -e $1/build.ninja ]]; then
        meson configure "$@"
    else
        meson setup "$@"
    fi
    echo "$*" >"$1/dev-options"
}

# build_optimised TARGET...: each is a path within build/, or "all".
build_optimised() {
    configure build --buildtype=release -Ddebug=true -Db_lto=true
    ninja -C build "$@"
}

# configure_sanitized FOLDER SANITIZERS [MESON_OPTION...]
configure_sanitized() {
    configure "$1" -Doptimization=1 -Ddebug=true -Dwerror=true -Db_sanitize="$2" "${@:3}"
}

# Puts the pinned linters on the PATH, so that every Debian release judges the code alike.
use_linters() {
    install_packages git shellcheck python3-venv "${harness_packages[@]}" python3-pytest
    local pins=tests/scripts/linters.txt venv=$cache/linters
    mkdir -p "$cache"
    (
        flock 9
        cmp --silent "$pins" "$venv/linters.txt" && exit
        "$python" -m venv --clear --system-site-packages "$venv"
        "$venv/bin/pip" install --quiet --ignore-installed --requirement "$pins"
        cp "$pins" "$venv"
    ) 9>"$venv.lock"
    PATH=$venv/bin:$PATH
}

# Lists the project's files that match the patterns, committed or not, each ending in NUL.
sources() {
    local file
    git ls-files -z --cached --others --exclude-standard -- "$@" | while read -rd '' file; do
        [[ ! -e $file ]] || printf '%s\0' "$file"
    done
}
