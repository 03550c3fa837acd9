//! Each crate's imports point one way.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use syn::{Expr, ExprLit, Item, ItemMod, Lit, UseTree};

/// Of the runtime. Each imports only from those after it.
const LAYERS: [&str; 17] = [
    "inspector",
    "dev",
    "mcp_server",
    "ui",
    "run",
    "engine",
    "deploy",
    "workflow",
    "host",
    "machine",
    "journal",
    "files",
    "model",
    "sandbox",
    "worker",
    "protocol",
    "client",
];

/// A path from the crate's root.
type Name = Vec<String>;

/// For each module that has a file, what it imports from this crate, by the name that it has there.
#[derive(Default)]
struct Imports(BTreeMap<Name, BTreeMap<String, Name>>);

impl Imports {
    fn of(package: &str) -> Self {
        let mut imports = Self::default();
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(package).join("src");
        imports.read(&source.join("lib.rs"), &Vec::new());
        imports
    }

    fn read(&mut self, file: &Path, module: &Name) {
        self.0.insert(module.clone(), BTreeMap::new());
        for item in syn::parse_file(&std::fs::read_to_string(file).unwrap()).unwrap().items {
            match item {
                Item::Mod(child) if child.content.is_none() => {
                    self.read(
                        &file_of(&child, file),
                        &[module.clone(), vec![child.ident.to_string()]].concat(),
                    );
                }
                Item::Use(import) => self.add(module, &import.tree, None),
                _ => {}
            }
        }
    }

    fn add(&mut self, module: &Name, tree: &UseTree, prefix: Option<&Name>) {
        let follow = |segment: &syn::Ident| match (segment.to_string().as_str(), prefix) {
            ("crate", _) => Some(Vec::new()),
            ("self", _) => Some(prefix.unwrap_or(module).clone()),
            ("super", _) => prefix.unwrap_or(module).split_last().map(|(_, parent)| parent.to_vec()),
            (name, _) => prefix.map(|prefix| [prefix.clone(), vec![name.to_owned()]].concat()),
        };
        let (alias, target) = match tree {
            UseTree::Path(path) => {
                return follow(&path.ident)
                    .iter()
                    .for_each(|prefix| self.add(module, &path.tree, Some(prefix)));
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add(module, tree, prefix));
            }
            UseTree::Rename(rename) => (Some(rename.rename.to_string()), follow(&rename.ident)),
            UseTree::Name(name) => (None, follow(&name.ident)),
            UseTree::Glob(_) => (None, prefix.cloned()),
        };
        if let Some(target) = target {
            let alias = alias.or_else(|| target.last().cloned()).unwrap_or_default();
            self.0.get_mut(module).unwrap().insert(alias, target);
        }
    }

    /// The module that defines `name`, behind any re-exports.
    fn home(&self, name: &Name) -> Name {
        let depth = (0..=name.len()).rev().find(|depth| self.0.contains_key(&name[..*depth])).unwrap();
        let module = &name[..depth];
        match name.get(depth).and_then(|item| self.0[module].get(item)) {
            Some(origin) if origin != name => self.home(origin),
            _ => module.to_vec(),
        }
    }

    /// Each pair of siblings of which the first, or a module in it, imports from the second.
    fn between_siblings(&self) -> BTreeSet<(String, String)> {
        let pair = |from: &Name, to: Name| {
            let shared = from.iter().zip(&to).position(|(from, to)| from != to)?;
            Some((from[..=shared].join("::"), to[..=shared].join("::")))
        };
        let imports =
            self.0.iter().flat_map(|(module, names)| names.values().map(move |name| (module, name)));
        imports.filter_map(|(module, name)| pair(module, self.home(name))).collect()
    }
}

/// The file of a module that is declared in the file `parent`.
fn file_of(child: &ItemMod, parent: &Path) -> PathBuf {
    if let Some(path) = child.attrs.iter().find(|attribute| attribute.path().is_ident("path"))
        && let Expr::Lit(ExprLit { lit: Lit::Str(path), .. }) = &path.meta.require_name_value().unwrap().value
    {
        return parent.with_file_name(path.value());
    }
    let name = &child.ident;
    let files = [format!("{name}.rs"), format!("{name}/mod.rs")].map(|path| parent.with_file_name(path));
    files.into_iter().find(|file| file.exists()).unwrap()
}

#[test]
fn no_siblings_import_each_other_in_a_circle() {
    for (package, from, to) in [
        ("conductor-ai-macros", "free_fn", "tool_fn"),
        ("conductor-ai", "__private", "schema"),
        ("conductor-ai-runtime", "run::handle", "run::waits"),
    ] {
        let mut edges = Imports::of(package).between_siblings();
        assert!(edges.contains(&(from.to_owned(), to.to_owned())), "{edges:?}");
        // An edge whose end imports nothing, or whose start nothing imports, is on no circle.
        loop {
            let (starts, ends): (BTreeSet<_>, BTreeSet<_>) = edges.iter().cloned().unzip();
            let before = edges.len();
            edges.retain(|(from, to)| ends.contains(from) && starts.contains(to));
            if edges.len() == before {
                break;
            }
        }
        assert!(edges.is_empty(), "these imports of {package} form a circle: {edges:#?}");
    }
}

#[test]
fn each_layer_imports_only_from_those_below_it() {
    let edges = Imports::of("conductor-ai-runtime").between_siblings();
    assert!(edges.contains(&("run".to_owned(), "deploy".to_owned())), "{edges:?}");
    for layer in LAYERS {
        assert!(edges.iter().any(|(from, to)| from == layer || to == layer), "there is no layer `{layer}`");
    }
    let rank = |module: &String| LAYERS.iter().position(|layer| layer == module);
    let upward: Vec<_> = edges
        .iter()
        .filter(|(from, to)| rank(from).zip(rank(to)).is_some_and(|(from, to)| from > to))
        .collect();
    assert!(upward.is_empty(), "these imports point upward: {upward:?}");
}
