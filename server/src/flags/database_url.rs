//! Where the history is kept.

use std::fmt;

use clap::{builder::TypedValueParser, error::ErrorKind};

#[derive(Clone)]
pub enum DatabaseUrl {
    /// A file's path.
    Sqlite(String),
    Postgres(String),
}

impl fmt::Debug for DatabaseUrl {
    /// It may hold a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("DatabaseUrl")
    }
}

/// clap's own parsers repeat a value that they refuse.
#[derive(Clone)]
pub struct Parser;

impl TypedValueParser for Parser {
    type Value = DatabaseUrl;

    fn parse_ref(
        &self,
        _: &clap::Command,
        _: Option<&clap::Arg>,
        value: &std::ffi::OsStr,
    ) -> Result<DatabaseUrl, clap::Error> {
        // A Secret that was made from a file often ends in a line break.
        let url = value.to_str().unwrap_or_default().trim();
        match url.split_once("://") {
            Some(("sqlite", path)) if !path.is_empty() && path != ":memory:" => Ok(DatabaseUrl::Sqlite(path.into())),
            Some(("postgres" | "postgresql", _)) => Ok(DatabaseUrl::Postgres(url.into())),
            _ => Err(clap::Error::raw(
                ErrorKind::InvalidValue,
                "--history-db must be sqlite://PATH or postgres://USER:PASSWORD@HOST/DATABASE\n",
            )),
        }
    }
}
