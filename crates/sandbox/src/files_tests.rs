use std::fs;
use std::path::Component;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::*;

/// A project, with the file `secret` beside it.
fn project() -> (TempDir, ProjectDir) {
    let outside = TempDir::new().unwrap();
    fs::write(outside.path().join("secret"), "kept").unwrap();
    let workspace = ProjectDir::create(&outside.path().join("project")).unwrap();
    (outside, workspace)
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn paths_are_made_plain_or_refused() {
    assert_eq!(relative_path("./src//é x.py").unwrap(), "src/é x.py");
    assert_eq!(relative_path(".gitignore").unwrap(), ".gitignore");
    let long = "a".repeat(256);
    let bad =
        ["", ".", "a/", "/etc/x", "~/x", "../x", "a/../b", "..\\x", "C:x", "a\nb", "a\0", &long];
    for path in bad.into_iter().chain([
        ".git",
        ".git/config",
        "a/.GIT./hooks/x",
        "GIT~1/x",
        ".g\u{200c}it/x",
    ]) {
        assert!(relative_path(path).is_err(), "{path:?}");
    }
    for path in ["aux.py", "NUL/a", "a./b", "a?"] {
        assert_eq!(relative_path(path).is_err(), cfg!(windows), "{path:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn an_accepted_path_only_descends(path in r"(\.|\.\.|/|\\|a|é|\.git| ){0,8}") {
        if let Ok(plain) = relative_path(&path) {
            let descends = |step| matches!(step, Component::Normal(name) if name != ".git");
            prop_assert!(Path::new(&plain).components().all(descends));
            prop_assert_eq!(relative_path(&plain).unwrap(), plain);
        }
    }
}

#[test]
fn writes_make_folders_and_leave_only_the_file() {
    let (_outside, workspace) = project();
    for path in ["top.txt", "a/b/c.txt"] {
        workspace.write(path, "old").unwrap();
        workspace.write(path, "new").unwrap();
        assert_eq!(workspace.read(path).unwrap(), "new");
    }
    assert!(workspace.write("a/b", "a folder is there").is_err());
    assert_eq!(names(&workspace.root().join("a")), ["b"]);
    assert_eq!(names(&workspace.root().join("a/b")), ["c.txt"]);
}

#[test]
fn a_huge_file_is_refused() {
    let (_outside, workspace) = project();
    let huge = "a".repeat(text::MAX_BYTES + 1);
    assert!(workspace.write("huge", &huge).is_err());
    fs::write(workspace.root().join("huge"), huge).unwrap();
    assert!(format!("{:#}", workspace.read("huge").unwrap_err()).contains("over 16 MiB"));
}

#[test]
fn a_write_keeps_the_encoding_and_line_ends() {
    let (_outside, workspace) = project();
    let forms: [fn(&str) -> Vec<u8>; 5] = [
        |text| text.into(),
        |text| text.replace('\n', "\r").into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for store in forms {
        workspace.write_bytes("a", &store("é\nold\n")).unwrap();
        assert_eq!(workspace.read_to_edit("a").unwrap(), "é\nold\n");
        workspace.write("a", "é\nnew\n").unwrap();
        assert_eq!(workspace.bytes("a").unwrap(), Some(store("é\nnew\n")));
    }
    for (bytes, why) in [(&b"caf\xe9\n"[..], "neither UTF-8"), (b"a\r\nb\n", "different ways")] {
        workspace.write_bytes("a", bytes).unwrap();
        assert!(workspace.read_to_edit("a").unwrap_err().to_string().contains(why));
    }
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn links_lead_neither_out_nor_into_git() {
        let (outside, workspace) = project();
        let root = workspace.root();
        fs::create_dir(root.join(".git")).unwrap();
        symlink(outside.path().join("secret"), root.join("absolute")).unwrap();
        let links = [("../secret", "file"), ("..", "up"), ("../new", "dangling"), (".git", "git")];
        for (target, link) in links {
            symlink(target, root.join(link)).unwrap();
        }
        for path in ["absolute", "file", "up/secret", "up/new/x", "dangling", "git/config"] {
            assert!(workspace.write(path, "changed").is_err(), "{path}");
            assert!(workspace.read(path).is_err(), "{path}");
            assert!(!workspace.is_file(path), "{path}");
        }
        assert_eq!(names(outside.path()), ["project", "secret"]);
        assert_eq!(fs::read_to_string(outside.path().join("secret")).unwrap(), "kept");
        assert!(names(&root.join(".git")).is_empty());
    }

    #[test]
    fn a_write_replaces_the_file_and_keeps_its_mode_and_attributes() {
        let (outside, workspace) = project();
        let (secret, script) = (outside.path().join("secret"), workspace.root().join("run.sh"));
        fs::hard_link(&secret, &script).unwrap();
        fs::set_permissions(&script, fs::Permissions::from_mode(0o750)).unwrap();
        // Not every file system has them.
        let tag = xattr::set(&script, "user.tag", b"red").ok().map(|()| b"red".to_vec());
        assert!(workspace.read_to_edit("run.sh").unwrap_err().to_string().contains("hard link"));
        workspace.write("run.sh", "new").unwrap();
        assert_eq!(xattr::get(&script, "user.tag").ok().flatten(), tag);
        assert_eq!(fs::metadata(script).unwrap().permissions().mode() & 0o777, 0o750);
        assert_eq!(fs::read_to_string(secret).unwrap(), "kept");
    }

    #[test]
    fn a_named_pipe_is_refused_at_once() {
        let (_outside, workspace) = project();
        let pipe = workspace.root().join("pipe");
        assert!(std::process::Command::new("mkfifo").arg(pipe).status().unwrap().success());
        assert!(format!("{:#}", workspace.read("pipe").unwrap_err()).contains("regular file"));
        assert!(workspace.write("pipe", "x").is_err());
    }
}
