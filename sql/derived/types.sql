-- Whether a set of types, such as present_types, has one. The first test is only a shortcut past the second.
create or replace macro has_type(types, name) as contains(types, name) and contains(', ' || types || ', ', ', ' || name || ', ');
