//! Which runs a caller asks for and may see, as conditions on `sparkgate_runs r`.

use std::collections::BTreeSet;

use jiff::Timestamp;
use kube::core::Expression;
use sparkgate_proto::{Problem, State};

use super::{
    database::{self, Session},
    labels::{Term, rarest},
    sql::Sql,
    write::{LONG, searchable},
};

/// Each term is a look into the labels for every run that a search goes through.
const MAX_TERMS: usize = 12;
const MAX_VALUES: usize = 100;

#[derive(Clone, Default)]
pub struct Search {
    /// A run must be within one of these.
    pub grants: Vec<Grant>,
    pub name: Option<String>,
    pub job: Option<String>,
    pub state: Option<State>,
    pub reason: Option<String>,
    pub submitted_by: Option<String>,
    pub cluster: Option<String>,
    pub labels: Vec<Expression>,
    /// The run had not ended before this.
    pub since: Option<Timestamp>,
    /// It was accepted before this.
    pub until: Option<Timestamp>,
}

/// The runs of one namespace, or with "" of all, except those of the kinds with these CRDs.
#[derive(Clone)]
pub struct Grant {
    pub scope: String,
    pub hidden: Vec<String>,
}

impl Search {
    pub fn check(&self) -> Result<(), Problem> {
        let values: usize = self.labels.iter().map(|term| Term::of(term).values.len()).sum();
        let limits =
            format!("a search of the history takes a selector of up to {MAX_TERMS} terms and {MAX_VALUES} values");
        (self.labels.len() <= MAX_TERMS && values <= MAX_VALUES)
            .then_some(())
            .ok_or_else(|| Problem::invalid("labelSelector", limits))
    }

    /// The term of the selector whose index should lead the search, if any should. A name or a job is narrower still.
    pub(super) async fn lead(&self, session: &mut Session) -> database::Result<Option<usize>> {
        if self.name.is_some() || self.job.is_some() { Ok(None) } else { rarest(&self.labels, session).await }
    }

    /// `FROM` and `WHERE`, and the column by which the rows come soonest in the order of their acceptance.
    pub(super) fn rows(&self, lead: Option<usize>) -> (Sql, &'static str) {
        let (mut sql, mut time) = (Sql::new(" FROM sparkgate_runs r"), "r.accepted_at");
        if let Some(term) = lead.map(|at| Term::of(&self.labels[at])) {
            sql = sql.then(" JOIN sparkgate_labels leading_label ON ").and(term.holds_for("leading_label"));
            time = if term.values.len() == 1 { "leading_label.accepted_at" } else { time };
        }
        sql = sql.then(" WHERE (").and(within(&self.grants)).then(")");
        let state = self.state.map(|state| state.to_string());
        let equal = [
            (" AND r.name = ", &self.name),
            (" AND r.job = ", &self.job),
            (" AND r.state = ", &state),
            (" AND r.reason = ", &self.reason),
            (" AND r.submitted_by = ", &self.submitted_by),
            (" AND r.cluster = ", &self.cluster),
        ];
        for (text, wanted) in equal.into_iter().filter_map(|(text, wanted)| Some((text, wanted.as_deref()?))) {
            sql = sql.with(text, searchable(wanted));
        }
        let others = self.labels.iter().enumerate().filter(|(at, _)| Some(*at) != lead);
        sql = sql.joining("", others.map(|(_, term)| Term::of(term).condition()));
        if let Some(since) = self.since {
            sql = sql.with(" AND r.ends_at >= ", microsecond_from(since));
        }
        if let Some(until) = self.until {
            sql = sql.then(" AND ").then(time).with(" < ", microsecond_from(until));
        }
        (sql, time)
    }

    /// The same rows in parts, the newest part first. Each is a range of an index: of the runs that were accepted long
    /// before `since`, only the few long ones can have lasted until then.
    pub(super) fn parts(&self, lead: Option<usize>) -> Vec<(Sql, &'static str)> {
        let (rows, time) = self.rows(lead);
        let Some(since) = self.since else { return vec![(rows, time)] };
        let split = microsecond_from(since) - LONG.as_micros() as i64;
        let recent = rows.clone().then(" AND ").then(time).with(" >= ", split);
        vec![(recent, time), (rows.with(" AND r.is_long = 1 AND r.accepted_at < ", split), "r.accepted_at")]
    }
}

/// The first whole microsecond that is not before the time.
fn microsecond_from(time: Timestamp) -> i64 {
    time.as_microsecond() + i64::from(time.subsec_nanosecond() % 1000 > 0)
}

/// Namespaces with the same rights are listed together, so the condition stays shallow however many there are.
pub(super) fn within(grants: &[Grant]) -> Sql {
    let alike = |hidden: &Vec<String>| {
        let scopes = Vec::from_iter(grants.iter().filter(|grant| grant.hidden == *hidden).map(|grant| &*grant.scope));
        let sql =
            if scopes.contains(&"") { Sql::new("1 = 1") } else { Sql::default().with_list("r.namespace IN ", scopes) };
        if hidden.is_empty() {
            sql
        } else {
            sql.with_list(" AND r.resource NOT IN ", hidden.iter().map(String::as_str))
        }
    };
    let kinds_of_grant = BTreeSet::from_iter(grants.iter().map(|grant| &grant.hidden));
    if grants.is_empty() {
        Sql::new("1 = 0")
    } else {
        Sql::default().joining(" OR ", kinds_of_grant.into_iter().map(alike))
    }
}
