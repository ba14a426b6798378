//! Following many runs on one stream.

use std::collections::HashMap;

use eventsource_stream::Eventsource;
use futures::{Stream, StreamExt};
use reqwest::Method;
use sparkgate_proto::{Run, WatchAllParams, WatchEvent};

use crate::{Client, Error};

impl Client {
    /// Every matching run, then [`WatchEvent::Synced`], then each change, without end. A broken stream is resumed,
    /// and repeats nothing; for that, the id of every run that it has given is kept.
    pub fn watch_all(&self, params: &WatchAllParams) -> impl Stream<Item = Result<WatchEvent, Error>> + use<> {
        let (this, params) = (self.clone(), params.clone());
        async_stream::try_stream! {
            let (mut attempts, mut given, mut synced) = (this.attempts(), HashMap::new(), false);
            loop {
                let response = attempts.send(|| this.request(Method::GET, &["watch"]).query(&params)).await?;
                let mut events = response.bytes_stream().eventsource();
                while let Some(Ok(event)) = events.next().await {
                    if let ("error", Ok(problem)) = (&*event.event, serde_json::from_str(&event.data)) {
                        attempts.answered(problem).await?;
                    } else if let ("run", Ok(run)) = (&*event.event, serde_json::from_str::<Run>(&event.data)) {
                        let now = (if run.is_final { i64::MAX } else { run.sequence }, run.stale);
                        if given.get(&run.run_id).is_none_or(|last: &(i64, bool)| now.0 >= last.0 && now != *last) {
                            given.insert(run.run_id.clone(), now);
                            yield WatchEvent::Run(Box::new(run));
                        }
                    } else if event.event == "synced" {
                        attempts = this.attempts();
                        if !std::mem::replace(&mut synced, true) {
                            yield WatchEvent::Synced;
                        }
                    }
                }
                attempts.failed("the stream broke off".into()).await?;
            }
        }
    }
}
