//! How a failure is put to the model.

use swemill_model::answer::shortened;

use crate::failed::Failed;

/// The bytes of one output, and the files, that the model is shown.
pub const SHOWN: usize = 5000;

pub fn told(failed: &Failed) -> String {
    let (text, mut seen) = (String::from_utf8_lossy(&failed.log), std::collections::HashSet::new());
    let mut lines = Vec::from_iter(
        text.lines()
            .rev()
            .filter(|it| !it.trim().is_empty() && seen.insert(*it))
            .take(60)
            .map(|it| format!("{it:.500}")),
    );
    lines.reverse();
    let log = lines.join("\n");
    format!(
        "{}:\n{}",
        failed.what,
        shortened(if log.is_empty() { &failed.last_lines } else { &log }, SHOWN)
    )
}
