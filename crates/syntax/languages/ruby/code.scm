; The capture names are described in src/code.rs.

[(method name: (_) @.name) (singleton_method name: (_) @.name)] @function
[(class name: (_) @.name) (module name: (_) @.name)] @class
(class superclass: (_) body: (_ (method) @method))

(interpolation) @skip

(identifier) @identifier
(assignment left: (identifier) @variable)
(block_parameters (identifier) @variable)
(method_parameters (_) @parameter)

[(if) (unless) (elsif) (if_modifier) (unless_modifier) (while) (when) (do_block) (conditional) "&&" "||"] @branch
(body_statement (assignment left: (_) @.target) @assignment)
(body_statement (operator_assignment) @assignment)
(body_statement [(if_modifier) (unless_modifier) (if !alternative)] @conditional)
([(if condition: [(identifier) (call)] @condition) (if_modifier condition: [(identifier) (call)] @condition)]
 (#not-match? @condition " "))
(body_statement (while) @loop)
(conditional consequence: (_) @.then alternative: (_) @.else) @ternary
((binary left: (_) @.left operator: _ @.operator right: (_) @.right) @binary (#not-eq? @.operator "<<"))
(operator_assignment operator: _ @compound)
(unary "!" operand: (_) @.operand) @negation
(call method: (_) @.callee arguments: (_) @arguments)
[(pair) (splat_argument) (hash_splat_argument) (block_argument)] @pinned
(call receiver: (_) @.receiver method: (_) @.name) @chain
(integer) @number
[(true) (false)] @boolean
(string . (string_content) @.text .) @string
(break "break" @break)
(next "next" @continue)

[(method body: (_) @body) (singleton_method body: (_) @body)]
