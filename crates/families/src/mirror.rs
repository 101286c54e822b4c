//! The `mirror` family: today's tree with a real past fix undone, by a three-way merge.

use anyhow::Result;
use swemill_store::Difference;
use swemill_task::{
    Blobs, Candidate, CandidateId, Change, Family, File, Layout, Rejected, Rejection, Tree, digest,
};

use crate::history::{Split, origin};

/// `past` holds the change's files, and `blobs` those of `today`.
pub fn revert(
    change: &Change,
    split: &Split,
    past: &dyn Blobs,
    (today, layout): (&Tree, &Layout),
    blobs: &dyn Blobs,
) -> Result<Result<Candidate, Rejected>> {
    let conflict =
        |path: &str, why: &str| Ok(Err(Rejection::Conflict.because(format!("{path} {why}"))));
    // Each leads from the tree with the bug to today's.
    let mut undone = Vec::new();
    for (Difference { path, old, new }, _) in &split.source {
        let read = |file: &Option<File>| file.as_ref().map(|it| past.read(it)).transpose();
        let (broken, fixed) = (read(old)?, read(new)?);
        let now = whereabouts(path, today, layout);
        let text = now.map(|it| today.read(it, blobs)).transpose()?.flatten();
        let reverted = match (broken, fixed, &text) {
            (Some(broken), Some(fixed), Some(text)) => {
                match diffy::merge_bytes(&fixed, text, &broken) {
                    Ok(merged) => Some(merged),
                    Err(_) => return conflict(path, "has changed in the same lines since"),
                }
            }
            (None, Some(fixed), Some(text)) if fixed == *text => None,
            (None, Some(_), Some(_)) => {
                return conflict(path, "was added by the fix, and has changed since");
            }
            (Some(broken), None, None) if layout.is_source(path) => Some(broken.to_vec()),
            _ => return conflict(path, "is no source file any more"),
        };
        let path = now.unwrap_or(path);
        let mode = today.get(path).or(old.as_ref()).map_or(swemill_task::Mode::Plain, |it| it.mode);
        if reverted.as_deref() != text.as_deref() {
            let (old, new) =
                (reverted.map(|it| File::new(mode, it)), text.map(|it| File::new(mode, it)));
            undone.push(Difference { path: path.to_owned(), old, new });
        }
    }
    let main = undone.iter().position(|it| it.old.is_some() && it.new.is_some());
    let Some(main) = main.map(|at| undone.remove(at)) else {
        return Ok(Err(Rejection::Conflict.because("nothing of the fix is left to undo")));
    };
    let read =
        |file: &Option<File>| file.as_ref().and_then(|it| it.unsaved.clone()).unwrap_or_default();
    Ok(Ok(Candidate {
        id: CandidateId(digest(["mirror", &change.commit])[..16].to_owned()),
        origin: origin(Family::Mirror, change, Some(&main), blobs)?,
        range: 0..read(&main.new).len(),
        replacement: read(&main.old).to_vec(),
        more: undone.into_iter().map(|it| (it.path, it.old)).collect(),
    }))
}

/// Where a source file is today: in its place, or at the one path that ends most like it.
fn whereabouts<'a>(path: &str, today: &'a Tree, layout: &Layout) -> Option<&'a str> {
    let shared =
        |other: &str| other.rsplit('/').zip(path.rsplit('/')).take_while(|(a, b)| a == b).count();
    let alike = today.paths().filter(|it| shared(it) > 0 && layout.is_source(it));
    let mut alike = Vec::from_iter(alike.map(|it| (it == path, shared(it), it)));
    alike.sort();
    match alike[..] {
        [.., (false, second, _), (false, best, _)] if second == best => None,
        _ => alike.last().map(|it| it.2),
    }
}
