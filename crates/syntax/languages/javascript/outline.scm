; The capture names are described in src/outline.rs.

(function_declaration name: (_) @.name body: (_) @.body) @function
(class_declaration name: (_) @.name body: (_) @.body) @container
((expression_statement
  (call_expression
    function: (_) @_callee
    arguments: (arguments . (_) @.name [(arrow_function body: (_) @.body) (function_expression body: (_) @.body)])))
 @function
 (#match? @_callee "^(it|test|specify|t[.]test|tap[.]test|QUnit[.]test)\\b"))
((expression_statement
  (call_expression
    function: (member_expression
      object: (call_expression
        function: (identifier) @_callee
        arguments: (arguments . (_) @.name [(arrow_function body: (_) @.body) (function_expression body: (_) @.body)]))
      property: (_) @_option)))
 @function
 (#match? @_callee "^(it|test|specify)$")
 (#match? @_option "^(timeout|slow|retries)$"))
; A loop that makes one test of each row.
([(for_in_statement body: (statement_block (expression_statement (call_expression
    function: (_) @_callee
    arguments: (arguments . (_) @.name (_ body: (_) @.body))) @.test) .))
  (expression_statement (call_expression
    function: (member_expression property: (_) @_method)
    arguments: (arguments . (_ body: [
      (statement_block (expression_statement (call_expression
        function: (_) @_callee
        arguments: (arguments . (_) @.name (_ body: (_) @.body))) @.test) .)
      (call_expression
        function: (_) @_callee
        arguments: (arguments . (_) @.name (_ body: (_) @.body))) @.test]))))]
 @function
 (#match? @_callee "^(it|test|specify)$")
 (#match? @_method "^(forEach|map)$")
 (#not-match? @function "(?s)[^.\\w](it|test|specify|describe)[(.].*[^.\\w](it|test|specify)[(]"))
((expression_statement
  (call_expression
    function: (_) @_callee
    arguments: (arguments . (_) @.name [(arrow_function body: (_) @.body) (function_expression body: (_) @.body)])))
 @container
 (#match? @_callee "^(describe|suite|context|QUnit[.]module)\\b"))
; It is a test if the function that it calls makes one.
(expression_statement
 (call_expression function: (identifier) @.maker arguments: (arguments . (string) @.name))) @invocation
([(lexical_declaration . (variable_declarator name: (identifier) @.name))
  (variable_declaration . (variable_declarator name: (identifier) @.name))] @definition
 (#not-match? @definition "= *require[(]"))

(import_statement) @import
([(lexical_declaration) (variable_declaration)] @import (#match? @import "^[^(]*= *require[(]"))
(import_clause (identifier) @binding @.name)
(import_specifier name: (_) @.name !alias) @binding
(import_specifier alias: (_) @.name) @binding
(namespace_import (identifier) @.name) @binding
(variable_declarator name: (identifier) @binding @.name)
(object_pattern (shorthand_property_identifier_pattern) @binding @.name)

[(identifier) (shorthand_property_identifier)] @identifier
(variable_declarator name: (identifier) @variable)
((expression_statement) @assertion (#match? @assertion "^(expect|assert)\\b"))
