//! A family in one file: it makes each function return nothing.

use anyhow::Result;
use swemill_families::{Edits, Family, Inputs, Registration};
use swemill_task::{CandidateId, Mutant, Origin, digest};

pub static FORGETFUL: Registration = Registration::new("forgetful", 5, open);

fn open(inputs: Inputs<'_>) -> Result<Box<dyn Family + '_>> {
    let base = inputs.base()?.context();
    let mut mutants = Vec::new();
    for path in base.solved.paths().filter(|path| base.layout.is_source(path)) {
        let text = base.solved.read(path, &base.workspace.objects)?.unwrap_or_default();
        for (at, word) in String::from_utf8_lossy(&text).match_indices("return ") {
            let origin = Origin {
                family: FORGETFUL.name.clone(),
                strategy: "drop_return".to_owned(),
                path: path.to_owned(),
                line: 1,
                entity: String::new(),
                tags: Vec::new(),
                complexity: 1,
                model: None,
            };
            let id = CandidateId(digest(["forgetful", path, &at.to_string()]));
            mutants.push(Mutant {
                id,
                origin,
                range: at..at + word.len(),
                replacement: Vec::new(),
            });
        }
    }
    Ok(Box::new(Edits::new(base, mutants)))
}
