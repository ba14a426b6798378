//! Connections to the history's database, its migrations, and the few things in which SQLite and Postgres differ.

use std::{fs::File, os::unix::fs::OpenOptionsExt, time::Duration};

use anyhow::Context;
use futures::TryStreamExt;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::{
    Any, AnyPool, ConnectOptions, FromRow, SqlStr,
    any::{AnyConnectOptions, AnyPoolOptions, AnyRow},
    migrate::{MigrateError, Migration, MigrationType, Migrator},
    pool::PoolConnection,
    postgres::PgConnectOptions,
};
use tokio::time::timeout;

use super::sql::Sql;
use crate::flags::DatabaseUrl;

/// A released one is never edited. A new one only adds, since replicas of the release before go on writing.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/1.sql")];

const READERS: u32 = 8;
/// One for the indexer, and one for the upkeep.
const WRITERS: u32 = 2;
const CONNECT_TIME: Duration = Duration::from_secs(3);
const STATEMENT_TIME: Duration = Duration::from_secs(60);
/// A replica that froze in a transaction must not keep its locks from the others.
const POSTGRES_WRITER: &str = "SET statement_timeout = '60s'; SET idle_in_transaction_session_timeout = '30s'";
/// Postgres would go on with a search that its caller has given up.
const POSTGRES_READER: &str = "SET statement_timeout = '4s'";
const FILE_SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -8192";

#[derive(Debug, thiserror::Error)]
pub enum DatabaseError {
    #[error(transparent)]
    Failed(sqlx::Error),
    #[error("it gave no connection in time")]
    Unreachable,
    #[error("it did not answer in time")]
    TimedOut,
    #[error("its tables are of version {0}, from a later sparkgate")]
    LaterSchema(i64),
    #[error("its encoding is {0}, and must be UTF8")]
    Encoding(String),
    #[error("it has a run that this release cannot read: {0}")]
    Record(String),
}

impl From<sqlx::Error> for DatabaseError {
    fn from(error: sqlx::Error) -> Self {
        match error {
            sqlx::Error::PoolTimedOut => Self::Unreachable,
            sqlx::Error::Migrate(error) if let MigrateError::VersionMissing(later) = *error => Self::LaterSchema(later),
            error => Self::Failed(error),
        }
    }
}

pub type Result<T> = std::result::Result<T, DatabaseError>;

/// It connects when it is first used, so one that is down does not keep the server from starting.
pub struct Database {
    /// Apart from the writers, so that no number of callers keeps runs from being written.
    readers: AnyPool,
    writers: AnyPool,
    is_postgres: bool,
}

impl Database {
    /// A temporary file that only its one connection can see, and that goes with it, even after `kill -9`.
    pub fn embedded() -> anyhow::Result<Self> {
        let forever = AnyPoolOptions::new().idle_timeout(None).max_lifetime(None).test_before_acquire(false);
        let pool = forever.max_connections(1).acquire_timeout(STATEMENT_TIME);
        let pool = pool.connect_lazy_with(options("sqlite:?mode=rwc")?);
        Ok(Self { readers: pool.clone(), writers: pool, is_postgres: false })
    }

    pub fn open(url: &DatabaseUrl) -> anyhow::Result<Self> {
        let (options, reader_settings, writer_settings) = match url {
            DatabaseUrl::Postgres(url) => {
                url.parse::<PgConnectOptions>()?;
                (options(url)?, POSTGRES_READER, POSTGRES_WRITER)
            }
            DatabaseUrl::Sqlite(path) => {
                // It holds manifests, so it is for its owner alone.
                let file = File::options().append(true).create(true).mode(0o600).open(path);
                file.with_context(|| format!("cannot open {path}"))?;
                (
                    options(&format!("sqlite:{}", utf8_percent_encode(path, NON_ALPHANUMERIC)))?,
                    FILE_SETTINGS,
                    FILE_SETTINGS,
                )
            }
        };
        let pool = |size: u32, settings: &'static str| {
            let pool = AnyPoolOptions::new().max_connections(size).acquire_timeout(CONNECT_TIME);
            pool.after_connect(move |connection, _| {
                Box::pin(async move { sqlx::raw_sql(settings).execute(connection).await.map(drop) })
            })
            .connect_lazy_with(options.clone())
        };
        Ok(Self {
            readers: pool(READERS, reader_settings),
            writers: pool(WRITERS, writer_settings),
            is_postgres: matches!(url, DatabaseUrl::Postgres(_)),
        })
    }

    pub async fn reader(&self) -> Result<Session> {
        self.session(&self.readers).await
    }

    pub async fn writer(&self) -> Result<Session> {
        self.session(&self.writers).await
    }

    async fn session(&self, pool: &AnyPool) -> Result<Session> {
        let connection = pool.acquire().await?;
        Ok(Session { connection, is_postgres: self.is_postgres, is_waiting: false, is_in_transaction: false })
    }

    /// Brings the tables up to date. Of replicas that do so at once, one does the work.
    pub async fn migrate(&self) -> Result<()> {
        let mut session = self.writer().await?;
        if self.is_postgres {
            let encodings = session.all::<(String,)>(Sql::new("SELECT current_setting('server_encoding')")).await?;
            if let Some((other,)) = encodings.into_iter().find(|(name,)| !matches!(&**name, "UTF8" | "SQL_ASCII")) {
                return Err(DatabaseError::Encoding(other));
            }
        }
        let migration = |(version, sql): (i64, &'static str)| {
            Migration::new(version, "".into(), MigrationType::Simple, SqlStr::from_static(sql), false)
        };
        let mut migrator = Migrator::with_migrations((1..).zip(MIGRATIONS).map(migration).collect());
        migrator.dangerous_set_table_name("sparkgate_migrations");
        // After a failure the migrator still has its lock, which goes with the connection.
        session.is_in_transaction = true;
        let migrating = migrator.run_direct(None, &mut *session.connection, false);
        in_time(async { Ok(migrating.await?) }).await?;
        session.is_in_transaction = false;
        Ok(())
    }

    /// SQLite chooses its indexes by statistics that it gathers only when told to. Postgres needs no telling.
    pub async fn gather_statistics(&self) -> Result<()> {
        if !self.is_postgres {
            // Each table that has no statistics, or has grown or shrunk tenfold, is read in full.
            self.writer().await?.execute(Sql::new("PRAGMA optimize = 0x10002")).await?;
        }
        Ok(())
    }
}

fn options(url: &str) -> anyhow::Result<AnyConnectOptions> {
    sqlx::any::install_default_drivers();
    Ok(url.parse::<AnyConnectOptions>()?.disable_statement_logging())
}

async fn in_time<T>(work: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    Ok(timeout(STATEMENT_TIME, work).await.map_err(|_| DatabaseError::TimedOut)??)
}

/// One connection, for as long as its holder needs it.
pub struct Session {
    connection: PoolConnection<Any>,
    is_postgres: bool,
    is_waiting: bool,
    is_in_transaction: bool,
}

impl Session {
    /// Gives the number of rows that it has changed.
    pub async fn execute(&mut self, sql: Sql) -> Result<u64> {
        self.is_waiting = true;
        let done = in_time(sql.into_query(self.is_postgres).execute(&mut *self.connection)).await?;
        self.is_waiting = false;
        Ok(done.rows_affected())
    }

    /// Hands each row to `take`, and keeps none.
    pub async fn each<T: for<'r> FromRow<'r, AnyRow>>(&mut self, sql: Sql, mut take: impl FnMut(T)) -> Result<()> {
        self.is_waiting = true;
        let rows = sql.into_query(self.is_postgres).fetch(&mut *self.connection);
        in_time(rows.try_for_each(|row| std::future::ready(T::from_row(&row).map(&mut take)))).await?;
        self.is_waiting = false;
        Ok(())
    }

    pub async fn all<T: for<'r> FromRow<'r, AnyRow>>(&mut self, sql: Sql) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.each(sql, |row| rows.push(row)).await?;
        Ok(rows)
    }

    /// A transaction that is not committed is rolled back when the session is dropped.
    pub async fn begin(&mut self) -> Result<()> {
        self.is_in_transaction = true;
        // SQLite waits for another writer only at the start of a transaction.
        self.execute(Sql::new(if self.is_postgres { "BEGIN" } else { "BEGIN IMMEDIATE" })).await.map(drop)
    }

    pub async fn commit(&mut self) -> Result<()> {
        self.execute(Sql::new("COMMIT")).await?;
        self.is_in_transaction = false;
        Ok(())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // The pool would wait without end for an answer that a broken network never brings.
        if self.is_in_transaction || (self.is_waiting && self.is_postgres) {
            self.connection.close_on_drop();
        }
    }
}
