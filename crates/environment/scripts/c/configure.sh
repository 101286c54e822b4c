# shellcheck shell=bash
# Configures a copy of an Autotools project, so that a run which builds on an earlier one repeats only what has changed.
# Automake writes beside the source, and many projects cannot be built in another folder.
set -e
mkdir -p /opt/swemill/build && cd /opt/swemill/build
find /testbed -mindepth 1 -maxdepth 1 ! -name .git -exec cp -au -t . {} +
[ ! -e /testbed/.git ] || ln -sfn /testbed/.git .git

# Usage: has_changed ENDING
# make's own rules for this are off in a project with `AM_MAINTAINER_MODE`.
has_changed() {
    [ -n "$(find /testbed -name "*.$1" -newer .configured -print -quit)" ]
}

if [ ! -e .configured ] || has_changed ac || has_changed m4; then
    autoreconf --install
    # Optimising takes longer than most tests, and a compiler that is newer than the project warns of more.
    CFLAGS=${CFLAGS--O0 -w} CXXFLAGS=${CXXFLAGS--O0 -w} ./configure
elif has_changed am; then
    automake
    ./config.status
fi
touch .configured
