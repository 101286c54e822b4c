; The capture names are described in src/code.rs.
; These patterns are added to JavaScript's.

(abstract_class_declaration name: (_) @.name) @class
[(type_annotation) (type_arguments) (type_parameters) (type_alias_declaration) (literal_type)] @skip
