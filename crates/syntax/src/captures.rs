//! The capture names that all languages' queries share.

use serde::{Deserialize, Serialize};

/// The capture names of `outline.scm`, with their parts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Capture {
    /// `.name`, `.body`. A loop that makes a test of each row has that test as `.test`.
    Function,
    /// `.body`, and `.name` if it has one: a class, module or the like. One that adds to a type has
    /// `.subject`, and perhaps `.interface`.
    Container,
    /// `.name`: a module whose body is another file.
    Module,
    /// `.name`: any other item that defines one.
    Definition,
    /// `.name`: a macro call, which may define the first name that it is given.
    Invocation,
    /// `.name`: a macro call that makes a function of the block after it.
    Header,
    /// `.inner`: a node that wraps an item together with its decorators.
    Decorated,
    Import,
    /// `.name`: the part of an import that brings one name.
    Binding,
    /// Stands before its item.
    Attribute,
    /// Stands inside its item.
    InnerAttribute,
    Doc,
    InnerDoc,
    Docstring,
    Identifier,
    /// An identifier that refers to no item: a field or keyword.
    Member,
    /// A statement that makes a new variable, whatever else goes by its name.
    Declaration,
    Variable,
    Parameter,
    /// A statement that only checks something.
    Assertion,
}

/// The capture names of `code.scm`, with their parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// `.name`
    Function,
    /// `.name`
    Class,
    /// Code that is never altered: types, decorators, docstrings, assertions.
    Skip,
    Identifier,
    Import,
    /// An identifier where it is given a value.
    Variable,
    /// `.name` and `.type`, in a typed language.
    Parameter,
    /// An argument that cannot change places.
    Pinned,
    /// The first node of a function's body, after any docstring. Its later siblings are the rest.
    Body,
    /// A body that is an expression, where the manifest's `stub` cannot stand.
    Result,
    /// Adds one to the complexity.
    Branch,
    /// A statement that can change places.
    Statement,

    // The rest are an entity's property tags.
    /// The list of a class's bases.
    Bases,
    Method,
    /// `.target`, where removing it could leave a name with no value.
    Assignment,
    /// An `if` with no `else`.
    Conditional,
    NullCheck,
    /// `.then`, `.else`
    IfElse,
    /// A condition that a prefix can negate.
    Condition,
    Loop,
    /// `.body`, of a `try` or `with`.
    Wrapper,
    /// `.then`, `.else`
    Ternary,
    /// `.left`, `.operator`, `.right`
    Binary,
    /// The operator of a compound assignment.
    Compound,
    /// `.operand`
    Negation,
    /// The end of a range or slice.
    Bound,
    /// `.callee`
    Arguments,
    /// `.receiver`, `.name`: a method call.
    Chain,
    Number,
    Boolean,
    /// `.text`
    String,
    Break,
    Continue,
    /// A returned value that null can replace.
    Nullable,
}

impl Kind {
    pub fn is_tag(self) -> bool {
        self >= Self::Bases
    }

    /// Such as `has_null_check`.
    pub fn tag(self) -> String {
        let name = toml::Value::try_from(self).ok();
        format!("has_{}", name.as_ref().and_then(toml::Value::as_str).unwrap_or_default())
    }
}
