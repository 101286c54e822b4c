#!/bin/bash
# Usage: system.sh PACKAGE...
# Installs packages with the base image's own package manager.
set -eu
if command -v apt-get >/dev/null; then
    # The sandbox has one user, so apt cannot turn into another.
    apt=(apt-get -q -o APT::Sandbox::User=root -o "Acquire::https::CaInfo=${SSL_CERT_FILE-}")
    "${apt[@]}" update
    DEBIAN_FRONTEND=noninteractive exec "${apt[@]}" install --yes --no-install-recommends "$@"
fi
for manager in dnf microdnf yum; do
    if command -v "$manager" >/dev/null; then
        exec "$manager" install -y "$@"
    fi
done
echo "The base image has none of apt-get, dnf, microdnf and yum." >&2
exit 1
