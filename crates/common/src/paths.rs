//! Paths and folders, where systems differ on them.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, io, thread};

use regex::Regex;

use crate::text::regex;

/// A pattern for the names that Windows takes for devices, in any folder and with any extension.
pub const WINDOWS_DEVICES: &str = "con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]";

/// `path` with `/` after its folders, as git, the shell and reports write it.
pub fn slashed(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

/// Expands a leading `~`, for a path that no shell has seen.
pub fn expand_home(path: impl AsRef<Path>) -> PathBuf {
    let in_home = path.as_ref().strip_prefix("~").ok().zip(env::home_dir());
    in_home.map_or_else(|| path.as_ref().into(), |(rest, home)| home.join(rest))
}

/// Whether Windows would refuse a file of this name, or take the name for something else.
pub fn is_unfit_for_windows(name: &str) -> bool {
    static UNFIT: LazyLock<Regex> = LazyLock::new(|| {
        let device = format!(r"^({WINDOWS_DEVICES}|conin\$|conout\$) *(\.|$)");
        regex(&format!(r#"(?i){device}|[<>:"|?*\\]|[. ]$"#))
    });
    UNFIT.is_match(name)
}

/// Where programs keep the user's settings.
pub fn config_folder() -> Option<PathBuf> {
    named_on_windows("APPDATA").or_else(dirs::config_dir)
}

/// Where programs keep what belongs to this machine.
pub fn data_folder() -> Option<PathBuf> {
    named_on_windows("LOCALAPPDATA").or_else(dirs::data_local_dir)
}

/// `dirs` asks Windows itself, and so ignores the variables by which people move these folders.
fn named_on_windows(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| cfg!(windows) && path.is_absolute())
}

/// Whether Windows refuses a file because another handle to it is open.
pub fn is_in_use(error: &io::Error) -> bool {
    const ACCESS_DENIED: i32 = 5;
    const SHARING_VIOLATION: i32 = 32;
    cfg!(windows) && matches!(error.raw_os_error(), Some(ACCESS_DENIED | SHARING_VIOLATION))
}

/// Tries `rename` for up to a second, as on Windows a virus scanner holds each new file for a moment.
pub fn when_free(rename: impl Fn() -> io::Result<()>) -> io::Result<()> {
    for _ in 0..20 {
        match rename() {
            Err(error) if is_in_use(&error) => thread::sleep(Duration::from_millis(50)),
            result => return result,
        }
    }
    rename()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn devices_and_names_that_windows_would_change_are_unfit() {
        for name in ["CON", "nul.txt", "Aux .tar.gz", "com1", "LPT²", "conin$", "a.", "a ", "a?"] {
            assert!(is_unfit_for_windows(name), "{name}");
        }
        for name in ["console.py", "null", "com10", "a.con", ".env", "a b"] {
            assert!(!is_unfit_for_windows(name), "{name}");
        }
    }

    #[cfg(windows)]
    #[test]
    fn a_rename_waits_for_a_reader_to_let_go() {
        use std::os::windows::fs::OpenOptionsExt;
        let folder = tempfile::tempdir().unwrap();
        let [old, new] = ["old", "new"].map(|name| folder.path().join(name));
        let held = std::fs::File::options().write(true).create_new(true).share_mode(0).open(&old);
        assert!(std::fs::rename(&old, &new).is_err());
        thread::spawn(move || {
            thread::sleep(Duration::from_millis(100));
            drop(held);
        });
        when_free(|| std::fs::rename(&old, &new)).unwrap();
    }
}
