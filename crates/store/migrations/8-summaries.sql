-- What `list` and `status` need of each task, so that they read no whole record.
CREATE VIEW summaries_of_tasks AS SELECT
    id,
    set_aside,
    ifnull(record ->> '$.checks.version', 0) AS checks_version,
    labels,
    json_object(
        'family', record ->> '$.origin.family', 'strategy', record ->> '$.origin.strategy',
        'path', record ->> '$.origin.path', 'line', record ->> '$.origin.line',
        'entity', record ->> '$.origin.entity', 'failing_tests', json_array_length(record, '$.fail_to_pass'),
        'lines', record ->> 'fix_lines', 'title', substr(record ->> 'statement', 1, 160),
        'confirmed', record ->> 'confirmed', 'labels', json(labels), 'dropped', record ->> '$.curation.dropped.value',
        'set_aside', ifnull(record ->> '$.set_aside.reason', record ->> '$.curation.dropped.value')
    ) AS record
FROM (SELECT id, set_aside, record, (
    SELECT json_group_array(DISTINCT name) FROM (
        SELECT value AS name FROM json_each(tasks.record, '$.labels')
        UNION ALL SELECT key FROM json_each(tasks.record, '$.curation.labels') WHERE value ->> 'value'
    )
) AS labels FROM tasks);

CREATE TABLE summaries (
    id TEXT PRIMARY KEY,
    set_aside INTEGER NOT NULL,
    checks_version INTEGER NOT NULL,
    labels TEXT NOT NULL,
    record TEXT NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO summaries SELECT * FROM summaries_of_tasks;
-- Ids and counts are read from this alone.
CREATE INDEX summaries_by_state ON summaries (id, set_aside, checks_version, labels);

-- What `tasks.jsonl` lacks: the rows of new tasks, and with the id '' a change to any other row.
CREATE TABLE unwritten (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    task TEXT NOT NULL UNIQUE
) STRICT;

-- A hash of that file's length and time, and of the program that wrote it. It has at most one row.
CREATE TABLE tasks_file (stamp TEXT NOT NULL) STRICT;

-- A trigger takes its policy for conflicts from the statement that fires it, so none of these has any.
CREATE VIEW changed_rows AS SELECT '' AS task;
CREATE TRIGGER row_changed INSTEAD OF INSERT ON changed_rows BEGIN
    DELETE FROM unwritten WHERE task = new.task;
    INSERT INTO unwritten (task) VALUES (new.task);
END;
CREATE TRIGGER task_added AFTER INSERT ON tasks BEGIN
    INSERT INTO changed_rows SELECT iif(EXISTS (SELECT 1 FROM summaries WHERE id = new.id), '', new.id);
    DELETE FROM summaries WHERE id = new.id;
    INSERT INTO summaries SELECT * FROM summaries_of_tasks WHERE id = new.id;
END;
CREATE TRIGGER task_changed AFTER UPDATE ON tasks BEGIN
    INSERT INTO changed_rows VALUES ('');
    DELETE FROM summaries WHERE id = old.id;
    INSERT INTO summaries SELECT * FROM summaries_of_tasks WHERE id = new.id;
END;
CREATE TRIGGER task_deleted AFTER DELETE ON tasks BEGIN
    INSERT INTO changed_rows VALUES ('');
    DELETE FROM summaries WHERE id = old.id;
END;
CREATE TRIGGER attempt_added AFTER INSERT ON attempts BEGIN
    INSERT INTO changed_rows VALUES ('');
END;
CREATE TRIGGER attempt_changed AFTER UPDATE ON attempts BEGIN
    INSERT INTO changed_rows VALUES ('');
END;
CREATE TRIGGER environment_changed AFTER UPDATE ON environments WHEN old.record != new.record BEGIN
    INSERT INTO changed_rows VALUES ('');
END;

-- What one part of a suite reaches, until the whole coverage is known.
CREATE TABLE traced_parts (
    environment TEXT NOT NULL,
    key TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (environment, key)
) STRICT;

-- The ways in which tasks have been divided into splits. The last is the one that was named last.
CREATE TABLE divisions (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE
) STRICT;

-- A task's split is null if it would join two splits.
CREATE TABLE splits (
    division TEXT NOT NULL,
    task TEXT NOT NULL,
    split TEXT,
    PRIMARY KEY (division, task)
) STRICT, WITHOUT ROWID;

-- What a user has decided elsewhere about a task that this workspace lacks, for when it is made here.
CREATE TABLE curation_ahead (
    task TEXT PRIMARY KEY,
    record TEXT NOT NULL
) STRICT;
