//! Writes the checks for an exception or a warning as plain Python.

use swemill_syntax::Span;
use swemill_task::Relation;

use crate::code::Code;
use crate::dialect::Check;
use crate::pattern::Holes;

const RAISES: [&str; 4] = ["raises", "assertRaises", "assertRaisesRegex", "assertRaisesRegexp"];
const WARNS: [&str; 4] = ["warns", "deprecated_call", "assertWarns", "assertWarnsRegex"];

/// The call that says what is expected, and the name that `as` gives to its result.
fn expectation(statement: &Code) -> Option<(Code, String, Option<Code>)> {
    let items = statement.child("with_clause").map(|it| it.children());
    let value = match items.as_deref() {
        Some([item]) => item.field("value")?,
        Some(_) => return None,
        None => statement.bare(),
    };
    let call = if value.kind() == "as_pattern" {
        value.children().into_iter().next()?
    } else {
        value.clone()
    };
    let callee =
        call.callee()?.trim_start_matches("pytest.").trim_start_matches("self.").to_owned();
    (RAISES.contains(&&*callee) || WARNS.contains(&&*callee))
        .then(|| (call, callee, value.field("alias")))
}

pub fn check(statement: &Code) -> Option<Check> {
    let (call, callee, alias) = expectation(statement)?;
    let is_block = statement.kind() == "with_statement";
    let mut arguments =
        call.arguments().into_iter().filter(|it| !is_block || it.kind() != "keyword_argument");
    let kind = match &*callee {
        "deprecated_call" => "DeprecationWarning".to_owned(),
        _ => arguments.next()?.text(),
    };
    let message = if callee.contains("Regex") { arguments.next() } else { call.keyword("match") };
    let body = match is_block {
        true => Vec::from_iter(statement.body().iter().map(Code::text)).join("\n"),
        false => {
            let function = arguments.next()?;
            let rest = Vec::from_iter(arguments.map(|it| it.text())).join(", ");
            match function.field("body").filter(|_| function.kind() == "lambda" && rest.is_empty())
            {
                Some(body) => body.text(),
                None => format!("{}({rest})", function.text()),
            }
        }
    };
    let holes = Holes::default().with('B', &kind).with('C', &body);
    let holes = holes.with('M', &message.as_ref().map(Code::text).unwrap_or_default());
    let holes = holes.with('V', alias.as_ref().map_or("caught", Code::raw));
    if WARNS.contains(&&*callee) {
        let condition = if message.is_some() { " and re.search($M, str(w.message))" } else { "" };
        let template = format!(
            "with warnings.catch_warnings(record=True) as $V:\n    warnings.simplefilter(\"always\")\n    $C\n\
             assert any(issubclass(w.category, $B){condition} for w in $V), f\"got {{[w.message for w in $V]}}\""
        );
        return Some(Check::new(Relation::Warns, holes, &template));
    }
    let mut handler = Vec::from_iter(alias.map(|_| "$V = e"));
    handler.extend(message.map(|_| "assert re.search($M, str(e)), f\"got {e!r}\""));
    let handler = match handler.is_empty() {
        true => ":\n    pass".to_owned(),
        false => format!(" as e:\n    {}", handler.join("\n    ")),
    };
    let template = format!(
        "try:\n    $C\nexcept $B{handler}\nelse:\n    raise AssertionError(\"no exception\")"
    );
    Some(Check::new(Relation::Raises, holes, &template))
}

/// A runner's record of an exception gives way to the exception itself.
pub fn without_wrapper(statement: &Code) -> Vec<(Span, String)> {
    let test = statement
        .ancestors()
        .filter(|it| it.kind() == "function_definition")
        .last()
        .unwrap_or(statement.clone());
    let blocks = test.descendants().filter(|it| it.kind() == "with_statement");
    let records = blocks.filter_map(|it| expectation(&it).filter(|it| RAISES.contains(&&*it.1))?.2);
    let records = Vec::from_iter(records.map(|it| it.text()));
    let edit = |attribute: Code| {
        let record = Some(attribute.text_of("object")).filter(|it| records.contains(it))?;
        match &*attribute.text_of("attribute") {
            "value" | "exception" => Some((attribute.span(), record)),
            "type" => Some((attribute.span(), format!("type({record})"))),
            _ => None,
        }
    };
    statement.descendants().filter(|it| it.kind() == "attribute").filter_map(edit).collect()
}
