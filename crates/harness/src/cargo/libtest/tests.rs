use proptest::prelude::*;
use swemill_task::{Clock, Conditions, Recipe, Report};

use super::*;
use crate::{Shell, TestPlan};

struct NoShell;

impl Shell for NoShell {
    fn provide(&mut self, _: &str, _: &[u8]) -> anyhow::Result<()> {
        unreachable!()
    }

    fn run(&mut self, _: &str) -> anyhow::Result<Step> {
        unreachable!()
    }
}

fn read(step: &Step) -> Report {
    let recipe = "language='rust'\ntoolchain=[]\ntest={runner='cargo',command='x'}\npaths={source=[],tests=[]}";
    let recipe = Recipe::parse(recipe).unwrap();
    let plan = TestPlan {
        is_under_load: false,
        recipe: &recipe,
        conditions: Conditions::STANDARD,
        clock: Clock::TimeZone,
        only: None,
        ignore: &[],
        guarded: &[],
        selection: &Default::default(),
        patience: None,
        warmth: crate::Warmth::Cold,
    };
    let mut shell = NoShell;
    let mut run = Run::new(&mut shell, &plan);
    read_target("t.rs", step, &mut run);
    read_doctests(step, &mut run);
    run.report
}

const LINES: &[&str] = &[
    r#"{ "type": "test", "event": "started", "name": "a" }"#,
    r#"{ "type": "test", "name": "a", "event": "ok" }"#,
    r#"{ "type": "test", "name": "a", "event": "failed", "stdout": "thread 'a' panicked at é:99999999999999999999:1:\n" }"#,
    r#"{ "type": "test", "name": "é - (line )", "event": "failed" }"#,
    r#"{ "type": "test", "name": "é - x (line 0)", "event": "ignored" }"#,
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_bytes_are_read_and_standard_output_alone_never_gives_a_pass(
        lines in prop::collection::vec(prop_oneof![
            prop::sample::select(LINES).prop_map(|line| line.as_bytes().to_vec()),
            any::<Vec<u8>>(),
        ], 0..12),
        report in any::<Vec<u8>>(),
    ) {
        let report = read(&Step { stdout: lines.join(&b'\n'), report, ..Step::default() });
        prop_assert!(!report.passed(&TestId("t.rs::a".into())));
    }
}

#[test]
fn pass_counts_when_the_log_file_has_it_too_or_the_program_has_no_such_option() {
    for report in ["ok a <0.001s>", NO_LOG] {
        let (stdout, report) = (LINES[..2].join("\n").into(), format!("{report}\n").into());
        let step = Step { stdout, report, ..Step::default() };
        assert!(read(&step).passed(&TestId("t.rs::a".into())));
    }
}
