//! Groups failed runs by their cause.

use std::collections::HashMap;

use sparkgate_proto::Run;

use super::show::ShownRun;

/// The runs, in groups that have one reason and one cause. The largest group comes first, and within each the order stays.
pub fn by_cause(runs: Vec<Run>) -> Vec<Vec<Run>> {
    grouped(runs, |run| (run.reason.clone(), pattern(run.why())))
}

pub fn grouped<K: Eq + std::hash::Hash>(runs: Vec<Run>, key: impl Fn(&Run) -> K) -> Vec<Vec<Run>> {
    let (mut groups, mut places) = (Vec::<Vec<Run>>::new(), HashMap::new());
    for run in runs {
        let place = *places.entry(key(&run)).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[place].push(run);
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    groups
}

/// The text without the words that differ from run to run: numbers, dates, ids, and the names of pods.
fn pattern(text: &str) -> String {
    let mut words = Vec::<&str>::new();
    for word in text.split([' ', '/']) {
        let is_exit_code = words.last() == Some(&"code");
        let is_class = word.contains("Exception") || word.contains("Error");
        let varies = word.contains(|c: char| c.is_ascii_digit()) || word.ends_with("-driver");
        words.push(if varies && !is_exit_code && !is_class { "#" } else { word });
    }
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::pattern;

    #[test]
    fn causes_that_differ_only_in_ids_are_one_and_others_are_not() {
        let same = |a, b| pattern(a) == pattern(b);
        assert!(same(
            "Path does not exist: s3a://lake/orders/2026-01-30",
            "Path does not exist: s3a://lake/orders/2026-01-31"
        ));
        assert!(same("the driver pod a-driver was deleted", "the driver pod b-driver was deleted"));
        assert!(!same("Path does not exist: s3a://lake/orders/2026", "Path does not exist: s3a://lake/users/2026"));
        assert!(!same("the driver exited with code 1", "the driver exited with code 137"));
        assert!(!same("AmazonS3Exception: denied", "Py4JError: denied"));
    }
}
