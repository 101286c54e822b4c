//! Paths from a repository's root, which always have forward slashes.

/// With its slash. It is empty for a file at the root.
pub fn folder_of(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
}

/// Resolves `.` and `..`.
pub fn normalised(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    parts.join("/")
}

/// A file's name up to its first dot.
pub fn stem_of(path: &str) -> &str {
    path[folder_of(path).len()..].split('.').next().unwrap_or_default()
}
