use std::collections::BTreeMap;

use proptest::prelude::*;
use swemill_task::{InMemory, Lines, Paths};

use super::*;

const JUNIT: &str = r#"<?xml version="1.0"?><testsuites><testsuite name="outer"><testsuite name="inner">
<testcase name="a &lt; b [x y]"/>
<testcase classname="shop.BasketTest" name="adds"><failure message="short"><![CDATA[expected: <3>
	at shop.BasketTest.adds(BasketTest.java:12)]]></failure></testcase>
<testcase classname="c" name="flaky"><flakyFailure/></testcase>
<testcase classname="c" name="off" status="notrun"/>
<testcase classname="c" name="left"><skipped/></testcase>
</testsuite></testsuite></testsuites>"#;
const TAP: &str = "TAP version 14\n# Subtest: sums\n    ok 1 - adds # time=3ms\n    not ok 2 - halves \\# 2\n      ---\n      \
    found: ok 9\n      ...\n    1..2\nnot ok 1 - sums\nok 2 later # SKIP no\nnot ok 3 - known # TODO\nokay\nok 4\n1..4\n";
const GO: &str = r#"{"Action":"run","Package":"a","Test":"TestX"}
{"Action":"run","Package":"b","Test":"TestX"}
{"Action":"pass","Package":"a","Test":"TestX"}
{"Action":"pass","Package":"a","Test":"TestNeverStarted"}
{"Action":"output","Package":"a","Output":"PASS\n"}"#;

const DART: &str = r#"{"suite":{"id":0,"path":"test/a_test.dart"},"type":"suite"}
{"test":{"id":1,"name":"loading test/a_test.dart","suiteID":0},"type":"testStart"}
{"testID":1,"result":"success","skipped":false,"hidden":true,"type":"testDone"}
{"test":{"id":2,"name":"adds","suiteID":0},"type":"testStart"}
{"testID":2,"result":"success","skipped":false,"hidden":false,"type":"testDone"}
{"test":{"id":3,"name":"fails late","suiteID":0},"type":"testStart"}
{"testID":3,"result":"success","skipped":false,"hidden":false,"type":"testDone"}
{"testID":3,"error":"Expected: <5>","isFailure":true,"type":"error"}
{"test":{"id":4,"name":"never ends","suiteID":0},"type":"testStart"}"#;
const TRX: &str = r#"<TestRun><Results><UnitTestResult testName="Sums.Adds(a: &quot;x y&quot;)" outcome="Passed"/>
<UnitTestResult testName="Sums.Halves" outcome="Failed"><Output><ErrorInfo><Message>Expected: 1</Message></ErrorInfo></Output>
</UnitTestResult><UnitTestResult testName="Sums.Later" outcome="NotExecuted"/></Results></TestRun>"#;

fn shown(cases: &[Case]) -> Vec<String> {
    cases.iter().map(|case| format!("{}: {}", case.names.join("|"), case.outcome)).collect()
}

fn patterns() -> Lines {
    Lines {
        passed: "^(?<id>.+) ok".into(),
        failed: "^(?<id>.+) FAILED".into(),
        skipped: None,
        broken: None,
    }
}

#[test]
fn junit_keeps_whole_names_and_each_outcome() {
    let cases = junit::read(JUNIT).unwrap();
    let expected = [
        "outer|inner|a < b [x y]: passed",
        "shop.BasketTest|adds: failed",
        "c|flaky: failed",
        "c|off: skipped",
        "c|left: skipped",
    ];
    assert_eq!(shown(&cases), expected);
    let failure = failure::read(&cases[1].text, &cases[1].names);
    assert_eq!(
        (&*failure.message, &failure.frames[..]),
        ("expected: <3>", &[("BasketTest.java".to_owned(), 12)][..])
    );
    assert_eq!(junit::read("<testcase name='cut'>").unwrap_or_default(), []);
}

#[test]
fn long_output_of_a_program_is_told_from_its_first_failure() {
    let fine = "[pass] does not fail\n".repeat(30);
    assert!(
        failure::telling_part(&format!("{fine}[fail] adds\n{fine}")).starts_with("[fail] adds")
    );
    assert!(failure::telling_part(&format!("{fine}Segmentation fault")).lines().count() < 20);
}

#[test]
fn dart_counts_a_late_error_and_leaves_out_the_loading_of_files() {
    let cases = dart::read(DART.as_bytes());
    assert_eq!(shown(&cases), ["adds: passed", "fails late: failed", "never ends: crashed"]);
    assert_eq!((&*cases[1].file, &*cases[1].text), ("test/a_test.dart", "Expected: <5>"));
}

#[test]
fn trx_keeps_whole_names_and_the_message() {
    let cases = dotnet::read(TRX).unwrap();
    assert_eq!(
        shown(&cases),
        ["Sums.Adds(a: \"x y\"): passed", "Sums.Halves: failed", "Sums.Later: skipped"]
    );
    assert_eq!(cases[1].text, "Expected: 1");
}

#[test]
fn tap_follows_subtests_and_directives() {
    let expected = [
        "sums|adds: passed",
        "sums|halves # 2: failed",
        "sums: failed",
        "later: skipped",
        "known: expected_failure",
        "4: passed",
    ];
    assert_eq!(shown(&tap::read(TAP, false)), expected);
}

#[test]
fn tape_test_that_a_crash_cuts_short_is_no_pass() {
    assert_eq!(shown(&tap::read("# sums\nok 1 equal\n1..1\n# tests 1\n", true)), ["sums: passed"]);
    assert_eq!(shown(&tap::read("# sums\nok 1 equal\n", true)), ["sums: passed", "sums: crashed"]);
}

#[test]
fn line_that_fits_both_patterns_is_a_failure() {
    let cases = lines::read("a ok\r\nb ok FAILED\nwhy\n", &lines::compile(&patterns()).unwrap());
    assert_eq!(
        (shown(&cases), cases[1].text.trim()),
        (vec!["|a: passed".into(), "|b ok: failed".into()], "why")
    );
    assert!(
        lines::check(&Lines { passed: "ok".into(), ..patterns() })
            .unwrap_err()
            .0
            .contains("test.lines.passed")
    );
}

#[test]
fn go_tells_packages_apart_and_blames_the_test_that_never_ended() {
    let mut packages = BTreeMap::new();
    go::read(GO.as_bytes(), &mut packages);
    assert_eq!(
        [shown(&packages["a"].cases), shown(&packages["b"].cases)],
        [["a|TestX: passed"], ["b|TestX: crashed"]]
    );
}

#[test]
fn go_blames_a_subtest_and_its_parent_for_a_panic_in_a_goroutine() {
    let events = r#"{"Action":"run","Package":"a","Test":"TestW"}
{"Action":"output","Package":"a","Test":"TestW","Output":"--- FAIL: TestW (0.00s)\n"}
{"Action":"fail","Package":"a","Test":"TestW"}
{"Action":"run","Package":"a","Test":"TestX"}
{"Action":"run","Package":"a","Test":"TestX/y"}
{"Action":"output","Package":"a","Test":"TestX/y","Output":"panic: oh\n"}
{"Action":"fail","Package":"a","Test":"TestX/y"}"#;
    let mut packages = BTreeMap::new();
    go::read(events.as_bytes(), &mut packages);
    let expected = ["a|TestW: failed", "a|TestX: crashed", "a|TestX/y: crashed"];
    assert_eq!(shown(&packages["a"].cases), expected);
}

#[test]
fn test_is_found_under_whatever_its_runner_adds_to_its_name() {
    let mut tree = Tree::default();
    for (path, text) in [
        ("t/a/x_test.go", "package a\nfunc TestSum(t *T) {\n\tf()\n}\n"),
        ("t/b/x_test.go", "package b\nfunc TestSum(t *T) {\n\tf()\n}\n"),
        ("t/sums.js", "describe('sums', () => { it.each([1])('adds %i more', () => {}) })"),
        ("t/sums.cpp", "TEST(One, Adds) {}\nTEST(Two, Adds) {}\n"),
        (
            "t/wrapped.js",
            "(function () {\n  if (on) { test('is on', () => {}) }\n  function shared(a) { it('is shared', () => {}) }\n  \
             for (const a of b) describe(a, () => { it(`has ${a}`, () => {}) })\n})()",
        ),
        ("t/check_all.c", ""),
        (
            "t/catch.cpp",
            "TEST_CASE(\"has tags\", \"[a][b]\") {}\nTEST_CASE_METHOD(Room, \"in room\") {}\n\
             TEST_CASE_METHOD(Room, \"has both\", \"[a]\") {}\nSCENARIO(\"told so\", \"[a]\") {}\n",
        ),
    ] {
        tree.write(path, text.into());
    }
    let layout = Layout::new(&Paths { source: vec![], tests: vec!["t".into()] }).unwrap();
    for (reported, path, name) in [
        (&["example.org/t/a", "TestSum/small_case"][..], "t/a/x_test.go", "TestSum"),
        (&["sums", "adds 1 more"], "t/sums.js", "'adds%imore'"),
        (&["is on"], "t/wrapped.js", "'ison'"),
        (&["strictly", "is shared"], "t/wrapped.js", "'isshared'"),
        (&["one", "has one"], "t/wrapped.js", "`has${a}`"),
        (&["One.Adds"], "t/sums.cpp", "(One,Adds)"),
        (&["all", "Small/One/0", "Adds/1"], "t/sums.cpp", "(One,Adds)"),
        (&["all", "all.global", "has tags"], "t/catch.cpp", "\"hastags\""),
        (&["all", "all.Room", "in room/a section"], "t/catch.cpp", "(Room,\"inroom\")"),
        (&["all", "all.Room", "has both/a section"], "t/catch.cpp", "\"hasboth\""),
        (&["all", "all.global", "Scenario: told so/Given: this"], "t/catch.cpp", "\"toldso\""),
        (&["check_all"], "t/check_all.c", "check_all"),
    ] {
        let site =
            Site { names: reported.iter().map(|it| it.to_string()).collect(), ..Site::default() };
        let found = locate::locate(vec![site], &tree, &layout, &InMemory).unwrap().remove(0);
        assert_eq!((&*found.path, &**found.names.last().unwrap()), (path, name));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn damaged_report_gives_no_more_cases_than_it_has_lines(
        original in prop::sample::select(&[JUNIT, TAP, GO, DART, TRX][..]),
        (at, length, damage) in (any::<prop::sample::Index>(), 0..40_usize, "[ #\n<>é0-9a-z\"-]{0,6}"),
    ) {
        let at = at.index(original.len());
        let text = [&original[..at], &damage, &original[original.len().min(at + length)..]].concat();
        let mut packages = BTreeMap::new();
        go::read(text.as_bytes(), &mut packages);
        let all = [dart::read(text.as_bytes()), dotnet::read(&text).unwrap_or_default(), junit::read(&text).unwrap_or_default(), tap::read(&text, false), tap::read(&text, true), lines::read(&text, &lines::compile(&patterns()).unwrap())];
        prop_assert!(all.iter().all(|cases| cases.len() <= original.lines().count() + 6));
        prop_assert!(failure::read(&text, &[]).message.len() <= text.len());
    }
}

#[test]
fn test_that_a_loop_makes_is_found_in_that_loop() {
    let text = "describe('sums', () => {\n  it('adds one', () => {});\n  \
                rows.forEach((a) => it(`adds ${a} to ${a.b} twice`, () => {}));\n  \
                rows.forEach((a) => it(a.name, () => {}));\n});\n\
                describe('rows', () => { test.each([1])('$a gives %s', () => {}) });\n\
                describe('twins', () => {\n  rows.forEach((a) => it(a, () => {}));\n  \
                more.forEach((b) => it(b, () => {}));\n});\n";
    let mut tree = Tree::default();
    tree.write("test/a.js", text.into());
    let layout = Layout::new(&Paths { tests: vec!["test".into()], ..Default::default() }).unwrap();
    for (group, title, expected) in [
        ("sums", "adds one", "'addsone'"),
        ("sums", "adds one to 2 twice", "`adds${a}to${a.b}twice`"),
        ("sums", "any other", "a.name"),
        ("rows", "[ 1 ] gives 2", "'$agives%s'"),
        ("twins", "of either", "of either"),
    ] {
        let site = Site {
            path: "test/a.js".into(),
            names: vec![group.into(), title.into()],
            example: None,
        };
        let found = locate::locate(vec![site], &tree, &layout, &InMemory).unwrap().remove(0);
        assert_eq!(found.names[1], expected);
    }
}
