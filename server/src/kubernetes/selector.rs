//! Kubernetes label selectors, as `kubectl -l` takes them.

use std::collections::{BTreeMap, BTreeSet};

use kube::core::{Expression, SelectorExt};
use sparkgate_core::name::{is_label_key, is_label_value};
use sparkgate_proto::Problem;
use sparkgate_text::quoted;

#[derive(Default)]
pub struct Selector(pub Vec<Expression>);

impl Selector {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        let mut in_set = false;
        let terms = text.split(|c| {
            in_set = c == '(' || in_set && c != ')';
            c == ',' && !in_set
        });
        let forms = "key, !key, key=value, key!=value, key in (a,b) or key notin (a,b)";
        let bad = |term| {
            Problem::invalid("labelSelector", format!("the selector's term {} is none of {forms}", quoted(term)))
        };
        let terms =
            terms.filter(|_| !text.trim().is_empty()).map(|term| expression(term.trim()).ok_or_else(|| bad(term)));
        terms.collect::<Result<_, _>>().map(Self)
    }

    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.iter().all(|expression| expression.matches(labels))
    }
}

fn expression(term: &str) -> Option<Expression> {
    let key = |text: &str| is_label_key(text.trim()).then(|| text.trim().to_owned());
    let value = |text: &str| is_label_value(text.trim()).then(|| text.trim().to_owned());
    if let Some((head, set)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
        let values: BTreeSet<String> = set.split(',').map(value).collect::<Option<_>>()?;
        return match head.trim_end().rsplit_once(' ')? {
            (name, "in") => Some(Expression::In(key(name)?, values)),
            (name, "notin") => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    Some(match (term.split_once("!="), term.split_once("==").or(term.split_once('=')), term.strip_prefix('!')) {
        (Some((name, text)), ..) => Expression::NotEqual(key(name)?, value(text)?),
        (_, Some((name, text)), _) => Expression::Equal(key(name)?, value(text)?),
        (.., Some(name)) => Expression::DoesNotExist(key(name)?),
        _ => Expression::Exists(key(term)?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_selects_as_in_kubernetes() {
        let labels = BTreeMap::from([("team".into(), "etl".into()), ("a.io/tier".into(), "1".into())]);
        let matches = |text| Selector::parse(text).unwrap().matches(&labels);
        for text in ["", "team", "!x", "team=etl", "team == etl", "x!=y", "team in (ml, etl),a.io/tier notin (2,3)"] {
            assert!(matches(text), "{text}");
        }
        for text in ["x", "!team", "team=ml", "team!=etl", "team in (ml)", "team,a.io/tier notin (1)"] {
            assert!(!matches(text), "{text}");
        }
    }

    #[test]
    fn a_malformed_selector_is_refused() {
        for text in ["=", "a=b=c", "a,", "a in b", "a in (b", "a within (b)", "a b"] {
            assert!(Selector::parse(text).is_err(), "{text}");
        }
    }
}
