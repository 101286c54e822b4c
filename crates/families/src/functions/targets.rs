//! The functions that a model is asked about, and the reading of its answers.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};
use swemill_model::answer::blocks;
use swemill_syntax::mutate::Weighted;
use swemill_syntax::{Code, Edit, Kind, Language, Span, lines};
use swemill_task::{
    Blobs, CandidateId, FamilyName, Mutant, Origin, Recipe, Rejected, Rejection, Tree, digest,
};

use crate::edits::{breaks_syntax, code, excerpt, like};
use crate::sampling;
use crate::shipped;
use crate::telltale::{confession, new_remark};

/// What a model is asked to do with a function's body.
#[derive(Clone, Copy, PartialEq)]
pub enum Request {
    Modify,
    Rewrite,
}

impl Request {
    /// That of its family.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Modify => "modify",
            Self::Rewrite => "rewrite",
        }
    }
}

/// Each is a strategy of `modify`, with the words that a prompt gets.
const MISTAKES: &[(&str, &str)] = &[
    ("boundary", "a boundary, an index or a count that is slightly off"),
    ("condition", "a condition that is too wide or too narrow"),
    ("wrong_value", "a similar variable, field, constant or function in place of the right one"),
    ("missing_step", "a step or a special case that is left out"),
    ("order", "steps or arguments in the wrong order"),
    ("state", "state that is updated too early, too late, or in the wrong place"),
];
/// How often `modify` asks about one function.
const ROUNDS: usize = 3;
/// In bytes.
const LONGEST: usize = 8000;
const CONTEXT: usize = 6000;

/// A function to ask a model about.
pub struct Target {
    /// Its range is the body, and its replacement a stub.
    pub candidate: Mutant,
    request: Request,
    language: &'static Language,
    text: Arc<[u8]>,
    /// Whole lines, from the one with its name.
    lines: Span,
}

/// In the order in which `seed` has them tried.
pub fn targets(
    request: Request,
    tree: &Tree,
    blobs: &dyn Blobs,
    recipe: &Recipe,
    seed: u64,
) -> Result<Vec<Target>> {
    let (mut proposals, mut places) = (Vec::new(), std::collections::HashMap::new());
    for source in shipped::sources(tree, blobs, recipe)? {
        let shipped::Source { path, language, text } = source?;
        let Some(tree) = language.parse(&text) else { continue };
        let (file, code) = (digest([path.as_bytes(), &text]), Code::read(language, &text, &tree));
        for entity in code.entities.iter().filter(|it| it.span.len() <= LONGEST) {
            let own = lines::spans(&text, &entity.span);
            let (Some(stub), Some(last)) = (code.stub(entity), own.last()) else { continue };
            let Some(first) = own.iter().find(|it| declares(&text[(*it).clone()], &entity.name))
            else {
                continue;
            };
            let (span, size) = (first.start..last.end, lines::spans(&text, &stub.span).len());
            let is_unsafe = language.name == "rust"
                && lines::words(&text[span.clone()]).any(|it| it == b"unsafe");
            let (ample, branches) = if request == Request::Rewrite { (6, 5) } else { (1, 1) };
            if stub.span.start < span.start
                || is_unsafe
                || str::from_utf8(&text[span.clone()]).is_err()
            {
                continue;
            }
            let hash = digest([request.name(), &file, &span.start.to_string()]);
            for round in 0..if request == Request::Modify { ROUNDS } else { 1 } {
                let mistake =
                    MISTAKES[(usize::from_str_radix(&hash[..4], 16)? + round) % MISTAKES.len()];
                let origin = Origin {
                    family: FamilyName::new(request.name()),
                    strategy: if request == Request::Modify { mistake.0 } else { "blind" }
                        .to_owned(),
                    path: path.to_owned(),
                    line: lines::number(&text, stub.span.start),
                    entity: entity.name.clone(),
                    tags: entity.tags().into_iter().map(Kind::tag).collect(),
                    complexity: entity.complexity(),
                    model: None,
                };
                let id = CandidateId(digest([&hash, &origin.strategy])[..16].to_owned());
                places.insert(id.clone(), (language, text.clone(), span.clone()));
                let candidate =
                    Mutant { id, origin, range: stub.span.clone(), replacement: stub.text.clone() };
                // A function with few branches is soon written right, and has little room for a subtle bug.
                proposals.push(Weighted {
                    mutant: candidate,
                    weight: [
                        (1.0, size >= ample && entity.complexity() > branches),
                        (0.5, size >= ample.max(2)),
                    ]
                    .iter()
                    .find(|it| it.1)
                    .map_or(0.25, |it| it.0),
                });
            }
        }
    }
    let placed = |candidate: Mutant| {
        places.remove(&candidate.id).map(|(language, text, lines)| Target {
            candidate,
            request,
            language,
            text,
            lines,
        })
    };
    Ok(sampling::spread(proposals, seed).into_iter().filter_map(placed).collect())
}

/// Whether a line can be the one that gives a function its name.
fn declares(line: &[u8], entity: &str) -> bool {
    let name = lines::words(entity.as_bytes()).last();
    !line.trim_ascii_start().starts_with(b"@")
        && !b"#/*".contains(line.trim_ascii_start().first().unwrap_or(&b'#'))
        && lines::words(line).any(|it| Some(it) == name)
}

impl Target {
    /// The variables of its prompt.
    pub fn values(&self) -> Value {
        let Mutant { origin, range, replacement, .. } = &self.candidate;
        let (text, span) = match self.request {
            Request::Rewrite => (
                Edit::replace(range.clone(), replacement).apply(&self.text),
                self.lines.start..self.lines.end + replacement.len() - range.len(),
            ),
            _ => (self.text.to_vec(), self.lines.clone()),
        };
        json!({
            "language": self.language.name,
            "path": origin.path,
            "name": origin.entity,
            "kind": MISTAKES.iter().find(|it| it.0 == origin.strategy).map(|it| it.1),
            "context": excerpt(self.language, &text, std::slice::from_ref(&span), CONTEXT),
            "function": String::from_utf8_lossy(&text[span]).replace("\r\n", "\n"),
        })
    }

    /// The new body. An answer can quote the function before it alters it, so the last one that differs counts.
    pub fn read(&self, answer: &str) -> Result<Vec<u8>, Rejected> {
        let mut codes = Vec::from_iter(blocks(answer).into_iter().map(|it| it.code));
        codes.extend(codes.is_empty().then_some(answer));
        let mut bodies =
            codes.iter().rev().take(8).filter_map(|it| self.body(it).transpose()).peekable();
        let last = bodies.peek().cloned();
        let found =
            bodies.find(|it| !it.as_ref().is_err_and(|it| it.reason == Rejection::Unchanged));
        found
            .or(last)
            .unwrap_or_else(|| Err(Rejection::NoAnswer.because("it does not hold the function")))
    }

    /// `None` if `block` does not hold the function.
    fn body(&self, block: &str) -> Result<Option<Vec<u8>>, Rejected> {
        let (Mutant { origin, range, .. }, old) = (&self.candidate, &*self.text);
        let header = lines::words(&old[self.lines.clone()]).next();
        let given = Vec::from_iter(block.lines());
        let Some(first) = given.iter().position(|it| {
            declares(it.as_bytes(), &origin.entity) && lines::words(it.as_bytes()).next() == header
        }) else {
            return Ok(None);
        };
        let (from, to) = (
            lines::indentation(given[first].as_bytes(), 0),
            String::from_utf8_lossy(lines::indentation(old, self.lines.start)),
        );
        // What closes a class that the answer has put around the function.
        let closes = |line: &&&str| {
            line.trim().is_empty()
                || !line.as_bytes().starts_with(from) && ["}", "};", "end"].contains(&line.trim())
        };
        let own = &given[first..given.len() - given.iter().rev().take_while(closes).count()];
        let moved = own.iter().map(|line| match line.as_bytes().starts_with(from) {
            true => format!("{to}{}\n", &line[from.len()..]),
            false => format!("{line}\n"),
        });
        let spliced = Edit::replace(self.lines.clone(), like(old, &String::from_iter(moved)));
        let new = spliced.apply(old);
        let parsed = self.language.parse(&new).filter(|_| !breaks_syntax(self.language, old, &new));
        let read = parsed.as_ref().map(|tree| Code::read(self.language, &new, tree));
        let named = lines::end(&new, self.lines.start);
        let found = read.as_ref().and_then(|read| {
            let entity = read.entities.iter().find(|it| {
                it.name == origin.entity && it.span.start < named && it.span.end > self.lines.start
            })?;
            Some((entity.span.end, read.stub(entity)?.span))
        });
        let Some((end, body)) = found else { return Err(Rejection::Unparsable.because("")) };

        let (file, after) = (
            String::from_utf8_lossy(old),
            String::from_utf8_lossy(
                &new[lines::end(&new, end - 1).min(self.lines.start + spliced.text.len())
                    ..self.lines.start + spliced.text.len()],
            ),
        );
        confession(
            &String::from_utf8_lossy(&old[self.lines.clone()]),
            &Vec::from_iter(given.iter().copied().filter(|it| !file.contains(it.trim())))
                .join("\n"),
        )?;
        let is_foreign = |line: &&str| {
            !line.trim().starts_with(&self.language.manifest.comment)
                && line.trim() != "..."
                && !file.lines().any(|it| it.trim() == line.trim())
        };
        if let Some(line) = given[..first]
            .iter()
            .copied()
            .chain(after.lines())
            .filter(|it| !it.trim().is_empty())
            .find(is_foreign)
        {
            return Err(Rejection::OutsideEntity.because(line.trim()));
        } else if code(self.language, old, self.lines.start..range.start)
            != code(self.language, &new, self.lines.start..body.start)
        {
            return Err(Rejection::OutsideEntity.because("the signature differs"));
        }
        let edited = Edit::replace(range.clone(), &new[body.clone()]).apply(old);
        if breaks_syntax(self.language, old, &edited) {
            return Err(Rejection::Unparsable.because(""));
        }
        // Indentation is code in some languages.
        let depths = |text: &[u8], span: &Span| {
            Vec::from_iter(
                lines::spans(text, span)
                    .into_iter()
                    .filter(|it| {
                        self.language.manifest.indented && !lines::is_blank(&text[it.clone()])
                    })
                    .map(|it| lines::indentation(text, it.start).len()),
            )
        };
        let (was, is) = (depths(old, range), depths(&new, &body));
        if code(self.language, old, range.clone()) == code(self.language, &new, body.clone())
            && (was == is || was.len() != is.len())
        {
            return Err(Rejection::Unchanged.because(""));
        } else if self.request == Request::Modify {
            new_remark(self.language, &[old], &edited)?;
        }
        Ok(Some(new[body].to_vec()))
    }
}

#[cfg(test)]
mod tests {
    use swemill_task::InMemory;

    use super::*;

    fn edited(language: &str, path: &str, text: &str, answer: &str) -> Result<String, Rejection> {
        let mut tree = Tree::default();
        tree.write(path, text.into());
        let recipe = format!(
            "language='{language}'\ntoolchain=[]\ntest={{runner='x',command='x'}}\npaths={{source=['.'],tests=[]}}"
        );
        let target =
            targets(Request::Modify, &tree, &InMemory, &Recipe::parse(&recipe).unwrap(), 0)
                .unwrap()
                .remove(0);
        let replacement = target.read(answer).map_err(|it| it.reason)?;
        Ok(String::from_utf8(
            Edit::replace(target.candidate.range, replacement).apply(text.as_bytes()),
        )
        .unwrap())
    }

    #[test]
    fn only_the_body_is_taken_and_each_useless_answer_has_its_reason() {
        let file = "import a\r\nclass A:\r\n    @a.b\r\n    def f(self, n=1):\r\n        'Doc.'\r\n        m = n  # why\r\n        return m + 1\r\n";
        let function = "def f(self, n=1):\n    m = n  # why\n    return m + 1\n";
        let (bug, good) = (function.replace('+', "-"), Ok(file.replace('+', "-")));
        for (answer, expected) in [
            (bug.clone(), good.clone()),
            (
                format!(
                    "Sure! It was\n```python\n{function}```\nNow:\n```\n@a.b\n{bug}```\nTry ```f()```\n```\nf(1)\n```"
                ),
                good.clone(),
            ),
            (file.replace('+', "-").replace('\r', ""), good),
            ("I cannot help.".into(), Err(Rejection::NoAnswer)),
            (function.replace("m + 1", "m+1"), Err(Rejection::Unchanged)),
            (function.replace("+ 1", "+ ("), Err(Rejection::Unparsable)),
            (function.replace("n=1", "n=2"), Err(Rejection::OutsideEntity)),
            (format!("import os\n{bug}"), Err(Rejection::OutsideEntity)),
            (format!("{bug}\ndef g():\n    pass"), Err(Rejection::OutsideEntity)),
            (bug.replace("- 1", "- 1  # was plus"), Err(Rejection::CommentsOnBug)),
            (format!("# The bug is here\n{bug}"), Err(Rejection::CommentsOnBug)),
            (bug.replace('m', "buggy_m"), Err(Rejection::CommentsOnBug)),
        ] {
            assert_eq!(edited("python", "a.py", file, &answer), expected, "{answer}");
        }
    }

    #[test]
    fn method_is_taken_out_of_the_block_that_an_answer_puts_around_it() {
        let file = "impl A {\n    /// Adds.\n    pub fn f(n: u8) -> u8 {\n        let m = n;\n        m + 1\n    }\n}\n";
        let bug = file.replace('+', "-");
        assert_eq!(edited("rust", "a.rs", file, &format!("```rust\n{bug}```")), Ok(bug));
    }
}
