; The capture names are described in src/code.rs.

(function_declaration name: (_) @.name) @function
(generator_function_declaration name: (_) @.name) @function
(method_definition name: (_) @.name) @function
(variable_declarator name: (identifier) @.name value: [(arrow_function) (function_expression)]) @function
(assignment_expression left: (member_expression property: (_) @.name) right: [(arrow_function) (function_expression)]) @function
(pair key: (property_identifier) @.name value: [(arrow_function) (function_expression)]) @function
(export_statement value: [(arrow_function) (function_expression)]) @function
(class_declaration name: (_) @.name) @class
(class_body (method_definition) @method)

[(decorator) (template_substitution)] @skip
(expression_statement . (string) .) @skip
((call_expression function: (identifier) @_name) @skip (#eq? @_name "require"))

[(identifier) (shorthand_property_identifier)] @identifier
(import_statement) @import
(variable_declarator name: (identifier) @variable)
(for_in_statement left: (identifier) @variable)
(formal_parameters (_) @parameter)

[(if_statement) (for_statement) (for_in_statement) (while_statement) (switch_case) (catch_clause)
 (ternary_expression) "&&" "||"] @branch
(statement_block [(expression_statement) (if_statement) (for_statement) (for_in_statement)] @statement)
(statement_block (expression_statement [(assignment_expression) (augmented_assignment_expression)]) @assignment)
(statement_block (if_statement !alternative) @conditional)
(statement_block
  (if_statement condition: (_ (binary_expression right: [(null) (undefined)])) !alternative) @null_check)
(if_statement consequence: (statement_block) @.then alternative: (else_clause (statement_block) @.else)) @if_else
(if_statement condition: (_ [(identifier) (member_expression) (call_expression)] @condition))
(statement_block [(for_statement) (for_in_statement) (while_statement)] @loop)
(ternary_expression consequence: (_) @.then alternative: (_) @.else) @ternary
(binary_expression left: (_) @.left operator: _ @.operator right: (_) @.right) @binary
(augmented_assignment_expression operator: _ @compound)
(unary_expression "!" argument: (_) @.operand) @negation
(call_expression function: (_) @.callee arguments: (arguments) @arguments)
(arguments [(spread_element) (arrow_function) (function_expression)] @pinned)
(call_expression function: (member_expression object: (_) @.receiver property: (_) @.name)) @chain
(number) @number
[(true) (false)] @boolean
(string . (string_fragment) @.text .) @string
(statement_block . (break_statement "break" @break) .)
(continue_statement "continue" @continue)
(return_statement (_) @nullable)

(_ parameters: (_) body: (statement_block . (_) @body))
(arrow_function parameter: (_) body: (statement_block . (_) @body))
(arrow_function body: (expression) @result)
