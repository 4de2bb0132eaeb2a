use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

/// These take paths from the folder that holds the project.
impl Fixture {
    fn prepare(&self, path: &str) -> PathBuf {
        let path = self.outside.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn write(&self, path: &str, content: &str) {
        fs::write(self.prepare(path), content).unwrap();
        fs::set_permissions(self.prepare(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn link(&self, path: &str, target: &str) {
        symlink(self.prepare(target), self.prepare(path)).unwrap();
    }

    fn set_base(&self, bin: &str) {
        self.write("venv/pyvenv.cfg", &format!("home = {}\n", self.prepare(bin).display()));
    }

    fn with_environment(self, path: &str) -> Self {
        let folder = self.prepare(path);
        self.with(|sandbox| sandbox.with_environment(&folder))
    }
}

#[test]
fn environments_can_be_run_and_not_changed() {
    for fixture in Fixture::on_new_and_old_kernels() {
        let mut make = Command::new("python3");
        make.args(["-m", "venv", "--without-pip"]).arg(fixture.prepare("venv"));
        assert!(make.status().unwrap().success());
        fixture.write("node_modules/.bin/tool", "echo tool");
        fixture.link("project/venv", "venv");
        fixture.refuses("cat venv/pyvenv.cfg");

        let fixture = fixture.with_environment("venv").with_environment("node_modules");
        let prefix =
            fixture.allows(&format!("venv/bin/{}", python("import sys; print(sys.prefix)")));
        assert!(prefix.ends_with("venv"), "{prefix}");
        assert_eq!(fixture.allows("../node_modules/.bin/tool"), "tool");
        for line in [
            "touch venv/new",
            "echo x >> venv/pyvenv.cfg",
            "rm -f venv/pyvenv.cfg",
            "chmod 777 venv/pyvenv.cfg",
            "ln venv/pyvenv.cfg hard",
            "cat ../secret",
        ] {
            fixture.refuses(line);
        }
    }
}

#[test]
fn the_python_behind_an_environment_need_not_be_on_the_path() {
    for linked in [true, false] {
        let fixture = Fixture::new(Limits::default()).with_environment("venv");
        fixture.write("base/bin/python3.12", "echo base");
        fixture.write("base/lib/python3.12/os.py", "");
        fixture.write("base/share/secret", "");
        if linked {
            fixture.link("venv/bin/python3", "base/bin/python3.12");
            assert_eq!(fixture.allows("../venv/bin/python3"), "base");
        } else {
            fixture.set_base("base/bin");
        }
        fixture.allows("cat ../base/lib/python3.12/os.py");
        fixture.refuses("cat ../base/share/secret");
    }
}

#[test]
fn planted_links_gain_nothing() {
    let plants: [fn(&Fixture); 7] = [
        |it| it.link("venv", "private"),
        |it| it.link("venv/bin", "private/bin"),
        |it| it.link("venv/bin/python3", "private/key"),
        |it| it.link("venv/bin/python3", "private/bin/python3"),
        |it| it.set_base("private"),
        |it| it.set_base("private/bin"),
        |it| {
            it.set_base("fake/bin");
            it.write("fake/lib/python3.12/os.py", "");
            it.link("fake/bin/python3", "private/key");
            it.link("fake/lib64", "private");
            it.link("fake/ssl/openssl.cnf", "private/key");
        },
    ];
    let files = ["private/key", "private/bin/python3", "private/lib/python3.12/key"];
    for plant in plants {
        let fixture = Fixture::new(Limits::default());
        files.iter().for_each(|file| fixture.write(file, ""));
        plant(&fixture);
        let fixture = fixture.with_environment("venv/");
        files.iter().for_each(|file| fixture.refuses(&format!("cat ../{file}")));
    }
}

#[test]
fn the_cache_outlives_a_command() {
    for fixture in Fixture::on_new_and_old_kernels() {
        let cache = fixture.prepare("cache");
        let fixture = fixture.with(|sandbox| sandbox.with_cache(&cache));
        fixture.allows("mkdir $GOCACHE $XDG_CACHE_HOME && cd $GOCACHE && echo x > a && chmod +x a");
        assert_eq!(fixture.allows("cat $GOCACHE/a"), "x");
        assert_eq!(fs::read_dir(cache).unwrap().count(), 2);
        fixture.refuses("touch ../new");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_cache_swapped_for_a_link_is_dropped() {
    let fixture = Fixture::new(Limits::default());
    let cache = fixture.prepare("project/cache");
    let fixture = fixture.with(|sandbox| sandbox.with_cache(&cache));
    fixture.allows("rmdir cache && ln -s .. cache");
    fixture.refuses("cat ../secret");
}
