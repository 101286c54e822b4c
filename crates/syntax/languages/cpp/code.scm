; The capture names are described in src/code.rs.
; These patterns are added to C's.

[(class_specifier name: (_) @.name body: (_)) (struct_specifier name: (_) @.name body: (_))] @class
[(template_argument_list) (template_parameter_list) (static_assert_declaration) (noexcept)] @skip
(field_declaration declarator: (function_declarator) default_value: (_) @skip)
(reference_declarator (identifier) @variable)
(for_range_loop) @branch
(compound_statement (for_range_loop) @loop)
