//! Opens the workspace's SQLite file, and brings a released format up to the present one.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags, TransactionBehavior};
use swemill_task::refuse;

const OLDEST: u32 = 6;
/// The first gives the format [`OLDEST`], and each other the next. Released ones are never edited.
const MIGRATIONS: &[&str] = &[
    include_str!("../migrations/6-first-release.sql"),
    include_str!("../migrations/7-set-aside-by.sql"),
    include_str!("../migrations/8-summaries.sql"),
];
const PRESENT: u32 = OLDEST + MIGRATIONS.len() as u32 - 1;
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn open(path: &Path) -> Result<Connection> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(PATIENCE)?;
    let missing = missing_migrations(&connection)?;
    connection.pragma_update(None, "journal_mode", "WAL")?;
    connection.pragma_update(None, "foreign_keys", true)?;
    if !missing.is_empty() {
        let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        missing.iter().try_for_each(|sql| change.execute_batch(sql))?;
        change.pragma_update(None, "user_version", PRESENT)?;
        change.commit()?;
    }
    Ok(connection)
}

/// Writes nothing beside `path`. A file of an earlier format is read through an upgraded copy at `copy`.
/// Returns the name by which another connection can attach it, too.
pub(crate) fn open_read_only(path: &Path, copy: &Path) -> Result<(Connection, String)> {
    // SQLite cannot make its write-ahead log here, and needs none where no writer has left one.
    let has_log = path.with_extension("sqlite-wal").exists();
    let name = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let uri = format!("file:{name}?mode=ro&immutable={}", u8::from(!has_log));
    let connection = Connection::open_with_flags(
        &uri,
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )?;
    connection.busy_timeout(PATIENCE)?;
    if missing_migrations(&connection)?.is_empty() {
        return Ok((connection, uri));
    }
    connection.execute("VACUUM INTO ?1", [copy.to_string_lossy()])?;
    let upgraded = open(copy)?;
    upgraded.pragma_update(None, "query_only", true)?;
    Ok((upgraded, copy.to_string_lossy().into_owned()))
}

fn missing_migrations(connection: &Connection) -> Result<&'static [&'static str]> {
    match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
        0 => Ok(MIGRATIONS),
        format @ OLDEST..=PRESENT => Ok(&MIGRATIONS[(format - OLDEST + 1) as usize..]),
        format if format < OLDEST => refuse!(
            "it has format {format}, which no release of swemill wrote. Make a new workspace."
        ),
        format => refuse!(
            "it has format {format}, and this swemill reads up to {PRESENT}. Use a newer swemill."
        ),
    }
}
