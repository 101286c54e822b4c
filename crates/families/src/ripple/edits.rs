//! The rule-made edits of what other modules rely on.

use std::collections::{BTreeSet, HashSet};

use swemill_syntax::mutate::{Weighted, mutants_of};
use swemill_syntax::{Edit, lines};
use swemill_task::{CandidateId, FamilyName, Mutant, digest};

use super::contracts;
use crate::graph::{Graph, Sort};
use crate::sampling;

pub const NAME: &str = "ripple";

/// The symbols that another file uses, itself or through others of their file.
fn relied_on(graph: &Graph<'_>) -> BTreeSet<usize> {
    let symbols = &graph.symbols;
    let exported = (0..symbols.len())
        .filter(|at| symbols[*at].users.iter().any(|it| symbols[*it].path != symbols[*at].path));
    graph.closure(exported, |symbol| {
        Vec::from_iter(symbol.uses.iter().copied().filter(|it| symbols[*it].path == symbol.path))
    })
}

/// Whether some test has the name of what a candidate changes.
pub fn is_named_by_tests(graph: &Graph<'_>, candidate: &Mutant) -> bool {
    // A name such as `__init__` is not called by name, and its class is.
    let name = candidate
        .origin
        .entity
        .rsplit('.')
        .find(|it| !it.starts_with("__") && *it != "constructor");
    name.is_some_and(|it| graph.tested.contains(it.as_bytes()))
}

/// In the order in which `seed` has them tried.
pub fn candidates(graph: &Graph<'_>, seed: u64) -> Vec<Mutant> {
    let (relied, mut edits) = (relied_on(graph), Vec::new());
    let keys = contracts::shared_keys(graph);
    for at in &relied {
        edits.extend(
            contracts::edits(graph, &graph.symbols[*at], &keys)
                .into_iter()
                .map(|(strategy, edit)| (*at, strategy, edit)),
        );
    }
    for path in BTreeSet::from_iter(relied.iter().map(|it| graph.symbols[*it].path)) {
        let file = &graph.files[path];
        for Weighted { mutant: candidate, .. } in mutants_of(path, file.language, &file.text) {
            let Some(at) = graph
                .at(path, candidate.range.start)
                .filter(|it| relied.contains(it) && !graph.symbols[*it].own_name().is_empty())
            else {
                continue;
            };
            let (symbol, start) = (&graph.symbols[at], candidate.range.start);
            let (line, body) = (
                file.text[lines::start(&file.text, start)..].trim_ascii_start(),
                symbol.stub.as_ref().map(|it| &it.span),
            );
            let is_last = body.is_some_and(|it| lines::end(&file.text, start) >= it.end)
                && file.language.name == "rust";
            let strategy = match &*candidate.origin.strategy {
                "remove_method" | "reorder_methods" | "remove_base_class" => continue,
                _ if symbol.sort != Sort::Function => "shared_constant",
                _ if body.is_some_and(|it| candidate.range.end < it.start)
                    || symbol.own_name() == "default" =>
                {
                    "default"
                }
                "shuffle_statements" | "swap_arguments" | "swap_operands" => "ordering",
                _ if line.starts_with(b"return") || is_last => "return_value",
                _ => "invariant",
            };
            edits.push((at, strategy, Edit::replace(candidate.range, candidate.replacement)));
        }
    }
    let (mut seen, mut weighted) = (HashSet::new(), Vec::new());
    for (at, strategy, Edit { span, text }) in edits {
        let (origin, own) =
            (graph.origin(FamilyName::new(NAME), strategy, at, span.start), &graph.symbols[at]);
        let id = digest([
            &b"ripple"[..],
            own.path.as_bytes(),
            &graph.files[own.path].text[own.span.clone()],
            &span.start.to_le_bytes(),
            &span.end.to_le_bytes(),
            &text,
        ]);
        let candidate =
            Mutant { id: CandidateId(id[..16].to_owned()), origin, range: span, replacement: text };
        weighted.extend(seen.insert(id).then_some(Weighted {
            mutant: candidate,
            weight: if strategy == "invariant" { 0.5 } else { 1.0 },
        }));
    }
    sampling::spread(weighted, seed)
}
