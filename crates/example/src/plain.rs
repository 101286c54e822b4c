//! Writes a test's statements as plain code, which needs no test runner.

use swemill_syntax::Span;
use swemill_task::{Claim, Relation};

use crate::code::Code;
use crate::dialect::Check;
use crate::names::{Binds, outcome_of, references};
use crate::pattern::Tokens;
use crate::step::{Need, Place, Step};
use crate::walk::Walk;

const VARIABLES: [&str; 4] = ["result", "actual", "result", "got"];
/// Expectations are often written with these.
const CONSTANTS: &[&str] = &["Some", "Ok", "Err", "None", "vec", "undefined", "NaN", "Infinity"];

/// In bytes.
const SHORT: usize = 80;

fn claim_of(like: &Code, check: &Check) -> Claim {
    let (actual, inside) = (check.holes.text('A'), check.holes.text('C'));
    let is_comparison = like
        .parse_expression(&actual)
        .is_some_and(|it| it.kind().starts_with("binary") || it.kind().ends_with("_operator"));
    let (relation, actual, expected) = match check.relation {
        Relation::IsTrue if is_comparison => (Relation::Holds, String::new(), actual),
        // Go's conditions say when a check fails, and JavaScript's and Rust's are whole statements.
        Relation::Holds
            if check.is_whole
                || like.language() == "go"
                || check.template.starts_with("assert.") =>
        {
            (Relation::Holds, actual, String::new())
        }
        Relation::Holds if actual.is_empty() => (Relation::Holds, actual, inside),
        Relation::Holds => (Relation::Holds, actual, check.holes.fill(&check.template)),
        relation => {
            (relation, if actual.is_empty() { inside } else { actual }, check.holes.text('B'))
        }
    };
    Claim { relation, actual, expected, ..Claim::default() }
}

impl Walk<'_> {
    /// The edits that write in the values of variables, and let `code` stand outside its file.
    pub fn edits_of(&self, code: &Code) -> Vec<(Span, String)> {
        [self.substitutions(code), self.dialect.moved(self, code)].concat()
    }

    pub fn moved_text(&self, code: &Code) -> String {
        code.edited(code.span(), self.edits_of(code))
    }

    /// A statement with those edits.
    fn moved(&self, statement: &Code) -> Vec<Code> {
        let edits = self.edits_of(statement);
        let is_expression =
            statement.kind().ends_with("_expression") || statement.kind() == "macro_invocation";
        let end = if is_expression && !statement.raw().ends_with('}') {
            &*self.dialect.rules().terminator
        } else {
            ""
        };
        match edits.is_empty() && end.is_empty() {
            true => vec![statement.clone()],
            false => statement.parse(&(statement.edited(statement.span(), edits) + end)),
        }
    }

    /// The same, with the language's rewrites.
    pub fn rewritten(&self, statement: &Code) -> Vec<Code> {
        let rewrite = |code: Code| {
            let text = Tokens::new(&code).rewritten(&self.dialect.rules().rewrites);
            if text == code.text() { vec![code] } else { code.parse(&text) }
        };
        self.moved(statement).into_iter().flat_map(rewrite).collect()
    }

    /// As this kind of example has it.
    pub fn resolved(&self, statement: &Code) -> Vec<Code> {
        if self.is_script() { self.rewritten(statement) } else { self.moved(statement) }
    }

    fn is_dropped(&self, statement: &Code) -> bool {
        let tokens = Tokens::new(statement);
        self.dialect.rules().dropped.iter().any(|it| tokens.fit(it).is_some())
    }

    fn assertion(&self, check: &Check, template: &str) -> String {
        let filled = check.holes.fill(&check.template);
        let verb = if check.holes.text('B').starts_with(['"', '`']) { "%q" } else { "%v" };
        let mut ways = self.dialect.rules().printed.iter();
        let printed = ways.find(|it| check.template.starts_with(it.0)).map_or("$A", |it| it.1);
        let template = template.replace("$A", printed);
        match check.is_whole {
            true => filled,
            false => check.holes.clone().with('C', &filled).with('F', verb).fill(&template),
        }
    }

    /// With each check inside it as a plain one.
    pub fn plain(&self, code: &Code) -> String {
        let rules = self.dialect.rules();
        if !self.is_script() {
            return code.text();
        }
        let is_statement = |it: &Code| {
            let is_arrow_body = it.role() == "body" && it.kind() == "call_expression";
            *it != *code && (it.kind().ends_with("_statement") || is_arrow_body)
        };
        let edit = |it: Code| {
            let text = match rules
                .mentions_check
                .is_match(it.raw())
                .then(|| self.dialect.check(&it))
                .flatten()
            {
                Some(check) => {
                    let is_named = it
                        .parse_expression(&check.holes.text('A'))
                        .is_some_and(|it| it.kind() == "identifier");
                    let template = rules
                        .telling_assertion
                        .as_ref()
                        .filter(|_| is_named)
                        .unwrap_or(&rules.assertion);
                    format!("{}\n{}", check.before, self.assertion(&check, template))
                }
                // A docstring can be what a test is about.
                None if self.is_dropped(&it) && !it.bare().is_string() => rules.filler.clone(),
                None => return None,
            };
            if text.is_empty() {
                return Some((it.span_with_margin(), text));
            }
            let text =
                if it.kind() == "call_expression" { text.trim_end_matches(';') } else { &text };
            Some((it.span(), text.trim_start().to_owned()))
        };
        code.edited(code.span(), code.descendants().filter(is_statement).filter_map(edit).collect())
    }

    /// The steps of a resolved statement that comes before the failing one. A check keeps only its effects.
    pub fn steps_of(&self, code: &Code) -> Vec<Step> {
        let rules = self.dialect.rules();
        let rewritten =
            if self.is_script() { Some(code.clone()) } else { self.rewritten(code).pop() };
        let rewritten = rewritten.as_ref().unwrap_or(code);
        if self.is_dropped(rewritten) && (self.is_script() || !code.raw().contains("end(")) {
            return Vec::new();
        }
        let condition = code.field("condition").filter(|_| code.field("alternative").is_none());
        if condition.is_some_and(|it| {
            ["None", "False", "false", "null", "undefined"].contains(&it.bare().raw())
        }) {
            return Vec::new();
        }
        let check = self.dialect.check(rewritten).map(|it| self.oriented(code, it));
        // A call that is only checked for an error is made for its effect.
        let is_for_effect = check
            .as_ref()
            .is_some_and(|it| [Relation::Succeeds, Relation::Runs].contains(&it.relation))
            || code.raw().contains("(&")
            || code.raw().contains(", &");
        let texts = match check {
            Some(check) if check.is_whole && self.is_script() => {
                let is_failure = check.relation == Relation::Holds;
                vec![
                    check.before.clone(),
                    if is_failure { String::new() } else { self.assertion(&check, "") },
                ]
            }
            Some(check) => {
                let actual = check.holes.text('A');
                let is_call =
                    code.parse_expression(&actual).is_some_and(|it| it.bare().callee().is_some());
                vec![check.before, if is_call { actual + &rules.terminator } else { String::new() }]
            }
            None => vec![self.plain(code)],
        };
        let step = |text: &String| {
            let mut step =
                if *text == code.text() { Step::of(code) } else { Step::of_text(code, text) };
            if step.binds == Binds::Nothing && code.language() == "python" {
                step.defines = crate::python::defined_inside(&code.parse(text));
            }
            step.need =
                if is_for_effect && step.value.as_ref().is_none_or(|it| it.callee().is_some()) {
                    Need::IfRelated
                } else {
                    Need::Never
                };
            step
        };
        texts.iter().filter(|it| !it.is_empty()).map(step).collect()
    }

    /// Tests give the two sides of an equation in either order.
    fn oriented(&self, like: &Code, mut check: Check) -> Check {
        let weight = |letter| {
            let Some(code) = like.parse_expression(&check.holes.text(letter)) else { return 0 };
            let is_expectation = code.callee().is_none()
                && ["expect", "want"].iter().any(|it| {
                    code.raw().to_lowercase().split('.').any(|part| part.starts_with(it))
                });
            let names = references(&code).into_iter().filter(|it| !CONSTANTS.contains(&it.raw()));
            let weight = |name: Code| {
                let step =
                    self.steps.iter().rev().find(|it| it.defines.iter().any(|it| it == name.raw()));
                let is_constant = step.is_some_and(|it| {
                    !it.is_import()
                        && it.value.as_ref().is_some_and(|it| {
                            references(it).is_empty() && it.field("arguments").is_none()
                        })
                });
                usize::from(
                    !is_constant
                        && !is_expectation
                        && (step.is_some() || self.project.vocabulary.has(name.raw())),
                )
            };
            let calls_library = code
                .tokens()
                .iter()
                .any(|it| it.after().starts_with('(') && self.project.vocabulary.has(it.raw()));
            names.map(weight).max().unwrap_or_default()
                + usize::from(calls_library && !is_expectation)
        };
        let is_symmetric = [Relation::Equals, Relation::Differs].contains(&check.relation);
        let has_names = |letter| {
            let code = like.parse_expression(&check.holes.text(letter));
            // The type of a Go value that is written out is no part of that value.
            let code = code.map(|it| {
                it.field("body").filter(|_| it.kind() == "composite_literal").unwrap_or(it)
            });
            let is_name =
                |it: &Code| it.kind().contains("identifier") && !CONSTANTS.contains(&it.raw());
            code.is_none_or(|it| it.tokens().iter().any(is_name))
        };
        let is_written_out = !has_names('A') && check.holes.0.contains_key(&'B') && has_names('B');
        if is_symmetric && (weight('A') == 0 && weight('B') > 0 || is_written_out) {
            let holes = &mut check.holes.0;
            if let (Some(first), Some(second)) = (holes.remove(&'A'), holes.remove(&'B')) {
                holes.extend([('A', second), ('B', first)]);
            }
        }
        check
    }

    /// The short literal that a variable has just been given.
    fn constant(&self, name: &str) -> Option<String> {
        let step =
            self.steps.iter().rev().find(|it| it.defines == [name] || it.uses.contains(name))?;
        let value = step.value.as_ref().filter(|it| {
            step.defines == [name] && references(it).is_empty() && it.tokens().len() == 1
        })?;
        Some(value.text())
            .filter(|it| it.len() <= SHORT && (value.is_string() || !step.text.starts_with("var ")))
    }

    /// The last steps of an example, and what they demand.
    pub fn ending(&self, statement: &Code) -> Option<(Vec<Step>, Claim)> {
        let rules = self.dialect.rules();
        let mut codes = self.resolved(statement);
        let code = codes.pop()?;
        let mut steps = Vec::from_iter(codes.iter().flat_map(|it| self.steps_of(it)));
        let awaited = |text: String| match text.strip_prefix("return ") {
            Some(rest) if code.language() == "python" => rest.to_owned(),
            Some(rest) => format!("await {rest}"),
            None => text,
        };
        let Some(check) = self.dialect.check(&self.rewritten(statement).pop()?) else {
            let actual = outcome_of(&code);
            let is_expression = code.parse_expression(&actual.text()).is_some();
            steps.push(Step::of_text(&code, &awaited(self.plain(&code))));
            return Some((
                steps,
                Claim {
                    actual: if is_expression { actual.text() } else { String::new() },
                    ..Claim::default()
                },
            ));
        };
        let mut check = self.oriented(&code, check);
        check.holes.0.extend(
            check
                .holes
                .0
                .get(&'N')
                .or(check.holes.0.get(&'S'))
                .cloned()
                .filter(|_| !check.holes.0.contains_key(&'B'))
                .map(|it| ('B', it)),
        );
        if let Some(value) = self.constant(&check.holes.text('B')).filter(|_| self.is_script()) {
            check.holes = check.holes.with('B', &value);
        }
        let (actual, claim) = (check.holes.text('A'), claim_of(&code, &check));
        if !self.is_script() {
            steps.push(Step::of_text(&code, &awaited(code.text())));
            return Some((steps, claim));
        }
        steps.extend((!check.before.is_empty()).then(|| Step::of_text(&code, &check.before)));
        let telling =
            rules.telling_assertion.as_ref().filter(|_| !actual.is_empty() && !check.is_whole);
        let is_named = actual.chars().all(|it| it.is_alphanumeric() || "_.".contains(it));
        if telling.is_some() && !is_named {
            let is_free = |name: &&&str| {
                self.steps.iter().all(|it| {
                    it.place == Place::Definition && it.is_late()
                        || !it.defines.iter().any(|it| it == **name)
                }) && !code.tokens().iter().any(|it| it.raw() == **name)
            };
            let name = VARIABLES
                .iter()
                .cycle()
                .skip(self.project.seed / 5 % VARIABLES.len())
                .take(VARIABLES.len())
                .find(is_free)
                .unwrap_or(&"outcome");
            steps.push(Step::of_text(
                &code,
                &check.holes.clone().with('V', name).fill(&rules.declaration),
            ));
            check.holes = check.holes.with('A', name);
        }
        let mut assertion = self.assertion(&check, telling.unwrap_or(&rules.assertion));
        // The status of a command that was run in this process says little without its exception.
        let run = actual
            .strip_suffix(".exit_code")
            .filter(|_| is_named && self.steps.iter().any(|it| it.words.contains("invoke")));
        if let (Some(run), Some(start)) = (run, assertion.strip_suffix('"')) {
            assertion = format!("{start} ({{{run}.exception!r}})\"");
        }
        steps.push(Step::of_text(&code, &assertion));
        Some((steps, claim))
    }
}
