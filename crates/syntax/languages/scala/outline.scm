; The capture names are described in src/outline.rs.

(function_definition name: (_) @.name body: (_) @.body) @function
[(class_definition name: (_) @.name body: (_) @.body) (object_definition name: (_) @.name body: (_) @.body)] @container
((call_expression
  function: (call_expression function: (identifier) @_callee arguments: (_ . (string) @.name))
  arguments: (block) @.body) @function
 (#any-of? @_callee "test" "it" "property"))
((infix_expression left: [(string) @.name (_ right: (string) @.name)] operator: (_) @_word right: (block) @.body) @function
 (#eq? @_word "in"))
(val_definition pattern: (identifier) @.name) @definition
(import_declaration) @import

(identifier) @identifier
