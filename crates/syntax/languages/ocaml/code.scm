; The capture names are described in src/code.rs.

(value_definition (let_binding pattern: (value_name) @.name [(parameter) body: (function_expression)])) @function

[(assert_expression) (attribute)] @skip
(match_case pattern: (_) @skip)

[(value_name) (value_pattern)] @identifier
(value_pattern) @variable

[(if_expression) (match_case) (and_operator) (or_operator)] @branch
(if_expression (then_clause expression: (_) @.then) (else_clause expression: (_) @.else)) @if_else
(infix_expression left: (_) @.left operator: (_) @.operator right: (_) @.right) @binary
((application_expression function: (_) @_name . argument: (_) @.operand .) @negation (#eq? @_name "not"))
(number) @number
(boolean) @boolean
(string . (string_content) @.text .) @string

(let_binding (parameter) body: (_) @body)
(let_binding pattern: (_) . body: (function_expression) @result)
