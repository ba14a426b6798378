//! What the edge does with the requests of browsers and of an authenticating proxy. `tests/console/` has a real browser.

use serde_json::json;
use sparkgate::State;
use sparkgate_tests::{Gateway, Job, Operator, World, http, rbac};

#[tokio::test]
async fn no_route_changes_anything_for_another_sites_page() {
    let world = World::setup().flags("--trusted-origin https://portal.example").start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    let document: serde_json::Value = world.raw("GET", "/openapi.json").send().await.unwrap().json().await.unwrap();
    let mut routes = vec![("POST".to_owned(), "/login".to_owned()), ("POST".into(), "/logout".into())];
    for (path, item) in document["paths"].as_object().unwrap() {
        let path =
            path.replace("{namespace}", &world.namespace).replace("{name}", "job").replace("{runId}", &run.run_id);
        let changing = item.as_object().unwrap().keys().filter(|method| *method != "get");
        routes.extend(changing.map(|method| (method.to_uppercase(), format!("{path}?runId={}", run.run_id))));
    }
    assert!(routes.len() > 8);
    let rebound = [("origin", "http://rebound.example"), ("host", "rebound.example")];
    for (method, path) in routes {
        for headers in [&[("sec-fetch-site", "cross-site")][..], &[("origin", "http://127.0.0.1:1")], &rebound] {
            let request =
                headers.iter().fold(world.raw(&method, &path), |request, (name, value)| request.header(*name, *value));
            assert_eq!(request.send().await.unwrap().status(), 403, "{method} {path} {headers:?}");
        }
    }
    assert_eq!(world.now(&run).await.state, State::Running);
    let trusted =
        world.request("POST", &format!("job/cancel?runId={}", run.run_id)).header("sec-fetch-site", "cross-site");
    assert_eq!(trusted.header("origin", "https://portal.example").send().await.unwrap().status(), 202);
}

#[tokio::test]
async fn a_proxys_header_counts_only_from_its_network_and_under_the_prefix() {
    let flags = |network| format!("--auth kubernetes,proxy --proxy-network {network} --proxy-groups-header X-Groups");
    let world = World::setup().flags(&flags("127.0.0.1/32")).operator(Operator::None).start().await;
    let list = ["list sparkapplications.sparkoperator.k8s.io"];
    for (role, kind, name) in [("a", "User", "proxy:ann"), ("b", "Group", "proxy:data"), ("c", "User", "bare")] {
        rbac::grant(&world.kube, &world.namespace, role, json!({"kind": kind, "name": name}), &list).await;
    }
    let status = async |gateway: &Gateway, headers: &[(&str, &str)]| {
        let request = http().get(format!("{}/v1/runs", gateway.url));
        headers
            .iter()
            .fold(request, |request, (name, value)| request.header(*name, *value))
            .send()
            .await
            .unwrap()
            .status()
    };
    let user = "x-forwarded-user";
    for (headers, expected) in [
        (&[(user, "ann")][..], 200),
        (&[(user, "bob"), ("x-groups", "ops, data")], 200),
        (&[(user, "bare")], 403),
        (&[(user, "bob"), ("x-groups", "system:masters")], 403),
        (&[(user, "ann"), (user, "bob")], 401),
        (&[("x-groups", "data")], 401),
    ] {
        assert_eq!(status(&world.gateway, headers).await, expected, "{headers:?}");
    }
    let served = format!("--namespace {0} --lease-namespace {0}", world.namespace);
    let elsewhere = Gateway::start(&world.account.kubeconfig, &format!("{served} {}", flags("192.0.2.0/24"))).await;
    assert_eq!(status(&elsewhere, &[(user, "ann"), ("x-forwarded-for", "192.0.2.1")]).await, 401);

    for (flags, words) in [
        ("--auth proxy", "needs --proxy-network"),
        ("--proxy-network 127.0.0.1/32", "no effect without --auth proxy"),
        ("--auth proxy --proxy-network 127.0.0.1/32 --proxy-prefix=", "could pose as"),
        ("--auth oidc --oidc-issuer https://issuer.example --oidc-client-id console", "needs --public-url"),
        ("--public-url https://gate.example/ui", "cannot begin with /ui"),
    ] {
        let said = Gateway::refusal(&world.account.kubeconfig, flags).await;
        assert!(said.contains(words), "{said}");
    }
}

#[tokio::test]
async fn a_session_counts_beside_a_proxys_basic_authentication_and_a_login_takes_no_large_form() {
    let world = World::setup().flags("--auth kubernetes").operator(Operator::None).start().await;
    let session =
        format!("sparkgate-token-0={}", world.caller("ann", &["list sparkapplications.sparkoperator.k8s.io"]).await);
    for (authorization, status) in [("Basic YTpi", 200), ("Bearer expired", 401)] {
        let request = world.raw("GET", "/v1/runs").header("cookie", &session).header("authorization", authorization);
        assert_eq!(request.send().await.unwrap().status(), status, "{authorization}");
    }
    for (length, status) in [(20_000, 401), (64 * 1024 + 1 - "token=".len(), 400)] {
        let form = world.raw("POST", "/login").header("content-type", "application/x-www-form-urlencoded");
        assert_eq!(form.body(format!("token={}", "x".repeat(length))).send().await.unwrap().status(), status);
    }
}

#[tokio::test]
async fn the_public_url_gives_each_run_its_link_and_its_path_may_come_before_any_route() {
    let world =
        World::setup().flags("--public-url https://gate.example/data/spark/").operator(Operator::None).start().await;
    let run = world.submit("job", &Job::quick()).await;
    let page = format!("/data/spark/ui/namespaces/{}/applications/job/runs/{}", world.namespace, run.run_id);
    assert_eq!(run.console_url, Some(format!("https://gate.example{page}")));
    for (path, status) in
        [(&*page, 200), ("/data/spark/v1/runs?name=job", 200), ("/v1/runs", 200), ("/data/sparkv1/runs", 404)]
    {
        assert_eq!(world.raw("GET", path).send().await.unwrap().status(), status, "{path}");
    }
}
