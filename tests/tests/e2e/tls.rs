//! Both protocols over TLS, with a certificate that changes, and the CLI over TLS.

use std::pin::pin;

use futures::{StreamExt, TryStreamExt};
use sparkgate::{Client, Error};
use sparkgate_sandbox::{process::Scratch, tools};
use sparkgate_tests::{Job, World, cli::sparkgate, eventually};

#[tokio::test]
async fn a_new_certificate_is_served_without_a_restart_and_a_broken_one_is_not() {
    let scratch = Scratch::new().unwrap();
    let (cert, key) = (scratch.join("tls.crt"), scratch.join("tls.key"));
    let [first, second] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    std::fs::write(&cert, first.cert.pem()).unwrap();
    std::fs::write(&key, first.signing_key.serialize_pem()).unwrap();
    let mut world =
        World::setup().flags(&format!("--tls-cert {} --tls-key {}", cert.display(), key.display())).start().await;
    let url = world.gateway.url.clone();
    let trusting = |pem: String| Client::new(&url).unwrap().with_ca(pem.as_bytes()).unwrap();
    let passes = async |pem: String| match trusting(pem).list(&Default::default()).await {
        Err(Error::BadCredentials(_)) => false,
        other => other.map(|_| true).unwrap(),
    };
    world.client = trusting(first.cert.pem());
    let run = world.run("job", &Job::quick().endless()).await;
    let mut changes = pin!(world.app("job").watch(None));
    changes.try_next().await.unwrap();
    assert!(!passes(second.cert.pem()).await);
    let plain = Client::new(&url.replace("https:", "http:")).unwrap().list(&Default::default()).await;
    assert!(plain.unwrap_err().to_string().ends_with("try https://"));

    std::fs::write(&cert, second.cert.pem()).unwrap();
    eventually("the mismatch to be noticed", async || world.gateway.log().contains("is not the key of").then_some(()))
        .await;
    assert!(passes(first.cert.pem()).await);
    std::fs::write(&key, second.signing_key.serialize_pem()).unwrap();
    eventually("the new certificate", async || passes(second.cert.pem()).await.then_some(())).await;
    assert!(!passes(first.cert.pem()).await);

    let request = serde_json::json!({"namespace": world.namespace, "name": "job", "run_id": run.run_id});
    let mut grpcurl = tokio::process::Command::new(tools::find("grpcurl").await.unwrap());
    grpcurl.env_clear().arg("-cacert").arg(&cert).args([
        "-d",
        &request.to_string(),
        &url["https://".len()..],
        "sparkgate.v1.Gateway/Cancel",
    ]);
    let output = grpcurl.output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(changes.collect::<Vec<_>>().await.pop().unwrap().unwrap().is_final);
}

#[tokio::test]
async fn the_cli_takes_its_ca_and_its_token_from_files() {
    let scratch = Scratch::new().unwrap();
    let [cert, key, token] = ["tls.crt", "tls.key", "token"].map(|file| scratch.join(file).display().to_string());
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    std::fs::write(&cert, own.cert.pem()).unwrap();
    std::fs::write(&key, own.signing_key.serialize_pem()).unwrap();
    let world = World::setup().flags(&format!("--auth kubernetes --tls-cert {cert} --tls-key {key}")).start().await;
    std::fs::write(&token, world.caller("user", &["* sparkapplications.sparkoperator.k8s.io"]).await).unwrap();
    for (flags, expected, says) in [
        (format!("--token-file {token}"), 2, "hint: name its CA with --ca-file"),
        (format!("--token-file {token} --ca-file absent.crt"), 2, "cannot read absent.crt"),
        (format!("--ca-file {cert}"), 2, "hint: give a valid token"),
        (format!("--token-file {token} --ca-file {cert}"), 0, "SUCCEEDED"),
    ] {
        let (code, _, error) = sparkgate(&world, &format!("run job -f - {flags}"), &Job::quick().text()).await;
        assert!(code == expected && error.contains(says), "{flags}: {code} {error}");
    }
}
