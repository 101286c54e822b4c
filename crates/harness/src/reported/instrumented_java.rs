//! The fast path for Java: javac compiles the changed files, and a launcher of our own runs some classes
//! of tests. Maven or Gradle runs only once, to build the rest and to tell its class paths.

use std::collections::BTreeSet;
use std::iter::successors;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::bytes::Regex;
use swemill_syntax::{Edit, Language, Span, lines};
use swemill_task::{Blobs, Recipe, Script, TestId, Tree};

use super::jvm::{method_name, reported_cases};
use super::{gradle, maven};
use crate::abilities::BuildTool;
use crate::instrumented::{Fault, Function, InstrumentedRunner, Programs, WARM, chosen};
use crate::{Run, quote};

const SCRIPTS: [(&str, &str); 11] = [
    ("javac.sh", include_str!("../../scripts/jvm/javac.sh")),
    ("rehearse.sh", include_str!("../../scripts/jvm/rehearse.sh")),
    ("Compiler.java", include_str!("../../scripts/jvm/Compiler.java")),
    ("read_maven.sh", include_str!("../../scripts/jvm/read_maven.sh")),
    ("record.sh", include_str!("../../scripts/jvm/record.sh")),
    ("compile.sh", include_str!("../../scripts/jvm/compile.sh")),
    ("launch.sh", include_str!("../../scripts/jvm/launch.sh")),
    ("Probe.java", include_str!("../../scripts/jvm/Probe.java")),
    ("Report.java", include_str!("../../scripts/jvm/Report.java")),
    ("JUnit4.java", include_str!("../../scripts/jvm/JUnit4.java")),
    ("Platform.java", include_str!("../../scripts/jvm/Platform.java")),
];
/// With one of these, a build refuses code that javac takes.
const STRICTER: [&str; 4] = ["-Werror", "<failOnWarning>true", "-Xplugin", "ltgt.errorprone"];
/// With one of these, it changes what javac makes of the code.
const WEAVERS: [&str; 2] = ["aspectj-maven-plugin", "freefair.aspectj"];
const BUILD_FILES: [&str; 3] = ["pom.xml", ".gradle", ".gradle.kts"];
const EDITED: &str = "/tmp/.classes";

static ERROR: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?m)^(.+\.java):(\d+): error: ").ok());

pub struct Java {
    tool: BuildTool,
    has_stricter_build: bool,
    /// Surefire's versions differ in how they write a test's parameters.
    has_braces: bool,
    keeps_empty_parentheses: bool,
}

impl Java {
    /// `None` if javac alone would not do what the build does.
    pub fn new(
        tool: BuildTool,
        solved: &Tree,
        blobs: &dyn Blobs,
        listed: &BTreeSet<TestId>,
    ) -> Result<Option<Self>> {
        let is_of_another_compiler = |it: &str| it.ends_with(".kt") || it.ends_with(".scala");
        let is_shipped = |it: &&str| {
            let Some((module, _)) = it.split_once("src/") else { return false };
            let is_built =
                tool == BuildTool::Gradle || solved.contains(&format!("{module}pom.xml"));
            is_built && !it.starts_with("build")
        };
        if solved.paths().filter(is_shipped).any(is_of_another_compiler) {
            return Ok(None);
        }
        let mut settings = String::new();
        for path in solved.paths().filter(|path| BUILD_FILES.iter().any(|it| path.ends_with(it))) {
            settings += &String::from_utf8_lossy(&solved.read(path, blobs)?.unwrap_or_default());
        }
        if WEAVERS.iter().any(|it| settings.contains(it)) {
            return Ok(None);
        }
        let has = |text: &str| listed.iter().any(|id| id.as_str().contains(text));
        Ok(Some(Self {
            tool,
            has_stricter_build: STRICTER.iter().any(|it| settings.contains(it)),
            has_braces: has("}[") || listed.iter().any(|id| id.as_str().ends_with('}')),
            keeps_empty_parentheses: has("()["),
        }))
    }

    /// As Surefire has it.
    fn name(&self, name: &str) -> String {
        let name = method_name(name, self.keeps_empty_parentheses);
        // The title of a case, in brackets, stays as it is.
        let (method, case) =
            name.split_at(name.find('[').filter(|_| !name.contains("[]")).unwrap_or(name.len()));
        match self.has_braces {
            true => method.replace('(', "{").replace(')', "}") + case,
            false => name,
        }
    }

    fn launch(&self, run: &mut Run<'_>, first: &str) -> Result<()> {
        provide_scripts(run)?;
        let classes = Vec::from_iter(chosen(self, run.plan).into_keys().map(quote));
        let step = run.test(&format!("/swemill/launch.sh {first} {}", classes.join(" ")))?;
        let cases = reported_cases(run, &step, |it| self.name(it));
        run.record(cases);
        Ok(())
    }
}

fn provide_scripts(run: &mut Run<'_>) -> Result<()> {
    SCRIPTS.iter().try_for_each(|(name, text)| run.shell.provide(name, text.as_bytes()))
}

/// The inner error is what javac has said.
fn compile(run: &mut Run<'_>, folder: &str) -> Result<Result<(), Vec<u8>>> {
    provide_scripts(run)?;
    let step = run.step(&format!("/swemill/compile.sh {folder}"))?;
    run.log.extend(step.output());
    Ok(if step.succeeded { Ok(()) } else { Err(step.output()) })
}

impl InstrumentedRunner for Java {
    fn place<'a>(&'a self, test: &'a TestId) -> (&'a str, &'a str) {
        let class = test.as_str().split([':', '$']).next().unwrap_or_default();
        (class, class)
    }

    fn probe(
        &self,
        _: &str,
        text: &[u8],
        Function { body, .. }: &Function,
        number: usize,
    ) -> Vec<Edit> {
        // Nothing may come before a constructor's call of another.
        let first = lines::words(&text[body.span.clone()]).next().unwrap_or_default();
        let rest =
            text[body.span.clone()].trim_ascii_start().strip_prefix(first).unwrap_or_default();
        let delegates =
            (first == b"super" || first == b"this") && rest.trim_ascii_start().starts_with(b"(");
        let at = body.span.start;
        Vec::from_iter(
            (!delegates).then(|| Edit::replace(at..at, format!("swemill.Probe.reach({number});"))),
        )
    }

    fn is_compiled(&self) -> bool {
        false
    }

    /// The classes that use a changed signature or constant would have to be compiled too.
    fn builds_enough(&self, text: &[u8], edit: &Span) -> bool {
        let Some(tree) = Language::named("java").and_then(|it| it.parse(text)) else {
            return false;
        };
        let innermost = tree.root_node().descendant_for_byte_range(edit.start, edit.end);
        successors(innermost, |it| it.parent()).any(|node| match node.kind() {
            "block" | "constructor_body" | "argument_list" | "lambda_expression" => true,
            "field_declaration" => {
                let declaration = &text[node.byte_range()];
                let Some(sign) = declaration.iter().position(|it| *it == b'=') else {
                    return false;
                };
                let has = |word: &[u8]| lines::words(&declaration[..sign]).any(|it| it == word);
                edit.start > node.start_byte() + sign && (has(b"private") || !has(b"final"))
            }
            _ => false,
        })
    }

    fn is_lenient(&self) -> bool {
        self.has_stricter_build
    }

    fn keeps(&self, path: &Path, is_folder: bool) -> bool {
        path.starts_with("testbed")
            && (is_folder || path.iter().any(|it| it == "target" || it == "build"))
    }

    fn warm_up(&self, run: &mut Run<'_>) -> Result<()> {
        provide_scripts(run)?;
        let command = match self.tool {
            BuildTool::Gradle => {
                format!("{} -Dswemill.record={WARM} || true", gradle::command(run)?)
            }
            BuildTool::Maven => {
                let command = maven::command(run);
                format!("{command} --debug >/tmp/maven.log 2>&1 || true\n/swemill/read_maven.sh")
            }
        };
        run.test(&format!("mkdir -p {WARM}\n{command}"))?;
        run.step("/swemill/record.sh").map(drop)
    }

    fn compile(&self, run: &mut Run<'_>) -> Result<Result<Programs, Vec<Fault>>> {
        let compiled = compile(run, &format!("{WARM}/probed"))?;
        if let Err(output) = compiled {
            return Ok(Err(Fault::all(&ERROR, &output)));
        }
        let unbuilt = run.step(&format!("tr -d '\"' <{WARM}/unbuilt"))?.stdout;
        let unbuilt = String::from_utf8_lossy(&unbuilt).lines().map(str::to_owned).collect();
        Ok(Ok(Programs { unbuilt, ..Programs::default() }))
    }

    fn run_compiled(&self, run: &mut Run<'_>, _: &Programs) -> Result<()> {
        self.launch(run, &format!("{WARM}/probed"))
    }

    fn run_written(&self, run: &mut Run<'_>) -> Result<()> {
        match compile(run, EDITED)? {
            Ok(()) => self.launch(run, EDITED),
            Err(errors) => {
                run.broke("the build", &errors);
                Ok(())
            }
        }
    }

    fn rehearses(&self, _: &Recipe, script: &Script) -> bool {
        script.path.ends_with(".java")
    }

    fn rehearse(&self, run: &mut Run<'_>, script: &Script) -> Result<bool> {
        provide_scripts(run)?;
        run.shell.provide("example.sh", script.command.as_bytes())?;
        let step = run.test("/swemill/rehearse.sh")?;
        run.report.survey.is_stuck = step.ended.is_some();
        Ok(step.succeeded)
    }

    fn survives(
        &self,
        run: &mut Run<'_>,
        _: &[String],
        _: &BTreeSet<TestId>,
    ) -> Result<Option<bool>> {
        if self.has_stricter_build {
            return Ok(None);
        }
        Ok(compile(run, EDITED)?.ok().map(|()| true))
    }
}

#[cfg(test)]
mod tests {
    use swemill_task::InMemory;

    use super::*;

    #[test]
    fn names_are_written_as_the_baselines_surefire_wrote_them() {
        for (listed, reported, name) in [
            ("A::f", "g()", "g"),
            ("A::f(int)[1]", "g(String, int[])[2]", "g(String, int[])[2]"),
            ("A::f{int}[1]", "g(String)[2]", "g{String}[2]"),
            ("A::f{int}[1]", "g[a (b)]", "g[a (b)]"),
            ("A::f[1]", "g()[2]", "g[2]"),
            ("A::f()[1]", "g()[2]", "g()[2]"),
        ] {
            let listed = [TestId(listed.into())].into();
            let java = Java::new(BuildTool::Maven, &Tree::default(), &InMemory, &listed);
            assert_eq!(java.unwrap().unwrap().name(reported), name);
        }
    }

    #[test]
    fn project_with_some_kotlin_has_no_fast_path() {
        for (path, has_one) in
            [("a/src/test/kotlin/A.kt", false), ("buildSrc/src/A.kt", true), ("b/src/A.kt", true)]
        {
            let mut tree = Tree::default();
            tree.write("a/pom.xml", Vec::new());
            tree.write(path, Vec::new());
            let java = Java::new(BuildTool::Maven, &tree, &InMemory, &BTreeSet::new());
            assert_eq!(java.unwrap().is_some(), has_one);
        }
    }

    #[test]
    fn only_what_other_classes_compile_in_needs_the_whole_build() {
        let text = "class A {\n static final int B = 11;\n private static final int C = 12;\n int d = 13;\n \
                    A() { this(14); }\n int e() { return 15; }\n interface F { int G = 16; }\n}";
        let is_enough = |part: &str| {
            let start = text.find(part).unwrap();
            let java = Java::new(BuildTool::Maven, &Tree::default(), &InMemory, &BTreeSet::new());
            java.unwrap().unwrap().builds_enough(text.as_bytes(), &(start..start + part.len()))
        };
        assert!(["12", "13", "14", "15"].into_iter().all(is_enough));
        assert!(!["11", "16", "int e() { return 15; }", "int d = 13;"].into_iter().any(is_enough));
    }
}
