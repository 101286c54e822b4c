//! For any language: a command that adds one test to the checkout, and runs it.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use swemill_harness::quote;
use swemill_leak::Answer;
use swemill_syntax::copies::{
    TestParts, TestSource, named_files, snapshot_entries, snapshot_files, snapshot_name,
    with_own_sections,
};
use swemill_syntax::{Edit, Language, Outline, Span, Target, Tidy, hide, lines};
use swemill_task::path::{folder_of, stem_of};
use swemill_task::{Claim, Recipe, Relation, Script, Site, Tree};

use crate::project::{FailingTest, Project};
use crate::test_commands::{after_build, by_title, googletest_name, test_commands};

/// In bytes.
const LONGEST: usize = 6000;
/// A script names its file in a first line that starts with one of these.
pub const COMMENT_MARKS: [&str; 3] = ["#", "//", "--"];
const NEW_TITLE: &str = "shows the problem";
/// How many lines are quoted of a test that stays in the checkout.
const QUOTED: usize = 16;

/// For a test that could not be hidden: its lines up to the one that fails.
fn quotation(project: &Project<'_>, test: &FailingTest, answer: &Answer) -> String {
    let (path, text) = (&test.site.path, project.text(&test.site.path));
    let all = Vec::from_iter(text.lines());
    let failing = test.failure.frames.iter().find(|it| path.ends_with(&it.0)).map(|it| it.1);
    let Some(end) = failing
        .or((all.len() <= QUOTED).then_some(all.len()))
        .filter(|it| (1..=all.len()).contains(it))
    else {
        return String::new();
    };
    let quoted = all[end.saturating_sub(QUOTED)..end]
        .iter()
        .map(|it| format!("#   {it:.160}").trim_end().to_owned() + "\n");
    format!(
        "# One of the project's tests has this:\n{}",
        answer.without_secrets(&String::from_iter(quoted))
    )
}

/// `command` with `text` as its input.
pub fn here_document(command: &str, text: &str) -> String {
    let mut end = "EOF".to_owned();
    while text.lines().any(|it| it == end) {
        end.push('_');
    }
    format!("{command} <<'{end}'\n{}\n{end}\n", text.strip_suffix('\n').unwrap_or(text))
}

/// A script as a statement has it: its first line names its file, and its one line of command builds
/// the project first, if that is needed. A longer command carries the file as its input.
pub fn as_printed(Script { path, code, command }: Script, recipe: &Recipe) -> Script {
    let command = after_build(recipe, &command);
    let language = Language::of_path(&path)
        .filter(|it| !command.contains('\n') && COMMENT_MARKS.contains(&&*it.manifest.comment));
    match language.filter(|_| !code.starts_with("<?") && !code.starts_with("#!")) {
        _ if path.is_empty() => Script { path, code, command },
        Some(language) => Script {
            code: format!("{} {path}\n{}\n", language.manifest.comment, code.trim()),
            path,
            command,
        },
        None => {
            let folder = path
                .rsplit_once('/')
                .map(|it| format!("mkdir -p {}\n", quote(it.0)))
                .unwrap_or_default();
            let file = here_document(&format!("cat > {}", quote(&path)), &code);
            Script { command: format!("{folder}{file}{command}"), ..Script::default() }
        }
    }
}

/// A name that the runner takes for a test's as it did the old one.
fn new_name(old: &str) -> Option<String> {
    let prefix = ["test_", "test", "Test_", "Test", "Example"]
        .into_iter()
        .find(|it| old.starts_with(it))
        .unwrap_or_default();
    let word = match prefix {
        "Example" => "_repro",
        "test" | "Test" => "Repro",
        _ => "repro",
    };
    (old.len() > 3 && old.chars().all(|it| it.is_alphanumeric() || "_-".contains(it)))
        .then(|| format!("{prefix}{word}"))
}

/// A check goes with its whole lines and its comment, and leaves no gap. One that shares a line stays.
fn without_check(text: Vec<u8>, check: &Span, comment: &str) -> Vec<u8> {
    let Some(whole) = lines::whole(&text, check, comment) else { return text };
    let whole = lines::with_comment(&text, whole, comment);
    let is_first = text[..whole.start].trim_ascii_end().ends_with(b"{");
    let is_last = text[whole.end..].trim_ascii_start().starts_with(b"}");
    Edit::remove(lines::with_gap(&text, whole, is_first, is_last)).apply(&text)
}

/// The test's file with one case of that test, and without the other hidden tests.
fn file_with(
    project: &Project<'_>,
    test: &FailingTest,
    hidden: &[&Site],
    is_cut: bool,
) -> Option<String> {
    let site = &test.site;
    let mut text = project.text_in(&project.trees.tested, &site.path).into_bytes();
    let is_source = project.layout.is_source(&site.path);
    let is_library = |name: &str| project.vocabulary.has(name);
    let source = TestSource {
        path: &site.path,
        text: &text,
        names: &site.names,
        is_source,
        snapshots: None,
        files: &[],
        is_library: &is_library,
    };
    if is_cut {
        let parts = TestParts::read(&source)
            .filter(|it| it.cases.len() > 1 && it.cases.iter().all(|it| it.table.is_none()))?;
        let is_failing = |at: &usize| {
            test.failure
                .frames
                .iter()
                .any(|it| site.path.ends_with(&it.0) && parts.cases[*at].lines.contains(&it.1))
        };
        let failing = (0..parts.cases.len()).find(is_failing)?;
        let others = parts.cases.iter().enumerate().filter(|it| it.0 != failing);
        for (_, other) in others.rev() {
            text = without_check(text, &other.span, &parts.language.manifest.comment);
        }
    }
    let is_hidden = project.trees.start.get(&site.path) != project.trees.tested.get(&site.path);
    if let Some(language) = Language::of_path(&site.path).filter(|_| is_hidden)
        && let Some(own) =
            Outline::read(language, &text).and_then(|it| Some(it.find(&site.names)?.span.clone()))
    {
        text = with_own_sections(language, &text, &own, test.id.as_str());
    }
    let others = hidden.iter().filter(|it| it.path == site.path && **it != site);
    let others = Vec::from_iter(others.map(|it| Target { names: &it.names, example: it.example }));
    if let Some(language) =
        Language::of_path(&site.path).filter(|_| is_hidden && !others.is_empty())
    {
        let visible = project.text_in(&project.trees.start, &site.path);
        let is_visible = |name: &[u8]| lines::words(visible.as_bytes()).any(|it| it == name);
        text = hide(language, &text, &others, Tidy::Everything, !is_source, &is_visible).text;
    }
    let title = title(site, &text).filter(|_| is_hidden);
    String::from_utf8(Edit::apply_all(
        Vec::from_iter(title.map(|it| Edit::replace(it, NEW_TITLE))),
        &text,
    ))
    .ok()
}

/// What stands between the quotes of a test that has a title for a name.
fn title(site: &Site, text: &[u8]) -> Option<Span> {
    let outline = Outline::read(Language::of_path(&site.path)?, text)?;
    let test = outline.find(&site.names).filter(|it| it.titles.is_none())?;
    let head = text.get(test.definition.start..test.definition.start + test.name_end)?;
    // A macro's brackets count as a part of the name.
    let head = head.strip_suffix(b")").unwrap_or(head);
    let quote = head.last().filter(|it| b"\"'`".contains(it))?;
    let start = head.iter().position(|it| it == quote)? + 1;
    (start < head.len())
        .then(|| test.definition.start + start..test.definition.start + head.len() - 1)
}

/// A file of snapshots, with those of a test under its new title.
fn retitled(project: &Project<'_>, site: &Site, snapshots: String) -> String {
    let text = project.text_in(&project.trees.tested, &site.path);
    let Some(old) = title(site, text.as_bytes()).and_then(|it| text.get(it)) else {
        return snapshots;
    };
    let entries = snapshot_entries(snapshots.as_bytes(), &site.names);
    let titled = entries.iter().filter(|it| snapshots[..it.name_end].ends_with(old));
    let edits = titled.map(|it| Edit::replace(it.name_end - old.len()..it.name_end, NEW_TITLE));
    String::from_utf8_lossy(&Edit::apply_all(edits.collect(), snapshots.as_bytes())).into_owned()
}

/// The commands that give a file of the start tree this text.
fn change(project: &Project<'_>, start: &Tree, path: &str, new: &str) -> String {
    let (old, new) =
        (project.text_in(start, path).replace("\r\n", "\n"), new.replace("\r\n", "\n"));
    if old == new {
        return String::new();
    } else if !start.contains(path) {
        let folder =
            path.rsplit_once('/').map(|it| it.0).filter(|it| start.below(it).next().is_none());
        let folder = folder.map(|it| format!("mkdir -p {}\n", quote(it))).unwrap_or_default();
        return folder + &here_document(&format!("cat > {}", quote(path)), &new);
    }
    let mut options = diffy::DiffOptions::new();
    options
        .set_context_len(1)
        .set_original_filename(format!("a/{path}"))
        .set_modified_filename(format!("b/{path}"));
    let patch = diffy::PatchFormatter::new()
        .suppress_blank_empty(false)
        .fmt_patch(&options.create_patch(&old, &new))
        .to_string();
    here_document("git apply --ignore-whitespace --whitespace=nowarn", &patch)
}

/// A Go test can find its data by its own name, with or without the `Test`. This gives it the same files and
/// folders under its new name.
fn named_data(start: &Tree, path: &str, old: &str, new: &str) -> Option<String> {
    let names = [(old, new), (old.strip_prefix("Test")?, new.strip_prefix("Test")?)];
    let copy = |file: &str| {
        let named = |(old, new)| Some((file.split('/').find(|it| stem_of(it) == old)?, old, new));
        let (name, old, new) = names.into_iter().find_map(named)?;
        let folder = &file[..file.find(&format!("/{name}"))? + 1];
        let [from, to] = [old, new].map(|it| quote(&format!("{folder}{it}{}", &name[old.len()..])));
        Some(format!("cp -rT {from} {to}\n"))
    };
    let data = start.below(&format!("{}testdata", folder_of(path)));
    Some(BTreeSet::from_iter(data.filter_map(copy)).into_iter().collect())
}

/// The shortest first, each with its ways to run the tests. `hidden` holds all the failing tests.
pub fn commands(
    project: &Project<'_>,
    test: &FailingTest,
    hidden: &[&Site],
    answer: &Answer,
) -> Vec<Vec<Script>> {
    let (start, tested, site) = (&project.trees.start, &project.trees.tested, &test.site);
    let old_text = project.text_in(start, &site.path);
    // Such a test is often named after the function that it calls, which has to keep its name.
    let is_only_name = |name: &&str| {
        let text = project.text_in(tested, &site.path);
        lines::words(text.as_bytes()).filter(|it| *it == name.as_bytes()).count() == 1
    };
    let old =
        site.names.last().map(|it| googletest_name(it).filter(is_only_name).unwrap_or(it)).filter(
            |old| {
                let is_visible = lines::words(old_text.as_bytes()).any(|it| it == old.as_bytes())
                    || old.contains('-') && old_text.contains(*old);
                site.example.is_none() && !is_visible
            },
        );
    let name = old.and_then(new_name);
    let renamed = |text: String| match old.zip(name.as_ref()) {
        Some((old, new)) => {
            let is_break =
                |c: char| !c.is_alphanumeric() && c != '_' && (c != '-' || !old.contains('-'));
            let parts = text
                .split_inclusive(is_break)
                .map(|it| it.split_at(it.trim_end_matches(is_break).len()));
            parts.flat_map(|(word, rest)| [if word == old { new } else { word }, rest]).collect()
        }
        None => text,
    };
    let own =
        [true, false].into_iter().filter_map(|is_cut| file_with(project, test, hidden, is_cut));
    let mut changes =
        Vec::from_iter(own.map(|text| change(project, start, &site.path, &renamed(text))));
    // A test can need data, or a line in a file that builds it.
    let others = start.differences(tested).into_iter().filter(|it| {
        *it != site.path && tested.contains(it) && hidden.iter().all(|site| site.path != *it)
    });
    let others = Vec::from_iter(others);
    let own_files =
        LazyCell::new(|| named_files(tested, site, &project.text_in(tested, &site.path)));
    let needs_others = others.iter().any(|it| own_files.contains(&it.as_str()));
    let others = String::from_iter(others.into_iter().map(|path| {
        let text = renamed(project.text_in(tested, &path));
        let has_snapshots = snapshot_files(&site.path).contains(&path);
        let text = if has_snapshots { retitled(project, site, text) } else { text };
        // Data can be named after its test.
        let path = match old.zip(name.as_ref()) {
            _ if start.contains(&path) => path,
            Some((old, new)) if snapshot_name(&path).is_some() => {
                let [old, new] =
                    [old, new].map(|it| format!("__{}", it.trim_start_matches("test_")));
                path.rsplit_once(&old)
                    .map_or(path.clone(), |(start, end)| format!("{start}{new}{end}"))
            }
            _ => renamed(path),
        };
        change(project, start, &path, &text)
    }));
    if needs_others {
        changes.iter_mut().for_each(|it| it.push_str(&others));
    } else if !others.is_empty() {
        changes.extend(changes.last().map(|it| format!("{it}{others}")));
    }
    changes.dedup();
    changes
        .iter_mut()
        .filter(|it| it.is_empty())
        .for_each(|it| *it = quotation(project, test, answer));
    let data = old.zip(name.as_ref()).and_then(|it| named_data(start, &site.path, it.0, it.1));
    changes.iter_mut().for_each(|it| it.push_str(data.as_deref().unwrap_or_default()));
    let runs = test_commands(project, test, name.as_deref());
    if runs.is_empty() {
        return Vec::new();
    }
    let alone = by_title(project, &site.path, NEW_TITLE);
    let scripts = |change: &String| {
        alone
            .iter()
            .filter(|_| change.contains(NEW_TITLE))
            .chain(&runs)
            .map(|run| Script { command: format!("{change}{run}"), ..Script::default() })
            .collect()
    };
    changes
        .iter()
        .filter(|it| it.len() <= LONGEST && !it.contains('\u{fffd}'))
        .map(scripts)
        .collect()
}

/// All that is known of such a test is which of the library's names it uses.
pub fn claim(project: &Project<'_>, script: &Script) -> Claim {
    let is_patch = script.command.contains("git apply");
    let added = script
        .command
        .lines()
        .filter(|it| !is_patch || it.starts_with('+') && !it.starts_with("+++"));
    let words = added.flat_map(|it| it.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let names = words.filter(|it| it.len() > 2 && *it != "main" && project.vocabulary.has(it));
    let subject = names.min_by_key(|it| project.vocabulary.uses_in_tests(it)).unwrap_or_default();
    Claim { relation: Relation::Holds, subject: subject.to_owned(), ..Claim::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn check_that_is_cut_takes_its_comment_and_its_gap_along() {
        let text = "TEST(A, b) {\n  first();\n\n  // Why.\n  second();\n}\n";
        let start = text.find("second").unwrap();
        let cut = without_check(text.into(), &(start..start + "second();".len()), "//");
        assert_eq!(String::from_utf8(cut).unwrap(), "TEST(A, b) {\n  first();\n}\n");
    }

    #[test]
    fn data_that_is_named_after_a_test_is_copied_to_its_new_name() {
        let mut start = Tree::default();
        for name in
            ["Pages/a.md", "Pages/b.md", "golden/Pages.txt", "PagesOfOld.txt", "TestPages.golden"]
        {
            start.write(&format!("web/testdata/{name}"), Vec::new());
        }
        assert_eq!(
            named_data(&start, "web/a_test.go", "TestPages", "TestRepro").unwrap(),
            "cp -rT web/testdata/Pages web/testdata/Repro\n\
             cp -rT web/testdata/TestPages.golden web/testdata/TestRepro.golden\n\
             cp -rT web/testdata/golden/Pages.txt web/testdata/golden/Repro.txt\n"
        );
    }
}
