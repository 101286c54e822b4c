//! Recognises files that tools make from source. They hold the solved code, so no tree keeps them.

const FOLDERS: &[&str] = &[
    "__pycache__",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".pyre",
    ".pytype",
    ".tox",
    ".nox",
    ".eggs",
    ".ipynb_checkpoints",
];
/// Folders that give their parent away as a tool's output.
const OUTPUTS: &[&str] = &["target/debug/", "target/release/", "target/doc/", "target/package/"];
const ARCHIVES: &[&str] = &[".whl", ".egg", ".tar.gz", ".zip", ".crate"];

/// `exists` says whether the same tree holds another path.
pub fn is_derived(path: &str, exists: impl Fn(&str) -> bool) -> bool {
    let is_beside_manifest = |output: &&str| {
        path.split_once(output).is_some_and(|(package, _)| exists(&format!("{package}Cargo.toml")))
    };
    let is_copy_of_file = |suffix: &str, original: &str| {
        path.strip_suffix(suffix).is_some_and(|stem| exists(&format!("{stem}{original}")))
    };
    let is_python_package = || exists("setup.py") || exists("pyproject.toml");
    path.split('/').any(|part| {
        FOLDERS.contains(&part) || part.ends_with(".egg-info") && !path.contains("test")
    }) || OUTPUTS.iter().any(is_beside_manifest)
        || (path.starts_with("build/lib/") || path.starts_with("build/lib.")) && is_python_package()
        || path.starts_with("dist/") && ARCHIVES.iter().any(|ending| path.ends_with(ending))
        || is_copy_of_file(".pyc", ".py")
        || is_copy_of_file(".pyo", ".py")
}

#[cfg(test)]
mod tests {
    use super::is_derived;

    #[test]
    fn products_are_derived_and_look_alikes_are_not() {
        let exists = |path: &str| ["Cargo.toml", "setup.py", "a.py"].contains(&path);
        for path in
            ["x/__pycache__/a.pyc", "a.pyc", "target/debug/x", "build/lib/a.py", "dist/a.whl"]
        {
            assert!(is_derived(path, exists), "{path}");
        }
        for path in ["tests/data/b.pyc", "src/target/debug/x.rs", "build/x.py", "tests/a.whl"] {
            assert!(!is_derived(path, exists), "{path}");
        }
    }
}
