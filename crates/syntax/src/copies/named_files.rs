//! The files that a test finds by its own name, such as insta's snapshots and Go's `TestList.golden`.
//! A copy of the test gets copies of them.

use swemill_task::path::{folder_of, stem_of};
use swemill_task::{CopyPlace, Piece, Site, Tree};

use super::data::is_result;
use super::snapshots::{letters, without_choice_of_checks};
use super::{Case, Literal, Reader, Role};
use crate::Language;

/// A test with more files than this, or with a file of more bytes, gets none of them.
const MOST_FILES: usize = 32;
const LONGEST: usize = 40_000;

/// The names that the parts of a path begin with, without the modules that insta puts before them.
pub fn names_in(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').skip(1).filter_map(|it| it.split(['.', '-']).next()?.rsplit("__").next())
}

/// Whether that name in `path` is the name of `test`. insta leaves out its `test_`.
pub fn is_name_of(test: &str, name: &str, path: &str) -> bool {
    test == name || path.ends_with(".snap") && test.strip_prefix("test_") == Some(name)
}

/// The name of a snapshot of insta, which a check can give in quotes.
pub fn snapshot_name(path: &str) -> Option<&str> {
    let name = path.strip_suffix(".snap").filter(|_| folder_of(path).ends_with("snapshots/"))?;
    Some(name.rsplit_once("__").filter(|it| !it.1.contains('/'))?.1)
}

/// Those that can be the files of the test at `site`. `code` is the text of its own file.
pub fn named_files<'t>(tree: &'t Tree, site: &Site, code: &str) -> Vec<&'t str> {
    let (test, folder) = (site.names.last().map_or("", String::as_str), folder_of(&site.path));
    let is_its = |path: &&str| {
        path.starts_with(folder)
            && (names_in(path).any(|it| is_name_of(test, it, path))
                || snapshot_name(path).is_some_and(|it| code.contains(&format!("\"{it}\""))))
            && Language::of_path(path).is_none()
    };
    tree.paths().filter(is_its).collect()
}

/// The path of a copy's file.
pub fn with_suffix_after(path: &str, name: &str, suffix: &str) -> Option<String> {
    let ends = path.rmatch_indices(name).map(|it| it.0 + name.len());
    let end = ends
        .into_iter()
        .find(|at| path[*at..].chars().next().is_none_or(|it| "./-".contains(it)))?;
    Some([&path[..end], suffix, &path[end..]].concat())
}

/// Where the result starts. A snapshot of insta says first where it comes from.
fn result_start(path: &str, text: &str) -> usize {
    let header = text.strip_prefix("---").filter(|_| path.ends_with(".snap"));
    let rest = header.and_then(|it| it.split_once("\n---")?.1.split_once('\n'));
    rest.map_or(0, |it| text.len() - it.1.len())
}

impl Reader<'_> {
    /// Gives the test those of `files` that are named after it, or that its checks name.
    pub(super) fn add_named_files(
        &self,
        files: &[(&str, &[u8])],
        pieces: &mut Vec<Piece>,
        literals: &mut Vec<Literal>,
        cases: &mut Vec<Case>,
    ) {
        let test = String::from_utf8_lossy(&self.test.name);
        let mut own = Vec::new();
        for (path, text) in files {
            // A test that spells out the name finds the same file whatever it is called itself.
            let is_spelt = |name: &&str| {
                !path.ends_with(".snap") && literals.iter().any(|it| it.text.contains(name))
            };
            let by_test =
                names_in(path).find(|it| is_name_of(&test, it, path)).filter(|it| !is_spelt(it));
            let by_check =
                snapshot_name(path).and_then(|it| Some((it, self.quoted(it, literals)?)));
            let Some(name) = by_check.map(|it| it.0).or(by_test) else { continue };
            let Some(text) = str::from_utf8(text).ok().filter(|it| it.len() <= LONGEST) else {
                return;
            };
            own.push((*path, name, text, by_check.map(|it| it.1)));
        }
        if own.len() > MOST_FILES {
            return;
        }
        if own.iter().filter(|it| it.0.ends_with(".snap") && it.3.is_none()).count() > 1 {
            without_choice_of_checks(cases);
        }
        for (path, name, text, literal) in own {
            if let Some(at) = literal {
                literals[at].role = Role::Ignored;
                pieces[0].name_ends.push(literals[at].span.end);
            }
            if is_result(path) {
                let start = result_start(path, text);
                let span = start..text.len();
                add_result(
                    path,
                    literal,
                    Literal { span, ..Literal::of_file(pieces.len(), &text[start..]) },
                    literals,
                    cases,
                );
            }
            pieces.push(Piece {
                path: path.to_owned(),
                span: 0..text.len(),
                name_ends: Vec::new(),
                separator: String::new(),
                place: CopyPlace::Named(name.to_owned()),
            });
        }
    }

    /// The number of the literal that is `name`, and the first argument of a check of a snapshot.
    fn quoted(&self, name: &str, literals: &[Literal]) -> Option<usize> {
        literals.iter().position(|it| {
            let token = self.code.run(&it.span).start.wrapping_sub(1);
            let callee = || self.code.callee(token.wrapping_sub(1));
            it.text == name
                && it.piece == 0
                && callee().is_some_and(|it| it.0.ends_with("snapshot!"))
        })
    }
}

/// It belongs to the cases that name its file, or else to all.
fn add_result(
    path: &str,
    name: Option<usize>,
    result: Literal,
    literals: &mut Vec<Literal>,
    cases: &mut [Case],
) {
    let stem = letters(stem_of(path));
    let names_it = |case: &Case| {
        let is_name = |at: &usize| Some(*at) == name || letters(&literals[*at].text) == stem;
        case.literals.iter().any(is_name)
    };
    let is_named = cases.iter().any(names_it);
    for case in cases.iter_mut().filter(|it| !is_named || names_it(it)) {
        case.literals.push(literals.len());
    }
    literals.push(result);
}
