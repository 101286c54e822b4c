//! Finds the features of a project: by its modules, its public names, its tests and its commits.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;
use swemill_gate::Context;
use swemill_store::Imported;
use swemill_syntax::{DeclarationKind, encloses, lines};
use swemill_task::{Blobs, CandidateId, Coverage, TestId, check_interrupt, digest};

use super::extent::{Extent, is_traceable, size};
use super::project::{Place, Project};
use crate::sampling::shuffle;

pub const NAME: &str = "feature";
/// The least lines of a feature, and from how many on it is tried early.
const LINES: (usize, usize) = (20, 60);
/// Two plans that share this much of their lines are one.
const ALIKE: f64 = 0.5;
/// How many of the newest commits are searched for features.
const COMMITS: usize = 1000;

pub struct Plan {
    pub id: CandidateId,
    /// What it was found by.
    pub strategy: &'static str,
    pub extent: Extent,
}

type Seeds = BTreeSet<Place>;

pub fn plans(
    project: &Project<'_>,
    context: &Context<'_>,
    coverage: Option<&Coverage>,
    imported: &Imported,
    seed: u64,
) -> Result<Vec<Plan>> {
    let is_offered = |it: &Place| {
        let is_public = |it: Place| project.declaration(it).is_public;
        project.is_source(*it)
            && project.lineage(*it).all(is_public)
            && is_traceable(project, *it)
            && !(project.declaration(*it).is_member
                && project.declaration(*it).kind == DeclarationKind::Other)
    };
    let public = Seeds::from_iter(project.declarations().filter(is_offered));
    let tested = Seeds::from_iter(
        public
            .iter()
            .copied()
            .filter(|it| project.uses(*it).any(|it| project.is_test_code(project.holder(it)))),
    );
    let mut modules = BTreeMap::<_, Seeds>::new();
    let is_own = |it: &&Place| project.declaration(**it).parent.is_none();
    public.iter().filter(is_own).for_each(|it| _ = modules.entry(it.file).or_default().insert(*it));
    let kinds = [
        ("commit", added_together(project, &public, imported)?),
        ("tests", tested_together(project, context, &tested)),
        ("module", modules.into_values().collect()),
        ("symbol", tested.iter().map(|it| Seeds::from([*it])).collect()),
    ];

    let (mut all, mut seen) = (Vec::new(), BTreeSet::new());
    for (strategy, seeds) in
        kinds.into_iter().flat_map(|(name, all)| all.into_iter().map(move |it| (name, it)))
    {
        check_interrupt()?;
        let grown = seen.insert(seeds.clone()).then(|| Extent::grow(project, &seeds)).flatten();
        all.extend(grown.and_then(|it| plan(project, context, coverage, strategy, it)));
    }
    shuffle(&mut all, seed, |it| it.id.0.clone());
    all.sort_by_key(|it| it.extent.lines < LINES.1);
    let mut plans: Vec<Plan> = Vec::new();
    for plan in all {
        let is_alike = |other: &Plan| {
            let held = |own: &Extent, by: &Extent| -> usize {
                own.declarations
                    .iter()
                    .filter(|it| by.holds(project, **it))
                    .map(|it| size(project, *it))
                    .sum()
            };
            let shared = held(&plan.extent, &other.extent).max(held(&other.extent, &plan.extent));
            shared as f64 >= ALIKE * plan.extent.lines.max(other.extent.lines) as f64
        };
        plans.extend((!plans.iter().any(is_alike)).then_some(plan));
    }
    Ok(plans)
}

/// `None` for what is too small, guts a class, has no test of its public face, or serves much of the suite.
fn plan(
    project: &Project<'_>,
    context: &Context<'_>,
    coverage: Option<&Coverage>,
    strategy: &'static str,
    extent: Extent,
) -> Option<Plan> {
    if extent.lines < LINES.0 || extent.leaves_a_shell(project) {
        return None;
    }
    let named = &extent.tests(project).tests & &*context.listed;
    if named.is_subset(&extent.private_tests(project).tests) {
        return None;
    }
    let spans = extent.spans(project);
    let is_inside = |path: &str, span: &_| {
        spans.get(path).is_some_and(|own| own.iter().any(|it| encloses(it, span)))
    };
    let reached = coverage.map(|it| it.reached(is_inside)).unwrap_or_default();
    // A group of several tests does not tell which of them runs the code.
    let alone = coverage
        .iter()
        .flat_map(|it| &it.groups)
        .filter(|it| it.tests.len() == 1)
        .flat_map(|it| &it.tests);
    let is_plain = |id: &&TestId| context.sites.get(id).is_some_and(|it| it.example.is_none());
    let tests = BTreeSet::from_iter(
        alone.filter(|it| reached.contains_key(it)).filter(is_plain).chain(&named).cloned(),
    );
    if tests.len() > context.most_failures() {
        return None;
    }
    let texts = extent.declarations.iter().flat_map(|it| {
        let file = &project.files[it.file];
        [file.path.as_bytes(), &file.text[project.declaration(*it).span.clone()]]
    });
    let id = CandidateId(digest([NAME.as_bytes()].into_iter().chain(texts))[..16].to_owned());
    Some(Plan { id, strategy, extent })
}

/// For each file of tests, and each class or block in one, the names that no other tests have.
fn tested_together(project: &Project<'_>, context: &Context<'_>, tested: &Seeds) -> Vec<Seeds> {
    let mut groups = BTreeMap::<_, Seeds>::new();
    for place in tested {
        let ids = project
            .uses(*place)
            .flat_map(|it| project.files[it.file].tests_at(project.mention(it).span.start));
        let sites = Vec::from_iter(ids.filter_map(|id| context.sites.get(id)));
        for depth in [0, 1] {
            let suites = BTreeSet::from_iter(
                sites.iter().map(|it| (&it.path, &it.names[..depth.min(it.names.len())])),
            );
            if let [only] = Vec::from_iter(suites)[..] {
                groups.entry(only).or_default().insert(*place);
            }
        }
    }
    groups.into_values().filter(|it| it.len() > 1).collect()
}

/// For each commit, the names that it brought into the files that define them today.
fn added_together(
    project: &Project<'_>,
    public: &Seeds,
    imported: &Imported,
) -> Result<Vec<Seeds>> {
    let Some((history, head)) = imported.history.as_ref().zip(imported.repository.commit.as_ref())
    else {
        return Ok(Vec::new());
    };
    let commits = history.commits(head)?;
    let plain = commits.iter().filter_map(|it| match &it.parents[..] {
        [parent] => Some([&**parent, &*it.id]),
        _ => None,
    });
    let mut by_path = BTreeMap::<_, Vec<Place>>::new();
    public.iter().for_each(|it| by_path.entry(project.files[it.file].path).or_default().push(*it));
    let mut all = Vec::new();
    for differences in
        history.differences(&Vec::from_iter(plain.take(COMMITS)), imported.folder.as_deref())?
    {
        check_interrupt()?;
        let mut seeds = Seeds::new();
        for (difference, places) in
            differences.iter().filter_map(|it| Some((it, by_path.get(&*it.path)?)))
        {
            let [old, new] = [&difference.old, &difference.new]
                .map(|it| it.as_ref().map(|it| history.read(it)).transpose());
            let (old, new) = (old?.unwrap_or_default(), new?.unwrap_or_default());
            // No feature fits into a few lines.
            if new.len() > old.len() + 200 {
                let [old, new] = [&old, &new].map(|it| HashSet::<_>::from_iter(lines::words(it)));
                let is_added = |it: &&Place| {
                    [&old, &new].map(|words| words.contains(&*project.declaration(**it).name))
                        == [false, true]
                };
                seeds.extend(places.iter().filter(is_added));
            }
        }
        all.extend(Some(seeds).filter(|it| it.len() > 1));
    }
    Ok(all)
}
