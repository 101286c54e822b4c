//! Follows a test down to the check that fails: into its loops, subtests and helpers. What it passes
//! on the way becomes the steps of a draft.

use swemill_task::{Claim, ExampleKind, Relation};

use crate::bindings::Binding;
use crate::code::Code;
use crate::dialect::{Dialect, Shape};
use crate::draft::Draft;
use crate::evidence::ranked;
use crate::names::{Binds, FUNCTIONS, bound_by_header, defined, targets};
use crate::project::{FailingTest, Project};
use crate::step::{Need, Place, Source, Step};

/// How many blocks and helpers it enters.
pub const DEPTH: usize = 16;

/// What becomes of a loop over a table, and of a helper's parameters.
#[derive(Clone, Copy, PartialEq)]
pub enum Unrolling {
    /// One row's values stand in the place of their variables.
    Inline,
    /// The variables stay, and are given one row's values.
    Declare,
    Keep,
}

/// One way to read a test.
#[derive(Clone, Copy)]
pub struct Choice {
    pub kind: ExampleKind,
    pub unrolling: Unrolling,
    /// At the first place where the way is not known: 0 for the best guess, 1 for the next, and so on.
    pub guess: usize,
    /// The row of the first table, if runs have found it.
    pub row: Option<usize>,
}

impl Choice {
    /// The best guess.
    pub fn of(kind: ExampleKind) -> Self {
        Self { kind, unrolling: Unrolling::Inline, guess: 0, row: None }
    }
}

pub struct Walk<'a> {
    pub project: &'a Project<'a>,
    pub dialect: &'static dyn Dialect,
    pub test: &'a FailingTest,
    pub choice: Choice,
    pub steps: Vec<Step>,
    pub bindings: Vec<Binding>,
    /// The test, while the walk is outside it.
    pub target: Option<Code>,
    /// For an example that is a test, the head of that test.
    pub header: String,
    /// Statements to walk in place of the test's own.
    pub written: Option<String>,
    /// The statements of the late hooks that it has passed.
    late_hooks: Vec<Code>,
    is_guess: bool,
    pub kept_rows: usize,
}

impl<'a> Walk<'a> {
    pub fn new(
        project: &'a Project<'a>,
        dialect: &'static dyn Dialect,
        test: &'a FailingTest,
        choice: Choice,
    ) -> Self {
        let (steps, bindings, header) = Default::default();
        Self {
            project,
            dialect,
            test,
            choice,
            steps,
            bindings,
            target: None,
            header,
            written: None,
            late_hooks: Vec::new(),
            is_guess: false,
            kept_rows: 0,
        }
    }

    pub fn draft<'t>(
        project: &Project<'_>,
        dialect: &'static dyn Dialect,
        test: &'t FailingTest,
        choice: Choice,
        written: Option<String>,
    ) -> Option<Draft<'t>> {
        let mut walk = Walk { written, ..Walk::new(project, dialect, test, choice) };
        let imports = dialect.rules().imports.iter();
        walk.steps.extend(imports.map(|(name, text)| Step::import(name, text, Source::Other)));
        let statements = dialect.enter(&mut walk)?;
        let claim = walk.block(&statements, 0)?;
        let Walk { steps, header, is_guess, kept_rows, choice: left, .. } = walk;
        (left.guess == 0).then_some(Draft {
            dialect,
            test,
            kind: choice.kind,
            steps,
            claim,
            header,
            is_guess,
            kept_rows,
            definers: Default::default(),
        })
    }

    pub fn is_script(&self) -> bool {
        self.choice.kind != ExampleKind::Test
    }

    /// All that the runner has said of the failure.
    pub fn told(&self) -> String {
        let values = self.test.failure.parameters.iter().map(|it| &*it.1);
        Vec::from_iter(
            [&*self.test.failure.message, self.test.id.as_str()].into_iter().chain(values),
        )
        .join("\n")
    }

    /// One of some options, which come with the likeliest first.
    pub fn guess(&mut self, order: &[usize]) -> Option<usize> {
        self.is_guess |= order.len() > 1;
        order.get(if order.len() > 1 { std::mem::take(&mut self.choice.guess) } else { 0 }).copied()
    }

    /// The row that `told` is about.
    pub fn guess_row(&mut self, like: &Code, rows: &[String], told: &str) -> Option<usize> {
        let tokens =
            |row: &String| like.parse_expression(row).map(|it| it.tokens()).unwrap_or_default();
        self.guess(&ranked(&Vec::from_iter(rows.iter().map(tokens)), told))
    }

    /// The lines of a file that the failure has passed through, the outermost first.
    fn failing_lines(&self, code: &Code) -> Vec<usize> {
        let path = format!("/{}", code.path());
        let frames = self.test.failure.frames.iter();
        frames.filter(|it| path.ends_with(&format!("/{}", it.0))).map(|it| it.1).collect()
    }

    pub fn fails_in(&self, code: &Code) -> bool {
        self.failing_lines(code).iter().any(|line| code.has_line(*line))
    }

    /// The function of the tests that a statement calls.
    fn helper(&self, statement: &Code) -> Option<Code> {
        let callee = statement.bare().callee()?;
        let name = callee.rsplit(['.', ':']).next()?;
        let is_member = callee.contains('.')
            && !["self.", "this.", "cls."].iter().any(|it| callee.strip_prefix(it) == Some(name));
        let mut origins = self.steps.iter().rev().filter_map(|it| it.origin.clone());
        origins
            .find(|it| {
                let own = defined(it);
                let is_method = own.value.as_ref().is_some_and(|it| it.field("receiver").is_some());
                own.names.first().is_some_and(|it| it.raw() == name) && is_method == is_member
            })
            .and_then(|it| defined(&it).value)
            .filter(|it| it.is(FUNCTIONS))
    }

    pub fn may_check(&self, statement: &Code) -> bool {
        let mentions = |code: &Code| self.dialect.rules().mentions_check.is_match(code.raw());
        mentions(statement)
            || statement
                .descendants()
                .take(200)
                .filter_map(|it| self.helper(&it))
                .any(|it| mentions(&it))
    }

    /// Which of `statements` the test fails in.
    fn failing(&mut self, statements: &[Code]) -> Option<usize> {
        if let Some(at) =
            statements.iter().position(|it| self.target.as_ref().is_some_and(|test| it.holds(test)))
        {
            return Some(at);
        }
        let runs = |at: &usize| {
            !Step::is_function(&statements[*at])
                && !matches!(self.dialect.shape(&statements[*at]), Shape::Hook(_))
        };
        let numbers = Vec::from_iter((0..statements.len()).filter(runs));
        let lines = self.failing_lines(statements.first()?);
        let at_line = lines
            .iter()
            .find_map(|line| numbers.iter().rev().find(|at| statements[**at].has_line(*line)));
        if at_line.is_some() {
            return at_line.copied();
        }
        let checks =
            Vec::from_iter(numbers.iter().copied().filter(|at| self.may_check(&statements[*at])));
        let mut order =
            ranked(&Vec::from_iter(checks.iter().map(|at| statements[*at].tokens())), &self.told());
        if self.project.is_real {
            // What the old tests had already is unlikely to fail.
            let old = self.project.text_in(&self.project.trees.start, statements[0].path());
            order.sort_by_key(|at| old.contains(statements[checks[*at]].raw()));
        }
        match checks.is_empty() {
            true => numbers.last().copied(),
            false => self.guess(&order).map(|at| checks[at]),
        }
    }

    fn block(&mut self, statements: &[Code], depth: usize) -> Option<Claim> {
        let at = self.failing(statements).filter(|_| depth < DEPTH)?;
        let is_file = statements[at]
            .parent()
            .is_some_and(|it| it.parent().is_none() && !it.path().is_empty());
        let first = self.steps.len();
        let is_outside = self.target.as_ref().is_some_and(|it| statements[at].holds(it));
        // All of a file or a group has run before any of its tests does.
        let later = statements[at + 1..].iter().filter(|it| is_outside || Step::is_function(it));
        let (hooks, others): (Vec<_>, Vec<_>) = statements[..at]
            .iter()
            .chain(later)
            .partition(|it| matches!(self.dialect.shape(it), Shape::Hook(_)));
        others.into_iter().for_each(|it| self.earlier(it));
        if is_file {
            self.as_definitions(first);
        }
        hooks.into_iter().for_each(|it| self.earlier(it));
        self.last(&statements[at], depth + 1)
    }

    /// Makes the steps from `first` on those of a file.
    pub fn as_definitions(&mut self, first: usize) {
        for step in self.steps[first..].iter_mut().filter(|it| !it.is_import()) {
            step.place = Place::Definition;
            step.need = match step.need {
                _ if !step.defines.is_empty() => Need::Never,
                Need::Likely => Need::IfRelated,
                need => need,
            };
        }
    }

    /// Adds a statement that runs before the one that fails.
    pub fn earlier(&mut self, statement: &Code) {
        if let Some(imports) = self.dialect.imports(self, statement) {
            return self.steps.extend(imports);
        }
        match self.dialect.shape(statement) {
            Shape::Hook(body) => return body.iter().for_each(|it| self.earlier(it)),
            Shape::LateHook(body) => return self.late_hooks.extend(body),
            Shape::Scope { function: Some(_), .. } => return,
            Shape::Loop(repeat) if repeat.spreads => return,
            _ if leaves_block(statement) => return self.guard(statement),
            _ => {}
        }
        let has_checks = self.may_check(statement);
        for code in self.resolved(statement) {
            for mut step in self.steps_of(&code) {
                let is_local = |name: &String| {
                    self.steps
                        .iter()
                        .any(|it| it.place == Place::Statement && it.defines.contains(name))
                };
                let is_copy = step.value.as_ref().is_some_and(|it| step.defines == [it.raw()]);
                step.need = match step.binds {
                    Binds::Definition if step.text.starts_with('@') => Need::IfRelated,
                    Binds::Definition => Need::Never,
                    _ if step.need == Need::IfRelated => Need::IfRelated,
                    Binds::Nothing if has_checks => Need::Unlikely,
                    Binds::Nothing if step.uses.iter().any(is_local) => Need::IfRelated,
                    Binds::Nothing => Need::Likely,
                    // A value that calls nothing has no effect.
                    _ if step.value.as_ref().is_some_and(|it| {
                        !it.descendants().any(|it| {
                            it.field("arguments").is_some() || it.kind() == "macro_invocation"
                        })
                    }) =>
                    {
                        Need::Never
                    }
                    _ => Need::Unlikely,
                };
                step.origin = Some(statement.clone()).filter(|_| step.is_late());
                // Go's tests copy a loop's variable, for the sake of parallel runs.
                let is_row_copy =
                    defined(statement).value.is_some_and(|it| step.defines == [it.raw()]);
                if !is_copy && !is_row_copy {
                    self.steps.push(step);
                }
            }
        }
    }

    /// What follows `if done { return }` runs only if that condition is false.
    fn guard(&mut self, statement: &Code) {
        let is_guard = statement.field("alternative").is_none()
            && statement.field("initializer").is_none()
            && !self.may_check(statement);
        let resolved = self.resolved(statement).pop().filter(|_| is_guard);
        let Some(condition) = resolved.and_then(|it| Some(it.field("condition")?.bare().text()))
        else {
            return;
        };
        let (head, closer) = match statement.language() {
            "python" => (format!("if not ({condition}):"), ""),
            "go" | "rust" => (format!("if !({condition}) {{"), "}"),
            _ => (format!("if (!({condition})) {{"), "}"),
        };
        self.open_with(statement, &head, closer, Vec::new(), Need::Unlikely);
    }

    /// Keeps the head of a block.
    pub fn open(&mut self, statement: &Code, body: &Code, closer: &str) {
        let edits = self.edits_of(statement);
        let brace = if body.raw().starts_with('{') { " {" } else { "" };
        let head = statement.edited(statement.span().start..body.span().start, edits) + brace;
        let defines = match body.parent().filter(|it| it.is(FUNCTIONS)) {
            Some(function) => {
                parameters(&function).iter().flat_map(targets).map(|it| it.text()).collect()
            }
            None => bound_by_header(statement, body),
        };
        self.open_with(statement, &head, closer, defines, Need::Likely);
    }

    pub fn open_with(
        &mut self,
        like: &Code,
        head: &str,
        closer: &str,
        defines: Vec<String>,
        need: Need,
    ) {
        let filler = &self.dialect.rules().filler;
        let whole = Step::of_text(like, &format!("{head}\n    {filler}\n{closer}"));
        self.bindings.retain(|it| !defines.contains(&it.name));
        self.steps.push(Step {
            text: head.to_owned(),
            place: Place::Opening(closer.to_owned()),
            need,
            uses: whole.uses.iter().filter(|it| !defines.contains(it)).cloned().collect(),
            defines,
            ..whole
        });
    }

    /// The statement in which the test fails.
    fn last(&mut self, statement: &Code, depth: usize) -> Option<Claim> {
        let is_around_test = self.target.as_ref().is_some_and(|it| statement.holds(it));
        if self.target.as_ref() == Some(statement) {
            std::mem::take(&mut self.late_hooks).iter().for_each(|it| self.earlier(it));
        }
        let in_alternative = statement.field("alternative").is_some_and(|it| self.fails_in(&it));
        let is_check =
            || self.rewritten(statement).iter().any(|it| self.dialect.check(it).is_some());
        if !is_around_test && !in_alternative && is_check() {
            return self.end(statement);
        }
        match self.dialect.shape(statement) {
            Shape::Scope { function, body } => {
                if let Some(function) = &function {
                    self.enter_scope(statement, function, parameters(function).first());
                }
                self.block(&body, depth)
            }
            Shape::Branches(before, bodies) if depth < DEPTH => {
                before.inspect(|it| self.earlier(it));
                let at = self.failing(&bodies)?;
                self.block(&bodies[at].statements(), depth)
            }
            Shape::Opening(body, closer) => {
                self.open(statement, &body, closer);
                self.block(&body.statements(), depth)
            }
            Shape::Loop(repeat) => {
                if !self.unroll(&repeat)? {
                    self.open(statement, &repeat.body, repeat.closer?);
                } else if let Some(function) = repeat.body.parent().filter(|_| repeat.spreads) {
                    self.enter_scope(statement, &function, None);
                }
                self.block(&repeat.body.statements(), depth)
            }
            _ => match self
                .helper(statement)
                .filter(|it| self.may_check(it))
                .and_then(|it| self.call(statement, &it))
            {
                Some(body) => self.block(&body, depth),
                None => self.end(statement),
            },
        }
    }

    /// A test's own handle is called `t` from here on. One whose parameters are a row's values has none.
    fn enter_scope(&mut self, statement: &Code, function: &Code, handle: Option<&Code>) {
        let handle = handle.and_then(|it| targets(it).pop()).map(|it| it.text());
        let is_handle = |name: &&String| function.raw().contains(&format!("{name}."));
        if let Some(name) = handle.as_ref().filter(is_handle) {
            self.bindings.push(Binding {
                name: name.clone(),
                value: Some("t".to_owned()),
                parts: Vec::new(),
            });
        }
        let callee = statement.bare().callee().unwrap_or_default();
        let callee = callee.split(['.', '(', '`']).next().unwrap_or_default();
        if ["it", "test", "specify"].contains(&callee) || self.header.is_empty() {
            let handle = handle.map(|it| if is_handle(&&it) { "t".to_owned() } else { it });
            self.header =
                format!("{callee}('the problem', async ({}) => {{", handle.unwrap_or_default());
        }
    }

    fn end(&mut self, statement: &Code) -> Option<Claim> {
        let (steps, mut claim) = self.ending(statement)?;
        if claim.relation == Relation::Runs && self.may_check(statement) {
            claim = Claim { relation: Relation::Holds, ..Claim::default() };
        }
        self.steps.extend(steps);
        self.steps.last_mut()?.need = Need::Always;
        Some(claim)
    }
}

/// With a method's receiver first.
pub fn parameters(function: &Code) -> Vec<Code> {
    let lists = ["receiver", "parameters"].into_iter().filter_map(|it| function.field(it));
    lists.flat_map(|it| it.children()).chain(function.field("parameter")).collect()
}

/// Whether a statement can end the test, or a round of its loop.
fn leaves_block(statement: &Code) -> bool {
    let is_caught = |jump: &Code| {
        let mut around = jump.ancestors().take_while(|it| statement.holds(it));
        around.any(|it| {
            it.is(FUNCTIONS)
                || !jump.kind().starts_with("return")
                    && ["for", "while", "loop", "switch"]
                        .iter()
                        .any(|word| it.kind().contains(word))
        })
    };
    let is_jump = |it: &Code| {
        ["return_", "continue_", "break_"].iter().any(|word| it.kind().starts_with(word))
    };
    statement.descendants().filter(is_jump).any(|it| !is_caught(&it))
}
