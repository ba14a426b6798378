//! Reads runs and manifests from the tables.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use sparkgate_core::{name::Name, run::Run};
use sparkgate_crds::Stored;
use sparkgate_proto::{Counts, State};

use super::{
    Index, Search,
    database::{DatabaseError, Result},
    sql::Sql,
    write::{NEVER, searchable},
};

/// A run's place in the history's order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    /// In microseconds.
    pub accepted_at: i64,
    pub id: String,
}

/// The verdicts that were reached in one span of time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bucket {
    pub start: Timestamp,
    pub counts: Counts,
}

fn decode(record: &str) -> Result<Run> {
    let unreadable = |cause: &dyn ToString| DatabaseError::Record(cause.to_string());
    let object = serde_json::from_str(record).map_err(|error| unreadable(&error))?;
    Ok(Stored::<Run>::read(object).map_err(|error| unreadable(&error))?.value)
}

/// The contract has a fixed set of states, so no later release writes another.
pub(super) fn state(text: &str) -> State {
    text.parse().unwrap_or_default()
}

impl Index {
    /// The first `size` runs that come after this one, newest first. A run that cannot be decoded is `None`.
    pub async fn runs(
        &self,
        search: &Search,
        after: Option<&Position>,
        size: usize,
    ) -> Result<Vec<(Position, Option<Run>)>> {
        let (mut session, mut found) = (self.database.reader().await?, Vec::<(i64, String)>::new());
        for (rows, time) in search.parts(search.lead(&mut session).await?) {
            if found.len() == size {
                break;
            }
            let mut sql = Sql::new("SELECT r.accepted_at, r.id").and(rows);
            if let Some(Position { accepted_at, id }) = after {
                sql = sql.then(" AND ").then(time).with(" <= ", *accepted_at);
                sql = sql.with(" AND (r.accepted_at <> ", *accepted_at).with(" OR r.id < ", searchable(id)).then(")");
            }
            sql = sql.then(" ORDER BY ").then(time).with(" DESC, r.id DESC LIMIT ", (size - found.len()) as i64);
            found.extend(session.all(sql).await?);
        }
        if found.is_empty() {
            return Ok(Vec::new());
        }
        let records = Sql::new("SELECT id, record FROM sparkgate_records")
            .with_list(" WHERE id IN ", found.iter().map(|(_, id)| id.as_str()));
        let records: HashMap<String, String> = session.all(records).await?.into_iter().collect();
        // A run without a record has been deleted meanwhile. It stays a position, so that the page does not end early.
        let run = |(accepted_at, id): (i64, String)| {
            let run = records.get(&id).and_then(|record| decode(record).ok());
            (Position { accepted_at, id }, run)
        };
        Ok(found.into_iter().map(run).collect())
    }

    pub async fn run(&self, name: &Name, run_id: &str) -> Result<Option<Run>> {
        let sql = Sql::default().with("SELECT record FROM sparkgate_records WHERE id = ", searchable(run_id));
        let records = self.database.reader().await?.all::<(String,)>(sql).await?;
        Ok(records.first().map(|(record,)| decode(record)).transpose()?.filter(|run| run.name == *name))
    }

    /// In its packed form.
    pub async fn manifest(&self, run: &Run) -> Result<Option<String>> {
        let sql = Sql::default().with("SELECT packed FROM sparkgate_manifests WHERE packed <> '' AND id = ", &*run.id);
        Ok(self.database.reader().await?.all(sql).await?.pop().map(|(packed,)| packed))
    }

    /// The verdicts in each of `count` spans, of which the first begins at `start`. The search's `since` must not be
    /// before that. The last takes all later ones too.
    pub async fn buckets(
        &self,
        search: &Search,
        start: Timestamp,
        span: SignedDuration,
        count: i32,
    ) -> Result<Vec<Bucket>> {
        let mut buckets =
            Vec::from_iter((0..count).map(|at| Bucket { start: start + span * at, counts: Counts::default() }));
        let mut session = self.database.reader().await?;
        for (rows, _) in search.parts(search.lead(&mut session).await?) {
            let sql = Sql::new("SELECT r.state").with(", (r.ends_at - ", start.as_microsecond());
            let sql = sql.with(") / ", span.as_micros() as i64).then(", COUNT(*)").and(rows);
            let sql = sql.with(" AND r.ends_at < ", NEVER).then(" GROUP BY 1, 2");
            for (verdict, at, runs) in session.all::<(String, i64, i64)>(sql).await? {
                buckets[at.clamp(0, i64::from(count) - 1) as usize].counts.add(state(&verdict), runs);
            }
        }
        Ok(buckets)
    }
}
