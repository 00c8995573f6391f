"""The closed vocabularies of a classification."""

import polars as pl

TYPES = NOTE, GENOMIC, PATHOLOGY, RADIOLOGY, OTHER = (  # in order of precedence
    "Clinical Note",
    "Genomic Report",
    "Pathology Report",
    "Radiology Report",
    "Other",
)
LEVELS = ("NO_EVIDENCE", "MENTION_ONLY", "EMBEDDED_RAW", "PRIMARY")  # weakest first, so a code is a rank
NO_EVIDENCE, MENTION_ONLY, EMBEDDED_RAW, PRIMARY = range(len(LEVELS))

TYPE = pl.Enum(TYPES)
PRESENCE = pl.Enum(LEVELS)

# A set of types is a bit mask whose label lists its members: as cheap as an integer, and readable in SQL.
TYPE_SETS = [[name for bit, name in enumerate(TYPES) if mask >> bit & 1] for mask in range(1 << len(TYPES))]
TYPE_SET = pl.Enum([", ".join(names) or "none" for names in TYPE_SETS])
