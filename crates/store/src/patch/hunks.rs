//! Applies the hunks of one file. Every line that a hunk keeps or removes has to be in the file, in
//! its order. Only what ends a line may differ.

use std::collections::HashMap;
use std::ops::Range;

use super::parse::{End, Hunk, Kind, Line};

/// How many lines are compared in the search for a patch's hunks. Real patches need a few thousand.
pub const COMPARISONS: usize = 100_000_000;

/// The error is a sentence for whoever wrote the patch. `comparisons` is how many are left.
pub fn apply(text: &[u8], hunks: &[Hunk<'_>], comparisons: &mut usize) -> Result<Vec<u8>, String> {
    let mut file = File::new(text, comparisons);
    let mut edits = Vec::new();
    for hunk in hunks {
        let start = file.find(hunk)?;
        file.check_whole(hunk, start)?;
        edits.extend(file.edits(hunk, start));
    }
    edits.sort_by_key(|it| (it.lines.start, it.lines.end));
    let (mut patched, mut done) = (Vec::new(), 0);
    let mut push = |line: &[u8]| {
        // A last line without a line feed gets one when another follows it.
        if patched.last().is_some_and(|it| *it != b'\n') {
            patched.extend(line_end(text));
        }
        patched.extend(line);
    };
    for Edit { lines, added, number } in edits {
        let kept = file.lines.get(done..lines.start).ok_or_else(|| {
            format!("line {number} of the patch changes a line that another hunk changes too")
        })?;
        kept.iter().copied().chain(added.iter().map(Vec::as_slice)).for_each(&mut push);
        done = lines.end;
    }
    file.lines[done..].iter().copied().for_each(push);
    Ok(patched)
}

struct Edit {
    lines: Range<usize>,
    added: Vec<Vec<u8>>,
    /// The line of the patch at which it starts.
    number: usize,
}

struct File<'a> {
    /// With their ends.
    lines: Vec<&'a [u8]>,
    /// Where each line stands, by its text without its end. It is filled on first use.
    places: HashMap<&'a [u8], Vec<usize>>,
    comparisons: &'a mut usize,
}

/// The lines that a hunk expects of the file.
fn expected<'h>(hunk: &'h Hunk<'h>) -> Vec<&'h Line<'h>> {
    hunk.lines.iter().filter(|it| it.kind != Kind::Added).collect()
}

fn bare<'a>(line: &Line<'a>) -> &'a [u8] {
    line.text.as_bytes().trim_ascii_end()
}

/// What the first line of `text` ends with.
fn line_end(text: &[u8]) -> &'static [u8] {
    let first = text.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
    if first.ends_with(b"\r\n") { b"\r\n" } else { b"\n" }
}

impl<'a> File<'a> {
    fn new(text: &'a [u8], comparisons: &'a mut usize) -> Self {
        let lines = text.split_inclusive(|&byte| byte == b'\n').collect();
        Self { lines, places: HashMap::new(), comparisons }
    }

    /// How many of the expected lines stand at `start`.
    fn agreement(&mut self, expected: &[&Line<'_>], start: usize) -> Result<usize, String> {
        let own = self.lines.get(start..).unwrap_or_default();
        // An editor shows no byte-order mark, so a patch can lack it.
        let is_same = |(ours, theirs): &(&&[u8], &&Line<'_>)| {
            let ours = ours.trim_ascii_end();
            ours == bare(theirs) || ours.strip_prefix(b"\xef\xbb\xbf") == Some(bare(theirs))
        };
        let count = own.iter().zip(expected).take_while(is_same).count();
        *self.comparisons = self.comparisons.checked_sub(count + 1).ok_or(
            "its hunks are not where their headers say, and fit too many places to search them all",
        )?;
        Ok(count)
    }

    /// The position of a hunk's first line: where its header says, or else the nearest that fits.
    fn find(&mut self, hunk: &Hunk<'_>) -> Result<usize, String> {
        let (expected, header) = (expected(hunk), hunk.line);
        if expected.is_empty() {
            // Such a header names the line before the new ones.
            let start = hunk.start.filter(|it| *it <= self.lines.len());
            return start.or(self.lines.is_empty().then_some(0)).ok_or_else(|| {
                format!("the hunk at line {header} of the patch has no context, and names no line of the file")
            });
        }
        let stated = hunk.start.map(|it| it.saturating_sub(1));
        if let Some(start) = stated
            && self.agreement(&expected, start)? == expected.len()
        {
            return Ok(start);
        }
        let mut tried = Vec::new();
        for start in self.starts(&expected).into_iter().chain(stated) {
            tried.push((self.agreement(&expected, start)?, start));
        }
        let distance = |start: usize| stated.map_or(0, |it| it.abs_diff(start));
        tried.sort_by_key(|(count, start)| (std::cmp::Reverse(*count), distance(*start), *start));
        tried.dedup();
        match tried[..] {
            [(count, first), (other, second), ..]
                if count == expected.len()
                    && other == count
                    && distance(first) == distance(second) =>
            {
                Err(format!(
                    "the hunk at line {header} of the patch fits both line {} and line {} of the file",
                    first + 1,
                    second + 1
                ))
            }
            [(count, start), ..] if count == expected.len() => Ok(start),
            [(count, start), ..] => Err(self.misfit(expected[count], start + count)),
            [] => Err(format!(
                "line {} of the patch expects `{:.120}`, which the file does not have",
                expected[0].number, expected[0].text
            )),
        }
    }

    /// Where a hunk can start, going by the rarest of its lines that the file has.
    fn starts(&mut self, expected: &[&Line<'_>]) -> Vec<usize> {
        if self.places.is_empty() {
            for (at, line) in self.lines.iter().enumerate() {
                self.places.entry(line.trim_ascii_end()).or_default().push(at);
            }
        }
        let found = expected
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some((at, self.places.get(bare(it))?)));
        let rarest = found.min_by_key(|it| it.1.len());
        rarest.map_or(Vec::new(), |(offset, places)| {
            places.iter().filter_map(|it| it.checked_sub(offset)).collect()
        })
    }

    fn misfit(&self, line: &Line<'_>, at: usize) -> String {
        let found = self.lines.get(at).map_or("the file ends before it".to_owned(), |it| match it
            .trim_ascii_end()
        {
            b"" => "that line is blank".to_owned(),
            text => format!("that line is `{:.120}`", String::from_utf8_lossy(text)),
        });
        let (number, text) = (line.number, line.text.trim_end());
        format!(
            "line {number} of the patch expects `{text:.120}` at line {} of the file, and {found}",
            at + 1
        )
    }

    /// A header that promises too much is a miscount, unless the patch breaks off inside a change.
    fn check_whole(&self, hunk: &Hunk<'_>, start: usize) -> Result<(), String> {
        let Some(missing) = hunk.cut_short_by else { return Ok(()) };
        let mut following = self.lines[start + expected(hunk).len()..].iter().take(missing);
        // Trimming a patch takes its last line feed, and any blank lines of context.
        let is_trimmed = following.all(|it| it.trim_ascii().is_empty());
        let is_cut_off = match hunk.lines.last() {
            _ if hunk.lines.iter().all(|it| it.kind == Kind::Context) => true,
            Some(last) if last.kind != Kind::Context => {
                !is_trimmed || missing == 0 && last.end == End::Patch
            }
            _ => false,
        };
        if is_cut_off {
            return Err(format!(
                "the patch is cut off: it ends inside the hunk that starts at its line {}",
                hunk.line
            ));
        }
        Ok(())
    }

    fn edits(&self, hunk: &Hunk<'_>, start: usize) -> Vec<Edit> {
        let (expected, own) = (expected(hunk), &self.lines[start..]);
        let has_return = |line: &[u8]| line.strip_suffix(b"\n").unwrap_or(line).ends_with(b"\r");
        // If the patch ends its lines otherwise than the file does, new lines end as the file's do.
        let is_converted = own.iter().zip(&expected).any(|(ours, theirs)| {
            theirs.end == End::LineFeed && has_return(ours) != theirs.text.ends_with('\r')
        });
        let files_end = own.first().or(self.lines.last()).map_or(&b"\n"[..], |it| line_end(it));
        let written = |line: &Line<'_>| match line.end {
            End::File => line.text.as_bytes().to_vec(),
            End::LineFeed if !is_converted => [line.text.as_bytes(), b"\n"].concat(),
            _ => [line.text.trim_end_matches('\r').as_bytes(), files_end].concat(),
        };
        let (mut edits, mut at) = (Vec::new(), start);
        for run in
            hunk.lines.chunk_by(|a, b| (a.kind == Kind::Context) == (b.kind == Kind::Context))
        {
            let lines = at..at + run.iter().filter(|it| it.kind != Kind::Added).count();
            at = lines.end;
            if run[0].kind != Kind::Context {
                let added = run.iter().filter(|it| it.kind == Kind::Added).map(written).collect();
                edits.push(Edit { lines, added, number: run[0].number });
            }
        }
        edits
    }
}
