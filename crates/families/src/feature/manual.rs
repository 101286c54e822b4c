//! Takes what is said of a feature out of a project's documentation and comments.

use std::collections::BTreeSet;

use swemill_syntax::{Edit, Language, Span, lines, tokens};

/// The file without the passages that name any of `names`, and those of them that are worth quoting.
/// `None` if it has none.
pub fn without(path: &str, text: &[u8], names: &BTreeSet<&[u8]>) -> Option<(Vec<u8>, Vec<String>)> {
    let is_prose =
        [".md", ".rst", ".adoc", ".mdx"].iter().any(|it| path.to_lowercase().ends_with(it));
    let language = Language::of_path(path);
    if !is_prose && language.is_none() || !lines::words(text).any(|it| names.contains(it)) {
        return None;
    }
    let page = Page { text, lines: lines::spans(text, &(0..text.len())), names };
    let spans = language.map_or_else(|| page.passages(), |it| page.sentences(it));
    // A changelog tells of the past, and a line of a list says little.
    let is_worth_quoting = |it: &String| is_prose && it.trim().contains('\n') && it.len() > 100;
    let is_log = crate::history::is_changelog(path) || path.to_lowercase().contains("upgrad");
    let passages = spans
        .iter()
        .filter(|_| !is_log)
        .map(|it| String::from_utf8_lossy(&text[it.clone()]).trim().replace("\r\n", "\n"));
    let passages = passages.filter(is_worth_quoting).map(|it| quoted(&it)).collect();
    let widened = |span: Span| {
        let is_paragraph = span.start == 0
            || lines::is_blank(&text[lines::start(text, span.start - 1)..span.start]);
        let is_last = lines::is_blank(&text[span.end..]);
        Edit::remove(if is_paragraph && is_prose {
            lines::with_gap(text, span, false, is_last)
        } else {
            span
        })
    };
    (!spans.is_empty())
        .then(|| (Edit::apply_all(spans.into_iter().map(widened).collect(), text), passages))
}

/// Its headings and fences are then none of the statement's.
fn quoted(passage: &str) -> String {
    Vec::from_iter(passage.lines().map(|it| format!("> {it}").trim_end().to_owned())).join("\n")
}

struct Page<'a> {
    text: &'a [u8],
    lines: Vec<Span>,
    names: &'a BTreeSet<&'a [u8]>,
}

impl Page<'_> {
    fn line(&self, at: usize) -> &[u8] {
        self.lines.get(at).map_or(&[], |it| &self.text[it.clone()])
    }

    fn span(&self, lines: &Span) -> Span {
        self.lines[lines.start].start..self.lines[lines.end - 1].end
    }

    /// A name that is a plain word counts only where it is marked as code.
    fn names_it(&self, text: &[u8]) -> bool {
        lines::words(text).filter(|it| self.names.contains(it)).any(|name| {
            let start = name.as_ptr() as usize - text.as_ptr() as usize;
            let (before, after) = (text[..start].last(), text.get(start + name.len()));
            name[1..].iter().any(|it| it.is_ascii_uppercase() || *it == b'_')
                || before.is_some_and(|it| b"`.:@~".contains(it))
                || text[..start].ends_with(b":: ")
                || after.is_some_and(|it| b"(`".contains(it))
        })
    }

    /// What tells the headings of one level, if a heading starts at this line.
    fn heading(&self, at: usize) -> Option<(u8, usize)> {
        let (line, under) = (self.line(at).trim_ascii_end(), self.line(at + 1).trim_ascii_end());
        let marks = line.iter().take_while(|it| **it == b'#').count();
        let is_rule = under.len() >= 3
            && b"=-~^*+".contains(&under[0])
            && under.iter().all(|it| *it == under[0]);
        match line.get(marks) {
            Some(b' ') if marks > 0 => Some((b'#', marks)),
            Some(_) if is_rule && under.len() >= line.len() => Some((under[0], 0)),
            _ => None,
        }
    }

    /// Paragraphs, entries of lists and tables, and blocks of code, as ranges of lines.
    fn blocks(&self) -> Vec<Span> {
        let (mut blocks, mut fence) = (Vec::<Span>::new(), None);
        for at in 0..self.lines.len() {
            let line = self.line(at);
            let bare = line.trim_ascii();
            let marks = bare.iter().take_while(|it| **it == b'`').count();
            let last = blocks.last().cloned().unwrap_or_default();
            let is_entry = [&b"- "[..], b"* ", b"|", b"["].iter().any(|it| bare.starts_with(it));
            // The body of a directive, or the rest of an entry, is indented below its first line.
            let is_inside = lines::indentation(line, 0).len()
                > lines::indentation(self.line(last.start), 0).len();
            let goes_on = fence.is_some()
                || !last.is_empty()
                    && (is_inside
                        || last.end == at && !is_entry && marks < 3 && self.heading(at).is_none());
            fence = match fence {
                Some(open) if marks >= open => None,
                None if marks >= 3 => Some(marks),
                open => open,
            };
            match blocks.last_mut() {
                _ if bare.is_empty() => {}
                Some(last) if goes_on => last.end = at + 1,
                _ => blocks.push(at..at + 1),
            }
        }
        blocks
    }

    fn passages(&self) -> Vec<Span> {
        let blocks = self.blocks();
        let mut goes = vec![false; blocks.len()];
        let text = |at: usize| self.text[self.span(&blocks[at])].trim_ascii();
        let level = |at: usize| self.heading(blocks[at].start);
        for at in (0..blocks.len()).filter(|it| self.names_it(text(*it))) {
            goes[at] = true;
            if let Some(own) = level(at).filter(|_| at > 0) {
                let is_deeper =
                    |other: (u8, usize)| own.0 == b'#' && other.0 == b'#' && other.1 > own.1;
                (at + 1..blocks.len())
                    .take_while(|it| level(*it).is_none_or(is_deeper))
                    .for_each(|it| goes[it] = true);
            }
            // A colon ties a paragraph to the block after it.
            if at > 0 && text(at - 1).ends_with(b":") && text(at).starts_with(b"```") {
                goes[at - 1] = true;
            } else if at + 1 < blocks.len()
                && text(at).ends_with(b":")
                && text(at + 1).starts_with(b"```")
            {
                goes[at + 1] = true;
            }
        }
        // A heading goes with the last block of its section.
        for at in (1..blocks.len()).rev().filter(|it| level(*it).is_some()) {
            let end =
                (at + 1..blocks.len()).find(|it| level(*it).is_some()).unwrap_or(blocks.len());
            let is_leaf = end == blocks.len()
                || level(end).zip(level(at)).is_some_and(|(next, own)| next.1 <= own.1);
            goes[at] |= is_leaf && end > at + 1 && goes[at + 1..end].iter().all(|it| *it);
        }
        let numbers = Vec::from_iter(0..blocks.len());
        let runs = numbers.chunk_by(|a, b| goes[*a] == goes[*b]).filter(|run| goes[run[0]]);
        runs.map(|run| self.span(&(blocks[run[0]].start..blocks[run[run.len() - 1]].end))).collect()
    }

    /// In comments and docstrings, the sentences that have their lines to themselves. Code in
    /// documentation is left to the tests.
    fn sentences(&self, language: &'static Language) -> Vec<Span> {
        let code = tokens(language, self.text);
        let words = |at: usize| {
            let span = self.lines.get(at)?;
            let has_code = code
                .get(code.partition_point(|it| it.span.end <= span.start))
                .is_some_and(|it| it.span.start < span.end);
            let line = self.line(at).trim_ascii();
            let is_edge = [&b"\"\"\""[..], b"'''", b"/*", b"*/", b"```", b">>>"]
                .iter()
                .any(|it| line.windows(it.len()).any(|part| part == *it));
            let marks = line.iter().take_while(|it| b"/!#*".contains(it)).count();
            Some(line[marks..].trim_ascii()).filter(|it| !has_code && !is_edge && !it.is_empty())
        };
        let ends = |at: usize| words(at).is_some_and(|it| it.ends_with(b"."));
        let mut found = Vec::new();
        for at in (1..self.lines.len()).filter(|it| words(*it).is_some_and(|it| self.names_it(it)))
        {
            let first =
                (1..=at).rev().find(|it| words(it - 1).is_none() || ends(it - 1)).unwrap_or(at);
            let last =
                (at..self.lines.len()).take_while(|it| words(*it).is_some()).find(|it| ends(*it));
            let starts = words(first).is_some_and(|it| it[0].is_ascii_uppercase() || it[0] == b'-');
            found.extend(last.filter(|_| starts).map(|last| self.span(&(first..last + 1))));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(path: &str, text: &str) -> (String, Vec<String>) {
        let (text, passages) =
            without(path, text.as_bytes(), &[&b"Span"[..], b"to_days"].into()).unwrap();
        (String::from_utf8(text).unwrap(), passages)
    }

    #[test]
    fn section_entry_and_example_go_and_a_plain_word_stays() {
        let section = "## `Span`\n\nA stretch of time, which knows its start and its end, and can be cut into days.\n\n```py\n# a comment\n\nx = 1\n```\n\n";
        let text = format!(
            "# Times\n\nSpan the years.\n\n- `one`\n- `to_days`, which\n  rounds\n- `two`\n\n{section}## Other\n\nTry:\n\n```py\nto_days(1)\n```\n\nEnd.\n"
        );
        let (rest, passages) = cut("README.md", &text);
        assert_eq!(rest, "# Times\n\nSpan the years.\n\n- `one`\n- `two`\n\n## Other\n\nEnd.\n");
        assert!(passages.len() == 1 && passages[0].starts_with("> ## `Span`\n>\n> A stretch"));
    }

    #[test]
    fn directive_goes_with_its_options_and_its_emptied_heading() {
        let text = "API\n===\n\nSpans\n-----\n\n.. autoclass:: Span\n   :members:\n\nRest\n----\n\n.. autoclass:: Rest\n";
        assert_eq!(cut("docs/api.rst", text).0, "API\n===\n\nRest\n----\n\n.. autoclass:: Rest\n");
    }

    #[test]
    fn comment_loses_the_sentence_that_points_at_the_feature() {
        let text =
            "/// Counts hours.\n/// For longer times, see\n/// [`to_days`].\nfn hours() {}\n";
        assert_eq!(cut("a.rs", text).0, "/// Counts hours.\nfn hours() {}\n");
    }
}
