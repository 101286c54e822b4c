-- Which tests reach which code. `key` is a hash of what else that depends on.
CREATE TABLE coverage (
    environment TEXT PRIMARY KEY,
    key TEXT NOT NULL,
    record TEXT NOT NULL
) STRICT;

-- Both are null where the fast path took no part.
ALTER TABLE decisions ADD COLUMN route TEXT;
ALTER TABLE decisions ADD COLUMN audit TEXT;

-- Fast results that a cold run contradicted.
CREATE TABLE mismatches (
    environment TEXT NOT NULL,
    candidate TEXT NOT NULL,
    kind TEXT NOT NULL,
    detail TEXT NOT NULL
) STRICT;
