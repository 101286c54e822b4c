use std::collections::BTreeSet;

use swemill_syntax::mutate::{MUTATORS, mutants_of};
use swemill_syntax::{Edit, Language};
use swemill_task::Mutant;

fn sample(language: &'static Language) -> String {
    let folder = format!("{}/../syntax/languages/{}", env!("CARGO_MANIFEST_DIR"), language.name);
    std::fs::read_to_string(format!("{folder}/sample.{}", language.manifest.extensions[0])).unwrap()
}

fn mutants(language: &'static Language, text: &[u8]) -> Vec<(Mutant, Vec<u8>)> {
    let proposals = mutants_of("sample", language, text);
    let edited = |it: &Mutant| Edit::replace(it.range.clone(), &it.replacement).apply(text);
    proposals.into_iter().map(|it| (it.mutant.clone(), edited(&it.mutant))).collect()
}

#[test]
fn each_language_has_a_snapshot_of_its_mutants() {
    for language in Language::all() {
        let text = sample(language);
        let mut listing = String::new();
        for (candidate, _) in mutants(language, text.as_bytes()) {
            let (old, new) =
                (&text[candidate.range], String::from_utf8(candidate.replacement).unwrap());
            listing += &format!(
                "{} {}: {old:?} -> {new:?}\n",
                candidate.origin.line, candidate.origin.strategy
            );
        }
        insta::assert_snapshot!(language.name, listing);
    }
}

#[test]
fn the_samples_exercise_every_mutator() {
    let all =
        Language::all().iter().flat_map(|language| mutants(language, sample(language).as_bytes()));
    let used: BTreeSet<String> = all.map(|(candidate, _)| candidate.origin.strategy).collect();
    assert_eq!(used, MUTATORS.iter().map(|mutator| mutator.name.to_owned()).collect());
}

#[test]
fn mutants_parse_differ_and_keep_line_ends_without_trailing_blanks() {
    for language in Language::all() {
        let text = sample(language).replace('\n', "\r\n");
        let all = mutants(language, text.as_bytes());
        assert_eq!(all.len(), mutants(language, sample(language).as_bytes()).len());
        assert_eq!(all.iter().map(|(_, text)| text).collect::<BTreeSet<_>>().len(), all.len());
        for (_, mutant) in all {
            assert!(!language.parse(&mutant).unwrap().root_node().has_error());
            let mutant = String::from_utf8(mutant).unwrap();
            assert_eq!(mutant.matches('\n').count(), mutant.matches("\r\n").count());
            assert!(!mutant.contains(" \r\n") && !mutant.contains("\r\n\r\n\r\n\r\n"), "{mutant}");
        }
    }
}

#[test]
fn function_behind_a_macro_is_mutated() {
    let text = b"#if __has_include(<a>)\n#endif\nclass MY_API Sums {\n  MY_INLINE static int add(int a, int b) {\n    return a + b;\n  }\n};\n";
    let all = mutants(Language::named("cpp").unwrap(), text);
    assert!(all.iter().any(|(it, _)| it.origin.entity == "Sums.add" && it.replacement == b"-"));
}

#[test]
fn function_with_unsafe_code_is_left_alone() {
    let text = b"fn a(p: *const u8) -> u8 {\n    let n = 1 + 2;\n    unsafe { *p.add(n) }\n}\nfn b() -> u8 {\n    1 + 2\n}\n";
    let all = mutants(Language::named("rust").unwrap(), text);
    assert!(!all.is_empty() && all.iter().all(|(it, _)| it.origin.entity == "b"));
}

#[test]
fn removed_guard_takes_its_comment_along() {
    let python = Language::named("python").unwrap();
    let all = mutants(python, sample(python).as_bytes());
    let (_, text) = all.iter().find(|(it, _)| it.origin.strategy == "remove_null_check").unwrap();
    assert!(String::from_utf8_lossy(text).contains("altered.\"\"\"\n        text = name"));
}
