; The capture names are described in src/outline.rs.

(method name: (_) @.name body: (_) @.body) @function
[(class name: (_) @.name body: (_) @.body) (module name: (_) @.name body: (_) @.body)] @container
((call method: (_) @_callee arguments: (_ . (_) @.name) block: (_ body: (_) @.body)) @function
 (#any-of? @_callee "it" "specify" "test" "should"))
((call method: (_) @_callee arguments: (_ . (_) @.name) block: (_ body: (_) @.body)) @container
 (#any-of? @_callee "describe" "context"))
((call method: (_) @_callee arguments: (_ . (simple_symbol) @.name)) @definition (#eq? @_callee "let"))
(assignment left: [(identifier) (constant)] @.name) @definition
((call method: (_) @_callee) @import (#eq? @_callee "require"))

[(identifier) (constant)] @identifier
