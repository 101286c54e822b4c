//! Undoes a past fix on today's tree, by a three-way merge or by a model.

use std::collections::BTreeMap;

use serde_json::json;
use swemill_model::Models;
use swemill_store::Difference;
use swemill_syntax::{Language, hunks};
use swemill_task::{
    Blobs, Change, FamilyName, File, Gated, Layout, Mode, ModelStage, Origin, Rejection, Tree,
};

use crate::edits::{apply, excerpt};
use crate::history::{Split, origin};
use crate::telltale::{confession, new_remark};

/// The bytes of the fix, and of today's files, that a model is shown.
const SHOWN: usize = 24_000;

pub const NAME: &str = "mirror";

/// The tree that a fix is undone on.
#[derive(Clone, Copy)]
pub struct Today<'a> {
    pub tree: &'a Tree,
    pub layout: &'a Layout,
    pub blobs: &'a dyn Blobs,
}

pub struct Reverted {
    pub origin: Origin,
    pub tree: Tree,
}

/// `past` holds the change's files.
pub fn revert(
    change: &Change,
    split: &Split,
    past: &dyn Blobs,
    today: Today<'_>,
) -> Gated<Reverted> {
    let Today { tree: today, layout, blobs } = today;
    let conflict =
        |path: &str, why: &str| Err(Rejection::Conflict.because(format!("{path} {why}")).into());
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
        let mode = today.get(path).or(old.as_ref()).map_or(Mode::Plain, |it| it.mode);
        if reverted.as_deref() != text.as_deref() {
            let (old, new) =
                (reverted.map(|it| File::new(mode, it)), text.map(|it| File::new(mode, it)));
            undone.push(Difference { path: path.to_owned(), old, new });
        }
    }
    reverted(change, &undone, today, blobs)
}

/// Each of `undone` leads from the tree with the bug to today's.
fn reverted(
    change: &Change,
    undone: &[Difference],
    today: &Tree,
    blobs: &dyn Blobs,
) -> Gated<Reverted> {
    let main = undone.iter().find(|it| it.old.is_some() && it.new.is_some());
    let main = main.ok_or(Rejection::Conflict.because("nothing of the fix is left to undo"))?;
    let mut tree = today.clone();
    undone.iter().for_each(|it| tree.set(&it.path, it.old.clone()));
    Ok(Reverted { origin: origin(FamilyName::new(NAME), change, Some(main), blobs)?, tree })
}

/// Has a model undo a fix that no longer reverts.
pub fn revert_by_model(
    models: &Models<'_>,
    change: &Change,
    split: &Split,
    past: &dyn Blobs,
    today: Today<'_>,
) -> Gated<Reverted> {
    let Today { tree: today, layout, blobs } = today;
    let (mut fix, mut files, mut before) = (String::new(), Vec::new(), BTreeMap::new());
    for (Difference { path, old, new }, _) in &split.source {
        let read = |file: &Option<File>| {
            file.as_ref().map(|it| past.read(it)).transpose().map(Option::unwrap_or_default)
        };
        let (broken, fixed) = (read(old)?, read(new)?);
        let patch = diffy::DiffOptions::new()
            .set_context_len(8)
            .set_original_filename(path.clone())
            .set_modified_filename(path.clone())
            .create_patch_bytes(&broken, &fixed)
            .to_bytes();
        fix += &String::from_utf8_lossy(&patch);
        let (Some(now), Some(language)) =
            (whereabouts(path, today, layout), Language::of_path(path))
        else {
            continue;
        };
        let text = today.read(now, blobs)?.unwrap_or_default();
        // Where each hunk of the fix has gone, by what has changed above it.
        let since = hunks(&fixed, &text);
        let moved = |at: usize| match since.iter().rfind(|it| it.old.start <= at) {
            Some(hunk) if at < hunk.old.end => {
                hunk.new.start..hunk.new.end.min(hunk.new.start + SHOWN / 4)
            }
            hunk => {
                hunk.map_or(at..at, |it| it.new.end + at - it.old.end..it.new.end + at - it.old.end)
            }
        };
        let places =
            Vec::from_iter(hunks(&broken, &fixed).into_iter().map(|it| moved(it.new.start)));
        files.push(json!({ "path": now, "language": language.name, "text": excerpt(language, &text, &places, SHOWN / split.source.len()) }));
        before.insert(now, (language, broken, text));
    }
    if files.is_empty() || fix.len() > SHOWN {
        let detail = "its files are gone, or it is too large to ask a model about";
        return Err(Rejection::Conflict.because(detail).into());
    }
    let request = models.request(ModelStage::Mirror, json!({ "fix": fix, "files": files }))?;
    let answer = models.ask(&request)??;
    let mut undone = Vec::new();
    for (path, new) in apply(&answer, today, blobs, &|path| before.contains_key(path))?? {
        let (language, broken, text) = &before[&*path];
        new_remark(language, &[broken, text], &new)?;
        confession(
            &String::from_utf8_lossy(&[&**broken, text].concat()),
            &String::from_utf8_lossy(&new),
        )?;
        let mode = today.get(&path).map_or(Mode::Plain, |it| it.mode);
        undone.push(Difference {
            old: Some(File::new(mode, new)),
            new: Some(File::new(mode, text.clone())),
            path,
        });
    }
    let mut reverted = reverted(change, &undone, today, blobs)?;
    reverted.origin.model = Some(request.model.name.clone());
    Ok(reverted)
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
