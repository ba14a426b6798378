//! GetUi.

use sparkgate_proto::{ErrorReason, Problem, UiLink};
use url::Url;

use super::{RunCall, Service};

impl Service {
    pub async fn ui_link(&self, call: RunCall<'_>) -> Result<UiLink, Problem> {
        let (_, run) = self.run_to_read(&call).await?;
        let run = self.present(call.caller, &run).await;
        let why_not = match (run.started_at, run.is_final) {
            (None, false) => "its driver has not started yet",
            (None, true) => "no driver of it ever ran",
            (Some(_), false) => "its operator names none, and --ui-url gives none",
            (Some(_), true) => "it has ended, and --history-url gives no history server for it",
        };
        let none = || ErrorReason::NotFound.because(format!("run {} has no Spark UI: {why_not}", run.run_id));
        Ok(UiLink { url: run.ui_url.as_deref().and_then(web_address).ok_or_else(|| none().about_run(&run.run_id))? })
    }
}

/// Whoever can write an application's status chooses this text. Kubeflow 1.x writes a host without a scheme.
fn web_address(text: &str) -> Option<String> {
    let url = Url::parse(&if text.contains("://") { text.into() } else { format!("http://{text}") }).ok()?;
    matches!(url.scheme(), "http" | "https").then(|| url.into())
}

#[cfg(test)]
mod tests {
    use super::web_address;

    #[test]
    fn only_a_web_address_is_passed_on() {
        assert_eq!(web_address("https://ui.example/a b").as_deref(), Some("https://ui.example/a%20b"));
        assert_eq!(web_address("ui.example:4040/jobs").as_deref(), Some("http://ui.example:4040/jobs"));
        for text in ["javascript:alert(1)", "javascript://x/%0aalert(1)", "file:///etc/hosts", ""] {
            assert_eq!(web_address(text), None, "{text}");
        }
    }
}
