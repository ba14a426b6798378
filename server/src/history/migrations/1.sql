-- Times are microseconds since 1970. A text that a run lacks is empty.

-- What runs are searched by. The rows are narrow, so that a search reads few pages.
CREATE TABLE sparkgate_runs (
    id TEXT PRIMARY KEY,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    job TEXT NOT NULL,
    cluster TEXT NOT NULL,
    -- The CRD of the run's kind, to which a reader needs a right.
    resource TEXT NOT NULL,
    submitted_by TEXT NOT NULL,
    state TEXT NOT NULL,
    reason TEXT NOT NULL,
    accepted_at BIGINT NOT NULL,
    started_at BIGINT,
    -- The time of the verdict. Until there is one, it is the largest number.
    ends_at BIGINT NOT NULL,
    -- 1 if that is more than a day after the acceptance.
    is_long BIGINT NOT NULL,
    -- A row gives way only to one with a higher version.
    version BIGINT NOT NULL
);
CREATE INDEX sparkgate_runs_by_time ON sparkgate_runs (accepted_at);
CREATE INDEX sparkgate_runs_by_namespace ON sparkgate_runs (namespace, accepted_at);
CREATE INDEX sparkgate_runs_by_name ON sparkgate_runs (name, accepted_at);
CREATE INDEX sparkgate_runs_by_job ON sparkgate_runs (job, accepted_at);
CREATE INDEX sparkgate_runs_by_submitter ON sparkgate_runs (submitted_by, accepted_at);
CREATE INDEX sparkgate_runs_by_state ON sparkgate_runs (state, accepted_at);
CREATE INDEX sparkgate_runs_by_reason ON sparkgate_runs (reason, accepted_at);
CREATE INDEX sparkgate_runs_by_cluster ON sparkgate_runs (cluster, accepted_at);
CREATE INDEX sparkgate_runs_that_are_long ON sparkgate_runs (accepted_at) WHERE is_long = 1;
CREATE INDEX sparkgate_jobs ON sparkgate_runs (namespace, job, accepted_at);

CREATE TABLE sparkgate_labels (
    accepted_at BIGINT NOT NULL,
    id TEXT NOT NULL,
    label TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (accepted_at, id, label)
);
CREATE INDEX sparkgate_labels_by_value ON sparkgate_labels (label, value, accepted_at, id);

-- The whole run, as the JSON of a SparkRun.
CREATE TABLE sparkgate_records (
    id TEXT PRIMARY KEY,
    record TEXT NOT NULL
);

-- As in a SparkManifest. NULL has yet to be copied from there, and the empty text says that there was none.
CREATE TABLE sparkgate_manifests (
    id TEXT PRIMARY KEY,
    packed TEXT
);
CREATE INDEX sparkgate_manifests_to_copy ON sparkgate_manifests (id) WHERE packed IS NULL;

-- When each process last wrote. One that finds its last write missing knows that the database has gone back in time.
CREATE TABLE sparkgate_writers (
    id TEXT PRIMARY KEY,
    wrote_at BIGINT NOT NULL
);
