//! A command's Seatbelt profile. Paths travel beside it as parameters, so none can be read as a rule.

use std::ffi::OsString;
use std::path::PathBuf;
use std::slice;

const READ: &str = "allow file-read* file-map-executable process-exec";

pub struct Profile<'a> {
    /// Links must be resolved in all of these, as Seatbelt matches real paths.
    pub readable: &'a [PathBuf],
    pub writable: &'a [PathBuf],
    /// A file to allow and one to refuse, by which the command's processes are known.
    pub marks: [PathBuf; 2],
    pub has_internet: bool,
}

impl Profile<'_> {
    /// The options of `sandbox-exec`.
    pub fn arguments(&self) -> Vec<OsString> {
        let mut text = include_str!("base.sb").to_owned();
        if self.has_internet {
            text += include_str!("internet.sb");
        }
        let [allowed, refused] = self.marks.each_ref().map(slice::from_ref);
        // Of the rules that match, the last holds.
        let rules = [
            (READ, "subpath", self.readable),
            (READ, "subpath", self.writable),
            ("allow file-write* file-link", "subpath", self.writable),
            // A link in the place of one of these folders would pass its rights to a later command.
            ("deny file-write-unlink", "literal", self.writable),
            ("allow file-read-data", "literal", allowed),
            ("deny file-read-data", "literal", refused),
            ("deny file-write*", "literal", &self.marks),
        ];
        let mut arguments = Vec::new();
        // A rule with no filter would hold for every file.
        for (action, filter, paths) in rules.into_iter().filter(|(.., paths)| !paths.is_empty()) {
            text += &format!("({action}");
            for path in paths {
                let name = format!("PATH_{}", arguments.len());
                text += &format!(" ({filter} (param \"{name}\"))");
                let mut definition = OsString::from(format!("-D{name}="));
                definition.push(path);
                arguments.push(definition);
            }
            text += ")\n";
        }
        text += "(deny file-write-setugid)\n";
        arguments.extend(["-p".into(), text.into()]);
        arguments
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ODD: &str = "/a=\")) (allow default) ;\n\\";

    /// The parameters, and the profile without its comments.
    fn written(readable: &[PathBuf], has_internet: bool) -> (Vec<String>, String) {
        let marks = ["/yes".into(), "/no".into()];
        let profile = Profile { readable, writable: &[ODD.into()], marks, has_internet };
        let mut words: Vec<_> =
            profile.arguments().into_iter().map(|word| word.into_string().unwrap()).collect();
        let text = words.pop().unwrap();
        assert_eq!(words.pop().unwrap(), "-p");
        (words, text.lines().filter(|line| !line.starts_with(';')).collect())
    }

    #[test]
    fn paths_are_parameters_and_each_has_only_its_own_rights() {
        let (parameters, mut text) = written(&["/usr".into()], false);
        assert!(text.starts_with("(version 1)(deny default)") && !text.contains("allow default"));
        assert_eq!(text.matches('(').count(), text.matches(')').count());
        for parameter in &parameters {
            let (name, path) = parameter.strip_prefix("-D").unwrap().split_once('=').unwrap();
            text = text.replace(&format!("(param \"{name}\")"), &path.replace(ODD, "PROJECT"));
        }
        assert!(!text.contains("(param "), "{text}");
        assert!(text.contains(&format!("({READ} (subpath /usr))")), "{text}");
        assert!(text.contains("(allow file-write* file-link (subpath PROJECT))"), "{text}");
        assert_eq!(text.matches("allow file-write*").count(), 1);
    }

    #[test]
    fn nothing_to_read_is_not_everything_to_read() {
        assert!(!written(&[], false).1.contains(&format!("({READ})")));
    }

    #[test]
    fn only_an_installer_has_a_network() {
        assert!(!written(&[], false).1.contains("network"));
        let (_, text) = written(&[], true);
        assert!(text.contains("(allow network-outbound (remote ip"));
        assert_eq!(text.matches('(').count(), text.matches(')').count());
    }
}
