//! What a runner can do. Other code asks this, and never a runner's name.

#[derive(Clone, Copy)]
pub struct Abilities {
    /// As `test.runner` has it.
    pub name: &'static str,
    /// The part of a recipe's `[test]` that only this runner reads.
    pub setting: Option<Setting>,
    pub fast_path: FastPath,
    /// Whether each file of tests gets a process of its own.
    pub has_process_for_each_file: bool,
    /// Whether the files of tests to run can be named at the end of its command.
    pub takes_files: bool,
    /// The option with which it takes only the tests that have some words in their titles.
    pub title_filter: Option<&'static str>,
    /// The options with which it takes only the tests that have `NAME` in their functions' names.
    pub name_filter: Option<&'static str>,
    /// The option after which a folder keeps it to the tests in that folder.
    pub folder_filter: Option<&'static str>,
    /// The options after which a module's folder keeps it to that module, and to those that it needs.
    pub module_filter: Option<&'static str>,
    /// If it would wait for files to change, the words that tell it not to. The first is an option.
    pub ways_to_run_once: &'static [&'static str],
    /// `None` if it cannot stay started in a worker.
    pub reuse: Option<Reuse>,
    /// Whether it can leave out one test, and run the others of its file.
    pub skips_tests: bool,
    /// `None` if its suite can never be cut. [`crate::parts`] tells of one recipe.
    pub(crate) parts: Option<Parts>,
}

/// What one run in a worker finds of those before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Reuse {
    /// Only tools stay loaded.
    Isolated,
    /// The project's dependencies stay loaded too, with what tests have done to them.
    SharesDependencies,
}

/// What a suite that is too slow is cut into.
#[derive(Clone, Copy, PartialEq)]
pub enum Parts {
    /// Files that one process loads.
    Files,
    /// Files that are each compiled or started anew.
    Programs,
    /// The folders that hold files of tests.
    Packages,
    /// Files of classes, in modules that are built one after another.
    Classes,
    /// Files that the recipe's `build` compiles, and links into programs.
    Sources,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    /// `test.report`, which is optional.
    Report,
    /// `[test.lines]`, which is needed.
    Lines,
    /// `[test.lines]`, for the output of each of its tests. It is optional.
    LinesOfTests,
}

/// How single edits are run without a cold start.
#[derive(Clone, Copy, PartialEq)]
pub enum FastPath {
    /// A started Python process forks for each.
    Forks,
    CargoSwitches,
    GoSwitches,
    CTestSwitches,
    /// Classes of tests are selected, and run without the build tool.
    JavaClasses(BuildTool),
    /// Files of tests are selected, if the project is in JavaScript or TypeScript.
    ScriptFiles,
    /// No probe could report from where the tests run.
    None,
}

#[derive(Clone, Copy, PartialEq)]
pub enum BuildTool {
    Maven,
    Gradle,
}

impl Abilities {
    /// Those of a runner that is only started and listened to.
    pub(crate) const fn plain(name: &'static str) -> Self {
        Self {
            name,
            setting: None,
            fast_path: FastPath::ScriptFiles,
            has_process_for_each_file: false,
            takes_files: false,
            title_filter: None,
            name_filter: None,
            folder_filter: None,
            module_filter: None,
            ways_to_run_once: &[],
            reuse: None,
            skips_tests: false,
            parts: None,
        }
    }
}
