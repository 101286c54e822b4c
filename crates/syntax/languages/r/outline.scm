; The capture names are described in src/outline.rs.

(binary_operator lhs: (identifier) @.name operator: "<-") @definition
((call
  function: (_) @_callee
  arguments: (_ . (argument value: (string) @.name) (argument value: (braced_expression) @.body))) @function
 (#any-of? @_callee "test_that" "it"))
((call function: (_) @_callee) @import (#eq? @_callee "library"))

(identifier) @identifier
