#!/bin/bash
# Sourced by the other scripts. Moves to the repository's root, and installs from conda-forge, into
# target/tools, whatever the machine lacks. It needs no root and changes nothing else.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
tools=$PWD/target/tools

fetch_micromamba() {
    local platform hash archive=$tools/micromamba.tar.bz2
    case $(uname -m) in
    x86_64) platform=linux-64 hash=8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd ;;
    *) platform=linux-aarch64 hash=e705ffeed90ce0659eb546e4b1e1028c9eaf0bc9cc854867b19ac5ce0ba5852f ;;
    esac
    mkdir -p "$tools"
    curl --fail --silent --show-error --location --retry 3 --output "$archive" \
        "https://conda.anaconda.org/conda-forge/$platform/micromamba-2.9.0-0.tar.bz2"
    sha256sum --check --quiet <<<"$hash  $archive"
    tar -xjf "$archive" -C "$tools" bin/micromamba
}

# Usage: provide NAME PACKAGE...
provide() {
    local prefix=$tools/$1
    shift
    if [ "$(cat "$prefix/packages" 2>/dev/null)" != "$*" ]; then
        echo "Installing $* from conda-forge" >&2
        [ -x "$tools/bin/micromamba" ] || fetch_micromamba
        rm -rf "$prefix"
        HOME=$tools MAMBA_ROOT_PREFIX=$tools/cache "$tools/bin/micromamba" create --yes --no-rc \
            --override-channels --channel conda-forge --prefix "$prefix" "$@" >"$prefix.log"
        echo "$*" >"$prefix/packages"
    fi
    PATH=$prefix/bin:$PATH
}

has_rust() {
    local minor
    minor=$(cargo --version 2>/dev/null | cut -d. -f2) && [ "$minor" -ge 95 ] && command -v cc >/dev/null
}

PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
has_rust || provide rust rust=1.96 gcc binutils
command -v git >/dev/null || provide git git

# Usage: suite FOLDER [ARGUMENT...]
# Runs one of the pytest suites under tests/ on a release build, or on the program that SWEMILL names.
suite() {
    local name=$1
    shift
    [ -n "${SWEMILL-}" ] || cargo build --release --locked
    SWEMILL=${SWEMILL:-${CARGO_TARGET_DIR:-$PWD/target}/release/swemill} PYTHONPATH=$PWD/tests/programs:$PWD/python \
        pytest -c /dev/null --rootdir . -p no:cacheprovider -rs --basetemp "$tools/../$name" "tests/$name" "$@"
}

# Writes Debian at its smallest to $ROOT_TAR, as a base that needs no registry. It needs root.
provide_root() {
    export ROOT_TAR=$tools/root.tar
    mkdir -p "$tools"
    if [ ! -e "$ROOT_TAR" ]; then
        mmdebstrap --variant=minbase --quiet --format=tar bookworm "$ROOT_TAR.part"
        mv "$ROOT_TAR.part" "$ROOT_TAR"
    fi
}
