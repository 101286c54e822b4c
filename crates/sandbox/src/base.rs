//! The host's system folders, as the lowest part of a sandbox.

use std::collections::BTreeSet;
use std::env::consts::ARCH;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::Result;
use swemill_task::digest;

const SYSTEM_FOLDERS: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
/// All that a sandbox sees of `/etc`, which also holds passwords and tokens.
const SETTINGS: &[&str] = &[
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/os-release",
    "/etc/protocols",
    "/etc/services",
    "/etc/ssl/certs",
    "/etc/pki/tls/certs",
    "/etc/pki/ca-trust/extracted",
    "/etc/mime.types",
];
/// Where people keep their own programs, projects and settings.
pub const HIDDEN_FOLDERS: &[&str] =
    &["/usr/local", "/usr/src", "/usr/etc", "/usr/home", "/usr/share/doc"];

/// bubblewrap's arguments that mount the base.
pub fn mounts(masks: &BTreeSet<String>) -> Vec<OsString> {
    let mut arguments: Vec<OsString> = Vec::new();
    let mut add = |words: &[&str]| arguments.extend(words.iter().map(OsString::from));
    for path in SYSTEM_FOLDERS {
        match fs::read_link(path) {
            Ok(target) => add(&["--symlink", &target.to_string_lossy(), path]),
            Err(_) => add(&["--ro-bind-try", path, path]),
        }
    }
    for path in SETTINGS {
        add(&["--ro-bind-try", path, path]);
    }
    let mut hidden: Vec<&str> = Vec::new();
    for path in HIDDEN_FOLDERS.iter().copied().chain(masks.iter().map(String::as_str)) {
        let is_mounted = SYSTEM_FOLDERS
            .iter()
            .any(|folder| Path::new(path).starts_with(folder) && path != *folder);
        let is_visible =
            is_mounted && !hidden.iter().any(|folder| Path::new(path).starts_with(folder));
        match fs::symlink_metadata(path).ok().filter(|_| is_visible) {
            Some(meta) if meta.is_dir() => add(&["--tmpfs", path, "--remount-ro", path]),
            Some(meta) if meta.is_file() => add(&["--ro-bind", "/dev/null", path]),
            _ => continue,
        }
        hidden.push(path);
    }
    arguments
}

/// Writes the layer that stands in for the rest of a machine: one user, and no other host.
pub fn write_layer(root: &Path, is_on_image: bool) -> Result<()> {
    for folder in ["etc", "opt/swemill", "root", "testbed", "var"] {
        fs::create_dir_all(root.join(folder))?;
    }
    fs::write(root.join("etc/hosts"), "127.0.0.1 localhost sandbox\n::1 localhost\n")?;
    if is_on_image {
        return Ok(());
    }
    std::os::unix::fs::symlink("/tmp", root.join("var/tmp"))?;
    for (name, content) in [
        ("passwd", "root:x:0:0:root:/root:/bin/bash\nnobody:x:65534:65534:nobody:/:/bin/false\n"),
        ("group", "root:x:0:\nnogroup:x:65534:\n"),
        ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"),
    ] {
        fs::write(root.join("etc").join(name), content)?;
    }
    Ok(())
}

/// Changes when a program or library of the host is installed, removed or replaced.
pub fn fingerprint() -> String {
    let mut parts = vec![fs::read_to_string("/etc/os-release").unwrap_or_default()];
    for folder in ["/usr/bin", "/usr/lib64", &format!("/usr/lib/{ARCH}-linux-gnu")] {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let size = entry.metadata().ok().filter(|meta| !meta.is_dir()).map(|meta| meta.len());
            parts.push(format!("{} {size:?}", entry.path().display()));
        }
    }
    parts.sort();
    digest(parts)
}
