//! Edits after which a check tells the result that it has got, where its author's form only fails.
//! They demand what the check did, and serve only the search for recorded results.

use swemill_task::CopyEdit;

use super::brackets::Run;
use super::statements::Statement;
use super::{LiteralKind, Reader};
use crate::language::{Pattern, TellingOperand};

/// The variable that takes the result of a call in an `if`.
const RESULT: &str = "swemillResult";

impl Reader<'_> {
    pub(super) fn telling_edits(&self, statements: &[Statement]) -> Vec<CopyEdit> {
        let checks = statements.iter().filter(|it| it.is_check).map(|it| self.code.run(&it.span));
        let edits = |check: Run| {
            let ways = [Self::as_two_values, Self::with_statement, Self::with_printed_operand];
            ways.into_iter().find_map(|way| way(self, &check))
        };
        checks.filter_map(edits).flatten().collect()
    }

    /// Where `condition` is one comparison and nothing else: its operator and its two operands.
    fn comparison(&self, condition: &Run) -> Option<(usize, [Run; 2])> {
        let code = &self.code;
        let is_operator = |at: &usize| {
            code.around[*at] == code.around[condition.start]
                && self.checks().equality_operators.iter().any(|it| it == code.word(*at))
        };
        let at = condition.clone().find(is_operator)?;
        let sides = [condition.start..at, at + 1..condition.end];
        let is_operand = |side: &Run| {
            let is_own = |at: &usize| code.around[*at] == code.around[side.start];
            !side.is_empty()
                && self.operand(&(side.start..side.start), side) == *side
                && side.clone().filter(is_own).all(|at| !["?", "??"].contains(&code.word(at)))
        };
        sides.iter().all(is_operand).then_some((at, sides))
    }

    /// `assert(a == 1)` as `assert.equal(a, 1)`. A compiler can print any value that equals a literal.
    fn as_two_values(&self, check: &Run) -> Option<Vec<CopyEdit>> {
        let code = &self.code;
        let open = check.clone().find(|at| code.is_opening(*at))?;
        let (callee, start) = code.callee(open).filter(|it| it.1 == check.start)?;
        let (operator, sides) = self.comparison(code.elements(open).first()?)?;
        let is_literal = |side: &Run| side.len() == 1 && self.kind_of(side.start).is_some();
        if self.checks().are_compiled() && !sides.iter().any(is_literal) {
            return None;
        }
        let asked = format!("{callee} {}", code.word(operator));
        let call = Pattern::first_expansion(&self.checks().telling_calls, asked.as_bytes())?;
        Some(vec![
            self.edit(code.span(&(start..open)), &call),
            self.edit(code.tokens[operator].span.clone(), ","),
        ])
    }

    /// For C's `assert(a == 1)`, which has no form with two values.
    fn with_printed_operand(&self, check: &Run) -> Option<Vec<CopyEdit>> {
        let (code, calls) = (&self.code, &self.checks().silent_assertion);
        let TellingOperand { number, text } = &self.checks().telling_operand;
        let open = check.clone().find(|at| code.is_opening(*at))?;
        code.callee(open).filter(|it| it.1 == check.start && calls.is_match(it.0.as_bytes()))?;
        // What is compared with zero can be a pointer.
        let is_number = |side: &Run| {
            side.len() <= 2
                && self.kind_of(side.end - 1) == Some(LiteralKind::Number)
                && (side.len() == 1 || code.word(side.start) == "-")
                && code.word(side.start) != "0"
        };
        let beside_number = |argument: &Run| match self.comparison(argument)?.1 {
            [result, other] if is_number(&other) => Some((result, number)),
            [other, result] => is_number(&other).then_some((result, number)),
        };
        let (result, template) = match self.text_comparison(check) {
            Some(comparison) => (comparison.result, text),
            None => code.elements(open).iter().find_map(beside_number)?,
        };
        let ((before, after), span) = (template.split_once("RESULT")?, code.span(&result));
        Some(vec![self.edit(span.start..span.start, before), self.edit(span.end..span.end, after)])
    }

    /// For `if got != 1 { t.Fail() }`, whose block does not name the result.
    fn with_statement(&self, check: &Run) -> Option<Vec<CopyEdit>> {
        let (code, rule) = (&self.code, self.checks().telling_statement.as_ref()?);
        let close = check.end.checked_sub(1).filter(|it| code.word(*it) == "}")?;
        let open = code.partner[close];
        let is_own = |at: &usize| code.around[*at] == code.around[check.start];
        let semicolon = (check.start..open).filter(is_own).rfind(|at| code.word(*at) == ";");
        let has_else = (check.start..open).filter(is_own).any(|at| code.word(at) == "else");
        if code.word(check.start) != "if" || has_else {
            return None;
        }
        let (_, [left, right]) = self.comparison(&(semicolon.unwrap_or(check.start) + 1..open))?;
        let is_told = |name: usize| (open..close).any(|at| code.word(at) == code.word(name));
        let last_name = left.clone().filter(is_own).rfind(|at| code.is_name(*at))?;
        if is_told(last_name)
            || self.is_constant(&left)
            || !code.is_name(left.start)
            || code.word(right.start) == "nil"
        {
            return None;
        }
        let callee = (open..close)
            .filter_map(|at| code.callee(at))
            .find_map(|it| Pattern::first_expansion(std::slice::from_ref(rule), it.0.as_bytes()))?;
        let statement = callee
            .replace("VERB", if code.word(right.start).starts_with('"') { "%q" } else { "%v" });
        let insert = |at, text: &str| self.edit(at..at, text);
        let (operand, inside) = (code.span(&left), code.tokens[open].span.end);
        if left.clone().all(|at| code.is_name(at) || code.word(at) == ".") {
            let name = String::from_utf8_lossy(&self.source.text[operand]);
            return Some(vec![insert(inside, &statement.replace("RESULT", &name))]);
        }
        semicolon.is_none().then(|| {
            vec![
                insert(operand.start, &format!("{RESULT} := ")),
                insert(operand.end, &format!("; {RESULT}")),
                insert(inside, &statement.replace("RESULT", RESULT)),
            ]
        })
    }
}
