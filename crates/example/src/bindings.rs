//! Writes the values of a row, or the arguments of a call, in the place of their variables.

use swemill_syntax::Span;

use crate::code::Code;
use crate::names::{Binds, defined, references};
use crate::pattern::Holes;
use crate::step::{Need, Step};
use crate::walk::{Unrolling, Walk};

/// In bytes. A longer value keeps its variable, and so does one over the first length that is used twice.
const INLINE: (usize, usize) = (40, 120);
/// What can stand beside any operator without brackets.
const TIGHT: &[&str] = &[
    "identifier",
    "call",
    "call_expression",
    "method_invocation",
    "attribute",
    "member_expression",
    "selector_expression",
    "field_access",
    "field_expression",
    "scoped_identifier",
    "subscript",
    "subscript_expression",
    "index_expression",
    "list",
    "tuple",
    "dictionary",
    "set",
    "array",
    "object",
    "array_expression",
    "tuple_expression",
    "macro_invocation",
    "composite_literal",
    "object_creation_expression",
    "parenthesized_expression",
    "list_comprehension",
];

#[derive(Clone, Default)]
pub struct Value {
    pub text: String,
    /// Empty if the value says it.
    pub type_name: String,
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self { text, type_name: String::new() }
    }
}

#[derive(Clone)]
pub struct Binding {
    pub name: String,
    /// `None` if the variable stays.
    pub value: Option<String>,
    /// By the names of fields, or by numbers.
    pub parts: Vec<(String, Value)>,
}

/// The elements of a list as its parts.
pub fn numbered(elements: &[Code]) -> Vec<(String, Value)> {
    elements.iter().enumerate().map(|(at, it)| (at.to_string(), it.text().into())).collect()
}

/// For the lists and records of most languages.
pub fn parts(value: &Code) -> Option<Vec<(String, Value)>> {
    let inner = value.children();
    if value.is(&[
        "reference_expression",
        "parenthesized_expression",
        "as_expression",
        "satisfies_expression",
    ]) {
        return parts(inner.iter().find(|it| it.kind() != "mutable_specifier")?);
    } else if inner.iter().any(|it| it.kind().contains("spread") || it.kind().contains("splat")) {
        return None;
    }
    let field = |pair: &Code| {
        let key = pair.field("key").or(pair.field("field"))?;
        Some((key.unquoted().to_owned(), pair.field("value")?.text().into()))
    };
    match value.kind() {
        "list" | "tuple" | "array" | "array_expression" | "tuple_expression"
        | "array_initializer" | "expression_list"
            if value.field("length").is_none() =>
        {
            Some(numbered(&inner))
        }
        "object" | "dictionary" => inner.iter().map(field).collect(),
        "struct_expression" => value.field("body")?.children().iter().map(field).collect(),
        _ => None,
    }
}

impl Walk<'_> {
    /// Gives a value to the variables of `pattern`, which `scope` uses.
    pub fn bind_pattern(&mut self, pattern: &Code, value: Value, scope: &Code) -> Option<()> {
        let pattern = pattern.field("pattern").unwrap_or(pattern.clone());
        let inner = pattern.children();
        if inner.is_empty() {
            self.bind(pattern.raw(), value, scope);
            return Some(());
        } else if pattern.is(&["reference_pattern", "ref_pattern", "mut_pattern"]) {
            return self.bind_pattern(inner.last()?, value, scope);
        }
        let parts = self.parts_of(scope, &value.text)?;
        for (at, part) in inner.iter().enumerate() {
            let is_keyed = pattern.kind() == "object_pattern";
            let name = part.field("key").or(part.field("left")).unwrap_or(part.clone());
            let key = if is_keyed { name.text() } else { at.to_string() };
            let found = parts.iter().find(|it| it.0 == key).map(|it| it.1.clone());
            let absent =
                || part.field("right").map_or("undefined".to_owned(), |it| it.text()).into();
            let target = part.field("value").or(part.field("left")).unwrap_or(part.clone());
            self.bind_pattern(&target, found.unwrap_or_else(absent), scope)?;
        }
        Some(())
    }

    pub fn parts_of(&self, like: &Code, value: &str) -> Option<Vec<(String, Value)>> {
        self.dialect.parts(self, &like.parse_expression(value)?)
    }

    pub fn bind(&mut self, name: &str, value: Value, scope: &Code) {
        self.bindings.retain(|it| it.name != name);
        if name == "_" || name == value.text {
            return;
        }
        let rules = self.dialect.rules();
        let code = scope.parse_expression(&value.text);
        let is_broken = code.as_ref().is_some_and(|it| !it.is(TIGHT) && it.language() == "python")
            && value.text.contains('\n');
        let text = if is_broken { format!("({})", value.text) } else { value.text };
        let typed = rules.typed_declaration.as_ref().filter(|_| !value.type_name.is_empty());
        let holes = Holes::default().with('V', name).with('A', &text).with('T', &value.type_name);
        let step = Step::of_text(scope, &holes.fill(typed.unwrap_or(&rules.declaration)));
        self.steps.push(Step { need: Need::Never, ..step });

        let is_changed = |it: Code| {
            let own = defined(&it);
            let target = it.field("left").or(it.field("argument")).filter(|_| {
                it.is(&[
                    "augmented_assignment",
                    "augmented_assignment_expression",
                    "compound_assignment_expr",
                    "update_expression",
                ])
            });
            let is_copy = own.value.is_some_and(|it| it.raw() == name);
            own.binds != Binds::Nothing && !is_copy && own.names.iter().any(|it| it.raw() == name)
                || target.is_some_and(|it| it.raw() == name)
        };
        if self.choice.unrolling == Unrolling::Inline && !scope.descendants().any(is_changed) {
            let uses = references(scope).iter().filter(|it| it.raw() == name).count();
            let is_atom = code.as_ref().is_some_and(|it| it.tokens().len() <= 2);
            let is_short =
                !text.contains('\n') && text.len() <= if uses > 1 { INLINE.0 } else { INLINE.1 };
            let parts = code.and_then(|it| self.dialect.parts(self, &it)).unwrap_or_default();
            let value = Some(text).filter(|_| is_short && (is_atom || uses <= 1));
            self.bindings.push(Binding { name: name.to_owned(), value, parts });
        }
    }

    /// The edits that write values in the place of variables.
    pub fn substitutions(&self, code: &Code) -> Vec<(Span, String)> {
        if self.bindings.is_empty() {
            return Vec::new();
        }
        let tokens = code.tokens();
        let own = defined(code).names;
        let substitution = |name: Code| {
            let binding = self.bindings.iter().rev().find(|it| it.name == name.raw())?;
            // A name inside a string is no token.
            let at = tokens.iter().position(|it| *it == name)?;
            let word = |ahead: usize| tokens.get(at + ahead).map_or("", Code::unquoted);
            let width = match (word(1), word(3)) {
                (_, "=") if word(1) == "." => 0,
                (".", _) => 2,
                ("[", "]") if tokens.get(at + 2).is_some_and(|it| it.kind() != "identifier") => 3,
                _ => 0,
            };
            let part = binding.parts.iter().find(|it| width > 0 && it.0 == word(2));
            let (last, text) = match part {
                Some((_, Value { text, type_name }))
                    if !type_name.is_empty() && tokens[at + width].after().starts_with('.') =>
                {
                    (&tokens[at + width], &format!("({type_name})({text})"))
                }
                Some((_, value)) => (&tokens[at + width], &value.text),
                None => (&name, binding.value.as_ref()?),
            };
            let star = usize::from(
                name.language() == "rust"
                    && name.before() == "*"
                    && ["(", ",", "=", "=="].contains(&tokens[at.checked_sub(1)?].before()),
            );
            let first = &tokens[at - star];
            let is_enclosed = ["(", ",", "[", "=", ":=", ":"].contains(&first.before())
                && !last.after().starts_with(['.', '[', '(', '*', '/', '%', '-', '+']);
            let is_tight = code.parse_expression(text).is_some_and(|it| {
                let is_number = text.starts_with(|c: char| c.is_ascii_digit() || c == '-');
                (it.is(TIGHT) || it.tokens().len() == 1 || is_number && it.tokens().len() == 2)
                    && !(is_number && last.after().starts_with('.'))
            });
            let text = match name.kind() {
                "shorthand_property_identifier" => format!("{}: {text}", name.raw()),
                _ if is_enclosed || is_tight => text.clone(),
                _ => format!("({text})"),
            };
            Some((first.span().start..last.span().end, text))
        };
        references(code)
            .into_iter()
            .filter(|it| !own.contains(it))
            .filter_map(substitution)
            .collect()
    }
}
