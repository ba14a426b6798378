//! The URL of a run's Spark UI, from a template.

use std::str::FromStr;

use anyhow::bail;
use sparkgate_proto::Run;

type Field = fn(&Run) -> Option<&String>;

const FIELDS: [(&str, Field); 6] = [
    ("{cluster}", |run| run.cluster.as_ref()),
    ("{namespace}", |run| Some(&run.namespace)),
    ("{name}", |run| Some(&run.name)),
    ("{runId}", |run| Some(&run.run_id)),
    ("{driverPod}", |run| Some(&run.driver.as_ref()?.pod_name)),
    ("{sparkApplicationId}", |run| run.spark_application_id.as_ref()),
];

#[derive(Clone, Debug)]
pub struct UrlTemplate(String);

impl FromStr for UrlTemplate {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let filled = FIELDS.iter().fold(text.to_owned(), |text, (field, _)| text.replace(field, "a"));
        if filled.contains(['{', '}']) {
            bail!("the fields are {}", FIELDS.map(|(field, _)| field).join(", "));
        }
        match url::Url::parse(&filled) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self(text.into())),
            _ => bail!("it must be an http or https URL"),
        }
    }
}

impl UrlTemplate {
    /// `None` while a field that it uses is unknown.
    pub fn fill(&self, run: &Run) -> Option<String> {
        FIELDS.iter().filter(|(field, _)| self.0.contains(field)).try_fold(self.0.clone(), |text, (field, value)| {
            Some(text.replace(field, &url::form_urlencoded::byte_serialize(value(run)?.as_bytes()).collect::<String>()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_one_part_of_the_url_and_an_unknown_field_is_refused() {
        let template: UrlTemplate = "https://{name}.example/history/{sparkApplicationId}".parse().unwrap();
        let mut run = Run { name: "daily".into(), ..Run::default() };
        assert_eq!(template.fill(&run), None);
        run.spark_application_id = Some("../{name}?".into());
        assert_eq!(template.fill(&run).unwrap(), "https://daily.example/history/..%2F%7Bname%7D%3F");
        assert!(
            "https://example/{appId}".parse::<UrlTemplate>().unwrap_err().to_string().contains("{sparkApplicationId}")
        );
        assert!("example/{name}".parse::<UrlTemplate>().is_err());
    }
}
