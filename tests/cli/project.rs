//! A repository in a folder of its own, with a workspace beside it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use serde_json::Value;
use walkdir::WalkDir;

pub const SWEMILL: &str = env!("CARGO_BIN_EXE_swemill");

/// Tests share these two, and only read them or grade in them.
pub static PYTEST: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::fixture("pytest_project", "shared_pytest");
    project.write("../recipe.toml", python_recipe(TIGHT_LIMITS));
    project.json(&["run", "repo", "--family=mutate", "--recipe", "recipe.toml"]);
    project
});
pub static CARGO: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::fixture("cargo_project", "shared_cargo");
    project.json(&["run", "repo", "--family=mutate"]);
    project
});

const TIGHT_LIMITS: &str =
    "[limits]\nmemory_mb = 400\nprocesses = 128\ndisk_mb = 100\noutput_mb = 4";

/// Python tests that no bug fails, so that most of a small suite passes.
pub const STAYING: &str = "\n\ndef test_stays_0():\n    pass\n\n\ndef test_stays_1():\n    pass\n\
                           \n\ndef test_stays_2():\n    pass\n\n\ndef test_stays_3():\n    pass\n";
/// A recipe for the fixture `pytest_project`, with more tables after it.
pub fn python_recipe(tables: &str) -> String {
    format!(
        "language = 'python'\ntoolchain = ['python=3.12', 'uv=0.12']\n\
         install = ['uv pip install -e . pytest']\n\n\
         [test]\nrunner = 'pytest'\ncommand = 'python -m pytest'\n\n\
         [paths]\nsource = ['src']\ntests = ['tests']\n\n{tables}\n"
    )
}

pub struct Project {
    /// Commands run here. It holds `repo` and `swemill.out`, and stays for a look after a failure.
    pub root: PathBuf,
}

impl Project {
    pub fn empty(name: &str) -> Self {
        let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        swemill_store::remove_tree(&root).unwrap();
        fs::create_dir_all(root.join("repo")).unwrap();
        Self { root }
    }

    pub fn fixture(fixture: &str, name: &str) -> Self {
        let project = Self::empty(name);
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
        copy(&fixtures.join(fixture), &project.root.join("repo"));
        project
    }

    /// The same repository and workspace, for a test that changes them.
    pub fn duplicate(&self, name: &str) -> Self {
        let project = Self::empty(name);
        let source = self.workspace();
        // The lock that `gc` takes keeps other tests' commands out while the files are read.
        let lock = fs::File::open(source.join("use.lock")).unwrap();
        lock.lock().unwrap();
        copy(&source, &project.workspace());
        copy(&self.root.join("repo"), &project.root.join("repo"));
        project.write("../recipe.toml", fs::read(self.root.join("recipe.toml")).unwrap());
        project
    }

    pub fn workspace(&self) -> PathBuf {
        self.root.join("swemill.out")
    }

    /// `path` is from the repository's root.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        write(&self.root.join("repo").join(path), content);
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(SWEMILL);
        command.current_dir(&self.root).args(arguments);
        command
    }

    pub fn output(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// The lines that a command prints with `--json`. It must succeed.
    pub fn json(&self, arguments: &[&str]) -> Vec<Value> {
        lines(&succeed(self.command(&["--json"]).args(arguments)))
    }

    /// The message of a command that must end with `status`, on one screen.
    pub fn refusal(&self, arguments: &[&str], status: i32) -> String {
        let output = self.output(arguments);
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(status), "{message}");
        let error = &message[message.find("error").unwrap()..];
        assert!(error.lines().count() <= 24, "{message}");
        message
    }

    /// The rows, without the one field that differs between runs.
    pub fn tasks(&self) -> Vec<Value> {
        let mut rows = lines(&fs::read_to_string(self.workspace().join("tasks.jsonl")).unwrap());
        for row in &mut rows {
            assert!(row["grading_seconds"].take().as_f64().unwrap() > 0.0);
        }
        rows
    }

    /// The task that `strategy` made in the function `entity`.
    pub fn task(&self, entity: &str, strategy: &str) -> Value {
        let is_it = |task: &Value| {
            task["meta"]["origin"]["entity"] == entity && task["strategy"] == strategy
        };
        self.tasks().into_iter().find(is_it).unwrap()
    }
}

pub fn id(task: &Value) -> &str {
    text(&task["instance_id"])
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub fn texts(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(text).collect()
}

pub fn lines(output: &str) -> Vec<Value> {
    output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Standard output.
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [out, err] =
        [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    assert!(output.status.success(), "{command:?}: {}\n{out}\n{err}", output.status);
    out
}

pub fn git(folder: &Path, arguments: &[&str]) -> String {
    let mut git = Command::new("git");
    git.current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    succeed(git.args(["-c", "user.name=test", "-c", "user.email=test@localhost"]).args(arguments))
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn copy(from: &Path, to: &Path) {
    succeed(Command::new("cp").arg("-aT").arg(from).arg(to));
}

/// Every file under `root`, with its content.
pub fn files(root: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let entries = WalkDir::new(root).sort_by_file_name().into_iter().map(Result::unwrap);
    let paths = entries.filter(|it| it.file_type().is_file()).map(walkdir::DirEntry::into_path);
    paths.map(|path| (path.strip_prefix(root).unwrap().into(), fs::read(&path).unwrap())).collect()
}

/// The command lines of the processes that name `word`.
pub fn processes(word: &str) -> Vec<String> {
    let lines =
        fs::read_dir("/proc").unwrap().flatten().flat_map(|it| fs::read(it.path().join("cmdline")));
    let lines = lines.map(|line| String::from_utf8_lossy(&line).replace('\0', " "));
    lines.filter(|line| line.contains(word)).collect()
}

/// Waits for something that another process brings about.
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    for _ in 0..6000 {
        if holds() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    panic!("never: {what}");
}
