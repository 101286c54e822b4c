; The capture names are described in src/code.rs.

(function_definition (signature [(call_expression . (_) @.name) (_ . (call_expression . (_) @.name))])) @function
(assignment . (call_expression . (_) @.name)) @function

[(signature) (string_interpolation) (macrocall_expression) (curly_expression)] @skip
(assignment . (call_expression) @skip)

(identifier) @identifier
[(assignment . (identifier) @variable) (for_binding . (identifier) @variable)]

[(if_statement) (elseif_clause) (for_statement) (while_statement) (ternary_expression)] @branch
(for_statement (compound_assignment_expression) @assignment)
(if_statement !alternative) @conditional
(if_statement condition: [(identifier) (call_expression)] @condition)
(for_statement) @loop
(ternary_expression . (_) . (_) @.then . (_) @.else .) @ternary
(binary_expression . (_) @.left . (operator) @.operator . (_) @.right .) @binary
(compound_assignment_expression (operator) @compound)
((unary_expression (operator) @_sign . (_) @.operand) @negation (#eq? @_sign "!"))
(call_expression . (_) @.callee (argument_list) @arguments)
(integer_literal) @number
(boolean_literal) @boolean
(string_literal . (content) @.text .) @string
(break_statement) @break
(continue_statement) @continue

(function_definition (signature) . (_) @body)
(assignment . (call_expression) (operator) . (_) @body)
