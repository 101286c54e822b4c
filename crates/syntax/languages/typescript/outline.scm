; The capture names are described in src/outline.rs.
; These patterns are added to JavaScript's.

(type_identifier) @identifier
[(type_alias_declaration name: (_) @.name) (interface_declaration name: (_) @.name)] @definition
