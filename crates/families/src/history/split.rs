//! Splits a change into its fix and its tests.

use anyhow::Result;
use swemill_store::Difference;
use swemill_syntax::{Language, hunks, lines};
use swemill_task::{Blobs, File, Mode, Rejected, Rejection};

use super::inline;

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Source,
    Test,
    /// It goes with the tests, since the grader takes it from the task, and is none.
    Setting,
    /// It goes with the fix, and is no source.
    Other,
}

/// Each part leads from the parent's files.
#[derive(Default)]
pub struct Split {
    /// The source files of the fix, each with the lines that it adds and removes.
    pub source: Vec<(Difference, usize)>,
    pub other: Vec<Difference>,
    pub tests: Vec<Difference>,
}

#[derive(Clone, Copy)]
pub struct Size {
    pub files: usize,
    pub lines: usize,
}

impl Split {
    pub fn size(&self) -> Size {
        Size { files: self.source.len(), lines: self.source.iter().map(|it| it.1).sum() }
    }

    /// The file with most of the fix.
    pub fn main(&self) -> Option<&Difference> {
        self.source
            .iter()
            .rev()
            .max_by_key(|it| (it.0.old.is_some() && it.0.new.is_some(), it.1))
            .map(|it| &it.0)
    }
}

pub fn split(
    differences: Vec<Difference>,
    part: &dyn Fn(&str) -> Part,
    most: Size,
    blobs: &dyn Blobs,
) -> Result<Result<Split, Rejected>> {
    let (mut split, mut source, mut has_tests) = (Split::default(), Vec::new(), false);
    for it in differences {
        let part = part(&it.path);
        has_tests |= part == Part::Test && it.new.is_some();
        match part {
            Part::Source => source.push(it),
            Part::Test | Part::Setting => split.tests.push(it),
            Part::Other => split.other.push(it),
        }
    }
    let inline =
        |it: &Difference| Language::of_path(&it.path).filter(|it| it.manifest.inline_tests);
    let too_large = |count, what| Ok(Err(Rejection::TooLarge.because(format!("{count} {what}"))));
    if source.is_empty() {
        return Ok(Err(Rejection::NoSourceChange.because("")));
    } else if !has_tests && source.iter().all(|it| inline(it).is_none()) {
        return Ok(Err(Rejection::NoTestChange.because("")));
    } else if source.len() > most.files.saturating_mul(2) {
        // Some may turn out to change only tests, but not half.
        return too_large(source.len(), "files");
    }

    for mut it in source {
        let read = |file: &Option<File>| {
            file.as_ref().filter(|it| it.mode != Mode::Symlink).map(|it| blobs.read(it)).transpose()
        };
        let (old, mut new) = (read(&it.old)?, read(&it.new)?);
        if let (Some(language), Some(before), Some(after), Some(from), Some(to)) =
            (inline(&it), &old, &new, &it.old, &it.new)
            && may_change_tests(before, after)
            && let Some([fixed, tested]) = inline::split(language, before, after)
        {
            has_tests = true;
            if fixed == **before && from.mode == to.mode {
                split.tests.push(it);
                continue;
            }
            split.tests.push(Difference { new: Some(File::new(from.mode, tested)), ..it.clone() });
            it.new = Some(File::new(to.mode, &*fixed));
            new = Some(fixed.into());
        }
        let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
        let changed = hunks(&old, &new)
            .into_iter()
            .map(|it| lines::spans(&old, &it.old).len() + lines::spans(&new, &it.new).len());
        split.source.push((it, changed.sum()));
    }
    match split.size() {
        Size { files: 0, .. } => Ok(Err(Rejection::NoSourceChange.because(""))),
        _ if !has_tests => Ok(Err(Rejection::NoTestChange.because(""))),
        Size { files, .. } if files > most.files => too_large(files, "files"),
        Size { lines, .. } if lines > most.lines => too_large(lines, "lines"),
        _ => Ok(Ok(split)),
    }
}

/// Spares most files the parser: the texts differ after the first sign of a test in either.
fn may_change_tests(old: &[u8], new: &[u8]) -> bool {
    let from_tests = |text: &'_ [u8]| {
        let is_sign = |line: &&[u8]| {
            line.trim_ascii_start().starts_with(b"#") && line.windows(4).any(|it| it == b"test")
        };
        Vec::from_iter(
            text.split(|&byte| byte == b'\n').skip_while(|line| !is_sign(line)).flatten().copied(),
        )
    };
    from_tests(old) != from_tests(new)
}
