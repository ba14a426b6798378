//! Which call a request is, and whom it is about, as far as the edge must know before it lets one in.

use axum::http::{Method, header::CONTENT_TYPE, request::Parts};
use percent_encoding::percent_decode_str;
use prost::Message;
use sparkgate_proto::v1;

use crate::{grpc, name::Name, rpc::Rpc};

/// Each call's method and path under `/v1/`, in which `*` stands for any segment.
const ROUTES: &[(Rpc, &str, &str)] = &[
    (Rpc::Submit, "POST", "namespaces/*/applications/*/submit"),
    (Rpc::Replace, "POST", "namespaces/*/applications/*/replace"),
    (Rpc::Cancel, "POST", "namespaces/*/applications/*/cancel"),
    (Rpc::Get, "GET", "namespaces/*/applications/*"),
    (Rpc::Get, "GET", "namespaces/*/applications/*/runs/*"),
    (Rpc::Watch, "GET", "namespaces/*/applications/*/watch"),
    (Rpc::WatchAll, "GET", "watch"),
    (Rpc::ListRuns, "GET", "namespaces/*/applications/*/runs"),
    (Rpc::List, "GET", "applications"),
    (Rpc::Logs, "GET", "namespaces/*/applications/*/logs"),
    (Rpc::ApplySchedule, "PUT", "namespaces/*/schedules/*"),
    (Rpc::GetSchedule, "GET", "namespaces/*/schedules/*"),
    (Rpc::ListSchedules, "GET", "schedules"),
    (Rpc::DeleteSchedule, "DELETE", "namespaces/*/schedules/*"),
];

pub fn is_grpc(request: &Parts) -> bool {
    request.headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}

impl Rpc {
    /// `None` for what is no call of the gateway's, such as a probe.
    pub fn of(request: &Parts) -> Option<Self> {
        let path = request.uri.path();
        let route = if is_grpc(request) {
            let method = path.strip_prefix('/')?.strip_prefix(grpc::SERVICE_NAME)?.strip_prefix('/')?;
            ROUTES.iter().find(|(rpc, ..)| format!("{rpc:?}") == method)
        } else {
            let segments: Vec<&str> = path.strip_prefix("/v1/")?.split('/').collect();
            let method = if request.method == Method::HEAD { "GET" } else { request.method.as_str() };
            let fits = |pattern: &str| {
                pattern.split('/').count() == segments.len()
                    && pattern.split('/').zip(&segments).all(|(part, given)| part == "*" || part == *given)
            };
            ROUTES.iter().find(|(_, verb, pattern)| *verb == method && fits(pattern))
        };
        route.map(|(rpc, ..)| *rpc)
    }
}

/// What a call is about. It is unchecked, and only says whose share of the limits the call uses.
#[derive(Debug, PartialEq, Eq)]
pub struct Subject {
    pub name: Name,
    /// It is a Get that holds its answer back.
    pub waits: bool,
}

/// The fields with which the gRPC requests begin.
#[derive(Message)]
struct Named {
    #[prost(string, tag = "1")]
    namespace: String,
    #[prost(string, tag = "2")]
    name: String,
}

#[derive(Message)]
struct Scoped {
    #[prost(string, tag = "1")]
    namespace: String,
}

impl Subject {
    pub fn of_rest(rpc: Rpc, request: &Parts) -> Self {
        let query = || url::form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
        let parameter = |wanted: &str| query().find(|(key, _)| key == wanted).map(|(_, value)| value);
        let segment = |at: usize| {
            percent_decode_str(request.uri.path().split('/').nth(at).unwrap_or_default()).decode_utf8_lossy()
        };
        let name = match rpc.has_name() {
            true => Name::new(&segment(3), &segment(5)),
            false => Name::new(&parameter("namespace").unwrap_or_default(), ""),
        };
        Self { name, waits: rpc == Rpc::Get && parameter("until").is_some() }
    }

    /// `frame` is the request's body: five bytes of framing, and the message.
    pub fn of_grpc(rpc: Rpc, frame: &[u8]) -> Self {
        let message = frame.get(5..).unwrap_or_default();
        let Named { namespace, name } = match rpc.has_name() {
            true => Named::decode(message).unwrap_or_default(),
            false => Named { namespace: Scoped::decode(message).unwrap_or_default().namespace, name: String::new() },
        };
        let waits = rpc == Rpc::Get && v1::GetRequest::decode(message).is_ok_and(|get| get.until != 0);
        Self { name: Name { namespace, name }, waits }
    }
}

#[cfg(test)]
mod tests {
    use axum::http::Request;

    use super::*;

    #[test]
    fn every_route_and_rpc_of_the_contract_is_known() {
        for (path, item) in serde_json::json!(crate::rest::openapi())["paths"].as_object().unwrap() {
            for (method, operation) in item.as_object().unwrap() {
                let request = Request::builder().method(&*method.to_uppercase()).uri(path.replace(['{', '}'], ""));
                let rpc = Rpc::of(&request.body(()).unwrap().into_parts().0).expect(path);
                let id =
                    operation["operationId"].as_str().unwrap().replace("getRun", "get").replace("Applications", "");
                assert!(format!("{rpc:?}").eq_ignore_ascii_case(&id), "{path}");

                let request = Request::post(format!("/sparkgate.v1.Gateway/{rpc:?}"));
                let request = request.header(CONTENT_TYPE, "application/grpc").body(()).unwrap();
                assert_eq!(Rpc::of(&request.into_parts().0), Some(rpc));
            }
        }
    }

    #[test]
    fn both_protocols_name_the_same_subject() {
        let rest = |rpc, uri| Subject::of_rest(rpc, &Request::get(uri).body(()).unwrap().into_parts().0);
        let grpc = |rpc, message: Vec<u8>| Subject::of_grpc(rpc, &[vec![0; 5], message].concat());
        let get = v1::GetRequest { namespace: "etl".into(), name: "job".into(), until: 2, ..Default::default() };
        let waiting = Subject { name: Name::new("etl", "job"), waits: true };
        assert_eq!(rest(Rpc::Get, "/v1/namespaces/%65tl/applications/job?until=final"), waiting);
        assert_eq!(grpc(Rpc::Get, get.encode_to_vec()), waiting);
        let list = v1::ListRequest { namespace: "etl".into(), state: 4, ..Default::default() };
        assert_eq!(rest(Rpc::List, "/v1/applications?namespace=etl").name, Name::new("etl", ""));
        assert_eq!(grpc(Rpc::List, list.encode_to_vec()).name, Name::new("etl", ""));
    }
}
