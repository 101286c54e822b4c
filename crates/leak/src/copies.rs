//! Finds copies of a project among other files: in a layer, or on the host.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use swemill_task::limits::SOURCE_BYTES;
use swemill_task::{Blobs, Tree};
use walkdir::WalkDir;

use crate::answer::squeezed;
use crate::archives::{is_archive, may_hold};

/// A shorter line turns up in unrelated code.
const DISTINCTIVE: usize = 16;

/// A project's source files, by their distinctive lines.
pub struct Project {
    /// Each file's path and its number of such lines.
    files: Vec<(PathBuf, usize)>,
    owners: HashMap<String, Vec<usize>>,
    /// The names that a release of it could go by.
    names: HashSet<String>,
}

fn distinctive_lines(content: &[u8]) -> HashSet<String> {
    let is_code = |line: &&str| {
        !["#", "//", "import ", "from ", "use "].iter().any(|it| line.trim_start().starts_with(it))
    };
    String::from_utf8_lossy(content)
        .lines()
        .filter(is_code)
        .map(squeezed)
        .filter(|line| line.len() >= DISTINCTIVE)
        .collect()
}

/// `foo_bar` for `Foo-Bar-1.2.tar.gz`.
fn release_name(name: &str) -> String {
    let parts = name.split('-').take_while(|part| !part.starts_with(|c: char| c.is_ascii_digit()));
    parts.collect::<Vec<_>>().join("_").to_lowercase()
}

impl Project {
    pub fn new<'a>(
        name: &str,
        sources: impl Iterator<Item = &'a str>,
        tree: &Tree,
        blobs: &dyn Blobs,
    ) -> Result<Self> {
        let mut project =
            Self { files: Vec::new(), owners: HashMap::new(), names: [release_name(name)].into() };
        for path in sources {
            let lines = distinctive_lines(&tree.read(path, blobs)?.unwrap_or_default());
            project.files.push((path.into(), lines.len()));
            for line in lines {
                project.owners.entry(line).or_default().push(project.files.len() - 1);
            }
            let package = path.trim_start_matches("src/").split_once('/');
            project.names.extend(package.map(|(package, _)| release_name(package)));
        }
        Ok(project)
    }

    /// The files under `root` that hold over a third of one of the project's, each with the
    /// project's own; and archives that are named as its releases are and may hold such a file, with none. With `by_name`, only
    /// files that are named like one of the project's are opened.
    pub fn copies(
        &self,
        root: &Path,
        skip: &[&str],
        by_name: bool,
    ) -> Vec<(PathBuf, Option<&Path>)> {
        let names: HashSet<&OsStr> =
            self.files.iter().filter_map(|(path, _)| path.file_name()).collect();
        let extensions: HashSet<&OsStr> =
            self.files.iter().filter_map(|(path, _)| path.extension()).collect();
        let entries = WalkDir::new(root)
            .into_iter()
            .filter_entry(|it| !skip.iter().any(|folder| it.path() == Path::new(folder)));
        let mut copies = Vec::new();
        for entry in entries.flatten().filter(|entry| entry.file_type().is_file()) {
            let name = entry.file_name().to_string_lossy();
            if is_archive(&name)
                && self.names.contains(&release_name(&name))
                && may_hold(entry.path(), &|it| self.original_of(it).is_some())
            {
                copies.push((entry.path().to_owned(), None));
            }
            let is_alike = match by_name {
                true => names.contains(entry.file_name()),
                false => entry.path().extension().is_some_and(|it| extensions.contains(it)),
            };
            if is_alike
                && entry.metadata().is_ok_and(|meta| meta.len() <= SOURCE_BYTES)
                && let Some(original) =
                    fs::read(entry.path()).ok().and_then(|content| self.original_of(&content))
            {
                copies.push((entry.into_path(), Some(original)));
            }
        }
        copies.sort();
        copies
    }

    fn original_of(&self, content: &[u8]) -> Option<&Path> {
        let mut shared: HashMap<usize, usize> = HashMap::new();
        for &file in
            distinctive_lines(content).iter().filter_map(|line| self.owners.get(line)).flatten()
        {
            *shared.entry(file).or_default() += 1;
        }
        let is_copy = |&(file, count): &(usize, usize)| {
            3 * count > self.files[file].1 && count >= self.files[file].1.clamp(2, 5)
        };
        let (file, _) =
            shared.into_iter().filter(is_copy).max_by_key(|&(file, count)| (count, file))?;
        Some(&self.files[file].0)
    }
}
