//! Reads a test as cases, inputs and expectations, so that changed copies of it can be written.
//! What is read here is a guess. The gate runs each copy to learn what it is good for.

mod brackets;
mod build_files;
mod cases;
mod cells;
mod contradictions;
mod data;
mod examples;
mod groups;
mod literals;
mod named;
mod named_files;
mod programs;
mod sections;
mod snapshots;
mod statements;
mod strcmp;
mod tables;
mod telling;
mod text_tables;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use swemill_task::{CopyEdit, CopyPlace, Piece, TestCopy};

use self::brackets::Brackets;
pub use self::build_files::{is_build_file, with_programs};
pub use self::cases::Case;
pub use self::data::{DataCase, with_suffix};
use self::groups::header_of;
pub use self::literals::{Literal, LiteralKind, Role};
pub use self::named_files::{is_name_of, named_files, names_in, snapshot_name, with_suffix_after};
pub use self::programs::ProgramParts;
pub use self::sections::with_own_sections;
pub use self::snapshots::{snapshot_entries, snapshot_files};
pub use self::values::{Change, changes, rivals, values_in};
use crate::{Edit, Item, ItemKind, Language, Outline, Span, encloses, lines, tokens};

/// In bytes. A longer test or table is not copied.
const LONGEST: usize = 60_000;
/// In an edit, it stands for the suffix of the copy.
const SUFFIX: &str = "{{swemill-suffix}}";

pub struct TestParts {
    pub language: &'static Language,
    pub pieces: Vec<Piece>,
    /// In the order of the file. Never empty.
    pub cases: Vec<Case>,
    pub literals: Vec<Literal>,
    /// Whether other code names the test, so that it has to stay beside its copies.
    pub is_named_elsewhere: bool,
    /// Whether it makes up its own inputs, as a property test does.
    pub generates_inputs: bool,
    /// Whether its last statement is no check, and so may clean up.
    pub goes_on_after_checks: bool,
    /// Edits that make it fail whatever the code does, the one that lets most of it run first.
    pub failures: Vec<CopyEdit>,
    /// What every copy needs.
    always: Vec<CopyEdit>,
    /// What makes its checks tell their results.
    telling: Vec<CopyEdit>,
}

/// One test and what it needs to be known by.
pub struct TestSource<'a> {
    pub path: &'a str,
    pub text: &'a [u8],
    pub names: &'a [String],
    /// Whether its file holds source too.
    pub is_source: bool,
    /// The path and the text of its file's snapshots.
    pub snapshots: Option<(&'a str, &'a [u8])>,
    /// The same for each of its [`named_files`].
    pub files: &'a [(&'a str, &'a [u8])],
    /// Whether the project defines a function or a type of this name.
    pub is_library: &'a dyn Fn(&str) -> bool,
}

/// What the steps of reading one test share.
struct Reader<'a> {
    language: &'static Language,
    source: &'a TestSource<'a>,
    outline: &'a Outline<'a>,
    test: &'a Item,
    code: Brackets<'a>,
    /// The test or its group, and then the tables and values that it names.
    spans: Vec<Span>,
    /// A group or a loop around the test, which gives it inputs.
    group: Option<&'a Item>,
}

/// What is copied with a test, beside its own tables.
#[derive(Clone, Copy, PartialEq)]
enum With {
    Nothing,
    Values,
    Group,
}

impl TestParts {
    /// `None` if the file has no such test.
    pub fn read(source: &TestSource<'_>) -> Option<Self> {
        Self::find(source, With::Nothing)
    }

    /// The same, with the constants and fixtures that it names. `None` if it names none.
    pub fn read_with_values(source: &TestSource<'_>) -> Option<Self> {
        Self::find(source, With::Values)
    }

    /// The same, inside a group whose rows or hooks give it inputs. `None` if it is in none.
    pub fn read_with_group(source: &TestSource<'_>) -> Option<Self> {
        Self::find(source, With::Group)
    }

    fn find(source: &TestSource<'_>, with: With) -> Option<Self> {
        let outline = Outline::read(Language::of_path(source.path)?, source.text)?;
        let mut scopes = outline.path(source.names);
        let is_test = |it: &&Item| matches!(it.kind, ItemKind::Function | ItemKind::Invocation);
        let test = scopes.pop().filter(is_test)?;
        Self::of_item(source, &outline, scopes, test, with)
    }

    /// `scopes` are the items around `test`.
    fn of_item<'a>(
        source: &TestSource<'_>,
        outline: &'a Outline<'a>,
        mut scopes: Vec<&'a Item>,
        test: &'a Item,
        with: With,
    ) -> Option<Self> {
        let TestSource { text, names, .. } = *source;
        let language = outline.language;
        if test.span.len() > LONGEST {
            return None;
        }
        scopes.insert(0, &outline.root);
        // Beside source, only what belongs to the tests is restored, and so only that can be copied.
        let is_of_tests = |it: &Item| !source.is_source || it.role != crate::Role::Ordinary;
        let inside = |scope: &&'a Item| {
            let is_whole = is_of_tests(scope);
            scope.children.iter().filter(move |it| is_whole || is_of_tests(it))
        };
        let items = Vec::from_iter(scopes.iter().rev().flat_map(inside));
        let mut code = Brackets::new(text, tokens(language, text));
        code.receiver = crate::Receiver::of(language, &text[test.span.clone()]);
        let spans = vec![test.span.clone()];
        let mut reader = Reader { language, source, outline, test, code, spans, group: None };
        if with == With::Group {
            let group = reader.group_with_inputs(&scopes[1..], &items)?;
            (reader.group, reader.spans[0]) = (Some(group), group.span.clone());
        }
        let tables = reader.named_tables(&items);
        let values = match with == With::Values {
            true => Some(reader.named_values(&items, &tables)).filter(|it| !it.is_empty())?,
            false => Vec::new(),
        };
        let named = [&tables[..], &values].concat();
        reader.spans.extend(named.iter().map(|it| it.span.clone()));

        let mut pieces = reader.pieces(&named);
        pieces.extend(reader.registration());
        let statements = reader.statements()?;
        let mut literals = reader.literals(&statements);
        let mut cases = reader.cases(&statements, &literals, &tables);
        for case in cases.iter_mut().filter(|it| it.table.is_some()) {
            case.alone.extend(reader.without_row_names());
        }
        reader.join_cells(&cases, &mut literals);
        for value in values {
            reader.share_value(value, &statements, &mut literals, &mut cases);
        }
        if let Some((path, text)) = source.snapshots {
            snapshots::add(path, text, names, &mut pieces, &mut literals, &mut cases);
        }
        reader.add_named_files(source.files, &mut pieces, &mut literals, &mut cases);
        let mentions = lines::words(text).filter(|word| *word == test.name).count();
        Some(Self {
            language,
            pieces,
            cases,
            literals,
            is_named_elsewhere: mentions > 1 || with == With::Group,
            generates_inputs: reader.checks().generates_inputs.is_match(&text[test.span.clone()]),
            goes_on_after_checks: statements.last().is_some_and(|it| !it.is_check),
            failures: reader.failures(),
            telling: reader.telling_edits(&statements),
            always: [reader.crash_guards(), reader.with_own_titles(), reader.without_siblings()]
                .concat(),
        })
    }

    /// Those of a test that is an example in documentation, or files of data.
    fn without_function(
        language: &'static Language,
        pieces: Vec<Piece>,
        cases: Vec<Case>,
        literals: Vec<Literal>,
    ) -> Self {
        Self {
            language,
            pieces,
            cases,
            literals,
            is_named_elsewhere: true,
            generates_inputs: false,
            goes_on_after_checks: false,
            failures: Vec::new(),
            always: Vec::new(),
            telling: Vec::new(),
        }
    }

    /// A copy that has only one case, or else all, and other texts for some literals.
    pub fn copy(&self, case: Option<usize>, texts: &BTreeMap<usize, String>) -> TestCopy {
        let changed = texts.iter().map(|(index, text)| {
            let literal @ Literal { piece, span, .. } = &self.literals[*index];
            match literal.is_file() {
                true => data::smallest_edit(literal, text),
                false => CopyEdit { piece: *piece, span: span.clone(), text: text.clone() },
            }
        });
        let alone = case.iter().flat_map(|it| &self.cases[*it].alone).cloned();
        let mut edits = Vec::from_iter(alone.chain(changed));
        let is_kept = |it: &&CopyEdit| !edits.iter().any(|other| encloses(&other.span, &it.span));
        edits.extend(Vec::from_iter(self.always.iter().filter(is_kept).cloned()));
        TestCopy(edits)
    }

    /// The same, with checks that tell their results when they fail.
    pub fn telling_copy(&self, case: Option<usize>, texts: &BTreeMap<usize, String>) -> TestCopy {
        let TestCopy(mut edits) = self.copy(case, texts);
        // A check that is taken out takes all these along. A literal beside one is only replaced.
        let is_taken_out = |it: &CopyEdit| {
            edits
                .iter()
                .any(|other| other.span.start <= it.span.start && it.span.end < other.span.end)
        };
        edits.extend(Vec::from_iter(self.telling.iter().filter(|it| !is_taken_out(it)).cloned()));
        TestCopy(edits)
    }
}

impl<'a> Reader<'a> {
    fn checks(&self) -> &'static crate::language::Checks {
        &self.language.manifest.checks
    }

    /// Where the rows stand for which all of the test is run: in its decorators, or in its group's header.
    fn head(&self) -> Span {
        self.group.map_or(self.test.span.start..self.test.definition.start, header_of)
    }

    fn pieces(&self, tables: &[&Item]) -> Vec<Piece> {
        let text = self.source.text;
        let name = &text[..self.test.definition.start + self.test.name_end];
        let quotes = name.iter().rev().take_while(|byte| b"\"'`)".contains(byte)).count();
        let end = before_placeholders(&name[..name.len() - quotes], self.test.definition.start);
        let piece = |(index, span): (usize, &Span)| {
            let mentions = tables.iter().flat_map(|it| self.name_ends(span, it));
            let own = (index == 0 && self.test.titles.is_none()).then_some(end);
            // A bracket would go on with the statement before it.
            let is_loop = self.test.titles.is_some() || self.group.is_some();
            let stop = &b";"[..usize::from(is_loop && text[span.start] == b'[')];
            let end = lines::ending(text);
            let gap = [end, end, lines::indentation(text, span.start), stop];
            Piece {
                path: self.source.path.to_owned(),
                span: span.clone(),
                name_ends: BTreeSet::from_iter(mentions.chain(own)).into_iter().collect(),
                separator: String::from_utf8_lossy(&gap.concat()).into_owned(),
                place: CopyPlace::Beside,
            }
        };
        self.spans.iter().enumerate().map(piece).collect()
    }

    /// The line that lists the test, where a runner takes only those that are listed.
    fn registration(&self) -> Option<Piece> {
        let (text, file) = (self.source.text, 0..self.source.text.len());
        let mentions = self.code.mentions(&file, &self.test.name);
        mentions.filter(|it| !encloses(&self.test.span, it)).find_map(|name| {
            let line = lines::spans(text, name).pop()?;
            self.checks().registration.is_match(&text[line.clone()]).then(|| Piece {
                path: self.source.path.to_owned(),
                span: line,
                name_ends: vec![name.end],
                separator: String::new(),
                place: CopyPlace::Beside,
            })
        })
    }

    fn without_row_names(&self) -> Option<CopyEdit> {
        let (pattern, instead) = self.checks().row_names.as_ref()?;
        let start = self.test.span.start;
        let found = pattern.regex()?.find(&self.source.text[start..self.test.definition.start])?;
        Some(self.edit(start + found.start()..start + found.end(), instead))
    }

    fn with_own_titles(&self) -> Vec<CopyEdit> {
        let around = |it: &Span| {
            [
                self.edit(it.start..it.start, "("),
                self.edit(it.end..it.end, &format!(") + '{SUFFIX}'")),
            ]
        };
        self.test.titles.iter().flat_map(around).collect()
    }

    fn crash_guards(&self) -> Vec<CopyEdit> {
        let Some((pattern, guard)) = &self.checks().crash_guard else { return Vec::new() };
        let text = &self.source.text[self.test.span.clone()];
        let after = |found: regex::bytes::Captures<'_>| {
            let (end, mut new) = (self.test.span.start + found.get(0)?.end(), Vec::new());
            found.expand(guard.as_bytes(), &mut new);
            Some(self.edit(end..end, &String::from_utf8_lossy(&new)))
        };
        pattern.regex().iter().flat_map(|it| it.captures_iter(text)).filter_map(after).collect()
    }

    fn edit(&self, span: Span, text: &str) -> CopyEdit {
        let piece = self.spans.iter().position(|it| encloses(it, &span)).unwrap_or(0);
        CopyEdit { piece, span, text: text.to_owned() }
    }
}

/// Where a name ends, which starts in `text` after `start`. In a title that ends with jest's `$name`, a suffix
/// would be read as a part of that name.
fn before_placeholders(text: &[u8], start: usize) -> usize {
    let is_in_name = |it: &&u8| it.is_ascii_alphanumeric() || b"_.#$".contains(it);
    let word = text.len() - text[start..].iter().rev().take_while(is_in_name).count();
    let is_title = text[start..word].iter().any(|it| b"\"'`".contains(it));
    text[word..].iter().position(|it| *it == b'$' && is_title).map_or(text.len(), |at| word + at)
}

/// One piece of a copy, with `suffix` after each of its names. `None` if the copy does not fit the file.
pub fn write(
    file: &[u8],
    pieces: &[Piece],
    index: usize,
    copy: &TestCopy,
    suffix: &str,
) -> Option<Vec<u8>> {
    let Piece { span, name_ends, place, .. } = pieces.get(index)?;
    let own = Vec::from_iter(copy.0.iter().filter(|it| it.piece == index));
    let is_kept = |at: &&usize| !own.iter().any(|it| it.span.start < **at && **at <= it.span.end);
    let names = name_ends.iter().filter(is_kept).map(|at| (*at..*at, suffix));
    let mut edits = Vec::new();
    for (place, text) in names.chain(own.iter().map(|it| (it.span.clone(), &*it.text))) {
        if !encloses(span, &place) || place.start > place.end {
            return None;
        }
        let place = place.start - span.start..place.end - span.start;
        edits.push(Edit::replace(place, text.replace(SUFFIX, suffix)));
    }
    let text = Edit::apply_all(edits, file.get(span.clone())?);
    let CopyPlace::Holder(holder) = place else { return Some(text) };
    let holder = holder.replace("NAME", &format!("example{suffix}"));
    let (before, after) = holder.split_once("DOCS")?;
    Some([before.as_bytes(), &text, after.as_bytes(), b"\n"].concat())
}

#[cfg(test)]
mod tests;
