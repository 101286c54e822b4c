//! Kinds of project that need more than the usual recipe. `scripts/languages` runs these.

mod frameworks;
mod layouts;
mod runners;
mod services;
mod waiting;

use serde_json::{Value, json};

use crate::project::{Project, id, text};
use crate::statements::example_shows_the_bug;

const ADD: &str =
    "def add(first_amount, second_amount):\n    return first_amount + second_amount\n";

/// Makes one task with no recipe, and proves it.
fn task_of(name: &str, files: &[(&str, &str)]) -> Value {
    task_in(&project_of(name, files), &[])
}

fn project_of(name: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::empty(name);
    files.iter().for_each(|(path, text)| project.write(path, text));
    project
}

/// What `setup` says of a project. A file `recipe.toml` is its recipe.
fn overview_of(name: &str, files: &[(&str, &str)]) -> Value {
    let recipe =
        files.iter().any(|it| it.0 == "recipe.toml").then_some("--recipe=repo/recipe.toml");
    project_of(name, files)
        .json(&Vec::from_iter(["setup", "repo"].into_iter().chain(recipe)))
        .remove(0)
}

fn task_in(project: &Project, options: &[&str]) -> Value {
    project.json(&[&["run", "repo", "--family=mutate", "--tasks=1"], options].concat());
    let task = project.tasks().remove(0);
    example_shows_the_bug(project, &task);
    assert_eq!(project.json(&["verify", id(&task)])[0]["sound"], true);
    task
}

#[test]
#[ignore = "scripts/languages runs it"]
fn django_gets_its_settings_from_manage_py_and_its_example_a_database() {
    let settings = "SECRET_KEY = 'x'\nINSTALLED_APPS = ['django.contrib.contenttypes', 'django.contrib.auth']\n\
                    DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': 'db'}}\n";
    let source = "from django.contrib.auth.models import Group\n\n\ndef seats(per_group):\n    return Group.objects.count() + per_group\n";
    let tests = "from django.contrib.auth.models import Group\nfrom django.test import TestCase\n\nfrom .rooms import seats\n\n\n\
                 class Seats(TestCase):\n    def test_seats(self):\n        Group.objects.create(name='a')\n        \
                 self.assertEqual(seats(20), 21)\n        self.assertEqual(seats(35), 36)\n\n    def test_stays(self):\n        pass\n";
    let task = task_of(
        "django",
        &[
            ("requirements.txt", "Django>=5,<6\n"),
            (
                "manage.py",
                "import os\n\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'hall.settings')\n",
            ),
            ("hall/__init__.py", ""),
            ("hall/settings.py", settings),
            ("hall/rooms.py", source),
            ("hall/tests.py", tests),
        ],
    );
    assert!(text(&task["problem_statement"]).contains("django.setup()"), "{task:#}");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn tests_get_a_git_repository_and_may_set_a_seed_for_their_order() {
    let tests = "import subprocess\n\nimport sums\n\nsubprocess.run(['git', 'rev-parse', 'HEAD'], check=True)\n\n\n\
                 def test_add():\n    assert sums.add(20, 3) == 23\n    assert sums.add(40, 1) == 41\n\n\ndef test_stays():\n    pass\n";
    task_of(
        "needs_git",
        &[
            ("sums.py", ADD),
            ("test_sums.py", tests),
            ("pytest.ini", "[pytest]\naddopts = --randomly-seed=1\n"),
        ],
    );
}

#[test]
#[ignore = "scripts/languages runs it"]
fn optional_package_is_installed_if_many_tests_skip_themselves_without_it() {
    let optional = "import pytest\nimport sums\n\npytest.importorskip('six')\n\ndef test_with_six():\n    pass\n";
    let files = [
        (
            "pyproject.toml",
            "[project]\nname = 'sums'\nversion = '1'\noptional-dependencies = { old = ['six'] }\n",
        ),
        ("sums.py", ADD),
        ("tests/test_a.py", "import sums\n\ndef test_plain():\n    pass\n"),
        ("tests/test_b.py", optional),
    ];
    let passing = ["tests/test_a.py::test_plain", "tests/test_b.py::test_with_six"];
    assert_eq!(overview_of("optional", &files)["passing"], json!(passing));
}

#[test]
#[ignore = "scripts/languages runs it"]
fn tests_of_style_are_left_out_since_a_right_fix_can_fail_them() {
    let tests = "import sums\n\n\ndef test_add():\n    assert sums.add(1, 2) == 3\n\n\ndef test_stays():\n    pass\n\n\n\
                 def test_width():\n    assert max(map(len, open(sums.__file__))) < 80\n";
    let files = [
        ("pytest.ini", "[pytest]\naddopts = --flake8\n"),
        ("sums.py", ADD),
        ("test_sums.py", tests),
    ];
    let overview = overview_of("style", &files);
    assert_eq!(overview["passing"], json!(["test_sums.py::test_add", "test_sums.py::test_stays"]));
    let reasons = overview["left_out"].as_object().unwrap().values().map(text);
    assert_eq!(Vec::from_iter(reasons), ["lints", "lints", "fails_control"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn test_that_needs_one_of_another_file_is_not_taken_to_depend_on_timing() {
    let first = "import time\nimport sums\n\ndef test_first():\n    time.sleep(3)\n    sums.is_ready = True\n";
    let second = "import sums\n\ndef test_second():\n    assert sums.is_ready\n";
    let third = "def test_one():\n    pass\n\ndef test_two():\n    pass\n";
    let files =
        [("sums.py", ADD), ("test_a.py", first), ("test_b.py", second), ("test_c.py", third)];
    assert_eq!(overview_of("needs_other", &files)["passing"].as_array().unwrap().len(), 4);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn file_that_is_named_after_its_source_goes_with_its_last_test_and_env_comes_from_its_sample() {
    let tests = "require('fs').readFileSync('.env');\nconst { add } = require('./index');\n\n\
                 test('adds', () => {\n  expect(add(20, 3)).toBe(23);\n  expect(add(40, 1)).toBe(41);\n});\n";
    let others = "require('./index');\n\ntest('one', () => {});\ntest('two', () => {});\n";
    let manifest =
        r#"{"name": "sums", "scripts": {"test": "jest"}, "devDependencies": {"jest": "29"}}"#;
    let task = task_of(
        "sole_test",
        &[
            ("package.json", manifest),
            (".env.example", "A=b\n"),
            INDEX,
            ("lib/index.test.js", tests),
            ("lib/other.test.js", others),
        ],
    );
    assert!(text(&task["test_patch"]).contains("new file mode"), "{task:#}");
}

const INDEX: (&str, &str) =
    ("lib/index.js", "exports.add = function (first, second) {\n  return first + second;\n};\n");

fn suite(head: &str, check: &str) -> String {
    format!(
        "{head}const sums = require('../lib');\n\ndescribe('sums', () => {{\n  it('adds', () => {{\n    expect(sums.add(20, 3)).{check}(23);\n    \
         expect(sums.add(40, 1)).{check}(41);\n  }});\n\n  it('stays', () => {{\n    expect(1).{check}(1);\n  }});\n}});\n"
    )
}

const SUMS: &str =
    "public class Sums {\n  static int add(int first, int second) { return first + second; }\n}\n";

fn pom(name: &str, rest: &str) -> String {
    format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>{name}</artifactId><version>1</version>\
         <properties><maven.compiler.release>17</maven.compiler.release></properties>{rest}</project>"
    )
}

/// A project with one program of Catch2's tests.
fn catch2(tests: &str) -> [(&str, &str); 3] {
    let build = "cmake_minimum_required(VERSION 3.20)\nproject(sums CXX)\nfind_package(Catch2 REQUIRED)\nenable_testing()\n\
                 add_executable(check tests/check.cpp src/sums.cpp)\n\
                 target_link_libraries(check Catch2::Catch2WithMain)\nadd_test(NAME all COMMAND check -r compact)\n\
                 set_tests_properties(all PROPERTIES RUN_SERIAL ON ENVIRONMENT \"UNIT=kB\")\n";
    let source = "int add(int first_amount, int second_amount) {\n    return first_amount + second_amount;\n}\n";
    [("CMakeLists.txt", build), ("src/sums.cpp", source), ("tests/check.cpp", tests)]
}
