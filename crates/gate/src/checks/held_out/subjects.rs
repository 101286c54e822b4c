//! Chooses the failing tests that are copied, and finds what an agent can see of them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use swemill_syntax::copies::{
    Literal, LiteralKind, ProgramParts, Role, TestParts, TestSource, named_files, snapshot_files,
    values_in,
};
use swemill_syntax::lines;
use swemill_task::{Conditions, CopiedTest, CopyGroup, CopyPlace, Failure, Site, TestId, Tree};

use super::trials::Trials;
use super::{data, programs};
use crate::context::Context;
use crate::draft::Draft;

/// How many failing tests are read, and how many of those are copied for each bug.
const READ: usize = 40;
const COPIED: usize = 3;
/// Code that is to be written can be half done, so this many of its tests get decoys.
const GUARDED: usize = 12;
/// A test is slow if it takes this many seconds, and this share of its suite's time.
const SLOW: (f64, f64) = (0.05, 0.01);
/// The same for all the cases of a test, where each copy has to run them all.
const SLOW_TOGETHER: (f64, f64) = (0.25, 0.1);
/// The copies of a test in one run may take as long as the suite, or this many seconds.
const SECONDS_OF_COPIES: f64 = 10.0;
/// So many are needed to vary one case, however long they take.
const FEWEST_COPIES: usize = 16;

/// How a test is written. The later ones cost more to copy.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Function,
    /// A function, with the constants and fixtures that it names.
    WithValues,
    /// A test in a group whose rows or hooks give it inputs.
    WithGroup,
    /// One case, which the test makes of files that it finds in a folder.
    Data,
    Example,
    Program,
}

pub(super) struct Subject {
    pub site: Site,
    /// Those in `FAIL_TO_PASS`.
    pub ids: BTreeSet<TestId>,
    pub parts: TestParts,
    /// The other parts of a program, if its failure leaves open which one to copy.
    pub suspects: Vec<TestParts>,
    pub failure: Failure,
    /// It gets few copies.
    pub is_slow: bool,
    /// In one run of the search.
    pub most_copies: usize,
    /// Whether its inputs may be changed.
    pub is_varied: bool,
    /// Whether it cannot even be loaded without the fix.
    pub needs_fix_to_load: bool,
    /// The literals of the other tests in its file.
    pub neighbours: Vec<(LiteralKind, String)>,
    /// The numbers of the names, or of the entries, that a request asks for and that it checks.
    demands: BTreeSet<usize>,
    /// The statements, and the test itself if the agent has it.
    shown: String,
    /// The literals of each line that the agent's checkout has in its file.
    visible: Vec<Vec<String>>,
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

fn has(text: &str, kind: LiteralKind, literal: &str) -> bool {
    let digits = literal.trim_start_matches('-').replace('_', "");
    match kind == LiteralKind::Number && digits.bytes().all(|it| it.is_ascii_digit()) {
        true => lines::words(text.as_bytes())
            .any(|it| it.iter().filter(|it| **it != b'_').eq(digits.as_bytes())),
        false => squeezed(text).contains(&squeezed(literal)),
    }
}

/// Whether reading these tests of the solved tree is enough to know that none gives a held-out check.
pub(crate) fn lack_inputs(context: &Context<'_>, tests: &BTreeSet<TestId>) -> Result<bool> {
    let mut by_site = BTreeMap::<_, Vec<_>>::new();
    for test in tests {
        let is_inner = |it: &TestId| it != test && it.outermost() == test.as_str();
        match context.sites.get(test) {
            Some(site) => by_site.entry(site).or_default().push(test),
            // It only runs a suite.
            None if tests.iter().any(is_inner) => {}
            None => return Ok(false),
        }
    }
    for (site, cases) in by_site {
        if !has_no_input(context, site)? {
            return Ok(false);
        }
        for case in cases.into_iter().take(GUARDED) {
            if data::case_of(context, &context.solved, case, site)?.is_some() {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

fn has_no_input(context: &Context<'_>, site: &Site) -> Result<bool> {
    let text = context.solved.read(&site.path, &context.workspace.objects)?.unwrap_or_default();
    let library = context.library_names()?;
    let source = TestSource {
        path: &site.path,
        text: &text,
        names: &site.names,
        is_source: false,
        snapshots: None,
        files: &[],
        is_library: &|name| library.contains(name),
    };
    let ways = [TestParts::read_with_group, TestParts::read_with_values, TestParts::read];
    let parts = ways.into_iter().find_map(|read| read(&source));
    let parts = parts.filter(|_| site.example.is_none());
    Ok(parts.is_some_and(|it| !it.generates_inputs && !it.literals.iter().any(Literal::is_input)))
}

impl Subject {
    pub fn with_groups(&self, groups: Vec<CopyGroup>) -> CopiedTest {
        let (site, pieces) = (self.site.clone(), self.parts.pieces.clone());
        let mut test = CopiedTest { site, ids: self.ids.clone(), pieces, groups };
        if test.data_name().is_none() {
            test.ids = test.ids.iter().map(TestId::without_parameters).collect();
        }
        test
    }

    /// The literals of a case that can be inputs, by their numbers.
    pub fn inputs(&self, case: usize) -> impl Iterator<Item = (usize, &Literal)> {
        let all = self.parts.cases[case].literals.iter().map(|it| (*it, &self.parts.literals[*it]));
        all.filter(|it| it.1.is_input())
    }

    pub fn shows(&self, literal: &Literal) -> bool {
        self.shows_value(literal.kind, &literal.text)
    }

    pub fn shows_value(&self, kind: LiteralKind, text: &str) -> bool {
        has(&self.shown, kind, text)
    }

    /// Whether one line that an agent can see has all these values.
    pub fn shows_together(&self, values: &[(LiteralKind, &str)]) -> bool {
        // Nearly every line has a given letter somewhere.
        let is_in = |line: &str, kind, text: &str| match !text.is_empty()
            && text.bytes().all(|it| it.is_ascii_alphabetic())
        {
            true => lines::words(line.as_bytes()).any(|it| it == text.as_bytes()),
            false => has(line, kind, text),
        };
        self.shown.lines().any(|line| values.iter().all(|(kind, text)| is_in(line, *kind, text)))
            || self.is_visible(values.iter().map(|it| it.1))
    }

    /// Whether an agent can see `text` where another case has its like of this literal. The two cases can
    /// differ in a name or an expectation, and still make the same call.
    pub fn shows_in_another_case(&self, case: usize, literal: usize, text: &str) -> bool {
        let TestParts { cases, literals, .. } = &self.parts;
        let place = cases[case].literals.iter().position(|it| *it == literal).unwrap_or_default();
        let others = cases.iter().filter_map(|it| Some(&literals[*it.literals.get(place)?]));
        others.filter(|it| it.is_input() && it.text == text).any(|it| self.shows(it))
    }

    /// Whether a test that the agent can read has all these values in one line.
    pub fn is_visible<'a>(&self, values: impl Iterator<Item = &'a str> + Clone) -> bool {
        self.visible
            .iter()
            .any(|line| values.clone().all(|value| line.iter().any(|it| it == value)))
    }

    /// How many of a case's literals the failure tells of.
    pub fn mentions(&self, case: usize) -> usize {
        let Failure { message, parameters, .. } = &self.failure;
        let told = parameters.iter().fold(message.clone(), |text, it| format!("{text} {}", it.1));
        let own = self.parts.cases[case].literals.iter().map(|it| &self.parts.literals[*it]);
        own.filter(|it| !it.text.is_empty() && has(&told, it.kind, &it.text)).count()
    }

    /// Only such a test can have decoys that a reader cannot tell from its checks.
    fn may_expect_a_value(&self) -> bool {
        let TestParts { cases, literals, .. } = &self.parts;
        cases.iter().any(|it| it.table.is_some())
            || literals
                .iter()
                .any(|it| it.role == Role::Expected && it.kind != LiteralKind::Boolean)
    }

    /// In thousandths of its inputs.
    fn share_shown(&self) -> usize {
        let inputs =
            Vec::from_iter((0..self.parts.cases.len()).take(50).flat_map(|it| self.inputs(it)));
        1000 * inputs.iter().filter(|it| self.shows(it.1)).count() / inputs.len().max(1)
    }
}

/// In the order in which they are tried. The literals of a test that goes through files are no inputs,
/// and each copy of it runs all its cases. If only such tests fail, just a real change is worth that.
pub(super) fn forms(draft: &Draft<'_>, trials: &Trials<'_>) -> Result<&'static [Form]> {
    use Form::{Data, Example, Function, Program, WithGroup, WithValues};
    for (site, ids) in failing_sites(draft, trials)? {
        let case_of = |id| data::case_of(trials.context, trials.spec.tested, id, &site);
        if ids.first().map(case_of).transpose()?.flatten().is_none() {
            return Ok(&[Function, WithValues, WithGroup, Data, Example, Program]);
        }
    }
    Ok(if is_injected(draft) { &[Data] } else { &[Data, Function, WithValues, Example, Program] })
}

/// For each bug, the test that the statement shows most of, and then those that it shows least of,
/// first among those that expect a value.
/// Those of the given form come first, and there are none at all if none of that form fails.
pub(super) fn choose(draft: &Draft<'_>, trials: &Trials<'_>, form: Form) -> Result<Vec<Subject>> {
    let mut sites = failing_sites(draft, trials)?;
    let with_examples = form == Form::Example;
    sites.retain(|site, _| with_examples || site.example.is_none());
    if with_examples && sites.keys().all(|it| it.example.is_none()) {
        return Ok(Vec::new());
    }
    let apart = |(site, ids): (Site, BTreeSet<TestId>)| match form {
        Form::Data => Vec::from_iter(ids.into_iter().map(|id| (site.clone(), [id].into()))),
        _ => vec![(site, ids)],
    };
    let sites = Vec::from_iter(sites.into_iter().flat_map(apart));
    let failures = draft.failing_tests();
    let parts = draft.detail.parts();
    let bugs = Vec::from_iter(
        parts
            .iter()
            .map(|it| &it.witnesses)
            .chain(parts.is_empty().then_some(&draft.tests.fail_to_pass)),
    );
    let mut chosen: Vec<Subject> = Vec::new();
    for tests in bugs {
        let is_new = |ids: &BTreeSet<TestId>| chosen.iter().all(|it| it.ids != *ids);
        let own =
            Vec::from_iter(sites.iter().filter(|(_, ids)| !ids.is_disjoint(tests) && is_new(ids)));
        let mut read = Vec::new();
        for (site, ids) in own.iter().step_by(own.len().div_ceil(READ).max(1)) {
            // A test whose subtest fails says nothing itself.
            let mut own = failures.iter().filter(|it| ids.contains(&it.id)).map(|it| &it.failure);
            let failure = own.find(|it| !it.message.trim().is_empty()).cloned().unwrap_or_default();
            read.extend(subject(draft, trials, form, site, ids, failure)?);
        }
        let has_inputs =
            |it: &Subject| (0..it.parts.cases.len()).any(|case| it.inputs(case).next().is_some());
        read.sort_by_cached_key(|it| (!has_inputs(it), it.is_slow, it.share_shown()));
        if let Some(last) = read.iter().rposition(has_inputs) {
            read[..=last].rotate_right(1);
            read[1..=last].sort_by_cached_key(|it| (it.is_slow, !it.may_expect_a_value()));
        }
        let mut needed = 0;
        if draft.is_request() {
            read.sort_by_cached_key(|it| {
                (!has_inputs(it), it.is_slow, std::cmp::Reverse(it.share_shown()))
            });
            // Code for a demand whose tests keep their inputs could be fitted to the statement.
            let mut met = BTreeSet::<usize>::new();
            let (first, rest): (Vec<_>, Vec<_>) = read.into_iter().partition(|it| {
                let is_first = has_inputs(it) && !it.demands.is_subset(&met);
                met.extend(it.demands.iter().filter(|_| is_first));
                is_first
            });
            needed = first.len();
            read = first.into_iter().chain(rest).collect();
        }
        read.sort_by_key(|it| (it.site.example.is_none(), !it.suspects.is_empty()));
        let count = if parts.len() > 1 {
            2
        } else if draft.is_request() {
            needed.clamp(2 * COPIED, GUARDED)
        } else {
            COPIED
        };
        let count = if form == Form::Program { 1 } else { count };
        let more = read.split_off(count.min(read.len())).into_iter().filter(|it| !it.is_slow);
        let more = more.take(if is_injected(draft) { 0 } else { GUARDED - count });
        chosen.extend(read.into_iter().chain(more.map(|it| Subject { is_varied: false, ..it })));
    }
    for subject in chosen.iter_mut().filter(|it| !it.suspects.is_empty()) {
        programs::find_failing_part(trials, subject)?;
    }
    Ok(chosen)
}

/// Where a bug was injected, the solved tree is the program as it was, at any input. Where code is
/// to be written, it is one of many right answers.
pub(super) fn is_injected(draft: &Draft<'_>) -> bool {
    draft.detail.change().is_none() && !draft.detail.lacks_code()
}

fn subject(
    draft: &Draft<'_>,
    Trials { context, spec, .. }: &Trials<'_>,
    form: Form,
    site: &Site,
    ids: &BTreeSet<TestId>,
    failure: Failure,
) -> Result<Option<Subject>> {
    let library = context.library_names()?;
    let read = |tree: &Tree, path: &str| tree.read(path, spec.blobs);
    let text = read(spec.tested, &site.path)?;
    let Some(text) = text.or_else(|| (form == Form::Data).then(Default::default)) else {
        return Ok(None);
    };
    let snapshots = snapshot_files(&site.path).into_iter().find(|it| spec.tested.contains(it));
    let kept = snapshots.as_ref().map(|it| read(spec.tested, it)).transpose()?.flatten();
    let mut files = Vec::new();
    for path in named_files(spec.tested, site, &String::from_utf8_lossy(&text)) {
        files.extend(read(spec.tested, path)?.map(|it| (path, it)));
    }
    let source = TestSource {
        path: &site.path,
        text: &text,
        names: &site.names,
        files: &Vec::from_iter(files.iter().map(|(path, text)| (*path, &text[..]))),
        is_source: spec.layout.is_source(&site.path),
        snapshots: snapshots.as_deref().zip(kept.as_deref()),
        is_library: &|name| library.contains(name),
    };
    let mut suspects = Vec::new();
    let parts = match site.example {
        Some(line) => TestParts::read_example(&source, line),
        None if let Some(id) = ids.first().filter(|_| form == Form::Data) => {
            data::read(context, spec.tested, id, site, &failure)?
        }
        None if form == Form::Program => ProgramParts::read(&source, &failure).map(|it| {
            suspects = it.suspects;
            it.named
        }),
        None if form == Form::WithValues => TestParts::read_with_values(&source),
        None if form == Form::WithGroup => TestParts::read_with_group(&source),
        None => TestParts::read(&source),
    };
    let Some(parts) = parts else { return Ok(None) };
    let visible =
        String::from_utf8_lossy(&read(spec.start, &site.path)?.unwrap_or_default()).into_owned();
    let mut shown = Vec::from_iter(draft.problem.statements().chain(draft.problem.plain.clone()));
    shown.extend(draft.problem.example_texts().map(str::to_owned));
    let own =
        |span: &std::ops::Range<usize>| String::from_utf8_lossy(&text[span.clone()]).into_owned();
    // A table can stay where its test is hidden, and so can a whole test.
    let pieces = parts.pieces.iter().filter(|it| it.path == site.path);
    shown.extend(pieces.map(|it| own(&it.span)).filter(|it| visible.contains(it)));
    // A group keeps its rows and its hooks for its other tests.
    shown.extend((form == Form::WithGroup).then(|| visible.clone()));
    for piece in parts
        .pieces
        .iter()
        .filter(|it| matches!(it.place, CopyPlace::Data(_) | CopyPlace::Named(_)))
    {
        shown.extend(read(spec.start, &piece.path)?.map(|it| String::from_utf8_lossy(&it).into()));
    }
    let written = parts.pieces.first().filter(|it| it.path == site.path).map(|it| it.span.clone());
    let names = draft.detail.feature().map_or(&[][..], |it| &it.names).iter().map(|name| {
        let name = name.rsplit(['.', ':']).next().unwrap_or(name).as_bytes();
        lines::words(&text[written.clone().unwrap_or_default()]).any(|it| it == name)
    });
    let entries = draft.tests.suite.iter().flat_map(|it| &it.entries);
    let demands = names.chain(entries.map(|it| !it.is_disjoint(ids)));
    let demands = demands.enumerate().filter(|it| it.1).map(|it| it.0).collect();
    let baseline = &context.environment.baseline;
    let seconds =
        ids.iter().filter_map(|id| Some(baseline.tests.get(id)?.seconds)).fold(0.0, f64::max);
    // Parameters that are computed, such as one for each file of data, are no rows to choose from.
    let has_rows = form == Form::Data || parts.cases.iter().any(|it| it.table.is_some());
    let cases = context.sites.iter().filter(|it| !has_rows && it.1 == site);
    let together: f64 = cases.filter_map(|it| Some(baseline.tests.get(it.0)?.seconds)).sum();
    Ok(Some(Subject {
        site: site.clone(),
        ids: ids.clone(),
        failure,
        // Each example in a language that compiles is a program of its own.
        is_slow: parts.generates_inputs
            || form == Form::Program
            || site.example.is_some() && parts.language.manifest.typed
            || seconds > SLOW.0.max(SLOW.1 * baseline.seconds)
            || together > SLOW_TOGETHER.0.max(SLOW_TOGETHER.1 * baseline.seconds),
        most_copies: FEWEST_COPIES.max(
            (baseline.seconds.max(SECONDS_OF_COPIES) / seconds.max(together).max(0.001)) as usize,
        ),
        is_varied: true,
        demands,
        visible: visible
            .lines()
            .map(|line| Vec::from_iter(values_in(line).into_iter().map(|it| line[it.1].to_owned())))
            .collect(),
        needs_fix_to_load: ids.is_subset(&spec.suite.not_loaded),
        neighbours: written.map(|_| neighbours(&text, &parts)).unwrap_or_default(),
        shown: shown.join("\n"),
        parts,
        suspects,
    }))
}

/// Those that fit wherever one of their kind stands, nearest first.
fn neighbours(file: &[u8], parts: &TestParts) -> Vec<(LiteralKind, String)> {
    let text = String::from_utf8_lossy(file);
    let mut found = values_in(&text);
    found.sort_by_key(|it| it.1.start.abs_diff(parts.pieces[0].span.start));
    let fits = |(kind, value): &(LiteralKind, &str)| match kind {
        LiteralKind::Text => value.len() <= 60 && !value.contains(['\\', '"', '\'', '`', '$']),
        _ => value.parse::<i8>().is_ok_and(|it| it >= 0 && it.to_string() == *value),
    };
    let mut seen = BTreeSet::from_iter(parts.literals.iter().map(|it| &*it.text));
    let values = found.into_iter().map(|(kind, span)| (kind, &text[span])).filter(fits);
    values
        .filter(|it| seen.insert(it.1))
        .take(40)
        .map(|(kind, value)| (kind, value.to_owned()))
        .collect()
}

/// Where the tests of `FAIL_TO_PASS` are written.
pub(super) fn failing_sites(
    draft: &Draft<'_>,
    trials: &Trials<'_>,
) -> Result<BTreeMap<Site, BTreeSet<TestId>>> {
    let Trials { context, spec, gold, .. } = trials;
    let failing = &draft.tests.fail_to_pass;
    let mut placed = Vec::from_iter(draft.cases().map(|(id, site, _)| (id.clone(), site.clone())));
    if placed.is_empty() && draft.detail.change().is_some() && draft.tests.suite.is_some() {
        // The environment's baseline is of another commit.
        let mut tests = trials.run(&gold.tree, Conditions::STANDARD, Some(failing))?.report.tests;
        tests.retain(|id, _| failing.contains(id));
        let reported = tests.values().map(|it| it.site.clone()).collect();
        let sites =
            swemill_harness::locate(spec.runner, reported, &gold.tree, &spec.layout, spec.blobs)?;
        placed.extend(tests.into_keys().zip(sites));
    } else if placed.is_empty() {
        placed.extend(
            failing.iter().filter_map(|id| Some((id.clone(), context.sites.get(id)?.clone()))),
        );
    }
    let mut sites = BTreeMap::<_, BTreeSet<_>>::new();
    for (id, site) in placed {
        sites.entry(site).or_default().insert(id);
    }
    Ok(sites)
}
