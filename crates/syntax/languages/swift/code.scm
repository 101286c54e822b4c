; The capture names are described in src/code.rs.

(function_declaration name: (simple_identifier) @.name) @function
(class_declaration name: (_) @.name) @class

(attribute) @skip

(simple_identifier) @identifier
(pattern bound_identifier: (_) @variable)

[(if_statement) (guard_statement) (for_statement) (while_statement) (ternary_expression) "&&" "||"] @branch
(statements (assignment) @assignment)
((statements (if_statement) @conditional) (#not-match? @conditional "\\belse\\b"))
(if_statement (statements) @.then . (else) . (statements) @.else) @if_else
(statements (for_statement) @loop)
(ternary_expression if_true: (_) @.then if_false: (_) @.else) @ternary
(_ lhs: (_) @.left op: _ @.operator rhs: (_) @.right) @binary
(assignment operator: _ @compound)
(prefix_expression operation: (bang) target: (_) @.operand) @negation
(integer_literal) @number
(boolean_literal) @boolean
(line_string_literal . (line_str_text) @.text .) @string
(control_transfer_statement "continue" @continue)

(function_declaration body: (_ (statements) @body))
