use proptest::prelude::*;

use super::*;
use crate::{example_excerpt, excerpt, splice_tests};

const PYTHON: &str = r#"import os
from lib import (
    first,
    second,
)


def helper():
    return os.sep


# About the first.
@mark
def test_a():
    assert first(helper())


class TestGroup:
    def test_b(self):
        assert second()

    def test_c(self):
        """>>> 1"""
        assert "é"


def test_d():
    assert second()  # last
"#;

const RUST: &str = r#"//! A library.

/// Gives one.
///
/// ```
/// assert_eq!(one(), 1);
/// ```
pub fn one() -> u8 {
    1
}

#[cfg(test)]
mod tests {
    use super::one;
    use std::cmp::{max, min};

    // About the first.
    #[test]
    fn test_a() {
        assert_eq!(max(one(), 0), 1);
    }

    mod inner {
        #[test]
        #[should_panic]
        fn test_b() { panic!("é") }
    }

    #[test]
    fn test_c() {
        assert_eq!(min(one(), 0), 0);
    }
}
"#;

const SUITES: [(&str, &str, &[&str]); 2] = [
    ("python", PYTHON, &["test_a", "TestGroup.test_b", "TestGroup.test_c", "test_d"]),
    ("rust", RUST, &["tests.test_a", "tests.inner.test_b", "tests.test_c"]),
];

fn names(test: &str) -> Vec<String> {
    test.split('.').map(str::to_owned).collect()
}

fn without(language: &'static Language, text: &[u8], tests: &[&str], tidy: Tidy) -> Hidden {
    let names: Vec<_> = tests.iter().map(|test| names(test)).collect();
    let targets: Vec<_> = names.iter().map(|names| Target { names, example: None }).collect();
    hide(language, text, &targets, tidy, !language.manifest.inline_tests, &|_| false)
}

#[test]
fn test_takes_its_comment_helper_and_imports_along() {
    let hidden = without(
        Language::named("python").unwrap(),
        PYTHON.as_bytes(),
        &["test_a"],
        Tidy::Everything,
    );
    let rest = &PYTHON[PYTHON.find("class").unwrap()..];
    assert_eq!(
        String::from_utf8(hidden.text).unwrap(),
        format!("from lib import (\n    second,\n)\n\n\n{rest}")
    );
}

#[test]
fn test_takes_its_block_comment_along_and_leaves_those_of_others() {
    let java = Language::named("java").unwrap();
    for (stays, goes) in [
        ("", "    /**\n     * Of `a/*.txt`.\n     */\n"),
        ("", "    // One.\n    /* Two. */\n    /* Three,\n       four. */\r\n"),
        ("    /** Of the field. */\n    int size; /* In bytes. */\n", ""),
        ("    /*\n     * Of the field.\n     */\n    int size; /* In\n    bytes. */\n", ""),
        ("    /* A */ int size; /* B */\n", ""),
    ] {
        let class = |gone: &str| format!("class A {{\n{stays}{gone}    @Test void b() {{}}\n}}\n");
        let text = class(&format!("{goes}    @Test void a() {{}}\n"));
        let hidden = without(java, text.as_bytes(), &["A.a"], Tidy::Everything);
        assert_eq!(String::from_utf8(hidden.text).unwrap(), class(""));
    }
}

#[test]
fn rust_import_that_is_left_alone_in_its_list_loses_the_braces() {
    for (before, after) in [
        ("a::{Gone, Kept}", "a::Kept"),
        ("a::{\n    Kept,\n    Gone,\n}", "a::Kept"),
        ("a::{b::{Gone, Other as Kept}, self}", "a::{b::Other as Kept, self}"),
        ("z::a::{self, Gone}", "z::a"),
        ("a::{Gone, Kept, More}", "a::{Kept, More}"),
    ] {
        let rest = "\n\n#[test]\nfn kept() {\n    Kept(a::f());\n}\n";
        let text = format!("use {before};{rest}\n#[test]\nfn gone() {{\n    Gone();\n}}\n");
        let target = Target { names: &names("gone"), example: None };
        let rust = Language::named("rust").unwrap();
        let hidden = hide(rust, text.as_bytes(), &[target], Tidy::Imports, true, &|_| false);
        assert_eq!(String::from_utf8(hidden.text).unwrap(), format!("use {after};{rest}"));
    }
}

#[test]
fn javascript_test_is_hidden_from_inside_a_condition_a_loop_or_a_function() {
    let (gone, kept) = ("  it('goes', () => {});\n", "  it('stays', () => {});\n");
    for (before, after) in [
        ("if (on) {", "}"),
        ("function shared(strict) {", "}\nshared(true);"),
        ("(function () {", "})();"),
        ("[1, 2].forEach((count) => {", "});"),
    ] {
        let language = Language::named("javascript").unwrap();
        let text = format!("{before}\n{gone}{kept}{after}\n");
        let tests = Outline::read(language, text.as_bytes()).unwrap().tests();
        let target = Target { names: &tests[0].0, example: None };
        let hidden = hide(language, text.as_bytes(), &[target], Tidy::Everything, true, &|_| false);
        assert_eq!(String::from_utf8(hidden.text).unwrap(), text.replace(gone, ""));
    }
}

#[test]
fn each_languages_first_test_is_quoted_and_hidden_and_its_second_stays() {
    let mut listing = String::new();
    for language in Language::all() {
        let folder = format!("{}/languages/{}", env!("CARGO_MANIFEST_DIR"), language.name);
        let text =
            std::fs::read(format!("{folder}/tests.{}", language.manifest.extensions[0])).unwrap();
        let tests = Outline::read(language, &text).unwrap().tests();
        assert_eq!(tests.len(), 2, "{}: {tests:?}", language.name);
        let names = &tests[0].0;
        let hidden = hide(
            language,
            &text,
            &[Target { names, example: None }],
            Tidy::Everything,
            true,
            &|_| false,
        );
        assert_eq!(
            Outline::read(language, &hidden.text).unwrap().tests().len(),
            1,
            "{}",
            language.name
        );
        let quoted = excerpt(language, &text, names, &[]).unwrap();
        let code = [quoted.imports, quoted.helpers, quoted.steps].concat().join("\n");
        listing += &format!(
            "==== {}\n{code}\n----\n{}",
            language.name,
            String::from_utf8(hidden.text).unwrap()
        );
    }
    insta::assert_snapshot!(listing);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn exactly_the_chosen_tests_go_and_splicing_brings_them_back(
        (name, text, tests) in prop::sample::select(&SUITES[..]),
        chosen in 1..16_usize,
        tidy in prop::sample::select(&[Tidy::Nothing, Tidy::Imports, Tidy::Everything][..]),
        line_end in prop::sample::select(&["\n", "\r\n"][..]),
    ) {
        let (language, text) = (Language::named(name).unwrap(), text.replace('\n', line_end));
        let gone: Vec<&str> = (0..tests.len()).filter(|bit| chosen >> bit & 1 == 1).map(|bit| tests[bit]).collect();
        let hidden = without(language, text.as_bytes(), &gone, tidy);
        prop_assert!(hidden.found.iter().all(|found| *found));
        prop_assert!(Outline::read(language, &hidden.text).unwrap().is_whole);
        let left = String::from_utf8(hidden.text).unwrap();
        for test in tests {
            prop_assert_eq!(left.contains(test.rsplit('.').next().unwrap()), !gone.contains(test));
        }
        prop_assert_eq!(left.matches('\n').count(), left.matches(line_end).count());
        prop_assert!(!left.contains(&line_end.repeat(4)) && !left.ends_with(&line_end.repeat(2)), "{}", left);
        if language.manifest.inline_tests {
            let spliced = splice_tests(language, left.as_bytes(), text.as_bytes(), true).unwrap();
            prop_assert_eq!(String::from_utf8(spliced.text).unwrap(), text);
        }
    }

    #[test]
    fn any_bytes_are_hidden_spliced_and_quoted_without_a_panic(
        (name, original, tests) in prop::sample::select(&SUITES[..]),
        damage in prop::collection::vec(
            (any::<prop::sample::Index>(), 0..30_usize, prop_oneof![
                prop::collection::vec(any::<u8>(), 0..4),
                r#"[\n\t {}()"'/*#!`,:>é]{0,5}"#.prop_map(String::into_bytes),
            ]),
            1..5,
        ),
        line in 0..40_usize,
    ) {
        let (language, mut text) = (Language::named(name).unwrap(), original.as_bytes().to_vec());
        for (at, length, bytes) in damage {
            let at = at.index(text.len());
            text.splice(at..text.len().min(at + length), bytes);
        }
        prop_assert_eq!(without(language, &text, tests, Tidy::Everything).found.len(), tests.len());
        let target = Target { names: &names(tests[2]), example: Some(line) };
        prop_assert!(hide(language, &text, &[target], Tidy::Everything, true, &|_| false).text.len() <= text.len());
        prop_assert!(splice_tests(language, &text, original.as_bytes(), true).is_some());
        prop_assert!(splice_tests(language, original.as_bytes(), &text, true).is_some());
        excerpt(language, &text, &names(tests[0]), &[line]);
        example_excerpt(language, &text, &names(tests[2]), line);
    }
}

#[test]
fn function_that_a_program_lists_is_a_test_and_goes_with_that_line() {
    let (language, names) = (Language::named("c").unwrap(), ["adds".to_owned()]);
    let text = "static void adds(void) {}\n\nint main(void) {\n  RUN_TEST(adds);\n  return 0;\n}\n";
    assert_eq!(Outline::read(language, text.as_bytes()).unwrap().tests()[0].0, names);
    let targets = [Target { names: &names, example: None }];
    let hidden = hide(language, text.as_bytes(), &targets, Tidy::Everything, true, &|_| false);
    assert_eq!(String::from_utf8(hidden.text).unwrap(), "int main(void) {\n  return 0;\n}\n");
}

#[test]
fn go_import_goes_with_its_last_use_whatever_its_path_adds_to_its_name() {
    let text = "package a\n\nimport (\n\t\"a.org/go-mock\"\n\t\"a.org/nats-go/v2\"\n\t\"testing\"\n)\n\n\
                func TestA(t *testing.T) { mock.New(nats.URL) }\n\nfunc TestB(t *testing.T) {}\n";
    let targets = [Target { names: &["TestA".to_owned()], example: None }];
    let go = Language::named("go").unwrap();
    let hidden = hide(go, text.as_bytes(), &targets, Tidy::Imports, true, &|_| false).text;
    assert!(!String::from_utf8(hidden).unwrap().contains("a.org"));
}

#[test]
fn fixture_of_cpp_goes_with_its_semicolon() {
    let text = "TEST(Sums, stays) {}\n\nclass Shop : public Test {\n  int count;\n};\n\nTEST_F(Shop, adds) {\n  add(1);\n}\n";
    let target = Target { names: &["(Shop,adds)".to_owned()], example: None };
    let language = Language::named("cpp").unwrap();
    let hidden = hide(language, text.as_bytes(), &[target], Tidy::Everything, true, &|_| false);
    assert_eq!(String::from_utf8(hidden.text).unwrap(), "TEST(Sums, stays) {}\n");
}
