-- A task records who has set it aside. Format 6 told that only by the words of the reason.
UPDATE tasks SET record = json_set(record, '$.set_aside', json_object(
    'by', iif(record ->> 'set_aside' LIKE 'the audit found%', 'audit', 'verify'),
    'reason', record ->> 'set_aside'
)) WHERE set_aside;

-- Format 6 could cache a fault of the machine as a patch's failure.
DELETE FROM runs;

-- Format 6 had no held-out checks and no decoys. `verify` and `run` add them.
UPDATE tasks SET record = json_insert(record, '$.labels[#]', 'old_checks');
