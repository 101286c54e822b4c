-- What is taken from the attached workspace `other`, as the one row of `part` asks.
DROP TABLE IF EXISTS temp.chosen_environments;
DROP TABLE IF EXISTS temp.chosen_tasks;
DROP TABLE IF EXISTS temp.chosen_trees;

CREATE TEMP TABLE chosen_environments AS
SELECT id FROM other.environments, part
WHERE ifnull(part.environment = id, 1) AND (name ISNULL OR name = record ->> '$.repository.name');

CREATE TEMP TABLE chosen_tasks AS
SELECT value AS id FROM part, json_each(part.tasks);
INSERT INTO chosen_tasks
SELECT id FROM part CROSS JOIN other.tasks AS it
WHERE part.tasks ISNULL AND it.environment IN chosen_environments;

CREATE TEMP TABLE chosen_trees AS
SELECT DISTINCT value AS tree FROM (
    SELECT json_extract(record, '$.source', '$.solved') AS trees FROM other.environments
    WHERE id IN chosen_environments AND id NOT IN (SELECT id FROM main.environments)
    UNION ALL
    SELECT json_extract(record, '$.start', '$.solved', '$.tested') FROM other.tasks
    WHERE id IN chosen_tasks AND id NOT IN (SELECT id FROM main.tasks)
), json_each(trees);
