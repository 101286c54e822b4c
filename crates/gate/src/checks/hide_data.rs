//! Takes away what hidden tests leave behind in other files: their snapshots, and data that only they use.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_harness::is_test_data;
use swemill_syntax::copies::{
    is_name_of, names_in, snapshot_entries, snapshot_files, snapshot_name,
};
use swemill_syntax::{Edit, Language, lines};
use swemill_task::{Site, Tree};

use crate::context::Context;

impl Context<'_> {
    /// Returns the files of snapshots that it has changed or removed.
    pub(super) fn hide_snapshots(
        &self,
        gone: &BTreeSet<&Site>,
        tree: &mut Tree,
    ) -> Result<BTreeSet<String>> {
        let mut changed = BTreeSet::new();
        for site in gone {
            for path in snapshot_files(&site.path) {
                let Some(mut text) =
                    tree.read(&path, &self.workspace.objects)?.map(|it| it.to_vec())
                else {
                    continue;
                };
                while let Some(entry) = snapshot_entries(&text, &site.names).pop() {
                    let whole =
                        lines::start(&text, entry.span.start)..lines::end(&text, entry.span.end);
                    let is_last = lines::is_blank(&text[whole.end..]);
                    text = Edit::remove(lines::with_gap(&text, whole, false, is_last)).apply(&text);
                    changed.insert(path.clone());
                }
                // What is left can be the first line alone, which names the format.
                match text.trim_ascii().contains(&b'\n') {
                    true => tree.write(&path, text),
                    false if changed.contains(&path) => tree.remove(&path),
                    false => {}
                }
            }
        }
        Ok(changed)
    }

    /// The data that is named for a hidden test, or that no test names since those have left `tree`.
    pub(super) fn orphaned_data(
        &self,
        gone: &BTreeSet<&Site>,
        tree: &Tree,
    ) -> Result<BTreeSet<String>> {
        let read = |tree: &Tree, path: &str| -> Result<String> {
            let text = tree.read(path, &self.workspace.objects)?.unwrap_or_default();
            Ok(String::from_utf8_lossy(&text).into_owned())
        };
        let files = BTreeSet::from_iter(gone.iter().map(|it| &it.path));
        let before = files.iter().map(|it| read(&self.solved, it)).collect::<Result<String>>()?;
        let after = files.iter().map(|it| read(tree, it)).collect::<Result<String>>()?;
        let own_name = |site: &&Site| site.names.last().cloned().filter(|_| site.example.is_none());
        let staying = BTreeSet::from_iter(
            self.sites.values().filter(|it| !gone.contains(it)).filter_map(|it| own_name(&it)),
        );
        let names = &BTreeSet::from_iter(gone.iter().filter_map(own_name)) - &staying;

        let is_data = |path: &&str| {
            is_test_data(path) || self.layout.is_test(path) && Language::of_path(path).is_none()
        };
        let (mut orphans, mut unnamed) = (BTreeSet::new(), Vec::new());
        for path in tree.paths().filter(is_data) {
            let file = path.rsplit('/').next().unwrap_or_default();
            let is_named_for = |name| names.iter().any(|test| is_name_of(test, name, path));
            let quoted = snapshot_name(path).map(|it| format!("\"{it}\""));
            if names_in(path).any(is_named_for)
                || quoted.is_some_and(|it| before.contains(&it) && !after.contains(&it))
            {
                orphans.insert(path.to_owned());
            } else if file.contains('.') && before.contains(file) && !after.contains(file) {
                unnamed.push((path, file));
            }
        }
        for path in tree.paths().filter(|it| Language::of_path(it).is_some()) {
            if !unnamed.is_empty() {
                let text = read(tree, path)?;
                unnamed.retain(|it| !text.contains(it.1));
            }
        }
        orphans.extend(unnamed.into_iter().map(|it| it.0.to_owned()));
        Ok(orphans)
    }
}
