//! Reads one case of a test that goes through a folder of data. A copy of it is a set of files under
//! another name, which the test finds by itself.

use std::collections::{BTreeMap, BTreeSet};

use swemill_task::path::folder_of;
use swemill_task::{CopyEdit, CopyPlace, Piece, TestId};

use super::{Case, Literal, LiteralKind, Role, TestParts};
use crate::{Language, lines};

/// A case with more files than this is a whole project.
const MOST_FILES: usize = 8;
/// Words in the name of a file or a folder that tell what it is to its case.
const INPUT_WORDS: [&str; 7] = ["before", "given", "in", "input", "inputs", "source", "src"];
const RESULT_WORDS: [&str; 14] = [
    "after", "answer", "exp", "expect", "expected", "golden", "out", "output", "outputs", "result",
    "results", "snap", "stdout", "want",
];

/// The files that a test's id names.
#[derive(Debug, PartialEq)]
pub struct DataCase<'a> {
    /// It begins the name of each file, or of a folder around it.
    pub name: &'a str,
    pub paths: Vec<&'a str>,
}

/// The name of a file or a folder, without its extensions and without a last word such as `expected`.
fn case_name(part: &str) -> &str {
    let stem = part.split('.').next().unwrap_or_default();
    let is_role = |word: &str| INPUT_WORDS.contains(&word) || RESULT_WORDS.contains(&word);
    match stem.rsplit_once(['-', '_']) {
        Some((name, word)) if is_role(word) => name,
        _ if is_role(stem) => "",
        _ => stem,
    }
}

/// Whether a word of its path says that a file holds a result.
pub(super) fn is_result(path: &str) -> bool {
    path.split(['/', '.', '-', '_']).any(|it| RESULT_WORDS.contains(&it) || it == "snapshots")
}

/// Where `name` ends in `text`, the last time that it is no part of a longer name.
fn end_of(text: &str, name: &str) -> Option<usize> {
    let is_in_name = |it: char| it.is_alphanumeric() || it == '_' || it == '-';
    let mut found = text.rmatch_indices(name).map(|it| it.0);
    let start = found.find(|at| {
        let word = text[*at..].split(|it| !is_in_name(it)).next().unwrap_or_default();
        let before = text[..*at].strip_suffix("test_").unwrap_or(&text[..*at]);
        !before.ends_with(is_in_name) && (word.len() <= name.len() || case_name(word) == name)
    })?;
    Some(start + name.len())
}

/// The same in a title, which can have blanks between the words of a name.
fn end_in_title(title: &str, name: &str) -> Option<usize> {
    end_of(title, name).or_else(|| end_of(title, &name.replace(['-', '_'], " ")))
}

/// A path or a test's id, as the copy with `suffix` has it.
pub fn with_suffix(text: &str, name: &str, suffix: &str) -> Option<String> {
    let end = end_of(text, name)?;
    Some([&text[..end], suffix, &text[end..]].concat())
}

impl<'a> DataCase<'a> {
    /// `code` is the test's own file. A name that stands there is not found by a search of the folder.
    pub fn find(test: &TestId, code: &str, data: impl Iterator<Item = &'a str>) -> Option<Self> {
        let title = &test.as_str()[test.first_name().len()..];
        let mut named = BTreeMap::<&str, Vec<(&str, &str)>>::new();
        for path in data {
            let folder = folder_of(path).trim_end_matches('/');
            let places =
                [path, folder].map(|it| (folder_of(it), case_name(&it[folder_of(it).len()..])));
            let is_named =
                |it: &(&str, &str)| !it.1.is_empty() && end_in_title(title, it.1).is_some();
            if let Some((around, name)) = places.into_iter().find(is_named) {
                named.entry(name).or_default().push((around, path));
            }
        }
        named.retain(|name, _| end_in_title(code, name).is_none());
        let cases = named.into_iter().filter_map(|(name, files)| {
            let paths = nearest(&files, &format!("{test} {code}"));
            let is_case = (2..=MOST_FILES).contains(&paths.len());
            is_case.then_some(Self { name, paths })
        });
        // A group of cases is named before the case itself.
        cases.max_by_key(|it| (end_in_title(title, it.name), it.name.len()))
    }

    /// Which of its files hold results, by their names.
    pub fn results(&self) -> Vec<usize> {
        let words = |path: &'a str| BTreeSet::from_iter(path.split(['/', '.', '-', '_']));
        let all = Vec::from_iter(self.paths.iter().map(|it| words(it)));
        let with = |list: &[&str]| {
            let is_own =
                |word: &&str| list.contains(word) && !all.iter().all(|it| it.contains(word));
            Vec::from_iter((0..all.len()).filter(|at| all[*at].iter().any(is_own)))
        };
        match (with(&RESULT_WORDS), &with(&INPUT_WORDS)[..]) {
            (results, [input]) if results.is_empty() && all.len() == 2 => vec![1 - input],
            (results, _) => results,
        }
    }
}

/// Of the files of one name, each with the folder that has that name in it: those of the folder that
/// `text` tells most of, or else those of that folder's siblings too.
fn nearest<'a>(files: &[(&str, &'a str)], text: &str) -> Vec<&'a str> {
    let rank = |folder: &&str| {
        let told = folder.split_terminator('/').filter(|it| end_of(text, it).is_some());
        (told.count(), files.iter().filter(|it| it.0 == *folder).count())
    };
    let Some(best) = files.iter().map(|it| it.0).max_by_key(rank) else { return Vec::new() };
    let parent = |folder| folder_of(str::trim_end_matches(folder, '/'));
    let is_alone = rank(&best).1 == 1;
    let is_near = |folder| folder == best || is_alone && parent(folder) == parent(best);
    files.iter().filter(|it| is_near(it.0)).map(|it| it.1).collect()
}

impl Literal {
    /// All of a file that holds a result.
    pub fn of_file(piece: usize, text: &str) -> Self {
        let (kind, role) = (LiteralKind::Text, Role::Expected);
        Self {
            piece,
            span: 0..text.len(),
            text: text.to_owned(),
            kind,
            role,
            quote: '\0',
            value: piece,
        }
    }

    pub fn is_file(&self) -> bool {
        self.quote == '\0' && self.role == Role::Expected
    }
}

impl TestParts {
    /// `texts` are those of the case's files, and `results` says which are expected. The lines of the
    /// others are its inputs, first those that share rare words with `wrong`, which tells of the failure.
    pub fn read_data(
        language: &'static Language,
        case: &DataCase<'_>,
        texts: &[String],
        results: &[usize],
        wrong: &str,
    ) -> Self {
        let mut literals = Vec::new();
        for (piece, text) in texts.iter().enumerate().filter(|it| !results.contains(&it.0)) {
            for span in lines::spans(text.as_bytes(), &(0..text.len())) {
                let line = text[span.clone()].trim_end();
                let (span, role) = (span.start..span.start + line.len(), Role::Unknown);
                let literal = Literal { span, role, ..Literal::of_file(piece, line) };
                literals.extend(line.contains(char::is_alphanumeric).then_some(literal));
            }
        }
        let told = BTreeSet::from_iter(lines::words(wrong.as_bytes()));
        let mut counts = BTreeMap::<Vec<u8>, usize>::new();
        for word in literals.iter().flat_map(|it| lines::words(it.text.as_bytes())) {
            *counts.entry(word.to_vec()).or_default() += 1;
        }
        literals.sort_by_cached_key(|it| {
            let shared = lines::words(it.text.as_bytes()).filter(|it| told.contains(it));
            shared.map(|it| counts[it]).min().unwrap_or(usize::MAX)
        });
        literals.extend(results.iter().map(|at| Literal::of_file(*at, &texts[*at])));
        let piece = |(path, text): (&&str, &String)| Piece {
            path: path.to_string(),
            span: 0..text.len(),
            name_ends: Vec::new(),
            separator: String::new(),
            place: CopyPlace::Data(case.name.to_owned()),
        };
        let pieces = case.paths.iter().zip(texts).map(piece).collect();
        let whole = Case {
            span: 0..0,
            lines: 0..=0,
            table: None,
            alone: Vec::new(),
            literals: (0..literals.len()).collect(),
            contradictions: Vec::new(),
            doubtful: Vec::new(),
            is_about_errors: false,
        };
        Self::without_function(language, pieces, vec![whole], literals)
    }
}

/// The edit that gives a file the text `new`, without what the two texts begin and end with.
pub(super) fn smallest_edit(file: &Literal, new: &str) -> CopyEdit {
    let old = &file.text;
    let common = |it: (char, char)| (it.0 == it.1).then(|| it.0.len_utf8());
    let start: usize = old.chars().zip(new.chars()).map_while(common).sum();
    let ends = old[start..].chars().rev().zip(new[start..].chars().rev());
    let end: usize = ends.map_while(common).sum();
    let text = new[start..new.len() - end].to_owned();
    CopyEdit { piece: file.piece, span: file.span.start + start..file.span.end - end, text }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DATA: [&str; 14] = [
        "t/markup/css/comment.txt",
        "t/markup/css/comment.expect.txt",
        "t/markup/go/comment.txt",
        "t/markup/go/comment.expect.txt",
        "t/in/list.md",
        "t/html/list.html",
        "t/in/list-2.md",
        "t/data/empty_input.json",
        "t/data/empty_want.json",
        "t/cases/nested/input.yaml",
        "t/cases/nested/output.json",
        "t/data/alone.txt",
        "t/data/pair.md",
        "t/data/pair.html",
    ];

    /// The names of the files of a test's copy, with a star after each result.
    fn copied(id: &str, code: &str) -> Option<String> {
        let case = DataCase::find(&TestId(id.into()), code, DATA.into_iter())?;
        let named = case.paths.iter().enumerate().map(|(at, path)| {
            let star = if case.results().contains(&at) { "*" } else { "" };
            with_suffix(path, case.name, "_x").unwrap()[2..].to_owned() + star
        });
        Some(Vec::from_iter(named).join(" "))
    }

    #[test]
    fn files_of_a_case_lie_side_by_side_in_sibling_folders_or_in_a_folder_of_their_own() {
        for (id, files) in [
            (
                "a.js::css::marks comment",
                "markup/css/comment_x.txt markup/css/comment_x.expect.txt*",
            ),
            ("a.py::test[list.md]", "in/list_x.md html/list_x.html*"),
            ("p::TestAll/empty_input.json", "data/empty_x_input.json data/empty_x_want.json*"),
            ("p::TestAll/cases/nested", "cases/nested_x/input.yaml cases/nested_x/output.json*"),
            ("a.py::Cases::test_pair", "data/pair_x.md data/pair_x.html"),
            ("a.py::test[pair]", "data/pair_x.md data/pair_x.html"),
        ] {
            assert_eq!(copied(id, "walk('cases')").as_deref(), Some(files), "{id}");
        }
    }

    #[test]
    fn name_that_the_test_writes_out_or_that_is_part_of_another_is_no_case() {
        assert_eq!(copied("a.js::reads pair", "it('reads pair')"), None);
        assert_eq!(copied("a.py::test_pair", "def test_pair():"), None);
        for id in ["a.py::test_a_pair", "a.py::test[list-2]", "a.py::test[alone]", "pair::Test"] {
            assert_eq!(copied(id, ""), None, "{id}");
        }
    }

    #[test]
    fn lines_that_the_failure_tells_of_are_changed_first_and_an_edit_holds_only_its_change() {
        let case = DataCase { name: "a", paths: vec!["a.in", "a.out"] };
        let texts = ["say one\r\n\r\nsay two\r\n", "é 1\né 2\n"].map(str::to_owned);
        let language = Language::named("go").unwrap();
        let parts = TestParts::read_data(language, &case, &texts, &[1], "say: two");
        let literals = Vec::from_iter(parts.literals.iter().map(|it| &*it.text));
        assert_eq!(literals, ["say two", "say one", &texts[1]]);
        let copy = parts.copy(Some(0), &[(2, "é 1\nè 2\n".to_owned())].into());
        assert_eq!(copy.0, [CopyEdit { piece: 1, span: 5..7, text: "è".into() }]);
    }
}
