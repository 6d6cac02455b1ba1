-- Format 1. A released format is never edited: add a migration in database.py instead.
CREATE TABLE calls (
    id TEXT PRIMARY KEY,
    tool TEXT NOT NULL,
    arguments TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    run INTEGER,
    owner TEXT NOT NULL,
    status TEXT NOT NULL,
    started TEXT NOT NULL,
    ended TEXT,
    result TEXT,
    images TEXT NOT NULL DEFAULT '[]',
    reported INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX calls_by_status ON calls (status, fingerprint);
CREATE INDEX calls_by_run ON calls (run) WHERE run IS NOT NULL;

CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    owner TEXT NOT NULL,
    status TEXT NOT NULL,
    body TEXT NOT NULL,
    code TEXT NOT NULL
);
CREATE INDEX runs_by_status ON runs (status);

CREATE TABLE versions (
    path TEXT NOT NULL,
    version INTEGER NOT NULL,
    body TEXT NOT NULL,
    code TEXT NOT NULL,
    UNIQUE (path, version)
);

CREATE TABLE entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    at TEXT NOT NULL,
    body TEXT NOT NULL,
    code TEXT NOT NULL
);
CREATE INDEX entries_by_key ON entries (kind, key, id);

CREATE TABLE audit (
    seq INTEGER PRIMARY KEY,
    body TEXT NOT NULL,
    hash TEXT NOT NULL,
    code TEXT NOT NULL
);

CREATE TABLE digests (
    path TEXT PRIMARY KEY,
    stamp TEXT NOT NULL,
    sha256 TEXT NOT NULL
) WITHOUT ROWID;
