//! Finds where a reported test is written, by its names alone.

use std::collections::HashMap;

use anyhow::Result;
use swemill_syntax::{Language, Outline};
use swemill_task::path::stem_of;
use swemill_task::{Blobs, Layout, Site, Tree};

/// A longer title is known by its start or its end.
const WORDS: usize = 40;

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).map(str::to_lowercase)
}

fn stem(path: &str) -> String {
    words(stem_of(path)).collect()
}

/// A wrong guess does no harm: the gate runs the suite again after it has hidden a test.
pub fn locate(
    sites: Vec<Site>,
    tree: &Tree,
    layout: &Layout,
    blobs: &dyn Blobs,
) -> Result<Vec<Site>> {
    let (mut written, mut files) = (HashMap::<String, Vec<Site>>::new(), HashMap::new());
    for (path, language) in tree
        .paths()
        .filter(|path| layout.is_test(path))
        .filter_map(|it| Some((it, Language::of_path(it)?)))
    {
        let text = tree.read(path, blobs)?.unwrap_or_default();
        files.insert(stem(path), path);
        for (names, _) in Outline::read(language, &text).map(|it| it.tests()).unwrap_or_default() {
            // The rest of a title with a placeholder differs from case to case.
            let key = words(
                names.last().and_then(|name| name.split(['%', '$']).next()).unwrap_or_default(),
            )
            .collect();
            written.entry(key).or_default().push(Site {
                path: path.to_owned(),
                names,
                example: None,
            });
        }
    }

    let find = |site: Site| {
        let all: Vec<String> = site.names.iter().flat_map(|name| words(name)).collect();
        let (whole, own) =
            (all.concat(), all.len() - site.names.last().map_or(0, |name| words(name).count()));
        // A runner puts a class before a test's name, or its parameters after it.
        let endings =
            (all.len().saturating_sub(WORDS)..all.len()).map(|start| all[start..].concat());
        let beginnings = (own + 1..all.len().min(own + WORDS)).map(|end| all[own..end].concat());
        let keys = endings.chain(beginnings);
        let found = keys
            .flat_map(|key| written.get(&key).into_iter().flatten().map(move |it| (key.len(), it)));
        let found = found.filter(|(_, it)| it.path == site.path || !tree.contains(&site.path));
        let fit = |(length, it): &(usize, &Site)| {
            let around = it
                .names
                .iter()
                .rev()
                .skip(1)
                .map(|name| words(name).collect())
                .chain([stem(&it.path)]);
            let folder = it.path.rsplit_once('/').map_or(String::new(), |it| words(it.0).collect());
            (
                *length,
                around
                    .chain([folder])
                    .filter(|it: &String| whole.contains(it))
                    .map(|it| it.len())
                    .sum::<usize>(),
            )
        };
        if let Some((_, found)) = found.max_by_key(fit) {
            return found.clone();
        }
        let named = site.names.iter().flat_map(|name| {
            [&**name, name.rsplit(['.', ':', '/', ' ']).next().unwrap_or_default()]
        });
        let file = named.filter_map(|name| files.get(&words(name).collect::<String>())).next();
        Site {
            path: file.filter(|_| site.path.is_empty()).map_or(site.path, |it| it.to_string()),
            ..site
        }
    };
    Ok(sites.into_iter().map(find).collect())
}
