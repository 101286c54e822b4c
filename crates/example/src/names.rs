//! Finds the names that a statement defines, and those that it takes from outside.

use std::collections::BTreeSet;

use crate::code::Code;

pub const FUNCTIONS: &[&str] = &[
    "function_definition",
    "lambda",
    "function_declaration",
    "generator_function_declaration",
    "function_expression",
    "generator_function",
    "arrow_function",
    "method_definition",
    "method_declaration",
    "func_literal",
    "function_item",
    "closure_expression",
    "lambda_expression",
    "constructor_declaration",
];
const TYPES: &[&str] = &[
    "class_definition",
    "class_declaration",
    "type_alias_declaration",
    "interface_declaration",
    "enum_declaration",
    "record_declaration",
    "struct_item",
    "enum_item",
    "type_item",
    "trait_item",
    "macro_definition",
    "mod_item",
    "type_spec",
    "type_alias",
];
const NAMES: &[&str] = &[
    "identifier",
    "type_identifier",
    "package_identifier",
    "shorthand_property_identifier",
    "shorthand_property_identifier_pattern",
];

/// How a statement gives its names their values.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Binds {
    #[default]
    Nothing,
    /// As a function or a type, whose body looks its names up when it runs.
    Definition,
    Declaration,
    Assignment,
}

#[derive(Clone, Default)]
pub struct Defined {
    pub binds: Binds,
    pub names: Vec<Code>,
    /// What the names are given.
    pub value: Option<Code>,
}

/// The names in the left side of an assignment, or in a list of parameters.
pub fn targets(pattern: &Code) -> Vec<Code> {
    const PARTS: &[&str] = &[
        "attribute",
        "subscript",
        "member_expression",
        "subscript_expression",
        "selector_expression",
        "index_expression",
        "field_expression",
        "field_access",
        "array_access",
        "unary_expression",
    ];
    let is_target = |name: &Code| {
        let mut around =
            [name.clone()].into_iter().chain(name.ancestors()).take_while(|it| pattern.holds(it));
        around.all(|it| {
            let is_default = ["value", "right"].contains(&it.role())
                && it.parent().is_some_and(|it| it.kind() != "pair_pattern");
            !it.is(PARTS) && (it == *pattern || it.role() != "type" && !is_default)
        })
    };
    let names = pattern.descendants().filter(|it| it.is(NAMES) && it.kind() != "type_identifier");
    names.filter(is_target).collect()
}

pub fn defined(statement: &Code) -> Defined {
    let inner = statement.field("definition").or(statement.field("declaration"));
    let code = inner.unwrap_or_else(|| match statement.kind() {
        "expression_statement" => statement.bare(),
        _ => statement.clone(),
    });
    let of = |binds, left: Vec<Code>, value: Option<Code>| {
        let names = Vec::from_iter(left.iter().flat_map(targets));
        let binds = if names.is_empty() { Binds::Nothing } else { binds };
        Defined {
            binds,
            names,
            value: value.map(|it| if it.kind() == "expression_list" { it.bare() } else { it }),
        }
    };
    match code.kind() {
        "assignment" | "assignment_expression" | "assignment_statement"
            if code.field("operator").is_none_or(|it| it.raw() == "=") =>
        {
            of(Binds::Assignment, code.fields("left"), code.field("right"))
        }
        "short_var_declaration" => of(Binds::Declaration, code.fields("left"), code.field("right")),
        "let_declaration" => of(Binds::Declaration, code.fields("pattern"), code.field("value")),
        "const_item" | "static_item" => {
            of(Binds::Declaration, code.fields("name"), code.field("value"))
        }
        "lexical_declaration"
        | "variable_declaration"
        | "local_variable_declaration"
        | "field_declaration"
        | "var_declaration"
        | "const_declaration" => {
            let parts = code.child("var_spec_list").unwrap_or(code).children();
            let parts = Vec::from_iter(
                parts
                    .into_iter()
                    .filter(|it| it.is(&["variable_declarator", "var_spec", "const_spec"])),
            );
            let value = parts.first().filter(|_| parts.len() == 1).and_then(|it| it.field("value"));
            of(Binds::Declaration, parts.iter().flat_map(|it| it.fields("name")).collect(), value)
        }
        "type_declaration" => {
            let names = code.children().iter().flat_map(|it| it.fields("name")).collect();
            Defined {
                binds: Binds::Definition,
                names,
                value: code.children().pop().and_then(|it| it.field("type")),
            }
        }
        _ if (code.is(FUNCTIONS) || code.is(TYPES)) && code.field("name").is_some() => {
            Defined { binds: Binds::Definition, names: code.fields("name"), value: Some(code) }
        }
        _ => Defined::default(),
    }
}

/// What a statement works out. In `a[key] = value`, the storing is a part of that.
pub fn outcome_of(statement: &Code) -> Code {
    let own = defined(statement);
    let calls = |it: &Code| it.descendants().any(|it| it.field("arguments").is_some());
    own.value.filter(|it| !own.names.is_empty() || calls(it)).unwrap_or(statement.bare())
}

/// Whether a name stands for a variable, a function or a type, and not for a member or a key.
fn is_reference(name: &Code) -> bool {
    let parent = name.parent();
    let is_in = |kinds: &[&str]| parent.as_ref().is_some_and(|it| it.is(kinds));
    let is_key = name.after().starts_with(':')
        && !name.after().starts_with("::")
        && (is_in(&["token_tree"])
            || is_in(&["literal_element"])
                && name.ancestors().nth(3).is_none_or(|it| it.child("map_type").is_none()));
    let is_keyword = name.role() == "name" && is_in(&["keyword_argument"]);
    name.is(NAMES) && ![".", "::", "?.", "$"].contains(&name.before()) && !is_keyword && !is_key
}

/// The names that a function has for its own.
fn locals(function: &Code) -> BTreeSet<String> {
    let parameters = ["parameters", "parameter", "receiver", "result"].map(|it| function.field(it));
    let mut names = Vec::from_iter(parameters.iter().flatten().flat_map(targets));
    let mut outer = BTreeSet::new();
    for code in function.descendants().skip(1) {
        let own = defined(&code);
        if own.binds != Binds::Assignment || function.language() == "python" {
            names.extend(own.names);
        }
        if code.is(&["for_statement", "for_in_statement", "range_clause", "for_expression"]) {
            names.extend(code.field("left").or(code.field("pattern")).iter().flat_map(targets));
        } else if code.is(&["global_statement", "nonlocal_statement"]) {
            outer.extend(code.children().iter().map(Code::text));
        }
    }
    &BTreeSet::from_iter(names.iter().map(|it| it.raw().to_owned())) - &outer
}

/// The places at which `code` names something that no function in it has for its own.
pub fn references(code: &Code) -> Vec<Code> {
    let functions = Vec::from_iter(
        code.descendants().filter(|it| it.is(FUNCTIONS)).map(|it| (locals(&it), it)),
    );
    let is_local = |name: &Code| {
        functions
            .iter()
            .any(|(locals, function)| function.holds(name) && locals.contains(name.raw()))
    };
    code.descendants().filter(|it| is_reference(it) && !is_local(it)).collect()
}

/// The names that a loop or a `with` gives its body.
pub fn bound_by_header(statement: &Code, body: &Code) -> Vec<String> {
    let header = statement.descendants().take_while(|it| it.span().start < body.span().start);
    let is_pattern = |it: &Code| {
        it.kind() == "as_pattern_target"
            || ["left", "pattern", "name"].contains(&it.role())
                && it.parent().is_some_and(|it| {
                    it.kind().contains("for_")
                        || it.is(&[
                            "range_clause",
                            "short_var_declaration",
                            "variable_declarator",
                            "resource",
                        ])
                })
    };
    header.filter(is_pattern).flat_map(|it| targets(&it)).map(|it| it.text()).collect()
}
