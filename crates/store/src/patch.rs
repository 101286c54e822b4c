//! Makes patches between trees and applies them, whole or not at all.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};
use rustix::process::{Pid, Resource, Rlimit, Signal, prlimit};
use swemill_task::limits::{MIB, PATCH_BYTES, PATCHED_BYTES};
use swemill_task::{BlobId, File, Task, Tree, TreeId, locked};

use crate::Objects;
use crate::git::{self, Batch, Git};

const CONTEXT: u8 = 3;
/// How many diffs one git makes. It keeps every tree that it has read.
const DIFFS: usize = 1000;

pub enum Applied {
    /// `dropped` names the binary files that the patch mentions without their content.
    Whole {
        tree: Tree,
        dropped: Vec<String>,
    },
    Refused(String),
}

pub struct TaskPatches {
    /// From the start tree to the solved tree.
    pub fix: String,
    /// Adds the hidden tests.
    pub tests: String,
}

impl Objects {
    /// Where both patches edit one file, they get as much context as lets them apply in turn.
    pub fn patches(&self, task: &Task) -> Result<TaskPatches> {
        let with_context = |lines| -> Result<TaskPatches> {
            let fix = self.diff(&task.start, &task.solved, lines)?;
            Ok(TaskPatches { fix, tests: self.diff(&task.start, &task.tested, lines)? })
        };
        let usual = with_context(CONTEXT)?;
        let mut headers = usual.fix.lines().filter(|line| line.starts_with("diff --git "));
        if !headers.any(|header| usual.tests.contains(header)) {
            return Ok(usual);
        }
        let stage = self.scratch.folder()?;
        let stage = Stage::new(self, &task.start, &stage)?;
        for lines in [3, 2, 1] {
            let both = with_context(lines)?;
            let orders = [[&*both.fix, &*both.tests].concat(), [&*both.tests, &*both.fix].concat()];
            if stage.objection(&orders[0])?.is_none() && stage.objection(&orders[1])?.is_none() {
                return Ok(both);
            }
        }
        Ok(usual)
    }

    /// A patch that `git apply` takes. It is valid UTF-8, so that JSON can carry it: a file whose
    /// changed part is in another encoding gets a binary patch.
    pub fn diff(&self, from: &TreeId, to: &TreeId, context: u8) -> Result<String> {
        let diff = |options: &[&str]| {
            let mut git = self.git();
            git.args(options).args(["diff-tree", "-r", "--binary", "--no-renames"]);
            git.arg(format!("-U{context}"));
            if !options.is_empty() || context != CONTEXT {
                return git.args([from.as_str(), to.as_str()]).bytes();
            }
            // An export makes two of these for each task, and starting git would be most of that.
            let mut slot = locked(&self.differ);
            let (mut differ, count) = match slot.take().filter(|(_, count)| *count < DIFFS) {
                Some(running) => running,
                None => (Batch::start(git.arg("--stdin"))?, 0),
            };
            let text = differ.diff(from, to)?;
            *slot = Some((differ, count + 1));
            Ok(text)
        };
        let text = match String::from_utf8(diff(&[])?) {
            Ok(text) => return Ok(text),
            Err(error) => error.into_bytes(),
        };
        let binary = diff(&["-c", "diff.default.binary=true"])?;
        let sections = sections(&text).into_iter().zip(sections(&binary));
        let best = sections.map(|(text, binary)| str::from_utf8(text).or(str::from_utf8(binary)));
        Ok(best.collect::<Result<_, _>>()?)
    }

    /// The patch that leads to a tree which is in memory. Nothing is added to the store.
    pub fn diff_to(&self, from: &TreeId, to: &Tree) -> Result<String> {
        let place = self.scratch.folder()?;
        let apart = Self::borrowing(&self.path.join("objects"), self.scratch.clone(), &place)?;
        apart.diff(from, &apart.save(to)?, CONTEXT)
    }

    /// Applies an untrusted patch to the tree `id`. Nothing is added to the store.
    pub fn apply(&self, id: &TreeId, patch: &str) -> Result<Applied> {
        if patch.len() as u64 > PATCH_BYTES {
            return Ok(Applied::Refused(format!("the patch is over {} MiB", PATCH_BYTES / MIB)));
        }
        let mut tree = self.load(id)?;
        let (patch, dropped) = without_empty_binaries(patch.trim_start_matches('\u{feff}'));
        if patch.trim().is_empty() {
            return Ok(Applied::Whole { tree, dropped });
        }
        let stage = self.scratch.folder()?;
        let stage = Stage::new(self, id, &stage)?;
        let patch = match stage.first_that_applies(endings(&patch))? {
            Ok(patch) => patch,
            Err(objection) => return Ok(Applied::Refused(objection)),
        };
        // Some faults of a patch show only now, as do those of the disk.
        if let Err(error) = stage.git().args(APPLY).feed(patch.as_bytes()) {
            let has_room = crate::free_bytes(stage.folder)? > PATCHED_BYTES;
            return if has_room { Ok(Applied::Refused(error.to_string())) } else { Err(error) };
        }

        let changes = ["diff-index", "--cached", "-z", "--no-renames", id.as_str()];
        let changes = stage.git().args(changes).bytes()?;
        let mut fields = changes.split(|&byte| byte == 0);
        let (mut reader, mut room) = (Batch::of_blobs(stage.git())?, PATCHED_BYTES);
        while let (Some(about), Some(path)) = (fields.next(), fields.next()) {
            let Ok(path) = str::from_utf8(path) else { continue };
            let about: Vec<_> = str::from_utf8(about)?.split(' ').collect();
            let [_, mode, _, blob, _] = about[..] else {
                bail!("git listed a change as {about:?}")
            };
            let Ok(mode) = mode.parse() else {
                tree.remove(path);
                continue;
            };
            match reader.read(&BlobId(blob.to_owned()), room) {
                Err(error) if error.kind() == ErrorKind::FileTooLarge => {
                    let limit = PATCHED_BYTES / MIB;
                    return Ok(Applied::Refused(format!("the patch writes over {limit} MiB")));
                }
                content => {
                    let content = content?;
                    room -= content.len() as u64;
                    tree.insert(path, File::new(mode, content));
                }
            }
        }
        Ok(Applied::Whole { tree, dropped })
    }
}

const APPLY: [&str; 3] = ["apply", "--cached", "--whitespace=nowarn"];

/// An index and an object folder of their own, which read through to the store.
struct Stage<'a> {
    objects: &'a Objects,
    folder: &'a Path,
}

impl<'a> Stage<'a> {
    fn new(objects: &'a Objects, id: &TreeId, folder: &'a Path) -> Result<Self> {
        fs::create_dir(folder.join("info"))?;
        let store = objects.path.join("objects");
        fs::write(folder.join("info/alternates"), store.as_os_str().as_encoded_bytes())?;
        let stage = Self { objects, folder };
        stage.git().args(["read-tree", id.as_str()]).bytes()?;
        Ok(stage)
    }

    fn git(&self) -> Command {
        let mut git = self.objects.git();
        git.env("GIT_INDEX_FILE", self.folder.join("index"));
        git.env("GIT_OBJECT_DIRECTORY", self.folder).args(["-c", "core.protectNTFS=false"]);
        git
    }

    /// Why the patch does not apply. This writes nothing, so a full disk cannot be the reason.
    fn objection(&self, patch: &str) -> Result<Option<String>> {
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

    fn first_that_applies(
        &self,
        patches: impl Iterator<Item = String>,
    ) -> Result<Result<String, String>> {
        let mut first_objection = None;
        for patch in patches {
            match self.objection(&patch)? {
                None => return Ok(Ok(patch)),
                objection => first_objection = first_objection.or(objection),
            }
        }
        Ok(Err(first_objection.unwrap_or_default()))
    }
}

/// The patch, then what it may have been before its end was trimmed. Trimming takes the last line
/// end and any blank lines of context, and the hunk's counts say which guess is right.
fn endings(patch: &str) -> impl Iterator<Item = String> {
    let untrimmed = ["\n", "\r\n"].into_iter().flat_map(move |end| {
        (0..=3)
            .map(move |blanks| [patch.trim_end(), end, &format!(" {end}").repeat(blanks)].concat())
    });
    let ended = (!patch.ends_with('\n')).then(|| format!("{patch}\n"));
    [patch.to_owned()].into_iter().chain(ended).chain(untrimmed)
}

/// Splits a patch before each file's header. Inside a hunk, no line starts like one.
fn sections(patch: &[u8]) -> Vec<&[u8]> {
    let (mut sections, mut start, mut at) = (Vec::new(), 0, 0);
    for line in patch.split_inclusive(|&byte| byte == b'\n') {
        if at > 0 && line.starts_with(b"diff --git ") {
            sections.push(&patch[start..at]);
            start = at;
        }
        at += line.len();
    }
    sections.push(&patch[start..]);
    sections
}

/// Plain `git diff` names a stray binary file without its content, and `git apply` refuses that.
fn without_empty_binaries(patch: &str) -> (String, Vec<String>) {
    let (mut kept, mut dropped) = (String::new(), Vec::new());
    for section in sections(patch.as_bytes()) {
        let section = String::from_utf8_lossy(section);
        let mut header = section.lines().take_while(|line| !line.starts_with("@@"));
        let names =
            header.find_map(|line| line.strip_prefix("Binary files ")?.strip_suffix(" differ"));
        match names.filter(|_| section.starts_with("diff --git ")) {
            Some(names) => {
                let old = names.trim_end_matches(" and /dev/null").trim_start_matches("a/");
                dropped.push(names.split_once(" and b/").map_or(old, |(_, new)| new).to_owned());
            }
            None => kept += &section,
        }
    }
    (kept, dropped)
}

#[cfg(test)]
mod tests;
