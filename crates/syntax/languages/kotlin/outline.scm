; The capture names are described in src/outline.rs.

(function_declaration name: (_) @.name (function_body [(block) @.body (call_expression) @.body])) @function
[(class_declaration name: (_) @.name (class_body) @.body) (object_declaration name: (_) @.name (class_body) @.body)] @container
(property_declaration (variable_declaration . (identifier) @.name)) @definition

(import) @import
((import . (qualified_identifier (identifier) @.name .) @binding .) @_import (#not-match? @_import "[*]"))

(identifier) @identifier
((call_expression) @assertion (#match? @assertion "^assert"))
