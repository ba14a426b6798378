//! The gRPC face of the service, with health and reflection.

use std::sync::Arc;

use axum::http::Method;
use futures::{StreamExt, stream::BoxStream};
use sparkgate_proto::{
    self as api,
    v1::{
        self,
        gateway_server::{Gateway, GatewayServer},
    },
};
use tonic::{Request, Status, service::Routes};
use tonic_health::pb::health_server::{Health, HealthServer};

use super::{
    routes::{Face, Policy},
    rpc::Rpc,
};
use crate::{
    access::Caller,
    service::{ManifestCall, RunCall, Service},
};

pub const SERVICE_NAME: &str = v1::gateway_server::SERVICE_NAME;

/// What needs no token.
const PUBLIC: [(&str, Policy); 4] = [
    ("/grpc.health.v1.Health/Check", Policy::Public),
    ("/grpc.health.v1.Health/Watch", Policy::PublicStream),
    ("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", Policy::PublicStream),
    ("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", Policy::PublicStream),
];

pub fn face(service: Arc<Service>, health: HealthServer<impl Health>) -> anyhow::Result<Face> {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(v1::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
    };
    let gateway = GatewayServer::new(Grpc(service));
    let routes = Routes::new(gateway).add_service(health).add_service(reflection().build_v1()?);
    let router = routes.add_service(reflection().build_v1alpha()?).into_axum_router();
    let calls = Rpc::ALL.map(|rpc| (format!("/{SERVICE_NAME}/{}", rpc.name()), Policy::Call(rpc)));
    let all = calls.into_iter().chain(PUBLIC.map(|(path, policy)| (path.into(), policy)));
    Ok(Face { router, policies: all.map(|(path, policy)| ((Method::POST, path), policy)).collect() })
}

struct Grpc(Arc<Service>);

type Reply<T> = Result<tonic::Response<T>, Status>;

fn reply<T>(message: impl Into<T>) -> Reply<T> {
    Ok(tonic::Response::new(message.into()))
}

fn open<T>(request: Request<T>) -> (Caller, T) {
    let (_, mut extensions, message) = request.into_parts();
    (extensions.remove().expect("the edge names each call's caller"), message)
}

fn given(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

fn known<T: TryFrom<i32>>(field: &str, number: i32) -> Result<T, api::Problem> {
    T::try_from(number).map_err(|_| api::Problem::invalid(field, format!("{number} is not a value of {field}")))
}

/// The fields that every request with a manifest has.
macro_rules! manifest_call {
    ($caller:ident, $r:ident) => {
        ManifestCall {
            caller: &$caller,
            namespace: &$r.namespace,
            name: &$r.name,
            key: &$r.idempotency_key,
            manifest: $r.manifest.as_bytes(),
        }
    };
}

/// The options that Submit and Replace share.
macro_rules! run_options {
    ($r:ident) => {{
        let mut options = api::RunOptions::default();
        (options.retries, options.retry_delay_seconds) = ($r.retries, $r.retry_delay_seconds);
        (options.oom_memory_factor, options.timeout_seconds) = ($r.oom_memory_factor, $r.timeout_seconds);
        (options.heartbeat_seconds, options.job) = ($r.heartbeat_seconds, given($r.job));
        (options.profile, options.queue, options.priority) = (given($r.profile), given($r.queue), $r.priority);
        (options.cluster, options.cluster_selector) = (given($r.cluster), given($r.cluster_selector));
        options
    }};
}

/// The fields that every request about one run has.
macro_rules! run_call {
    ($caller:ident, $r:ident) => {
        RunCall { caller: &$caller, namespace: &$r.namespace, name: &$r.name, run_id: $r.run_id }
    };
}

#[tonic::async_trait]
impl Gateway for Grpc {
    async fn submit(&self, request: Request<v1::SubmitRequest>) -> Reply<v1::RunResult> {
        let (caller, r) = open(request);
        let params = api::SubmitParams {
            start_timeout_seconds: r.start_timeout_seconds,
            strict: r.strict,
            dry_run: r.dry_run,
            if_changed: match known("ifChanged", r.if_changed)? {
                v1::IfChanged::Replay => api::IfChanged::Replay,
                v1::IfChanged::Reject | v1::IfChanged::Unspecified => api::IfChanged::Reject,
            },
            fence: r.fence,
        };
        reply(self.0.submit(manifest_call!(caller, r), params, run_options!(r)).await?.result)
    }

    async fn replace(&self, request: Request<v1::ReplaceRequest>) -> Reply<v1::RunResult> {
        let (caller, r) = open(request);
        let params = api::ReplaceParams {
            start_timeout_seconds: r.start_timeout_seconds,
            strict: r.strict,
            dry_run: r.dry_run,
            expected_run_id: given(r.expected_run_id),
            if_unchanged: match known("ifUnchanged", r.if_unchanged)? {
                v1::IfUnchanged::Keep => api::IfUnchanged::Keep,
                v1::IfUnchanged::Rerun | v1::IfUnchanged::Unspecified => api::IfUnchanged::Rerun,
            },
        };
        reply(self.0.replace(manifest_call!(caller, r), params, run_options!(r)).await?.result)
    }

    async fn cancel(&self, request: Request<v1::CancelRequest>) -> Reply<v1::RunResult> {
        let (caller, r) = open(request);
        let params = api::CancelParams {
            run_id: given(r.run_id),
            idempotency_key: given(r.idempotency_key),
            fence: r.fence,
            delay_seconds: r.delay_seconds,
            message: given(r.message),
            force: r.force,
        };
        let mut options = api::CancelOptions::default();
        options.abandon = r.abandon;
        reply(self.0.cancel(&caller, &r.namespace, &r.name, params, options).await?.result)
    }

    async fn heartbeat(&self, request: Request<v1::HeartbeatRequest>) -> Reply<v1::Run> {
        let (caller, r) = open(request);
        reply(self.0.heartbeat(run_call!(caller, r)).await?)
    }

    async fn rerun(&self, request: Request<v1::RerunRequest>) -> Reply<v1::RunResult> {
        let ((caller, r), mut params) = (open(request), api::RerunParams::default());
        (params.replace, params.heartbeat_seconds, params.if_live) = (r.replace, r.heartbeat_seconds, r.if_live);
        reply(self.0.rerun(run_call!(caller, r), &r.idempotency_key, params).await?.result)
    }

    async fn get_manifest(&self, request: Request<v1::GetManifestRequest>) -> Reply<v1::RunManifest> {
        let (caller, r) = open(request);
        reply(self.0.manifest(run_call!(caller, r)).await?)
    }

    async fn get(&self, request: Request<v1::GetRequest>) -> Reply<v1::Run> {
        let (caller, r) = open(request);
        let until = match known("until", r.until)? {
            v1::Until::Unspecified => None,
            v1::Until::Running => Some(api::Until::Running),
            v1::Until::Final => Some(api::Until::Final),
        };
        let params = api::GetParams { idempotency_key: given(r.idempotency_key), until, wait_seconds: r.wait_seconds };
        reply(self.0.get(&caller, &r.namespace, &r.name, given(r.run_id), params).await?)
    }

    type WatchStream = BoxStream<'static, Result<v1::Run, Status>>;

    async fn watch(&self, request: Request<v1::WatchRequest>) -> Reply<Self::WatchStream> {
        let (caller, r) = open(request);
        let runs = self.0.watch(&caller, &r.namespace, &r.name, given(r.run_id), r.after).await?;
        reply(runs.map(|run| Ok(run?.into())).boxed())
    }

    type WatchAllStream = BoxStream<'static, Result<v1::WatchAllResponse, Status>>;

    async fn watch_all(&self, request: Request<v1::WatchAllRequest>) -> Reply<Self::WatchAllStream> {
        let (caller, r) = open(request);
        let params = api::WatchAllQuery {
            namespace: given(r.namespace),
            label_selector: given(r.label_selector),
            key_prefix: given(r.key_prefix),
        };
        reply(self.0.watch_all(&caller, params).await?.map(|event| Ok(event?.into())).boxed())
    }

    async fn list_runs(&self, request: Request<v1::ListRunsRequest>) -> Reply<v1::RunPage> {
        let (caller, r) = open(request);
        let params = api::ListRunsParams { page_size: Some(r.page_size), page_token: given(r.page_token) };
        reply(self.0.list_runs(&caller, &r.namespace, &r.name, params).await?)
    }

    async fn list(&self, request: Request<v1::ListRequest>) -> Reply<v1::RunPage> {
        let (caller, r) = open(request);
        reply(
            self.0
                .list(
                    &caller,
                    api::ListParams {
                        namespace: given(r.namespace),
                        state: (r.state != 0).then(|| api::State::from_number(r.state)).transpose()?,
                        label_selector: given(r.label_selector),
                        page_size: Some(r.page_size),
                        page_token: given(r.page_token),
                    },
                )
                .await?,
        )
    }

    async fn history(&self, request: Request<v1::HistoryRequest>) -> Reply<v1::HistoryPage> {
        let (caller, r) = open(request);
        reply(self.0.history(&caller, r.try_into()?).await?)
    }

    async fn list_jobs(&self, request: Request<v1::ListJobsRequest>) -> Reply<v1::JobPage> {
        let (caller, r) = open(request);
        reply(self.0.list_jobs(&caller, r.try_into()?).await?)
    }

    async fn get_ui(&self, request: Request<v1::GetUiRequest>) -> Reply<v1::UiLink> {
        let (caller, r) = open(request);
        reply(v1::UiLink { url: self.0.ui_link(run_call!(caller, r)).await?.url })
    }

    type LogsStream = BoxStream<'static, Result<v1::LogChunk, Status>>;

    async fn logs(&self, request: Request<v1::LogsRequest>) -> Reply<Self::LogsStream> {
        let (caller, r) = open(request);
        let (run_id, executor, cursor) = (given(r.run_id), given(r.executor), given(r.cursor));
        let params = api::LogsParams { run_id, executor, follow: r.follow, tail_lines: r.tail_lines, cursor };
        let message = |api::LogChunk { cursor, text }| v1::LogChunk { cursor, text };
        reply(
            self.0
                .logs(&caller, &r.namespace, &r.name, params, r.attempt)
                .await?
                .map(move |chunk| Ok(message(chunk?.into())))
                .boxed(),
        )
    }

    async fn apply_schedule(&self, request: Request<v1::ApplyScheduleRequest>) -> Reply<v1::ScheduleResult> {
        let (caller, r) = open(request);
        let rollout = match known("rollout", r.rollout)? {
            v1::Rollout::Auto | v1::Rollout::Unspecified => api::Rollout::Auto,
            v1::Rollout::Now => api::Rollout::Now,
            v1::Rollout::Next => api::Rollout::Next,
        };
        let params = api::ApplyScheduleParams { rollout, strict: r.strict, dry_run: r.dry_run };
        let mut options = api::ScheduleOptions::default();
        options.profile = given(r.profile);
        (options.cluster, options.cluster_selector) = (given(r.cluster), given(r.cluster_selector));
        reply(self.0.apply_schedule(manifest_call!(caller, r), params, options).await?.result)
    }

    async fn get_schedule(&self, request: Request<v1::GetScheduleRequest>) -> Reply<v1::Schedule> {
        let (caller, r) = open(request);
        reply(self.0.get_schedule(&caller, &r.namespace, &r.name).await?)
    }

    async fn list_schedules(&self, request: Request<v1::ListSchedulesRequest>) -> Reply<v1::SchedulePage> {
        let (caller, r) = open(request);
        let params = api::ListSchedulesParams {
            namespace: given(r.namespace),
            label_selector: given(r.label_selector),
            page_size: Some(r.page_size),
            page_token: given(r.page_token),
        };
        reply(self.0.list_schedules(&caller, params).await?)
    }

    async fn delete_schedule(&self, request: Request<v1::DeleteScheduleRequest>) -> Reply<v1::ScheduleResult> {
        let (caller, r) = open(request);
        reply(self.0.delete_schedule(&caller, &r.namespace, &r.name, &r.idempotency_key).await?.result)
    }

    async fn list_queues(&self, request: Request<v1::ListQueuesRequest>) -> Reply<v1::QueueList> {
        let ((caller, r), mut params) = (open(request), api::ListQueuesParams::default());
        params.namespace = given(r.namespace);
        reply(self.0.list_queues(&caller, params).await?)
    }

    async fn pause_queue(&self, request: Request<v1::PauseQueueRequest>) -> Reply<v1::Queue> {
        let (caller, r) = open(request);
        reply(self.0.set_paused(&caller, &r.namespace, &r.name, true).await?)
    }

    async fn resume_queue(&self, request: Request<v1::ResumeQueueRequest>) -> Reply<v1::Queue> {
        let (caller, r) = open(request);
        reply(self.0.set_paused(&caller, &r.namespace, &r.name, false).await?)
    }

    async fn list_clusters(&self, request: Request<v1::ListClustersRequest>) -> Reply<v1::ClusterList> {
        reply(self.0.list_clusters(&open(request).0).await?)
    }

    async fn cordon_cluster(&self, request: Request<v1::CordonClusterRequest>) -> Reply<v1::Cluster> {
        let ((caller, r), mut params) = (open(request), api::CordonParams::default());
        (params.reason, params.drain) = (given(r.reason), r.drain);
        reply(self.0.set_cordon(&caller, &r.name, Some(params)).await?)
    }

    async fn uncordon_cluster(&self, request: Request<v1::UncordonClusterRequest>) -> Reply<v1::Cluster> {
        let (caller, r) = open(request);
        reply(self.0.set_cordon(&caller, &r.name, None).await?)
    }
}
