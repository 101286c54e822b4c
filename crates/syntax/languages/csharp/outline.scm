; The capture names are described in src/outline.rs.

(method_declaration name: (_) @.name body: (_) @.body) @function
[(class_declaration name: (_) @.name body: (_) @.body) (namespace_declaration name: (_) @.name body: (_) @.body)] @container
(field_declaration (variable_declaration (variable_declarator name: (_) @.name))) @definition
(using_directive) @import

(identifier) @identifier
((expression_statement) @assertion (#match? @assertion "^Assert"))
