-- Fingerprints are a cache of incompressible bytes, rewritten by every sync.
ALTER TABLE rowtrail.fingerprints SET UNLOGGED;--> statement-breakpoint
ALTER TABLE rowtrail.fingerprints ALTER COLUMN prints SET STORAGE EXTERNAL;--> statement-breakpoint

-- The lock is held until commit, so positions become visible in order and a reader's cursor never skips one.
CREATE FUNCTION rowtrail.append_event(
  _pipeline integer, _run uuid, _subject uuid, _type text, _data text, _note text, _salt bytea, _digest bytea
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  _position bigint;
  _previous bytea;
  _at timestamptz;
BEGIN
  PERFORM pg_advisory_xact_lock(1919907700, 2);
  SELECT coalesce(max(position), 0) + 1 INTO _position FROM rowtrail.events;
  SELECT hash INTO _previous FROM rowtrail.events WHERE pipeline_id = _pipeline ORDER BY position DESC LIMIT 1;
  _at := date_trunc('milliseconds', clock_timestamp());
  INSERT INTO rowtrail.events (position, pipeline_id, run_id, subject, type, at, data, note, note_salt, note_digest, hash)
  VALUES (_position, _pipeline, _run, _subject, _type, _at, _data::json, _note, _salt, _digest, sha256(convert_to(
    array_to_string(ARRAY[
      encode(_previous, 'hex'), _position::text, _pipeline::text, _run::text, _subject::text, _type,
      to_char(_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'), encode(_digest, 'hex'), _data
    ], E'\n', ''), 'UTF8')));
  PERFORM pg_notify('rowtrail_events', '');
END $$;--> statement-breakpoint

CREATE FUNCTION rowtrail.refuse(_operation text, _table text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE EXCEPTION '% on rowtrail.% is refused: what is sealed is immutable', _operation, _table
    USING ERRCODE = 'restrict_violation', HINT = 'Use retention or "rowtrail erase" to remove data.';
END $$;--> statement-breakpoint

-- True inside the transactions of retention and erasure, each of which appends an event.
CREATE FUNCTION rowtrail.removing() RETURNS boolean LANGUAGE sql STABLE AS $$
  SELECT coalesce(current_setting('rowtrail.removing', true), '') = 'on'
$$;--> statement-breakpoint

CREATE FUNCTION rowtrail.refuse_always() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM rowtrail.refuse(TG_OP, TG_TABLE_NAME);
  RETURN NULL;
END $$;--> statement-breakpoint

-- Staged rows come and go freely; a row is sealed once its snapshot exists.
CREATE FUNCTION rowtrail.refuse_if_sealed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF TG_TABLE_NAME = 'chunks' AND TG_OP = 'DELETE' AND rowtrail.removing() THEN
    RETURN NULL;
  END IF;
  IF EXISTS (
    SELECT FROM (SELECT pipeline_id, min(snapshot) AS snapshot FROM touched GROUP BY pipeline_id) t
    JOIN rowtrail.snapshots s ON s.pipeline_id = t.pipeline_id AND s.number >= t.snapshot
  ) THEN
    PERFORM rowtrail.refuse(TG_OP, TG_TABLE_NAME);
  END IF;
  RETURN NULL;
END $$;--> statement-breakpoint

CREATE FUNCTION rowtrail.refuse_sealed_layout() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  _layout rowtrail.layouts := coalesce(OLD, NEW);
BEGIN
  IF EXISTS (SELECT FROM rowtrail.snapshots WHERE pipeline_id = _layout.pipeline_id AND number >= _layout.first_snapshot) THEN
    PERFORM rowtrail.refuse(TG_OP, TG_TABLE_NAME);
  END IF;
  RETURN _layout;
END $$;--> statement-breakpoint

CREATE TRIGGER only_blanked BEFORE UPDATE ON rowtrail.row_versions FOR EACH ROW WHEN (NOT (
  rowtrail.removing() AND NEW.key IS NULL AND NEW.data IS NULL AND NEW.salt IS NULL
  AND (NEW.pipeline_id, NEW.id, NEW.previous_id, NEW.snapshot, NEW.kind, NEW.digest)
    IS NOT DISTINCT FROM (OLD.pipeline_id, OLD.id, OLD.previous_id, OLD.snapshot, OLD.kind, OLD.digest)
)) EXECUTE FUNCTION rowtrail.refuse_always();--> statement-breakpoint
CREATE TRIGGER sealed_insert AFTER INSERT ON rowtrail.row_versions REFERENCING NEW TABLE AS touched
  FOR EACH STATEMENT EXECUTE FUNCTION rowtrail.refuse_if_sealed();--> statement-breakpoint
CREATE TRIGGER sealed_delete AFTER DELETE ON rowtrail.row_versions REFERENCING OLD TABLE AS touched
  FOR EACH STATEMENT EXECUTE FUNCTION rowtrail.refuse_if_sealed();--> statement-breakpoint
CREATE TRIGGER immutable BEFORE TRUNCATE ON rowtrail.row_versions EXECUTE FUNCTION rowtrail.refuse_always();--> statement-breakpoint

CREATE TRIGGER sealed_insert AFTER INSERT ON rowtrail.chunks REFERENCING NEW TABLE AS touched
  FOR EACH STATEMENT EXECUTE FUNCTION rowtrail.refuse_if_sealed();--> statement-breakpoint
CREATE TRIGGER sealed_delete AFTER DELETE ON rowtrail.chunks REFERENCING OLD TABLE AS touched
  FOR EACH STATEMENT EXECUTE FUNCTION rowtrail.refuse_if_sealed();--> statement-breakpoint
CREATE TRIGGER immutable BEFORE UPDATE OR TRUNCATE ON rowtrail.chunks EXECUTE FUNCTION rowtrail.refuse_always();--> statement-breakpoint

-- A foreign key keeps a manifest for as long as a chunk uses it.
CREATE TRIGGER immutable BEFORE UPDATE OR TRUNCATE ON rowtrail.manifests EXECUTE FUNCTION rowtrail.refuse_always();--> statement-breakpoint

CREATE TRIGGER sealed BEFORE INSERT OR DELETE ON rowtrail.layouts FOR EACH ROW EXECUTE FUNCTION rowtrail.refuse_sealed_layout();--> statement-breakpoint
CREATE TRIGGER immutable BEFORE UPDATE OR TRUNCATE ON rowtrail.layouts EXECUTE FUNCTION rowtrail.refuse_always();--> statement-breakpoint

CREATE TRIGGER only_pinned_or_purged BEFORE UPDATE ON rowtrail.snapshots FOR EACH ROW WHEN (NOT (
  rowtrail.removing() AND OLD.purged_at IS NULL
  AND to_jsonb(NEW) - 'label' - 'purged_at' = to_jsonb(OLD) - 'label' - 'purged_at'
)) EXECUTE FUNCTION rowtrail.refuse_always();--> statement-breakpoint
CREATE TRIGGER immutable BEFORE DELETE OR TRUNCATE ON rowtrail.snapshots EXECUTE FUNCTION rowtrail.refuse_always();--> statement-breakpoint

CREATE TRIGGER only_blanked BEFORE UPDATE ON rowtrail.events FOR EACH ROW WHEN (NOT (
  rowtrail.removing() AND NEW.note IS NULL AND NEW.note_salt IS NULL
  AND (NEW.position, NEW.pipeline_id, NEW.run_id, NEW.subject, NEW.type, NEW.at, NEW.data::text, NEW.note_digest, NEW.hash)
    IS NOT DISTINCT FROM
    (OLD.position, OLD.pipeline_id, OLD.run_id, OLD.subject, OLD.type, OLD.at, OLD.data::text, OLD.note_digest, OLD.hash)
)) EXECUTE FUNCTION rowtrail.refuse_always();--> statement-breakpoint
CREATE TRIGGER immutable BEFORE DELETE OR TRUNCATE ON rowtrail.events EXECUTE FUNCTION rowtrail.refuse_always();
