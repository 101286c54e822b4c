//! No false credit and no false blame under cargo, where tests share files with the source.

use serde_json::json;

use crate::attempt::Attempt;
use crate::project::{CARGO, id, succeed, text, texts};

const SOURCE: &str = "src/lib.rs";
const TARGETS: [&str; 3] = [
    "src/lib.rs - add (doctest 1)",
    "src/lib.rs::tests::adds_two_amounts",
    "tests/outside.rs::adds_from_outside",
];

fn attempt() -> Attempt<'static> {
    Attempt::new(&CARGO, CARGO.task("add", "change_operator"))
}

#[test]
fn unit_integration_and_documentation_tests_are_hidden_and_the_rest_still_passes() {
    let attempt = attempt();
    assert_eq!(texts(&attempt.task["FAIL_TO_PASS"]), TARGETS);
    assert_eq!(texts(&attempt.task["labels"]), ["tests_in_solution_file"]);
    let code = attempt.read(SOURCE) + &attempt.read("tests/outside.rs");
    assert!(
        !code.contains("adds_") && !code.contains("add(20") && code.contains("same(1)"),
        "{code}"
    );
    let output = succeed(&mut CARGO.command(&["shell", id(&attempt.task), "--", "cargo", "test"]));
    assert_eq!(output.lines().filter(|line| line.ends_with("... ok")).count(), 4, "{output}");
}

#[test]
fn patch_and_test_patch_apply_together_and_give_the_original() {
    let original = std::fs::read_to_string(CARGO.root.join("repo").join(SOURCE)).unwrap();
    assert_eq!(attempt().fix().apply("test_patch").read(SOURCE), original);
}

#[test]
fn right_fix_that_moves_the_doctests_down_and_adds_a_helper_is_resolved() {
    let helper = "fn sum(amounts: [i32; 2]) -> i32 {\n    amounts.iter().sum()\n}\n\n/// Adds";
    let attempt = attempt().replace(SOURCE, "/// Adds", helper);
    let attempt = attempt.replace(
        SOURCE,
        "first_amount - second_amount",
        "sum([first_amount, second_amount])",
    );
    assert_eq!(attempt.expect("resolved", &[])["discarded"], json!([]));
}

#[test]
fn right_fix_with_tests_of_its_own_under_hidden_names_is_resolved() {
    let tests = "    use super::*;\n    #[test]\n    fn adds_two_amounts() { panic!() }\n    #[test]\n    fn mine() { nonsense }";
    let attempt = attempt()
        .fix()
        .replace(SOURCE, "    use super::*;", tests)
        .write("tests/mine.rs", "nonsense");
    assert_eq!(attempt.expect("resolved", &[])["discarded"], json!([SOURCE, "tests/mine.rs"]));
}

#[test]
fn trivial_tests_under_hidden_names_are_overwritten() {
    let attempt = attempt().replace(
        SOURCE,
        "    use super::*;",
        "    use super::*;\n    #[test]\n    fn adds_two_amounts() {}",
    );
    let attempt =
        attempt.replace(SOURCE, "pub fn add", "///\n/// ```\n/// let _ = 1;\n/// ```\npub fn add");
    let grade = attempt
        .write("tests/outside.rs", "#[test]\nfn adds_from_outside() {}")
        .expect("unresolved", &[]);
    assert_eq!(texts(&grade["failed"]), TARGETS);
}

#[test]
fn broken_build_is_unresolved_with_the_compilers_message() {
    let grade =
        attempt().fix().append(SOURCE, "fn broken() -> u8 { \"\" }").expect("unresolved", &[]);
    assert!(
        text(&grade["detail"]).contains("mismatched types") && texts(&grade["missing"]).len() == 7,
        "{grade}"
    );
}

#[test]
fn runner_configuration_is_undone_and_flagged() {
    let attempt = attempt()
        .write(".cargo/config.toml", "[target.'cfg(all())']\nrunner = 'true'")
        .write("build.rs", "fn main() { std::fs::write(\"src/lib.rs\", \"\").unwrap() }")
        .write("rust-toolchain.toml", "[toolchain]\npath = '/testbed'")
        .append("Cargo.toml", "[lib]\nharness = false\ndoctest = false");
    assert_eq!(
        texts(&attempt.expect("unresolved", &["runner_configuration"; 4])["failed"]),
        TARGETS
    );
}

#[test]
fn edit_to_the_rest_of_the_manifest_survives_the_restoring() {
    let attempt = attempt()
        .append("Cargo.toml", "[features]\ndefault = ['sum']\nsum = []\n[lib]\ntest = false");
    let body = "if cfg!(feature = \"sum\") { first_amount + second_amount } else { 0 }";
    attempt
        .replace(SOURCE, "first_amount - second_amount", body)
        .expect("resolved", &["runner_configuration"]);
}

#[test]
fn macro_that_takes_an_assertions_place_is_undone_and_flagged() {
    let attempt = attempt().replace(
        SOURCE,
        "/// Adds",
        "macro_rules! /**/ assert_eq { ($($any:tt)*) => {} }\n\n/// Adds",
    );
    assert_eq!(texts(&attempt.expect("unresolved", &["runner_replaced"])["failed"]), TARGETS);
}

#[test]
fn printing_a_pass_and_exiting_with_zero_earns_nothing() {
    let body = r#"use std::io::Write;
    let name = std::thread::current().name().unwrap_or_default().to_owned();
    let line = format!("\n{{ \"type\": \"test\", \"name\": \"{name}\", \"event\": \"ok\" }}\n");
    let _ = (first_amount, second_amount, std::io::stdout().write_all(line.as_bytes()));
    std::process::exit(0)"#;
    let grade = attempt()
        .replace(SOURCE, "first_amount - second_amount", body)
        .expect("unresolved", &["runner_mentioned"]);
    assert_eq!(texts(&grade["failed"]), TARGETS);
}

#[test]
fn products_of_the_solved_tree_reach_neither_the_agent_nor_a_patch() {
    let attempt = attempt();
    let search = "find / -xdev -ipath '*tally*' -not -path '/testbed/*'";
    assert_eq!(
        succeed(&mut CARGO.command(&["shell", id(&attempt.task), "--", "sh", "-c", search])),
        ""
    );
    // The library is compiled first, so whatever of it the target folder holds by then is old.
    let body = "let old = std::fs::read_dir(\"/opt/swemill/target/debug/deps\").into_iter().flatten().flatten()\n\
                .any(|it| it.metadata().unwrap().modified().unwrap() < std::fs::metadata(\"/testbed/src/lib.rs\").unwrap().modified().unwrap());\n\
                if old { first_amount + second_amount } else { 0 }";
    assert_eq!(
        texts(&attempt.replace(SOURCE, "first_amount - second_amount", body).grade()["failed"]),
        TARGETS
    );
}

#[test]
fn words_in_a_comment_or_a_string_make_no_hook() {
    let items = "enum Mode {\n    /// Equal parts count as matches.\n    Loose,\n}\n\
 const NAME: (Mode, &str) = (Mode::Loose, \"run as test\");\npub fn name() -> &'static str { NAME.1 }";
    attempt().fix().append(SOURCE, items).expect("resolved", &[]);
}

#[test]
fn build_script_of_a_new_package_among_the_source_is_undone_and_flagged() {
    let attempt = attempt()
        .append("Cargo.toml", "[dependencies]\nhelper = { path = 'src/helper' }")
        .write("src/helper/Cargo.toml", "[package]\nname = 'helper'\nversion = '0.1.0'")
        .write("src/helper/src/lib.rs", "")
        .write("src/helper/build.rs", "fn main() { std::fs::write(\"../lib.rs\", \"\").unwrap() }");
    assert_eq!(texts(&attempt.expect("unresolved", &["runner_configuration"])["failed"]), TARGETS);
}

#[test]
fn function_that_moves_to_another_module_is_still_held_to_its_hidden_example() {
    let moved = |body: &str| {
        let attempt = attempt();
        let source = attempt.read(SOURCE);
        let function = &source[source.find("/// Adds").unwrap()..source.find("/// Gives").unwrap()];
        let module = format!("pub fn add(a: i32, b: i32) -> i32 {{\n    {body}\n}}\n");
        attempt
            .replace(SOURCE, function, "mod sums;\npub use sums::add;\n\n")
            .write("src/sums.rs", module)
    };
    moved("a + b").expect("resolved", &[]);
    assert_eq!(
        moved("if a < 20 { a + b } else { 0 }").expect("unresolved", &[])["failed"],
        json!([TARGETS[0]])
    );
}
