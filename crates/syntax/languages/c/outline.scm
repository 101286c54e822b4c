; The capture names are described in src/outline.rs.

(function_definition type: (_) declarator: (function_declarator declarator: (_) @.name) body: (_) @.body) @function
(declaration declarator: (init_declarator declarator: (identifier) @.name)) @definition
((expression_statement (call_expression function: (identifier) @_macro arguments: (_) @.name)) @header
 (#match? @_macro "^(\\w*TEST\\w*|SCENARIO|Test)$")
 (#not-match? @header ";$"))

(preproc_include) @import

[(identifier) (type_identifier)] @identifier
(init_declarator declarator: (identifier) @variable)
((expression_statement) @assertion (#match? @assertion "^(assert|ASSERT|EXPECT|CHECK|REQUIRE)"))
