; The capture names are described in src/code.rs.

[(method_declaration name: (_) @.name) (constructor_declaration name: (_) @.name)
 (property_declaration name: (_) @.name)] @function
[(class_declaration name: (_) @.name) (struct_declaration name: (_) @.name)] @class

[(attribute_list) (constant_pattern) (interpolation)] @skip

(identifier) @identifier
(variable_declarator name: (identifier) @variable)
(foreach_statement left: (identifier) @variable)
(parameter type: (_) @.type name: (_) @.name) @parameter

[(if_statement) (for_statement) (foreach_statement) (while_statement) (conditional_expression) "&&" "||"] @branch
(block [(expression_statement) (if_statement) (for_statement) (foreach_statement)] @statement)
(block (expression_statement (assignment_expression)) @assignment)
(block (if_statement !alternative) @conditional)
(block (if_statement condition: (binary_expression right: (null_literal)) !alternative) @null_check)
(if_statement consequence: (block) @.then alternative: (block) @.else) @if_else
(if_statement condition: [(identifier) (member_access_expression) (invocation_expression)] @condition)
(block [(for_statement) (foreach_statement)] @loop)
(conditional_expression consequence: (_) @.then alternative: (_) @.else) @ternary
(binary_expression left: (_) @.left operator: _ @.operator right: (_) @.right) @binary
(assignment_expression operator: _ @compound)
(prefix_unary_expression "!" (_) @.operand) @negation
(invocation_expression function: (member_access_expression expression: (_) @.receiver name: (_) @.name)) @chain
(integer_literal) @number
(boolean_literal) @boolean
(string_literal . (string_literal_content) @.text .) @string
(block . (break_statement "break" @break) .)
(continue_statement "continue" @continue)

(method_declaration body: (block . (_) @body))
(arrow_expression_clause (_) @result)
