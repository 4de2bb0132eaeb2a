//! The imports of Python and JavaScript: reading them, following them to files, and writing them.

use std::ops::Range;

use tree_sitter::Node;

use super::source::Source;
use super::workspace::{Workspace, folder_of, join, route};
use crate::LanguageFamily::{self, Python};
use crate::edit::Splices;
use crate::tree::{ancestors, children, descendants};

const SCRIPT_ENDINGS: [&str; 8] = ["ts", "tsx", "js", "jsx", "mjs", "cjs", "mts", "cts"];

#[derive(Clone)]
pub struct Import {
    pub statement: Range<usize>,
    /// As it is written, less quotes.
    pub module: String,
    pub module_bytes: Range<usize>,
    pub names: Vec<ImportedName>,
    /// What the module itself is called in this file.
    pub namespace: Option<String>,
    /// Whether it takes, or passes on, every name.
    pub is_glob: bool,
}

#[derive(Clone)]
pub struct ImportedName {
    pub name: String,
    /// What it is called in this file.
    pub local: String,
    pub bytes: Range<usize>,
}

impl Source {
    pub fn imports(&self) -> Vec<Import> {
        let read = |node: Node| match (self.family, node.kind()) {
            (Python, "import_statement") => {
                children(node).into_iter().map(|it| self.python_module(node, it)).collect()
            }
            (Python, "import_from_statement") => Vec::from_iter(self.python_names(node)),
            (Python, _) => Vec::new(),
            (_, "import_statement" | "export_statement") => Vec::from_iter(self.es_import(node)),
            (_, "call_expression") => Vec::from_iter(self.required(node)),
            _ => Vec::new(),
        };
        self.nodes().flat_map(read).collect()
    }

    fn import_of(&self, statement: Node, module_bytes: Range<usize>) -> Import {
        Import {
            statement: statement.byte_range(),
            module: self.text[module_bytes.clone()].into(),
            module_bytes,
            names: Vec::new(),
            namespace: None,
            is_glob: false,
        }
    }

    /// `[name, local]` are the fields of `node` that hold those, where it has both.
    fn imported_name(&self, node: Node, [name, local]: [&str; 2]) -> ImportedName {
        let name = self.field(node, name).unwrap_or(self.text_of(node));
        let local = self.field(node, local).unwrap_or(name);
        ImportedName { name: name.into(), local: local.into(), bytes: node.byte_range() }
    }

    fn python_module(&self, statement: Node, item: Node) -> Import {
        let module = item.child_by_field_name("name").unwrap_or(item);
        let namespace = Some(self.field(item, "alias").unwrap_or(self.text_of(module)).into());
        Import { namespace, ..self.import_of(statement, module.byte_range()) }
    }

    fn python_names(&self, node: Node) -> Option<Import> {
        let module = node.child_by_field_name("module_name")?;
        let names: Vec<_> = node.children_by_field_name("name", &mut node.walk()).collect();
        Some(Import {
            is_glob: names.is_empty(),
            names: names.into_iter().map(|it| self.imported_name(it, ["name", "alias"])).collect(),
            ..self.import_of(node, module.byte_range())
        })
    }

    fn es_import(&self, node: Node) -> Option<Import> {
        let module = node.child_by_field_name("source")?.named_child(0)?;
        let mut import = self.import_of(node, module.byte_range());
        for part in descendants(node) {
            match (part.kind(), part.parent()?.kind()) {
                ("import_specifier" | "export_specifier", _) => {
                    import.names.push(self.imported_name(part, ["name", "alias"]));
                }
                ("identifier", "import_clause" | "namespace_import") => {
                    import.namespace = Some(self.text_of(part).into());
                }
                ("*", "export_statement") => import.is_glob = true,
                _ => {}
            }
        }
        Some(import)
    }

    /// `require`, `import()`, and a test's mock of a module.
    fn required(&self, call: Node) -> Option<Import> {
        let argument = call.child_by_field_name("arguments")?.named_child(0)?;
        let module = argument.named_child(0).filter(|_| argument.kind() == "string")?;
        if !self.text_of(module).starts_with('.') && self.field(call, "function")? != "require" {
            return None;
        }
        let mut above = ancestors(call).skip_while(|it| it.kind() == "await_expression");
        let declarator = above.next().filter(|it| it.kind() == "variable_declarator");
        let Some(target) = declarator.and_then(|it| it.child_by_field_name("name")) else {
            return Some(self.import_of(call, module.byte_range()));
        };
        let mut import = self.import_of(above.next()?, module.byte_range());
        if target.kind() == "object_pattern" {
            let name = |it| self.imported_name(it, ["key", "value"]);
            import.names = children(target).into_iter().map(name).collect();
        } else {
            import.namespace = Some(self.text_of(target).into());
        }
        Some(import)
    }

    /// Removes the names that are `gone` from `import`, or all of it if it has no others.
    pub fn cut_import(
        &self,
        import: &Import,
        is_gone: impl Fn(&ImportedName) -> bool,
        splices: &mut Splices,
    ) {
        let items: Vec<_> = import.names.iter().map(|it| (it.bytes.clone(), is_gone(it))).collect();
        match (items.iter().all(|(_, is_gone)| *is_gone), items.first().zip(items.last())) {
            (false, _) => self.cut_items(&items, splices),
            (true, Some((first, last))) if import.namespace.is_some() => {
                splices.replace(first.0.start..last.0.end, "");
            }
            (true, _) => self.cut_lines(&self.whole_lines(&import.statement), splices),
        }
    }

    /// A statement in the style of `like`, which takes `names` from `module`.
    pub fn statement_like(&self, like: &Import, module: &str, names: &[&str]) -> String {
        let names = names.join(", ");
        if self.family == Python {
            return format!("from {module} import {names}");
        }
        let (start, end) = (like.statement.start, like.statement.end);
        let tail = &self.text[like.module_bytes.end..end];
        let head = &self.text[start..like.module_bytes.start];
        let quote = &head[head.len() - 1..];
        let opening = |it: &&str| head.starts_with(it);
        match ["import type", "export type", "import", "export"].into_iter().find(opening) {
            Some(opening) => format!("{opening} {{ {names} }} from {quote}{module}{tail}"),
            None => format!("const {{ {names} }} = require({quote}{module}{tail}"),
        }
    }

    /// Whether it is a script that has no `import` or `export`, and so is taken for CommonJS.
    pub fn is_common_js(&self) -> bool {
        let is_es = |node: &Node| ["import_statement", "export_statement"].contains(&node.kind());
        self.family != Python && !children(self.root()).iter().any(is_es)
    }

    /// Adds `statement` after its leading imports.
    pub fn add_import(&self, statement: &str, splices: &mut Splices) {
        let is_import = |node: Node| {
            node.kind().contains("import_")
                || node.kind() == "lexical_declaration" && self.text_of(node).contains("require(")
        };
        self.add_line(statement, is_import, splices);
    }
}

impl Workspace<'_> {
    /// The file that `module` means in the file `from`, if it is one of the project's.
    pub(super) fn resolve(&self, from: &str, module: &str) -> Option<String> {
        let folder = folder_of(from);
        if LanguageFamily::of(from) != Some(Python) {
            let path = join(folder, module.strip_prefix('.').and(Some(module))?);
            let bare = [".js", ".mjs", ".cjs", ".jsx"].iter().find_map(|it| path.strip_suffix(it));
            let bases = [bare.unwrap_or(&path).to_owned(), join(&path, "index")];
            let endings =
                bases.iter().flat_map(|it| SCRIPT_ENDINGS.map(|end| format!("{it}.{end}")));
            return [path.clone()].into_iter().chain(endings).find(|it| self.has(it));
        }
        let name = module.trim_start_matches('.');
        let roots: Vec<_> = match module.len() - name.len() {
            0 => self.roots_for(from).map(String::from).collect(),
            dots => vec![join(folder, &"../".repeat(dots - 1))],
        };
        let bases = roots.iter().map(|root| join(root, &name.replace('.', "/")));
        let mut files = bases.flat_map(|it| [join(&it, "__init__.py"), format!("{it}.py")]);
        files.find(|it| self.has(it))
    }

    /// A script's own folder is on Python's path too.
    fn roots_for<'a>(&'a self, from: &'a str) -> impl Iterator<Item = &'a str> {
        let own = Some(folder_of(from)).filter(|it| !self.has(&join(it, "__init__.py")));
        own.into_iter().chain(self.python_roots().iter().map(String::as_str))
    }

    /// What the file `from` calls the file `to`, in the manner of the module that is `like` it.
    pub(super) fn specifier(&self, from: &str, to: &str, like: &str) -> String {
        let bare = to.rsplit_once('.').map_or(to, |(bare, _)| bare);
        let (up, steps) = route(folder_of(from), bare);
        if LanguageFamily::of(from) == Some(Python) {
            let dotted =
                |steps: &[&str]| steps.strip_suffix(&["__init__"]).unwrap_or(steps).join(".");
            let shared = join(folder_of(from), &"../".repeat(up));
            if like.starts_with('.') && self.has(&join(&shared, "__init__.py")) {
                return ".".repeat(up + 1) + &dotted(&steps);
            }
            let below = self.roots_for(from).map(|root| route(root, bare));
            let nearest = below.filter(|(up, _)| *up == 0).min_by_key(|(_, steps)| steps.len());
            return dotted(&nearest.map_or(steps, |(_, steps)| steps));
        }
        let path = if up == 0 { "./".into() } else { "../".repeat(up) } + &steps.join("/");
        let ending = like.rsplit_once('.').map(|(_, it)| it).filter(|it| !it.contains('/'));
        match ending.filter(|it| SCRIPT_ENDINGS.contains(it) || *it == "json") {
            // TypeScript has its files named as they are once compiled.
            Some(ending) if ending.contains("js") => path + &to[bare.len()..].replace("ts", "js"),
            Some(_) => path + &to[bare.len()..],
            None => path.strip_suffix("/index").unwrap_or(&path).into(),
        }
    }
}

/// A statement with which the file `path`, in the style of `model`, takes `names` from the file `home`.
pub fn statement(
    workspace: &Workspace,
    (model, path): (&Source, &str),
    names: &[String],
    home: &str,
) -> String {
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let mut imports = model.imports();
    imports.retain(|it| !it.names.is_empty() || it.namespace.is_some());
    let is_plain = |it: &&Import| {
        let text = &model.text[it.statement.clone()];
        !text.starts_with("export") && !text.starts_with("import type") && !text.contains("await")
    };
    let own = imports.iter().find(|it| workspace.resolve(&model.path, &it.module).is_some());
    let usual = if model.family == Python { "." } else { home };
    let module = workspace.specifier(path, home, own.map_or(usual, |it| &it.module));
    match imports.iter().find(is_plain) {
        Some(like) => model.statement_like(like, &module, &names),
        None if model.family == Python => format!("from {module} import {}", names.join(", ")),
        None if model.is_common_js() => {
            format!("const {{ {} }} = require(\"{module}\");", names.join(", "))
        }
        None => format!("import {{ {} }} from \"{module}\";", names.join(", ")),
    }
}

/// Has `source` import `names` from the file `home`.
pub fn add(workspace: &mut Workspace, source: &Source, names: &[String], home: &str) {
    let mut splices = Splices::default();
    let is_from_home = |it: &Import| {
        workspace.resolve(&source.path, &it.module).as_deref() == Some(home)
            && source.indentation_at(it.statement.start).is_empty()
            && !["export", "import type"]
                .iter()
                .any(|s| source.text[it.statement.start..].starts_with(s))
    };
    match source.imports().into_iter().filter(is_from_home).find_map(|mut it| it.names.pop()) {
        Some(last) => splices.insert(last.bytes.end, format!(", {}", names.join(", "))),
        None => {
            let statement = statement(workspace, (source, &source.path), names, home);
            source.add_import(&statement, &mut splices);
        }
    }
    workspace.splice(source, splices);
}
