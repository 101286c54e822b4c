//! Chooses the sets of functions whose bodies are removed.

use std::collections::{BTreeMap, BTreeSet};

use swemill_syntax::lines;
use swemill_task::{CandidateId, Coverage, Site, TestId, digest};

use crate::graph::{Graph, Symbol};
use crate::sampling::shuffle;

pub const NAME: &str = "build";

/// A feature or a module has at least this many lines.
const LEAST_LINES: usize = 12;
/// Two plans that share this much of their functions are one.
const ALIKE: f64 = 0.7;

pub struct Plan {
    pub id: CandidateId,
    pub strategy: &'static str,
    /// Positions in the graph.
    pub functions: BTreeSet<usize>,
}

pub fn size(graph: &Graph<'_>, symbol: &Symbol<'_>) -> usize {
    symbol
        .stub
        .as_ref()
        .map_or(0, |it| lines::spans(&graph.files[symbol.path].text, &it.span).len())
}

/// The whole repository first, and then features and modules in turn. Without coverage, a feature
/// is a function with those that only it uses.
pub fn plans<'s>(
    graph: &Graph<'_>,
    coverage: Option<&Coverage>,
    site: &dyn Fn(&TestId) -> Option<&'s Site>,
    seed: u64,
) -> Vec<Plan> {
    let early = graph.closure(graph.called_early.iter().copied(), |it| it.uses.clone());
    // By function: the groups of tests that run it.
    let mut runners = BTreeMap::new();
    for (at, symbol) in graph.symbols.iter().enumerate() {
        let (Some(stub), file) = (&symbol.stub, &graph.files[symbol.path]) else { continue };
        let (groups, is_loaded) =
            coverage.map_or_else(Default::default, |it| it.runners(symbol.path, &stub.span));
        let (header, body) = (
            &file.text[symbol.span.start..stub.span.start.max(symbol.span.start)],
            &file.text[stub.span.clone()],
        );
        let is_empty = body == stub.text
            || [&b"pass"[..], b"..."].contains(&body)
            || body.starts_with(b"raise NotImplementedError");
        // Only Python's coverage tells loading from testing.
        let is_early = is_loaded
            || early.contains(&at)
                && (coverage.is_none() || file.language.name != "python" && !groups.is_empty())
                && file.language.name != "rust";
        runners.extend(
            (!is_empty && !is_early && !file.language.manifest.needs_body.is_match(header))
                .then_some((at, groups)),
        );
    }

    let mut features: Vec<BTreeSet<usize>> = Vec::new();
    let mut suites = BTreeMap::<_, BTreeSet<usize>>::new();
    for (position, group) in coverage.iter().flat_map(|it| it.groups.iter().enumerate()) {
        for site in group.tests.iter().filter_map(site) {
            suites.entry((&site.path, None)).or_default().insert(position);
            suites.entry((&site.path, site.names.first())).or_default().insert(position);
        }
    }
    let all = coverage.map_or(0, |it| it.groups.len());
    for tests in BTreeSet::from_iter(suites.values().chain(runners.values()))
        .into_iter()
        .filter(|it| !it.is_empty() && 2 * it.len() <= all)
    {
        features.push(
            runners
                .iter()
                .filter(|it| !it.1.is_empty() && it.1.is_subset(tests))
                .map(|it| *it.0)
                .collect(),
        );
    }
    for at in runners.keys().filter(|_| coverage.is_none()) {
        let own = graph.closure([*at], |it| {
            Vec::from_iter(it.uses.iter().copied().filter(|it| graph.symbols[*it].users.len() == 1))
        });
        features.push(own.into_iter().filter(|it| runners.contains_key(it)).collect());
    }
    let mut modules = BTreeMap::<_, BTreeSet<usize>>::new();
    runners.keys().for_each(|it| modules.entry(graph.symbols[*it].path).or_default().extend([*it]));

    let lines = |functions: &BTreeSet<usize>| {
        functions.iter().map(|it| size(graph, &graph.symbols[*it])).sum::<usize>()
    };
    let plan = |strategy, functions: BTreeSet<usize>| {
        let parts = functions
            .iter()
            .map(|it| &graph.symbols[*it])
            .flat_map(|it| [it.path.as_bytes(), &graph.files[it.path].text[it.span.clone()]]);
        Plan {
            id: CandidateId(digest([&b"build"[..]].into_iter().chain(parts))[..16].to_owned()),
            strategy,
            functions,
        }
    };
    let is_tested = |it: &BTreeSet<usize>| {
        coverage.is_none() || 2 * it.iter().filter(|it| !runners[it].is_empty()).count() >= it.len()
    };
    let mut ranked = vec![(0, plan("repository", runners.keys().copied().collect()))];
    for (strategy, sets) in [
        ("module", BTreeSet::from_iter(modules.into_values())),
        ("feature", features.into_iter().collect()),
    ] {
        let mut plans =
            Vec::from_iter(sets.into_iter().filter(is_tested).map(|it| plan(strategy, it)));
        shuffle(&mut plans, seed, |it| it.id.0.clone());
        plans.sort_by_key(|it| it.functions.len() < 3);
        ranked
            .extend((1..).zip(plans.into_iter().filter(|it| lines(&it.functions) >= LEAST_LINES)));
    }
    ranked.sort_by_key(|it| it.0);
    let mut plans: Vec<Plan> = Vec::new();
    for (_, plan) in ranked.into_iter().filter(|it| !it.1.functions.is_empty()) {
        let is_alike = |other: &Plan| {
            plan.functions.intersection(&other.functions).count() as f64
                >= ALIKE * plan.functions.union(&other.functions).count() as f64
        };
        plans.extend((!plans.iter().any(is_alike)).then_some(plan));
    }
    plans
}
