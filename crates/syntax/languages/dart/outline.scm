; The capture names are described in src/outline.rs.

((function_declaration signature: (_ name: (_) @.name) body: (_ (block) @.body)) @function (#not-eq? @.name "main"))
((function_declaration signature: (_ name: (_) @.name) body: (_ (block) @.body)) @container (#eq? @.name "main"))
((expression_statement
  (call_expression function: (_) @_callee arguments: (_ . (_) @.name (function_expression body: (_ (block) @.body)))))
 @function (#any-of? @_callee "test" "testWidgets"))
((expression_statement
  (call_expression function: (_) @_callee arguments: (_ . (_) @.name (function_expression body: (_ (block) @.body)))))
 @container (#eq? @_callee "group"))
(import_or_export) @import

[(identifier) (type_identifier)] @identifier
