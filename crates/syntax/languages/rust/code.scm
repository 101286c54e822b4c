; The capture names are described in src/code.rs.

(function_item name: (_) @.name) @function

[(attribute_item) (macro_definition) (array_type) (type_arguments) (range_pattern)
 (function_modifiers)] @skip
(field_expression field: (integer_literal) @skip)
(array_expression length: (_) @skip)
((macro_invocation macro: (_) @_name) @skip
 (#match? @_name "assert|cfg|env|include|concat|panic|unreachable|todo|unimplemented|asm"))

(identifier) @identifier
(use_declaration) @import
(let_declaration pattern: (identifier) @variable)
(for_expression pattern: (identifier) @variable)
(tuple_pattern (identifier) @variable)
(tuple_struct_pattern "(" (identifier) @variable)
(closure_parameters (identifier) @variable)
(parameter pattern: (identifier) @variable)
(parameter pattern: (identifier) @.name type: (_) @.type) @parameter

[(if_expression) (for_expression) (while_expression) (loop_expression) (match_arm) "&&" "||"] @branch

(let_declaration) @statement
((expression_statement) @statement
 (#match? @statement "(^(for|while)\\b|;$)")
 (#not-match? @statement "^(return|break|continue)\\b"))
(expression_statement [(assignment_expression) (compound_assignment_expr)]) @assignment
(expression_statement (if_expression !alternative)) @conditional
((expression_statement (if_expression condition: (_) @_test !alternative)) @null_check
 (#match? @_test "\\.is_(none|some|null)\\(\\)$"))
((if_expression condition: (_) @_test consequence: (_) @.then alternative: (else_clause (block) @.else)) @if_else
 (#not-match? @_test "\\blet\\b"))
(if_expression condition: [(identifier) (field_expression) (call_expression)] @condition)
(expression_statement [(for_expression) (while_expression)]) @loop
((let_declaration
   value: (if_expression
     condition: (_) @_test
     consequence: (block . (_) @.then .)
     alternative: (else_clause (block . (_) @.else .))) @ternary)
 (#not-match? @_test "\\blet\\b")
 (#not-match? @ternary ";"))

(binary_expression left: (_) @.left operator: _ @.operator right: (_) @.right) @binary
(for_expression value: (range_expression . (_) @.left . _ @.operator . (_) @.right) @binary)
(compound_assignment_expr operator: _ @compound)
(unary_expression "!" (_) @.operand) @negation
(index_expression (range_expression (identifier) @bound))

(call_expression function: (_) @.callee arguments: (_) @arguments)
(call_expression function: (field_expression value: (_) @.receiver field: (_) @.name)) @chain

(integer_literal) @number
(boolean_literal) @boolean
(string_literal . (string_content) @.text .) @string
((break_expression) @break (#eq? @break "break"))
((continue_expression) @continue (#eq? @continue "continue"))
((return_expression (call_expression) @nullable) (#match? @nullable "^Some\\("))
((block (call_expression) @nullable) (#match? @nullable "^Some\\("))
((match_arm value: (call_expression) @nullable) (#match? @nullable "^Some\\("))

(function_item body: (_ . (_) @body))

; A bug here is undefined behaviour, under which a test's outcome depends on addresses.
((function_item) @skip (#match? @skip "\\bunsafe\\b"))
