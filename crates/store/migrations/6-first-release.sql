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
    -- Both are null where the fast path took no part.
    route TEXT,
    audit TEXT,
    PRIMARY KEY (environment, candidate),
    CHECK ((task IS NULL) != (rejection IS NULL))
) STRICT;

-- Graded runs, by a hash of everything that they depend on.
CREATE TABLE runs (
    key TEXT PRIMARY KEY,
    environment TEXT NOT NULL,
    record TEXT NOT NULL
) STRICT;

-- Which tests reach which code. `key` is a hash of what else that depends on.
CREATE TABLE coverage (
    environment TEXT PRIMARY KEY,
    key TEXT NOT NULL,
    record TEXT NOT NULL
) STRICT;

-- Fast results that a cold run contradicted.
CREATE TABLE mismatches (
    environment TEXT NOT NULL,
    candidate TEXT NOT NULL,
    kind TEXT NOT NULL,
    detail TEXT NOT NULL
) STRICT;

-- How each change of a repository's history ended, for each family that takes such changes.
CREATE TABLE changes (
    repository TEXT NOT NULL,
    family TEXT NOT NULL,
    -- The commit, or `#N` for a pull request that has none in the history.
    name TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (repository, family, name)
) STRICT;

-- Every answer that a model gave, by a hash of the model's name and the request. One that was cut
-- off can be followed by another.
CREATE TABLE replies (
    key TEXT NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX replies_by_key ON replies (key);

-- What a model was told of its actions. A repeat tells it the same, and so finds its answers above.
CREATE TABLE observations (
    key TEXT PRIMARY KEY,
    text TEXT NOT NULL
) STRICT;

-- Which tests fail under an edit that is tried as a part of a task, or to measure a task's tests.
CREATE TABLE screenings (
    environment TEXT NOT NULL,
    candidate TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (environment, candidate)
) STRICT;

-- Agents' graded attempts. `reward` is null for the verdict `error`.
CREATE TABLE attempts (
    id TEXT PRIMARY KEY,
    task TEXT NOT NULL,
    model TEXT,
    reward INTEGER,
    record TEXT NOT NULL,
    turns TEXT NOT NULL
) STRICT;
CREATE INDEX attempts_by_task ON attempts (task, model, reward);
