; The capture names are described in src/outline.rs.

(method_declaration name: (_) @.name body: (_) @.body) @function
(class_declaration name: (_) @.name body: (_) @.body) @container
(field_declaration declarator: (_ name: (_) @.name)) @definition

(import_declaration) @import
((import_declaration (scoped_identifier name: (_) @.name) @binding) @_import (#not-match? @_import "[*]"))

[(identifier) (type_identifier)] @identifier
(local_variable_declaration declarator: (_ name: (_) @variable))
((expression_statement) @assertion (#match? @assertion "^([Aa]ssert|verify)"))
