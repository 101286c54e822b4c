//! Kinds of project that need more than the usual recipe. `scripts/languages` runs these.

use serde_json::Value;

use crate::project::{Project, id, text};
use crate::statements::example_shows_the_bug;

const ADD: &str =
    "def add(first_amount, second_amount):\n    return first_amount + second_amount\n";

/// Makes one task with no recipe, and proves it.
fn task_of(name: &str, files: &[(&str, &str)]) -> Value {
    let project = Project::empty(name);
    files.iter().for_each(|(path, text)| project.write(path, text));
    project.json(&["run", "repo", "--family=mutate", "--tasks=1"]);
    let task = project.tasks().remove(0);
    example_shows_the_bug(&project, &task);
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

const INDEX: (&str, &str) =
    ("lib/index.js", "exports.add = function (first, second) {\n  return first + second;\n};\n");

fn suite(head: &str, check: &str) -> String {
    format!(
        "{head}const sums = require('../lib');\n\ndescribe('sums', () => {{\n  it('adds', () => {{\n    expect(sums.add(20, 3)).{check}(23);\n    \
         expect(sums.add(40, 1)).{check}(41);\n  }});\n\n  it('stays', () => {{\n    expect(1).{check}(1);\n  }});\n}});\n"
    )
}

#[test]
#[ignore = "scripts/languages runs it"]
fn jasmine_names_each_test() {
    let manifest =
        r#"{"scripts": {"test": "jasmine 'test/*.js'"}, "devDependencies": {"jasmine": "5"}}"#;
    let task = task_of(
        "jasmine",
        &[("package.json", manifest), INDEX, ("test/sums.js", &suite("", "toBe"))],
    );
    assert!(text(&task["FAIL_TO_PASS"][0]).ends_with("sums::adds"), "{task:#}");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn lab_names_each_test() {
    let manifest = r#"{"scripts": {"test": "lab -t 100"}, "devDependencies": {"@hapi/lab": "26", "@hapi/code": "9"}}"#;
    let head = "const { describe, it } = (exports.lab = require('@hapi/lab').script());\nconst { expect } = require('@hapi/code');\n";
    let task = task_of(
        "lab",
        &[("package.json", manifest), INDEX, ("test/sums.js", &suite(head, "to.equal"))],
    );
    assert!(text(&task["FAIL_TO_PASS"][0]).ends_with("sums::adds"), "{task:#}");
}
