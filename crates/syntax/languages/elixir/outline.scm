; The capture names are described in src/outline.rs.

((call target: (identifier) @_keyword (arguments . (string) @.name) (do_block) @.body) @function
 (#any-of? @_keyword "test" "property"))
((call target: (identifier) @_keyword (arguments . (call target: (_) @.name)) (do_block) @.body) @function
 (#any-of? @_keyword "def" "defp"))
((call target: (identifier) @_keyword (arguments . (_) @.name) (do_block) @.body) @container
 (#any-of? @_keyword "defmodule" "describe"))
((call target: (identifier) @_keyword) @import (#any-of? @_keyword "import" "alias"))
((unary_operator operator: "@") @attribute (#match? @attribute "^@tag"))

[(identifier) (alias)] @identifier
