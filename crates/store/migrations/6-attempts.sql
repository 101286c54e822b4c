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
