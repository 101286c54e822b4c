#!/bin/bash
# Has the crates that need a release of the package use the project itself.
release="registry+https://github.com/rust-lang/crates.io-index#${name:?}"
cargo tree --workspace --all-features --invert "$release" --prefix none |
    awk '$3 !~ /^\(\// && $4 !~ /^\(\// { print "--package=" $1 "@" substr($2, 2) }' | sort -u | xargs -r cargo clean
printf '[patch.crates-io.%s]\npath = "%s"\n' "$name" "${folder:?}" >>"$CARGO_HOME/config.toml"
cargo update --package "$release" || cargo fetch
rm -rf "$CARGO_HOME"/registry/{cache,src}/*/"$name"-[0-9]*
