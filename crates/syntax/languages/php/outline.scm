; The capture names are described in src/outline.rs.

[(function_definition name: (_) @.name body: (_) @.body) (method_declaration name: (_) @.name body: (_) @.body)] @function
(class_declaration name: (_) @.name body: (_) @.body) @container
((comment) @doc (#match? @doc "^/[*][*]"))

(namespace_use_declaration) @import
(namespace_use_clause . (qualified_name (name) @.name .) .) @binding

(name) @identifier
((expression_statement) @assertion (#match? @assertion "^([$]this->|self::|static::)assert"))
