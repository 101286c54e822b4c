; The capture names are described in src/outline.rs.

(function_definition type: (_) declarator: (function_declarator declarator: (_) @.name) body: (_) @.body) @function
(declaration declarator: (init_declarator declarator: (identifier) @.name)) @definition
((expression_statement (call_expression function: (identifier) @_macro arguments: (_) @.name)) @header
 (#match? @_macro "^(\\w*TEST\\w*|SCENARIO|Test)$")
 (#not-match? @header ";$")
 (#not-match? @.name "^\\((\\s*\\w+\\s*,)?\\s*\"([^\"\\\\]|\\\\.)*\"\\s*,"))
; Catch2's tags follow the title, and are no part of the name.
((expression_statement (call_expression function: (identifier) @_macro arguments: [
   (argument_list . (string_literal) @.name . (_))
   (argument_list . (identifier) . (string_literal) @.name . (_))])) @header
 (#match? @_macro "^(\\w*TEST\\w*|SCENARIO)$")
 (#not-match? @header ";$"))

(preproc_include) @import

[(identifier) (type_identifier)] @identifier
(init_declarator declarator: (identifier) @variable)
((expression_statement) @assertion (#match? @assertion "^(assert|ASSERT|EXPECT|CHECK|REQUIRE)"))
