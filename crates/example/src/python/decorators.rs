//! Turns what other decorators than pytest's do for a test into steps of its own.

use crate::code::Code;
use crate::step::{Need, Step};

/// Their calls serve as contexts too.
const CONTEXTS: [&str; 6] =
    ["freeze_time", "travel", "override_settings", "modify_settings", "use_cassette", "mock_aws"];

fn last_name(mark: &Code) -> String {
    let name = mark.callee().unwrap_or(mark.text());
    name.rsplit('.').next().unwrap_or_default().to_owned()
}

/// The head of a `with` that does what a decorator does.
pub fn as_context(mark: &Code) -> Option<String> {
    let call = if mark.callee().is_some() { "" } else { "()" };
    match mark.raw() {
        "responses.activate" => Some("with responses.mock:".to_owned()),
        text => CONTEXTS.contains(&&*last_name(mark)).then(|| format!("with {text}{call}:")),
    }
}

/// The table of a decorator of parameterized, ddt or absl.
pub fn rows(mark: &Code) -> Option<Code> {
    let arguments = mark.arguments();
    match &*last_name(mark) {
        "expand" => arguments.first().cloned(),
        "data" | "parameters" => mark.parse_expression(&format!(
            "[{}]",
            Vec::from_iter(arguments.iter().map(Code::text)).join(", ")
        )),
        _ => None,
    }
}

/// The steps that start each `patch`. The test's first `parameters` are those mocks, and are taken out.
pub fn mocks(marks: &[Code], parameters: &mut Vec<String>) -> Vec<Step> {
    let mut patches = Vec::from_iter(
        marks.iter().filter(|it| it.callee().is_some_and(|it| it.contains("patch"))),
    );
    // The decorator that is nearest to the function gives the first, and those of its class the last.
    patches.sort_by_key(|it| std::cmp::Reverse(it.span().start));
    let step = |mark: &Code| {
        let given = mark.arguments().iter().filter(|it| it.kind() != "keyword_argument").count();
        let makes_mock = mark.keyword("new").is_none()
            && matches!((&*last_name(mark), given), ("patch", 1) | ("object", 2));
        let name = (makes_mock && !parameters.is_empty()).then(|| parameters.remove(0) + " = ");
        let text = format!("{}{}.start()", name.unwrap_or_default(), mark.text());
        Step { need: Need::Likely, ..Step::of_text(mark, &text) }
    };
    patches.into_iter().map(step).collect()
}
