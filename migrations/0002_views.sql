-- Read-only views for BI tools, described in docs/audit.md. Their functions read no table, so a role that may select
-- from the views needs nothing else.

-- jsonb can hold neither U+0000 nor half a surrogate pair, so those become U+FFFD. Escaped backslashes are respelt
-- first, so that text which merely looks like such an escape is left alone.
CREATE FUNCTION rowtrail.readable(_json text) RETURNS jsonb LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  SELECT CASE WHEN strpos(_json, '\u') = 0 THEN _json ELSE
    regexp_replace(replace(_json, '\\', '\u005c'), '\\u(0000|d[89a-f][0-9a-f]{2})', '\\ufffd', 'g') END::jsonb
$$;--> statement-breakpoint

CREATE FUNCTION rowtrail.json_or_text(_cell text) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  RETURN rowtrail.readable(_cell);
EXCEPTION WHEN data_exception THEN
  RETURN to_jsonb(_cell);
END $$;--> statement-breakpoint

-- A cell as the API shows it. One that doesn't fit its type is text.
CREATE FUNCTION rowtrail.cell_json(_type text, _cell text) RETURNS jsonb LANGUAGE sql STABLE AS $$
  SELECT CASE
    WHEN _type = 'integer' AND _cell ~ '^(0|-?[1-9][0-9]{0,15})$' THEN
      CASE WHEN abs(_cell::bigint) <= 9007199254740991 THEN _cell::jsonb ELSE to_jsonb(_cell) END
    WHEN _type = 'float' AND _cell ~ '^-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[+-][0-9]{1,3})?$' THEN rowtrail.json_or_text(_cell)
    WHEN _type = 'boolean' AND _cell IN ('true', 'false') THEN _cell::jsonb
    WHEN _type = 'json' THEN rowtrail.json_or_text(_cell)
    ELSE to_jsonb(_cell) END
$$;--> statement-breakpoint

-- A stored row, which is an array by slot, as an object by column name.
CREATE FUNCTION rowtrail.row_json(_columns json, _data text) RETURNS jsonb LANGUAGE sql STABLE STRICT AS $$
  SELECT jsonb_object_agg(c.name, rowtrail.cell_json(c.type, cells ->> c.slot))
  FROM (SELECT rowtrail.readable(_data) AS cells OFFSET 0) stored,
    jsonb_to_recordset(rowtrail.readable(_columns::text)) AS c(name text, type text, slot integer)
$$;--> statement-breakpoint

CREATE VIEW rowtrail.row_history AS
SELECT p.name AS pipeline, v.id AS change_id, v.snapshot, s.created_at AS changed_at, s.run_id,
  CASE v.kind WHEN 'A' THEN 'ADD' WHEN 'U' THEN 'UPDATE' ELSE 'DELETE' END AS kind, v.key,
  rowtrail.row_json((
    SELECT columns FROM rowtrail.layouts l WHERE l.pipeline_id = v.pipeline_id AND first_snapshot < v.snapshot
    ORDER BY first_snapshot DESC LIMIT 1), replaced.data) AS before,
  rowtrail.row_json((
    SELECT columns FROM rowtrail.layouts l WHERE l.pipeline_id = v.pipeline_id AND first_snapshot <= v.snapshot
    ORDER BY first_snapshot DESC LIMIT 1), v.data) AS after,
  v.kind <> 'A' AND replaced.data IS NULL AS before_pruned
FROM rowtrail.row_versions v
JOIN rowtrail.pipelines p ON p.id = v.pipeline_id
JOIN rowtrail.snapshots s ON s.pipeline_id = v.pipeline_id AND s.number = v.snapshot
LEFT JOIN rowtrail.row_versions replaced ON replaced.pipeline_id = v.pipeline_id AND replaced.id = v.previous_id
WHERE v.kind <> 'R' AND v.key IS NOT NULL;--> statement-breakpoint

CREATE VIEW rowtrail.field_history AS
SELECT pipeline, change_id, snapshot, changed_at, run_id, kind, h.key, f.*
FROM rowtrail.row_history h
CROSS JOIN LATERAL (SELECT h.before, h.after OFFSET 0) once
CROSS JOIN LATERAL (
  SELECT name AS column_name, once.before ->> name AS before, once.after ->> name AS after
  FROM jsonb_object_keys(coalesce(once.after, once.before)) AS name) f
WHERE NOT before_pruned AND f.before IS DISTINCT FROM f.after;--> statement-breakpoint

CREATE VIEW rowtrail.run_history AS
SELECT p.name AS pipeline, r.id AS run_id, r.status, r.triggered_by, r.queued_at, r.started_at, r.finished_at,
  r.snapshot, s.row_count, r.restored_snapshot, r.superseded_by,
  (r.stats ->> 'inserts')::bigint AS inserts, (r.stats ->> 'updates')::bigint AS updates,
  (r.stats ->> 'deletes')::bigint AS deletes,
  (SELECT coalesce(sum(count), 0)::bigint FROM rowtrail.plan_groups g WHERE g.run_id = r.id AND state = 'HELD') AS held,
  (SELECT coalesce(sum(count), 0)::bigint FROM rowtrail.plan_groups g WHERE g.run_id = r.id AND state = 'WITHHELD') AS withheld,
  CASE WHEN r.status IN ('FAILED', 'QUEUED', 'HELD') THEN (
    SELECT note FROM rowtrail.events e WHERE e.run_id = r.id AND type IN ('RunFinished', 'RunRequeued')
    ORDER BY position DESC LIMIT 1) END AS error
FROM rowtrail.runs r
JOIN rowtrail.pipelines p ON p.id = r.pipeline_id
LEFT JOIN rowtrail.snapshots s ON s.pipeline_id = r.pipeline_id AND s.number = r.snapshot;--> statement-breakpoint

CREATE VIEW rowtrail.decision_history AS
SELECT p.name AS pipeline, e.subject AS decision_id, e.run_id, e.at AS decided_at, said ->> 'verdict' AS verdict,
  said ->> 'decidedBy' AS decided_by, e.note AS comment, said -> 'reasons' AS reasons,
  (said #>> '{stats,inserts}')::bigint AS inserts, (said #>> '{stats,updates}')::bigint AS updates,
  (said #>> '{stats,deletes}')::bigint AS deletes
FROM rowtrail.events e
JOIN rowtrail.pipelines p ON p.id = e.pipeline_id
CROSS JOIN LATERAL rowtrail.readable(e.data::text) AS said
WHERE e.type = 'GateDecided';
