#!/bin/bash
set -eu
[ -e /tmp/probe ] || rustc -o /tmp/probe - <<'RUST'
use std::time::{Duration, UNIX_EPOCH};
fn main() {
    let (_sender, receiver) = std::sync::mpsc::channel::<()>();
    let _ = receiver.recv_timeout(Duration::from_millis(10));
    std::thread::sleep(Duration::from_millis(10));
    println!("{}", UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs()));
}
RUST
timeout 5 env "$@" /tmp/probe
