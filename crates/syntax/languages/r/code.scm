; The capture names are described in src/code.rs.

(binary_operator lhs: (identifier) @.name rhs: (function_definition)) @function

(identifier) @identifier
(binary_operator lhs: (identifier) @variable operator: "<-")
(for_statement variable: (_) @variable)
(parameter) @parameter

[(if_statement) (for_statement) (while_statement) "&&" "||"] @branch
(braced_expression (binary_operator lhs: (_) @.target operator: "<-") @assignment)
(braced_expression (if_statement !alternative) @conditional)
(if_statement consequence: (braced_expression) @.then alternative: (braced_expression) @.else) @if_else
(if_statement condition: [(identifier) (call)] @condition)
(braced_expression (for_statement) @loop)
(binary_operator lhs: (_) @.left operator: _ @.operator rhs: (_) @.right) @binary
(unary_operator operator: "!" rhs: (_) @.operand) @negation
(float) @number
[(true) (false)] @boolean
(string content: (_) @.text) @string
(break) @break
(next) @continue

(function_definition body: (braced_expression . (_) @body))
((function_definition body: (_) @body) (#not-match? @body "^[{]"))
