; The capture names are described in src/outline.rs.

(function_item name: (_) @.name body: (_) @.body) @function
(mod_item name: (_) @.name body: (_) @.body) @container
(mod_item name: (_) @.name !body) @module
(trait_item name: (_) @.name body: (_) @.body) @container
(impl_item trait: (_)? @.interface type: (_) @.subject body: (_) @.body) @container
[(struct_item name: (_) @.name) (enum_item name: (_) @.name) (type_item name: (_) @.name)
 (const_item name: (_) @.name) (static_item name: (_) @.name) (macro_definition name: (_) @.name)
 (function_signature_item name: (_) @.name)] @definition
(macro_invocation (token_tree . (identifier) @.name)) @invocation
(expression_statement . (macro_invocation (token_tree . (identifier) @.name))) @invocation

(attribute_item) @attribute
(inner_attribute_item) @inner_attribute
(line_comment outer: (_)) @doc
(line_comment inner: (_)) @inner_doc
(block_comment outer: (_)) @doc
(block_comment inner: (_)) @inner_doc

(use_declaration) @import
(use_declaration argument: (scoped_identifier name: (_) @.name) @binding)
(use_list (identifier) @binding @.name)
(use_list (scoped_identifier name: (_) @.name) @binding)
(use_as_clause alias: (_) @.name) @binding

[(identifier) (type_identifier)] @identifier
(let_declaration pattern: (identifier) @variable)
(let_declaration pattern: (ref_pattern [(identifier) @variable (mut_pattern (identifier) @variable)]))
((let_declaration pattern: (_) @_name) @declaration (#not-match? @_name "^_"))
(tuple_pattern (identifier) @variable)

((expression_statement (macro_invocation macro: (_) @_name)) @assertion (#match? @_name "^assert"))
((expression_statement (call_expression function: (identifier) @_name)) @assertion
 (#match? @_name "^assert"))
