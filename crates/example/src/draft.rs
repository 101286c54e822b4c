//! An example that has yet to be run: all the steps that it may need, and the choice among them.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};

use swemill_task::{Claim, ExampleKind, Script};

use crate::code::{STRING_BREAK, indented};
use crate::command::as_printed;
use crate::dialect::Dialect;
use crate::names::Binds;
use crate::project::{FailingTest, Project};
use crate::step::{Need, Place, Source, Step};

/// In bytes. Nobody reads a longer example.
pub const LONGEST: usize = 4000;
/// A table can make it this long for as long as its row is searched.
const LONGEST_WITH_TABLE: usize = 60_000;
/// How many steps that no name leads to are tried.
const MOST_OPTIONAL: usize = 24;

pub struct Draft<'a> {
    pub dialect: &'static dyn Dialect,
    pub test: &'a FailingTest,
    pub kind: ExampleKind,
    /// The last is the one that fails.
    pub steps: Vec<Step>,
    pub claim: Claim,
    /// For an example that is a test, the head of that test.
    pub header: String,
    /// Whether it is a guess where the test fails.
    pub is_guess: bool,
    /// How many rows the table of a loop has, if that has stayed a loop.
    pub kept_rows: usize,
    /// The steps that define each name.
    pub definers: OnceCell<HashMap<String, Vec<usize>>>,
}

/// The numbers of the steps that are kept although no name leads to them.
pub type Extras = BTreeSet<usize>;

impl Draft<'_> {
    /// The steps that `step` takes `name` from.
    fn sources(&self, step: usize, name: &str) -> Vec<usize> {
        let definers = self.definers.get_or_init(|| {
            let mut definers = HashMap::<_, Vec<_>>::new();
            for (at, step) in self.steps.iter().enumerate() {
                step.defines
                    .iter()
                    .for_each(|name| definers.entry(name.clone()).or_default().push(at));
            }
            definers
        });
        let all = Vec::from_iter(
            definers.get(name).into_iter().flatten().copied().filter(|at| *at != step),
        );
        let Some(nearest) = all.iter().rev().find(|at| **at < step).or(all.first()).copied() else {
            return Vec::new();
        };
        if self.dialect.rules().has_overloads && self.steps[nearest].binds == Binds::Definition {
            return all;
        }
        let is_late = self.steps[step].is_late() && !self.steps[nearest].is_import();
        [nearest].into_iter().chain(all.last().copied().filter(|_| is_late)).collect()
    }

    /// The last step and `extras`, with all that they need.
    pub fn kept(&self, extras: &Extras) -> BTreeSet<usize> {
        let numbers = || 0..self.steps.len();
        let always = numbers().filter(|at| self.steps[*at].need == Need::Always);
        let mut open = Vec::from_iter(always.chain(extras.iter().copied()));
        let mut kept = BTreeSet::new();
        while let Some(at) = open.pop() {
            if kept.insert(at) {
                let Step { uses, words, .. } = &self.steps[at];
                open.extend(uses.iter().flat_map(|name| self.sources(at, name)));
                open.extend(
                    numbers()
                        .filter(|it| self.steps[*it].goes_with.iter().any(|it| words.contains(it))),
                );
            }
        }
        kept
    }

    /// Whether these steps do without what only a test has.
    fn stand_alone(&self, kept: &BTreeSet<usize>) -> bool {
        let needs_runner = |at: &usize| {
            let step = &self.steps[*at];
            let is_runners = |name: &&String| {
                self.dialect.rules().runner_names.is_match(name) && !step.defines.contains(name)
            };
            step.source == Source::Runner
                || step.uses.iter().filter(is_runners).any(|it| self.sources(*at, it).is_empty())
        };
        self.kind == ExampleKind::Test || !kept.iter().any(needs_runner)
    }

    fn optional(&self) -> Vec<usize> {
        let needed = self.kept(&Extras::new());
        let is_optional = |at: &usize| self.steps[*at].need != Need::Never && !needed.contains(at);
        let all = (0..self.steps.len()).rev().filter(is_optional).take(4 * MOST_OPTIONAL);
        all.filter(|at| self.stand_alone(&self.kept(&[*at].into()))).take(MOST_OPTIONAL).collect()
    }

    /// What to try first, and then all that may help.
    pub fn choices(&self) -> Vec<Extras> {
        let optional = self.optional();
        let mut likely = Extras::from_iter(
            optional.iter().copied().filter(|at| self.steps[*at].need == Need::Likely),
        );
        loop {
            let kept = self.kept(&likely);
            let is_shared = |at: usize| {
                kept.contains(&at)
                    && (!self.steps[at].is_import() || self.steps[at].source == Source::Library)
            };
            let is_related = |at: &&usize| {
                let step = &self.steps[**at];
                step.need == Need::IfRelated
                    && !kept.contains(at)
                    && step
                        .uses
                        .iter()
                        .any(|name| self.sources(**at, name).into_iter().any(is_shared))
            };
            let Some(related) = optional.iter().find(is_related) else { break };
            likely.insert(*related);
        }
        let all = Extras::from_iter(optional);
        let differs = self.kept(&all) != self.kept(&likely);
        [likely].into_iter().chain(differs.then_some(all)).collect()
    }

    pub fn listing(&self, extras: &Extras) -> Listing {
        Listing(self.kept(extras).into_iter().map(|at| self.steps[at].clone()).collect())
    }

    /// The ways to run it, the most usual first. There are none if it cannot stand alone, or is too long.
    pub fn scripts(&self, project: &Project<'_>, extras: &Extras) -> Vec<Script> {
        if !self.stand_alone(&self.kept(extras)) {
            return Vec::new();
        }
        let finished = |Script { path, code, command }: Script| {
            let [code, command] = [code, command].map(|it| it.replace(STRING_BREAK, "\n"));
            as_printed(Script { path, code, command }, project.recipe)
        };
        let scripts =
            self.dialect.scripts(project, self, self.listing(extras)).into_iter().map(finished);
        let longest = if self.kept_rows > 1 { LONGEST_WITH_TABLE } else { LONGEST };
        scripts.filter(|it| it.size() <= longest).collect()
    }
}

/// What stands around the names of an import, and those names.
type ImportLine<'a> = (Option<&'a (String, String)>, Vec<&'a str>);

/// The steps of one example, in order.
pub struct Listing(pub Vec<Step>);

impl Listing {
    pub fn imports(&self) -> Vec<String> {
        let mut lines: Vec<ImportLine<'_>> = Vec::new();
        for Step { text, around, .. } in
            self.0.iter().filter(|it| it.is_import() && !it.text.is_empty())
        {
            match lines
                .iter_mut()
                .find(|it| it.0 == around.as_ref() && (around.is_some() || it.1 == [text]))
            {
                Some((_, names)) => names.extend((!names.contains(&&**text)).then_some(&**text)),
                None => lines.push((around.as_ref(), vec![text])),
            }
        }
        let line = |(around, names): ImportLine<'_>| {
            let (before, after) = around.cloned().unwrap_or_default();
            format!("{before}{}{after}", names.join(", "))
        };
        lines.into_iter().map(line).collect()
    }

    pub fn definitions(&self) -> String {
        nested(self.0.iter().filter(|it| it.place == Place::Definition), "")
    }

    pub fn statements(&self, margin: &str) -> String {
        nested(self.0.iter().filter(|it| !it.is_import() && it.place != Place::Definition), margin)
    }

    /// An assignment whose declaration has been cut gets `keyword` before it.
    pub fn declare_with(&mut self, keyword: &str) {
        let mut declared = BTreeSet::new();
        for step in &mut self.0 {
            if step.binds == Binds::Assignment
                && step.defines.iter().all(|it| !declared.contains(it))
            {
                step.text = format!("{keyword} {}", step.text);
            }
            declared.extend(step.defines.clone());
        }
    }
}

/// Each opening holds the steps after it. A function or a class has an empty line on each side.
fn nested<'s>(steps: impl DoubleEndedIterator<Item = &'s Step>, margin: &str) -> String {
    let (mut text, mut is_apart) = (String::new(), false);
    for step in steps.rev().filter(|it| !it.text.is_empty()) {
        let stands_apart = step.is_late() && step.text.contains('\n');
        text = match &step.place {
            Place::Opening(closer) => {
                format!("{}\n{}\n{closer}", step.text, indented(&text, margin))
            }
            _ => format!(
                "{}{}{text}",
                step.text,
                if is_apart || stands_apart { "\n\n" } else { "\n" }
            ),
        };
        text.truncate(text.trim_end().len());
        is_apart = stands_apart;
    }
    text
}

/// With an empty line between those that are not empty.
pub fn paragraphs<const N: usize>(parts: [String; N]) -> String {
    Vec::from_iter(parts.into_iter().filter(|it| !it.trim().is_empty())).join("\n\n")
}
