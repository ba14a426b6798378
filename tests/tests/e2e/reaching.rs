//! Reaching the API server at start-up: late, or through a proxy.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use serde_json::{Value, json};
use sparkgate::Client;
use sparkgate_sandbox::proxy::{Fault, Proxy};
use sparkgate_tests::{Gateway, Job, World, eventually, http};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

fn flags(world: &World) -> String {
    format!("--namespace {0} --lease-namespace {0}", world.namespace)
}

async fn why_not_ready(gateway: &Gateway, words: &str) {
    let says_so = async || {
        let answer = http().get(format!("{}/readyz", gateway.url)).send().await.ok()?;
        assert_eq!(answer.status(), 503);
        answer.text().await.unwrap().contains(words).then_some(())
    };
    eventually("the reason", says_so).await;
}

#[tokio::test]
async fn it_waits_unready_for_an_api_server_that_is_away_or_slow_and_says_why() {
    let mut world = World::start().await;
    world.gateway.stop().await;
    let proxy = Proxy::start(&world.account, &world.scratch.join("late")).await.unwrap();
    for fault in [Fault::Cut, Fault::Silence, Fault::Status(503)] {
        proxy.inject([fault.on("", "")]);
        let mut gateway = Gateway::spawn(&proxy.access.kubeconfig, &flags(&world), Vec::new());
        why_not_ready(&gateway, &format!("cannot reach the cluster at {}", proxy.url)).await;
        assert_eq!(http().get(format!("{}/healthz", gateway.url)).send().await.unwrap().status(), 200);
        proxy.heal();
        gateway.ready().await;
        gateway.stop().await;
    }

    proxy.inject([Fault::Status(503).on("", "")]);
    let mut gateway = Gateway::spawn(&proxy.access.kubeconfig, &flags(&world), Vec::new());
    why_not_ready(&gateway, "cannot reach").await;
    proxy.inject([Fault::Status(401).on("", "")]);
    assert!(gateway.gives_up().await.contains("refuses the credentials"));
}

/// An HTTP proxy that leads every CONNECT to this one port of loopback, and counts them.
async fn tunnel(listener: TcpListener, port: u16, count: Arc<AtomicUsize>) {
    let mut tasks = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        count.fetch_add(1, Ordering::SeqCst);
        tasks.spawn(async move {
            let (mut stream, mut head) = (BufReader::new(stream), String::new());
            while stream.read_line(&mut head).await? > 2 {}
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            copy_bidirectional(&mut stream, &mut TcpStream::connect(("127.0.0.1", port)).await?).await
        });
    }
}

#[tokio::test]
async fn a_proxy_is_used_as_kubectl_would() {
    let mut world = World::start().await;
    world.gateway.stop().await;
    let port = world.account.config().await.unwrap().cluster_url.port_u16().unwrap();
    let (listener, count) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<AtomicUsize>::default());
    let address = listener.local_addr().unwrap().to_string();
    let (url, mut background) = (format!("http://{address}"), JoinSet::new());
    background.spawn(tunnel(listener, port, count.clone()));
    // The unspecified address reaches loopback without being it.
    for (host, named, variable, except, is_used) in [
        ("0.0.0.0", "", &*url, "", true),
        ("0.0.0.0", "", &*address, "example.com", true),
        ("0.0.0.0", "", &*url, "example.com,0.0.0.0/8", false),
        ("127.0.0.1", "", &*url, "", false),
        ("127.0.0.1", &*url, "", "127.0.0.1", true),
    ] {
        let mut file: Value = serde_json::from_slice(&std::fs::read(&world.account.kubeconfig).unwrap()).unwrap();
        let cluster = &mut file["clusters"][0]["cluster"];
        (cluster["server"], cluster["proxy-url"]) = (format!("https://{host}:{port}").into(), json!(named));
        cluster["tls-server-name"] = "kubernetes".into();
        let path = world.scratch.join("through-a-proxy");
        std::fs::write(&path, file.to_string()).unwrap();
        let before = count.load(Ordering::SeqCst);
        let env = vec![("HTTPS_PROXY", variable.into()), ("NO_PROXY", except.into())];
        let mut gateway = Gateway::start_with(&path, &flags(&world), env).await;
        let app = Client::new(&gateway.url).unwrap().application(&world.namespace, "job");
        app.submit("k", Job::quick().text(), &Default::default()).await.unwrap();
        gateway.stop().await;
        assert_eq!(count.load(Ordering::SeqCst) > before, is_used, "{host} {named} {variable} {except}");
    }
}
