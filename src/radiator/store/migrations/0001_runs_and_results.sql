-- A released migration is never edited: its checksum is recorded in every database.
--
-- SQLite and PostgreSQL both run this. A record is kept whole, as JSON, beside copies of the
-- fields that it is searched by. Times are microseconds since 1970 in UTC, booleans are 0 or 1,
-- and a key made of several names is a hash of them.

CREATE TABLE runs (
    number       BIGINT PRIMARY KEY,
    run_id       TEXT NOT NULL UNIQUE,
    suite        TEXT NOT NULL,
    source_suite TEXT,
    env          TEXT,
    target       TEXT,
    origin       TEXT NOT NULL,
    origin_ref   TEXT,
    cycle_id     TEXT,
    series       BIGINT NOT NULL,
    started_at   BIGINT NOT NULL,
    updated_at   BIGINT NOT NULL,
    is_closed    BIGINT NOT NULL,
    is_baseline  BIGINT NOT NULL,
    measurement  TEXT, -- JSON, ready to send; NULL if the run has no labels
    record       TEXT NOT NULL
);
CREATE INDEX runs_by_start ON runs (started_at, number);
CREATE INDEX runs_by_update ON runs (updated_at);
CREATE INDEX runs_by_series ON runs (series, started_at, number, is_baseline, updated_at);
CREATE INDEX runs_by_name ON runs (suite, source_suite, env);
CREATE INDEX runs_by_cycle ON runs (cycle_id, started_at, env) WHERE cycle_id IS NOT NULL;
CREATE INDEX runs_by_number ON runs (number, env, started_at);
CREATE UNIQUE INDEX runs_by_origin ON runs (origin, origin_ref) WHERE origin_ref IS NOT NULL;

-- One row. Whoever opens a run locks it first, so that two servers never give out one number.
CREATE TABLE numbering (last_given BIGINT NOT NULL);
INSERT INTO numbering VALUES (0);

-- An asset with all its agents' results.
CREATE TABLE asset_results (
    run    BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
    asset  BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (run, asset)
);

-- The third of that which comparisons and searches read.
CREATE TABLE asset_marks (
    run    BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
    asset  BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (run, asset)
);
CREATE INDEX asset_marks_by_asset ON asset_marks (asset, run);

-- A run's assets counted by agent and expected output, changed in the same transaction as they are.
CREATE TABLE tallies (
    run    BIGINT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    record TEXT NOT NULL
);

-- What a run's comparison found. It counts only while its basis is still the run's.
CREATE TABLE findings (
    run    BIGINT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    basis  BIGINT NOT NULL,
    record TEXT NOT NULL
);

CREATE TABLE load_tests (
    run     BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
    test    BIGINT NOT NULL,
    host    BIGINT NOT NULL,
    ramp    BIGINT, -- NULL if it crashed before it could say
    record  TEXT NOT NULL,
    summary TEXT NOT NULL, -- large, so it is apart and comes last
    PRIMARY KEY (run, test)
);
CREATE INDEX load_tests_by_host ON load_tests (host, ramp, run);

CREATE TABLE files (
    run     BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
    name    TEXT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (run, name)
);
