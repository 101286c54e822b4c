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
