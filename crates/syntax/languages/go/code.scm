; The capture names are described in src/code.rs.

(function_declaration name: (_) @.name) @function
(method_declaration name: (_) @.name) @function

[(array_type) (struct_type) (const_declaration)] @skip
(expression_case value: (_ [(int_literal) (interpreted_string_literal)] @skip))
((call_expression function: (identifier) @_name) @skip (#eq? @_name "panic"))

[(identifier) (package_identifier)] @identifier
(import_spec !name path: (_ (interpreted_string_literal_content) @identifier))
(import_declaration) @import
(short_var_declaration left: (expression_list (identifier) @variable))
(range_clause left: (expression_list (identifier) @variable))
(var_spec name: (identifier) @variable)
(parameter_declaration name: (identifier) @.name type: (_) @.type) @parameter

[(if_statement) (for_statement) (expression_case) (type_case) "&&" "||"] @branch
(statement_list [(expression_statement) (assignment_statement) (if_statement) (for_statement)] @statement)
(statement_list [(assignment_statement) (inc_statement) (dec_statement)] @assignment)
(statement_list (if_statement !alternative) @conditional)
(statement_list (if_statement condition: (binary_expression right: (nil)) !alternative) @null_check)
(if_statement consequence: (_) @.then alternative: (block) @.else) @if_else
(if_statement condition: [(identifier) (selector_expression) (call_expression)] @condition)
((statement_list (for_statement) @loop) (#not-match? @loop "^for [{]"))
(binary_expression left: (_) @.left operator: _ @.operator right: (_) @.right) @binary
(assignment_statement operator: _ @compound)
(unary_expression "!" operand: (_) @.operand) @negation
(slice_expression [start: (identifier) end: (identifier)] @bound)
(call_expression function: (_) @.callee arguments: (_) @arguments)
(int_literal) @number
[(true) (false)] @boolean
(interpreted_string_literal . (interpreted_string_literal_content) @.text .) @string
(block (statement_list . (break_statement "break" @break) .))
(continue_statement "continue" @continue)
((return_statement (expression_list (identifier) @nullable)) (#eq? @nullable "err"))

(function_declaration body: (_ . (_) @body))
(method_declaration body: (_ . (_) @body))
