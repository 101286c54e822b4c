-- How each change of a repository's history ended, for each family that takes such changes.
CREATE TABLE changes (
    repository TEXT NOT NULL,
    family TEXT NOT NULL,
    -- The commit, or `#N` for a pull request that has none in the history.
    name TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (repository, family, name)
) STRICT;
