//! Makes a build file build and run the copies of a test program, in the way that it does the program.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::{Edit, Span, lines};

const NAMES: &[&str] =
    &["CMakeLists.txt", "GNUmakefile", "Makefile", "Makefile.am", "dune", "meson.build"];

/// How a statement starts that lists programs, and is not about one of them.
static LIST: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let starts =
        r"(?i:set|list|foreach|add_dependencies|add_custom_target)\b|\((?:tests|executables)\b";
    Regex::new(&format!(r"^\s*(?:{starts}|\w+\s*[+:?]?=\s*(?:\[|[^(]*$))")).ok()
});

/// A variable of Automake that belongs to one program or library. The group stands for that one's path.
static OWNED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let kinds = "SOURCES|LDADD|LIBADD|DEPENDENCIES|LINK|SHORTNAME|[A-Z]+FLAGS";
    Regex::new(&format!(r"^\s*(?:(?:nodist|dist|EXTRA)_)*(\w+)_(?:{kinds})\s*\+?=")).ok()
});

/// Whether it can list source files and programs one by one.
pub fn is_build_file(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|it| NAMES.contains(&it))
}

/// The build file `path` with one more program for each suffix. `name` is that of the program's file, with
/// no extension.
pub fn with_programs(path: &str, text: &[u8], name: &str, suffixes: &[&str]) -> Vec<u8> {
    let mut edits = Vec::new();
    let owners = path.ends_with(".am").then(|| in_variables(text, name));
    for statement in statements(text) {
        let mut mentions = mentions(text, &statement, name.as_bytes());
        let owner = owners.as_ref().and_then(|_| owner(text, &statement));
        if let (Some(owners), Some(owner)) = (&owners, &owner) {
            if !owners.contains(&text[owner.clone()]) {
                continue;
            }
            mentions.insert(0, owner.clone());
        }
        let copy = |span: &Span, separator: &[u8]| {
            let ends =
                mentions.iter().map(|it| it.end).filter(|it| (span.start..=span.end).contains(it));
            let one = |suffix: &&str| {
                let add = |at| Edit::replace(at - span.start..at - span.start, *suffix);
                let own = Edit::apply_all(ends.clone().map(add).collect(), &text[span.clone()]);
                [separator, &own].concat()
            };
            Edit::replace(span.end..span.end, Vec::from_iter(suffixes.iter().flat_map(one)))
        };
        let Some(first) = mentions.first() else { continue };
        if owner.is_none() && is_list(&text[statement.clone()], first.start - statement.start) {
            let end = statement.start + head(&text[statement.clone()]).len();
            for word in mentions.iter().filter(|it| it.start < end).map(|it| whole_word(text, it)) {
                edits.push(copy(&word, if text[word.start] == b'\'' { b", " } else { b" " }));
            }
        } else {
            edits.push(copy(&statement, b"\n"));
        }
    }
    Edit::apply_all(edits, text)
}

/// How Automake spells the program at the start of its variables, for each path by which `text` names it.
fn in_variables(text: &[u8], name: &str) -> HashSet<Vec<u8>> {
    let spelt = |mention: Span| {
        let path = &text[whole_word(text, &mention).start..mention.end];
        Vec::from_iter(path.iter().map(|it| if it.is_ascii_alphanumeric() { *it } else { b'_' }))
    };
    mentions(text, &(0..text.len()), name.as_bytes()).into_iter().map(spelt).collect()
}

fn owner(text: &[u8], statement: &Span) -> Option<Span> {
    let found = OWNED.as_ref()?.captures(&text[statement.clone()])?.get(1)?;
    Some(statement.start + found.start()..statement.start + found.end())
}

/// Each is a line, with those that its brackets, a backslash or the tab of a recipe join to it.
fn statements(text: &[u8]) -> Vec<Span> {
    let mut found: Vec<Span> = Vec::new();
    let (mut depth, mut goes_on) = (0usize, false);
    for line in lines::spans(text, &(0..text.len())) {
        let own = text[line.clone()].trim_ascii_end();
        let code = own.split(|it| *it == b'#').next().unwrap_or_default();
        let is_recipe = own.starts_with(b"\t")
            && found.last().is_some_and(|it| targets(&text[it.clone()]).is_some());
        match found.last_mut().filter(|_| depth > 0 || goes_on || is_recipe) {
            Some(last) => last.end = line.start + own.len(),
            None if code.trim_ascii().is_empty() => {}
            None => found.push(line.start..line.start + own.len()),
        }
        let count = |brackets: &[u8]| code.iter().filter(|it| brackets.contains(it)).count();
        depth = (depth + count(b"([")).saturating_sub(count(b")]"));
        goes_on = own.ends_with(b"\\");
    }
    found
}

/// What stands before the colon, if the statement is a rule of make.
fn targets(statement: &[u8]) -> Option<&[u8]> {
    let end = statement.iter().position(|it| b":=\n'".contains(it))?;
    let targets = &statement[..end];
    let is_rule = statement[end] == b':' && statement.get(end + 1) != Some(&b'=');
    (is_rule && !targets.trim_ascii().starts_with(b"foreach ")).then_some(targets)
}

/// A statement without its recipe.
fn head(statement: &[u8]) -> &[u8] {
    let is_recipe = |it: &[u8]| it[0] != b'\\' && it[1..] == *b"\n\t";
    let end = targets(statement).and_then(|_| statement.windows(3).position(is_recipe));
    &statement[..end.map_or(statement.len(), |it| it + 1)]
}

/// `first` is where the statement first names the program.
fn is_list(statement: &[u8], first: usize) -> bool {
    match targets(statement) {
        Some(targets) => first > targets.len() || targets.trim_ascii().contains(&b' '),
        None => LIST.as_ref().is_some_and(|it| it.is_match(statement)),
    }
}

/// Where `name` stands in a statement as a word of its own.
fn mentions(text: &[u8], statement: &Span, name: &[u8]) -> Vec<Span> {
    let is_letter =
        |at: usize| text.get(at).is_some_and(|it| it.is_ascii_alphanumeric() || b"_-".contains(it));
    let is_mention = |it: &Span| {
        text[it.clone()] == *name && !is_letter(it.end) && !is_letter(it.start.wrapping_sub(1))
    };
    let starts = statement.start..(statement.end + 1).saturating_sub(name.len());
    starts.map(|at| at..at + name.len()).filter(is_mention).collect()
}

/// A mention with its folder, its extension and its quotes.
fn whole_word(text: &[u8], mention: &Span) -> Span {
    let ends = |it: &u8| it.is_ascii_whitespace() || b",:=()[]".contains(it);
    let start = text[..mention.start].iter().rposition(ends).map_or(0, |it| it + 1);
    start..text[mention.end..].iter().position(ends).map_or(text.len(), |it| mention.end + it)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn program_is_added_to_lists_and_gets_its_own_statements() {
        for (text, expected) in [
            ("set(all\n  one\n  done)\n# one\n", "set(all\n  one one_x\n  done)\n# one\n"),
            (
                "if(A)\n\tadd_executable(one\n t/one.c)\n\tadd_test(two)\nendif()",
                "if(A)\n\tadd_executable(one\n t/one.c)\n\tadd_executable(one_x\n t/one_x.c)\n\tadd_test(two)\nendif()",
            ),
            ("foreach it : ['one', 'two']\n", "foreach it : ['one', 'one_x', 'two']\n"),
            (
                "one = executable('one', c_args: a)",
                "one = executable('one', c_args: a)\none_x = executable('one_x', c_args: a)",
            ),
            ("(tests\n (names one two))", "(tests\n (names one one_x two))"),
            ("(test\n (name one))", "(test\n (name one))\n(test\n (name one_x))"),
            ("ALL := t/one.o \\\n\ttwo.o", "ALL := t/one.o t/one_x.o \\\n\ttwo.o"),
            (
                "test: one\none: one.c\n\tcc one.c\none two:\n\ttrue\n",
                "test: one one_x\none: one.c\n\tcc one.c\none_x: one_x.c\n\tcc one_x.c\none one_x two:\n\ttrue\n",
            ),
        ] {
            let written = with_programs("Makefile", text.as_bytes(), "one", &["_x"]);
            assert_eq!(String::from_utf8_lossy(&written), expected);
        }
    }

    #[test]
    fn program_gets_its_own_variables_of_automake_and_stays_out_of_those_of_others() {
        let text = "TESTS = t/a-b fast\nt_a_b_SOURCES = t/a-b.c help.c\nif X\nt_a_b_LDADD += -lm\nendif\n\
                    fast_SOURCES = t/a-b.c\nAM_CFLAGS = -g\n";
        let expected = "TESTS = t/a-b t/a-b_x fast\nt_a_b_SOURCES = t/a-b.c help.c\nt_a_b_x_SOURCES = t/a-b_x.c help.c\n\
                        if X\nt_a_b_LDADD += -lm\nt_a_b_x_LDADD += -lm\nendif\nfast_SOURCES = t/a-b.c\nAM_CFLAGS = -g\n";
        let written = with_programs("Makefile.am", text.as_bytes(), "a-b", &["_x"]);
        assert_eq!(String::from_utf8_lossy(&written), expected);
    }
}
