; The capture names are described in src/code.rs.

[(function_definition name: (_) @.name) (method_declaration name: (_) @.name)] @function
[(class_declaration name: (_) @.name) (trait_declaration name: (_) @.name)] @class

(attribute_list) @skip

(name) @identifier
(namespace_use_declaration) @import
(assignment_expression left: (variable_name (name) @variable))
(simple_parameter name: (_) @parameter)

[(if_statement) (for_statement) (foreach_statement) (while_statement) (conditional_expression) "&&" "||"] @branch
(compound_statement [(expression_statement) (if_statement) (foreach_statement)] @statement)
(compound_statement (expression_statement (assignment_expression left: (_) @.target)) @assignment)
(compound_statement (expression_statement (augmented_assignment_expression)) @assignment)
(compound_statement (if_statement !alternative) @conditional)
(compound_statement (if_statement condition: (_ (binary_expression right: (null))) !alternative) @null_check)
(if_statement body: (compound_statement) @.then . alternative: (else_clause body: (compound_statement) @.else)) @if_else
(if_statement condition: (_ [(variable_name) (function_call_expression) (member_call_expression)] @condition))
(compound_statement [(for_statement) (foreach_statement) (while_statement)] @loop)
(conditional_expression body: (_) @.then alternative: (_) @.else) @ternary
(binary_expression left: (_) @.left operator: _ @.operator right: (_) @.right) @binary
(augmented_assignment_expression operator: _ @compound)
(unary_op_expression "!" argument: (_) @.operand) @negation
[(function_call_expression function: (_) @.callee arguments: (_) @arguments)
 (member_call_expression name: (_) @.callee arguments: (_) @arguments)]
(integer) @number
(boolean) @boolean
(string . (string_content) @.text .) @string
(return_statement (_) @nullable)

[(function_definition body: (_ . (_) @body)) (method_declaration body: (_ . (_) @body))]
