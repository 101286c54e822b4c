//! `regrade`: grade stored attempts again.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use swemill_environment::EngineKind;
use swemill_gate::CHECKS;
use swemill_store::Workspace;
use swemill_task::counted;

use crate::cli::Regrade;
use crate::events;
use crate::output::Output;

pub fn regrade(
    workspace: &Workspace,
    options: &Regrade,
    engine: EngineKind,
    output: Output,
) -> Result<ExitCode> {
    let ids = super::chosen::tasks(workspace, &options.ids, false)?;
    let (resources, venue) = (options.jobs.resources(workspace), options.cluster.venue(engine)?);
    let (mut all, mut unpaid, mut errors) = (0, 0, 0);
    swemill_pipeline::regrade(resources, &venue, CHECKS, &ids, options.all, |attempt, grade| {
        all += 1;
        unpaid += usize::from(attempt.grade.reward == Some(1) && grade.reward == Some(0));
        errors += usize::from(grade.reward.is_none());
        let mut row = serde_json::to_value(grade)?;
        row["attempt_id"] = json!(attempt.id);
        row["earlier_verdict"] = json!(attempt.grade.verdict);
        output.print(&row, || {
            let cause = grade
                .detail
                .iter()
                .filter(|_| grade.reward.is_none())
                .map(|it| format!("\n    {it}"));
            let verdicts = format!("{} -> {}", attempt.grade.verdict, grade.verdict);
            format!(
                "{}  {:.8}  {verdicts}{}",
                grade.instance_id,
                attempt.id,
                String::from_iter(cause)
            )
        })
    })?;
    events::finish();
    output.remark(&format!(
        "\n{}: {unpaid} no longer paid, {errors} not graded",
        counted(all, "attempt")
    ))?;
    Ok(if errors == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
