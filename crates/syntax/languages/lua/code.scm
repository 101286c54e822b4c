; The capture names are described in src/code.rs.

(function_declaration name: (_) @.name) @function
(assignment_statement (variable_list . name: (_) @.name) (expression_list . (function_definition))) @function

(identifier) @identifier
(variable_declaration (assignment_statement (variable_list (identifier) @variable)))
(for_generic_clause (variable_list (identifier) @variable))
(parameters (identifier) @parameter)

[(if_statement) (elseif_statement) (for_statement) (while_statement) "and" "or"] @branch
(block (assignment_statement) @assignment)
(block (if_statement !alternative) @conditional)
(block (if_statement condition: (binary_expression right: (nil)) !alternative) @null_check)
(if_statement consequence: (_) @.then . alternative: (else_statement body: (_) @.else)) @if_else
(if_statement condition: [(identifier) (dot_index_expression) (function_call)] @condition)
(block [(for_statement) (while_statement)] @loop)
(binary_expression left: (_) @.left operator: _ @.operator right: (_) @.right) @binary
(unary_expression "not" operand: (_) @.operand) @negation
(function_call name: (_) @.callee arguments: (_) @arguments)
(function_call name: (method_index_expression table: (_) @.receiver method: (_) @.name)) @chain
(number) @number
[(true) (false)] @boolean
(string content: (_) @.text) @string

[(function_declaration body: (_) @body) (function_definition body: (_) @body)]
