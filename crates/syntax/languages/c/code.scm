; The capture names are described in src/code.rs.

(function_definition
  declarator: [(function_declarator declarator: (_) @.name) (_ (function_declarator declarator: (_) @.name))
               (_ (_ (function_declarator declarator: (_) @.name)))]) @function

[(array_declarator) (sizeof_expression) (enumerator)] @skip
[(preproc_if condition: (_) @skip) (preproc_elif condition: (_) @skip) (case_statement value: (_) @skip)]
((call_expression function: (identifier) @_name) @skip (#match? @_name "(?i)assert"))

(identifier) @identifier
[(init_declarator declarator: (identifier) @variable) (declaration declarator: (identifier) @variable)
 (pointer_declarator declarator: (identifier) @variable)]
(parameter_declaration type: (_) @.type declarator: (identifier) @.name @variable) @parameter

[(if_statement) (for_statement) (while_statement) (case_statement) (conditional_expression) "&&" "||"] @branch
(compound_statement [(expression_statement) (if_statement) (for_statement) (while_statement)] @statement)
(compound_statement (expression_statement [(assignment_expression) (update_expression)]) @assignment)
(compound_statement (if_statement !alternative) @conditional)
(compound_statement (if_statement condition: (_ (binary_expression right: (null))) !alternative) @null_check)
(if_statement consequence: (compound_statement) @.then alternative: (_ (compound_statement) @.else)) @if_else
(if_statement condition: (_ [(identifier) (field_expression) (call_expression)] @condition))
(compound_statement [(for_statement) (while_statement)] @loop)
(conditional_expression consequence: (_) @.then alternative: (_) @.else) @ternary
; These two also write to streams.
((binary_expression left: (_) @.left operator: _ @.operator right: (_) @.right) @binary
 (#not-any-of? @.operator "<<" ">>"))
(assignment_expression operator: _ @compound)
(unary_expression "!" argument: (_) @.operand) @negation
(call_expression function: (_) @.callee arguments: (_) @arguments)
(number_literal) @number
[(true) (false)] @boolean
(string_literal . (string_content) @.text .) @string
(compound_statement . (break_statement "break" @break) .)
(continue_statement "continue" @continue)

(function_definition body: (compound_statement . (_) @body))
