//! A statement for SQLite and Postgres alike. Its text can only be a literal, so no value can become part of it.

use std::borrow::Cow;

use sqlx::{Any, AssertSqlSafe, any::AnyArguments, query::Query};

#[derive(Clone, Default)]
pub struct Sql {
    /// With a `?` for each value.
    text: String,
    values: Vec<Value>,
}

#[derive(Clone)]
pub enum Value {
    Text(Option<String>),
    Number(Option<i64>),
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(Some(text.into()))
    }
}

impl From<Cow<'_, str>> for Value {
    fn from(text: Cow<str>) -> Self {
        Self::Text(Some(text.into()))
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Number(Some(number))
    }
}

impl Sql {
    pub fn new(text: &'static str) -> Self {
        Self::default().then(text)
    }

    pub fn then(mut self, text: &'static str) -> Self {
        self.text += text;
        self
    }

    /// The text, and then the value.
    pub fn with(mut self, text: &'static str, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self.then(text).then("?")
    }

    /// The text, and then the values in brackets. There must be at least one.
    pub fn with_list<V: Into<Value>>(self, text: &'static str, values: impl IntoIterator<Item = V>) -> Self {
        let each = values.into_iter().map(|value| Self::default().with("", value));
        self.then(text).then("(").joining(", ", each).then(")")
    }

    /// The rows of an INSERT.
    pub fn with_rows<const N: usize>(self, rows: impl IntoIterator<Item = [Value; N]>) -> Self {
        self.then(" VALUES ").joining(", ", rows.into_iter().map(|row| Self::default().with_list("", row)))
    }

    pub fn and(mut self, more: Self) -> Self {
        self.text += &more.text;
        self.values.extend(more.values);
        self
    }

    pub fn joining(self, separator: &'static str, parts: impl IntoIterator<Item = Self>) -> Self {
        let joined = parts.into_iter().reduce(|joined, part| joined.then(separator).and(part));
        self.and(joined.unwrap_or_default())
    }

    /// Postgres numbers its placeholders. The statement is not kept, so each is planned for its own values.
    pub fn into_query(self, is_postgres: bool) -> Query<'static, Any, AnyArguments> {
        let numbered = |(at, part): (usize, &str)| if at == 0 { part.into() } else { format!("${at}{part}") };
        let text = if is_postgres { self.text.split('?').enumerate().map(numbered).collect() } else { self.text };
        let bind = |query: Query<'static, _, _>, value| match value {
            Value::Text(text) => query.bind(text),
            Value::Number(number) => query.bind(number),
        };
        self.values.into_iter().fold(sqlx::query(AssertSqlSafe(text)).persistent(false), bind)
    }
}
