//! What identifies a run: its application's name, its key, and the id derived from both.

use std::fmt;

use sha2::{Digest, Sha256};
use sparkgate_text::quoted;

use crate::refusal::Refusal;

/// An application's namespace and name: the unit of locking.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name {
    pub namespace: String,
    pub name: String,
}

impl Name {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    /// Checks a caller's input, which goes into API paths and label selectors.
    pub fn parse(namespace: &str, name: &str) -> Result<Self, Refusal> {
        check_namespace(namespace)?;
        if !is_dns_label(name) || !name.starts_with(|c: char| c.is_ascii_lowercase()) {
            let rule = "at most 63 lower-case letters, digits and '-', starting with a letter and not ending with '-'";
            return Err(Refusal::invalid("name", format!("the name {} is not a DNS-1035 label: {rule}", quoted(name))));
        }
        Ok(Self::new(namespace, name))
    }

    fn digest(&self, key: &Key) -> String {
        hex::encode(&Sha256::digest(format!("{self}/{}", key.0))[..DIGEST_CHARS / 2])
    }

    /// An id for a new run. It starts with the key's digest, so the key and the id both find the SparkRun.
    /// The random tail tells apart two uses of one key that are more than the retention apart.
    pub fn new_run_id(&self, key: &Key, random: u32) -> String {
        format!("{}-{random:08x}", self.digest(key))
    }

    /// The name of the SparkRun that would hold this key.
    pub fn spark_run_of_key(&self, key: &Key) -> String {
        format!("{}.{}", self.name, self.digest(key))
    }

    /// The name of the SparkRun that would hold this run, unless the id is none of ours.
    pub fn spark_run_of_id(&self, run_id: &str) -> Option<String> {
        let (digest, _) = run_id.split_once('-')?;
        let ours = digest.len() == DIGEST_CHARS && digest.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'));
        ours.then(|| format!("{}.{digest}", self.name))
    }
}

const DIGEST_CHARS: usize = 20;

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

pub fn check_namespace(namespace: &str) -> Result<(), Refusal> {
    if is_dns_label(namespace) {
        return Ok(());
    }
    let rule = "at most 63 lower-case letters, digits and '-', with no '-' at either end";
    Err(Refusal::invalid("namespace", format!("{} is not a valid namespace: {rule}", quoted(namespace))))
}

fn is_word(text: &str, limit: usize, allowed: fn(char) -> bool) -> bool {
    let edge = |c: char| c.is_ascii_alphanumeric();
    text.len() <= limit && text.starts_with(edge) && text.ends_with(edge) && text.chars().all(allowed)
}

fn is_dns_label(text: &str) -> bool {
    is_word(text, 63, |c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
}

/// Whether the text can name a pod.
pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(|part| is_word(part, 253, |c| matches!(c, 'a'..='z' | '0'..='9' | '-')))
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || is_word(text, 63, |c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
}

pub fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').unwrap_or(("none", text));
    is_dns_subdomain(prefix) && !name.is_empty() && is_label_value(name)
}

/// An idempotency key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key(String);

impl Key {
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let key = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text);
        let fault = match key {
            "" => "an idempotency key is required: send the Idempotency-Key header, or idempotency_key in gRPC",
            _ if !key.bytes().all(|c| matches!(c, b' '..=b'~')) => "an idempotency key is printable ASCII",
            _ if key.len() > 255 => "an idempotency key has at most 255 characters",
            // HTTP drops spaces around a header's value, so a key must mean the same without them.
            _ if key.trim() != key => return Self::parse(key.trim()),
            _ => return Ok(Self(key.into())),
        };
        Err(Refusal::invalid("idempotencyKey", fault))
    }

    /// A key that was parsed before it was stored.
    pub fn stored(key: String) -> Self {
        Self(key)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_a_dns_1035_label() {
        assert!(Name::parse("1st", &"a".repeat(63)).is_ok());
        for bad in ["", "1st", "Daily", "a_b", "a.b", "a-", "a/../b", &"a".repeat(64)] {
            assert_eq!(Name::parse("etl", bad).unwrap_err().field.as_deref(), Some("name"), "{bad}");
        }
    }

    #[test]
    fn quotes_and_spaces_around_a_key_are_dropped() {
        assert_eq!(Key::parse("\"a b\""), Key::parse(" a b "));
        for bad in ["", "\"\"", " ", "é", "a\n", &"k".repeat(256)] {
            assert!(Key::parse(bad).is_err(), "{bad:?}");
        }
    }

    #[test]
    fn a_runs_id_and_key_name_the_same_spark_run() {
        let (name, key) = (Name::new("etl", "daily"), Key::parse("k").unwrap());
        let id = name.new_run_id(&key, 1);
        assert!(is_label_value(&id));
        assert_ne!(id, name.new_run_id(&key, 2));
        assert_eq!(name.spark_run_of_id(&id), Some(name.spark_run_of_key(&key)));
        assert_eq!(name.spark_run_of_key(&key), "daily.3b94eba8d807bb32a4f1", "stored runs are found by this name");
        assert_eq!(name.spark_run_of_id("../../secrets-x"), None);
    }
}
