//! Finds which of a crate's files uses which. A name that is re-exported counts for the file that defines it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use proc_macro2::{TokenStream, TokenTree};
use syn::{Item, UseTree, Visibility};

/// The segments of a path, such as `["server", "store", "slots"]`.
pub type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    /// What each `use` brings into scope, by its name.
    imports: BTreeMap<String, Segments>,
    /// The paths that it uses, as they are spelt.
    paths: Vec<Segments>,
}

/// Each pair is a module and one that it uses. Tests are left out.
pub fn of_crate(name: &str, folder: &Path) -> BTreeSet<(Segments, Segments)> {
    let mut modules = BTreeMap::new();
    read(&mut modules, vec![name.into()], &folder.join("src/lib.rs"));
    let used = |(from, module): (&Segments, &Module)| {
        let targets = module.paths.iter().filter_map(|path| resolve(&modules, from, path));
        targets.filter(|to| to != from).map(|to| (from.clone(), to)).collect::<Vec<_>>()
    };
    modules.iter().flat_map(used).collect()
}

fn read(modules: &mut BTreeMap<Segments, Module>, id: Segments, file: &Path) {
    let text = std::fs::read_to_string(file).unwrap();
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let mut module = Module::default();
    for item in syn::parse_file(code).unwrap().items {
        match item {
            Item::Use(item) => {
                for (name, path) in flatten(&item.tree, Vec::new()) {
                    module.paths.extend(matches!(item.vis, Visibility::Inherited).then(|| path.clone()));
                    module.imports.insert(name, path);
                }
            }
            Item::Mod(item)
                if item.content.is_none() && !code.contains(&format!("#[cfg(test)]\nmod {};", item.ident)) =>
            {
                let child = item.ident.to_string();
                let files = [format!("{child}.rs"), format!("{child}/mod.rs")].map(|it| file.with_file_name(it));
                if let Some(file) = files.iter().find(|it: &&PathBuf| it.exists()) {
                    read(modules, [&id[..], &[child]].concat(), file);
                }
            }
            _ => {}
        }
    }
    let mut spelt = Vec::new();
    collect_paths(code.parse().unwrap(), &mut spelt);
    module.paths.extend(spelt.into_iter().filter(|path| path.len() > 1 || module.imports.contains_key(&path[0])));
    modules.insert(id, module);
}

fn flatten(tree: &UseTree, prefix: Segments) -> Vec<(String, Segments)> {
    let with = |ident: &syn::Ident| [&prefix[..], &[ident.to_string()]].concat();
    match tree {
        UseTree::Path(path) => flatten(&path.tree, with(&path.ident)),
        UseTree::Group(group) => group.items.iter().flat_map(|tree| flatten(tree, prefix.clone())).collect(),
        UseTree::Name(name) if name.ident == "self" => vec![(prefix.last().unwrap().clone(), prefix)],
        UseTree::Name(name) => vec![(name.ident.to_string(), with(&name.ident))],
        UseTree::Rename(rename) => vec![(rename.rename.to_string(), with(&rename.ident))],
        UseTree::Glob(_) => vec![("*".into(), prefix)],
    }
}

/// Every name and every `a::b` outside a `use` or a `mod`, also within macros.
fn collect_paths(tokens: TokenStream, paths: &mut Vec<Segments>) {
    let (mut path, mut colons, mut is_declaration) = (Segments::new(), 0, false);
    for token in tokens {
        match token {
            TokenTree::Punct(mark) if is_declaration => is_declaration = mark.as_char() != ';',
            _ if is_declaration => {}
            TokenTree::Punct(mark) if mark.as_char() == ':' => colons += 1,
            TokenTree::Ident(ident) if colons == 2 => (colons, path) = (0, [path, vec![ident.to_string()]].concat()),
            other => {
                paths.extend(Some(std::mem::take(&mut path)).filter(|path| !path.is_empty()));
                colons = 0;
                match other {
                    TokenTree::Ident(ident) if ident == "use" || ident == "mod" => is_declaration = true,
                    TokenTree::Ident(ident) => path.push(ident.to_string()),
                    TokenTree::Group(group) => collect_paths(group.stream(), paths),
                    _ => {}
                }
            }
        }
    }
    paths.extend(Some(path).filter(|path| !path.is_empty()));
}

/// The module that defines what the path names, unless that is in another crate.
fn resolve(modules: &BTreeMap<Segments, Module>, from: &[String], path: &[String]) -> Option<Segments> {
    let Some((first, rest)) = path.split_first() else { return Some(from.to_vec()) };
    let child = [from, std::slice::from_ref(first)].concat();
    match first.as_str() {
        "crate" => resolve(modules, &from[..1], rest),
        "super" => resolve(modules, &from[..from.len() - 1], rest),
        "self" => resolve(modules, from, rest),
        _ if modules.contains_key(&child) => resolve(modules, &child, rest),
        _ => match modules[from].imports.get(first) {
            Some(import) if import[0] == *first => None,
            Some(import) => resolve(modules, from, &[import, rest].concat()),
            None => Some(from.to_vec()),
        },
    }
}
