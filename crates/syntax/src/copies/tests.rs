use proptest::prelude::*;

use super::*;

fn source<'a>(path: &'a str, text: &'a str, names: &'a [String]) -> TestSource<'a> {
    let is_library = &|name: &str| ["add", "Add", "parse", "Parse", "Span", "half"].contains(&name);
    TestSource {
        path,
        text: text.as_bytes(),
        names,
        is_source: false,
        snapshots: None,
        files: &[],
        is_library,
    }
}

fn read(path: &str, text: &str, name: &str) -> TestParts {
    TestParts::read(&source(path, text, &[name.to_owned()])).unwrap()
}

/// Each literal, after the first letter of its role.
fn roles(parts: &TestParts) -> String {
    let role = |it: &Literal| format!("{:.1}:{}", format!("{:?}", it.role), it.text);
    Vec::from_iter(parts.literals.iter().map(role)).join(" ")
}

fn alone(parts: &TestParts, text: &str, case: usize) -> String {
    let copy = parts.copy(Some(case), &BTreeMap::new());
    let pieces = (0..parts.pieces.len())
        .map(|it| write(text.as_bytes(), &parts.pieces, it, &copy, "_x").unwrap());
    String::from_utf8(Vec::from_iter(pieces).join(&b'\n')).unwrap()
}

#[test]
fn case_keeps_each_variable_that_a_remaining_statement_uses() {
    let text = "def test_a():\n    style = Span(1)\n    out.use(style)\n    first = add(2)\n    idle = add(3)\n    \
                assert idle == 4\n    assert out.text == 'a'\n    last = half(first)\n    assert last == 1\n";
    let parts = read("a.py", text, "test_a");
    let copy = alone(&parts, text, 1);
    assert!(
        copy.contains("style =") && copy.contains("first =") && !copy.contains("idle"),
        "{copy}"
    );
    assert!(parts.cases[1].literals.contains(&0));
}

#[test]
fn case_keeps_the_guarded_steps_before_it_and_names_of_rows_are_no_cases() {
    let text = "package a\n\nfunc TestA(t *testing.T) {\n\tif err := Add(1); err != nil {\n\t\tt.Fatal(err)\n\t}\n\
                \tif Parse() != 2 {\n\t\tt.Fail()\n\t}\n}\n";
    assert!(!alone(&read("a_test.go", text, "TestA"), text, 1).contains("if false"));
    let text = "@parametrize('a', [1, 2], ids=('one', 'two'))\ndef test_a(a):\n    assert add(a)\n";
    assert_eq!(read("a.py", text, "test_a").cases.len(), 2);
}

#[test]
fn check_in_a_callback_or_a_block_has_the_inputs_of_the_call_around_it() {
    for (path, text, name) in [
        (
            "a.js",
            "it('a', () => {\n  parse('b', (c) => {\n    expect(c).toBe(1);\n  });\n});",
            "'a'",
        ),
        ("a.js", "it('a', () => parse('b').then((c) => {\n  expect(c).toBe(1);\n}));", "'a'"),
        ("a.js", "it('a', () => expect(parse('b')).toBe(1));", "'a'"),
        ("a.py", "def test_a():\n    with parse('b') as c:\n        assert c == 1\n", "test_a"),
    ] {
        let parts = read(path, text, name);
        let [case] = &parts.cases[..] else { panic!("{text}") };
        assert!(
            case.literals.iter().any(|it| parts.literals[*it].role == Role::Argument),
            "{text}"
        );
        assert!(alone(&parts, text, 0).contains("parse('b'"), "{text}");
    }
}

#[test]
fn count_of_a_loop_around_a_check_is_a_doubtful_input() {
    let text = "def test_a():\n    for _ in range(9):\n        with parse('b') as c:\n            assert add(1) == c\n";
    let parts = read("a.py", text, "test_a");
    assert_eq!(
        Vec::from_iter(parts.cases[0].doubtful.iter().map(|it| &*parts.literals[*it].text)),
        ["9"]
    );
}

#[test]
fn check_keeps_the_block_that_has_caught_what_it_looks_at() {
    let text = "def test_a():\n    with raises(E) as caught:\n        add(1)\n    assert caught.value.code == 2\n    \
                assert add(3) == 4\n";
    let parts = read("a.py", text, "test_a");
    assert!(
        alone(&parts, text, 1).contains("add(1)") && !alone(&parts, text, 2).contains("add(1)")
    );
}

#[test]
fn arguments_of_a_decorator_can_be_its_rows() {
    let text = "@data((1, 2), (3, 4))\n@unpack\ndef test_a(b, c):\n    assert add(b) == c\n";
    let copy = alone(&read("a.py", text, "test_a"), text, 1);
    assert!(copy.starts_with("@data((3, 4))\n@unpack\ndef test_a_x("), "{copy}");
}

#[test]
fn copy_of_a_test_in_a_group_with_rows_is_that_group_with_one_row_and_no_other_test() {
    let body = "'with %d', (b, c) => {\n  it('a', () => {\n    expect(add(b)).toBe(c);\n  });\n  it('d', () => e([5, 6]));\n});";
    let names = ["'with%d'", "'a'"].map(str::to_owned);
    let text = format!("const rows = [[1, 2], [3, 4]];\ndescribe.each(rows)({body}");
    let parts = TestParts::read_with_group(&source("a.js", &text, &names)).unwrap();
    assert_eq!(parts.cases.len(), 2);
    assert_eq!(
        alone(&parts, &text, 1),
        "describe.each(rows_x)('with %d', (b, c) => {\n  it('a_x', () => {\n    expect(add(b)).toBe(c);\n  });\n  \n});\n\
         const rows_x = [[3, 4]];"
    );
    let plain = format!("describe({body}");
    assert!(TestParts::read_with_group(&source("a.js", &plain, &names)).is_none());
}

#[test]
fn call_of_a_function_that_makes_one_test_is_that_test() {
    let text = "function check(title, b, c) {\n  it(title, () => expect(add(b)).toBe(c));\n}\n\
                function both(title) {\n  it(title, () => {});\n  it(title, () => {});\n}\n\
                prepare('first', 1);\nboth('second');\ncheck('third', 2, 3);\n";
    let outline = Outline::read(Language::named("javascript").unwrap(), text.as_bytes()).unwrap();
    assert_eq!(Vec::from_iter(outline.tests().into_iter().flat_map(|it| it.0)), ["'third'"]);
    assert_eq!(alone(&read("a.js", text, "'third'"), text, 0), "check('third_x', 2, 3);");
}

#[test]
fn rows_of_junit_are_texts_of_cells_or_come_from_a_function() {
    let read = |members: &str| {
        let text = format!(
            "class A {{\n{members}\nvoid a(int b, String c) {{ assertEquals(c, add(b)); }}\n}}"
        );
        let names = ["A", "a"].map(str::to_owned);
        let parts = TestParts::read(&source("A.java", &text, &names)).unwrap();
        let own = parts.cases[1].literals.iter().map(|it| &parts.literals[*it]);
        assert_eq!(BTreeSet::from_iter(own.clone().map(|it| it.value)).len(), 2, "{text}");
        let copy = alone(&parts, &text, 1);
        (
            Vec::from_iter(own.map(|it| &*it.text)).join("/"),
            copy.replace("\nvoid a_x(int b, String c) { assertEquals(c, add(b)); }", ""),
        )
    };
    let (cells, copy) = read("@CsvSource({\"1, d\", \" 2 , 'e, f'\"})");
    assert_eq!([cells, copy], ["2/e, f", "@CsvSource({\" 2 , 'e, f'\"})"]);
    assert_eq!(read("@CsvSource(value = {\"1|d\", \"2|e,f|\"}, delimiter = '|')").0, "2/e,f");
    let rows = |name| {
        format!(
            "static S {name}() {{ return Stream.of(Arguments.of(1, \"d\"), Arguments.of(2, \"e\")); }}"
        )
    };
    for (name, mark, copied) in [("g", "(\"g\")", "(\"g_x\")"), ("a", "", "")] {
        let (cells, copy) = read(&format!("{}\n@MethodSource{mark}", rows(name)));
        let row = format!("static S {name}_x() {{ return Stream.of(Arguments.of(2, \"e\")); }}");
        assert_eq!([cells, copy], ["2/e".to_owned(), format!("@MethodSource{copied}\n{row}")]);
    }
}

#[test]
fn check_that_tells_no_result_is_made_to_in_the_search() {
    let told = |path: &str, name: &str, around: &str, check: &str| {
        let text = around.replace("CHECK", check);
        let parts = read(path, &text, name);
        let copy = parts.telling_copy(None, &BTreeMap::new());
        let written = write(text.as_bytes(), &parts.pieces, 0, &copy, "").unwrap();
        String::from_utf8(written).unwrap().lines().nth(1).unwrap().to_owned()
    };
    let js = |check| told("a.js", "'a'", "it('a', () => {\nCHECK\n});", check);
    assert_eq!(js("assert(add(1) === 2, 'why');"), "assert.strictEqual(add(1) , 2, 'why');");
    for same in [
        "assert(b && add(1) === 2);",
        "assert(b.some((c) => c === 2));",
        "assert(b ? c : d === 2);",
    ] {
        assert_eq!(js(same), same);
    }
    let go =
        |check| told("a.go", "TestA", "package a\nfunc TestA(t *testing.T) {\nCHECK\n}", check);
    assert_eq!(
        go("if b.c != \"d\" { t.Fail() }"),
        "if b.c != \"d\" { t.Logf(\"got %q\", b.c); t.Fail() }"
    );
    assert_eq!(
        go("if Add(1) != 2 { t.Error(\"no\") }"),
        "if swemillResult := Add(1); swemillResult != 2 { t.Logf(\"got %v\", swemillResult); t.Error(\"no\") }"
    );
    for same in [
        "if b != 2 { t.Error(b) }",
        "if b != 2 || c != 3 { t.Fail() }",
        "if err != nil { t.Fail() }",
    ] {
        assert_eq!(go(same), same);
    }
}

#[test]
fn hook_of_a_group_gives_its_inputs_to_a_test() {
    let text = "describe('g', () => {\n  beforeEach(() => {\n    b = add(1);\n  });\n  it('a', () => {\n    \
                expect(b).toBe(2);\n  }).timeout(9);\n});";
    let names = ["'g'", "'a'"].map(str::to_owned);
    let parts = TestParts::read_with_group(&source("a.js", text, &names)).unwrap();
    let own = parts.cases[0].literals.iter().map(|it| &parts.literals[*it]);
    assert_eq!(Vec::from_iter(own.filter(|it| it.is_input()).map(|it| &*it.text)), ["1"]);
    assert_eq!(alone(&parts, text, 0), text.replace("'a'", "'a_x'"));
}

#[test]
fn tolerance_is_no_expectation() {
    for (path, text, name) in [
        ("a.js", "it('a', () => {\n  expect(add(1)).toBeCloseTo(2.5, 3);\n});", "'a'"),
        (
            "a.py",
            "def test_a(self):\n    self.assertAlmostEqual(add(1), 2.5, places=3)\n",
            "test_a",
        ),
        ("a.java", "void a() {\n  assertEquals(add(1), 2.5, 3);\n}", "a"),
        ("a.cpp", "TEST(A, B) {\n  EXPECT_NEAR(add(1), 2.5, 3);\n}", "(A,B)"),
        ("a.rs", "#[test]\nfn a() {\n    assert_relative_eq!(add(1), 2.5, epsilon = 3);\n}", "a"),
    ] {
        assert_eq!(roles(&read(path, text, name)), "A:1 E:2.5 I:3", "{text}");
    }
    let helper = "package a\nfunc TestA(t *testing.T) {\n\tassertEquals(t, Add(1), 2)\n}";
    assert_eq!(roles(&read("a_test.go", helper, "TestA")), "A:1 E:2");
    let parts = read("a.py", "def test_a():\n    assert add(1) == approx(2.5, rel=3)\n", "test_a");
    assert_eq!(roles(&parts), "A:1 E:2.5 I:3");
}

#[test]
fn inputs_are_told_from_expectations_and_from_messages() {
    for (path, text, name, expected) in [
        (
            "a.py",
            "def test_a():\n    assert add(1, -2)[0] == [Span(3)], 'why'\n",
            "test_a",
            "A:1 A:-2 I:0 E:3 I:why",
        ),
        (
            "a.py",
            "def test_a():\n    assert parse('b').startswith('c')\n    assert add(1) != 2\n",
            "test_a",
            "A:b I:c A:1 I:2",
        ),
        (
            "a.py",
            "def test_a():\n    with raises(E, match='m'):\n        parse(Span(1))\n",
            "test_a",
            "I:m A:1",
        ),
        (
            "a.js",
            "it('a', () => {\n  expect(add(1)).to.equal('b');\n  expect(add(2)).not.toBe(3);\n});",
            "'a'",
            "A:1 E:b A:2 I:3",
        ),
        (
            "a.js",
            "it('a', () => {\n  expect(add(1)?.b || c).toBe(2);\n  add(3)?.forEach((it) => expect(it).toBe(4));\n  \
             assert(add(5) === 6 || c);\n});",
            "'a'",
            "A:1 E:2 A:3 I:4 A:5 I:6",
        ),
        (
            "a.py",
            "def test_a():\n    assert [it for it in add(1) if it] == [2]\n    assert any(it == 3 for it in add(4))\n",
            "test_a",
            "A:1 E:2 I:3 A:4",
        ),
        (
            "a.rs",
            "#[test]\nfn a() {\n    assert_eq!(add(1).or_else(|| b), Some(2));\n}",
            "a",
            "A:1 E:2",
        ),
        (
            "a.js",
            "it('a', () => {\n  expect(add(1)).to.have.property('b', 2);\n  expect(add(3)).toHaveProperty('c');\n  \
             expect(add(4)).toMatchObject({ d: 5 });\n  expect(e).toHaveBeenCalledWith(6);\n});",
            "'a'",
            "A:1 I:b E:2 A:3 I:c A:4 E:5 I:6",
        ),
        (
            "a.go",
            "package a\nfunc TestA(c *C) {\n\tc.Assert(Add(1), qt.Equals, 2)\n\tc.Assert(Add(3), Not(Equals), 4)\n}",
            "TestA",
            "A:1 E:2 A:3 I:4",
        ),
        (
            "a.rs",
            "#[test]\nfn a() {\n    assert_snapshot!(\"b\", add(1), @\"2\");\n}",
            "a",
            "I:b A:1 E:2",
        ),
        (
            "a.py",
            "def test_a():\n    add(1)\n    b.assert_called_once_with(2)\n    b.assert_any_call(3)\n",
            "test_a",
            "A:1 E:2 I:3",
        ),
        (
            "a.cpp",
            "TEST(A, B) {\n  EXPECT_THAT(add(1), testing::Eq(2));\n  EXPECT_THAT(add(3), Contains(Eq(4)));\n}",
            "(A,B)",
            "A:1 E:2 A:3 I:4",
        ),
        ("a.js", "it('a', () => {\n  test({ valid: ['b'] });\n  log('c');\n});", "'a'", "U:b I:c"),
        (
            "a.go",
            "package a\nfunc TestA(t *testing.T) {\n\tAdd([2]int{3, 4})\n}",
            "TestA",
            "I:2 A:3 A:4",
        ),
        ("a.rs", "#[test]\nfn a() {\n    assert_eq!(Some(1), parse(\"b\"));\n}", "a", "E:1 A:b"),
        (
            "a.go",
            "package a\nfunc TestA(t *testing.T) {\n\tif got := Add(1); got != 2 {\n\t\tt.Errorf(\"b\")\n\t}\n\tcheck(t, 3)\n}",
            "TestA",
            "A:1 E:2 I:b U:3",
        ),
    ] {
        assert_eq!(roles(&read(path, text, name)), expected, "{text}");
    }
}

#[test]
fn row_is_copied_without_the_names_of_all_the_rows() {
    let text = "@pytest.mark.parametrize('a, b', [(1, 2), (3, 4)], ids=['one', \"x]\"])\ndef test_a(a, b):\n    assert add(a) == b\n";
    let copy = alone(&read("a.py", text, "test_a"), text, 1);
    assert!(copy.contains("ids=None)") && !copy.contains("(1, 2)"), "{copy}");
}

#[test]
fn case_is_copied_without_the_other_checks_and_what_only_they_need() {
    let text =
        "def test_a():\n    a = add(1)\n    assert a == 2\n    b = add(3)\n    assert b == 4\n";
    let parts = read("a.py", text, "test_a");
    assert_eq!(
        alone(&parts, text, 1),
        "def test_a_x():\n    pass\n    pass\n    b = add(3)\n    assert b == 4"
    );
    let texts = Vec::from_iter(parts.cases[1].literals.iter().map(|it| &*parts.literals[*it].text));
    assert_eq!(texts, ["4", "3"]);
}

#[test]
fn row_is_copied_with_a_table_of_its_own() {
    let text = "package a\nvar all = []row{\n\t{1, 2},\n\t{3, 4},\n}\nfunc TestA(t *testing.T) {\n\tfor _, it := range all {\n\t\tcheck(t, it)\n\t}\n}";
    let copy = alone(&read("a.go", text, "TestA"), text, 2);
    assert!(copy.contains("TestA_x(") && copy.contains("range all_x {"), "{copy}");
    assert!(copy.ends_with("var all_x = []row{\n\t{3, 4},\n}"), "{copy}");
}

#[test]
fn each_languages_sample_test_has_a_copy_that_parses_and_something_to_contradict() {
    for language in Language::all() {
        let path = format!("tests.{}", language.manifest.extensions[0]);
        let file = format!("{}/languages/{}/{path}", env!("CARGO_MANIFEST_DIR"), language.name);
        let text = std::fs::read(file).unwrap();
        let (names, _) = Outline::read(language, &text).unwrap().tests().remove(0);
        let source = TestSource {
            path: &path,
            text: &text,
            names: &names,
            is_source: false,
            snapshots: None,
            files: &[],
            is_library: &|_| true,
        };
        let parts = TestParts::read(&source).unwrap_or_else(|| panic!("{}", language.name));
        let copy = write(&text, &parts.pieces, 0, &TestCopy::default(), "_x").unwrap();
        let whole = Edit::replace(parts.pieces[0].span.clone(), &copy).apply(&text);
        let tests = Outline::read(language, &whole).unwrap().tests();
        assert!(tests[0].0.concat().contains("_x"), "{}", language.name);
        assert!(!parts.failures.is_empty() || !parts.literals.is_empty(), "{}", language.name);
    }
}

#[test]
fn copy_has_a_snapshot_of_its_own_whose_value_it_expects() {
    let text = "test('a b', () => {\n  expect(add(1)).toMatchSnapshot();\n});";
    let kept = "// v1\n\nexports[`a b 1`] = `14`;\n\nexports[`a b c 1`] = `15`;\n";
    let names = ["'ab'".to_owned()];
    let snapshots = Some(("a.js.snap", kept.as_bytes()));
    let source = TestSource {
        path: "a.js",
        text: text.as_bytes(),
        names: &names,
        is_source: false,
        snapshots,
        files: &[],
        is_library: &|it| it == "add",
    };
    let parts = TestParts::read(&source).unwrap();
    assert_eq!(roles(&parts), "A:1 E:14");
    let copy = parts.copy(None, &[(1, "16".to_owned())].into());
    assert_eq!(
        write(kept.as_bytes(), &parts.pieces, 1, &copy, "_x").unwrap(),
        b"exports[`a b_x 1`] = `16`;"
    );
}

#[test]
fn example_in_documentation_is_copied_onto_an_item_of_its_own() {
    let names = ["add".to_owned()];
    let python = "def add(a):\n    \"\"\"Adds.\n\n    >>> add(1)\n    [2]\n    >>> add(3)\n    [4]\n    \"\"\"\n";
    let rust = "//! ```\n//! # let a = add(1);\n//! assert_eq!(a, 2);\n//! ```\nfn add() {}\n";
    for (path, text, expected, copy) in [
        (
            "a.py",
            python,
            "A:1 E:2 A:3 E:4",
            "def example_x():\n    \"\"\"Adds.\n\n    >>> add(1)\n    [2]\n    \"\"\"\n",
        ),
        (
            "a.rs",
            rust,
            "A:1 E:2",
            "/// ```\n/// # let a = add(1);\n/// assert_eq!(a, 2);\n/// ```\n#[cfg(doctest)]\nmacro_rules! example_x { () => {}; }\n",
        ),
    ] {
        let source = TestSource {
            path,
            text: text.as_bytes(),
            names: &names,
            is_source: false,
            snapshots: None,
            files: &[],
            is_library: &|it| it == "add",
        };
        let parts = TestParts::read_example(&source, 1).unwrap();
        assert_eq!((&*roles(&parts), &*alone(&parts, text, 0)), (expected, copy));
    }
}

#[test]
fn right_value_stands_anywhere_among_its_rivals() {
    let rows = (0..4).map(|secret| rivals(LiteralKind::Number, "20", "", 3, secret).join(" "));
    assert_eq!(Vec::from_iter(rows), ["21 22 23", "19 21 22", "18 19 21", "17 18 19"]);
    assert_eq!(rivals(LiteralKind::Text, "1.5 kB", "1.5 MB", 2, 1), ["1.5 jB", "1.5 lB"]);
    assert_eq!(rivals(LiteralKind::Number, "255", "", 2, 0), ["253", "254"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn changed_value_differs_and_keeps_its_escapes(text in r"(\\n|\\x41|é|[ a-cX0-9.%-]){0,12}", secret in 0..99usize) {
        let changed = changes(LiteralKind::Text, &text).into_iter().map(|it| it.applied_to(&text));
        for other in changed.chain(rivals(LiteralKind::Text, &text, "a", 3, secret)) {
            prop_assert_ne!(&other, &text);
            prop_assert_eq!(other.matches(r"\x41").count(), text.matches(r"\x41").count());
        }
    }

    #[test]
    fn any_body_is_read(body in r#"(assert |==| |[(\[{}\]),.=:-]|add|1|"b"|\n    ){0,24}"#) {
        for (path, text) in [("a.py", format!("def a():\n    {body}\n")), ("a.rs", format!("fn a() {{ m!({body}) }}"))] {
            let names = ["a".to_owned()];
            let source = TestSource { path, text: text.as_bytes(), names: &names, is_source: false, snapshots: None, files: &[], is_library: &|_| true };
            prop_assert!(TestParts::read(&source).is_none_or(|it| !it.cases.is_empty()));
        }
    }
}

const PROGRAM: &str = "static void adds(void) {\n  TEST_ASSERT_EQUAL_INT(5, add(2, 3));\n}\n\
                       static void halves(void) {\n  TEST_ASSERT_EQUAL_INT(2, half(4));\n}\n\
                       int main(void) {\n  RUN_TEST(adds);\n  RUN_TEST(halves);\n}\n";

#[test]
fn copy_of_a_listed_test_is_listed_too() {
    let copy = alone(&read("a.c", PROGRAM, "adds"), PROGRAM, 0);
    assert!(
        copy.starts_with("static void adds_x(") && copy.ends_with("  RUN_TEST(adds_x);\n"),
        "{copy}"
    );
}

#[test]
fn copy_of_a_program_runs_only_the_function_that_failed() {
    let is_library = &|name: &str| name == "half";
    let source = TestSource { is_library, ..source("t/a.c", PROGRAM, &[]) };
    let named = swemill_task::Failure { message: "halves:FAIL".into(), ..Default::default() };
    let pointed_at =
        swemill_task::Failure { frames: vec![("../t/a.c".into(), 5)], ..Default::default() };
    for failure in [named, pointed_at] {
        let ProgramParts { named: parts, suspects } =
            ProgramParts::read(&source, &failure).unwrap();
        assert!(suspects.is_empty());
        assert_eq!(roles(&parts), "E:2 A:4");
        assert_eq!(
            alone(&parts, PROGRAM, 0),
            PROGRAM.replace("RUN_TEST(adds);", "if (0) {\nRUN_TEST(adds);\n}")
        );
    }
}

#[test]
fn copy_of_a_program_passes_over_the_other_functions_of_its_table() {
    let text = "void fill(void) { assert(add(0, 0) == 0); }\n\
                static void adds(void) { int sum = add(1, 2); assert(sum == 3); }\n\
                void halves(void) { fill(); assert(half(4) == 2); }\n\
                static Test tests[] = { fill, adds, halves, NULL };\n\
                int main(void) { return run(tests); }\n";
    let failure = swemill_task::Failure { message: "halves: failed".into(), ..Default::default() };
    let parts = ProgramParts::read(&source("t/a.c", text, &[]), &failure).unwrap().named;
    assert_eq!(roles(&parts), "A:4 E:2");
    let copy = alone(&parts, text, 1);
    assert!(copy.contains("{ return; int sum") && copy.matches("return;").count() == 1, "{copy}");
}

#[test]
fn wording_of_an_error_is_known_by_the_code_that_reads_it() {
    let go = |check: &str| {
        format!(
            "package a\nfunc TestA(t *testing.T) {{\n\tfor _, c := range []Row{{{{\"a\", \"b\"}}, {{\"c\", \"d\"}}}} {{\n\t\t\
             got, err := Parse(c.in)\n\t\tif {check} != c.want {{\n\t\t\tt.Error(err)\n\t\t}}\n\t}}\n}}"
        )
    };
    let rust = "#[test]\nfn a() {\n    let said = parse(\"b\").unwrap_err().to_string();\n    assert_eq!(said, \"c\");\n}";
    for (path, text, name, expected) in [
        ("a.go", go("err.Error()"), "TestA", true),
        ("a.go", go("got"), "TestA", false),
        ("a.rs", rust.to_owned(), "a", true),
    ] {
        assert_eq!(
            read(path, &text, name).cases.last().unwrap().is_about_errors,
            expected,
            "{text}"
        );
    }
}

#[test]
fn table_that_belongs_to_the_source_is_not_copied() {
    let text = "const OWN: [u8; 2] = [1, 2];\n#[cfg(test)]\nmod tests {\n    const ROWS: [u8; 2] = [3, 4];\n    \
                #[test]\n    fn a() {\n        assert_eq!(add(OWN), add(ROWS));\n    }\n}";
    let names = ["tests".to_owned(), "a".to_owned()];
    let source = TestSource {
        path: "a.rs",
        text: text.as_bytes(),
        names: &names,
        is_source: true,
        snapshots: None,
        files: &[],
        is_library: &|_| true,
    };
    let pieces = TestParts::read(&source).unwrap().pieces;
    assert_eq!(
        Vec::from_iter(pieces[1..].iter().map(|it| &text[it.span.clone()][..10])),
        ["const ROWS"]
    );
}

#[test]
fn proposed_value_has_to_be_a_literal_of_the_same_kind() {
    let fits = |kind, old, new| Change::whole(kind, old, new).is_some();
    assert!(fits(LiteralKind::Number, "1.5", "-20.25") && fits(LiteralKind::Text, "a", "é b"));
    assert!(["1.0", "f(2)", "", "--1"].iter().all(|it| !fits(LiteralKind::Number, "1", it)));
    let code = ["\" + f() + \"", "${f()}", "{f()}", "a\nb", "a\\"];
    assert!(code.iter().all(|it| !fits(LiteralKind::Text, "a", it)));
}

#[test]
fn method_of_a_go_suite_checks_through_its_receiver() {
    let text = "package a\n// Sums.\nfunc (my *sums) TestA() {\n\tmy.Require().Equal(5, Add(2, 3))\n\t\
                my.True(Parse(\"a\").Equal(7))\n}";
    let parts = read("a.go", text, "TestA");
    assert_eq!((&*roles(&parts), parts.cases.len()), ("E:5 A:2 A:3 A:a U:7", 2));
    assert_eq!(parts.cases[1].contradictions[0].text, "False");
}

#[test]
fn copy_in_go_turns_a_panic_into_a_failure_in_its_subtests_too() {
    let text = "package a\nfunc TestA(t *testing.T) {\n\tt.Run(\"b\", func(u *testing.T) {\n\t\tcheck(u, 3)\n\t})\n}";
    let copy = alone(&read("a.go", text, "TestA"), text, 0);
    assert!(
        copy.contains("nil { t.Errorf(\"panic") && copy.contains("nil { u.Errorf(\"panic"),
        "{copy}"
    );
}

#[test]
fn fixture_is_copied_with_its_test_and_so_is_a_table_that_only_tests_have() {
    let names = &["test_a".to_owned()];
    let text = "@fixture\ndef word():\n    return 'ab'\n\ndef test_a(word):\n    assert parse(word=word)\n";
    let parts = TestParts::read_with_values(&source("a.py", text, names)).unwrap();
    assert_eq!((roles(&parts), &parts.cases[0].literals), ("A:ab".into(), &vec![0]));
    let copy = alone(&parts, text, 0);
    assert!(copy.contains("parse(word=word_x)") && copy.contains("def word_x()"), "{copy}");

    let text = "#[cfg(test)]\nstatic ROWS: [u8; 2] = [1, 2];\n#[test]\nfn test_a() { for it in ROWS { assert!(parse(it)); } }";
    let beside_source = TestSource { is_source: true, ..source("a.rs", text, names) };
    assert_eq!(TestParts::read(&beside_source).unwrap().pieces.len(), 2);
}

#[test]
fn copies_beside_each_other_still_parse() {
    for (path, text, name) in [
        (
            "a.rs",
            "fn a() {\n    #[derive(Debug)]\n    struct B;\n    assert!(add(1));\n    #[cfg(unix)]\n    assert!(add(2));\n}",
            "a",
        ),
        ("a.rs", "parses!(a, \"b\", 1);\nparses!(c, \"d\", 2);\n", "a"),
        (
            "a.go",
            "package a\nfunc Example() {\n\tfmt.Println(Add(1))\n\t// Output: 2\n}",
            "Example",
        ),
        (
            "a.go",
            "package a\nfunc TestA(t *testing.T) {\n\tif Add(1) {\n\t\tif b, c := Add(2), 3; b {\n\t\t\tt.Fatal(4)\n\t\t}\n\t\td, e := 5, 6\n\t}\n}",
            "TestA",
        ),
    ] {
        let parts = read(path, text, name);
        let cases = (0..parts.cases.len()).map(|it| parts.copy(Some(it), &BTreeMap::new()));
        let piece = &parts.pieces[0];
        for copy in cases.chain(parts.failures.iter().map(|it| TestCopy(vec![it.clone()]))) {
            let copy = write(text.as_bytes(), &parts.pieces, 0, &copy, "_x").unwrap();
            let both = [&copy[..], &copy].join(piece.separator.as_bytes());
            let file = Edit::replace(piece.span.clone(), both).apply(text.as_bytes());
            let shown = String::from_utf8_lossy(&file);
            assert!(Outline::read(parts.language, &file).unwrap().is_whole, "{shown}");
            assert!(!shown.contains(")\n\nparses"), "{shown}");
        }
    }
}

#[test]
fn rows_for_a_helper_are_cases_and_their_fields_are_not() {
    let text = "package a\nfunc TestA(t *testing.T) {\n\tlong := Parse(Span{1, 2})\n\tone := Span{7, 8}\n\t\
                check(t, rows{\n\t\t{long, 3},\n\t\t{\"b\", 4},\n\t}, one)\n}";
    let parts = read("a.go", text, "TestA");
    let rows = parts.cases.iter().filter(|it| it.table.is_some()).map(|it| &text[it.span.clone()]);
    assert_eq!(Vec::from_iter(rows), ["{long, 3}", "{\"b\", 4}"]);
    let copy = alone(&parts, text, parts.cases.len() - 1);
    assert!(copy.contains("Span{1, 2}); _ = long\n") && !copy.contains("{long"), "{copy}");
}

#[test]
fn loop_that_makes_tests_is_copied_with_one_row_and_titles_of_its_own() {
    let check = "() => {\n    expect(add(a, 1)).toBe(b);\n  })";
    for (text, name, expected) in [
        (
            "[[1, 2], [3, 4]].forEach(([a, b]) => it(a, CHECK)",
            "a",
            "[[3, 4]].forEach(([a, b]) => it((a) + '_x', ",
        ),
        (
            "for (const [a, b] of [[1, 2], [3, 4]]) {\n  test(`adds ${a}`, CHECK;\n}",
            "`adds${a}`",
            "for (const [a, b] of [[3, 4]]) {\n  test((`adds ${a}`) + '_x', ",
        ),
        (
            "const rows = [{ a: 1, b: 2 }, { a: 3, b: 4 }];\nrows.forEach(function (row) {\n  const { a, b } = row;\n  it('to ' + a, CHECK;\n});",
            "'to'+a",
            "\nconst rows_x = [{ a: 3, b: 4 }];",
        ),
    ] {
        let text = text.replace("CHECK", check);
        let parts = read("a.test.js", &text, name);
        assert_eq!(roles(&parts).matches(':').count(), 5, "{}", roles(&parts));
        let copy = alone(&parts, &text, parts.cases.len() - 1);
        assert!(copy.contains(expected), "{copy}");
    }
    let two = format!("rows.forEach((a) => {{\n  it('one', {check};\n  it(a, {check};\n}});");
    assert!(TestParts::read(&source("a.test.js", &two, &["a".to_owned()])).is_none());
}

#[test]
fn only_matchers_that_demand_an_equality_have_an_expected_value() {
    let text = "package a\nvar _ = It(\"adds\", func() {\n\tBy(\"step\")\n\tΩ(Add(1)).Should(Equal(2))\n\t\
                Expect(Add(3)).NotTo(Equal(4))\n\tExpect(Add(5)).To(BeNumerically(\">\", 6))\n\t\
                Eventually(Add(7)).Should(Equal(8))\n\tSo(Add(9), ShouldEqual, 10)\n})\n";
    let parts = read("a_test.go", text, "\"adds\"");
    assert_eq!(roles(&parts), "I:step A:1 E:2 A:3 I:4 A:5 I:> I:6 A:7 I:8 A:9 E:10");
    assert!(alone(&parts, text, 0).starts_with("var _ = It(\"adds_x\", func() {"));
}

#[test]
fn entry_of_a_ginkgo_table_is_a_row_whose_list_is_one_value() {
    let text = "package a\nvar _ = DescribeTable(\"adds\", func(a int, b []int) {\n\tExpect(Add(a)).To(Equal(b))\n},\n\
                Entry(\"one\", 1, []int{2, 3}),\nEntry(\"two\", 4, []int{5, 6}),\n)\n";
    let parts = read("a_test.go", text, "\"adds\"");
    assert_eq!(roles(&parts), "I:one U:1 U:2 U:3 I:two U:4 U:5 U:6");
    let values = Vec::from_iter(parts.literals.iter().map(|it| it.value));
    assert!(values[1] != values[2] && values[2] == values[3]);
    let last = alone(&parts, text, parts.cases.len() - 1);
    assert!(last.ends_with("},\nEntry(\"two\", 4, []int{5, 6}),\n)"), "{last}");
}

#[test]
fn each_line_of_a_table_in_a_text_is_a_row() {
    let text = "it.each`\n  a | expected\n  ${1} | ${[2, 'b']}\n  ${3} | ${4}\n`('adds', ({ a, expected }) => {\n  \
                expect(add(a)).toEqual(expected);\n});";
    let parts = read("a.js", text, "'adds'");
    assert_eq!(roles(&parts), "U:1 E:2 E:b U:3 E:4");
    assert!(
        alone(&parts, text, 1).starts_with("it.each`\n  a | expected\n  ${3} | ${4}\n`('adds_x'")
    );

    let text = "class A {\n@ParameterizedTest\n@CsvSource(delimiter = '|', textBlock = \"\"\"\n  # a | sum\n  1 | 2\n  \
                3 | b c\n  \"\"\")\nvoid adds(int a, String sum) { assertEquals(sum, add(a)); }\n}";
    let parts = TestParts::read(&source("A.java", text, &["A".into(), "adds".into()])).unwrap();
    assert_eq!((roles(&parts), parts.cases.len()), ("U:1 U:2 U:3 U:b c".to_owned(), 2));
    assert!(alone(&parts, text, 0).contains("  1 | 2\n  \"\"\")\nvoid adds_x("));
}

#[test]
fn output_that_a_comment_gives_is_what_an_example_expects() {
    let text = "package a\nfunc ExampleAdd() {\n\tfmt.Println(Add(1))\n\t// Output:\n\t// 2\n}\n";
    let parts = read("a_test.go", text, "ExampleAdd");
    assert_eq!(roles(&parts), "A:1 E:\n\t// 2");
    let copy = parts.copy(Some(0), &[(1, "\n\t// 37".to_owned())].into());
    let copy = write(text.as_bytes(), &parts.pieces, 0, &copy, "_x").unwrap();
    assert!(copy.ends_with(b"// Output:\n\t// 37\n}"));
}

#[test]
fn copy_has_files_of_its_own_where_a_test_finds_them_by_name() {
    let text = "#[test]\nfn test_a() {\n    assert_snapshot!(add(1));\n    assert_snapshot!(\"big\", add(2));\n}";
    let files: [(&str, &[u8]); 3] = [
        ("t/snapshots/m__a.snap", b"---\nsource: a.rs\n---\n14\n"),
        ("t/snapshots/m__big.snap", b"---\nsource: a.rs\n---\n15\n"),
        ("t/snapshots/m__other.snap", b"16\n"),
    ];
    let names = ["test_a".to_owned()];
    let parts =
        TestParts::read(&TestSource { files: &files, ..source("t/a.rs", text, &names) }).unwrap();
    assert_eq!(roles(&parts), "A:1 I:big A:2 E:14\n E:15\n");
    let copy = parts.copy(None, &[(4, "18\n".to_owned())].into());
    let written = |file, piece| write(file, &parts.pieces, piece, &copy, "_x").unwrap();
    assert!(
        String::from_utf8(written(text.as_bytes(), 0)).unwrap().contains("(\"big_x\", add(2))")
    );
    assert_eq!(written(files[1].1, 2), b"---\nsource: a.rs\n---\n18\n");
    let spelling = "#[test]\nfn test_a() {\n    assert_eq!(add(1), read(\"t/test_a/out.txt\"));\n}";
    let files: [(&str, &[u8]); 1] = [("t/test_a/out.txt", b"2")];
    let parts =
        TestParts::read(&TestSource { files: &files, ..source("t/a.rs", spelling, &names) });
    assert_eq!(parts.unwrap().pieces.len(), 1);
    assert_eq!(with_suffix_after("a/m__a-2.snap", "a", "_x").unwrap(), "a/m__a_x-2.snap");
}

#[test]
fn suffix_stands_before_a_placeholder_that_ends_a_title() {
    let text =
        "it.each([{ a: 1 }, { a: 2 }])('adds $a.b', ({ a }) => { expect(add(a)).toBe(3); });";
    assert!(alone(&read("a.js", text, "'adds$a.b'"), text, 0).contains("('adds _x$a.b', "));
}

#[test]
fn text_that_strcmp_has_to_find_equal_is_expected() {
    let text = "void test_a(void) {\n  assert(strcmp(parse(\"a\"), \"b\") == 0);\n  check(\"why\", !strcmp(\"c\", parse(\"d\")));\n  \
                assert(strcmp(parse(\"e\"), \"f\") != 0);\n  ASSERT_FALSE(add(1) == 2);\n}";
    let parts = read("a.c", text, "test_a");
    assert_eq!(roles(&parts), "A:a E:b I:0 I:why E:c A:d A:e U:f I:0 A:1 I:2");
    let copy =
        write(text.as_bytes(), &parts.pieces, 0, &parts.telling_copy(None, &BTreeMap::new()), "");
    let copy = String::from_utf8(copy.unwrap()).unwrap();
    assert_eq!(copy.matches("swemillResult = (parse(").count(), 2, "{copy}");
}
