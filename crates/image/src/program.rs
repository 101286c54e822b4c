//! swemill itself, with the loader and libraries that it runs on, so that it starts in any image.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::layer::file_hash;

pub const PROGRAM_FOLDER: &str = "/opt/swemill/grader";

pub struct Program {
    /// By the name that each has in the folder.
    pub files: BTreeMap<String, PathBuf>,
}

impl Program {
    pub fn running() -> Result<Self> {
        // Where it was started by `command`, as in a pod, the loader is the process's program.
        let own = PathBuf::from("/proc/self/exe");
        let loader = fs::read_link(&own).ok().filter(|it| it.ends_with("ld.so"));
        let own = loader.map_or(own, |it| it.with_file_name("swemill"));
        let mut files = BTreeMap::from([("swemill".to_owned(), own)]);
        let maps = fs::read("/proc/self/maps").context("cannot read /proc/self/maps")?;
        for line in String::from_utf8_lossy(&maps).lines() {
            let Some(path) = line.find('/').map(|at| Path::new(&line[at..])) else { continue };
            // An old C library has its version in its files' names, and is asked for without.
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let name = match name.split(['-', '.']).next().unwrap_or_default() {
                "ld" => "ld.so".to_owned(),
                stem @ ("libc" | "libm") => format!("{stem}.so.6"),
                stem @ ("libgcc_s" | "librt" | "libutil") => format!("{stem}.so.1"),
                "libdl" => "libdl.so.2".to_owned(),
                "libpthread" => "libpthread.so.0".to_owned(),
                _ => continue,
            };
            files.insert(name, path.to_owned());
        }
        Ok(Self { files })
    }

    /// The words that start it from `folder`.
    pub fn command(&self, folder: &str) -> Vec<String> {
        let loader = [format!("{folder}/ld.so"), "--library-path".into(), folder.into()];
        let loader = loader.into_iter().filter(|_| self.files.contains_key("ld.so"));
        loader.chain([format!("{folder}/swemill")]).collect()
    }

    /// Lines for `sha256sum --check`.
    pub fn checksums(&self) -> Result<String> {
        let line = |(name, path): (&String, &PathBuf)| {
            let hash =
                file_hash(path).with_context(|| format!("cannot read {}", path.display()))?;
            Ok(format!("{}  {PROGRAM_FOLDER}/{name}\n", hex::encode(hash)))
        };
        self.files.iter().map(line).collect()
    }
}
