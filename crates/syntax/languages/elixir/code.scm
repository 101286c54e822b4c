; The capture names are described in src/code.rs.

((call
  target: (identifier) @_keyword
  (arguments . [(call target: (identifier) @.name) (binary_operator left: (call target: (identifier) @.name))]))
 @function (#any-of? @_keyword "def" "defp"))

(interpolation) @skip
(unary_operator operator: "@") @skip
(unary_operator operator: "&") @skip

(identifier) @identifier
(binary_operator left: (identifier) @variable operator: "=")

[(stab_clause) (else_block) "and" "or" "&&" "||"] @branch
(binary_operator left: (_) @.left operator: _ @.operator right: (_) @.right) @binary
(unary_operator operator: ["not" "!"] operand: (_) @.operand) @negation
(do_block (call target: (_) @.callee (arguments) @arguments))
(keywords) @pinned
(integer) @number
(boolean) @boolean
(string . (quoted_content) @.text .) @string

((call target: (identifier) @_keyword [(do_block . (_) @body) (arguments (keywords . (pair value: (_) @body)))])
 (#any-of? @_keyword "def" "defp"))
