; The capture names are described in src/outline.rs.

(function_declaration name: (simple_identifier) @.name body: (_ (statements) @.body)) @function
(class_declaration name: (_) @.name body: (_) @.body) @container
(import_declaration) @import

[(simple_identifier) (type_identifier)] @identifier
