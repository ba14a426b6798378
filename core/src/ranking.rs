//! The order in which clusters are tried for a run: a draw by their weights, which a high load counts against.
//!
//! Taking the least loaded would send a whole burst to one cluster, since loads are known only some time later.

use sha2::{Digest, Sha256};

pub struct Candidate<'a> {
    pub name: &'a str,
    pub weight: u32,
    /// Its unfinished runs.
    pub load: usize,
}

/// The candidates' positions, best first. The same `seed` and loads give the same order on every replica.
pub fn rank(candidates: &[Candidate], seed: &str) -> Vec<usize> {
    let heaviest = candidates.iter().map(|it| it.weight).max().unwrap_or(0).max(1);
    let draw = |Candidate { name, weight, load }: &Candidate| {
        let digest = Sha256::digest(format!("{seed}/{name}"));
        let uniform =
            (f64::from(u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])) + 0.5) / 2f64.powi(32);
        // In proportion to the weight if the loads are, and also if there are none.
        let weight = f64::from(*weight) / f64::from(heaviest);
        let share = if weight > 0.0 { weight * weight / (weight + *load as f64) } else { 0.0 };
        -uniform.ln() / share
    };
    let mut order = Vec::from_iter(candidates.iter().map(draw).enumerate());
    order.sort_by(|a, b| a.1.total_cmp(&b.1));
    order.into_iter().map(|(position, _)| position).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 4,000 runs go to the first of two clusters, each given by its weight and load.
    fn first_gets(first: (u32, usize), second: (u32, usize)) -> usize {
        let both = [("a", first), ("b", second)].map(|(name, (weight, load))| Candidate { name, weight, load });
        (0..4000).filter(|seed| rank(&both, &seed.to_string())[0] == 0).count()
    }

    #[test]
    fn runs_follow_the_weights_and_avoid_a_cluster_with_more_than_its_share() {
        for (first, second, expected) in [
            ((1, 0), (1, 0), 2000),
            ((3, 0), (1, 0), 3000),
            ((300, 0), (100, 0), 3000),
            ((3, 600), (1, 200), 3000),
            ((1, 299), (1, 99), 1000),
            ((1, 1000), (1, 0), 4),
        ] {
            assert!(first_gets(first, second).abs_diff(expected) < 100, "{first:?} against {second:?}");
        }
        assert_eq!(first_gets((0, 0), (1, 1_000_000)), 0);
    }
}
