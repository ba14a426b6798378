//! The shape of the code: imports point one way, and the core can do no I/O.

mod imports;

use std::{path::Path, process::Command};

use petgraph::{algo::tarjan_scc, graphmap::DiGraphMap};

const CRATES: [&str; 7] = ["client", "core", "crds", "manifest", "proto", "sandbox", "server"];

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Each group of modules that can all reach each other.
fn circles<'a>(edges: impl Iterator<Item = (&'a [String], &'a [String])>) -> Vec<Vec<String>> {
    let graph: DiGraphMap<_, ()> = edges.collect();
    let groups = tarjan_scc(&graph).into_iter().filter(|group| group.len() > 1);
    groups.map(|group| group.iter().map(|module| module.join("::")).collect()).collect()
}

#[test]
fn no_files_and_no_folders_import_each_other_in_a_circle() {
    let edges: Vec<_> = CRATES.iter().flat_map(|name| imports::of_crate(name, &repository().join(name))).collect();
    assert!(edges.len() > 500, "only {} imports were found", edges.len());
    let of_files = edges.iter().map(|(from, to)| (&from[..], &to[..]));
    // An import between two folders counts for the folders too.
    let of_folders = edges.iter().filter_map(|(from, to)| {
        let parting = from.iter().zip(to).position(|(a, b)| a != b)?;
        Some((&from[..=parting], &to[..=parting]))
    });
    assert_eq!([circles(of_files), circles(of_folders)].concat(), Vec::<Vec<String>>::new());
}

/// `core/clippy.toml` covers what the standard library could do.
#[test]
fn the_core_depends_on_nothing_that_does_io() {
    let arguments = "tree --locked --offline --package sparkgate-core --edges normal --prefix none".split(' ');
    let output = Command::new(env!("CARGO")).args(arguments).current_dir(repository()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout).unwrap();
    let crates: Vec<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(crates.contains(&"serde_json"));
    for barred in ["tokio", "kube", "kube-client", "axum", "tonic", "hyper", "reqwest", "socket2", "tracing", "uuid"] {
        assert!(!crates.contains(&barred), "the core depends on {barred}");
    }
}
