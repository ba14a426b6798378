//! What the fuzz targets in `tests/fuzz` drive. Each function panics if its parser breaks a promise.

use serde_json::Value;
use sparkgate_core::{
    adapter::Kind,
    intake::{self, Document},
    name::Name,
    refusal::{Refusal, RefusalReason},
    schedule,
};

use crate::{
    kubernetes::{Selector, View},
    logs::Cursor,
    service::paging::Page,
    target::Definition,
    time::zones::is_zone,
};

/// The operators' schemas.
pub struct Schemas(Vec<(Value, Definition)>);

impl Schemas {
    pub fn new(crds: &[&str]) -> Self {
        let crds = crds.iter().flat_map(|yaml| serde_saphyr::from_str::<Vec<Value>>(yaml).unwrap());
        let established = |mut crd: Value| {
            crd["status"] = serde_json::json!({"conditions": [{"type": "Established", "status": "True"}]});
            (crd["spec"]["names"]["kind"].clone(), Definition::decode(crd).unwrap())
        };
        Self(crds.map(established).collect())
    }
}

/// What intake accepts can be prepared and stamped, and means the same when it is sent again as JSON.
pub fn intake(body: &[u8], schemas: &Schemas) {
    let Ok(document) = Document::read(body) else { return };
    let name = Name::new("etl", "job");
    let of_its_kind = schemas.0.iter().filter(|(kind, _)| *kind == *document.kind);
    for schema in of_its_kind.filter_map(|(_, crd)| crd.schemas.get(&document.api_version)) {
        let Ok(mut manifest) = intake::conform(&document, schema, &name, false) else { continue };
        match Document::read(manifest.object.to_string().as_bytes())
            .map_err(Refusal::from)
            .and_then(|json| intake::conform(&json, schema, &name, false))
        {
            Ok(again) => {
                assert_eq!(intake::hash(&again.object, schema, None), intake::hash(&manifest.object, schema, None))
            }
            Err(problem) => assert_eq!(problem.reason, RefusalReason::TooLarge, "{problem}"),
        }
        match Kind::of(&document.api_version, &document.kind) {
            None => {
                if schedule::prepare(&name, &mut manifest.object, &mut manifest.warnings, is_zone).is_ok() {
                    schedule::stamp(&mut manifest.object, schema, None);
                }
            }
            Some(kind) if kind.prepare(&name, &mut manifest.object, &mut manifest.warnings).is_ok() => {
                kind.adapter().driver_name(&name, &manifest.object);
                kind.stamp(manifest.object, "id").unwrap();
            }
            Some(_) => {}
        }
    }
}

pub fn cursor(text: &str) {
    if let Ok(cursor) = text.parse::<Cursor>() {
        assert_eq!(cursor.to_string().parse(), Ok(cursor));
    }
}

/// The text as both kinds of page token, and as the selector that goes with them.
pub fn page_token(text: &str) {
    drop((Page::by_time(None, Some(text.into())), Selector::parse(text)));
    if let Ok(Some(last)) = Page::by_name(Some(1), Some(text.into())).map(|page| page.after) {
        let (_, token) = Page::by_name(Some(1), None).unwrap().cut([&last, &last], |name| name.to_string());
        assert_eq!(Page::by_name(None, token).unwrap().after, Some(last));
    }
}
