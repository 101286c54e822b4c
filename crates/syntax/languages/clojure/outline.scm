; The capture names are described in src/outline.rs.

((list_lit . (sym_lit) @_form . (sym_lit name: (_) @.name)) @function (#any-of? @_form "deftest" "defn" "defn-"))
((list_lit . (sym_lit) @_form . (sym_lit name: (_) @.name)) @definition (#eq? @_form "def"))

(sym_lit) @identifier
