//! The workspace's folder: what lies where, and who may use it at once.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use swemill_task::limits::LOG_BYTES;
use swemill_task::{LayerId, refuse};

use crate::objects::Lifetime;
use crate::{Cache, Database, Objects, Scratch, ScratchArea, format, write_atomically};

pub(crate) const DATABASE: &str = "swemill.sqlite";

pub struct Workspace {
    pub database: Database,
    pub objects: Objects,
    root: PathBuf,
    /// What SQLite attaches the database by.
    pub(crate) database_name: String,
    scratch: Arc<ScratchArea>,
    /// Every command holds it shared; `gc` takes it alone.
    pub(crate) in_use: Option<File>,
    is_read_only: bool,
}

impl Workspace {
    pub fn open(root: &Path) -> Result<Self> {
        if !root.join(DATABASE).exists() {
            refuse!(
                "there is no workspace at {}. Make one with `swemill run REPO`, \
                 or name another with --workspace.",
                root.display()
            );
        }
        if can_write(root) && can_write(&root.join(DATABASE)) {
            return Self::create(root);
        }
        Self::open_read_only(root)
            .with_context(|| format!("cannot open the workspace {}", root.display()))
    }

    /// Its temporary files go to the system's folder for them.
    fn open_read_only(root: &Path) -> Result<Self> {
        let root = root.canonicalize()?;
        let in_use = File::open(root.join("use.lock")).ok();
        in_use.iter().try_for_each(File::lock_shared)?;
        let scratch = Arc::new(ScratchArea::private()?);
        let (connection, database_name) =
            format::open_read_only(&root.join(DATABASE), &scratch.lasting_name())?;
        let objects = Objects::borrowing(
            &root.join("objects.git/objects"),
            scratch.clone(),
            &scratch.lasting_name(),
        )?;
        let database = Database::new(connection);
        Ok(Self { database, database_name, objects, root, scratch, in_use, is_read_only: true })
    }

    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    /// For a command that stores what it finds.
    pub fn check_writable(&self) -> Result<()> {
        if self.is_read_only {
            refuse!(
                "the workspace {} is read-only, and this command writes to it. Use a copy of it.",
                self.root.display()
            );
        }
        Ok(())
    }

    /// Opens the workspace, making it first if need be.
    pub fn create(root: &Path) -> Result<Self> {
        // swemill sweeps and replaces what is in a workspace, so it never adopts other files.
        let is_taken = fs::read_dir(root).map_or(root.exists(), |entries| {
            entries.flatten().any(|entry| entry.file_name() != "lost+found")
        });
        if is_taken && !root.join(DATABASE).exists() {
            refuse!(
                "{} is not a workspace and not empty. Name a new folder with --workspace.",
                root.display()
            );
        }
        let open = || -> Result<Self> {
            fs::create_dir_all(root)?;
            let root = root.canonicalize()?;
            // The database comes first, since it is what marks the folder as a workspace.
            if !root.join(DATABASE).exists() {
                lock_file(&root, DATABASE)?;
            }
            let in_use = lock_file(&root, "use.lock")?;
            in_use.lock_shared()?;
            let opening = File::open(&root)?;
            opening.lock()?;
            let database = Database::new(format::open(&root.join(DATABASE))?);
            let scratch = Arc::new(ScratchArea::open(&root.join("tmp"))?);
            let objects =
                Objects::open(&root.join("objects.git"), scratch.clone(), Lifetime::Durable)?;
            for folder in ["layers", "logs", "recipes"] {
                fs::create_dir_all(root.join(folder))?;
            }
            let workspace = Self {
                database,
                database_name: root.join(DATABASE).to_string_lossy().into_owned(),
                objects,
                root,
                scratch,
                in_use: Some(in_use),
                is_read_only: false,
            };
            if !workspace.root.join(".gitignore").exists() {
                workspace.write(&workspace.root.join(".gitignore"), b"*\n")?;
            }
            Ok(workspace)
        };
        open().with_context(|| format!("cannot open the workspace {}", root.display()))
    }

    /// The sole right to add environments and tasks, which lasts until the file is dropped.
    pub fn claim(&self) -> Result<File> {
        self.check_writable()?;
        let file = lock_file(&self.root, "run.lock")?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::Error(error)) => Err(error.into()),
            Err(TryLockError::WouldBlock) => bail!(
                "another `swemill run` or `swemill setup` is using the workspace {}. \
                 Wait for it, or name another with --workspace.",
                self.root.display()
            ),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn layers(&self) -> PathBuf {
        self.root.join("layers")
    }

    /// A layer's folder, here or in the cache.
    pub fn layer(&self, cache: &Cache, id: &LayerId) -> PathBuf {
        let own = self.layers().join(id.as_str());
        if own.exists() { own } else { cache.layers().join(id.as_str()) }
    }

    pub fn tasks_file(&self) -> PathBuf {
        self.root.join("tasks.jsonl")
    }

    /// Where the recipe of a repository named `owner/name` is written for the user to edit.
    pub fn recipe_file(&self, repository: &str) -> PathBuf {
        self.root.join("recipes").join(format!("{}.toml", repository.replace('/', "__")))
    }

    /// Keeps a run's settings as `config.toml`. Earlier ones that differ get numbers.
    pub fn record_config(&self, text: &str) -> Result<()> {
        let latest = self.root.join("config.toml");
        if let Ok(earlier) = fs::read(&latest) {
            if earlier == text.as_bytes() {
                return Ok(());
            }
            let mut names = (1..).map(|it: usize| self.root.join(format!("config.{it}.toml")));
            let free = names.find(|it| fs::read(it).ok().is_none_or(|it| it == earlier));
            free.iter().try_for_each(|it| self.write(it, &earlier))?;
        }
        self.write(&latest, text.as_bytes())
    }

    pub fn log_file(&self, name: &str) -> PathBuf {
        self.root.join("logs").join(format!("{name}.log"))
    }

    pub fn scratch(&self) -> Result<Scratch> {
        self.scratch.folder()
    }

    /// Replaces a file of the workspace, whole or not at all.
    pub fn write(&self, path: &Path, content: &[u8]) -> Result<()> {
        write_atomically(path, &self.scratch()?, |out| Ok(out.write_all(content)?))
    }

    pub fn write_log(&self, name: &str, log: &[u8]) -> Result<PathBuf> {
        let path = self.log_file(name);
        if log.len() <= LOG_BYTES {
            self.write(&path, log)?;
        } else {
            let (head, tail) = (&log[..LOG_BYTES / 4], &log[log.len() - LOG_BYTES / 4 * 3..]);
            self.write(&path, &[head, b"\n[the middle of this log is cut]\n", tail].concat())?;
        }
        Ok(path)
    }
}

fn can_write(path: &Path) -> bool {
    use rustix::fs::{Access, AtFlags, CWD, accessat};
    accessat(CWD, path, Access::WRITE_OK, AtFlags::EACCESS).is_ok()
}

fn lock_file(root: &Path, name: &str) -> std::io::Result<File> {
    File::options().create(true).append(true).open(root.join(name))
}
