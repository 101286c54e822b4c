-- Each `record` is the JSON form of a type in the task crate.

CREATE TABLE environments (
    id TEXT PRIMARY KEY,
    record TEXT NOT NULL
) STRICT;

-- The tasks of one environment list the same tests, so a list is kept once.
CREATE TABLE test_lists (
    id TEXT PRIMARY KEY,
    record TEXT NOT NULL
) STRICT;

CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    environment TEXT NOT NULL REFERENCES environments (id),
    test_list TEXT NOT NULL REFERENCES test_lists (id),
    set_aside INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;

-- How each candidate ended: as a task, or with one named reason.
CREATE TABLE decisions (
    environment TEXT NOT NULL REFERENCES environments (id),
    candidate TEXT NOT NULL,
    origin TEXT NOT NULL,
    task TEXT,
    rejection TEXT,
    detail TEXT,
    PRIMARY KEY (environment, candidate),
    CHECK ((task IS NULL) != (rejection IS NULL))
) STRICT;

-- Graded runs, by a hash of everything that they depend on.
CREATE TABLE runs (
    key TEXT PRIMARY KEY,
    environment TEXT NOT NULL,
    record TEXT NOT NULL
) STRICT;
