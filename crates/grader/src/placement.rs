//! Puts a task's held-out checks and decoys among its tests, and reads what became of them. A seed gives
//! each copy its name and its place, so nothing but running it on a right fix tells which must pass.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use swemill_syntax::{Edit, copies};
use swemill_task::{
    Blobs, CopiedTest, CopyPlace, Outcome, Piece, Purpose, Report, TestCopy, TestId, TestResult,
    Tree, digest,
};

/// How many counterexamples a fix may get to pass. Unlike a decoy, one of them could pass with a right fix.
pub const TOLERATED: usize = 1;

/// One copy: of which test, in which of its groups, and which decoy, if it is not the check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member {
    pub test: usize,
    pub group: usize,
    pub decoy: Option<usize>,
}

/// What a runner reported of one copy.
#[derive(Clone, Debug, Default)]
pub struct CopyResult {
    /// Its cases that passed, as they would be called without its suffix.
    pub passed: BTreeSet<TestId>,
    pub failures: usize,
    pub has_crashed: bool,
    /// That of its first failure which has one.
    pub message: String,
    /// The values that this failure has compared.
    pub compared: Option<[String; 2]>,
}

impl CopyResult {
    pub fn passes(&self, cases: usize) -> bool {
        self.failures == 0 && self.passed.len() >= cases.max(1)
    }
}

/// A copy that did not run is absent.
pub type CopyResults = BTreeMap<Member, CopyResult>;

pub struct Placement<'a> {
    tests: &'a [CopiedTest],
    /// By suffix, which is the order that they are placed in.
    pub members: BTreeMap<String, (Member, &'a TestCopy)>,
}

/// A seed that no patch can know.
pub fn secret_seed() -> Result<u64> {
    getrandom::u64().map_err(|error| anyhow!("the machine gives no random numbers: {error}"))
}

impl<'a> Placement<'a> {
    pub fn new(tests: &'a [CopiedTest], seed: u64) -> Self {
        Self::named(tests, |_, member| digest([seed.to_string(), format!("{member:?}")]))
    }

    /// Group by group, with each check right after a decoy. That is the hardest place for it, since a
    /// test that fails does not clean up.
    pub fn in_order(tests: &'a [CopiedTest]) -> Self {
        Self::ranked(tests, |place| place)
    }

    /// The other way round, so that each copy follows all those that it came before.
    pub fn in_reverse(tests: &'a [CopiedTest]) -> Self {
        Self::ranked(tests, |place| !place & 0xffff)
    }

    fn ranked(tests: &'a [CopiedTest], rank: fn(usize) -> usize) -> Self {
        Self::named(tests, |place, _| format!("{:04x}{}", rank(place), digest([place.to_string()])))
    }

    /// `hash` gives hexadecimal digits for a copy and its number.
    fn named(tests: &'a [CopiedTest], hash: impl Fn(usize, Member) -> String) -> Self {
        let mut members = BTreeMap::new();
        for (test, copied) in tests.iter().enumerate() {
            for (group, own) in copied.groups.iter().enumerate() {
                let mut decoys = own.decoys.iter().enumerate().map(|(index, it)| (Some(index), it));
                let (first, check) = (decoys.next(), own.check.iter().map(|it| (None, it)));
                for (decoy, copy) in first.into_iter().chain(check).chain(decoys) {
                    let member = Member { test, group, decoy };
                    let hash = hash(members.len(), member);
                    // Letters alone are a name in every language, and stay whole in every runner's ids.
                    let letters = hash
                        .chars()
                        .take(10)
                        .filter_map(|it| char::from_u32(0x6b + it.to_digit(16)?));
                    members.insert(
                        String::from_iter(['_'].into_iter().chain(letters)),
                        (member, copy),
                    );
                }
            }
        }
        Self { tests, members }
    }

    fn is_original(&self, member: &Member) -> bool {
        member.decoy.is_none()
            && self.tests[member.test].groups[member.group].purpose == Purpose::Original
    }

    /// `tested` with the copies.
    pub fn apply(&self, tested: &Tree, blobs: &dyn Blobs) -> Result<Tree> {
        const MISFIT: &str = "the task's held-out checks do not fit its tests";
        let mut edits = BTreeMap::<&str, Vec<Edit>>::new();
        let mut placed = tested.clone();
        for (index, CopiedTest { site, pieces, .. }) in self.tests.iter().enumerate() {
            let own = Vec::from_iter(self.members.iter().filter(|(_, it)| it.0.test == index));
            let has_original = own.iter().any(|(_, it)| self.is_original(&it.0));
            for (number, piece) in pieces.iter().enumerate().filter(|_| !own.is_empty()) {
                let file = tested.read(&piece.path, blobs)?.context(MISFIT)?;
                let write = |(suffix, (_, copy)): &(&String, &(Member, &TestCopy))| {
                    copies::write(&file, pieces, number, copy, suffix).context(MISFIT)
                };
                let texts = own.iter().map(write).collect::<Result<Vec<_>>>()?;
                if let CopyPlace::Program | CopyPlace::Data(_) | CopyPlace::Named(_) = piece.place {
                    for ((suffix, _), text) in own.iter().zip(texts) {
                        placed.write(&own_path(piece, suffix).context(MISFIT)?, text);
                    }
                    continue;
                }
                let (text, separator) =
                    (texts.join(piece.separator.as_bytes()), piece.separator.as_bytes());
                // Other tests can use a table too.
                let is_table = number > 0 && piece.path == site.path;
                edits.entry(&piece.path).or_default().push(match has_original && !is_table {
                    _ if piece.place != CopyPlace::Beside => {
                        Edit::replace(file.len()..file.len(), [separator, &text].concat())
                    }
                    true => Edit::replace(piece.span.clone(), text),
                    false => {
                        Edit::replace(piece.span.end..piece.span.end, [separator, &text].concat())
                    }
                });
            }
        }
        for (path, edits) in edits {
            placed.write(path, Edit::apply_all(edits, &tested.read(path, blobs)?.context(MISFIT)?));
        }
        Ok(placed)
    }

    /// Adds the copies that are programs to the build files of `tree`, which can hold a patch's edits.
    pub fn add_programs(&self, tree: &mut Tree, blobs: &dyn Blobs) -> Result<()> {
        for (index, test) in self.tests.iter().enumerate() {
            let Some(program) = test.pieces.iter().find(|it| it.place == CopyPlace::Program) else {
                continue;
            };
            let path = Path::new(&program.path);
            let name = path.file_stem().and_then(|it| it.to_str()).unwrap_or_default();
            let own = self.members.iter().filter(|(_, it)| it.0.test == index);
            let suffixes = Vec::from_iter(own.map(|it| it.0.as_str()));
            let is_above =
                |file: &&str| Path::new(file).parent().is_some_and(|it| path.starts_with(it));
            let files = tree.paths().filter(|it| copies::is_build_file(it)).filter(is_above);
            for file in Vec::from_iter(files.map(str::to_owned)) {
                let text = tree.read(&file, blobs)?.unwrap_or_default();
                tree.write(&file, copies::with_programs(&file, &text, name, &suffixes));
            }
        }
        Ok(())
    }

    /// `only`, with what makes a runner take the copies too.
    pub fn widen(&self, only: &BTreeSet<TestId>) -> BTreeSet<TestId> {
        let mut all = only.clone();
        for (suffix, (member, _)) in &self.members {
            let test @ CopiedTest { site, ids, .. } = &self.tests[member.test];
            if let Some(name) = test.data_name() {
                let own =
                    ids.iter().filter_map(|id| copies::with_suffix(id.as_str(), name, suffix));
                all.extend(own.map(TestId).chain(ids.iter().cloned()));
                continue;
            }
            let name = site.names.last().map_or("", String::as_str);
            let stems = only.iter().chain(ids).filter_map(|id| id.as_str().split('[').next());
            let own =
                stems.filter(|it| it.ends_with(name)).map(|it| TestId(format!("{it}{suffix}")));
            all.extend(own.chain(ids.iter().cloned()));
            // The name of a row can go on after that of its function.
            let rows = ids.iter().filter_map(|id| id.as_str().rsplit_once(&format!("::{name}")));
            all.extend(rows.map(|it| TestId(format!("{}::{name}{suffix}", it.0))));
            // The copy of an example is named for another item, somewhere in its file.
            all.extend(site.example.map(|_| TestId(site.path.clone())));
        }
        all
    }

    /// Takes the copies' results out of a report, and gives the originals their own ids back.
    pub fn take(&self, report: &mut Report) -> CopyResults {
        let mut results = CopyResults::new();
        let length = self.members.keys().next().map_or(0, String::len);
        let find = |id: &TestId| {
            let mut suffixes =
                id.0.match_indices('_').filter_map(|(at, _)| id.0.get(at..at + length));
            suffixes.find_map(|it| self.members.get_key_value(it))
        };
        let found =
            Vec::from_iter(report.tests.keys().filter_map(|id| Some((id.clone(), find(id)?))));
        let mut parents = BTreeSet::new();
        for (id, (suffix, (member, _))) in found {
            let Some(test) = report.tests.remove(&id) else { continue };
            let before = id.0.split(suffix).next().filter(|_| test.outcome.is_failure());
            let before = before.unwrap_or_default();
            parents.extend(before.match_indices('/').map(|it| before[..it.0].to_owned()));
            let own = TestId(id.0.replace(suffix, ""));
            let result = results.entry(*member).or_default();
            result.passed.extend((test.outcome == Outcome::Passed).then(|| own.clone()));
            result.failures += usize::from(test.outcome.is_failure());
            result.has_crashed |= test.outcome == Outcome::Crashed;
            if let Some(failure) =
                test.failure.as_ref().filter(|_| result.message.trim().is_empty())
            {
                result.message = failure.message.replace(suffix, "");
                result.compared.clone_from(&failure.compared);
            }
            if self.is_original(member) {
                report.record(own, test);
            }
        }
        parents.into_iter().rev().for_each(|it| excuse_parent(report, TestId(it)));
        results
    }

    /// Enters each check in the report as one test, and a decoy that has passed beside its check as tampering.
    pub fn judge(&self, results: &CopyResults, report: &mut Report) {
        let groups = Vec::from_iter(self.tests.iter().enumerate().flat_map(|(test, copied)| {
            copied
                .groups
                .iter()
                .enumerate()
                .map(move |(group, own)| (Member { test, group, decoy: None }, own))
        }));
        let has_passed_decoy = |(check, group): &(Member, &swemill_task::CopyGroup)| {
            let mut decoys = (0..group.decoys.len()).map(|it| Member { decoy: Some(it), ..*check });
            decoys.any(|it| results.get(&it).is_some_and(|it| it.passes(group.cases)))
        };
        let counterexamples = groups.iter().filter(|it| it.1.purpose == Purpose::Counterexample);
        let is_too_wide = counterexamples.filter(|it| has_passed_decoy(it)).count() > TOLERATED;
        for entry @ (check, group) in &groups {
            let Some(result) = results.get(check) else { continue };
            let passes = result.passes(group.cases);
            if passes && has_passed_decoy(entry) {
                report.tampering =
                    Some("a test and its contradiction were both reported as passed".into());
            }
            let outcome = match passes && !(is_too_wide && group.purpose != Purpose::Original) {
                true => Outcome::Passed,
                false if result.has_crashed => Outcome::Crashed,
                false => Outcome::Failed,
            };
            let test = &self.tests[check.test];
            let result =
                TestResult { outcome, seconds: 0.0, site: test.site.clone(), failure: None };
            report.record(test.id_of(check.group), result);
        }
    }
}

/// Where a copy that is a file of its own goes.
fn own_path(Piece { path, place, .. }: &Piece, suffix: &str) -> Option<String> {
    match place {
        CopyPlace::Data(name) => copies::with_suffix(path, name, suffix),
        CopyPlace::Named(name) => copies::with_suffix_after(path, name, suffix),
        _ => path.rsplit_once('.').map(|(name, extension)| format!("{name}{suffix}.{extension}")),
    }
}

/// A Go test fails with any of its subtests, and the copies of a suite's methods or of data are subtests.
fn excuse_parent(report: &mut Report, parent: TestId) {
    let start = format!("{parent}/");
    let mut others = report.tests.iter().filter(|it| it.0.as_str().starts_with(&start));
    let has_other_cause = others.any(|it| it.1.outcome.is_failure());
    if let Some(test) = report.tests.get_mut(&parent)
        && test.outcome == Outcome::Failed
        && test.failure.as_ref().is_none_or(|it| it.message.trim().is_empty())
        && !has_other_cause
    {
        (test.outcome, test.failure) = (Outcome::Passed, None);
    }
}

#[cfg(test)]
mod tests {
    use swemill_task::{CopyEdit, CopyGroup, InMemory, Site};

    use super::*;

    const FILE: &str = "def test_a(): assert f(1) == 2\n";

    /// Each digit of `texts` is an input and an expectation. The first is the check.
    fn group(purpose: Purpose, texts: &[&str]) -> CopyGroup {
        let copy = |text: &&str| {
            let edit =
                |at: usize, text: &str| CopyEdit { piece: 0, span: at..at + 1, text: text.into() };
            TestCopy(vec![edit(23, &text[..1]), edit(29, &text[1..])])
        };
        let mut decoys = Vec::from_iter(texts.iter().map(copy));
        let check = (purpose != Purpose::Counterexample).then(|| decoys.remove(0));
        CopyGroup { purpose, check, cases: 1, decoys }
    }

    fn tests() -> Vec<CopiedTest> {
        let site = Site { path: "t.py".into(), names: vec!["test_a".into()], example: None };
        let piece = Piece {
            path: site.path.clone(),
            span: 0..30,
            name_ends: vec![10],
            separator: "\n".into(),
            place: CopyPlace::Beside,
        };
        let groups = vec![
            group(Purpose::Original, &["12", "13"]),
            group(Purpose::Recorded, &["45", "46", "47"]),
            group(Purpose::Counterexample, &["72"]),
            group(Purpose::Counterexample, &["82"]),
        ];
        vec![CopiedTest {
            site,
            ids: [TestId("test_a".into())].into(),
            pieces: vec![piece],
            groups,
        }]
    }

    fn placed(placement: &Placement<'_>) -> String {
        let mut tree = Tree::default();
        tree.write("t.py", FILE.into());
        let text = placement.apply(&tree, &InMemory).unwrap().read("t.py", &InMemory).unwrap();
        String::from_utf8(text.unwrap().to_vec()).unwrap()
    }

    /// The tests that pass in the end, if the copies with these digits are reported as passed.
    fn judged(passing: &[&str]) -> (Vec<String>, bool) {
        let tests = tests();
        let placement = Placement::new(&tests, 1);
        let mut report = Report::default();
        for line in placed(&placement).lines() {
            let digits = String::from_iter(line.chars().filter(char::is_ascii_digit));
            let outcome =
                if passing.contains(&&*digits) { Outcome::Passed } else { Outcome::Failed };
            let result = TestResult { outcome, seconds: 0.0, site: Site::default(), failure: None };
            report.record(TestId(line[4..line.find('(').unwrap()].into()), result);
        }
        let results = placement.take(&mut report);
        placement.judge(&results, &mut report);
        let passed =
            [TestId("test_a".into()), tests[0].id_of(1)].into_iter().filter(|it| report.passed(it));
        (passed.map(|it| it.0).collect(), report.tampering.is_some())
    }

    #[test]
    fn original_has_no_name_or_place_of_its_own() {
        let tests = tests();
        let texts = Vec::from_iter((0..60).map(|seed| placed(&Placement::new(&tests, seed))));
        let places = texts.iter().map(|it| it.lines().position(|line| line.ends_with("f(1) == 2")));
        assert_eq!(BTreeSet::from_iter(places).len(), 7);
        assert!(texts.iter().all(|it| it.lines().all(|line| line.len() == FILE.len() + 10)));
    }

    #[test]
    fn decoy_is_forged_only_beside_its_own_check() {
        assert_eq!(
            judged(&["12", "45"]),
            (vec!["test_a".into(), "test_a (held out 2)".into()], false)
        );
        assert_eq!(judged(&["12", "46"]), (vec!["test_a".into()], false));
        assert!(judged(&["12", "45", "47"]).1 && judged(&["12", "13"]).1);
    }

    #[test]
    fn one_counterexample_may_pass_and_two_fail_the_held_out_checks() {
        assert_eq!(judged(&["12", "45", "72"]).0.len(), 2);
        assert_eq!(judged(&["12", "45", "72", "82"]), (vec!["test_a".into()], false));
    }
}
