; The capture names are described in src/outline.rs.

(value_definition (let_binding pattern: [(value_name) (string)] @.name body: (_) @.body)) @function
(module_definition (module_binding (module_name) @.name body: (structure) @.body)) @container
(open_module) @import

(value_name) @identifier
