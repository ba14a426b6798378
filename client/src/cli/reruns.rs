//! A key's reruns have keys of their own. Every command takes `--key` to mean the newest of them.

use sparkgate_proto::{ErrorReason, GetParams, ListRunsParams, Run};

use crate::{Application, Error};

/// Joins a key and the number of its rerun.
const RERUN: &str = "#rerun-";

/// The key as the gateway stores it.
fn stored(key: &str) -> &str {
    key.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(key).trim()
}

/// The key of this rerun, where 0 is the first run.
pub fn key_of(key: &str, rerun: u32) -> String {
    if rerun == 0 { key.into() } else { format!("{}{RERUN}{rerun}", stored(key)) }
}

/// The key of the newest run under this key. It is the key itself if there is none, or the caller may not look.
pub async fn newest_key(application: &Application, key: Option<String>) -> Result<Option<String>, Error> {
    let Some(given) = &key else { return Ok(None) };
    match newest_run(application, given).await {
        Err(error) if is_refused(&error, ErrorReason::PermissionDenied) => Ok(key),
        newest => Ok(newest?.map(|(_, run)| run.idempotency_key).or(key)),
    }
}

pub fn is_refused(error: &Error, reason: ErrorReason) -> bool {
    matches!(error, Error::Refused(problem) if problem.reason == reason)
}

/// The last run under this key or its reruns, and which rerun it is.
pub async fn newest_run(application: &Application, key: &str) -> Result<Option<(u32, Run)>, Error> {
    let key = stored(key);
    let rerun_of = |run: &Run| match run.idempotency_key.strip_prefix(key)? {
        "" => Some(0),
        rest => rest.strip_prefix(RERUN)?.parse().ok(),
    };
    // The newest is looked for first: the older ones may have expired, and their keys would start the job again.
    let mut params = ListRunsParams { page_size: Some(1000), page_token: None };
    loop {
        let page = match application.runs(&params).await {
            Err(error) if is_refused(&error, ErrorReason::PermissionDenied) => {
                return newest_by_keys(application, key).await;
            }
            page => page?,
        };
        let found = page.runs.into_iter().find_map(|run| Some((rerun_of(&run)?, run)));
        params.page_token = page.next_page_token;
        if found.is_some() || params.page_token.is_none() {
            return Ok(found);
        }
    }
}

/// The same for a caller who may not list.
async fn newest_by_keys(application: &Application, key: &str) -> Result<Option<(u32, Run)>, Error> {
    let mut newest = None;
    for rerun in 0.. {
        let idempotency_key = Some(key_of(key, rerun));
        match application.get(None, &GetParams { idempotency_key, ..Default::default() }).await {
            Err(error) if is_refused(&error, ErrorReason::NotFound) => break,
            run => newest = Some((rerun, run?)),
        }
    }
    Ok(newest)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_reruns_key_is_built_on_the_key_as_it_is_stored() {
        assert_eq!(["k", " k ", "\"k\""].map(|key| super::key_of(key, 1)), ["k#rerun-1"; 3]);
    }
}
