; The capture names are described in src/code.rs.

(function_declaration signature: (_ name: (_) @.name)) @function
(method_declaration signature: (_ (function_signature name: (_) @.name))) @function
(class_declaration name: (_) @.name) @class

[(annotation) (assert_statement) (template_substitution)] @skip

(identifier) @identifier
(initialized_variable_declaration name: (identifier) @variable)
(for_statement name: (identifier) @variable)
(formal_parameter (type) @.type name: (_) @.name) @parameter

[(if_statement) (for_statement) (while_statement) (conditional_expression) "&&" "||"] @branch
(block (expression_statement (assignment_expression)) @assignment)
(block (if_statement !alternative) @conditional)
(if_statement consequence: (block) @.then alternative: (block) @.else) @if_else
(block (for_statement) @loop)
(conditional_expression consequence: (_) @.then alternative: (_) @.else) @ternary
[(additive_expression . (_) @.left . operator: (_) @.operator . (_) @.right .)
 (multiplicative_expression . (_) @.left . operator: (_) @.operator . (_) @.right .)
 (relational_expression . (_) @.left . operator: (_) @.operator . (_) @.right .)
 (equality_expression . (_) @.left . operator: (_) @.operator . (_) @.right .)
 (logical_and_expression . (_) @.left "&&" @.operator (_) @.right .)
 (logical_or_expression . (_) @.left "||" @.operator (_) @.right .)] @binary
(assignment_expression operator: _ @compound)
(unary_expression operator: (negation_operator) . (_) @.operand) @negation
(call_expression function: (_) @.callee arguments: (_) @arguments)
(call_expression function: (member_expression object: (_) @.receiver property: (_) @.name)) @chain
(decimal_integer_literal) @number
[(true) (false)] @boolean
(block . (break_statement "break" @break) .)
(continue_statement "continue" @continue)

(function_body (block . (_) @body))
(function_body "=>" . (_) @result)
