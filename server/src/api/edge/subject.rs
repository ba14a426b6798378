//! Whom a call is about, as far as the edge must know before it lets one in.

use axum::http::request::Parts;
use percent_encoding::percent_decode_str;
use prost::Message;
use sparkgate_core::{livy::name_of, name::Name};
use sparkgate_proto::v1;

use crate::api::{livy, rpc::Rpc};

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
            // A new batch has no name yet, and shares none with the others.
            _ if request.uri.path().starts_with(livy::PREFIX) => {
                Name::new(&segment(2), &name_of(segment(4).parse().unwrap_or_else(|_| fastrand::u64(..))))
            }
            _ if rpc.is_about_cluster() => Name::default(),
            true => Name::new(&segment(3), &segment(5)),
            false => Name::new(&parameter("namespace").unwrap_or_default(), ""),
        };
        Self { name, waits: rpc == Rpc::Get && parameter("until").is_some() }
    }

    /// `frame` is the request's body: five bytes of framing, and the message.
    pub fn of_grpc(rpc: Rpc, frame: &[u8]) -> Self {
        let message = frame.get(5..).unwrap_or_default();
        let Named { namespace, name } = match rpc.has_name() {
            _ if rpc.is_about_cluster() => Named::default(),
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
