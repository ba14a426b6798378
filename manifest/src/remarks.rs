//! What there is to say about a manifest, in a list that hostile input cannot make long.

/// Remarks past this many are only counted.
const LISTED: usize = 20;

#[derive(Clone, Default)]
pub struct Remarks {
    listed: Vec<String>,
    more: usize,
}

impl Remarks {
    pub fn add(&mut self, remark: impl FnOnce() -> String) {
        if self.listed.len() < LISTED { self.listed.push(remark()) } else { self.more += 1 }
    }

    pub fn into_vec(mut self) -> Vec<String> {
        self.listed.extend((self.more > 0).then(|| format!("and {} more", self.more)));
        self.listed
    }
}
