//! A retired run as the cache keeps it. There are a hundred thousand by default and few are ever read, so each is
//! compressed, and only what searches go by is kept beside it.

use std::{
    collections::BTreeMap,
    error::Error,
    io,
    sync::{Arc, LazyLock},
};

use jiff::Timestamp;
use serde_json::{Value, json};
use sparkgate_core::{
    adapter::{Kind, kind_of},
    object::label,
    run::Run,
};
use sparkgate_crds::{NAME_LABEL, Stored};
use zstd::{
    bulk::Compressor,
    dict::{DecoderDictionary, EncoderDictionary},
};

use crate::kubernetes::View;

/// Text that SparkRuns have in common, which halves their compressed size. Nothing stored depends on it.
const DICTIONARY: &[u8] = include_bytes!("packed_run.txt");
static ENCODER: LazyLock<EncoderDictionary> =
    LazyLock::new(|| EncoderDictionary::copy(DICTIONARY, zstd::DEFAULT_COMPRESSION_LEVEL));
static DECODER: LazyLock<DecoderDictionary> = LazyLock::new(|| DecoderDictionary::copy(DICTIONARY));

/// A finished run that has moved out of its slot, into a SparkRun.
pub struct PackedRun {
    pub id: Arc<str>,
    pub key: Box<str>,
    pub kind: Option<Kind>,
    pub accepted_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    /// As JSON, which takes a fraction of a map's memory.
    labels: Box<str>,
    object: Box<[u8]>,
}

impl PackedRun {
    pub fn labels(&self) -> BTreeMap<String, String> {
        serde_json::from_str(&self.labels).expect("it was written from a map")
    }

    pub fn run(&self) -> Run {
        self.unpack().value
    }

    /// Of the SparkRun's metadata, this has only the UID.
    pub(super) fn unpack(&self) -> Stored<Run> {
        let read = || -> Result<_, Box<dyn Error>> {
            let json = io::read_to_string(zstd::Decoder::with_prepared_dictionary(&*self.object, &DECODER)?)?;
            Ok(Stored::read(serde_json::from_str(&json)?)?)
        };
        read().expect("it was read before it was packed")
    }
}

impl View for PackedRun {
    fn group(object: &Value) -> &str {
        label(object, NAME_LABEL).unwrap_or_default()
    }

    fn decode(mut object: Value) -> Result<Self, Box<dyn Error>> {
        // Some of a run's fields are stored as annotations.
        let metadata = &object["metadata"];
        object["metadata"] = json!({"annotations": metadata["annotations"], "uid": metadata["uid"]});
        let packed = Compressor::with_prepared_dictionary(&ENCODER)?.compress(&serde_json::to_vec(&object)?)?;
        let run = Stored::<Run>::read(object)?.value;
        Ok(Self {
            id: run.id.as_str().into(),
            key: run.key.as_str().into(),
            kind: kind_of(&run),
            accepted_at: run.accepted_at,
            finished_at: run.finished_at,
            labels: serde_json::to_string(&run.labels)?.as_str().into(),
            object: packed.as_slice().into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use kube::core::ObjectMeta;
    use sparkgate_crds::Format;

    use super::*;

    fn released() -> Value {
        serde_json::from_str(include_str!("../../../crds/tests/format-1/run.json")).unwrap()
    }

    #[test]
    fn a_run_comes_back_whole_with_what_its_annotations_hold() {
        let mut run = Stored::<Run>::read(released()).unwrap().value;
        (run.job, run.message) = (Some("a job".into()), Some("\0\"é🔥\n".repeat(50_000)));
        let metadata = ObjectMeta { uid: Some("uid".into()), ..ObjectMeta::default() };
        let object = json!(run.clone().into_object(metadata));
        assert!(object["metadata"]["annotations"].to_string().contains("a job"));
        let packed = PackedRun::decode(object).unwrap();
        assert_eq!((packed.labels(), packed.unpack().metadata.uid), (run.labels.clone(), Some("uid".into())));
        assert_eq!(packed.run(), run);
    }

    #[test]
    fn a_released_run_packs_to_under_a_third() {
        let size = PackedRun::decode(released()).unwrap().object.len();
        assert!(size * 3 < released().to_string().len(), "{size}");
    }

    #[test]
    fn a_later_format_is_refused_at_once_and_not_when_it_is_unpacked() {
        let mut object = released();
        object["spec"]["format"] = 99.into();
        assert!(PackedRun::decode(object).is_err());
    }
}
