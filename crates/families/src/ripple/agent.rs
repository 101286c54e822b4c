//! What a model is shown, and can do, to design a change of contract itself.

use anyhow::Result;
use serde_json::{Value, json};
use swemill_model::answer::{fenced, shortened, tagged};
use swemill_syntax::{Hunk, hunks, lines};
use swemill_task::{
    Blobs, CandidateId, FamilyName, Mutant, Rejected, Rejection, Tree, unless_rejected,
};

use super::edits::NAME;
use crate::edits::{apply, excerpt};
use crate::graph::Graph;
use crate::telltale::{confession, new_remark};

/// In bytes: of the symbol's file, and of one other symbol.
const SHOWN: (usize, usize) = (6000, 2500);
const CALLERS: usize = 6;

pub struct Designer<'a> {
    pub graph: &'a Graph<'a>,
    pub symbol: usize,
    pub tree: &'a Tree,
    pub blobs: &'a dyn Blobs,
}

impl Designer<'_> {
    /// The variables of its prompt.
    pub fn values(&self) -> Value {
        let (graph, own) = (self.graph, &self.graph.symbols[self.symbol]);
        let is_home = |at: &usize| graph.symbols[*at].path == own.path;
        let users = graph.closure([self.symbol], |it| {
            Vec::from_iter(it.users.iter().copied().filter(|_| it.path == own.path))
        });
        let file = &graph.files[own.path];
        json!({
            "language": file.language.name,
            "path": own.path,
            "name": own.name,
            "context": excerpt(file.language, &file.text, std::slice::from_ref(&own.span), SHOWN.0),
            "callers": Vec::from_iter(users.iter().filter(|it| !is_home(it)).take(CALLERS).map(|it| self.show(*it))),
        })
    }

    fn show(&self, at: usize) -> String {
        let (symbol, graph) = (&self.graph.symbols[at], self.graph);
        let (file, users) = (
            &graph.files[symbol.path],
            symbol.users.iter().take(12).map(|it| &*graph.symbols[*it].name),
        );
        let code = String::from_utf8_lossy(
            &file.text[lines::start(&file.text, symbol.span.start)..symbol.span.end],
        )
        .replace("\r\n", "\n");
        let users = Some(Vec::from_iter(users).join(", "))
            .filter(|it| !it.is_empty())
            .map(|it| format!(", used by {it}"));
        format!(
            "`{}` in {}{}:\n\n{}",
            symbol.name,
            symbol.path,
            users.unwrap_or_default(),
            fenced(&shortened(&code, SHOWN.1), file.language.name)
        )
    }

    /// The candidate that an answer's edits give. The detail of a rejection is what the model is told.
    pub fn read(&self, answer: &str, id: &CandidateId) -> Result<Result<Mutant, Rejected>> {
        let (own, wanted) = (&self.graph.symbols[self.symbol], tagged(answer, "read"));
        if !wanted.is_empty() && tagged(answer, "edit").is_empty() {
            let found = wanted.iter().flat_map(|it| {
                self.graph.named(lines::words(it.as_bytes()).last().unwrap_or_default())
            });
            let shown = Vec::from_iter(found.take(CALLERS).map(|it| self.show(*it))).join("\n\n");
            return Ok(Err(Rejection::OutOfSteps.because(if shown.is_empty() {
                "The project's source defines no such name.".to_owned()
            } else {
                shown
            })));
        }
        let (file, mut files) = (
            &self.graph.files[own.path],
            unless_rejected!(apply(answer, self.tree, self.blobs, &|it| it == own.path)?),
        );
        let new = files.remove(own.path).unwrap_or_default();
        unless_rejected!(new_remark(file.language, &[&file.text], &new));
        unless_rejected!(confession(
            &String::from_utf8_lossy(&file.text),
            &String::from_utf8_lossy(&new)
        ));
        let whole = hunks(&file.text, &new).into_iter().reduce(|first, last| Hunk {
            old: first.old.start..last.old.end,
            new: first.new.start..last.new.end,
        });
        let inside = lines::start(&file.text, own.span.start)..lines::end(&file.text, own.span.end);
        let Some(hunk) = whole.filter(|it| swemill_syntax::encloses(&inside, &it.old)) else {
            return Ok(Err(Rejection::OutsideEntity.because(format!("Edit only `{}`.", own.name))));
        };
        let origin =
            self.graph.origin(FamilyName::new(NAME), "designed", self.symbol, hunk.old.start);
        Ok(Ok(Mutant {
            id: id.clone(),
            origin,
            range: hunk.old,
            replacement: new[hunk.new].to_vec(),
        }))
    }
}
