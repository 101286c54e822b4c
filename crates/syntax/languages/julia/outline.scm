; The capture names are described in src/outline.rs.

((macrocall_expression (macro_identifier) @_macro (_ (string_literal) @.name (compound_statement) @.body)) @function
 (#eq? @_macro "@testset") (#not-match? @.body "@testset"))
((macrocall_expression (macro_identifier) @_macro (_ (string_literal) @.name (compound_statement) @.body)) @container
 (#eq? @_macro "@testset") (#match? @.body "@testset"))
(function_definition (signature (call_expression . (_) @.name))) @definition
[(using_statement) (import_statement)] @import

(identifier) @identifier
