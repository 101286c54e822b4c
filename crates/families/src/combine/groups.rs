//! Groups edits by file, module or call path, and picks from a group the bugs that go together.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use anyhow::Result;
use swemill_syntax::Edit;
use swemill_task::{
    Blobs, CandidateId, Failures, FamilyName, Mutant, Origin, Part, Site, TestId, Tree, digest,
};

use crate::edits::with_files;
use crate::graph::{Graph, Sort};
use crate::sampling::shuffle;

pub const NAME: &str = "combine";

/// The least and the most bugs of a task.
const PARTS: (usize, usize) = (2, 5);
/// How many edits are tried for each bug that is wanted.
const TRIES: usize = 3;

/// Edits from which one proposal is picked. No edit is in two, so none depends on another's results.
pub struct MutantGroup {
    strategy: &'static str,
    size: usize,
    pub edits: Vec<Mutant>,
}

pub struct Combination {
    pub id: CandidateId,
    pub origin: Origin,
    /// The solved tree with all the bugs.
    pub tree: Tree,
    pub parts: Vec<Part>,
}

/// Shares `edits` out in their order, to the three kinds of place in turn.
pub fn groups<'c>(
    graph: &Graph<'_>,
    edits: &[&'c Mutant],
    seed: u64,
) -> impl Iterator<Item = MutantGroup> + use<'c> {
    let mut queues = BTreeMap::<usize, VecDeque<&Mutant>>::new();
    for edit in edits {
        let function = graph
            .at(&edit.origin.path, edit.range.start)
            .filter(|it| graph.symbols[*it].sort == Sort::Function);
        function.into_iter().for_each(|it| queues.entry(it).or_default().push_back(edit));
    }
    let (mut files, mut folders, mut paths) =
        (BTreeMap::<_, Vec<usize>>::new(), BTreeMap::<_, Vec<usize>>::new(), Vec::new());
    for at in queues.keys().copied() {
        let path = graph.symbols[at].path;
        files.entry(path).or_default().push(at);
        folders.entry(path.rsplit_once('/').map(|it| it.0)).or_default().push(at);
        let mut chain = vec![at];
        while let Some(next) = graph.symbols[chain[chain.len() - 1]]
            .uses
            .iter()
            .find(|it| queues.contains_key(it) && !chain.contains(it))
            .filter(|_| chain.len() < PARTS.1)
        {
            chain.push(*next);
        }
        paths.push(chain);
    }
    let mut kinds = [
        ("file", Vec::from_iter(files.into_values())),
        ("module", folders.into_values().collect()),
        ("call_path", paths),
    ]
    .map(|(strategy, mut places)| {
        let name = |at: &usize| format!("{} {}", graph.symbols[*at].path, graph.symbols[*at].name);
        places.iter_mut().for_each(|it| shuffle(it, seed, name));
        shuffle(&mut places, seed, |it| name(&it[0]));
        (strategy, VecDeque::from_iter(places.into_iter().map(VecDeque::from)))
    });
    let mut turn = 0;
    std::iter::from_fn(move || {
        while kinds.iter().any(|it| !it.1.is_empty()) {
            turn += 1;
            let ((strategy, places), size) =
                (&mut kinds[turn % 3], PARTS.0 + turn % (PARTS.1 - PARTS.0 + 1));
            let Some(mut place) = places.pop_front() else { continue };
            place.retain(|it| queues.get(it).is_some_and(|it| !it.is_empty()));
            if place.len() >= PARTS.0 {
                let turns = place.iter().cycle().take(TRIES * size.min(place.len()));
                let edits =
                    Vec::from_iter(turns.filter_map(|it| queues.get_mut(it)?.pop_front().cloned()));
                place.rotate_left(edits.len() % place.len());
                places.push_back(place);
                return Some(MutantGroup { strategy, size, edits });
            }
        }
        None
    })
}

impl MutantGroup {
    /// `bugs` are those of its edits that fail tests. Each that is taken keeps a test that only it
    /// fails, and together they fail at most `most` tests.
    pub fn combine<'s>(
        &self,
        bugs: &[(&Mutant, Failures)],
        site: &dyn Fn(&TestId) -> Option<&'s Site>,
        most: usize,
        tree: &Tree,
        blobs: &dyn Blobs,
    ) -> Result<Option<Combination>> {
        let witnesses = |chosen: &[&(&Mutant, Failures)], at: usize| {
            let others =
                chosen.iter().enumerate().filter(|it| it.0 != at).flat_map(|it| &it.1.1.tests);
            let shared = BTreeSet::from_iter(others.map(site));
            BTreeSet::from_iter(
                chosen[at].1.tellable.iter().filter(|it| !shared.contains(&site(it))).cloned(),
            )
        };
        // A bug that fails few tests leaves room for others.
        let mut bugs = Vec::from_iter(bugs);
        bugs.sort_by_key(|it| it.1.tests.len().ilog2() / 2);
        let pick = |first: usize| {
            let mut chosen = Vec::new();
            for bug in bugs.iter().cycle().skip(first).take(bugs.len()).copied() {
                let is_apart = |it: &&(&Mutant, Failures)| {
                    (&it.0.origin.path, &it.0.origin.entity)
                        != (&bug.0.origin.path, &bug.0.origin.entity)
                };
                let more = [&chosen[..], &[bug]].concat();
                let fits = more.iter().map(|it| it.1.tests.len()).sum::<usize>() <= most
                    && (0..more.len()).all(|at| !witnesses(&more, at).is_empty());
                if chosen.len() < self.size && chosen.iter().all(is_apart) && fits {
                    chosen = more;
                }
            }
            chosen
        };
        let Some(chosen) =
            (0..bugs.len()).rev().map(pick).max_by_key(Vec::len).filter(|it| it.len() >= PARTS.0)
        else {
            return Ok(None);
        };

        let (mut edits, mut files) = (BTreeMap::<_, Vec<Edit>>::new(), BTreeMap::new());
        chosen.iter().for_each(|(it, _)| {
            edits
                .entry(&it.origin.path)
                .or_default()
                .push(Edit::replace(it.range.clone(), &it.replacement))
        });
        for (path, edits) in edits {
            files.insert(
                path.clone(),
                Edit::apply_all(edits, &tree.read(path, blobs)?.unwrap_or_default()),
            );
        }
        let origins = || chosen.iter().map(|it| &it.0.origin);
        let origin = Origin {
            family: FamilyName::new(NAME),
            strategy: if self.strategy == "module" && files.len() == 1 {
                "file"
            } else {
                self.strategy
            }
            .to_owned(),
            complexity: origins().map(|it| it.complexity).max().unwrap_or(1),
            model: origins().find_map(|it| it.model.clone()),
            ..chosen[0].0.origin.clone()
        };
        let part = |at: usize| {
            let Mutant { origin, range, replacement, .. } = chosen[at].0.clone();
            Part { origin, range, replacement, witnesses: witnesses(&chosen, at) }
        };
        let id = digest(chosen.iter().map(|it| it.0.id.as_str()));
        Ok(Some(Combination {
            id: CandidateId(id[..16].to_owned()),
            origin,
            tree: with_files(tree, files),
            parts: (0..chosen.len()).map(part).collect(),
        }))
    }
}
