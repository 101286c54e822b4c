; The capture names are described in src/code.rs.

(function_definition name: (_) @.name) @function
(class_definition name: (_) @.name) @class
(class_definition superclasses: (_) @bases)
(class_definition body: (block [(function_definition) (decorated_definition)] @method))

[(type) (decorator) (assert_statement) (case_pattern) (interpolation)] @skip
(expression_statement . (string) .) @skip
(while_statement condition: (true) @skip)

(identifier) @identifier
[(import_statement) (import_from_statement)] @import
(assignment left: (identifier) @variable)
(for_statement left: (identifier) @variable)
(for_in_clause left: (identifier) @variable)
(named_expression name: (identifier) @variable)
(pattern_list (identifier) @variable)
(tuple_pattern (identifier) @variable)
(as_pattern_target (identifier) @variable)
(function_definition name: (identifier) @variable)
(parameters (_) @parameter)

[(if_statement) (elif_clause) (for_statement) (while_statement) (for_in_clause) (except_clause)
 (case_clause) (conditional_expression) (boolean_operator)] @branch

[(expression_statement) (if_statement) (for_statement) (while_statement)] @statement
(expression_statement (assignment left: (_) @.target right: (_))) @assignment
(expression_statement (augmented_assignment)) @assignment
(if_statement !alternative) @conditional
((if_statement condition: (comparison_operator (none)) !alternative) @null_check)
(if_statement consequence: (_) @.then . alternative: (else_clause body: (_) @.else)) @if_else
(if_statement condition: [(identifier) (attribute) (call)] @condition)
[(for_statement) (while_statement)] @loop
(with_statement body: (_) @.body) @wrapper
((try_statement body: (_) @.body) @wrapper (#not-match? @wrapper "\n\\s*else:"))
(conditional_expression . (_) @.then (_) @.else .) @ternary

(binary_operator left: (_) @.left operator: _ @.operator right: (_) @.right) @binary
(boolean_operator left: (_) @.left operator: _ @.operator right: (_) @.right) @binary
(comparison_operator . (_) @.left operators: _ @.operator . (_) @.right .) @binary
(augmented_assignment operator: _ @compound)
(not_operator argument: (_) @.operand) @negation
((call function: (identifier) @_range arguments: (argument_list [(identifier) (call)] @bound .))
 (#eq? @_range "range"))
(slice [(identifier) (call)] @bound)

(call function: (_) @.callee arguments: (argument_list) @arguments)
[(keyword_argument) (list_splat) (dictionary_splat) (generator_expression)] @pinned
(call function: (attribute object: (_) @.receiver attribute: (_) @.name)) @chain

(integer) @number
[(true) (false)] @boolean
(string . (string_start) . (string_content) @.text . (string_end)) @string
(break_statement) @break
(continue_statement) @continue
(return_statement (_) @nullable)

((function_definition body: (_ . (_) @body)) (#not-match? @body "^[rRuU]?[\"']"))
(function_definition body: (_ . (expression_statement (string)) . (_) @body))
