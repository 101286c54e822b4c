//! Lets git apply a patch to an index and an object folder of their own, which read through to the store.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use rustix::process::{Pid, Resource, Rlimit, Signal, prlimit};
use swemill_task::limits::{MIB, PATCHED_BYTES};
use swemill_task::{BlobId, File, TreeId};

use crate::git::{self, Batch, Git};
use crate::{Objects, Scratch};

const APPLY: [&str; 3] = ["apply", "--cached", "--whitespace=nowarn"];
/// It applies to any tree, so a git that refuses it does not work.
const CONTROL: &str = "--- /dev/null\n+++ b/.swemill-control\n@@ -0,0 +1 @@\n+\n";

/// Paths with their new files, or with none where they are deleted.
pub type Changes = Vec<(String, Option<File>)>;

pub fn too_large() -> String {
    format!("the patch writes over {} MiB", PATCHED_BYTES / MIB)
}

pub struct Stage<'a> {
    objects: &'a Objects,
    tree: &'a TreeId,
    folder: Scratch,
}

impl<'a> Stage<'a> {
    pub fn new(objects: &'a Objects, tree: &'a TreeId) -> Result<Self> {
        let folder = objects.scratch.folder()?;
        fs::create_dir(folder.join("info"))?;
        let store = objects.path.join("objects");
        fs::write(folder.join("info/alternates"), store.as_os_str().as_encoded_bytes())?;
        let stage = Self { objects, tree, folder };
        stage.git().args(["read-tree", tree.as_str()]).bytes()?;
        Ok(stage)
    }

    fn git(&self) -> Command {
        let mut git = self.objects.git();
        git.env("GIT_INDEX_FILE", self.folder.join("index"));
        git.env("GIT_OBJECT_DIRECTORY", &*self.folder).args(["-c", "core.protectNTFS=false"]);
        git
    }

    pub fn remove<'p>(&self, paths: impl Iterator<Item = &'p str>) -> Result<()> {
        let entries =
            String::from_iter(paths.map(|path| format!("0 {}\t{path}\0", "0".repeat(40))));
        self.git().args(["update-index", "-z", "--index-info"]).feed(entries.as_bytes()).map(drop)
    }

    /// Why the patch does not apply. This writes nothing, so a full disk cannot be the reason.
    pub fn objection(&self, patch: &str) -> Result<Option<String>> {
        let child = self.git().args(APPLY).arg("--check").start()?;
        // A small binary patch can claim any size.
        let memory = Some(4 * PATCHED_BYTES);
        let memory = Rlimit { current: memory, maximum: memory };
        let _ = prlimit(Some(Pid::from_child(&child)), Resource::Data, memory);
        let _ = prlimit(
            Some(Pid::from_child(&child)),
            Resource::Core,
            Rlimit { current: Some(0), maximum: Some(0) },
        );
        let output = git::finish(child, patch.as_bytes())?;
        // git aborts on some malformed patches. Any other signal came from outside.
        let own_faults = [Signal::ABORT, Signal::SEGV].map(Signal::as_raw);
        if output.status.signal().is_some_and(|signal| !own_faults.contains(&signal)) {
            bail!("git apply was killed ({})", output.status);
        }
        Ok((!output.status.success()).then(|| git::complaint(&output)))
    }

    /// What an untrusted patch changes, or why git refuses it.
    pub fn apply(&self, patch: &str) -> Result<Result<Changes, String>> {
        if let Some(objection) = self.objection(patch)? {
            let control = self.objection(CONTROL)?;
            ensure!(control.is_none(), "git does not work: {}", control.unwrap_or_default());
            return Ok(Err(objection));
        }
        // Some faults of a patch show only now, as do those of the disk.
        if let Err(error) = self.git().args(APPLY).feed(patch.as_bytes()) {
            self.git().args(APPLY).feed(CONTROL.as_bytes())?;
            let has_room = crate::free_bytes(&self.folder)? > PATCHED_BYTES;
            return if has_room { Ok(Err(error.to_string())) } else { Err(error) };
        }
        let listing = ["diff-index", "--cached", "-z", "--no-renames", self.tree.as_str()];
        let listing = self.git().args(listing).bytes()?;
        let mut fields = listing.split(|&byte| byte == 0);
        let mut reader = Batch::of_blobs(self.git())?;
        let (mut changes, mut room) = (Changes::new(), PATCHED_BYTES);
        while let (Some(about), Some(path)) = (fields.next(), fields.next()) {
            let about: Vec<_> = str::from_utf8(about)?.split(' ').collect();
            let [_, mode, _, blob, _] = about[..] else {
                bail!("git listed a change as {about:?}")
            };
            let path = String::from_utf8_lossy(path).into_owned();
            let Ok(mode) = mode.parse() else {
                changes.push((path, None));
                continue;
            };
            let content = match reader.read(&BlobId(blob.to_owned()), room) {
                Err(error) if error.kind() == ErrorKind::FileTooLarge => {
                    return Ok(Err(too_large()));
                }
                content => content?,
            };
            room -= content.len() as u64;
            changes.push((path, Some(File::new(mode, content))));
        }
        Ok(Ok(changes))
    }
}
