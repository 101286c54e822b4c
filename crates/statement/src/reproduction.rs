//! Quotes the steps of a test with what they use, for a specification or for a model. Nothing here is run.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_example::indented;
use swemill_syntax::{
    Excerpt, Item, ItemKind, Language, Outline, Span, example_excerpt, excerpt, lines,
};
use swemill_task::{Blobs, Failure, Site, Tree};

/// In bytes. Longer helpers are left out, and longer steps make no statement.
const LONGEST: usize = 5000;
/// A test with no body to quote is shown by the lines that lead up to its failure.
const CONTEXT_LINES: usize = 12;
/// pytest's own, which any reader knows.
const KNOWN_FIXTURES: [&str; 10] = [
    "capfd",
    "capfdbinary",
    "caplog",
    "capsys",
    "capsysbinary",
    "monkeypatch",
    "recwarn",
    "tmp_path",
    "tmp_path_factory",
    "tmpdir",
];
const MARGIN: &str = "    ";

#[derive(Default)]
pub struct Reproduction {
    pub language: &'static str,
    pub code: String,
    /// The two parts of `code`: its imports and helpers, and the rest.
    pub preamble: Vec<String>,
    pub body: String,
    pub steps: Vec<String>,
    pub attributes: String,
    /// Whether the code uses something that it does not define.
    pub has_gaps: bool,
}

#[derive(Default)]
struct Parts {
    imports: Vec<String>,
    helpers: Vec<String>,
    inputs: Vec<String>,
    resolved: BTreeSet<String>,
    has_gaps: bool,
}

struct Source<'a> {
    tree: &'a Tree,
    blobs: &'a dyn Blobs,
    language: &'static Language,
    site: &'a Site,
    failure: &'a Failure,
}

pub fn find(
    tree: &Tree,
    blobs: &dyn Blobs,
    site: &Site,
    failure: &Failure,
) -> Result<Option<Reproduction>> {
    find_within(tree, blobs, site, failure, LONGEST)
}

pub fn find_within(
    tree: &Tree,
    blobs: &dyn Blobs,
    site: &Site,
    failure: &Failure,
    most: usize,
) -> Result<Option<Reproduction>> {
    let text = tree.read(&site.path, blobs)?.unwrap_or_default();
    let failing_lines: Vec<usize> = failure
        .frames
        .iter()
        .filter(|(path, _)| site.path.ends_with(path))
        .map(|it| it.1)
        .collect();
    let Some(language) = Language::of_path(&site.path) else { return Ok(prompt_only(failure)) };
    let test = match site.example {
        Some(line) => example_excerpt(language, &text, &site.names, line),
        None => excerpt(language, &text, &site.names, &failing_lines)
            .or_else(|| {
                excerpt(
                    language,
                    &text,
                    &enclosing_test(language, &text, &failing_lines)?,
                    &failing_lines,
                )
            })
            .or_else(|| lines_before(&text, &failing_lines, site)),
    };
    let Some(test) = test.filter(|test| !test.steps.is_empty()) else {
        return Ok(prompt_only(failure));
    };
    let mut parts = Parts::default();
    // With no case to show, a parametrised test is shown with its whole table.
    let test = match failure.parameters.is_empty() && test.attributes.contains("parametrize") {
        true => with_table(test, language, &text),
        false => test,
    };
    Source { tree, blobs, language, site, failure }.gather(&test, &mut parts)?;

    let mut steps = test.steps.clone();
    if let Some(class) = &test.class {
        let is_fixture = |member: &&String| is_fixture(member);
        let members: Vec<String> = test
            .members
            .iter()
            .filter(|it| !is_fixture(it) || it.contains("autouse"))
            .map(|it| indented(it, MARGIN))
            .collect();
        let body = indented(&[&parts.inputs[..], &steps].concat().join("\n"), MARGIN);
        let method = indented(&format!("def example(self):\n{body}"), MARGIN);
        parts.inputs.clear();
        steps = vec![format!("{class}\n{}", [members, vec![method]].concat().join("\n\n"))];
    }
    let body = [parts.inputs, steps].concat().join("\n");
    while parts.helpers.iter().map(String::len).sum::<usize>() + body.len() > most {
        let Some(longest) =
            (0..parts.helpers.len()).max_by_key(|&index| parts.helpers[index].len())
        else {
            return Ok(None);
        };
        parts.helpers.remove(longest);
        parts.has_gaps = true;
    }
    let used: BTreeSet<&[u8]> =
        parts.helpers.iter().chain([&body]).flat_map(|it| lines::words(it.as_bytes())).collect();
    parts.imports.retain(|import| import != "import pytest" || used.contains(&b"pytest"[..]));
    let blocks = [parts.imports.join("\n")]
        .into_iter()
        .chain(parts.helpers.iter().cloned())
        .chain([body.clone()]);
    Ok(Some(Reproduction {
        language: language.name,
        code: blocks.filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n\n"),
        preamble: [parts.imports, parts.helpers].concat(),
        body,
        steps: test.steps,
        attributes: test.attributes,
        has_gaps: parts.has_gaps,
    }))
}

/// The test as a function under its decorators, with what those name in its file.
fn with_table(mut test: Excerpt, language: &'static Language, text: &[u8]) -> Excerpt {
    let words = BTreeSet::from_iter(lines::words(test.attributes.as_bytes()));
    let (cells, fixtures): (Vec<_>, Vec<_>) =
        test.inputs.drain(..).partition(|it| words.contains(it.as_bytes()));
    let body = indented(&test.steps.join("\n"), MARGIN);
    test.steps =
        vec![format!("{}\ndef example({}):\n{body}", test.attributes.trim_end(), cells.join(", "))];
    test.inputs = fixtures;
    let Some(outline) = Outline::read(language, text) else { return test };
    let (imports, mut rest): (Vec<_>, Vec<_>) =
        outline.root.children.iter().partition(|it| it.kind == ItemKind::Import);
    let mut wanted = BTreeSet::from_iter(words.into_iter().map(<[u8]>::to_vec));
    let mut helpers = Vec::new();
    while let Some(at) = rest.iter().position(|it| wanted.contains(&*it.name) && !it.holds_tests())
    {
        let helper = rest.remove(at);
        wanted.extend(outline.references(&helper.span).map(<[u8]>::to_vec));
        helpers.push(helper);
    }
    helpers.sort_by_key(|it| it.span.start);
    let own = |item: &Item| String::from_utf8_lossy(&text[item.span.clone()]).into_owned();
    let is_wanted = |import: &String| {
        lines::words(import.as_bytes()).last().is_some_and(|it| wanted.contains(it))
    };
    test.imports.extend(imports.into_iter().map(own).filter(is_wanted));
    test.helpers.extend(helpers.into_iter().map(own));
    test
}

impl Source<'_> {
    /// Adds what `code` needs. An input is a case's parameter, or a fixture that is written out.
    fn gather(&self, code: &Excerpt, parts: &mut Parts) -> Result<()> {
        let add = |to: &mut Vec<String>, item: &String| {
            to.extend((!to.contains(item)).then(|| item.clone()))
        };
        code.imports.iter().for_each(|import| add(&mut parts.imports, import));
        code.helpers
            .iter()
            .filter(|it| !is_fixture(it))
            .for_each(|helper| add(&mut parts.helpers, helper));
        let is_used = |name: &&String| {
            code.steps
                .iter()
                .any(|step| lines::words(step.as_bytes()).any(|word| word == name.as_bytes()))
        };
        for name in code.inputs.iter().filter(is_used) {
            if !parts.resolved.insert(name.clone()) {
                continue;
            }
            let value = self
                .failure
                .parameters
                .iter()
                .find(|(parameter, _)| parameter == name)
                .map(|it| &it.1);
            match (
                self.fixture(name)?.filter(|it| {
                    value.is_none() || it.inputs.iter().any(|input| input == "request")
                }),
                value,
            ) {
                (Some(mut fixture), _) => {
                    fixture.inputs.retain(|input| input != "request");
                    self.gather(&fixture, parts)?;
                    for step in &fixture.steps {
                        let step = value.map_or(step.clone(), |value| {
                            step.replace("request.param", &as_code(value))
                        });
                        let result = step.strip_prefix("return ").or(step.strip_prefix("yield "));
                        let is_docstring = step.starts_with("\"\"\"");
                        match result {
                            Some(result) => parts
                                .inputs
                                .extend((result != name).then(|| format!("{name} = {result}"))),
                            None if !is_docstring => parts.inputs.push(step.clone()),
                            None => {}
                        }
                        if result.is_some() {
                            break;
                        }
                    }
                }
                (None, Some(value)) => {
                    let value = as_code(value);
                    parts.has_gaps |= value.starts_with('<');
                    module_of(&value)
                        .inspect(|it| add(&mut parts.imports, &format!("import {it}")));
                    parts.inputs.push(format!("{name} = {value}"));
                }
                (None, None) => {
                    parts.has_gaps |= !KNOWN_FIXTURES.contains(&name.as_str());
                    parts.inputs.push(format!(
                        "{} `{name}` comes from the test runner.",
                        self.language.manifest.comment
                    ));
                }
            }
        }
        Ok(())
    }

    /// pytest looks in the test's class, its file, and each `conftest.py` above it.
    fn fixture(&self, name: &str) -> Result<Option<Excerpt>> {
        let (path, name) = (&self.site.path, name.to_owned());
        let class = &self.site.names[..self.site.names.len().saturating_sub(1)];
        let folders = path.rmatch_indices('/').map(|(slash, _)| &path[..=slash]).chain([""]);
        let shared = folders.map(|folder| (format!("{folder}conftest.py"), vec![name.clone()]));
        let own = [
            (path.clone(), [class, std::slice::from_ref(&name)].concat()),
            (path.clone(), vec![name.clone()]),
        ];
        for (path, names) in own.into_iter().chain(shared) {
            let text = self.tree.read(&path, self.blobs)?.unwrap_or_default();
            if let Some(found) = excerpt(self.language, &text, &names, &[])
                .filter(|it| it.attributes.contains("fixture"))
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}

/// The test that holds a failing line, for one whose name is made at run time.
fn enclosing_test(
    language: &'static Language,
    text: &[u8],
    failing_lines: &[usize],
) -> Option<Vec<String>> {
    let holds = |span: &Span, line| {
        (lines::number(text, span.start)..=lines::number(text, span.end)).contains(line)
    };
    let mut tests = Outline::read(language, text)?.tests().into_iter();
    tests
        .find(|(_, span)| failing_lines.iter().any(|line| holds(span, line)))
        .map(|(names, _)| names)
}

fn is_fixture(definition: &str) -> bool {
    definition.lines().next().is_some_and(|line| line.starts_with('@') && line.contains("fixture"))
}

/// A class or function by its name, and any other value as Python shows it, without its address.
fn as_code(value: &str) -> String {
    let class = value.strip_prefix("<class '").and_then(|rest| rest.strip_suffix("'>"));
    let function = value.strip_prefix("<function ").and_then(|rest| rest.split(' ').next());
    let mut pieces = class.or(function).unwrap_or(value).split(" at 0x");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, rest| text + rest.trim_start_matches(|c: char| c.is_ascii_hexdigit()))
}

/// `datetime` for `datetime.date(2020, 1, 1)`.
fn module_of(value: &str) -> Option<&str> {
    let name = value.split(|c: char| !c.is_alphanumeric() && !"._".contains(c)).next()?;
    Some(name.rsplit_once('.')?.0).filter(|module| module.starts_with(char::is_lowercase))
}

/// For a test that a macro writes: the paragraph in which it fails, or else the one that names it.
fn lines_before(text: &[u8], failing_lines: &[usize], site: &Site) -> Option<Excerpt> {
    let (text, name) = (String::from_utf8_lossy(text), site.names.last()?);
    let all: Vec<&str> = text.lines().collect();
    let names_test =
        |line: &&str| lines::words(line.as_bytes()).any(|word| word == name.as_bytes());
    // A test that is named for its file is a whole program.
    let is_program = site.path.rsplit('/').next().and_then(|it| it.split('.').next()) == Some(name);
    let (start, end) = match all.iter().position(names_test).filter(|_| !is_program) {
        Some(at) => {
            let indent = |line: &str| line.len() - line.trim_start().len();
            let inner = all[at + 1..]
                .iter()
                .take(CONTEXT_LINES)
                .take_while(|line| indent(line) > indent(all[at]))
                .count();
            let closes = all
                .get(at + 1 + inner)
                .is_some_and(|line| line.trim_start().starts_with([')', '}']) && inner > 0);
            (at, at + 1 + inner + usize::from(closes))
        }
        None => {
            let end = failing_lines.first().copied().filter(|line| *line <= all.len())?;
            (
                end - all[..end]
                    .iter()
                    .rev()
                    .take(CONTEXT_LINES)
                    .take_while(|line| !line.trim().is_empty())
                    .count(),
                end,
            )
        }
    };
    let steps = all[start..end].iter().map(|line| {
        if names_test(line) { line.replacen(name.as_str(), "example", 1) } else { line.to_string() }
    });
    Some(Excerpt { steps: steps.collect(), ..Excerpt::default() })
}

/// An example in a text file fails with its own prompt in the message.
fn prompt_only(failure: &Failure) -> Option<Reproduction> {
    let (code, _) = failure.message.strip_prefix(">>> ")?.split_once("\nExpected:")?;
    let (code, steps) = (code.to_owned(), vec![code.to_owned()]);
    Some(Reproduction {
        language: "python",
        code,
        steps,
        has_gaps: true,
        ..Reproduction::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn table_brings_what_its_helpers_need() {
        let text = "import datetime as dt\nimport os\n\nclass Base(dt.date):\n    pass\n\nclass Late(Base):\n    pass\n";
        let attributes = "@pytest.mark.parametrize('kind', [Late])\n".into();
        let test = Excerpt { attributes, inputs: vec!["kind".into()], ..Excerpt::default() };
        let shown = with_table(test, Language::of_path("a.py").unwrap(), text.as_bytes());
        assert_eq!(shown.imports, ["import datetime as dt"]);
        assert_eq!(
            shown.helpers,
            ["class Base(dt.date):\n    pass", "class Late(Base):\n    pass"]
        );
    }
}
