//! Finds where a reported test is written, by its names alone.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use swemill_syntax::{Item, Language, Outline, Receiver, lines};
use swemill_task::path::{folder_of, stem_of};
use swemill_task::{Blobs, Layout, Site, Tree};

/// A longer title is known by its start or its end.
const WORDS: usize = 40;

/// What is written out of a title that is made at run time: the text between quotes and placeholders.
static FIXED: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"'([^']*)'|"([^"]*)"|[`}]([^`]*?)(?:\$\{[^}]*|`)"#).ok());

/// As in the titles of `test.each`.
static PLACEHOLDER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"%[a-z#]|\$[\w.#]+").ok());

/// A loop or a table that makes a test of each row.
struct Loop {
    site: Site,
    /// What each of their titles has, as words with nothing between them.
    fixed: Vec<String>,
}

impl Loop {
    fn new(site: Site) -> Self {
        let title = site.names.last().map_or("", String::as_str);
        let parts = FIXED.iter().flat_map(|it| it.captures_iter(title));
        let texts = parts.filter_map(|it| Some(it.iter().skip(1).flatten().next()?.as_str()));
        let fixed = texts.flat_map(|text| PLACEHOLDER.iter().flat_map(move |it| it.split(text)));
        let fixed = fixed.map(|it| words(it).collect());
        Self { fixed: fixed.collect(), site }
    }

    /// How much of a test's title it accounts for, if it can have made that test.
    fn fit(&self, names: &[String]) -> Option<usize> {
        let squeezed = |it: &String| words(it).collect::<String>();
        let ((title, groups), (_, own)) = (names.split_last()?, self.site.names.split_last()?);
        // A group's title can be made at run time too.
        let is_same = |(own, other): (&String, &String)| {
            !own.starts_with(['\'', '"']) || own.contains('+') || squeezed(own) == squeezed(other)
        };
        let title = squeezed(title);
        let fits = own.len() == groups.len()
            && own.iter().zip(groups).all(is_same)
            && self.fixed.iter().all(|it| title.contains(it));
        fits.then(|| self.fixed.iter().map(String::len).sum())
    }
}

/// The one loop that fits a test best.
fn likeliest<'l>(loops: &'l [Loop], names: &[String]) -> Option<(usize, &'l Site)> {
    let all = Vec::from_iter(loops.iter().filter_map(|it| Some((it.fit(names)?, &it.site))));
    let best = *all.iter().max_by_key(|it| it.0)?;
    (all.iter().filter(|it| it.0 == best.0).count() == 1).then_some(best)
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).map(str::to_lowercase)
}

fn stem(path: &str) -> String {
    words(stem_of(path)).collect()
}

/// The words of a suite and its test, without what GoogleTest adds for a type or a value: those of
/// `Suite` and `Test`, for `All/Suite/0` and `Test/1`.
fn without_instance(names: &[String]) -> Option<String> {
    let [.., suite, test] = names else { return None };
    let suite = suite.rsplit('/').find(|it| it.parse::<usize>().is_err())?;
    Some(words(suite).chain(words(test.split('/').next()?)).collect())
}

/// The tests that a Go function runs as a suite.
#[derive(Default)]
struct Suites {
    /// By their names, each with the text that stands before that name.
    methods: HashMap<String, Vec<(Site, String)>>,
    /// Ginkgo's specs and tables, by the words of their own titles and of their containers'.
    specs: HashMap<String, Vec<Site>>,
}

impl Suites {
    /// For `package` and `TestSuite/REST`. The function that runs the suite is among `written`.
    fn find(&self, names: &[String], written: &HashMap<String, Vec<Site>>) -> Option<&Site> {
        let [package, name] = names else { return None };
        let (function, rest) = name.split_once('/')?;
        let runners = written.get(&words(function).collect::<String>())?.iter();
        let runners = runners.filter(|it| format!("{package}/").ends_with(folder_of(&it.path)));
        let runner = runners.max_by_key(|it| folder_of(&it.path).len())?;
        self.method(rest, runner).or_else(|| self.spec(rest, runner))
    }

    /// The one method of that name in the package, or else the one beside `runner`. gocheck names its type.
    fn method(&self, rest: &str, runner: &Site) -> Option<&Site> {
        let name = rest.split('/').next()?;
        let (owner, name) = name.split_once('.').unwrap_or(("", name));
        let is_its = |(site, head): &&(Site, String)| {
            folder_of(&site.path) == folder_of(&runner.path)
                && (owner.is_empty()
                    || lines::words(head.as_bytes()).any(|it| it == owner.as_bytes()))
        };
        let mut own = Vec::from_iter(self.methods.get(name)?.iter().filter(is_its).map(|it| &it.0));
        if own.len() > 1 {
            own.retain(|it| it.path == runner.path);
        }
        own.first().copied().filter(|_| own.len() == 1)
    }

    /// The one whose titles are the longest start of `rest`. Labels follow, or the title of a table's entry.
    fn spec(&self, rest: &str, runner: &Site) -> Option<&Site> {
        if self.specs.is_empty() {
            return None;
        }
        let all = Vec::from_iter(words(rest).take(3 * WORDS));
        let found = (1..=all.len()).rev().filter_map(|end| self.specs.get(&all[..end].concat()));
        found.flatten().find(|it| folder_of(&it.path) == folder_of(&runner.path))
    }
}

/// A wrong guess does no harm: the gate runs the suite again after it has hidden a test.
pub fn locate(
    sites: Vec<Site>,
    tree: &Tree,
    layout: &Layout,
    blobs: &dyn Blobs,
) -> Result<Vec<Site>> {
    let (mut written, mut files) = (HashMap::<String, Vec<Site>>::new(), HashMap::new());
    let mut suites = Suites::default();
    let mut loops = HashMap::<&str, Vec<Loop>>::new();
    for (path, language) in tree
        .paths()
        .filter(|path| layout.is_test(path))
        .filter_map(|it| Some((it, Language::of_path(it)?)))
    {
        let text = tree.read(path, blobs)?.unwrap_or_default();
        files.insert(stem(path), path);
        let Some(outline) = Outline::read(language, &text) else { continue };
        let is_loop = |it: &&Item| it.titles.is_some();
        let looping = HashSet::<_>::from_iter(
            outline.root.walk().into_iter().filter(is_loop).map(|it| &it.span),
        );
        for (names, span) in outline.tests() {
            // The rest of a title with a placeholder differs from case to case.
            let key: String = words(
                names.last().and_then(|name| name.split(['%', '$']).next()).unwrap_or_default(),
            )
            .collect();
            let starts_with_one =
                key.is_empty() && names.last().is_some_and(|it| it.contains(['%', '$']));
            let site = Site { path: path.to_owned(), names, example: None };
            if Receiver::of(language, &text[span.clone()]).is_some() {
                let name = site.names.concat();
                let whole = String::from_utf8_lossy(&text[span]);
                let head = whole.split(&format!(") {name}(")).next().unwrap_or_default().to_owned();
                suites.methods.entry(name).or_default().push((site, head));
                continue;
            } else if site.is_spec() {
                let titles = site.names.iter().flat_map(|it| words(it)).collect();
                suites.specs.entry(titles).or_default().push(site);
                continue;
            }
            // A case with sections is known by its start, where no fixture's name stands.
            let title =
                site.names.last().filter(|it| it.starts_with('(') && !it.starts_with("(\""));
            if let Some(title) = title.and_then(|it| it.split('"').nth(1)) {
                written.entry(words(title).collect()).or_default().push(site.clone());
            }
            match starts_with_one || looping.contains(&span) {
                true => loops.entry(path).or_default().push(Loop::new(site)),
                false => written.entry(key).or_default().push(site),
            }
        }
    }

    let find = |site: Site| {
        if let Some(found) = suites.find(&site.names, &written) {
            return found.clone();
        }
        let all: Vec<String> = site.names.iter().flat_map(|name| words(name)).collect();
        let (whole, own) =
            (all.concat(), all.len() - site.names.last().map_or(0, |name| words(name).count()));
        // A runner puts a class before a test's name, or its parameters after it.
        let endings =
            (all.len().saturating_sub(WORDS)..all.len()).map(|start| all[start..].concat());
        let from = |own: usize| (own + 1..all.len().min(own + WORDS)).map(move |end| own..end);
        // Catch2 puts this word before the title of a `SCENARIO`.
        let after = all.get(own).filter(|it| *it == "scenario").map(|_| from(own + 1));
        let beginnings = from(own).chain(after.into_iter().flatten()).map(|it| all[it].concat());
        let keys = endings.chain(beginnings).chain(without_instance(&site.names));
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
        let found = found.max_by_key(fit);
        let looped = loops.get(&*site.path).and_then(|it| likeliest(it, &site.names));
        // A title that is written out whole is never a loop's.
        let is_whole = found.is_some_and(|it| it.0 >= all[own..].concat().len());
        let looped = looped.filter(|it| !is_whole && found.is_none_or(|found| found.0 <= it.0));
        if let Some((_, found)) = looped.or(found) {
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
