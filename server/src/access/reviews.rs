//! TokenReviews and SubjectAccessReviews, cached briefly. Callers who ask the same at once share one request.

use std::{sync::Arc, time::Duration};

use moka::future::Cache;
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use sparkgate_proto::Problem;

use super::{
    Right,
    identity::{Identity, unauthenticated, unchecked},
};
use crate::{
    flags::AuthFlags,
    kubernetes::{ApiError, Collection, Connection},
};

const CAPACITY: u64 = 20_000;
const TIMEOUT: Duration = Duration::from_secs(4);

pub struct Reviews {
    pub lifetime: Duration,
    audiences: Vec<String>,
    token_reviews: Collection,
    access_reviews: Collection,
    /// By the token's SHA-256.
    identities: Cache<[u8; 32], Option<Arc<Identity>>>,
    decisions: Cache<(Arc<Identity>, Right), bool>,
}

impl Reviews {
    pub fn new(flags: &AuthFlags, connection: &Connection) -> Self {
        Self {
            lifetime: flags.auth_cache,
            audiences: flags.token_audiences.clone(),
            token_reviews: connection.collection("authentication.k8s.io/v1", "tokenreviews", ""),
            access_reviews: connection.collection("authorization.k8s.io/v1", "subjectaccessreviews", ""),
            identities: Cache::builder().max_capacity(CAPACITY).time_to_live(flags.auth_cache).build(),
            decisions: Cache::builder().max_capacity(CAPACITY).time_to_live(flags.auth_cache).build(),
        }
    }

    pub async fn token(&self, token: &str) -> Result<Arc<Identity>, Problem> {
        let review = async {
            let status = ask(&self.token_reviews, json!({"token": token, "audiences": self.audiences})).await?;
            // An authenticator that knows nothing of audiences passes any token, and names none.
            let mut audiences = status["audiences"].as_array().into_iter().flatten();
            let is_for_us =
                self.audiences.is_empty() || audiences.any(|one| self.audiences.iter().any(|ours| one == ours));
            let identity = Identity::deserialize(&status["user"]).ok().filter(|identity| !identity.user.is_empty());
            Ok::<_, ReviewError>(identity.filter(|_| status["authenticated"] == true && is_for_us).map(Arc::new))
        };
        let identity = self.identities.try_get_with(Sha256::digest(token).into(), Box::pin(review)).await;
        identity.map_err(|cause| unchecked("the token", cause))?.ok_or_else(|| {
            unauthenticated("the cluster does not accept the token; it may have expired, or be for another audience")
        })
    }

    pub async fn allows(&self, identity: &Arc<Identity>, right: Right) -> Result<bool, Problem> {
        let key = (identity.clone(), right);
        let review = async {
            let mut spec = json!(identity);
            spec["resourceAttributes"] = json!(key.1);
            Ok::<_, ReviewError>(ask(&self.access_reviews, spec).await?["allowed"] == true)
        };
        self.decisions
            .try_get_with_by_ref(&key, Box::pin(review))
            .await
            .map_err(|cause| unchecked("your rights", cause))
    }
}

#[derive(Debug, thiserror::Error)]
enum ReviewError {
    /// Only the code is kept, since the rest could repeat the token.
    #[error("the API server answered {0}")]
    Refused(u16),
    #[error(transparent)]
    Failed(ApiError),
    #[error("the API server did not answer in time")]
    TimedOut,
}

/// The review's status.
async fn ask(reviews: &Collection, spec: serde_json::Value) -> Result<serde_json::Value, ReviewError> {
    match tokio::time::timeout(TIMEOUT, reviews.create(&json!({"spec": spec}))).await {
        Ok(Ok(mut review)) => Ok(review["status"].take()),
        Ok(Err(error)) => Err(error.code().map_or(ReviewError::Failed(error), ReviewError::Refused)),
        Err(_) => Err(ReviewError::TimedOut),
    }
}
