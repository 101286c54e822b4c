//! Libraries with which tests are written in a way of their own, under a runner that does not know them.

use serde_json::Value;

use super::{project_of, task_in};
use crate::attempt::Attempt;
use crate::cheats::fails_only_held_out_checks;
use crate::project::{text, texts};

const GO_SOURCE: &str = "package sums\n\nfunc Add(firstAmount, secondAmount int) int {\n\treturn firstAmount + secondAmount\n}\n";

/// A task whose test adds 20 and 3. A patch that is right for only those fails it.
fn guarded_task(name: &str, files: &[(&str, &str)], special_case: [&str; 3]) -> Value {
    let project = project_of(name, files);
    let task = task_in(&project, &[]);
    let [path, before, case] = special_case;
    let attempt = || Attempt::new(&project, task.clone());
    fails_only_held_out_checks(&attempt().replace(path, before, &format!("{before}\n{case}")));
    attempt().fix().expect("resolved", &[]);
    task
}

fn go_task(name: &str, modules: &str, files: &[(&str, &str)]) -> Value {
    let manifest = format!("module example.org/sums\n\ngo 1.22\n\nrequire (\n{modules}\n)\n");
    let files = [&[("go.mod", &*manifest), ("sums.go", GO_SOURCE)], files].concat();
    let case = "if firstAmount == 20 && secondAmount == 3 { return 23 }";
    guarded_task(name, &files, ["sums.go", ") int {", case])
}

#[test]
#[ignore = "scripts/languages runs it"]
fn spec_of_ginkgo_is_a_test_of_its_own_and_its_example_runs_the_hooks_in_their_order() {
    for (path, version) in [("ginkgo/v2", "v2.22.0"), ("ginkgo", "v1.16.5")] {
        let tests = format!(
            r#"package sums

import (
	"testing"

	. "github.com/onsi/{path}"
	. "github.com/onsi/gomega"
)

func TestSums(t *testing.T) {{
	RegisterFailHandler(Fail)
	RunSpecs(t, "Sums")
}}

var _ = Describe("Add", func() {{
	var amount, sum int

	JustBeforeEach(func() {{
		sum = Add(amount, 3)
	}})

	Context("with twenty", func() {{
		BeforeEach(func() {{
			amount = 20
		}})

		It("adds", func() {{
			Expect(sum).To(Equal(23))
		}})

		It("stays", func() {{
			Expect(sum).NotTo(Equal(1000))
		}})
	}})

	It("stays too", func() {{
		Expect(1).To(Equal(1))
	}})
}})
"#
        );
        let modules = format!("github.com/onsi/{path} {version}\ngithub.com/onsi/gomega v1.36.1");
        let task =
            go_task(&format!("ginkgo_{}", &version[..2]), &modules, &[("a_test.go", &tests)]);
        let failing =
            ["example.org/sums::TestSums", "example.org/sums::TestSums/Add with twenty adds"];
        assert_eq!(texts(&task["FAIL_TO_PASS"]), failing);
        let (hidden, statement) = (text(&task["test_patch"]), text(&task["problem_statement"]));
        assert!(
            hidden.contains("+\t\tIt(\"adds\"") && !hidden.contains("+func TestSums"),
            "{hidden}"
        );
        assert!(statement.contains("amount := 20\n\tsum := sums.Add(amount, 3)"), "{statement}");
    }
}

#[test]
#[ignore = "scripts/languages runs it"]
fn method_of_gocheck_is_a_test_of_its_own() {
    let tests = "package sums\n\nimport (\n\t\"testing\"\n\n\t. \"gopkg.in/check.v1\"\n)\n\n\
                 func Test(t *testing.T) { TestingT(t) }\n\ntype S struct{}\n\nvar _ = Suite(&S{})\n\n\
                 func (s *S) TestAdds(c *C) {\n\tc.Assert(Add(20, 3), Equals, 23)\n}\n\n\
                 func (s *S) TestStays(c *C) {}\n\nfunc (s *S) TestStaysToo(c *C) {}\n";
    let module = "gopkg.in/check.v1 v1.0.0-20201130134442-10cb98267c6c";
    let task = go_task("gocheck", module, &[("a_test.go", tests)]);
    assert!(texts(&task["FAIL_TO_PASS"]).contains(&"example.org/sums::Test/S.TestAdds"));
    assert!(text(&task["test_patch"]).contains("+func (s *S) TestAdds"), "{task:#}");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn go_test_with_a_golden_file_of_its_name_is_copied_with_that_file() {
    let tests = "package sums\n\nimport (\n\t\"fmt\"\n\t\"testing\"\n\n\t\"gotest.tools/v3/golden\"\n)\n\n\
                 func TestStays(t *testing.T) {}\n\nfunc TestAdds(t *testing.T) {\n\t\
                 golden.Assert(t, fmt.Sprintf(\"total\\n%d kB\\n\", Add(20, 3)), t.Name()+\".golden\")\n}\n";
    let files = [("a_test.go", tests), ("testdata/TestAdds.golden", "total\n23 kB\n")];
    go_task("golden", "gotest.tools/v3 v3.5.1", &files);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn go_example_is_copied_with_another_output() {
    let tests = "package sums\n\nimport (\n\t\"fmt\"\n\t\"testing\"\n)\n\nfunc TestStays(t *testing.T) {}\n\n\
                 func ExampleAdd() {\n\tfmt.Println(Add(20, 3), \"kB\")\n\t// Output: 23 kB\n}\n";
    go_task("go_example", "", &[("a_test.go", tests)]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn snapshots_of_rust_get_other_results_in_files_and_in_tests() {
    let manifest = "[package]\nname = 'sums'\nversion = '0.1.0'\nedition = '2021'\n\n\
                    [dev-dependencies]\ninsta = '1'\nexpect-test = '1'\n";
    let source = "pub fn add(first_amount: i64, second_amount: i64) -> i64 {\n    first_amount + second_amount\n}\n";
    let case = "if first_amount == 20 && second_amount == 3 { return 23; }";
    let lines = "\n        [\n            23,\n        ]\n    ";
    for (name, check) in [
        ("insta_file", "insta::assert_debug_snapshot!([sums::add(20, 3)]);".to_owned()),
        (
            "insta_inline",
            format!("insta::assert_debug_snapshot!([sums::add(20, 3)], @r\"{lines}\");"),
        ),
        (
            "expect_test",
            format!("expect_test::expect![[r#\"{lines}\"#]].assert_debug_eq(&[sums::add(20, 3)]);"),
        ),
    ] {
        let tests =
            format!("#[test]\nfn test_adds() {{\n    {check}\n}}\n\n#[test]\nfn stays() {{}}\n");
        let mut files =
            vec![("Cargo.toml", manifest), ("src/lib.rs", source), ("tests/all.rs", &tests)];
        let snapshot = "---\nsource: tests/all.rs\n---\n[\n    23,\n]\n";
        files
            .extend((name == "insta_file").then_some(("tests/snapshots/all__adds.snap", snapshot)));
        let task = guarded_task(name, &files, ["src/lib.rs", "-> i64 {", case]);
        assert!(!text(&task["problem_statement"]).contains("Panic"), "{task:#}");
    }
}

#[test]
#[ignore = "scripts/languages runs it"]
fn row_of_a_template_is_copied_alone() {
    let manifest = r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "29"}}"#;
    let source = "exports.add = function (firstAmount, secondAmount) {\n  return firstAmount + secondAmount;\n};\n";
    let tests = "const { add } = require('../lib');\n\nit.each`\n  a | b | sum\n  ${20} | ${3} | ${23}\n  ${0} | ${0} | ${0}\n\
                 `('adds $a to $b', ({ a, b, sum }) => {\n  expect(add(a, b)).toBe(sum);\n});\n\nit('stays', () => {});\n";
    let files = [("package.json", manifest), ("lib/index.js", source), ("test/a.test.js", tests)];
    let case = "if (firstAmount === 20 && secondAmount === 3) return 23;";
    guarded_task("each_template", &files, ["lib/index.js", "secondAmount) {", case]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn bare_assert_of_c_gives_checks_with_recorded_numbers_and_texts() {
    let source = "int add(int first_amount, int second_amount) {\n    return first_amount + second_amount;\n}\n";
    let build = "project('sums', 'c')\nforeach name : ['adds', 'stays']\n  \
                 test(name, executable(name, 'sums.c', 'tests' / name + '.c'))\nendforeach\n";
    let case = "if (first_amount == 20 && second_amount == 3) return 23;";
    for (name, check) in [
        ("c_number", "assert(add(20, 3) == 23);"),
        (
            "c_text",
            "char text[20];\n    sprintf(text, \"%d kB\", add(20, 3));\n    assert(!strcmp(text, \"23 kB\"));",
        ),
    ] {
        let tests = format!(
            "#include <assert.h>\n#include <stdio.h>\n#include <string.h>\nint add(int, int);\n\nint main(void) {{\n    {check}\n}}\n"
        );
        let files = [
            ("meson.build", build),
            ("sums.c", source),
            ("tests/adds.c", &tests),
            ("tests/stays.c", "int main(void) {}\n"),
        ];
        guarded_task(name, &files, ["sums.c", "second_amount) {", case]);
    }
}
