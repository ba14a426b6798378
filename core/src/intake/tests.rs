use proptest::prelude::*;

use super::*;
use crate::seeded::seeded;

fn schema() -> Schema {
    schema_of("a")
}

fn schema_of(group: &str) -> Schema {
    let (text, integer) = (json!({"type": "string"}), json!({"type": "integer"}));
    let object = |properties: Value| json!({"type": "object", "properties": properties});
    Schema::of_resource(
        group,
        &object(json!({"spec": object(json!({
            "text": text,
            "texts": {"type": "array", "items": text},
            "conf": {"type": "object", "additionalProperties": text},
            "count": integer,
            "cores": {"type": "integer", "minimum": 1, "default": 1},
            "small": {"type": "integer", "format": "int32"},
            "timeoutMillis": integer,
        "tolerance": {"x-kubernetes-int-or-string": true},
            "amount": {"x-kubernetes-int-or-string": true, "pattern": "^[0-9.e]+([KMGTPE]i)?$"},
            "ratio": {"type": "number"},
            "flag": {"type": "boolean"},
            "mode": {"type": "string", "enum": ["a", "b"]},
            "port": {"x-kubernetes-int-or-string": true},
            "cpu": {"x-kubernetes-int-or-string": true, "pattern": "^[0-9.]+m?$"},
            "deps": object(json!({"pyFiles": {"type": "array", "items": text}})),
            "job": {"type": "object", "required": ["image"], "properties": {"image": text}},
            "template": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
        }))})),
    )
}

fn take(body: &[u8]) -> Result<Manifest, Refusal> {
    conform(&Document::read(body)?, &schema(), &Name::new("etl", "job"), false)
}

fn strictly(body: &str) -> Result<Manifest, Refusal> {
    conform(&Document::read(body.as_bytes())?, &schema(), &Name::new("etl", "job"), true)
}

fn with_spec(spec: &str) -> String {
    format!("apiVersion: a/v1\nkind: K\nspec:\n  {}\n", spec.replace('\n', "\n  "))
}

fn spec(text: &str) -> Value {
    take(with_spec(text).as_bytes()).unwrap().object["spec"].take()
}

fn fault(body: impl AsRef<[u8]>) -> String {
    take(body.as_ref()).unwrap_err().to_string()
}

fn hash_of(body: impl AsRef<[u8]>) -> String {
    hash(&take(body.as_ref()).unwrap().object, &schema(), None)
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn a_number_or_boolean_in_a_text_field_keeps_its_spelling() {
    let spellings = ["3.10", "010", "no", "True", "1e3", "0x1F", "1_000", ".inf", "2026-01-01", "12:30", "+1"];
    assert_eq!(spec(&format!("texts: [{}]", spellings.join(", ")))["texts"], json!(spellings));
    assert_eq!(
        spec("conf: {1: true, a: 'null', b: !!str null}")["conf"],
        json!({"1": "true", "a": "null", "b": "null"})
    );
}

#[test]
fn a_typed_field_reads_as_it_does_for_kubectl_with_quotes_or_without() {
    for (field, spelling, value) in [
        ("count", "0644", json!(420)),
        ("count", "0o17", json!(15)),
        ("count", "-0x10", json!(-16)),
        ("count", "09", json!(9)),
        ("count", "2.0", json!(2)),
        ("count", "0", json!(0)),
        ("ratio", ".5", json!(0.5)),
        ("flag", "No", json!(false)),
        ("flag", "true", json!(true)),
        ("port", "80", json!(80)),
        ("port", "http", json!("http")),
        ("cpu", "0.50", json!("0.50")),
    ] {
        assert_eq!(spec(&format!("{field}: {spelling}"))[field], value);
        assert_eq!(spec(&format!("{field}: \"{spelling}\""))[field], value);
    }
}

#[test]
fn a_pod_template_is_typed_although_the_crd_does_not_describe_it() {
    let pod = &spec(
        "template: {spec: {volumes: [{name: v, secret: {defaultMode: 0644}}],\n  \
         containers: [{env: [{name: A, value: 3.10}], resources: {limits: {cpu: 1}}, livenessProbe: {tcpSocket: {port: 80}}}]}}",
    )["template"]["spec"];
    assert_eq!(
        (&pod["volumes"][0]["secret"]["defaultMode"], &pod["containers"][0]["env"][0]["value"]),
        (&json!(420), &json!("3.10"))
    );
    assert_eq!(pod["containers"][0]["livenessProbe"]["tcpSocket"]["port"], 80);
    assert_eq!(pod["containers"][0]["resources"]["limits"]["cpu"], 1);
}

#[test]
fn every_way_of_writing_one_manifest_has_one_hash() {
    let clean = "apiVersion: a/v1\nkind: K\nmetadata:\n  labels: {a: b}\nspec:\n  text: |\n    é\n    😀\n  conf: {x: \"1\", w: z}\n";
    let as_json = r#"{"kind":"K","apiVersion":"a/v1","metadata":{"labels":{"a":"b"}},"spec":{"conf":{"w":"z","x":"1"},"text":"\u00e9\n\ud83d\ude00\n"}}"#;
    let export = clean.replace(
        "  labels: {a: b}\nspec:",
        "  name: job\n  uid: u\n  resourceVersion: '7'\n  generation: 2\n  creationTimestamp: 2026-01-01T00:00:00Z\n  \
         finalizers: [sparkgate.dev/verdict]\n  managedFields: [{fieldsV1: {'f:spec': {}}}]\n  \
         annotations: {kubectl.kubernetes.io/last-applied-configuration: '{}'}\n  labels: {a: b}\n\
         status: {state: FAILED}\nspec:\n  cores: 1",
    );
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let variants = [
        windows.clone().into_bytes(),
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        format!(
            "---\n# Source: chart/empty.yaml\n---\n# Source: chart/job.yaml\n{clean}  count: null\n  deps:\n---\n...\n"
        )
        .into(),
        clean.replace("{x: \"1\", w: z}", "{<<: [&m {x: 1}, {x: 2, w: no}, *m], w: z}").into(),
        as_json.into(),
        as_json.replace(',', ",\n\t").replace(':', ":\t").into(),
        format!(r#"{{"apiVersion": "v1", "kind": "List", "items": [{as_json}]}}"#).into(),
        export.into(),
    ];
    for variant in variants {
        assert_eq!(take(&variant).unwrap().warnings, [""; 0]);
        assert_eq!(hash_of(&variant), hash_of(clean), "{}", String::from_utf8_lossy(&variant));
    }
    assert_ne!(hash_of(clean.replace("w: z", "w: other")), hash_of(clean));
}

#[test]
fn the_hash_is_the_one_that_stored_runs_hold() {
    let canonical = r#"[{"apiVersion":"a/v1","kind":"K","metadata":{"name":"job","namespace":"etl"},"spec":{"count":2,"text":"é"}},null]"#;
    assert_eq!(hash_of(with_spec("text: é\ncount: 2")), hex::encode(Sha256::digest(canonical)));
}

#[test]
fn a_template_in_an_annotation_passes_unchanged() {
    let vault = "{{- with secret \"db\" -}}\n${x} {{ .Data }}\n{{- end }}\n";
    let body = format!(
        "{}metadata:\n  annotations:\n    vault: |\n      {}",
        with_spec("text: a"),
        vault.replace('\n', "\n      ")
    );
    assert_eq!(take(body.as_bytes()).unwrap().object["metadata"]["annotations"]["vault"], vault);
}

#[test]
fn a_typo_or_a_lost_indentation_is_named_by_its_path() {
    let body = with_spec("cuont: 1\ndeps:\npyFiles: [a.py]\nzzz: 1\ntexts: [a, null]") + "metadata: {label: {a: b}}";
    let expected = [
        "spec.cuont: unknown field; did you mean count?",
        "spec.pyFiles: unknown field; did you mean deps.pyFiles?",
        "spec.zzz: unknown field",
        "metadata.label: unknown field; did you mean labels?",
        "spec.texts[1]: dropped an empty item; quote it to keep it",
    ];
    assert_eq!(take(body.as_bytes()).unwrap().warnings, expected);
    let strict = strictly(&body);
    assert!(strict.unwrap_err().detail.starts_with(expected[0]));
}

#[test]
fn a_fault_is_named_with_its_line_or_path() {
    for (spec, cause) in [
        ("count: 1.5", "spec.count (line 4): expected an integer, found \"1.5\""),
        ("count: 99999999999999999999", "expected an integer"),
        ("ratio: .nan", "expected a number"),
        ("texts: a", "spec.texts (line 4): expected a list"),
        ("texts:\n- a\n- {b: c}", "spec.texts[1] (line 6): expected text, found a map"),
        ("mode: c", "\"c\" is not one of \"a\", \"b\""),
        ("cores: 0", "0 is below 1"),
        ("cpu: lots", "does not match"),
        ("job: {imag: x}", "spec.job.image (line 4): required; is \"imag\" on line 4 a typo?"),
        ("deps:\n\tpyFiles: []\n\ttext: a", "line 5 is indented with a tab"),
        ("text: {{ .Values.x }}", "template"),
        ("text: !Ref x", "the tag \"!Ref\""),
        ("text: *nowhere", "line 4"),
        ("texts: &loop [*loop]", "line 4"),
        ("conf: {<<: 1}", "a merge key"),
        ("text: a\0b", "line 4: a NUL"),
    ] {
        let said = fault(with_spec(spec));
        assert!(said.starts_with("INVALID_MANIFEST") && said.contains(cause), "{spec}: {said}");
    }
    assert!(fault(format!("```yaml\n{}```", with_spec("text: a"))).contains("line 1 is a Markdown fence"));
    assert!(fault(utf16(&with_spec("text: a"), u16::to_le_bytes)).contains("save the manifest as UTF-8"));
    assert!(fault(b"a: b\nc: \xff").contains("line 2: not valid UTF-8"));
    assert!(fault(with_spec("text: a") + "---\nkind: Secret\nmetadata: {name: keys}").contains("Secret keys (line 6)"));
    assert!(fault(format!("# a comment\n{}", with_spec("text: a")).replace('\n', "")).contains("--data-binary"));
}

#[test]
fn of_a_key_that_stands_twice_the_last_wins_unless_strict() {
    let body = with_spec("conf:\n  a: first\n  b: other\n  a: last");
    let (manifest, said) = (take(body.as_bytes()).unwrap(), "line 7: duplicate key \"a\", which overrides line 5");
    assert_eq!(
        (&manifest.object["spec"]["conf"], manifest.warnings),
        (&json!({"a": "last", "b": "other"}), vec![said.into()])
    );
    assert_eq!(strictly(&body).unwrap_err().detail, said);
}

#[test]
fn what_kubectl_would_store_differently_gets_a_warning_and_passes_strict() {
    let metadata = |fields: &str| format!("{}metadata: {{{fields}}}", with_spec("text: a"));
    for (body, warning) in [
        (with_spec("text: 3.10"), "spec.text: kept \"3.10\" as text, where kubectl reads 3.1"),
        (
            with_spec("texts: [1, true, 1.5, '010', nO, No]"),
            "spec.texts[5]: kept \"No\" as text, where kubectl reads false",
        ),
        (with_spec("amount: 010"), "spec.amount: kept \"010\" as text, where kubectl reads 8"),
        (with_spec("amount: 0.50\nport: '80'"), "spec.port: took \"80\" for a number"),
        (
            with_spec("conf: {on: a, 1: b, 'off': c}"),
            "spec.conf.on: kept the key as it is spelt, where kubectl reads true",
        ),
        (with_spec("conf: {a: , b: ''}"), "spec.conf.a: dropped a key without a value"),
        (with_spec("conf: {a: own, <<: {a: merged}}"), "line 4: kept the earlier \"a\""),
        (with_spec("conf: {<<: [{a: 1}, {a: 2}], <<: {a: 3}}"), "line 4: kept the earlier \"a\""),
        (metadata("generateName: a-, creationTimestamp: ''"), "metadata.generateName: dropped"),
        (metadata("finalizers: [sparkgate.dev/verdict, a/b]"), "metadata.finalizers: dropped"),
        (metadata("ownerReferences: [{kind: X, name: x}]"), "metadata.ownerReferences: dropped"),
        (
            metadata("labels: {sparkgate.dev/a: b, sparkgate.dev/run-id: c}"),
            "metadata.labels: dropped \"sparkgate.dev/a\" and 1 more",
        ),
        (metadata("annotations: {sparkgate.dev/a: b}"), "metadata.annotations: dropped \"sparkgate.dev/a\","),
    ] {
        let manifest = strictly(&body).unwrap();
        assert!(
            matches!(&manifest.warnings[..], [only] if only.starts_with(warning)),
            "{body}: {:?}",
            manifest.warnings
        );
        assert_eq!(manifest.object["metadata"], json!({"name": "job", "namespace": "etl"}));
    }
}

#[test]
fn a_value_that_an_operator_cannot_decode_is_refused_with_its_path() {
    let container = |fields: &str| format!("template: {{spec: {{containers: [{{{fields}}}]}}}}");
    let limit = |amount: &str| container(&format!("resources: {{limits: {{memory: {amount}}}}}"));
    let created = |time: &str| format!("template: {{metadata: {{creationTimestamp: '{time}'}}}}");
    let quantities = ["4GB", "4g", "4 Gi", "4K", "Gi", "''", "true", "1e1.5", "1e-999999999", "\"1\\n\"", "0x10"];
    let times = ["2026-01-31", "2026-02-30T00:00:00Z", "2026-01-31t00:00:00z", "2016-12-31T23:59:60Z", ""];
    let mut refused = vec![
        ("amount: 1e1.5".into(), "spec.amount"),
        ("small: 2147483648".into(), "spec.small"),
        ("port: -2147483649".into(), "spec.port"),
        (container("ports: [{containerPort: 2147483648}]"), "ports[0].containerPort"),
        (container("livenessProbe: {httpGet: {port: 2147483648}}"), "httpGet.port"),
        (container("env: [{valueFrom: {resourceFieldRef: {divisor: 1MB}}}]"), "divisor"),
        ("template: {spec: {volumes: [{emptyDir: {sizeLimit: 1GB}}]}}".into(), "sizeLimit"),
        ("template: {spec: {overhead: {cpu: one}}}".into(), "overhead.cpu"),
    ];
    refused.extend(quantities.map(|it| (limit(it), "spec.template.spec.containers[0].resources.limits.memory")));
    refused.extend(times.map(|it| (created(it), "spec.template.metadata.creationTimestamp")));
    for (spec, path) in refused {
        assert!(fault(with_spec(&spec)).contains(&format!("{path} (line 4): ")), "{spec}");
    }
    let fine = ["4Gi", "4G", "500m", "4294967296", ".5", "1.", "1e3", "1E", "' 1Gi '"].map(limit);
    let others = [created("2026-01-31T06:00:00.5+01:00"), container("securityContext: {runAsUser: 4294967294}")];
    for spec in fine.iter().chain(&others) {
        assert!(take(with_spec(spec).as_bytes()).is_ok(), "{spec}");
    }
}

#[test]
fn an_integer_without_a_format_has_32_bits_for_apaches_operator_unless_it_is_a_known_long() {
    let is_taken = |group: &str, field: &str| {
        let document = Document::read(with_spec(&format!("{field}: 2147483648")).as_bytes()).unwrap();
        conform(&document, &schema_of(group), &Name::new("etl", "job"), false).is_ok()
    };
    assert!(!is_taken("spark.apache.org", "count"));
    assert!(is_taken("spark.apache.org", "timeoutMillis") && is_taken("sparkoperator.k8s.io", "count"));
}

#[test]
fn a_wrong_unit_that_apaches_operator_can_read_gets_a_warning() {
    let take = |amount: &str| {
        let document = Document::read(with_spec(&format!("tolerance: '{amount}'")).as_bytes()).unwrap();
        conform(&document, &schema_of("spark.apache.org"), &Name::new("etl", "job"), false)
    };
    assert!(take("4g").unwrap().warnings[0].starts_with("spec.tolerance: \"4g\" is not a quantity"));
    assert!(take("10737418240").unwrap().warnings.is_empty() && take("").is_err() && take("1Gi2x").is_err());
}

#[test]
fn input_past_the_limits_is_refused() {
    let bomb: String =
        (1..40).map(|level| format!("l{level}: &l{level} [{}]\n", format!("*l{},", level - 1).repeat(9))).collect();
    for seed in ["[]", "lol"] {
        assert!(fault(format!("l0: &l0 {seed}\n{bomb}")).starts_with("TOO_LARGE"));
    }
    assert!(fault(format!("a: &a {}\nb: [*a, *a]", "x".repeat(200_000))).starts_with("TOO_LARGE"));
    assert!(fault("#".repeat(MAX_BYTES + 1)).starts_with("TOO_LARGE"));
    let nested = |depth: usize| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(take(with_spec(&format!("other: {}", nested(62))).as_bytes()).is_ok());
    assert!(fault(with_spec(&format!("other: {}", nested(63)))).contains("64 levels"));
    assert!(fault(format!("a: &a {}\nb: {}", nested(40), nested(40).replace("[]", "[*a]"))).contains("64 levels"));
    for deep in ["[".repeat(400_000), "- ".repeat(200_000), "? ".repeat(200_000)] {
        assert!(fault(deep).starts_with("INVALID_MANIFEST"));
    }
    let unknown: String = (0..5000).map(|number| format!("field{number}: 1\n")).collect();
    assert_eq!(take(with_spec(&unknown).as_bytes()).unwrap().warnings.last().unwrap(), "and 4980 more");
}

fn specs() -> impl Strategy<Value = Value> {
    let text = || prop_oneof![any::<String>(), "(no|null|~|[0-9.e_+-]{1,5}|[ a:#'\"\n\t\\\\-]{0,6})"];
    let (texts, conf) =
        (prop::collection::vec(text(), 0..4), prop::collection::btree_map("[a-z0-9.]{1,5}", text(), 1..4));
    (text(), texts, conf, any::<i64>(), any::<bool>()).prop_map(|(text, texts, conf, count, flag)| {
        json!({"apiVersion": "a/v1", "kind": "K", "spec": {"text": text, "texts": texts, "conf": conf, "count": count, "flag": flag}})
    })
}

/// Block YAML with keys in reverse order, comments, and every scalar quoted.
fn reformatted(value: &Value, indent: usize) -> String {
    let line = |head: String, value| {
        format!("\n{:indent$}# note\n{:indent$}{head} {}", "", "", reformatted(value, indent + 3))
    };
    match value {
        Value::Object(map) => map.iter().rev().map(|(key, value)| line(format!("{key}:"), value)).collect(),
        Value::Array(items) if !items.is_empty() => items.iter().map(|item| line("-".into(), item)).collect(),
        Value::Number(_) | Value::Bool(_) => format!("'{value}'"),
        other => other.to_string(),
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn intake_keeps_the_meaning_and_is_idempotent(manifest in specs()) {
        let once = take(manifest.to_string().as_bytes()).unwrap().object;
        prop_assert_eq!(&once["spec"], &manifest["spec"]);
        prop_assert_eq!(take(once.to_string().as_bytes()).unwrap().object, once);
    }

    #[test]
    fn the_hash_ignores_formatting(manifest in specs()) {
        let yaml = reformatted(&manifest, 0);
        let forms = [format!("{manifest:#}").into_bytes(), utf16(&format!("\u{feff}{}", yaml.replace('\n', "\r\n")), u16::to_le_bytes), yaml.into()];
        for form in forms {
            prop_assert_eq!(hash_of(form), hash_of(manifest.to_string()));
        }
    }

    #[test]
    fn any_text_is_taken_or_refused_with_a_bounded_cause(text in "[-a1 \n\t:&*<\\[\\]{}\"'#|>!?,%\\\\]{0,60}") {
        if let Err(problem) = take(with_spec(&text).as_bytes()) {
            prop_assert!(matches!(problem.reason, RefusalReason::InvalidManifest | RefusalReason::TooLarge) && problem.detail.len() < 2200);
        }
    }
}
