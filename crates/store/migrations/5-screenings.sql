-- Which tests fail under an edit that is tried as a part of a task, or to measure a task's tests.
CREATE TABLE screenings (
    environment TEXT NOT NULL,
    candidate TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (environment, candidate)
) STRICT;

-- Before version 4, pytest put `::()` into the id of a class's test. Ids are read without it.
CREATE TEMPORARY TABLE old AS SELECT id FROM environments WHERE record ->> '$.recipe.test.runner' = 'pytest';
UPDATE environments SET record = replace(record, '::()::', '::') WHERE id IN old;
UPDATE tasks SET record = replace(record, '::()::', '::') WHERE environment IN old AND instr(record, '::()::');
UPDATE test_lists SET record = replace(record, '::()::', '::')
    WHERE id IN (SELECT test_list FROM tasks WHERE environment IN old);
DROP TABLE old;
