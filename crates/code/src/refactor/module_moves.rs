//! Moving and deleting in Python and JavaScript, where a file is a module.

use std::ops::Range;

use anyhow::{Result, ensure};

use super::imports::{self, Import, ImportedName};
use super::source::{Source, append, is_within};
use super::workspace::{Workspace, folder_of, join, stem_of};
use crate::LanguageFamily::Python;
use crate::edit::Splices;
use crate::occurrences;
use crate::tree::children;

/// The other files that may import `source`.
fn users_of(workspace: &Workspace, source: &Source) -> Vec<Source> {
    let stem = stem_of(&source.path);
    // A folder's own module can be imported by dots alone.
    let is_folders = ["index", "__init__"].contains(&stem);
    let words = if is_folders { vec!["import", "export", "require"] } else { vec![stem] };
    let mut users = workspace.sources_with(source.family, &words);
    users.retain(|it| it.path != source.path);
    users
}

/// The file that `from package import name` takes, if that is a module.
fn submodule(workspace: &Workspace, user: &Source, import: &Import, name: &str) -> Option<String> {
    let dot = if import.module.ends_with('.') { "" } else { "." };
    let module = format!("{}{dot}{name}", import.module);
    workspace.resolve(&user.path, &module).filter(|_| user.family == Python)
}

/// What `user` calls each module of the project that it imports as a whole, and that module's file.
pub fn namespaces(workspace: &Workspace, user: &Source) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for import in user.imports() {
        found.extend(import.namespace.clone().zip(workspace.resolve(&user.path, &import.module)));
        let module = |it: &ImportedName| {
            Some((it.local.clone(), submodule(workspace, user, &import, &it.name)?))
        };
        found.extend(import.names.iter().filter_map(module));
    }
    found
}

/// A new folder in a Python package is a package too.
fn make_packages(workspace: &mut Workspace, from: &str, to: &str) {
    if !from.ends_with(".py") || !workspace.has(&join(folder_of(from), "__init__.py")) {
        return;
    }
    for (at, _) in to.match_indices('/') {
        let (folder, is_root) = (&to[..at], workspace.python_roots().contains(&to[..at]));
        if !is_root && workspace.paths_in(folder).is_empty() && stem_of(to) != "__init__" {
            workspace.write(&join(folder, "__init__.py"), String::new());
        }
    }
}

pub fn move_file(workspace: &mut Workspace, source: &Source, to: &str) {
    let from = &source.path;
    make_packages(workspace, from, to);
    let mut edits = Vec::new();
    for user in users_of(workspace, source) {
        let mut splices = Splices::default();
        for import in user.imports() {
            redirect_to_file(workspace, &user, &import, (from, to), &mut splices);
        }
        if source.family == Python {
            // Such as what a test patches.
            let [old, new] = [from, to].map(|it| workspace.specifier(&user.path, it, ""));
            for bytes in occurrences(&user.text, &old).filter(|_| old.contains('.')) {
                if user.text[..bytes.start].ends_with(['"', '\'']) {
                    splices.replace(bytes, &new);
                }
            }
        }
        edits.push((user, splices));
    }
    let mut splices = Splices::default();
    for import in source.imports().into_iter().filter(|it| it.module.starts_with('.')) {
        if let Some(target) = workspace.resolve(from, &import.module) {
            splices.replace(import.module_bytes, workspace.specifier(to, &target, &import.module));
        }
    }
    workspace.splice(source, splices);
    edits.into_iter().for_each(|(user, splices)| workspace.splice(&user, splices));
    workspace.remove(from, Some(to));
}

fn redirect_to_file(
    workspace: &Workspace,
    user: &Source,
    import: &Import,
    (from, to): (&str, &str),
    splices: &mut Splices,
) {
    let module = workspace.specifier(&user.path, to, &import.module);
    let rename_uses = |old: &str, new: &str, splices: &mut Splices| {
        let objects = user.nodes().filter_map(|it| it.child_by_field_name("object"));
        let uses = objects.filter(|it| user.text_of(*it) == old);
        uses.for_each(|it| splices.replace(it.byte_range(), new));
    };
    if workspace.resolve(&user.path, &import.module).as_deref() == Some(from) {
        splices.replace(import.module_bytes.clone(), &module);
        if user.family == Python && import.namespace.as_ref() == Some(&import.module) {
            rename_uses(&import.module, &module, splices);
        }
    }
    let is_moved =
        |it: &ImportedName| submodule(workspace, user, import, &it.name).as_deref() == Some(from);
    let Some(old) = import.names.iter().find(|it| is_moved(it)) else { return };
    let (package, stem) = module.split_at(module.rfind('.').map_or(0, |at| at + 1));
    let package = package
        .strip_suffix('.')
        .filter(|it| !it.ends_with('.') && !it.is_empty())
        .unwrap_or(package);
    let alias = if old.local == old.name { String::new() } else { format!(" as {}", old.local) };
    let origin = if package.is_empty() { String::new() } else { format!("from {package} ") };
    split_off(user, import, is_moved, &format!("{origin}import {stem}{alias}"), splices);
    if alias.is_empty() {
        rename_uses(&old.name, stem, splices);
    }
}

/// Puts `statement` in the place of the names in `import` that are moved.
fn split_off(
    user: &Source,
    import: &Import,
    is_moved: impl Fn(&ImportedName) -> bool,
    statement: &str,
    splices: &mut Splices,
) {
    if import.names.iter().all(&is_moved) && import.namespace.is_none() {
        return splices.replace(import.statement.clone(), statement);
    }
    let start = import.statement.start;
    splices.insert(start, format!("{statement}\n{}", user.indentation_at(start)));
    user.cut_import(import, is_moved, splices);
}

pub fn move_symbols(
    workspace: &mut Workspace,
    source: &Source,
    names: &[String],
    to: &str,
) -> Result<()> {
    let (from, blocks) = (&source.path, source.definitions(names)?);
    let statements: Vec<_> = source.imports().into_iter().map(|it| it.statement).collect();
    let needs = source.names_where(|at| is_within(at, &blocks));
    let rest = source.names_where(|at| !is_within(at, &blocks) && !is_within(at, &statements));
    let imported = |name: &String| source.imports().iter().any(|it| binds(it).any(|it| it == name));
    let mut staying = source.top_names();
    staying.retain(|it| needs.contains(&**it) && !names.contains(it) && !imported(it));
    let is_listed =
        |name: &str| source.family == Python && source.text.contains(&format!("\"{name}\""));
    let mut wanted = names.to_vec();
    wanted.retain(|it| rest.contains(&**it) || source.text.contains("__all__") && is_listed(it));
    let staying = Vec::from_iter(staying);
    ensure!(
        source.family != Python || staying.is_empty() || wanted.is_empty(),
        "{from} and {to} would import each other; move {} too",
        staying.join(", ")
    );
    make_packages(workspace, from, to);
    for user in users_of(workspace, source) {
        redirect_names(workspace, &user, names, (from, to));
    }

    let (mut splices, mut header) = (Splices::default(), Vec::new());
    blocks.iter().for_each(|bytes| source.cut_lines(bytes, &mut splices));
    for import in source.imports().iter().filter(|it| !is_within(it.statement.start, &blocks)) {
        header.extend(copy_import(workspace, source, import, to, |it| needs.contains(it)));
        let is_spare =
            |name: &str| needs.contains(name) && !rest.contains(name) && !is_listed(name);
        let is_only_one = statements.iter().filter(|it| **it == import.statement).count() == 1;
        if import.names.iter().any(|it| is_spare(&it.local))
            || import.names.is_empty() && is_only_one && binds(import).any(is_spare)
        {
            source.cut_import(import, |it| is_spare(&it.local), &mut splices);
        }
    }
    if !staying.is_empty() {
        header.push(imports::statement(workspace, (source, to), &staying, from));
        for block in source.definitions(&staying)? {
            splices.replace(block.clone(), exported(source, &block));
        }
    }
    let mut texts: Vec<_> = blocks.iter().map(|block| exported(source, block)).collect();
    if source.is_common_js() {
        texts.push(format!("Object.assign(module.exports, {{ {} }});", names.join(", ")));
    }
    add_to(workspace, to, &header, &texts);
    let remainder = Source::parse(from, splices.apply(&source.text)).expect("it was parsed before");
    workspace.write(from, remainder.text.clone());
    if !wanted.is_empty() {
        let mut splices = Splices::default();
        let statement = imports::statement(workspace, (source, from), &wanted, to);
        remainder.add_import(&statement, &mut splices);
        workspace.splice(&remainder, splices);
    }
    Ok(())
}

/// Adds the statements of `header` that the file lacks, and `texts` at its end.
fn add_to(workspace: &mut Workspace, path: &str, header: &[String], texts: &[String]) {
    let text = workspace.read(path).unwrap_or_default();
    let target = Source::parse(path, text).expect("it is in the language of the source");
    let mut splices = Splices::default();
    let lacking = header.iter().filter(|it| !target.text.lines().any(|line| line == *it));
    let lacking = lacking.cloned().collect::<Vec<_>>().join("\n");
    if !lacking.is_empty() {
        target.add_import(&lacking, &mut splices);
    }
    workspace.write(path, append(&splices.apply(&target.text), texts, target.family));
}

/// The names that `import` brings into its file.
fn binds(import: &Import) -> impl Iterator<Item = &str> {
    let namespace = import.namespace.as_deref().and_then(|it| it.split('.').next());
    import.names.iter().map(|it| &*it.local).chain(namespace)
}

/// As much of `import` as is needed, for the file `to`.
fn copy_import(
    workspace: &Workspace,
    source: &Source,
    import: &Import,
    to: &str,
    is_needed: impl Fn(&str) -> bool,
) -> Option<String> {
    let module = match workspace.resolve(&source.path, &import.module) {
        Some(target) if target == to => return None,
        Some(target) if import.module.starts_with('.') => {
            workspace.specifier(to, &target, &import.module)
        }
        _ => import.module.clone(),
    };
    let (statement, at) = (&import.statement, &import.module_bytes);
    let whole = || {
        [&source.text[statement.start..at.start], &module, &source.text[at.end..statement.end]]
            .concat()
    };
    let is_namespace_needed = binds(import).skip(import.names.len()).any(&is_needed);
    if is_namespace_needed || import.is_glob && source.family == Python {
        return Some(whole());
    }
    let names = import.names.iter().filter(|it| is_needed(&it.local));
    let names: Vec<_> = names.map(|it| &source.text[it.bytes.clone()]).collect();
    (!names.is_empty()).then(|| source.statement_like(import, &module, &names))
}

/// The text of a definition, which other modules can then import.
fn exported(source: &Source, block: &Range<usize>) -> String {
    let mut statements = children(source.root()).into_iter();
    let bare = statements
        .find(|it| block.contains(&it.start_byte()) && it.kind() != "comment")
        .filter(|it| it.kind() != "export_statement")
        .filter(|_| source.family != Python && !source.is_common_js());
    let mut text = source.text[block.clone()].to_owned();
    bare.inspect(|it| text.insert_str(it.start_byte() - block.start, "export "));
    text
}

/// Has `user` take `names` from their new file.
fn redirect_names(
    workspace: &mut Workspace,
    user: &Source,
    names: &[String],
    (from, to): (&str, &str),
) {
    let (mut splices, mut unimported) = (Splices::default(), Vec::new());
    let is_moved = |it: &ImportedName| names.contains(&it.name);
    for import in user.imports() {
        if workspace.resolve(&user.path, &import.module).as_deref() != Some(from) {
            continue;
        }
        let module = workspace.specifier(&user.path, to, &import.module);
        let moved = import.names.iter().filter(|it| is_moved(it));
        let moved: Vec<_> = moved.map(|it| &user.text[it.bytes.clone()]).collect();
        if import.is_glob && user.path != to {
            let all: Vec<_> = names.iter().map(String::as_str).collect();
            splices.insert(
                import.statement.end,
                format!("\n{}", user.statement_like(&import, &module, &all)),
            );
        } else if moved.is_empty() {
            continue;
        } else if user.path == to {
            user.cut_import(&import, is_moved, &mut splices);
        } else {
            split_off(
                user,
                &import,
                is_moved,
                &user.statement_like(&import, &module, &moved),
                &mut splices,
            );
        }
    }
    for (namespace, _) in namespaces(workspace, user).into_iter().filter(|(_, it)| it == from) {
        for access in user.nodes().filter(|it| user.field(*it, "object") == Some(&namespace)) {
            let member = user.field(access, "attribute").or(user.field(access, "property"));
            if let Some(name) = names.iter().find(|it| Some(it.as_str()) == member) {
                splices.replace(access.byte_range(), name);
                unimported.extend((!unimported.contains(name)).then(|| name.clone()));
            }
        }
    }
    if !unimported.is_empty() && user.path != to {
        user.add_import(
            &imports::statement(workspace, (user, &user.path), &unimported, to),
            &mut splices,
        );
    }
    workspace.splice(user, splices);
}

/// Fails if a file still uses what it imports from `source`.
pub fn drop_imports_of(workspace: &mut Workspace, source: &Source) -> Result<()> {
    let path = Some(source.path.clone());
    for user in users_of(workspace, source) {
        let (imports, mut splices) = (user.imports(), Splices::default());
        let statements: Vec<_> = imports.iter().map(|it| it.statement.clone()).collect();
        let used = user.names_where(|at| !is_within(at, &statements));
        for import in &imports {
            let is_whole = workspace.resolve(&user.path, &import.module) == path;
            let is_gone = |it: &ImportedName| {
                is_whole || submodule(workspace, &user, import, &it.name) == path
            };
            let names = import.names.iter().filter(|it| is_gone(it)).map(|it| &*it.local);
            let mut gone = names.chain(binds(import).filter(|_| is_whole));
            if let Some(name) = gone.find(|it| used.contains(it)) {
                anyhow::bail!("{} still uses {name} from {}", user.path, source.path);
            }
            if is_whole || import.names.iter().any(is_gone) {
                user.cut_import(import, is_gone, &mut splices);
            }
        }
        workspace.splice(&user, splices);
    }
    Ok(())
}
