; The capture names are described in src/outline.rs.

(function_declaration name: (_) @.name body: (_) @.body) @function
((function_call name: (_) @_callee arguments: (_ . (_) @.name (function_definition body: (_) @.body))) @function
 (#any-of? @_callee "it" "test" "spec"))
((function_call name: (_) @_callee arguments: (_ . (_) @.name (function_definition body: (_) @.body))) @container
 (#any-of? @_callee "describe" "context" "insulate"))
(variable_declaration (assignment_statement (variable_list . (identifier) @.name))) @definition

(identifier) @identifier
