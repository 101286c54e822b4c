//! Names a project's licence by its SPDX id, and checks it against an allow-list.

use std::collections::{BTreeSet, HashMap};
use std::str::FromStr;
use std::sync::{LazyLock, Mutex};

use spdx::detection::{Store, TextData};
use spdx::{Expression, ParseMode};
use swemill_task::{BadInput, BlobId, InMemory, Tree, locked, refuse};

/// How much like a licence's own text a file has to be, from 0 to 1.
const LIKENESS: f32 = 0.85;
const LONGEST_FILE: usize = 100_000;
const MOST_FILES: usize = 8;
/// What `permissive` stands for in an allow-list.
const PERMISSIVE: &[&str] = &[
    "0BSD",
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "CC0-1.0",
    "ISC",
    "MIT",
    "MIT-0",
    "PSF-2.0",
    "Unlicense",
    "Zlib",
];

static TEXTS: LazyLock<Option<Store>> = LazyLock::new(|| Store::load_inline().ok());
/// The commits of a history mostly have the same files.
static KNOWN: LazyLock<Mutex<HashMap<BlobId, Option<String>>>> = LazyLock::new(Mutex::default);

/// What a manifest `declared`, if that is an SPDX expression; else what the licence files at the root
/// of a tree in memory are; else `declared` as it is.
pub fn of(tree: &Tree, declared: Option<String>) -> Option<String> {
    let as_spdx = |text: &str| {
        let text = Expression::canonicalize(text).ok()?.unwrap_or(text.to_owned());
        Expression::parse(&text).is_ok().then_some(text)
    };
    // A bare `BSD` or `GPL` leaves open which one is meant.
    let exact = declared
        .as_deref()
        .filter(|it| !["BSD", "GPL", "LGPL"].contains(&it.trim_end_matches(" License")));
    exact.and_then(as_spdx).or_else(|| in_files(tree)).or(declared)
}

fn in_files(tree: &Tree) -> Option<String> {
    let is_license = |path: &str| {
        let path = path.to_uppercase();
        !path.contains('/') && ["LICENSE", "LICENCE", "COPYING"].iter().any(|it| path.contains(it))
    };
    let (mut ids, mut is_choice) = (BTreeSet::new(), true);
    for (path, file) in tree.files().filter(|it| is_license(it.0)).take(MOST_FILES) {
        let text = tree.read(path, &InMemory).ok().flatten().filter(|it| it.len() <= LONGEST_FILE);
        let identify = || {
            let found = TEXTS.as_ref()?.analyze(&TextData::new(&String::from_utf8_lossy(&text?)));
            (found.score >= LIKENESS).then(|| found.name.to_owned())
        };
        let mut known = locked(&KNOWN);
        if let Some(id) = known.entry(file.blob.clone()).or_insert_with(identify) {
            // Projects that offer a choice name each file for its licence.
            let family = id.split('-').next().unwrap_or_default().to_uppercase();
            is_choice &= path.to_uppercase().contains(&family);
            ids.insert(id.clone());
        }
    }
    (!ids.is_empty()).then(|| Vec::from_iter(ids).join(if is_choice { " OR " } else { " AND " }))
}

/// SPDX ids. `GPL-3.0` stands for its `-only` and its `-or-later` alike, since their texts are one.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct AllowList(BTreeSet<String>);

fn bare(id: &str) -> String {
    id.trim_end_matches("-only").trim_end_matches("-or-later").to_lowercase()
}

impl FromStr for AllowList {
    type Err = BadInput;

    fn from_str(text: &str) -> Result<Self, BadInput> {
        let mut ids = BTreeSet::new();
        for word in text.split(',').map(str::trim) {
            if word.eq_ignore_ascii_case("permissive") {
                ids.extend(PERMISSIVE.iter().copied().map(bare));
            } else if spdx::identifiers::LICENSES
                .iter()
                .any(|it| it.name.eq_ignore_ascii_case(word))
            {
                ids.insert(bare(&word.to_lowercase()));
            } else {
                refuse!("`{word}` is no SPDX id such as MIT or Apache-2.0, and not `permissive`");
            }
        }
        Ok(Self(ids))
    }
}

impl AllowList {
    /// A licence that is not known is not allowed.
    pub fn allows(&self, license: Option<&str>) -> bool {
        let expression = license.and_then(|it| Expression::parse_mode(it, ParseMode::LAX).ok());
        expression.is_some_and(|it| {
            it.evaluate(|needed| {
                needed.license.id().is_some_and(|id| self.0.contains(&bare(id.name)))
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn licence_is_named_from_a_manifest_or_its_text_and_a_choice_needs_one_allowed() {
        let mut tree = Tree::default();
        tree.write("LICENSE.txt", include_str!("../../../LICENSE").replace('\n', "\r\n").into());
        assert_eq!(of(&tree, Some("see the file".into())).unwrap(), "MIT");
        assert_eq!(of(&tree, Some("MIT/Apache-2.0".into())).unwrap(), "MIT OR Apache-2.0");
        tree.write("LICENSE.txt", "All rights reserved.".into());
        assert_eq!(of(&tree, None), None);

        let list: AllowList = "mit, GPL-3.0".parse().unwrap();
        let allowed = ["MIT OR Zlib", "GPL-3.0-or-later", "MIT AND Zlib", "mine"]
            .map(|it| list.allows(Some(it)));
        assert_eq!(allowed, [true, true, false, false]);
        assert!(!list.allows(None) && "MITT".parse::<AllowList>().is_err());
    }
}
