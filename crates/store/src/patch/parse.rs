//! Reads a unified diff as git, `diff`, editors and models write it.
//!
//! A hunk's header is only a hint: what the hunk holds is read from the first character of its lines.

use std::collections::HashSet;
use std::ops::Range;

/// The part of a patch that is about one file.
#[derive(Default)]
pub struct Section<'a> {
    /// The line of the patch at which it starts, counted from 1.
    pub line: usize,
    /// What follows `diff --git`.
    pub git_names: Option<&'a str>,
    /// git's lines on modes, renames and copies, and a binary patch.
    pub extended: Vec<&'a str>,
    /// What follows `---` and `+++`.
    pub names: Option<(&'a str, &'a str)>,
    pub hunks: Vec<Hunk<'a>>,
}

impl<'a> Section<'a> {
    /// The rest of git's line that starts with `key`.
    pub fn field(&self, key: &str) -> Option<&'a str> {
        self.extended.iter().find_map(|line| line.strip_prefix(key))
    }
}

pub struct Hunk<'a> {
    /// The line of the patch that holds its header.
    pub line: usize,
    /// The file's line at which it says that it starts.
    pub start: Option<usize>,
    pub lines: Vec<Line<'a>>,
    /// How many more of the file's lines its header promises, if the patch ends inside it.
    pub cut_short_by: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Context,
    Removed,
    Added,
}

pub struct Line<'a> {
    pub kind: Kind,
    pub number: usize,
    /// Without its mark and its line feed.
    pub text: &'a str,
    pub end: End,
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    LineFeed,
    /// The patch says that the file ends here with no line feed.
    File,
    /// The patch itself ends here, so the line may have been trimmed.
    Patch,
}

/// The error is a sentence for whoever wrote the patch.
pub fn parse(patch: &str) -> Result<Vec<Section<'_>>, String> {
    let mut reader = Reader::new(patch);
    let mut found = sections(&reader)?;
    if reader.unindent(&found) {
        found = sections(&reader)?;
    }
    if found.is_empty() {
        return Err("the patch is no unified diff: no `---` and `+++` lines name a file".to_owned());
    }
    Ok(found)
}

fn sections<'a>(reader: &Reader<'a>) -> Result<Vec<Section<'a>>, String> {
    let (mut sections, mut at) = (Vec::<Section<'_>>::new(), 0);
    // Whether the lines are still those of a `diff --git` header.
    let mut is_in_header = false;
    while let Some(line) = reader.lines.get(at).map(|it| it.trim_end_matches('\r')) {
        let number = at + 1;
        at += 1;
        if let Some(names) = line.strip_prefix("diff --git ") {
            sections.push(Section { line: number, git_names: Some(names), ..Section::default() });
            is_in_header = true;
        } else if let Some((old, new)) = reader.names_at(at - 1) {
            if !reader.line(at + 1).starts_with("@@") {
                return Err(format!(
                    "{new:.200}: line {} of the patch should start a hunk with `@@`",
                    at + 2
                ));
            }
            if !std::mem::take(&mut is_in_header) {
                sections.push(Section { line: number, ..Section::default() });
            }
            sections.last_mut().into_iter().for_each(|it| it.names = Some((old, new)));
            at += 1;
        } else if line.starts_with("@@") {
            let Some(section) = sections.last_mut() else {
                return Err(format!(
                    "line {number} of the patch starts a hunk, and no `---` and `+++` lines name its file"
                ));
            };
            let region = at..reader.end_of_hunk(at - 1);
            at = region.end;
            let name = section.names.map(|it| it.1).or(section.git_names).unwrap_or_default();
            section
                .hunks
                .push(reader.hunk(region).map_err(|cause| format!("{name:.200}: {cause}"))?);
            is_in_header = false;
        } else if ends_the_diff(line) || line == SIGNATURE {
            is_in_header = false;
        } else if let Some(section) = sections.last_mut().filter(|_| is_in_header) {
            if is_change(line) && section.field("GIT binary patch").is_none() {
                return Err(format!(
                    "{:.200}: line {number} of the patch is a change with no `@@` line above it",
                    section.git_names.unwrap_or_default()
                ));
            }
            section.extended.push(line);
        }
    }
    Ok(sections)
}

/// What `git format-patch` puts below a diff.
const SIGNATURE: &str = "-- ";

/// A code fence, or the start of another mail.
fn ends_the_diff(line: &str) -> bool {
    let hash = line.strip_prefix("From ").and_then(|it| it.get(..40));
    line.starts_with("```")
        || hash.is_some_and(|it| it.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn is_change(line: &str) -> bool {
    line.starts_with(['+', '-'])
}

/// A change that cannot be an item of a list in the words around a diff.
fn is_code_change(line: &str) -> bool {
    is_change(line) && line.strip_prefix("- ").is_none_or(|it| it.starts_with(' '))
}

/// Whether what follows `---` and `+++` reads like the two names of one file.
fn name_one_file(old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(|it| it.split('\t').next().unwrap_or_default());
    [old, new].contains(&"/dev/null") || old.rsplit('/').next() == new.rsplit('/').next()
}

fn is_empty(line: &str) -> bool {
    matches!(line, "" | "\r")
}

/// Whether it can be a line of a hunk. Editors strip the mark from an empty line of context.
fn is_marked(line: &str) -> bool {
    is_empty(line) || line.starts_with([' ', '+', '-', '\\'])
}

/// How many lines of the old file and of the new one.
#[derive(Clone, Copy, Default, PartialEq)]
struct Counts {
    old: usize,
    new: usize,
}

impl Counts {
    fn and(self, line: &str) -> Self {
        Self {
            old: self.old + usize::from(!line.starts_with(['+', '\\'])),
            new: self.new + usize::from(!line.starts_with(['-', '\\'])),
        }
    }
}

/// The first line and the counts of `@@ -12,7 +12,8 @@`.
fn header(line: &str) -> Option<(usize, Counts)> {
    let mut words = line.trim_start_matches('@').split_whitespace();
    let mut range = |mark: char| {
        let range = words.next()?.strip_prefix(mark)?.trim_end_matches('@');
        let (start, count) = range.split_once(',').unwrap_or((range, "1"));
        start.parse().ok().zip(count.parse().ok())
    };
    let ((start, old), (_, new)): ((usize, usize), (usize, usize)) = (range('-')?, range('+')?);
    Some((start, Counts { old, new }))
}

struct Reader<'a> {
    lines: Vec<&'a str>,
    has_last_line_feed: bool,
}

impl<'a> Reader<'a> {
    fn new(patch: &'a str) -> Self {
        let mut lines = Vec::from_iter(patch.split_terminator('\n'));
        // A diff of CRLF files has headers that end in LF, unless the patch itself was converted.
        let ended = patch.split_inclusive('\n').filter(|it| it.ends_with('\n'));
        if ended.into_iter().all(|it| it.ends_with("\r\n")) {
            lines.iter_mut().for_each(|it| *it = it.strip_suffix('\r').unwrap_or(it));
        }
        Self { lines, has_last_line_feed: patch.ends_with('\n') }
    }

    /// Takes the indentation off each diff that stands outside the hunks of `sections`, as one does
    /// in a list of Markdown. Returns whether there was any.
    fn unindent(&mut self, sections: &[Section<'_>]) -> bool {
        let hunks = sections.iter().flat_map(|it| &it.hunks);
        let taken =
            HashSet::<usize>::from_iter(hunks.flat_map(|it| &it.lines).map(|it| it.number - 1));
        let mut indentation = "";
        let mut has_any = false;
        for at in 0..self.lines.len() {
            let line = self.lines[at];
            let text = line.trim_start_matches([' ', '\t']);
            let starts_diff = text.starts_with("diff --git ")
                || text.starts_with("--- ") && self.line(at + 1).trim_start().starts_with("+++ ");
            if !line.starts_with(indentation) && !line.trim().is_empty() {
                indentation = "";
            }
            if indentation.is_empty() && starts_diff && !taken.contains(&at) {
                indentation = &line[..line.len() - text.len()];
            }
            if !indentation.is_empty() {
                self.lines[at] = line.strip_prefix(indentation).unwrap_or(text);
                has_any = true;
            }
        }
        has_any
    }

    fn line(&self, at: usize) -> &'a str {
        self.lines.get(at).copied().unwrap_or_default()
    }

    fn names_at(&self, at: usize) -> Option<(&'a str, &'a str)> {
        let name = |at, mark| Some(self.line(at).strip_prefix(mark)?.trim_end_matches('\r'));
        name(at, "--- ").zip(name(at + 1, "+++ "))
    }

    /// Where the next hunk or file starts.
    fn end_of_hunk(&self, start: usize) -> usize {
        let promised = header(self.line(start)).map(|it| it.1);
        let mut counts = Counts::default();
        // The fences before this line are context that has lost its mark, as in a file of Markdown.
        let mut goes_on_to = start;
        for at in start + 1..self.lines.len() {
            let line = self.line(at);
            // Removing `-- a` and adding `++ b` reads like the start of a file.
            let completes = promised == Some(counts.and(line).and(self.line(at + 1)));
            let starts_file = self.line(at + 2).starts_with("@@")
                && self
                    .names_at(at)
                    .is_some_and(|(old, new)| !completes || name_one_file(old, new));
            let is_whole = promised.is_some_and(|it| counts.old >= it.old && counts.new >= it.new);
            if line.starts_with("```") && !is_whole && goes_on_to < at {
                goes_on_to = self.next_change(at).unwrap_or(start);
            }
            let is_signature = line == SIGNATURE
                && (promised == Some(counts) || self.line(at + 1).starts_with(char::is_numeric));
            if starts_file
                || is_signature
                || line.starts_with("@@")
                || line.starts_with("diff --git ")
                || ends_the_diff(line) && goes_on_to < at
            {
                return at;
            }
            counts = counts.and(line);
        }
        self.lines.len()
    }

    /// The next line that changes code, unless another hunk or file starts before it.
    fn next_change(&self, from: usize) -> Option<usize> {
        let is_in_hunk = |at: &usize| {
            let line = self.line(*at);
            !line.starts_with("@@")
                && !line.starts_with("diff --git ")
                && self.names_at(*at).is_none()
        };
        (from..self.lines.len()).take_while(is_in_hunk).find(|at| is_code_change(self.line(*at)))
    }

    /// `region` is what follows a header, up to the next.
    fn hunk(&self, region: Range<usize>) -> Result<Hunk<'a>, String> {
        let (start, promised) = header(self.line(region.start - 1)).unzip();
        let all = &self.lines[region.clone()];
        let body = &all[..body_length(all, promised)];
        let mut lines = Vec::<Line<'_>>::new();
        for (text, number) in body.iter().zip(region.start + 1..) {
            let (kind, text) = match text.split_at_checked(1) {
                Some(("\\", _)) => {
                    lines.last_mut().into_iter().for_each(|it| it.end = End::File);
                    continue;
                }
                Some(("+", text)) => (Kind::Added, text),
                Some(("-", text)) => (Kind::Removed, text),
                Some((" ", text)) => (Kind::Context, text),
                _ => (Kind::Context, *text),
            };
            let is_unended = number == self.lines.len() && !self.has_last_line_feed;
            let end = if is_unended { End::Patch } else { End::LineFeed };
            lines.push(Line { kind, number, text, end });
        }
        let counts = body.iter().fold(Counts::default(), |counts, line| counts.and(line));
        // Words after a hunk are ignored, unless they can be the new lines that its header still counts.
        let rest = &all[body.len()..];
        let lacking = promised.map_or(0, |it| {
            it.new.saturating_sub(counts.new).saturating_sub(it.old.saturating_sub(counts.old))
        });
        if let Some(at) = rest.iter().position(|it| !it.trim().is_empty())
            && (1..=rest.len()).contains(&lacking)
        {
            return Err(format!(
                "line {} of the patch does not start with `+`, and the header at line {} counts it as new",
                region.start + body.len() + at + 1,
                region.start
            ));
        }
        let is_last = self.lines[region.start + body.len()..].iter().all(|it| it.trim().is_empty());
        let cut_short_by = promised
            .filter(|it| is_last && (it.old > counts.old || it.new > counts.new))
            .map(|it| it.old.saturating_sub(counts.old));
        Ok(Hunk { line: region.start, start, lines, cut_short_by })
    }
}

/// How many of the lines after a header are the hunk's. No change is ever left out.
fn body_length(lines: &[&str], promised: Option<Counts>) -> usize {
    let last_code = lines.iter().rposition(|it| is_code_change(it)).unwrap_or(0);
    let prose = (last_code + 1..lines.len())
        .find(|at| is_empty(lines[at - 1]) && !is_marked(lines[*at]))
        .unwrap_or(lines.len());
    let lines = &lines[..prose];
    let changed = lines.iter().rposition(|it| is_change(it)).map_or(0, |at| at + 1);
    let marked = changed + lines[changed..].iter().take_while(|it| is_marked(it)).count();

    let mut counts = Counts::default();
    for (at, line) in lines[..marked].iter().enumerate() {
        counts = counts.and(line);
        let is_whole =
            at + 1 >= changed && !lines.get(at + 1).is_some_and(|it| it.starts_with('\\'));
        if is_whole && promised == Some(counts) {
            return at + 1;
        }
    }
    marked - lines[..marked].iter().rev().take_while(|it| is_empty(it)).count()
}
