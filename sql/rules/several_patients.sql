-- ig_id: IG-6
-- agent: V2
-- severity: BLOCKER
-- summary: The packet holds pages of more than one patient.
-- needs: pages

select doc_id, 'segments' as field, other_patient_page as page,
    format('Page {} is about another patient than page {}: they differ in {}',
        other_patient_page, first_patient_page, other_patient_differs_in) as message,
    format('Split the packet by patient, starting with page {}', other_patient_page) as suggested_fix
from documents
where other_patient_page is not null
