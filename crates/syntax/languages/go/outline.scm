; The capture names are described in src/outline.rs.

(function_declaration name: (_) @.name body: (block (statement_list) @.body)) @function
(method_declaration name: (_) @.name body: (block (statement_list) @.body)) @function
([(function_declaration name: (_) @.name body: (_) @_body) (method_declaration name: (_) @.name body: (_) @_body)] @function
 (#match? @.name "^Test")
 (#match? @_body "^[{]\\s*[}]$"))
([(var_declaration . (var_spec name: (_) @.name) .) (const_declaration . (const_spec name: (_) @.name) .)
  (type_declaration . (type_spec name: (_) @.name) .)] @definition
 (#not-match? @definition "^var _ = (ginkgo[.])?(Describe|Context|When|It|Specify|DescribeTable)[(]"))

; Ginkgo. At the top of a file, its calls stand in declarations.
([(expression_statement (call_expression
    function: (_) @_callee
    arguments: (argument_list . (_) @.name (func_literal body: (block (statement_list) @.body)))))
  (var_declaration (var_spec value: (expression_list (call_expression
    function: (_) @_callee
    arguments: (argument_list . (_) @.name (func_literal body: (block (statement_list) @.body)))))))]
 @container
 (#match? @_callee "^(ginkgo[.])?(Describe|Context|When)$"))
([(expression_statement (call_expression
    function: (_) @_callee
    arguments: (argument_list . (_) @.name (func_literal body: (block (statement_list) @.body)))))
  (var_declaration (var_spec value: (expression_list (call_expression
    function: (_) @_callee
    arguments: (argument_list . (_) @.name (func_literal body: (block (statement_list) @.body)))))))]
 @function
 (#match? @_callee "^(ginkgo[.])?(It|Specify|DescribeTable)$"))

(import_declaration) @import
(import_spec name: (package_identifier) @.name) @binding
(import_spec !name path: (_ (interpreted_string_literal_content) @.name)) @binding

[(identifier) (type_identifier) (package_identifier)] @identifier
(short_var_declaration left: (expression_list (identifier) @variable))
((expression_statement) @assertion (#match? @assertion "^(assert|require)[.]"))
