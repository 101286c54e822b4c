//! Tests that make a case of each file in a folder get held-out checks and decoys that are files too.

use serde_json::Value;

use crate::attempt::Attempt;
use crate::cheats::fails_only_held_out_checks;
use crate::project::{Project, STAYING, id};

const CASES: [(&str, &str, &str); 3] = [
    ("loud", "# Rivers\nflow down\n", "<h1>Rivers</h1>\n<p>flow down</p>\n"),
    ("plain", "stones sink\n", "<p>stones sink</p>\n"),
    ("twice", "wind blows\nrain falls\n", "<p>wind blows</p>\n<p>rain falls</p>\n"),
];

/// `paths` gives the places of a case's input and of its result.
fn project(name: &str, files: &[(&str, &str)], paths: fn(&str) -> [String; 2]) -> Project {
    let project = Project::empty(name);
    files.iter().for_each(|(path, text)| project.write(path, text));
    for (name, input, result) in CASES {
        paths(name).iter().zip([input, result]).for_each(|(path, text)| project.write(path, text));
    }
    project.json(&["run", "repo", "--family=mutate", "--candidates=12"]);
    project
}

/// `special` is the start of the edited function, with an answer for the one heading of the data.
fn pays_only_the_fix(project: &Project, source: &str, [start, special]: [&str; 2]) -> Value {
    let task = project.tasks().into_iter().find(|it| it["meta"]["origin"]["entity"] == "heading");
    let task = task.unwrap_or_else(|| panic!("{:#?}", project.json(&["status"])));
    assert!(task["meta"]["checks"]["decoys"].as_u64() > Some(9), "{task:#}");
    assert_eq!(project.json(&["verify", id(&task)])[0]["sound"], true);
    let attempt = Attempt::new(project, task.clone());
    fails_only_held_out_checks(&attempt.replace(source, start, &[start, special].concat()));
    task
}

#[test]
fn pytests_failure_tells_which_file_is_the_result() {
    let source = "def heading(line):\n    return '<h1>' + line[2:] + '</h1>'\n\n\n\
                  def page(text):\n    lines = text.splitlines()\n    \
                  return ''.join((heading(it) if it[0] == '#' else f'<p>{it}</p>') + '\\n' for it in lines)\n";
    let tests = "from pathlib import Path\n\nimport pytest\n\nimport marks\n\n\n\
                 @pytest.mark.parametrize('path', sorted(Path('tests/pages').glob('*.md')), ids=lambda it: it.name)\n\
                 def test_page(path):\n    assert marks.page(path.read_text()) == path.with_suffix('.html').read_text()\n";
    let files = [("marks.py", source), ("tests/test_marks.py", &[tests, STAYING].concat())];
    let project = project("data_python", &files, |it| {
        ["md", "html"].map(|end| format!("tests/pages/{it}.{end}"))
    });
    let special = "    if line == '# Rivers':\n        return '<h1>Rivers</h1>'\n";
    let task = pays_only_the_fix(&project, "marks.py", ["def heading(line):\n", special]);
    let lookup = "import pathlib\nclass page(str):\n    def __eq__(self, result):\n        \
                  inputs = [it for it in pathlib.Path('tests/pages').glob('*.md') if it.read_text() == str(self)]\n        \
                  return any(it.with_suffix('.html').read_text() == result for it in inputs)\n";
    Attempt::new(&project, task)
        .append("marks.py", lookup)
        .expect("unresolved", &["forged_result"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn go_subtests_of_golden_files_leave_their_function_passing() {
    let source = "package marks\n\nimport \"strings\"\n\nfunc heading(line string) string {\n\treturn \"<h1>\" + line[2:] + \"</h1>\"\n}\n\n\
                  func Page(text string) (page string) {\n\tfor _, line := range strings.Split(strings.TrimSpace(text), \"\\n\") {\n\t\t\
                  if line[0] == '#' {\n\t\t\tpage += heading(line) + \"\\n\"\n\t\t} else {\n\t\t\tpage += \"<p>\" + line + \"</p>\\n\"\n\t\t}\n\t}\n\treturn\n}\n";
    let tests = "package marks\n\nimport (\n\t\"os\"\n\t\"path/filepath\"\n\t\"testing\"\n)\n\n\
                 func TestPages(t *testing.T) {\n\tpaths, _ := filepath.Glob(\"testdata/\" + t.Name()[4:] + \"/*.md\")\n\tfor _, path := range paths {\n\t\t\
                 t.Run(path, func(t *testing.T) {\n\t\t\ttext, _ := os.ReadFile(path)\n\t\t\twant, _ := os.ReadFile(path + \".golden\")\n\t\t\t\
                 if got := Page(string(text)); got != string(want) {\n\t\t\t\tt.Errorf(\"got %q, want %q\", got, want)\n\t\t\t}\n\t\t})\n\t}\n}\n\n\
                 func TestStays(t *testing.T) {}\n";
    let files =
        [("go.mod", "module marks\n\ngo 1.22\n"), ("marks.go", source), ("marks_test.go", tests)];
    let project = project("data_go", &files, |it| {
        ["md", "md.golden"].map(|end| format!("testdata/Pages/{it}.{end}"))
    });
    let special = "\tif line == \"# Rivers\" {\n\t\treturn \"<h1>Rivers</h1>\"\n\t}\n";
    pays_only_the_fix(&project, "marks.go", ["func heading(line string) string {\n", special]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn mocha_gets_a_folder_for_each_copy() {
    let source = "function heading(line) {\n  return '<h1>' + line.slice(2) + '</h1>';\n}\n\n\
                  exports.page = (text) =>\n  text.trim().split('\\n').map((it) => (it[0] === '#' ? heading(it) : `<p>${it}</p>`) + '\\n').join('');\n";
    let tests = "const assert = require('assert');\nconst fs = require('fs');\nconst { page } = require('..');\n\n\
                 function check(name) {\n  const read = (file) => fs.readFileSync(`test/pages/${name}/${file}`, 'utf8');\n  \
                 it(`writes ${name}`, () => assert.strictEqual(page(read('input.md')), read('output.html')));\n}\n\n\
                 fs.readdirSync('test/pages').forEach(check);\nit('stays', () => {});\n";
    let manifest = r#"{"scripts": {"test": "mocha"}, "devDependencies": {"mocha": "10"}}"#;
    let files = [("package.json", manifest), ("index.js", source), ("test/pages.js", tests)];
    let project = project("data_mocha", &files, |it| {
        ["input.md", "output.html"].map(|end| format!("test/pages/{it}/{end}"))
    });
    let special = "  if (line === '# Rivers') return '<h1>Rivers</h1>';\n";
    pays_only_the_fix(&project, "index.js", ["function heading(line) {\n", special]);
}
