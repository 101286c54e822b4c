-- Copies what choose.sql has chosen. Where both have a record, this workspace's own stands, except that
-- a task outranks a rejection, a final rejection an open one, an attempt with a reward one without, and a task that either has set aside is.
-- A grade that has met later checks outranks an earlier one.
INSERT OR IGNORE INTO main.environments SELECT * FROM other.environments WHERE id IN chosen_environments ORDER BY rowid;
INSERT OR IGNORE INTO main.coverage SELECT * FROM other.coverage WHERE environment IN chosen_environments;

INSERT OR IGNORE INTO main.test_lists
SELECT * FROM other.test_lists WHERE id IN (SELECT test_list FROM other.tasks WHERE id IN chosen_tasks);
INSERT INTO main.tasks SELECT * FROM other.tasks WHERE id IN chosen_tasks
ON CONFLICT DO UPDATE SET set_aside = 1, record = json_set(record, '$.set_aside', excluded.record -> 'set_aside')
WHERE excluded.record ->> '$.set_aside.by' = 'verify' AND record ->> '$.set_aside.by' IS NOT 'verify';

INSERT OR REPLACE INTO main.decisions
SELECT it.* FROM part CROSS JOIN other.decisions AS it
WHERE part.tasks ISNULL AND it.environment IN chosen_environments
    AND NOT EXISTS (
        SELECT 1 FROM main.decisions AS own
        WHERE (own.environment, own.candidate) = (it.environment, it.candidate)
            AND (own.task NOTNULL OR own.rejection = 'duplicate'
                OR it.task ISNULL AND own.rejection NOT IN ('model_failed', 'over_budget', 'pending', 'worker_failed'))
    );
-- Candidates of two shards can give one task.
UPDATE main.decisions SET rejection = 'duplicate', detail = task, task = NULL
WHERE environment IN chosen_environments AND task NOTNULL AND rowid NOT IN (
    SELECT min(rowid) FROM main.decisions WHERE environment IN chosen_environments GROUP BY environment, task
);
INSERT OR IGNORE INTO main.screenings
SELECT it.* FROM part CROSS JOIN other.screenings AS it WHERE part.environment ISNULL AND it.environment IN chosen_environments;
-- The other's rejection of a change can be under other flags, and is taken as the later.
INSERT INTO main.changes
SELECT it.* FROM part CROSS JOIN other.changes AS it WHERE part.tasks ISNULL AND ifnull(part.name = repository, 1)
ON CONFLICT DO UPDATE SET record = excluded.record WHERE record ->> '$.outcome.Ok' ISNULL;

-- Only a whole workspace brings these. Graded runs are a cache of one machine's, and stay behind.
DELETE FROM part WHERE name NOTNULL OR environment NOTNULL;
INSERT INTO main.attempts SELECT it.* FROM part CROSS JOIN other.attempts AS it WHERE true
ON CONFLICT DO UPDATE SET reward = excluded.reward, record = excluded.record, turns = excluded.turns
WHERE reward ISNULL OR excluded.reward NOTNULL
    AND excluded.record ->> '$.grade.checks_version' > ifnull(record ->> '$.grade.checks_version', 0);
INSERT OR IGNORE INTO main.observations SELECT it.* FROM part CROSS JOIN other.observations AS it;
-- Later requests rest on an answer, so none is replaced.
INSERT INTO main.replies
SELECT it.* FROM part CROSS JOIN other.replies AS it WHERE key NOT IN (SELECT key FROM main.replies) ORDER BY it.rowid;
-- Two workspaces that were divided apart can each have put one repository into another split.
INSERT INTO main.splits
SELECT it.* FROM part CROSS JOIN other.splits AS it WHERE division NOT IN (SELECT name FROM main.divisions);
INSERT OR IGNORE INTO main.divisions (name) SELECT it.name FROM part CROSS JOIN other.divisions AS it ORDER BY it.number;
INSERT OR IGNORE INTO main.curation_ahead SELECT it.* FROM part CROSS JOIN other.curation_ahead AS it;
