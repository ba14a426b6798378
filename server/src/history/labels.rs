//! A label selector's terms, as conditions on `sparkgate_labels`.

use kube::core::Expression;

use super::{
    database::{Result, Session},
    sql::Sql,
};

/// Labels that more runs than this have count as equally common.
const MOST_COUNTED: i64 = 30_000;
/// The index has the runs of one value in order. Those of several must be sorted, which pays only for a few.
const MOST_SORTED: i64 = 5_000;

/// One term of a selector: a run must, or must not, have the label with one of the values. No values stand for any.
pub struct Term<'a> {
    must_exist: bool,
    label: &'a str,
    pub values: Vec<&'a String>,
}

impl<'a> Term<'a> {
    pub fn of(expression: &'a Expression) -> Self {
        let (must_exist, label, values) = match expression {
            Expression::Equal(label, value) => (true, label, vec![value]),
            Expression::In(label, values) => (true, label, values.iter().collect()),
            Expression::Exists(label) => (true, label, Vec::new()),
            Expression::NotEqual(label, value) => (false, label, vec![value]),
            Expression::NotIn(label, values) => (false, label, values.iter().collect()),
            Expression::DoesNotExist(label) => (false, label, Vec::new()),
        };
        Self { must_exist, label, values }
    }

    /// The condition that this row of `sparkgate_labels` is such a label of the run.
    pub fn holds_for(&self, row: &'static str) -> Sql {
        let sql = Sql::new(row).then(".accepted_at = r.accepted_at AND ").then(row).then(".id = r.id AND ");
        sql.and(self.matches(row))
    }

    fn matches(&self, row: &'static str) -> Sql {
        let sql = Sql::new(row).with(".label = ", self.label);
        match &self.values[..] {
            [] => sql,
            values => sql.then(" AND ").then(row).with_list(".value IN ", values.iter().map(|value| value.as_str())),
        }
    }

    /// To follow a `WHERE`.
    pub fn condition(&self) -> Sql {
        let label = Sql::new("(SELECT 1 FROM sparkgate_labels l WHERE ").and(self.holds_for("l"));
        match self.must_exist {
            // The offset keeps the planners from making it a join, and letting it lead after all.
            true => Sql::new(" AND EXISTS ").and(label).then(" LIMIT 1 OFFSET 0)"),
            false => Sql::new(" AND NOT EXISTS ").and(label).then(")"),
        }
    }
}

/// The term that the fewest runs meet, among those whose index can find them.
///
/// Neither database's planner can tell, since its statistics have no pairs of a label and a value.
pub async fn rarest(selector: &[Expression], session: &mut Session) -> Result<Option<usize>> {
    let terms = selector.iter().map(Term::of).enumerate().filter(|(_, term)| term.must_exist);
    let terms = Vec::from_iter(terms);
    if let [(at, only)] = &terms[..]
        && only.values.len() == 1
    {
        return Ok(Some(*at));
    }
    let mut counted = Vec::new();
    for (at, term) in terms {
        let is_in_order = term.values.len() == 1;
        let most = if is_in_order { MOST_COUNTED } else { MOST_SORTED };
        let some = Sql::new("SELECT COUNT(*) FROM (SELECT 1 FROM sparkgate_labels l WHERE ").and(term.matches("l"));
        let count = session.all::<(i64,)>(some.with(" LIMIT ", most).then(") some_labels")).await?;
        counted.extend(count.into_iter().filter(|(count,)| is_in_order || *count < most).map(|(count,)| (count, at)));
    }
    Ok(counted.into_iter().min().map(|(_, at)| at))
}
