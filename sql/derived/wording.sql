-- Phrases that several rules share. An entry with no segment_index belongs to the mixture.
create or replace macro listing(segment_index) as coalesce('Segment ' || segment_index, 'Mixture');
create or replace macro share_field(segment_index) as if(segment_index is null, 'overall_share', 'segment_share');
create or replace macro evidence_field(evidence_position, name) as 'top_evidence[' || (evidence_position - 1) || '].' || name;
create or replace macro cited_for(segment_index, document_type) as listing(segment_index) || ' ' || document_type;
create or replace macro shortened(text, most) as if(length(text) > most, left(text, most - 3) || '...', text);
create or replace macro quoted(text) as '"' || shortened(text, 80) || '"';
create or replace macro page_range(first, last) as if(first = last, first::varchar, first || '-' || last);
create or replace macro record_place(source, line, number) as
    concat(source, coalesce(' line ' || line, ' row ' || number), if(line <> number and line = 1, ', record ' || number, ''));
create or replace macro type_faults(missing, repeated) as
    concat_ws(' and ', 'lacks ' || shortened(nullif(missing, 'none'), 200), 'repeats ' || nullif(repeated, 'none'));

-- The first signal that holds one of the names as whole words, in any letter case.
create or replace macro words(text) as ' ' || trim(regexp_replace(lower(text), '[^\pL\pN]+', ' ', 'g')) || ' ';
create or replace macro vendor_among(signals, names) as
    list_filter(signals, lambda signal: len(list_filter(names, lambda name: contains(words(signal), words(name)))) > 0)[1];
