; The capture names are described in src/code.rs.

(function_definition name: (_) @.name) @function
[(class_definition name: (_) @.name) (object_definition name: (_) @.name) (trait_definition name: (_) @.name)] @class

[(annotation) (interpolation)] @skip

(identifier) @identifier
(import_declaration) @import
[(val_definition pattern: (identifier) @variable) (var_definition pattern: (identifier) @variable)]
(parameter name: (_) @.name type: (_) @.type) @parameter

[(if_expression) (for_expression) (while_expression) (case_clause)] @branch
(block (assignment_expression) @assignment)
(block (if_expression !alternative) @conditional)
(if_expression consequence: (block) @.then alternative: (block) @.else) @if_else
(if_expression condition: (_ [(identifier) (field_expression) (call_expression)] @condition))
(infix_expression left: (_) @.left operator: (operator_identifier) @.operator right: (_) @.right) @binary
(infix_expression operator: (operator_identifier) @compound)
(prefix_expression "!" (_) @.operand) @negation
(call_expression function: (_) @.callee arguments: (arguments) @arguments)
(call_expression function: (field_expression value: (_) @.receiver field: (_) @.name)) @chain
(integer_literal) @number
(boolean_literal) @boolean

(function_definition body: (_) @body)
