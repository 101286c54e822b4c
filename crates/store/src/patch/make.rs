//! Makes patches between trees.

use anyhow::Result;
use swemill_task::{Tree, TreeId, Trees, locked};

use super::stage::Stage;
use crate::Objects;
use crate::git::{Batch, Git};

const CONTEXT: u8 = 3;
/// How many diffs one git makes. It keeps every tree that it has read.
const DIFFS: usize = 1000;

pub struct TaskPatches {
    /// From the start tree to the solved tree.
    pub fix: String,
    /// Adds the hidden tests.
    pub tests: String,
}

impl Objects {
    /// Where both patches edit one file, they get as much context as lets them apply in turn.
    pub fn patches(&self, trees: &Trees<TreeId>) -> Result<TaskPatches> {
        let with_context = |lines| -> Result<TaskPatches> {
            let fix = self.diff(&trees.start, &trees.solved, lines)?;
            Ok(TaskPatches { fix, tests: self.diff(&trees.start, &trees.tested, lines)? })
        };
        let usual = with_context(CONTEXT)?;
        let mut headers = usual.fix.lines().filter(|line| line.starts_with("diff --git "));
        if !headers.any(|header| usual.tests.contains(header)) {
            return Ok(usual);
        }
        let stage = Stage::new(self, &trees.start)?;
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
