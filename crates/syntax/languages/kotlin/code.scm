; The capture names are described in src/code.rs.

(function_declaration name: (_) @.name) @function
[(class_declaration name: (_) @.name) (object_declaration name: (_) @.name)] @class

[(annotation) (interpolation)] @skip

(identifier) @identifier
(import) @import
(variable_declaration . (identifier) @variable)
(parameter . (identifier) @.name . (_) @.type) @parameter

[(if_expression) (for_statement) (while_statement) (when_entry) "&&" "||"] @branch
(block (assignment) @assignment)
((block (if_expression) @conditional) (#not-match? @conditional "\\belse\\b"))
(if_expression (block) @.then "else" . (block) @.else) @if_else
(if_expression condition: [(identifier) (navigation_expression) (call_expression)] @condition)
(block (for_statement) @loop)
(binary_expression left: (_) @.left operator: _ @.operator right: (_) @.right) @binary
(assignment operator: _ @compound)
(unary_expression "!" argument: (_) @.operand) @negation
(call_expression . (navigation_expression . (_) @.receiver . (identifier) @.name .)) @chain
(number_literal) @number
((identifier) @boolean (#any-of? @boolean "true" "false"))
(string_literal . (string_content) @.text .) @string
((identifier) @break (#eq? @break "break"))
((identifier) @continue (#eq? @continue "continue"))

(function_body (block . (_) @body))
(function_body "=" . (_) @body)
