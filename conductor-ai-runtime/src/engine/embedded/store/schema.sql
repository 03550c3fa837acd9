-- Each definition that an agent has had. `program` is the machine's `Program`, as JSON.
CREATE TABLE versions (
    agent TEXT NOT NULL,
    version INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    program TEXT NOT NULL,
    PRIMARY KEY (agent, version),
    UNIQUE (agent, fingerprint)
);

-- What a start by name runs, and the build that has last begun to serve it. No domain is ''.
CREATE TABLE current (
    agent TEXT NOT NULL,
    domain TEXT NOT NULL,
    version INTEGER NOT NULL,
    build TEXT,
    PRIMARY KEY (agent, domain)
) WITHOUT ROWID;

-- Times are in milliseconds since the epoch.
CREATE TABLE runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    version INTEGER NOT NULL,
    domain TEXT NOT NULL,
    session TEXT,
    -- None is ''.
    conversation TEXT NOT NULL,
    key TEXT,
    build TEXT,
    is_stateful INTEGER NOT NULL,
    started INTEGER NOT NULL,
    -- These six follow from its journal, and are written with it.
    length INTEGER NOT NULL,
    status TEXT NOT NULL,
    outcome TEXT,
    ended INTEGER,
    -- When it next needs a driver, and when the mere passing of time next changes it.
    wake INTEGER,
    deadline INTEGER,
    -- The process that drives it, and which of that process's drivers.
    owner TEXT,
    claim TEXT
);
CREATE UNIQUE INDEX runs_by_key ON runs (agent, domain, conversation, key) WHERE key IS NOT NULL;
CREATE INDEX runs_by_conversation ON runs (agent, domain, conversation) WHERE conversation != '';
CREATE INDEX open_in_conversation ON runs (agent, domain, conversation) WHERE conversation != '' AND ended IS NULL;
CREATE INDEX runs_by_agent ON runs (agent);
CREATE INDEX runs_by_session ON runs (session) WHERE session IS NOT NULL;
CREATE INDEX open_runs ON runs (number) WHERE ended IS NULL;
CREATE INDEX unanswered_runs ON runs (number) WHERE outcome IS NOT NULL;
CREATE INDEX unserved_runs ON runs (agent, domain, wake) WHERE owner IS NULL AND wake IS NOT NULL;
CREATE INDEX runs_by_owner ON runs (owner) WHERE owner IS NOT NULL;

-- The journals. `entry` is an `Entry`, as JSON. By `id`, a process finds what others have added.
CREATE TABLE facts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER NOT NULL,
    position INTEGER NOT NULL,
    entry TEXT NOT NULL,
    UNIQUE (run, position)
);

-- Attachments, large pictures and long results. Each lasts for as long as some run holds it.
CREATE TABLE files (
    key TEXT PRIMARY KEY,
    text TEXT NOT NULL
);
CREATE TABLE holds (
    run INTEGER NOT NULL,
    file TEXT NOT NULL,
    PRIMARY KEY (run, file)
) WITHOUT ROWID;
CREATE INDEX holds_by_file ON holds (file);

-- Live text and progress, which follow `after` entries of their run. They are dropped soon after their step has ended.
CREATE TABLE bulletins (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER NOT NULL,
    step INTEGER NOT NULL,
    after INTEGER NOT NULL,
    expires INTEGER,
    bulletin TEXT NOT NULL
);
CREATE INDEX bulletins_by_run ON bulletins (run);
CREATE INDEX expiring_bulletins ON bulletins (expires) WHERE expires IS NOT NULL;

-- `opening` is an `Opening`, as JSON.
CREATE TABLE schedules (
    name TEXT PRIMARY KEY,
    cron TEXT NOT NULL,
    is_paused INTEGER NOT NULL,
    next INTEGER NOT NULL,
    agent TEXT NOT NULL,
    version INTEGER NOT NULL,
    domain TEXT NOT NULL,
    opening TEXT NOT NULL
);
