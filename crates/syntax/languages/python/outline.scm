; The capture names are described in src/outline.rs.

(function_definition name: (_) @.name body: (_) @.body) @function
(class_definition name: (_) @.name body: (_) @.body) @container
(decorated_definition definition: (_) @.inner) @decorated
(expression_statement (assignment left: (identifier) @.name)) @definition
(block . (expression_statement . (string) .) @docstring)
(module . (comment)* . (expression_statement . (string) .) @docstring)

[(import_statement) (import_from_statement)] @import
(import_statement name: (dotted_name . (identifier) @.name) @binding)
(import_from_statement name: (dotted_name (identifier) @.name .) @binding)
(aliased_import alias: (_) @.name) @binding

(identifier) @identifier
(attribute attribute: (_) @member)
(keyword_argument name: (_) @member)
(assignment left: (identifier) @variable)
(pattern_list (identifier) @variable)
(for_statement left: (identifier) @variable)
(parameters (identifier) @parameter)
(parameters (typed_parameter . (identifier) @parameter))

(assert_statement) @assertion
((expression_statement (call function: (attribute attribute: (_) @_method))) @assertion
 (#match? @_method "^assert"))
((with_statement (with_clause) @_clause) @assertion (#match? @_clause "[rR]aises\\w*\\([^\n]*\\)$"))
