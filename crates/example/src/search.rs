//! Runs drafts until one shows the bug, and then cuts it down by running the cuts.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use swemill_leak::Answer;
use swemill_task::{Claim, Example, ExampleKind, Relation, Script, ScriptRun, ScriptRunner, Tree};

use crate::dialect::{self, Rules};
use crate::draft::{Draft, Extras, LONGEST};
use crate::pattern::regex;
use crate::project::{FailingTest, Project};
use crate::step::{Source, Step};
use crate::table::Table;
use crate::walk::{Choice, Unrolling, Walk};
use crate::{command, output, python};

/// How many failing tests are read.
const READ: usize = 8;
/// The ways to read them, in turn, each with how many of the best drafts are tried.
const ROUNDS: [(Unrolling, usize, usize); 7] = [
    (Unrolling::Inline, 0, 4),
    (Unrolling::Inline, 1, 2),
    (Unrolling::Keep, 0, 2),
    (Unrolling::Declare, 0, 1),
    (Unrolling::Inline, 2, 2),
    (Unrolling::Inline, 3, 1),
    (Unrolling::Inline, 4, 1),
];
/// How many runs go to finding each kind of example, and how many to cuts. Compiling halves both.
const RUNS: (usize, usize) = (24, 12);
/// How many of those a run that does not end counts as.
const ENDLESS: usize = 8;

/// A script with one of these words can use the project without naming any of it.
const STARTS_PROGRAMS: [&str; 8] =
    ["subprocess", "system", "exec", "execSync", "execFileSync", "spawn", "spawnSync", "Command"];
/// How often more a script that starts a thread has to fail, since it can end before that thread does.
const RACES: usize = 4;
static STARTS_THREAD: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?m)^\s*go (?:func\b|[\w.]+\()|thread::spawn|\bThread\(|\.submit\(|runAsync\(")
});

pub struct Search<'a> {
    project: &'a Project<'a>,
    runner: &'a mut dyn ScriptRunner,
    /// The tree on which the example has to fail.
    broken: &'a Tree,
    answer: &'a Answer,
    tried: BTreeSet<(String, String)>,
    runs: usize,
    /// Whether the last run was on the solved tree. The next starts there, which saves a build.
    is_on_solved: bool,
    /// Which of a language's ways to start a script has not been ruled out.
    way: usize,
}

enum Trial {
    /// With the output on the broken tree.
    Shows(String),
    NeedsAnotherWay,
    Fails,
}

/// One for each site. A test whose subtest fails says nothing itself, and so comes after the others.
fn distinct(tests: &[FailingTest]) -> Vec<&FailingTest> {
    let mut sites = BTreeSet::new();
    let (silent, telling): (Vec<_>, Vec<_>) =
        tests.iter().partition(|it| it.failure.message.trim().is_empty());
    telling.into_iter().chain(silent).filter(|it| sites.insert(&it.site)).collect()
}

/// The drafts of some tests, the one that would read best first.
fn drafts<'t>(
    project: &Project<'_>,
    tests: &'t [FailingTest],
    choice: Choice,
    answer: &Answer,
) -> Vec<Draft<'t>> {
    let distinct = distinct(tests);
    let rated = |test: &&'t FailingTest| {
        let dialect = dialect::for_test(project, test)
            .filter(|it| choice.kind != ExampleKind::Test || it.rules().has_test_form)?;
        let draft = Walk::draft(project, dialect, test, choice, None)?;
        let extras = draft.choices().swap_remove(0);
        let script = draft.scripts(project, &extras).into_iter().next()?;
        let listing = draft.listing(&extras);
        let claim = draft.claim(project, &listing);
        let uses = |source| listing.0.iter().any(|it| it.source == source);
        let flaws = [
            (500, uses(Source::Internal) || script.code.contains("._")),
            (400, uses(Source::Tests)),
            (300, claim.subject.is_empty()),
            (150, !claim.stands_alone),
            (150, claim.relation == Relation::Holds),
            (50, claim.relation != Relation::Equals),
            (50, draft.is_guess),
        ];
        let cost = script.size() + flaws.iter().filter(|it| it.1).map(|it| it.0).sum::<usize>();
        answer
            .told_by(&format!("{}\n{}", script.code, script.command))
            .is_none()
            .then_some((cost, draft))
    };
    let mut rated = Vec::from_iter(
        distinct.iter().step_by(distinct.len().div_ceil(READ).max(1)).filter_map(rated),
    );
    rated.sort_by_key(|it| it.0);
    rated.into_iter().map(|it| it.1).collect()
}

/// Whether an example may be found for one of these tests, as far as reading them tells.
pub fn may_find(project: &Project<'_>, tests: &[FailingTest], answer: &Answer) -> Result<bool> {
    let choice = Choice::of(ExampleKind::Script);
    let has_draft = !project.is_python() || !drafts(project, tests, choice, answer).is_empty();
    project.check_reads().map(|()| has_draft)
}

impl<'a> Search<'a> {
    pub fn new(
        project: &'a Project<'a>,
        runner: &'a mut dyn ScriptRunner,
        broken: &'a Tree,
        answer: &'a Answer,
    ) -> Self {
        runner.reset();
        Self {
            project,
            runner,
            broken,
            answer,
            tried: BTreeSet::new(),
            runs: 0,
            is_on_solved: false,
            way: 0,
        }
    }

    /// The best kind of example that any of `tests` gives. `hidden` holds all the task's failing tests.
    pub fn find(
        mut self,
        tests: &[FailingTest],
        hidden: &[FailingTest],
    ) -> Result<Option<Example>> {
        let mut found = self.of_drafts(tests, ExampleKind::Script)?;
        let is_python = self.project.is_python();
        if found.is_none() {
            found = if is_python {
                self.of_recorded_calls(tests)?
            } else {
                self.of_drafts(tests, ExampleKind::Test)?
            };
        }
        // Python has no private code and needs no loader. Real changes are too scarce to be strict with.
        if found.is_none() && (!is_python || self.project.is_real) && !self.project.lacks_feature {
            found = self.of_commands(tests, hidden)?;
        }
        self.project.check_reads()?;
        Ok(found)
    }

    /// A script that may write files leaves none for the next run.
    fn run(&mut self, script: &Script, is_solved: bool) -> Result<ScriptRun> {
        let run = self
            .runner
            .run(if is_solved { &self.project.trees.solved } else { self.broken }, script)?;
        self.runs += if run.passed.is_some() { 1 } else { ENDLESS };
        self.is_on_solved = is_solved;
        if may_write_files(script) {
            self.runner.reset();
        }
        Ok(run)
    }

    fn trial(&mut self, script: &Script, rules: Option<&Rules>) -> Result<Trial> {
        let mut shown = String::new();
        for is_solved in [self.is_on_solved, !self.is_on_solved] {
            let run = self.run(script, is_solved)?;
            // Without a real change, the code that uses its new names does not even load.
            let rules =
                rules.filter(|_| run.passed == Some(false) && (is_solved || !self.project.is_real));
            if rules.is_some_and(|it| {
                it.another_way.as_ref().is_some_and(|it| it.is_match(&run.output))
            }) {
                return Ok(Trial::NeedsAnotherWay);
            } else if run.passed != Some(is_solved)
                || rules.is_some_and(|it| it.invalid.is_match(&run.output))
            {
                return Ok(Trial::Fails);
            } else if !is_solved {
                shown = run.output;
            }
        }
        for _ in 0..if starts_thread(script) { RACES } else { 0 } {
            if self.run(script, false)?.passed != Some(false) {
                return Ok(Trial::Fails);
            }
        }
        Ok(Trial::Shows(shown))
    }

    /// The example of these steps, if they show the bug and do not give the fix away.
    fn attempt(&mut self, draft: &Draft<'_>, extras: &Extras) -> Result<Option<Example>> {
        let is_librarys = |it: &Step| {
            [Source::Library, Source::Internal, Source::Tests].contains(&it.source)
                || it
                    .words
                    .iter()
                    .any(|it| self.project.vocabulary.has(it) || STARTS_PROGRAMS.contains(&&**it))
        };
        let listing = draft.listing(extras);
        if !listing.0.iter().any(is_librarys) {
            return Ok(None);
        }
        let scripts = draft.scripts(self.project, extras);
        while let Some(script) = scripts.get(self.way) {
            if !self.tried.insert((script.code.clone(), script.command.clone())) {
                break;
            }
            match self.trial(script, Some(draft.dialect.rules()))? {
                Trial::NeedsAnotherWay if self.way + 1 < scripts.len() => self.way += 1,
                Trial::Shows(output) => {
                    let claim = draft.claim(self.project, &listing);
                    return Ok(self.example(draft.kind, script, &output, draft.test, claim));
                }
                _ => break,
            }
        }
        Ok(None)
    }

    fn example(
        &self,
        kind: ExampleKind,
        script: &Script,
        output: &str,
        test: &FailingTest,
        claim: Claim,
    ) -> Option<Example> {
        let example =
            Example { kind, script: script.clone(), output: test.failure.message.clone(), claim };
        output::with_output(example, output, self.answer)
    }

    fn limit(&self, draft: &Draft<'_>, runs: usize) -> usize {
        let is_slow = draft.dialect.rules().compiles || draft.kind == ExampleKind::Test;
        let runs = if self.project.lacks_feature { runs / 2 } else { runs };
        if is_slow { runs / 2 } else { runs }
    }

    fn of_draft(&mut self, draft: &Draft<'_>) -> Result<Option<Example>> {
        for extras in draft.choices() {
            if let Some(whole) = self.attempt(draft, &extras)? {
                // A cut could take out the step that waits for a thread.
                let stays_whole = self.project.lacks_feature || starts_thread(&whole.script);
                let cut = if stays_whole { None } else { self.cut(draft, extras)? };
                return Ok(Some(cut.unwrap_or(whole)));
            }
        }
        Ok(None)
    }

    /// Takes out all the optional steps that can go: together, in halves, and then one by one.
    fn cut(&mut self, draft: &Draft<'_>, mut extras: Extras) -> Result<Option<Example>> {
        let (mut best, last_run) = (None, self.runs + self.limit(draft, RUNS.1));
        let mut open = vec![Vec::from_iter(extras.iter().copied())];
        while let Some(group) = open.pop().filter(|_| self.runs < last_run) {
            let rest = &extras - &BTreeSet::from_iter(group.iter().copied());
            let is_same = draft.kept(&rest) == draft.kept(&extras);
            let cut = if is_same { None } else { self.attempt(draft, &rest)? };
            if cut.is_some() || is_same {
                (extras, best) = (rest, cut.or(best));
            } else if group.len() > 1 {
                open.extend(
                    group
                        .chunks(if group.len() > 4 { group.len().div_ceil(2) } else { 1 })
                        .rev()
                        .map(<[_]>::to_vec),
                );
            }
        }
        Ok(best)
    }

    /// Halves the table of a loop until the row that fails is left, and then unrolls that one.
    fn with_one_row(&mut self, draft: &Draft<'_>, whole: Example) -> Result<Example> {
        let Some(table) = Table::find(&whole.script, draft.kept_rows) else { return Ok(whole) };
        let mut rows = 0..draft.kept_rows;
        while rows.len() > 1 {
            let middle = rows.start.midpoint(rows.end);
            let fails = self.run(&table.with(&(rows.start..middle)), false)?.passed == Some(false);
            rows = if fails { rows.start..middle } else { middle..rows.end };
        }
        let choice = Choice { row: Some(rows.start), ..Choice::of(draft.kind) };
        let unrolled = Walk::draft(self.project, draft.dialect, draft.test, choice, None);
        if let Some(example) = unrolled.map(|it| self.of_draft(&it)).transpose()?.flatten() {
            return Ok(example);
        }
        let script = table.with(&rows);
        Ok(match self.trial(&script, Some(draft.dialect.rules()))? {
            Trial::Shows(output) => self
                .example(draft.kind, &script, &output, draft.test, whole.claim.clone())
                .unwrap_or(whole),
            _ => whole,
        })
    }

    fn of_drafts(&mut self, tests: &[FailingTest], kind: ExampleKind) -> Result<Option<Example>> {
        let first_run = self.runs;
        self.way = 0;
        for (unrolling, guess, count) in ROUNDS {
            for draft in drafts(
                self.project,
                tests,
                Choice { unrolling, guess, ..Choice::of(kind) },
                self.answer,
            )
            .iter()
            .take(count)
            {
                if self.runs >= first_run + self.limit(draft, RUNS.0) {
                    return Ok(None);
                }
                let example =
                    self.of_draft(draft)?.map(|it| self.with_one_row(draft, it)).transpose()?;
                if let Some(example) = example.filter(|it| it.script.size() <= LONGEST) {
                    return Ok(Some(example));
                }
            }
        }
        Ok(None)
    }

    fn of_recorded_calls(&mut self, tests: &[FailingTest]) -> Result<Option<Example>> {
        let trees = self.project.trees;
        let mut tested = self.broken.clone();
        trees
            .start
            .differences(&trees.tested)
            .iter()
            .filter(|it| self.project.layout.is_test(it))
            .for_each(|it| tested.take_from(&trees.tested, it));
        let choice = Choice::of(ExampleKind::RecordedCall);
        let mut sites = BTreeSet::new();
        for test in tests.iter().filter(|it| sites.insert(&it.site)).take(2) {
            for code in python::recorded::calls(self.project, self.runner, &tested, test)? {
                let draft = Walk::draft(self.project, &python::Python, test, choice, Some(code));
                if let Some(example) = draft.map(|it| self.of_draft(&it)).transpose()?.flatten() {
                    return Ok(Some(example));
                }
            }
        }
        Ok(None)
    }

    fn of_commands(
        &mut self,
        tests: &[FailingTest],
        hidden: &[FailingTest],
    ) -> Result<Option<Example>> {
        let hidden = Vec::from_iter(BTreeSet::from_iter(hidden.iter().map(|it| &it.site)));
        let tests = distinct(tests).into_iter().take(READ);
        let mut all = Vec::from_iter(tests.flat_map(|test| {
            command::commands(self.project, test, &hidden, self.answer)
                .into_iter()
                .map(move |it| (test, it))
        }));
        all.retain(|it| self.answer.told_by(&it.1[0].command).is_none());
        all.sort_by_key(|it| it.1[0].command.len());
        let last_run = self.runs + RUNS.0 / 2;
        for (test, ways) in all {
            for script in &ways {
                // Most ways that do not work pass with the bug.
                self.is_on_solved = false;
                if self.runs >= last_run {
                    return Ok(None);
                } else if let Trial::Shows(output) = self.trial(script, None)? {
                    let claim = command::claim(self.project, script);
                    match self.example(ExampleKind::Command, script, &output, test, claim) {
                        Some(example) => return Ok(Some(example)),
                        None => break,
                    }
                }
            }
        }
        Ok(None)
    }
}

fn starts_thread(script: &Script) -> bool {
    STARTS_THREAD.is_match(&script.code) || STARTS_THREAD.is_match(&script.command)
}

fn may_write_files(script: &Script) -> bool {
    const WORDS: [&str; 11] = [
        "open", "write", "save", "dump", "mkdir", "makedirs", "touch", "file", "tmp", "tempdir",
        "create",
    ];
    let code = script.code.to_lowercase();
    WORDS.iter().any(|it| code.contains(it))
}
