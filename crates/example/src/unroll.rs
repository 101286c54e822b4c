//! Enters a loop with one row of its table, and a helper with the arguments of its call.

use crate::bindings::Value;
use crate::code::Code;
use crate::dialect::Loop;
use crate::names::targets;
use crate::step::Need;
use crate::walk::{DEPTH, Unrolling, Walk, parameters};

impl Walk<'_> {
    /// The rows of a table that is written out.
    pub fn rows(&self, table: &Code) -> Option<Vec<(String, Value)>> {
        let mut text = self.moved_text(table);
        for _ in 0..DEPTH {
            let bare = [".iter()", ".into_iter()", ".copied()", ".cloned()"]
                .iter()
                .fold(text.trim_start_matches('&'), |text, it| text.trim_end_matches(it));
            let code = table.parse_expression(bare.strip_prefix("vec!").unwrap_or(bare))?;
            if code.kind() != "identifier" {
                return self.dialect.parts(self, &code);
            }
            let at = self.steps.iter().rposition(|it| it.defines == [code.raw()])?;
            // A table that is added to has more rows than are written.
            let is_changed = self.steps[at + 1..]
                .iter()
                .any(|it| it.need == Need::IfRelated && it.uses.contains(code.raw()));
            text = self.steps[at].value.as_ref().filter(|_| !is_changed)?.text();
        }
        None
    }

    /// Gives the loop's variables the values of one row. It gives `false` for a loop that has to stay.
    pub fn unroll(&mut self, repeat: &Loop) -> Option<bool> {
        let stays = self.choice.unrolling == Unrolling::Keep && repeat.closer.is_some()
            || repeat.row.is_empty();
        let rows = self.rows(&repeat.table).unwrap_or_default();
        if stays || rows.is_empty() {
            self.kept_rows = if self.kept_rows == 0 { rows.len() } else { self.kept_rows };
            return Some(false);
        }
        let is_numbered = rows[0].0 == "0";
        let text = |(key, value): &(String, Value)| {
            if is_numbered { value.text.clone() } else { format!("f({key}, {})", value.text) }
        };
        let at = self.choice.row.take().or_else(|| {
            self.guess_row(&repeat.body, &Vec::from_iter(rows.iter().map(text)), &self.told())
        });
        let (key, value) = rows.get(at?)?;
        if let Some(pattern) = &repeat.key {
            self.bind_pattern(pattern, key.clone().into(), &repeat.body)?;
        }
        let spread = self
            .parts_of(&repeat.body, &value.text)
            .filter(|it| repeat.spreads && it.first().is_some_and(|it| it.0 == "0"));
        let values =
            spread.map_or(vec![value.clone()], |it| it.into_iter().map(|it| it.1).collect());
        let values =
            values.into_iter().chain(std::iter::repeat(Value::from("undefined".to_owned())));
        let bound = repeat
            .row
            .iter()
            .zip(values)
            .try_for_each(|(pattern, value)| self.bind_pattern(pattern, value, &repeat.body));
        Some(bound.is_some())
    }

    /// Gives a helper's parameters their arguments, and gives its statements.
    pub fn call(&mut self, statement: &Code, function: &Code) -> Option<Vec<Code>> {
        let call = statement.bare();
        let body = function.field("body").filter(|_| self.choice.unrolling != Unrolling::Keep)?;
        let receiver =
            function.field("receiver").and_then(|_| call.field("function")?.field("operand"));
        let arguments = call.arguments().into_iter().filter(|it| it.kind() != "keyword_argument");
        let mut arguments = receiver.into_iter().chain(arguments);
        let mut values = Vec::new();
        for parameter in parameters(function) {
            if ["splat", "rest", "variadic", "spread"]
                .iter()
                .any(|it| parameter.descendants().any(|part| part.kind().contains(it)))
            {
                return None;
            }
            let type_name = parameter.text_of("type");
            let is_plain_type = !type_name.contains(['<', '\'', '&'])
                && !type_name.starts_with("impl")
                && type_name.len() > 1;
            for name in
                targets(&parameter).into_iter().filter(|it| !["self", "cls"].contains(&it.raw()))
            {
                let default = parameter.field("value").or(parameter.field("right"));
                let argument = arguments.next().or(call.keyword(name.raw())).or(default);
                let text = argument.map_or("undefined".to_owned(), |it| self.moved_text(&it));
                values.push((
                    name.text(),
                    Value {
                        text,
                        type_name: if is_plain_type { type_name.clone() } else { String::new() },
                    },
                ));
            }
        }
        self.bindings.clear();
        values.into_iter().for_each(|(name, value)| self.bind(&name, value, &body));
        Some(body.statements())
    }
}
