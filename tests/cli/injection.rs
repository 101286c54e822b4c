//! Runs swemill with one of its steps outside itself failed, by `tests/fixtures/faults.c`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use crate::project::{Project, succeed};

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("faults.so");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/faults.c");
    let options =
        ["-shared", "-fPIC", "-Wall", "-Werror", "-U_FORTIFY_SOURCE", source, "-ldl", "-o"];
    succeed(Command::new("cc").args(options).arg(&library));
    library
});

#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub kind: &'static str,
    /// The step that fails, counted from 1. With 0 none does.
    pub at: usize,
    /// Whether the later steps of the kind fail too.
    pub lasts: bool,
}

pub struct Step {
    pub call: String,
    /// A file or a program.
    pub subject: String,
    /// The old name of a file that is renamed, or a program's arguments.
    pub more: String,
}

impl Fault {
    /// Returns the steps of the kind that were taken too.
    pub fn run(self, project: &Project, arguments: &[&str]) -> (Output, Vec<Step>) {
        let log = project.root.join("steps");
        let mut command = project.command(&["--json"]);
        command.args(arguments).env("LD_PRELOAD", &*LIBRARY).env("FAULT", self.kind);
        command
            .env("FAULT_AT", self.at.to_string())
            .env("FAULT_LOG", &log)
            .env("FAULT_UNDER", "swemill.out");
        let output = command.envs(self.lasts.then_some(("FAULT_LASTS", "1"))).output().unwrap();
        let step = |line: &str| {
            let mut fields = line.splitn(3, '\t').map(str::to_owned);
            Some(Step { call: fields.next()?, subject: fields.next()?, more: fields.next()? })
        };
        (
            output,
            String::from_utf8_lossy(&fs::read(log).unwrap()).lines().filter_map(step).collect(),
        )
    }
}
