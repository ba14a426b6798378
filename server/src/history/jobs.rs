//! Each job's figures.

use jiff::Timestamp;
use sparkgate_proto::{BriefRun, Counts, JobSummary, Spread};

use super::{
    Index, Search,
    database::{Result, Session},
    read::state,
    sql::Sql,
    write::{NEVER, searchable},
};

const LAST_RUNS: i64 = 10;

impl Index {
    /// The first `size` pairs of a namespace and a job that come after this pair.
    pub async fn job_names(
        &self,
        search: &Search,
        after: Option<&(String, String)>,
        size: usize,
    ) -> Result<Vec<(String, String)>> {
        let mut session = self.database.reader().await?;
        let mut sql =
            Sql::new("SELECT DISTINCT r.namespace, r.job").and(search.rows(search.lead(&mut session).await?).0);
        if let Some((namespace, job)) = after {
            sql = sql.with_list(" AND (r.namespace, r.job) > ", [searchable(namespace), searchable(job)]);
        }
        session.all(sql.with(" ORDER BY r.namespace, r.job LIMIT ", size as i64)).await
    }

    pub async fn jobs(&self, search: &Search, names: Vec<(String, String)>) -> Result<Vec<JobSummary>> {
        let (mut session, mut jobs) = (self.database.reader().await?, Vec::new());
        for (namespace, job) in names {
            let rows = Search { job: Some(job.clone()), ..search.clone() }.rows(None).0;
            let rows = rows.with(" AND r.namespace = ", &*namespace);
            let (counts, wait, duration) = figures(&mut session, rows.clone()).await?;
            let last_runs = last_runs(&mut session, rows).await?;
            jobs.push(JobSummary { namespace, job, counts, last_runs, wait, duration });
        }
        Ok(jobs)
    }
}

async fn figures(session: &mut Session, rows: Sql) -> Result<(Counts, Option<Spread>, Option<Spread>)> {
    let (mut counts, mut waits, mut durations) = (Counts::default(), Vec::new(), Vec::new());
    let take = |(text, accepted_at, started_at, ends_at): (String, i64, Option<i64>, i64)| {
        counts.add(state(&text), 1);
        waits.extend(started_at.map(|start| start - accepted_at));
        durations.extend(started_at.filter(|_| ends_at != NEVER).map(|start| ends_at - start));
    };
    session.each(Sql::new("SELECT r.state, r.accepted_at, r.started_at, r.ends_at").and(rows), take).await?;
    Ok((counts, spread(waits), spread(durations)))
}

async fn last_runs(session: &mut Session, rows: Sql) -> Result<Vec<BriefRun>> {
    let sql = Sql::new("SELECT r.id, r.name, r.state, r.reason, r.accepted_at, r.started_at, r.ends_at").and(rows);
    let time = |microsecond: i64| Timestamp::from_microsecond(microsecond).ok();
    let mut runs = Vec::new();
    for row in session.all(sql.with(" ORDER BY r.accepted_at DESC, r.id DESC LIMIT ", LAST_RUNS)).await? {
        let (run_id, name, text, reason, accepted_at, started_at, ends_at): (_, _, String, String, _, Option<_>, _) =
            row;
        runs.push(BriefRun {
            run_id,
            name,
            state: state(&text),
            stale: false,
            reason: (!reason.is_empty()).then_some(reason),
            accepted_at: time(accepted_at).unwrap_or_default(),
            started_at: started_at.and_then(time),
            finished_at: time(ends_at),
        });
    }
    Ok(runs)
}

fn spread(mut microseconds: Vec<i64>) -> Option<Spread> {
    microseconds.sort_unstable();
    let at = |percent: usize| {
        let rank = (microseconds.len() * percent).div_ceil(100);
        // A driver's start is known to the second, so it can seem to precede its run's acceptance.
        Some(microseconds[rank.checked_sub(1)?].max(0) as f64 / 1e6)
    };
    Some(Spread { median_seconds: at(50)?, p95_seconds: at(95)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_go_by_nearest_rank() {
        let of = |seconds: &[i64]| {
            spread(seconds.iter().map(|it| it * 1_000_000).collect()).map(|it| (it.median_seconds, it.p95_seconds))
        };
        assert_eq!((of(&[]), of(&[7]), of(&[9, -1])), (None, Some((7.0, 7.0)), Some((0.0, 9.0))));
        assert_eq!(of(&Vec::from_iter((1..=100).rev())), Some((50.0, 95.0)));
    }
}
