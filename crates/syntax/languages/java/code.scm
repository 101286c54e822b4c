; The capture names are described in src/code.rs.

[(method_declaration name: (_) @.name) (constructor_declaration name: (_) @.name)] @function
[(class_declaration name: (_) @.name) (enum_declaration name: (_) @.name)
 (record_declaration name: (_) @.name)] @class
((class_body (method_declaration) @method) (#match? @method "^@Override"))

[(annotation) (assert_statement) (switch_label)] @skip
(while_statement condition: (_ (true) @skip))

[(identifier) (type_identifier)] @identifier
(import_declaration) @import
(variable_declarator name: (identifier) @variable)
(enhanced_for_statement name: (identifier) @variable)
(formal_parameter type: (_) @.type name: (_) @.name) @parameter

[(if_statement) (for_statement) (enhanced_for_statement) (while_statement) (switch_label)
 (catch_clause) (ternary_expression) "&&" "||"] @branch
(block [(expression_statement) (if_statement) (for_statement) (enhanced_for_statement)] @statement)
(block (expression_statement [(assignment_expression) (update_expression)]) @assignment)
(block (if_statement !alternative) @conditional)
(block (if_statement condition: (_ (binary_expression right: (null_literal))) !alternative) @null_check)
(if_statement consequence: (block) @.then alternative: (block) @.else) @if_else
(if_statement condition: (_ [(identifier) (field_access) (method_invocation)] @condition))
(block [(for_statement) (enhanced_for_statement)] @loop)
(ternary_expression consequence: (_) @.then alternative: (_) @.else) @ternary
(binary_expression left: (_) @.left operator: _ @.operator right: (_) @.right) @binary
(assignment_expression operator: _ @compound)
(unary_expression "!" operand: (_) @.operand) @negation
(method_invocation name: (_) @.callee arguments: (_) @arguments)
(method_invocation object: (_) @.receiver name: (_) @.name) @chain
(decimal_integer_literal) @number
[(true) (false)] @boolean
(string_literal . (string_fragment) @.text .) @string
(block . (break_statement "break" @break) .)
(continue_statement "continue" @continue)
(return_statement [(object_creation_expression) (string_literal)] @nullable)

(method_declaration body: (_ . (_) @body))
