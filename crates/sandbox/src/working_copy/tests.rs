use std::fs;
use std::os::unix::fs::symlink;
use std::time::Duration;

use devcrew_common::{Host, Interrupted};
use tempfile::TempDir;

use crate::{CopyPool, Files, Limits, Project, ProjectDir, Sandbox};

struct TestProject {
    folder: ProjectDir,
    _parent: TempDir,
}

impl TestProject {
    fn new(files: &[(&str, &str)]) -> Self {
        let parent = TempDir::new().unwrap();
        let folder = ProjectDir::create(&parent.path().join("my app")).unwrap();
        files.iter().for_each(|(path, text)| folder.write(path, text).unwrap());
        Self { folder, _parent: parent }
    }

    /// Runs `line` in the folder itself.
    fn prepare(self, line: &str) -> Self {
        let mut shell = std::process::Command::new("sh");
        let output = shell.args(["-ec", line]).current_dir(self.folder.root()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        self
    }

    fn stage_of(&self, inner: &str) -> CopyPool {
        let root = self.folder.root().join(inner).canonicalize().unwrap();
        let project = Project::survey(&root, &Host::silent()).unwrap();
        CopyPool::new(project, Limits::default(), Sandbox::new).unwrap()
    }

    fn copies(&self) -> CopyPool {
        self.stage_of("")
    }
}

/// What `line` prints on a copy with `files` written over it.
#[track_caller]
fn run(copies: &CopyPool, files: &[(&str, &str)], line: &str) -> String {
    let files = files.iter().map(|&(path, text)| (path.into(), text.into())).collect();
    let copy = copies.copy(&files, Duration::MAX, &Host::silent()).unwrap();
    let ran = copy.sandbox.run(line, &Host::silent()).unwrap();
    assert!(ran.succeeded(), "{line}: {}", ran.text());
    ran.text()
}

const VENV: &str =
    "python3 -m venv --without-pip .venv; site=$(echo \"$PWD\"/.venv/lib/*/site-packages)";
const KEY: &str = "-----BEGIN PRIVATE KEY-----\nmadeupmadeupmadeupmadeup\n";

#[test]
fn a_copy_is_made_once_and_keeps_nothing_of_a_trial_but_build_caches() {
    let fixture = TestProject::new(&[("a", "a"), ("b", "b"), ("c/d", "d"), ("untouched", "")]);
    let copies = fixture.copies();
    let spoil = "echo x >a; rm -r c; ln -s / c; touch new; mkdir target; touch target/CACHEDIR.TAG";
    let first = run(&copies, &[("b", "B"), ("e/f", "F")], &format!("{spoil}; ls -i untouched"));
    assert_eq!(run(&copies, &[], "ls -i untouched"), first);
    assert_eq!(run(&copies, &[], "cat a b c/d; echo; ls"), "abd\na\nb\nc\ntarget\nuntouched");
    run(&copies, &[], "chmod 0 c");
    assert_eq!(run(&copies, &[], "cat c/d"), "d");
}

#[test]
fn a_file_that_is_put_back_is_newer_than_what_was_built_from_its_draft() {
    let fixture = TestProject::new(&[("a.c", "old"), ("a.h", "")]);
    let copies = fixture.copies();
    run(&copies, &[("a.c", "new")], "touch a.o");
    run(&copies, &[], "test a.c -nt a.o -a -e a.o");
    run(&copies, &[("a.h", "new")], "test ! -e a.o");
}

#[test]
fn a_copy_follows_the_folder_after_a_write() {
    let fixture = TestProject::new(&[("a", "old")]);
    let mut copies = fixture.copies();
    run(&copies, &[], "true");
    fixture.folder.write("a", "new").unwrap();
    copies.project.add("a".into());
    assert_eq!(run(&copies, &[], "cat a"), "new");
}

#[test]
fn ignored_files_are_copied_and_secrets_are_not_unless_they_are_committed_test_data() {
    let fixture = TestProject::new(&[
        (".gitignore", "*.json\n_version.py\nlocal/\n"),
        ("tests/case.json", ""),
        ("tests/server.pem", KEY),
        ("tests/mine.pem", KEY),
        ("_version.py", ""),
        ("local/deploy.txt", KEY),
        (".env", "A=1"),
    ])
    .prepare("git init -q; git add -f .env tests/case.json tests/server.pem");
    let copies = fixture.copies();
    assert_eq!(copies.project.files, [".gitignore", "tests/case.json"]);
    let listed = run(&copies, &[], "find . -type f ! -name HEAD | sort | xargs");
    assert_eq!(listed, "./.gitignore ./_version.py ./tests/case.json ./tests/server.pem");
}

#[test]
fn a_huge_file_is_read_in_place_and_cannot_be_changed() {
    let fixture = TestProject::new(&[]);
    fs::File::create(fixture.folder.root().join("data.bin")).unwrap().set_len(5 << 30).unwrap();
    let line =
        "test -L data.bin && head -c 1 data.bin >/dev/null && ! (echo >>data.bin) 2>/dev/null";
    run(&fixture.copies(), &[], line);
}

#[test]
fn python_imports_the_copy_however_the_project_was_installed() {
    let finder = r#"printf 'import __editable___shop_finder\n' >"$site/shop.pth"
        printf 'import sys\nsys.path.append("%s")\n' "$PWD/src" >"$site/__editable___shop_finder.py""#;
    for install in [
        r#"echo "$PWD/src" >"$site/__editable__.shop.pth""#,
        r#"ln -s "$PWD" ../alias; echo "$PWD/../alias/src" >"$site/shop.pth""#,
        r#"cp -r src/shop "$site""#,
        finder,
    ] {
        let launcher = r#"printf '#!/elsewhere/bin/python3\nimport shop\n' >.venv/bin/shop; chmod +x .venv/bin/shop"#;
        let fixture = TestProject::new(&[("src/shop/__init__.py", "print('old')")])
            .prepare(&format!("{VENV}\n{install}\n{launcher}"));
        let line = "python3 -I -c 'import shop'; shop; .venv/bin/shop";
        let printed = run(&fixture.copies(), &[("src/shop/__init__.py", "print('new')")], line);
        assert_eq!(printed, "new\nnew\nnew", "{install}");
    }
}

#[test]
fn an_installed_namespace_package_keeps_the_parts_that_are_not_the_projects() {
    let install = r#"cp -r src/acme "$site"; echo "print('other')" >"$site/acme/other.py""#;
    let fixture = TestProject::new(&[("src/acme/own.py", "print('old')")])
        .prepare(&format!("{VENV}; {install}"));
    let line = "python3 -c 'import acme.own, acme.other'";
    assert_eq!(run(&fixture.copies(), &[("src/acme/own.py", "print('new')")], line), "new\nother");
}

#[test]
fn node_modules_leads_to_the_copys_workspace_members_and_to_the_installed_rest() {
    let fixture = TestProject::new(&[
        (
            "package.json",
            r#"{"workspaces": ["packages/*"], "dependencies": {"c": "file:packages/a"}}"#,
        ),
        ("packages/a/index.js", "old"),
        ("packages/b/package.json", "{}"),
        ("node_modules/c/index.js", "old"),
        ("node_modules/@x/other/index.js", "other"),
    ]);
    let modules = fixture.folder.root().join("node_modules");
    symlink("../../packages/a", modules.join("@x/a")).unwrap();
    symlink(fixture.folder.root().join("packages/a"), modules.join("b")).unwrap();
    let line = "cd node_modules && cat @x/a/* b/* c/* @x/other/* && mkdir .cache && ! touch @x/other/x 2>/dev/null";
    assert_eq!(
        run(&fixture.copies(), &[("packages/a/index.js", "new ")], line),
        "new new new other"
    );
    assert_eq!(run(&fixture.stage_of("packages/b"), &[], "cat ../../node_modules/b/*"), "old");
}

/// Or the program would leave in the middle of a long copy, and the copy stay behind.
#[test]
fn an_interruption_ends_a_copy() {
    let (fixture, host) = (TestProject::new(&[("a.py", "")]), Host::silent());
    let copies = fixture.copies();
    host.interrupt();
    let copy = copies.copy(&Files::new(), Duration::MAX, &host);
    assert!(copy.is_err_and(|error| error.is::<Interrupted>()));
}
