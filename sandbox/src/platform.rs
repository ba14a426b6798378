//! The example profile and queue, so that there is something to try them with.

use anyhow::Result;
use kube::api::DynamicObject;
use sparkgate_crds::API_VERSION;
use sparkgate_sandbox::stand_in::Type;

const EXAMPLES: [(&str, &str); 2] = [
    ("SparkQueue", include_str!("../../examples/platform/queue.yaml")),
    ("SparkProfile", include_str!("../../examples/platform/profile.yaml")),
];

pub async fn create_examples(client: &kube::Client) -> Result<()> {
    for (kind, text) in EXAMPLES {
        let object: DynamicObject = serde_saphyr::from_str(text)?;
        Type(API_VERSION, kind).within(client, "default").create(&Default::default(), &object).await?;
    }
    Ok(())
}
