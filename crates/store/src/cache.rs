//! The user's cache: helper programs and toolchain layers, shared by all workspaces.
//! No repository's code is ever given write access to it.

use std::env;
use std::fs::{self, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::{Scratch, ScratchArea};

pub struct Cache {
    root: PathBuf,
    scratch: ScratchArea,
}

impl Cache {
    pub fn open() -> Result<Self> {
        let variable = |name| env::var_os(name).filter(|v| !v.is_empty()).map(PathBuf::from);
        let root = variable("SWEMILL_CACHE")
            .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("swemill")))
            .or_else(|| Some(env::home_dir()?.join(".cache/swemill")))
            .context("there is no home folder; set SWEMILL_CACHE to a folder for toolchains")?;
        let root = std::path::absolute(root)?;
        let scratch = ScratchArea::open(&root.join("tmp"))
            .context("the cache is not usable; set SWEMILL_CACHE to a folder that you can write")?;
        for folder in ["blobs", "images", "layers", "programs", "toolchains"] {
            fs::create_dir_all(root.join(folder))?;
        }
        Ok(Self { root, scratch })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn layers(&self) -> PathBuf {
        self.root.join("layers")
    }

    /// Layers as images hold them.
    pub fn blobs(&self) -> PathBuf {
        self.root.join("blobs")
    }

    /// The file that describes a base image, or says which one a name stood for.
    pub fn image_record(&self, key: &str) -> PathBuf {
        self.root.join("images").join(key)
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.root.join("programs").join(name)
    }

    /// The file that says which layer a list of packages gave.
    pub fn toolchain_record(&self, key: &str) -> PathBuf {
        self.root.join("toolchains").join(format!("{key}.json"))
    }

    /// The keys of all such files.
    pub fn toolchains(&self) -> Result<Vec<String>> {
        let names = fs::read_dir(self.root.join("toolchains"))?.flatten().map(|it| it.file_name());
        Ok(names.filter_map(|it| Some(it.to_str()?.strip_suffix(".json")?.to_owned())).collect())
    }

    /// A folder for a service's replies, which only the user can read.
    pub fn replies(&self, service: &str) -> Result<PathBuf> {
        let folder = self.root.join(service);
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        Ok(folder)
    }

    pub fn scratch(&self) -> Result<Scratch> {
        self.scratch.folder()
    }

    /// Waits for the sole right to install, which lasts until the file is dropped.
    pub fn lock(&self) -> Result<File> {
        let folder = File::open(&self.root)?;
        folder.lock().with_context(|| format!("cannot lock {}", self.root.display()))?;
        Ok(folder)
    }
}
