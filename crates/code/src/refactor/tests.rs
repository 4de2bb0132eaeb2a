//! Each case is a project, a refactoring, and the files that then differ. `== path` starts a file.

use std::collections::BTreeMap;

use super::*;

fn files(text: &str) -> BTreeMap<String, String> {
    let file = |it: &str| it.split_once('\n').map(|(path, text)| (path.into(), text.into()));
    text.split("== ").filter_map(file).collect()
}

fn refactored(project: &str, refactoring: &Refactoring) -> Result<BTreeMap<String, String>> {
    let project = files(project);
    let read = |path: &str| project.get(path).cloned();
    let mut workspace = Workspace::new(&Vec::from_iter(project.keys().cloned()), &read);
    workspace.refactor(refactoring)?;
    Ok(workspace.written)
}

#[track_caller]
fn check(project: &str, refactoring: Refactoring, expected: &str) {
    let show = |files: BTreeMap<_, _>| {
        files.iter().map(|(path, text)| format!("== {path}\n{text}")).collect::<String>()
    };
    let found = show(refactored(project, &refactoring).unwrap());
    assert!(found == show(files(expected)), "{found}");
}

fn rename(path: &str, name: &str, new_name: &str) -> Refactoring {
    let (owner, name) = name.split_once('.').map_or((None, name), |(a, b)| (Some(a.into()), b));
    let (path, name, new_name) = (path.into(), name.into(), new_name.into());
    Refactoring::Rename(Rename { path, owner, name, new_name, takes_any_receiver: false })
}

fn move_file(from: &str, to: &str) -> Refactoring {
    Refactoring::MoveFile { from: from.into(), to: to.into() }
}

fn move_symbols(from: &str, names: &str, to: &str) -> Refactoring {
    let names = names.split(' ').map(Into::into).collect();
    Refactoring::MoveSymbols { from: from.into(), names, to: to.into() }
}

#[test]
fn a_python_rename_follows_imports_and_leaves_namesakes() {
    check(
        "== p/__init__.py\nfrom .a import load\n__all__ = ['load']\n\
         == p/a.py\ndef load(): pass\nclass A:\n    def load(self): return load()\n\
         == p/b.py\ndef load(): pass\n\
         == t.py\nimport json, p.a\nfrom p import b, load as get\njson.load(p.a.load(load=b.load), 'load')\n\
         == u.py\nfrom p import load\ndef f(load): return load\ndef g(): return f'{load()}'  # load `load`\n",
        rename("p/a.py", "load", "read"),
        "== p/__init__.py\nfrom .a import read\n__all__ = ['read']\n\
         == p/a.py\ndef read(): pass\nclass A:\n    def load(self): return read()\n\
         == t.py\nimport json, p.a\nfrom p import b, read as get\njson.load(p.a.read(load=b.load), 'load')\n\
         == u.py\nfrom p import read\ndef f(load): return load\ndef g(): return f'{read()}'  # load `read`\n",
    );
}

#[test]
fn a_member_is_renamed_with_its_overrides_and_without_its_namesakes() {
    check(
        "== a.py\nclass Store:\n    def get(self): return self.get()\nclass Cache(Store):\n    def get(self): pass\n\
         class Other:\n    def get(self): return self.get(), store.get(), d.get(), get\n",
        rename("a.py", "Store.get", "find"),
        "== a.py\nclass Store:\n    def find(self): return self.find()\nclass Cache(Store):\n    def find(self): pass\n\
         class Other:\n    def get(self): return self.get(), store.find(), d.get(), get\n",
    );
}

#[test]
fn a_script_rename_keeps_the_keys_of_objects() {
    check(
        "== a.js\nfunction sum() {}\nconst o = { sum };\nmodule.exports = { sum };\n\
         == b.js\nconst { sum } = require('./a');\nconst a = require('./a');\na.sum(sum, o.sum);\n",
        rename("a.js", "sum", "add"),
        "== a.js\nfunction add() {}\nconst o = { sum: add };\nmodule.exports = { add };\n\
         == b.js\nconst { add } = require('./a');\nconst a = require('./a');\na.add(add, o.sum);\n",
    );
}

const CARGO: &str = "== Cargo.toml\n[package]\nname = \"my-app\"\n";

#[test]
fn a_rust_rename_leaves_other_crates_and_associated_types() {
    check(
        &format!(
            "{CARGO}== src/lib.rs\nmod e;\npub use e::Error;\n\
             == src/e.rs\npub struct Error;\nimpl std::error::Error for Error {{}}\nimpl T for A {{\n    type Error = Error;\n}}\n\
             == src/b.rs\nuse std::io::Error;\nfn f(_: Error) {{ m!(crate::Error); }}\n\
             == tests/t.rs\nuse my_app::{{A, Error}};\n"
        ),
        rename("src/e.rs", "Error", "Fault"),
        "== src/lib.rs\nmod e;\npub use e::Fault;\n\
         == src/e.rs\npub struct Fault;\nimpl std::error::Error for Fault {}\nimpl T for A {\n    type Error = Fault;\n}\n\
         == src/b.rs\nuse std::io::Error;\nfn f(_: Error) { m!(crate::Fault); }\n\
         == tests/t.rs\nuse my_app::{A, Fault};\n",
    );
}

#[test]
fn documents_follow_a_rename_and_a_changelog_does_not() {
    check(
        "== a.py\ndef to_text(): pass\n== README.md\nCall to_text.\n== CHANGELOG.md\nAdded to_text.\n",
        rename("a.py", "to_text", "show"),
        "== a.py\ndef show(): pass\n== README.md\nCall show.\n",
    );
}

#[test]
fn a_python_file_takes_every_form_of_import_with_it() {
    check(
        "== src/p/__init__.py\n== src/p/a.py\nfrom .b import y\n== src/p/b.py\nfrom . import a, c\na.x\n\
         == t/t.py\nimport p.a\nfrom p.a import x\np.a.x, patch('p.a.x')\n",
        move_file("src/p/a.py", "src/p/u/z.py"),
        "== src/p/u/__init__.py\n== src/p/u/z.py\nfrom ..b import y\n== src/p/b.py\nfrom .u import z\nfrom . import c\nz.x\n\
         == t/t.py\nimport p.u.z\nfrom p.u.z import x\np.u.z.x, patch('p.u.z.x')\n",
    );
}

#[test]
fn a_script_keeps_each_importers_way_with_endings() {
    check(
        "== src/a.ts\nimport { b } from './b.js';\n== src/b.ts\nexport * from './a';\n\
         == t/t.ts\nimport a from \"../src/a.ts\";\nvi.mock('../src/a.js');\n== package.json\n\"./src/a.ts\" \"x/src/a.ts\"\n",
        move_file("src/a.ts", "src/u/z.ts"),
        "== src/u/z.ts\nimport { b } from '../b.js';\n== src/b.ts\nexport * from './u/z';\n\
         == t/t.ts\nimport a from \"../src/u/z.ts\";\nvi.mock('../src/u/z.js');\n== package.json\n\"./src/u/z.ts\" \"x/src/a.ts\"\n",
    );
}

#[test]
fn a_rust_module_is_declared_in_its_new_parent() {
    check(
        &format!(
            "{CARGO}== src/lib.rs\nmod a;\nmod b;\npub use a::X;\n== src/a.rs\nuse super::b;\n\
             == src/b.rs\nuse crate::{{a, c}};\nfn f(a: u8) {{ a::g(a); m!(crate::a::X); }}\n"
        ),
        move_file("src/a.rs", "src/u/z.rs"),
        "== src/lib.rs\nmod b;\nmod u;\npub use u::z::X;\n== src/u/mod.rs\npub(crate) mod z;\n== src/u/z.rs\nuse crate::b;\n\
         == src/b.rs\nuse crate::{u::z, c};\nfn f(a: u8) { z::g(a); m!(crate::u::z::X); }\n",
    );
}

#[test]
fn a_go_file_changes_its_package_and_its_users_their_qualifiers() {
    check(
        "== go.mod\nmodule m\n== a/a.go\npackage a\n\nfunc F() {}\n== a/b.go\npackage a\n\nfunc G() { F() }\n\
         == main.go\npackage main\n\nimport \"m/a\"\n\nfunc main() { a.F() }\n",
        move_file("a/a.go", "u/z.go"),
        "== u/z.go\npackage u\n\nfunc F() {}\n== a/b.go\npackage a\n\nimport \"m/u\"\n\nfunc G() { u.F() }\n\
         == main.go\npackage main\n\nimport \"m/u\"\n\nfunc main() { u.F() }\n",
    );
}

#[test]
fn moved_definitions_take_the_imports_that_they_need() {
    check(
        "== p/__init__.py\n== p/a.py\nimport os\nimport re\n\n\n# Why.\ndef f():\n    return re\n\n\ndef g():\n    return f(os)\n\
         == t.py\nfrom p.a import f, g\n",
        move_symbols("p/a.py", "f", "p/z.py"),
        "== p/a.py\nimport os\nfrom .z import f\n\n\ndef g():\n    return f(os)\n== p/z.py\nimport re\n\n\n# Why.\ndef f():\n    return re\n\
         == t.py\nfrom p.z import f\nfrom p.a import g\n",
    );
    check(
        "== a.ts\nimport { x, y } from './x.ts';\n\nfunction f() { x(); }\n\nexport const g = f(y);\n== x.ts\n",
        move_symbols("a.ts", "f", "u/z.ts"),
        "== a.ts\nimport { y } from './x.ts';\nimport { f } from './u/z.ts';\n\nexport const g = f(y);\n\
         == u/z.ts\nimport { x } from '../x.ts';\n\nexport function f() { x(); }\n",
    );
    check(
        &format!(
            "{CARGO}== src/lib.rs\nmod a;\nuse a::{{f, g}};\n== src/a.rs\nuse std::fmt;\n\npub fn f(_: fmt::Error) {{}}\n\npub fn g() {{ f(); }}\n"
        ),
        move_symbols("src/a.rs", "f", "src/z.rs"),
        "== src/lib.rs\nmod a;\nmod z;\nuse crate::z::f;\nuse a::{g};\n== src/a.rs\nuse crate::z::f;\n\npub fn g() { f(); }\n\
         == src/z.rs\nuse std::fmt;\n\npub fn f(_: fmt::Error) {}\n",
    );
    check(
        "== go.mod\nmodule m\n== a.go\npackage m\n\nimport \"os\"\n\nfunc f() { os.Exit(1) }\n\nfunc g() {}\n",
        move_symbols("a.go", "f", "z.go"),
        "== a.go\npackage m\n\nfunc g() {}\n== z.go\npackage m\n\nimport \"os\"\n\nfunc f() { os.Exit(1) }\n",
    );
}

#[test]
fn a_deleted_file_is_no_longer_imported() {
    let delete = || Refactoring::DeleteFile { path: "a.py".into() };
    check("== a.py\n== b.py\nimport a\nimport os\n", delete(), "== b.py\nimport os\n");
    let error = refactored("== a.py\n== b.py\nfrom a import x\nx()\n", &delete()).unwrap_err();
    assert_eq!(error.to_string(), "b.py still uses x from a.py");
}

#[test]
fn what_would_break_the_project_is_refused_with_the_cause() {
    let project = "== a.py\nX = 1\ndef f(): return X\ndef g(): return f()\n== b.py\n";
    for (refactoring, cause) in [
        (rename("a.py", "f", "g"), "a.py defines g already"),
        (move_file("a.py", "b.py"), "b.py is there already"),
        (move_symbols("a.py", "f", "b.py"), "a.py and b.py would import each other; move X too"),
    ] {
        assert_eq!(refactored(project, &refactoring).unwrap_err().to_string(), cause);
    }
}
