; The capture names are described in src/code.rs.

((list_lit . (sym_lit) @_form . (sym_lit name: (_) @.name)) @function (#any-of? @_form "defn" "defn-" "defmethod"))

((list_lit . (sym_lit) @_form . (sym_lit) . (str_lit) @skip) (#match? @_form "^def"))
[(dis_expr) (meta_lit)] @skip

(sym_lit) @identifier

((list_lit . (sym_lit) @branch) (#any-of? @branch "if" "when" "cond" "case" "and" "or"))
((list_lit . (sym_lit) @_form . (_) . (_) @.then . (_) @.else .) @if_else (#eq? @_form "if"))
(list_lit . (sym_lit) @.operator . (_) @.left . (_) @.right .) @binary
(anon_fn_lit . (sym_lit) @.operator . (_) @.left . (_) @.right .) @binary
((list_lit . (sym_lit) @_form . (_) @.operand .) @negation (#eq? @_form "not"))
(num_lit) @number
(bool_lit) @boolean

((list_lit . (sym_lit) @_form (vec_lit) . (_) @body) (#any-of? @_form "defn" "defn-" "defmethod"))
