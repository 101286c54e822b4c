; The capture names are described in src/outline.rs.
; These patterns are added to C's.

(function_definition !type declarator: (function_declarator parameters: (_) @.name) body: (_) @.body) @function
[(namespace_definition body: (_) @.body) (class_specifier name: (_) @.name body: (_) @.body)] @container
(using_declaration) @import
